"""The model says what to look for and judges each file. Code does the searching and builds the lists."""

import re
from collections import defaultdict
from typing import Any

from uzda import Steps, ToolError

QUOTES = " `'\"«»"
TERM = "Copy from the request the old name, address or value that is to be replaced or removed, and nothing else."
VERDICT = """Here are lines from one file. What kind of mention are they?
current: code, a setting or a text that still uses the old thing, and so needs the change.
history: a record of the past, such as a changelog entry.
unrelated: a different thing with a similar name."""


async def survey(steps: Steps) -> dict[str, Any]:
    change = steps.text
    old = (await steps.think(TERM, data={"request": change}, output={"old": "string"}, alone=True))["old"].strip(QUOTES)
    # A small model may invent a name, cut it short or repeat the request. An empty list would pass for an answer.
    if not old or not re.search(whole(old), change, re.I) or len(old) >= len(change.strip(QUOTES + ".")):
        old = (await steps.ask("Which exact text shall I look for?")).strip(QUOTES)
    pattern = "(?i)" + whole(old)
    files, notes = by_file(await steps.call("search_files", pattern=pattern))
    if any(it.startswith("[Only the first") for it in notes):
        raise ToolError(f"Too many lines match {old!r} to list them all. Narrow the folder or the change.")

    answer: dict[str, Any] = {"change": [], "leave": [], "pattern": pattern, "notes": notes}
    for path, lines in files.items():
        # One file at a time and without the dialogue, so that text in one cannot sway the verdict on another.
        data = {"change": change, "file": path, "lines": lines}
        said = await steps.think(
            VERDICT, data=data, output={"mention": ["current", "history", "unrelated"]}, alone=True
        )
        kind = "change" if said["mention"] == "current" else "leave"
        answer[kind].append({"path": path, "mention": said["mention"], "lines": lines})
    return answer


def whole(term: str) -> str:
    """`get_user` is not found in `get_users`. Russian words change their endings, so those are left open."""
    start = r"\b" if re.match(r"\w", term) else ""
    if re.search(r"[а-яё]{4}$", term, re.I):
        return start + re.escape(re.sub(r"[аеиоыьюяй]{1,2}$", "", term, flags=re.I))
    return start + re.escape(term) + (r"\b" if re.search(r"\w$", term) else "")


def by_file(found: str) -> tuple[dict[str, list[str]], list[str]]:
    """Each file's `number:text` lines, and the search's own remarks."""
    files, notes = defaultdict(list), []
    for line in found.split("\n"):
        if hit := re.fullmatch(r"(.+?):(\d+:.*)", line):
            files[hit[1]].append(hit[2])
        elif line != "No matches.":
            notes.append(line)
    return files, notes
