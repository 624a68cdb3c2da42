"""Finds in a customer's message what a small model would get wrong."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from uzda import read_text

PHRASES = yaml.safe_load(read_text(Path(__file__).with_name("phrases.yaml")))
ORDER = re.compile(r"\b[ABАВ]-\d+\b", re.IGNORECASE)
LATIN = str.maketrans("АВ", "AB")  # order numbers get typed on a Russian keyboard too
NUMBER = r"(?<![\d.,])(\d+(?:[.,]\d\d?)?)(?![.,]?\d)"
AMOUNT = re.compile(rf"\$ ?{NUMBER}|{NUMBER} ?(?:\$|dollar|usd|доллар)", re.IGNORECASE)
THOUSANDS = re.compile(r"(?<=\d)[,\s](?=\d{3}\b)")
SCORE = re.compile(r"([1-5])(?: ?(?:/|out of|из) ?5)?(?:,? (?:thanks|thank you|спасибо))?[.!]*", re.IGNORECASE)
PLANS = {"Basic": r"basic|базов\w+", "Plus": "plus|плюс", "Pro": r"pro|про(?! \w)"}
ALARM = re.compile(
    r"\b(?:fire|smok(?:e|ing)|sparks|electric shock|injur\w+|hacked|fraud|stolen|chargeback|lawyer|sue you"
    r"|пожар\w*|загорел\w+|(?:за)?дым\w*|искрит|током|травм\w+|взлом\w*|мошенни\w+|украли|юрист\w*|в суд)\b",
    re.IGNORECASE,
)


def read(text: str, state: dict[str, Any]) -> dict[str, Any]:
    """What the message leaves out is taken from this conversation's ticket, so "A-17" alone is a whole answer."""
    customer = state["customer"]
    ticket = customer["ticket"] or {}
    plans = {name for name, words in PLANS.items() if re.search(rf"\b(?:{words})\b", text, re.IGNORECASE)}
    orders = {it.upper().translate(LATIN) for it in ORDER.findall(text)}
    words = [it for it in re.findall(r"[^\W\d]{2,}", text) if it.title() not in PLANS]
    language = language_of(words) if words else ticket.get("language", "en")
    amounts = AMOUNT.findall(THOUSANDS.sub("", ORDER.sub("", text)))
    score = SCORE.fullmatch(text.strip())
    return {
        "language": language,
        "says": PHRASES[language],
        "topic": None if words else ticket.get("topic"),
        "order_id": only(orders) if orders else ticket.get("order_id"),
        "amount": only({Decimal("".join(it).replace(",", ".")) for it in amounts}),
        "plan": only(plans - {customer["plan"]}),
        "score": int(score[1]) if score and ticket else None,
        "alarming": bool(ALARM.search(text)),
    }


def language_of(words: list[str]) -> str:
    return "ru" if 2 * sum(bool(re.match("[а-яё]", it.lower())) for it in words) >= len(words) else "en"


def only(found: set[Any]) -> Any:
    return next(iter(found)) if len(found) == 1 else None
