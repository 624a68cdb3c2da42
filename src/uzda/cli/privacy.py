"""The commands for people's rights, and for the store's key."""

import csv
import sys
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated

import typer
from msgspec.structs import astuple

from uzda.cli.output import AgentPath, AsJson, date_option, out
from uzda.cli.running import By, User, load
from uzda.journal.sealing import Seal
from uzda.terminal.asking import interactive, wait_for
from uzda.terminal.text import safe, write
from uzda.types import UsageError, check_caller

Whose = Annotated[str, typer.Option(metavar="ID", help="The person, as runs name their user.")]


def export(user: Whose, by: By = None, json: Annotated[bool, typer.Option("--json", hidden=True)] = False) -> None:
    """Print all that the store holds of a person, as JSON."""
    from uzda import privacy

    out.value(wait_for(privacy.export(user, by=by)))


def erase(
    user: Whose,
    yes: Annotated[bool, typer.Option("--yes", help="Do it. Without this, it only says what would go.")] = False,
    by: By = None,
    json: AsJson = False,
) -> None:
    """Delete a person's runs, memories and consents for good."""
    from uzda import privacy
    from uzda.journal.store import open_store

    found = wait_for(privacy.erase(user, by=by, dry=not yes))
    if not (json or found.runs or found.memories):
        return write(f"The store in {open_store()} holds no run or memory of '{user}'.", to=sys.stdout)
    if not json:
        counts = f"Runs: {found.runs}. Memories: {found.memories}."
        unfinished = f" Unfinished or in doubt: {', '.join(found.open)}." if found.open else ""
        write(f"{'Erased.' if yes else 'This would be erased.'} {counts}{unfinished}", to=sys.stdout)
    if not yes and not json and interactive() and typer.confirm("Erase it? This cannot be undone."):
        return erase(user, True, by)
    if json:
        out.value(found)
    elif not yes:
        write("Nothing was erased. Add --yes.")


def consent(
    purpose: str,
    user: Whose,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take it back.")] = False,
    by: By = None,
    json: AsJson = False,
) -> None:
    """Record that a person has consented to a purpose."""
    from uzda import privacy

    wait_for(privacy.consent(user, purpose, not withdraw, by=by))
    if json:
        return out.value({"purpose": purpose, "given": not withdraw})
    write(f"Consent to '{purpose}' is {'withdrawn' if withdraw else 'recorded'}.", to=sys.stdout)


def purge(agent: AgentPath, json: AsJson = False) -> None:
    """Delete an agent's runs that are past their time, and expired memories."""
    from uzda import privacy

    count = wait_for(privacy.purge(load(agent)))
    return out.value({"runs": count}) if json else write(f"Runs deleted: {count}.", to=sys.stdout)


def audit(
    user: User = None,
    since: Annotated[datetime | None, date_option("In local time.")] = None,
    json: AsJson = False,
) -> None:
    """Print the audit trail, as CSV: every decision and who made it, with no content."""
    from uzda.privacy.trail import Entry, audit_trail

    check_caller(user)

    async def tell() -> None:
        entries = audit_trail(user=user, since=since.timestamp() if since and since.year > 1970 else 0)
        if json:
            return out.value([it async for it in entries])
        (table := csv.writer(sys.stdout)).writerow(Entry.__struct_fields__)
        async for it in entries:
            at, *texts = astuple(it)
            table.writerow([_second(int(at)), *map(_cell, texts)])

    wait_for(tell())


@lru_cache(16)
def _second(at: int) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat()


@lru_cache(1024)
def _cell(text: str | None) -> str:
    """A spreadsheet would take some beginnings for a formula."""
    text = text or ""
    return safe(f"'{text}" if text.lstrip()[:1] in tuple("=+-@") else text)


def rekey(off: Annotated[bool, typer.Option("--off", help="Decrypt it.")] = False) -> None:
    """Bring the store from UZDA_OLD_KEY, or no key, to UZDA_KEY. Stop its other users first."""
    from uzda import privacy

    if off == bool(Seal.of()):
        raise UsageError("Either set UZDA_KEY to the new key, or leave it unset and add --off to decrypt the store.")
    write(
        f"The store is {'encrypted under UZDA_KEY' if wait_for(privacy.rekey()) else 'not encrypted'}.", to=sys.stdout
    )


COMMANDS = (export, erase, consent, purge, audit, rekey)
