"""The agent's tools: the files under source/ and translated/, the glossary, and the memory of approved work."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from formats import FORMATS, Format, passages
from languages import named
from pydantic import BaseModel
from rules import Passage, faults

from uzda import Call, ToolError, read_table, read_text, tool


class Term(BaseModel):
    term: str
    language: str
    translation: str


class Pair(BaseModel):
    source: str
    context: str = ""
    translation: str


def home(call: Call) -> Path:
    """An eval gives each case a folder of its own, as `call.deps`."""
    return Path(call.deps or Path(__file__).parent)


@contextmanager
def memory(folder: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(folder / "memory.db")) as db, db:
        columns = "language, source, context"
        db.execute(f"CREATE TABLE IF NOT EXISTS approved ({columns}, translation, PRIMARY KEY ({columns}))")
        yield db


def source(file: str, call: Call) -> tuple[Format, str]:
    path = Path(file)
    if path.is_absolute() or ".." in path.parts or path.suffix.lower() not in FORMATS:
        raise ToolError(f"Name a file within source/ that ends in {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()], read_text(home(call) / "source" / path)


@tool(effect="read")
def read_file(file: str, language: str, call: Call) -> list[Passage]:
    """The passages of a file under source/."""
    if not (found := passages(*source(file, call), named(language))):
        raise ToolError(f"{file} has no text to translate.")
    return found


@tool(effect="read", trusted=True)
def read_glossary(language: str, call: Call) -> dict[str, str]:
    """English terms, and how each must be translated."""
    glossary: dict[str, str] = {}
    for row in read_table(home(call) / "glossary.csv", Term):
        if named(row.language) == named(language) and glossary.setdefault(row.term, row.translation) != row.translation:
            raise ToolError(f"glossary.csv has two translations of '{row.term}' for {row.language}. Keep one.")
    return glossary


@tool(effect="read", trusted=True)  # an editor has approved every word in it
def look_up(text: str, context: str, language: str, call: Call) -> str | None:
    """The approved translation of a passage, if there is one."""
    query = "SELECT translation FROM approved WHERE language = ? AND source = ? AND context = ?"
    with memory(home(call)) as db:
        row = db.execute(query, [named(language).code, text, context]).fetchone()
    return row[0] if row else None


@tool(effect="read")
def check_file(file: str, language: str, translations: list[Pair], call: Call) -> list[str]:
    """Every rule that these translations break, against the file and the glossary as they are now."""
    given, glossary = {(it.source, it.context): it.translation for it in translations}, read_glossary(language, call)
    return [
        f'"{it.text}": {fault}'
        for it in read_file(file, language, call)
        for fault in faults(it, given.get((it.text, it.context), ""), named(language), glossary)
    ]


@tool(effect="write", idempotent=True)
def save(file: str, language: str, translations: list[Pair], call: Call) -> str:
    """Write the translated file, and remember its passages."""
    (form, text), into = source(file, call), named(language)
    given = {(it.source, it.context): it.translation for it in translations}
    rows = [(into.code, it.text, it.context, given[it.text, it.context]) for it in passages(form, text, into)]
    name = Path("translated", into.code, file.removesuffix("t"))  # a .pot becomes a .po
    (path := home(call) / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(form(text, into, lambda it: given[it.text, it.context]), "utf-8")
    with memory(home(call)) as db:
        db.executemany("REPLACE INTO approved VALUES (?, ?, ?, ?)", rows)
    return str(name)
