"""Finds in a customer's message what a small model would get wrong."""

import re
from pathlib import Path
from typing import Any

from amounts import ALL, UNCLEAR, amount_in
from pydantic import BaseModel

from uzda import read_table


class Phrase(BaseModel):
    name: str
    en: str
    ru: str


PHRASES = read_table(Path(__file__).with_name("phrases.csv"), Phrase)
ORDER = re.compile(r"\b([A-ZАВ])[-–]?(\d+)\b", re.IGNORECASE)
NO_LETTER = re.compile(r"(?:\border|\bзаказ\w*|[#№]) ?[#№]?(\d+)\b", re.IGNORECASE)
LATIN = str.maketrans("АВ", "AB")  # order numbers get typed on a Russian keyboard too
SCORE = re.compile(
    r"([1-5])(?: ?(?:/|out of|из) ?5)?(?: stars?| зв[её]зд.?)?(?:,? (?:thanks|thank you|спасибо))?[.!]*", re.IGNORECASE
)
PLANS = {"Basic": r"basic|базов\w+", "Plus": "plus|плюс", "Pro": r"pro|про(?! \w)|(?:на|тариф) про"}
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
    words = [it for it in re.findall(r"[^\W\d]{2,}", text) if it.title() not in PLANS]
    language = language_of(words) if words else ticket.get("language", "en")
    theirs = {it["id"].partition("-")[2]: it["id"] for it in customer["orders"]}  # by number, without the letter
    if ticket and not ticket["order_id"] and text.strip() in theirs:
        text = f"#{text.strip()}"
    text = NO_LETTER.sub(lambda it: f" {theirs[it[1]]}" if it[1] in theirs else it[0], text)
    orders = {f"{letter.upper().translate(LATIN)}-{number}" for letter, number in ORDER.findall(text)}
    amount = amount_in(ORDER.sub("", text))
    asked_how_much = (ticket.get("topic"), ticket.get("amount")) == ("refund", UNCLEAR) and ticket["order_id"]
    if amount in theirs and not (orders or asked_how_much or "$" in text):  # "refund 18" may mean the order A-18
        amount = UNCLEAR
    score = SCORE.fullmatch(text.strip())
    goes_on = (not words and (orders or plans or amount)) or (asked_how_much and amount not in (None, UNCLEAR))
    return {
        "language": language,
        "says": {it.name.lower(): getattr(it, language) for it in PHRASES},
        "topic": ticket.get("topic") if goes_on else None,
        "order_id": only(orders) if orders or NO_LETTER.search(text) else ticket.get("order_id"),
        "amount": amount or amount_so_far(ticket),
        "plan": only(plans - {customer["plan"]}),
        "score": int(score[1]) if score and ticket and not asked_how_much else None,
        "alarming": bool(ALARM.search(text)),
    }


def amount_so_far(ticket: dict[str, Any]) -> str:
    """A sum that waited for its order still holds. Any other may or may not, so the customer is asked."""
    earlier: str = ticket.get("amount") or ALL
    return earlier if earlier == ALL or not ticket["order_id"] else UNCLEAR


def language_of(words: list[str]) -> str:
    return "ru" if 2 * sum(bool(re.match("[а-яё]", it.lower())) for it in words) >= len(words) else "en"


def only(found: set[Any]) -> Any:
    return next(iter(found)) if len(found) == 1 else None
