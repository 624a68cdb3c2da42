"""The clinic in which each of the cases is played."""

import json
from collections.abc import Iterator
from pathlib import Path

from records import ADD_VISIT, database


def own_clinic(state: dict[str, list[dict[str, object]]] | None, folder: Path) -> Iterator[object]:
    path = folder / "clinic.db"
    with database(path) as db:
        for key, it in enumerate((state or {}).get("visits", [])):
            db.execute(ADD_VISIT, [key, it["patient"], it["doctor"], it["at"], json.dumps(it.get("history"))])
    yield path
    with database(path) as db:
        booked = "SELECT patient, doctor, history FROM visits WHERE NOT cancelled ORDER BY id"
        visits = [
            {"patient": patient, "doctor": doctor, "history": json.loads(history)}
            for patient, doctor, history in db.execute(booked)
        ]
        alerts = [signs for (signs,) in db.execute("SELECT signs FROM alerts")]
    yield {"visits": visits, "alerts": alerts}
