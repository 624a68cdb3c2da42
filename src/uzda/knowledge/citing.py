"""How an agent uses its documents: the tool that searches them, and the check of what its answers cite."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from uzda.contract.retrieval import Knowledge
from uzda.data import leaves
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
_UNITS = "line|page|row|paragraph"
_PLACE = re.compile(rf"((?:sheet|section) [^\]\n]{{1,80}}?, )?({_UNITS})s? (\d{{1,9}})(?: ?[-–] ?(\d{{1,9}}))?", re.I)
_CITED = re.compile(  # a file in square brackets that is no link, or anywhere before something like a place
    rf"""\[ [^\[\]\n]{{0,300}}? {_SUFFIX} [^\[\]\n]{{0,200}} \] (?!\()
       | [^\s(\[]{{0,100}} {_SUFFIX} [,:#]? \ ? \(? (?:(?:{_UNITS}|sheet|section)s?\ |pp?\.\ ?\d|стр|L\d) [^\s)]{{0,20}}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_NOT_FOUND = re.compile(
    r"""\[no\ source\]
      | (?:\b(?:no|not|nothing|none|cannot|unable|не|нет|ничего)\b|n['’]t\b) (?:\W+\w+){0,3}? \W+
        (?:find|found|know|information|say|mention|cover|address|answer|relevant|documents?\b|details
          |наш[ел]|найд|найти|знаю|информаци|сведени|данных|сказано|указан|говорится|упомина|ответ)
      | (?:информации|сведений|данных|документах|ответа) (?:\W+\w+){0,6}? \W+ нет\b""",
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
        passages = [it for call in run.ledger.done.get(SEARCH, ()) for it in call["result"]]
        text = "\n".join(it for it in leaves(answer) if isinstance(it, str))
        rest, true = _without_true(text, [it["source"] for it in passages])
        latest = [*dict.fromkeys(it["source"] for it in reversed(passages))][:10]
        choice = f" The passages that you were given are: {' '.join(latest)}" if latest else ""
        for cited in _CITED.findall(rest) if re.search(_SUFFIX, rest, re.IGNORECASE) else ():
            if not any(cited in it["text"] for it in passages):  # a document's own words may be quoted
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
        cited = [*_PLACE.finditer(found["places"])]
        if not all(any(_within(it, given) for given in places[found["name"]]) for it in cited):
            return found[0]
        true += 1
        return ""

    one = f"(?i:{_PLACE.pattern})"
    pattern = rf"(?<![\w/.-])(?P<name>{names})[,:]? (?P<places>{one}(?:(?:[,;]| and) {one})*)"
    return re.sub(pattern, strike, text), true


def _readings(source: str) -> Iterator[tuple[str, re.Match[str]]]:
    for end in re.finditer(rf"{_SUFFIX}, ", source, re.IGNORECASE):
        if place := _PLACE.fullmatch(source, end.end()):
            file = source[: end.end() - 2]
            yield from ((name, place) for name in {file, file.rpartition("/")[2]})


def _within(cited: re.Match[str], given: re.Match[str]) -> bool:
    part, unit, first, last = (it.lower() for it in cited.groups(""))
    same = unit == given[2] and (part == (given[1] or "").lower() or (not part and unit == "paragraph"))
    return same and int(given[3]) <= int(first) <= int(last or first) <= int(given[4] or given[3])


def _only_searched(run: Run) -> bool:
    """An answer may rest on another tool's result, or on a person's words, and then it has nothing to cite."""
    searched = False
    for event in reversed(run.ledger.events):
        if isinstance(event, Said):
            break
        if isinstance(event, Asked) and event.request.kind == "handover":
            return False
        if isinstance(event, Settled):
            tool = run.terms.tools.get(event.tool)
            if event.tool == SEARCH:
                searched = searched or event.outcome == "done"
            elif event.outcome == "done" and not (tool and tool.echoes):
                return False
    return searched
