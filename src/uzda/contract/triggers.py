"""What starts a run by itself, and the channels by which people hear of it."""

from datetime import datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from uzda.contract.part import Count, Part, Seconds, Strings, Variable, Words, matching, short, switch
from uzda.contract.shapes import Misfit
from uzda.data import as_list
from uzda.types import Json, check_caller

_NAMED = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def next_time(cron: str, zone: str, after: float) -> float:
    """When clocks change, a time of day that is skipped or repeated still comes once."""
    from cronsim import CronSim, CronSimError

    try:
        if len((cron := _NAMED.get(cron, cron)).split()) != 5:
            raise CronSimError("It needs five fields")
        times = CronSim(cron, datetime.fromtimestamp(int(after), ZoneInfo(zone)))
        return next(at for it in times if (at := it.timestamp()) > after)  # in a repeated hour, the first is past
    except (CronSimError, StopIteration) as error:
        why = str(error) or "It never comes"
        raise ValueError(f"{why}. Write minute, hour, day, month and weekday, as in `0 9 * * mon`.") from None


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (LookupError, ValueError, OSError):
        raise ValueError(f"There is no time zone '{name}'. Name one such as Europe/Moscow, or UTC.") from None


Zone = Annotated[str, AfterValidator(_zone)]
Name = Annotated[str, matching(r"[A-Za-z][A-Za-z0-9_-]{0,63}", "Use Latin letters, digits, _ and -.")]
Url = Annotated[
    str, matching(r"https://[^\s/]\S*|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/\S*)?", "Expected https://…")
]
Address = Annotated[str, matching(r"[^\s@,;<>]+@[^\s@,;<>]+", "Expected one e-mail address.")]
Chat = Annotated[str, Field(coerce_numbers_to_str=True), matching(r"-?\d+|@\w+", "Expected a chat's id, or @channel.")]
PersonId = Annotated[
    str,
    Field(coerce_numbers_to_str=True),
    matching(r"\d+", "Expected a number. The bot tells whoever writes to it theirs."),
]
Topic = Literal["requests", "failures", "answers"]
Language = Literal["en", "ru"]


class Trigger(Part):
    cron: Words | None = Field(None, description="Minute, hour, day, month and weekday.")
    zone: Zone = Field("UTC", description="Of `cron`.")
    webhook: Literal["standard", "github"] | None = Field(None, description="How its sender signs.")
    secret_env: Variable | None = Field(None, description="The variable that holds the webhook's secret.")
    text: str = Field("", description="The run's message. A webhook's body follows it.")
    user: Words | None = Field(None, description="Whose run it is.")
    inputs: Json = Field(None, description="The run's inputs.")
    picks: dict[str, Words] = Field({}, description="More inputs, each from a webhook's JSON at a path like data.id.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        check_caller(self.user)
        if bool(self.cron) == bool(self.webhook):
            raise ValueError("A trigger has either `cron` or `webhook`.")
        if bool(self.webhook) != bool(self.secret_env):
            raise ValueError("`webhook` and `secret_env` go together.")
        if self.picks and not self.webhook:
            raise Misfit("picks", "This goes with `webhook`.")
        try:
            if self.cron:
                next_time(self.cron, self.zone, 0)
        except ValueError as error:
            raise Misfit("cron", str(error)) from None
        return self


class Reminders(Part):
    zone: Zone = Field("UTC", description="Of the times that the model gives, unless it names another.")
    most: Count = Field(20, description="How many one user may have.")
    gap: Seconds = Field(3600, description="The least time between the repeats of one.")


class Person(Part):
    user: Words = Field(description="Who they are to the agent.")
    roles: Strings = Field([], description="Deciding takes `operator`.")


class Telegram(Part):
    token_env: Variable = Field("TELEGRAM_BOT_TOKEN", description="The variable that holds the bot's token.")
    url: Url = Field("https://api.telegram.org", description="Of the Bot API.")
    people: dict[PersonId, Annotated[Person, short(lambda user: {"user": user}, str | Person)]] = Field(
        {}, description="Who may write and decide, by their id in Telegram."
    )
    guests: bool = Field(False, description="Whether anyone else may write, as the user telegram:ID.")
    publish: Annotated[list[Chat], BeforeValidator(as_list, json_schema_input_type=str | int | list[str | int])] = (
        Field([], description="The chats in which the tool `publish` can post.")
    )
    language: Language = Field("en", description="Of the runtime's own words.")


class Recipient(Part):
    email: Address | None = Field(None, description="An address.")
    telegram: Chat | None = Field(None, description="A chat.")
    webhook: Url | None = Field(None, description="A URL that is sent JSON.")
    secret_env: Variable | None = Field(None, description="Signs what the webhook is sent.")
    of: Annotated[list[Topic], short(as_list, Topic | list[Topic])] = Field(
        ["requests"], description="What they hear of."
    )
    role: Words | None = Field(None, description="Only the requests for this role, or for `user`.")
    after: Seconds | None = Field(None, description="Only when a request has waited this long.")
    every: Seconds | None = Field(None, description="Again, while it is open.")
    details: bool | None = Field(None, description="Default: yes, unless the contract guards personal data.")
    language: Language = Field("en", description="Of the runtime's own words.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if [self.email, self.telegram, self.webhook].count(None) != 2:
            raise ValueError("Each line under `notices` has exactly one of: email, telegram, webhook.")
        if self.secret_env and not self.webhook:
            raise Misfit("secret_env", "This goes with `webhook`.")
        if "requests" not in self.of and (idle := self.model_fields_set & {"role", "after", "every"}):
            raise Misfit(min(idle), "This is for `requests`, which `of` leaves out.")
        return self


TelegramSection = Annotated[Telegram | None, switch(Telegram)]
RemindersSection = Annotated[Reminders | None, switch(Reminders)]
