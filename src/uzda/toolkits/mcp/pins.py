"""What a server said of its tools when it was first used, so that a later change is noticed."""

import hashlib
import json
import tempfile
from pathlib import Path

from uzda.data import identity, plain
from uzda.toolkits import Site
from uzda.toolkits.mcp.settings import Settings
from uzda.types import Json

Pins = dict[str, str]
"""The digest of each tool's description and schema, by its name."""


def digest(value: Json) -> str:
    return "sha256-" + hashlib.sha256(identity(plain(value)).encode()).hexdigest()[:32]


def check(pins: Pins, settings: Settings, site: Site) -> None:
    """Fails the load unless `pins` are the accepted ones. The new text is not quoted, as it may be an attack."""
    # As written, or a change in the environment, such as a new credential, would accept whatever the server says next.
    where = site.written["url"] if settings.url else [str(site.folder), site.written["command"]]
    path = site.data() / f"{settings.name}-{digest(where)}.json"
    try:
        known = dict(json.loads(path.read_text()))
    except FileNotFoundError:
        known = None
    except (ValueError, TypeError):
        known = {}  # a damaged record vouches for nothing
    if digest(pins) != settings.pin if settings.pin else known not in (None, pins):
        what = "they do not match `pin`" if known is None or known == pins else _changes(known, pins)
        raise site.error(
            f"The tools of the MCP server '{settings.name}' are not those that were pinned: {what}. "
            f"Review the server, and to accept it as it is now, set `pin: {digest(pins)}` beside its `name`."
        )
    if known != pins:
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            json.dump(pins, file)
        Path(file.name).replace(path)


def _changes(old: Pins, new: Pins) -> str:
    names = sorted(name for name in old | new if old.get(name) != new.get(name))
    told = [f"{it[:64]!r} {'is new' if it not in old else 'has changed' if it in new else 'is gone'}" for it in names]
    return ", ".join(told[:20]) + (f" and {len(told) - 20} more" if told[20:] else "")
