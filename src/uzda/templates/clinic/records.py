"""Visits and alerts, in SQLite. The patient is always the caller, so nobody can reach another's record."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from medicines import DATA, named_in
from pydantic import BaseModel, Field, PositiveInt

from uzda import Call, ToolError, read_table, tool

ZONE = ZoneInfo("UTC")
URGENT_FROM = 7  # on the patient's own scale of 0 to 10
SETUP = """
CREATE TABLE IF NOT EXISTS visits (
    id INTEGER PRIMARY KEY, key TEXT UNIQUE, patient TEXT, doctor TEXT, at TEXT, history TEXT, cancelled DEFAULT FALSE
);
CREATE UNIQUE INDEX IF NOT EXISTS doctor_is_busy ON visits (doctor, at) WHERE NOT cancelled;
CREATE UNIQUE INDEX IF NOT EXISTS patient_is_busy ON visits (patient, at) WHERE NOT cancelled;
CREATE TABLE IF NOT EXISTS alerts (key TEXT PRIMARY KEY, patient TEXT, signs TEXT, at DEFAULT CURRENT_TIMESTAMP);
"""
ADD_VISIT = "INSERT INTO visits (key, patient, doctor, at, history) VALUES (?, ?, ?, ?, ?) ON CONFLICT (key) DO NOTHING"

Speciality = Literal["general", "cardiology", "dermatology", "neurology"]


class Shift(BaseModel):
    """One daily slot of the rota."""

    doctor: str
    speciality: Speciality
    time: time
    kept_for: Literal["routine", "urgent"]


class History(BaseModel):
    complaint: str
    since: str
    medicines: str
    allergies: str
    severity: int = Field(ge=0, le=10)


@contextmanager
def database(path: Path | None) -> Iterator[sqlite3.Connection]:
    """An eval gives each case a database of its own, as `call.deps`."""
    with closing(sqlite3.connect(path or Path(__file__).with_name("clinic.db"))) as db, db:
        db.executescript(SETUP)
        yield db


@tool(effect="read", trusted=True)
def find_slot(speciality: Speciality, severity: int, call: Call) -> dict[str, str] | None:
    """The first free slot: any within a day for an urgent case, else a routine one within two weeks."""
    now, urgent = datetime.now(ZONE), severity >= URGENT_FROM
    last = now + timedelta(days=1 if urgent else 14)
    slots = sorted(
        (f"{start:%Y-%m-%d %H:%M}", it.doctor)
        for it in read_table(DATA / "rota.csv", Shift)
        if it.speciality == speciality and (urgent or it.kept_for == "routine")
        for day in range(15)
        if now < (start := datetime.combine(now.date() + timedelta(day), it.time, ZONE)) <= last
    )
    with database(call.deps) as db:
        taken = "SELECT 1 FROM visits WHERE at = ? AND (doctor = ? OR patient = ?) AND NOT cancelled"
        for at, doctor in slots:
            if not db.execute(taken, [at, doctor, call.user]).fetchone():
                return {"doctor": doctor, "at": at}
    return None


@tool(effect="write", trusted=True, idempotent=True)
def book(doctor: str, at: str, history: History, call: Call) -> None:
    """Take a slot, and file the history for the doctor."""
    if datetime.fromisoformat(at).replace(tzinfo=ZONE) <= datetime.now(ZONE):
        raise ToolError("That time has passed. Please ask again.")
    try:
        with database(call.deps) as db:
            db.execute(ADD_VISIT, [call.key, call.user, doctor, at, history.model_dump_json()])
    except sqlite3.IntegrityError:
        raise ToolError("That time has just been taken. Please ask again.") from None


@book.undo
def unbook(call: Call) -> None:
    with database(call.deps) as db:
        db.execute("DELETE FROM visits WHERE key = ?", [call.key])


@tool(effect="read", trusted=True)
def coming_visits(call: Call) -> list[dict[str, object]]:
    """The patient's visits that are still to come, the nearest first."""
    query = "SELECT id, doctor, at FROM visits WHERE patient = ? AND at > ? AND NOT cancelled ORDER BY at"
    with database(call.deps) as db:
        rows = db.execute(query, [call.user, f"{datetime.now(ZONE):%Y-%m-%d %H:%M}"])
        return [{"id": id, "doctor": doctor, "at": at} for id, doctor, at in rows]


@tool(effect="write", trusted=True, idempotent=True)
def cancel_visit(id: PositiveInt, call: Call) -> None:
    """Free the slot. The history stays on file, as the warnings about medicines draw on it."""
    with database(call.deps) as db:
        if not db.execute("UPDATE visits SET cancelled = TRUE WHERE id = ? AND patient = ?", [id, call.user]).rowcount:
            raise ToolError("You have no such visit.")


@tool(effect="read", trusted=True)
def medicines_on_file(call: Call) -> list[str]:
    """The medicines in the patient's latest history."""
    with database(call.deps) as db:
        row = db.execute("SELECT history FROM visits WHERE patient = ? ORDER BY id DESC", [call.user]).fetchone()
    return named_in(History.model_validate_json(row[0]).medicines) if row else []


@tool(effect="write", trusted=True, idempotent=True)
def alert_doctor(signs: str, call: Call) -> None:
    """Put readings on the duty doctor's list."""
    try:
        with database(call.deps) as db:
            row = [call.key, call.user, signs]
            db.execute("INSERT OR IGNORE INTO alerts (key, patient, signs) VALUES (?, ?, ?)", row)
    except sqlite3.Error as error:  # any other exception would leave the run waiting, and the patient without advice
        raise ToolError(f"The alert was not filed: {error}.") from None


@tool(effect="write", trusted=True, idempotent=True)
def alert_emergency(signs: str, call: Call) -> None:
    """The same for emergency words. It is a tool of its own so as to have a budget of its own."""
    alert_doctor(signs, call)
