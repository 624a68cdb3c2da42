"""What must happen at some time, whichever process is up by then. These classes are a stored format too."""

from decimal import Decimal

from msgspec import Struct, json

from uzda.types import Ceiling, Json


class _What(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag=str.lower):
    pass


class Cron(_What, frozen=True):
    trigger: str
    due: float


class Reminder(_What, frozen=True):
    """It starts a run with no more authority than the one that set it."""

    text: str
    due: float
    zone: str
    cron: str | None = None
    inputs: Json = None
    ceiling: Ceiling = "act"
    secret: bool = False


class News(_What, frozen=True):
    """A run came to a stop with its event `seq`. It commits with that event, so that nobody is left untold."""

    run: str
    seq: int


class Errand(_What, frozen=True):
    """Tell of the event `seq`, for the `number`th time. `to` is the digest of a recipient, or "" for the user."""

    run: str
    seq: int
    to: str
    number: int = 1


class Update(_What, frozen=True):
    """What has come from Telegram, and when. `over` is the first of a sender's that is past the rate."""

    update: Json
    came: float = 0
    over: bool = False


class Alarm(Struct, frozen=True, omit_defaults=True):
    """Those of one `lane` ring one at a time, in order. The key of one that is about a run begins with its id."""

    key: str
    agent: str
    at: float
    what: Cron | Reminder | News | Errand | Update
    user: str | None = None
    lane: str = ""
    tries: int = 0


decode_alarm = json.Decoder(Alarm, float_hook=Decimal).decode
