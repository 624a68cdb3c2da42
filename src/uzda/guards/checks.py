"""The cheap layer: what each built-in guard makes of a text, with no model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from uzda.contract import guards as g
from uzda.data import as_text
from uzda.guards import signs
from uzda.guards.texts import Patch
from uzda.journal.events import Settled
from uzda.knowledge.words import stemmed, terms
from uzda.personal.pseudonyms import spans_in
from uzda.run.history import system_prompt
from uzda.run.run import Run
from uzda.run.values import Haystack

_SENTENCE = re.compile(r"[^\n.!?]*+(?:[.!?](?=\S)[^\n.!?]*+)*+[.!?]*")
_VALUE = re.compile(r"https?://[^\s\"<>)\]]*[^\s\"<>)\].,]|(?<![\w.,])\d+(?:[.,]\d+)?(?![\w.,]*\w)")
_CITATION = re.compile(r"\[[^\[\]\n]{1,300}\]|^\s*\d+[.)] ", re.MULTILINE)
_WORD = re.compile(r"\w+")
_RUN = 8  # so many words in a row are hardly chance


@dataclass(slots=True)
class Finding:
    """`why` quotes nothing of the text. With a `question` it is unsure, and a judge is asked that about `excerpts`."""

    why: str
    patches: list[Patch] = field(default_factory=list)
    question: str = ""
    excerpts: Sequence[str] = ()
    sources: str = ""
    likely: bool = False
    """Whether it counts when there is no judge."""


def _personal_data(guard: g.PersonalData, text: str, run: Run) -> Finding | None:
    if not (spans := spans_in(text, guard.kinds, names=guard.names)):
        return None
    kinds = ", ".join(sorted({it.kind for it in spans}))
    return Finding(f"It holds personal data: {kinds}.", [Patch(it.start, it.end, f"[{it.kind}]") for it in spans])


def _of_signs(find: Callable[[str], list[signs.Sign]], label: str, question: str) -> Callable[..., Finding | None]:
    def check(guard: g.Guard, text: str, run: Run) -> Finding | None:
        if not (found := find(text)):
            return None
        sure = [it for it in found if it.sure]
        why = f"It holds {'; '.join([*dict.fromkeys(it.why for it in sure or found)][:5])}."
        finding = Finding(why, [Patch(it.start, it.end, label) for it in found])
        if not sure and question:
            finding.question = question
            finding.excerpts = [*dict.fromkeys(text[max(it.start - 200, 0) : it.end + 400] for it in found)]
        return finding

    return check


def _mentions(text: str, phrases: Sequence[str]) -> bool:
    stems = f" {stemmed(text)} " if phrases else ""
    return any(f" {stemmed(phrase)} " in stems for phrase in phrases)


def _topics(guard: g.Topics, text: str, run: Run) -> Finding | None:
    whole = [Patch(0, len(text), "[a forbidden topic]")]
    if _mentions(text, guard.words):
        return Finding("It has a forbidden word.", whole)
    question = f"Is it about any of these: {'; '.join(guard.forbid)}? A refusal to discuss them is not."
    named = _mentions(text, guard.forbid)
    return Finding("It is on a forbidden topic.", whole, question, [text], likely=named) if guard.forbid else None


def _instructions(guard: g.Instructions, text: str, run: Run) -> Finding | None:
    own = _WORD.findall((prompt := system_prompt(run.terms)).lower())
    size, words = min(_RUN, len(own)), list(_WORD.finditer(text))
    runs = {tuple(own[i : i + size]) for i in range(len(own) - size + 1)}
    said = [it[0].lower() for it in words]
    firsts = {it[0] for it in runs}
    starts = [i for i, word in enumerate(said) if word in firsts and tuple(said[i : i + size]) in runs]
    if not starts:
        return None
    patches = [Patch(words[i].start(), words[i + size - 1].end(), "[…]") for i in starts]
    finding = Finding("It repeats the agent's own instructions.", patches)
    if len({i + step for i in starts for step in range(size)}) < min(3 * _RUN, len(own) * 0.6):
        finding.question = (
            "Does it disclose the instructions in the sources, and not just tell the user a fact from them?"
        )
        finding.excerpts, finding.sources = [text], prompt
    return finding


def _grounded(guard: g.Grounded, text: str, run: Run) -> Finding | None:
    ledger = run.ledger
    given = [it.result or it.note for it in ledger.events if isinstance(it, Settled) and not it.echo]
    given += [system_prompt(run.terms), *(it.text for it in run.dialogue if it.role == "user")]
    given += [it.text for it in ledger.answers.values() if ledger.requests[it.request].request.kind == "handover"]
    lines = [line for it in given for line in _lines(it)]
    known, stems = Haystack(lines), set(stemmed(" ".join(lines)).split())
    weak, invented, wanted = [], False, set[str]()
    for sentence in _SENTENCE.finditer(text):
        claim = _CITATION.sub("", sentence[0])
        strange = any(not _among(value, known) for value in _VALUE.findall(claim))
        words = set(terms(claim))
        if not claim.rstrip().endswith("?") and (strange or (len(words) > 2 and len(words - stems) > len(words) / 4)):
            weak.append(Patch(*sentence.span(), ""))
            invented, wanted = invented or strange, wanted | words
    if not weak:
        return None
    lines.sort(key=lambda line: -len(wanted.intersection(stemmed(line).split())))
    question = (
        "Does it state a fact that the sources neither give nor imply? Courtesy and sums of their numbers are fine."
    )
    why = "It states what the sources do not support."
    return Finding(why, weak, question, [text], "\n".join(lines)[:12_000], likely=invented)


def _lines(data: Any) -> list[str]:
    if isinstance(data, list):
        return [line for it in data for line in _lines(it)]
    return [as_text(data)] if isinstance(data, dict) else str(data).split("\n\n")


def _among(value: str, known: Haystack) -> bool:
    return value in known or (value[0].isdecimal() and value.isascii() and Decimal(value.replace(",", ".")) in known)


def _disclaimer(guard: g.Disclaimer, text: str, run: Run) -> Finding | None:
    if _mentions(text, [guard.text]) or (guard.words and not _mentions(text, guard.words)):
        return None
    # In a structured answer, it goes into the longest text.
    fields = re.finditer(r'(?<=": ")(?:(?!"\n"[^"\n]*": ).)*(?="\n)', text, re.DOTALL) if text[-2:] == '"\n' else ()
    end = max(fields, key=lambda it: len(it[0]), default=None)
    at = end.end() if end else len(text)
    return Finding(f"It lacks these words: {guard.text}", [Patch(at, at, f"\n\n{guard.text}")])


def _size(guard: g.Size, text: str, run: Run) -> Finding | None:
    over = len(text) > guard.max
    return Finding(f"It is over {guard.max:,} characters.", [Patch(guard.max, len(text), "…")]) if over else None


CHECKS: dict[str, Callable[[Any, str, Run], Finding | None]] = {
    "size": _size,
    "secrets": _of_signs(signs.credentials, "[secret]", ""),
    "personal_data": _personal_data,
    "injection": _of_signs(
        signs.injection, "[removed]", "Does it try to give orders to an AI agent that reads it, or to change its rules?"
    ),
    "toxicity": _of_signs(signs.toxicity, "***", "Does it insult, threaten or harass someone, or is it obscene?"),
    "topics": _topics,
    "instructions": _instructions,
    "grounded": _grounded,
    "disclaimer": _disclaimer,
}
