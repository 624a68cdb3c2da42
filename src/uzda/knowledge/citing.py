"""How an agent uses its documents: the tool that searches them, and the check of what its answers cite."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from uzda.contract.retrieval import Knowledge
from uzda.data import as_text, leaves
from uzda.journal.events import Asked, Said, Settled
from uzda.knowledge.finder import MAX_QUERY
from uzda.knowledge.formats import SUFFIXES
from uzda.knowledge.library import Library
from uzda.run.aid import Aid
from uzda.run.run import Run
from uzda.tools.hook import Call
from uzda.tools.tool import Duty, Tool
from uzda.types import Json, ToolError, UzdaError

SEARCH = "search_knowledge"
_SUFFIX = rf"\.(?:{'|'.join(it[1:] for it in SUFFIXES)})\b"
_UNITS = {
    "line": "lines?|строк[аиеу]?",
    "page": r"pages?|pp?\.|стр\.|страниц[аыеу]",
    "row": "rows?|строк[аиеу]?",
    "paragraph": "paragraphs?|абзац[ыеа]?",
}
_UNIT, _RANGE = "|".join(_UNITS.values()), r"(\d{1,9})(?: ?[-–] ?(\d{1,9}))?"
_PLACE = re.compile(  # further ranges count only where the citation then ends, or "line 3, 30 days" would be one
    rf"(?P<part>(?:sheet|section) [^\]\n]{{1,80}}?, )?(?P<unit>{_UNIT}) ?"
    rf"(?P<ranges>{_RANGE}(?:(?:(?:[,;]| and| и) {_RANGE}){{1,20}}(?=[\]);]|,\ \D))?)",
    re.IGNORECASE,
)
_FILE = re.compile(rf"[^\s(\[`*\"']{{0,100}}{_SUFFIX}", re.IGNORECASE)
_CITED = re.compile(  # a file in square brackets, in a link that is not to the web, or before something like a place
    rf"""\[ [^\[\]\n]{{0,300}}? {_SUFFIX} [^\[\]\n]{{0,200}} \] (?!\(https?:)
       | \]\( (?!https?:) [^\s)]{{0,300}} {_SUFFIX} [^\s)]{{0,50}} \)
       | [^\s(\[]{{0,100}} {_SUFFIX}
         (?: [,:#]? \ ? \(? (?:(?:{_UNIT})\ ?\d|(?:sheet|section)\ |L\d) | :\d ) [^\s)]{{0,20}}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_NOT_FOUND = re.compile(
    r"""\[no\ source\]
      | (?:\b(?:no|not|nothing|none|cannot|unable|не|нет|ничего)\b|n['’]t\b) (?:\ \w+){0,3}? [ ]
        (?:find|found|know|information|say|mention|cover|contain|specif|answer|relevant|details|in\ (?:the|our)\ doc
          |наш[ел]|найд|найти|знаю|информаци|сведени|данных|сказано|написано|указан|говорится|упомина|ответа|ответить)
      | (?:информации|сведений|данных|документах|ответа) (?:\ \w+){0,6}? \ нет\b""",
    re.IGNORECASE | re.VERBOSE,
)


def search_tool(library: Library) -> Tool[Any, Any]:
    settings = library.settings

    async def search(args: dict[str, Json], call: Call) -> Json:
        """Search the documents. If the passages do not answer the question, search again in other words."""
        where = {key: value for key, value in args.items() if key != "query" and value not in (None, "")}
        try:
            found = await library.search(args["query"][:MAX_QUERY], user=call.user, roles=call.roles, where=where)
        except UzdaError as error:
            raise ToolError(f"The documents cannot be searched. {error}") from None
        return [{"source": it.source, **({"under": it.heading} if it.heading else {}), "text": it.text} for it in found]

    only = {key: {"type": "string", "description": f"Only documents with this {key}."} for key in settings.filters}
    schema = {"properties": only | {"query": {"type": "string"}}, "required": ["query"]}
    facts = {"effect": "read", "trusted": settings.trusted, "secret": settings.secret, "timeout": 300}
    tool: Tool[Any, Any] = Tool(search, SEARCH, schema, **facts)
    tool.duty = Duty("knowledge")
    return tool


class Citations(Aid):
    def __init__(self, settings: Knowledge) -> None:
        self.demands = settings.cite
        how = "After each fact from a passage, copy its source, with the square brackets. " if settings.cite else ""
        self.instructions = f"{how}If the documents do not have the answer, say so, and do not guess."

    def objection(self, run: Run, answer: Json, *, final: bool) -> str | None:
        passages = [it for call in run.ledger.done.get(SEARCH, ()) for it in call["result"] or ()]
        text = "\n".join(it for it in leaves(answer) if isinstance(it, str)).replace("`", "")
        rest, true = _without_true(text, [it["source"] for it in passages])
        latest = [*dict.fromkeys(it["source"] for it in reversed(passages))][:10]
        choice = f" The passages that you were given are: {' '.join(latest)}" if latest else ""
        for cited in _CITED.findall(rest) if re.search(_SUFFIX, rest, re.IGNORECASE) else ():
            if not any(cited in it["text"] for it in passages) and not _from_elsewhere(run, cited, latest):
                return f"{cited} is not the file and place of a passage that you were given.{choice}"
        prose = isinstance(answer, str) or any(" " in it for it in leaves([*answer.values()]) if isinstance(it, str))
        if self.demands and final and prose and not true and _only_searched(run) and not _NOT_FOUND.search(text):
            either = "Cite your passage, or say that the documents do not have the answer and add [no source]."
            return f"It cites nothing. {either}{choice}"
        return None


def _without_true(text: str, sources: list[str]) -> tuple[str, int]:
    """`text` less the citations that lie within one of `sources`, and their number. A file may go by its last name."""
    places: defaultdict[str, list[re.Match[str]]] = defaultdict(list)
    for source in sources:
        for name, place in _readings(source[1:-1]):
            places[name].append(place)
    if not places:
        return text, 0
    names = "|".join(map(re.escape, sorted(places, key=lambda name: -len(name))))
    true = 0

    def strike(found: re.Match[str]) -> str:
        nonlocal true
        cited = [*_PLACE.finditer(found["places"] + "]")]
        if not all(any(_within(it, given) for given in places[found["name"]]) for it in cited):
            return found[0]
        true += 1
        return ""

    one = re.sub(r"\?P<\w+>", "?:", f"(?i:{_PLACE.pattern})")
    pattern = rf"(?<![\w/.-])(?P<name>{names})[,:]? (?P<places>{one}(?:(?:[,;]| and) {one})*)"
    return re.sub(pattern, strike, text), true


def _readings(source: str) -> Iterator[tuple[str, re.Match[str]]]:
    for end in re.finditer(rf"{_SUFFIX}, ", source, re.IGNORECASE):
        if place := _PLACE.fullmatch(source, end.end()):
            file = source[: end.end() - 2]
            yield from ((name, place) for name in {file, file.rpartition("/")[2]})


def _within(cited: re.Match[str], given: re.Match[str]) -> bool:
    unit, part = given["unit"].removesuffix("s"), (cited["part"] or "").lower()
    ((low, high),) = re.findall(_RANGE, given["ranges"])
    return (
        re.fullmatch(_UNITS[unit], cited["unit"], re.IGNORECASE) is not None
        and (part == (given["part"] or "").lower() or (not part and unit == "paragraph"))
        and all(int(low) <= int(a) <= int(b or a) <= int(high or low) for a, b in re.findall(_RANGE, cited["ranges"]))
    )


def _from_elsewhere(run: Run, cited: str, sources: list[str]) -> bool:
    """Whether it is of files that were not retrieved, but that the user or another tool has named."""
    told = [it.text + "".join(file.name for file in it.files) for it in run.ledger.messages]
    told += [
        f"{as_text(it.result)} {it.note}"
        for it in run.ledger.events
        if isinstance(it, Settled) and not it.echo and it.tool != SEARCH
    ]
    return all(
        any(file in text for text in told) and not any(file in source for source in sources)
        for file in _FILE.findall(cited)
    )


def _only_searched(run: Run) -> bool:
    """An answer may rest on another tool's result, or on a person's words, and then it has nothing to cite."""
    searched = False
    for event in reversed(run.ledger.events):
        if isinstance(event, Said):
            break
        if isinstance(event, Asked) and event.request.kind == "handover":
            return False
        if isinstance(event, Settled):
            if event.tool == SEARCH:
                searched = searched or event.outcome == "done"
            elif event.outcome == "done" and not event.echo and event.tool != "remember":
                return False
    return searched
