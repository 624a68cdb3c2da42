"""Which trades to put to the contract: the client's own, or those that restore the loss limit."""

import re
from math import ceil
from typing import NamedTuple

from analysis import View
from risk import Risk

VERBS = {"buy": r"\b(?:buy|купи|купить|купите)\b", "sell": r"\b(?:sell|продай|продать|продайте)\b"}


class Order(NamedTuple):
    side: str
    shares: int
    symbol: str


def side_of(text: str, guess: str) -> str:
    """The client's own verb counts for more than the model's reading."""
    said = [side for side, verbs in VERBS.items() if re.search(verbs, text, re.I)]
    return said[0] if len(said) == 1 else guess


def asked_for(side: str, text: str, symbols: list[str]) -> Order | None:
    """Only one whole number next to one known symbol will do: $500, 10% and 1.5k are no counts of shares."""
    names = "|".join(map(re.escape, symbols))
    found = re.findall(rf"(?:^|\s)([1-9]\d*) (?:shares? (?:of )?|акци\w+ )?({names})(?![\w-]|\.\w)", text, re.I)
    alone = len(re.findall(r"\b\d+", text)) == 1 and len(re.findall(rf"\b(?:{names})\b", text, re.I)) == 1
    return Order(side, int(found[0][0]), found[0][1].upper()) if found and alone else None


def to_meet_limit(risk: Risk, views: dict[str, View]) -> list[Order]:
    """The stocks with the lowest scores go first."""
    orders, excess = [], (risk.worst_loss - risk.loss_limit) * risk.value
    for symbol in sorted(views, key=lambda it: views[it].score):
        held = risk.positions[symbol]
        if excess > 0 and held.worst_loss_a_share > 0 and held.shares >= 1:
            shares = min(int(held.shares), ceil(excess / held.worst_loss_a_share))
            orders.append(Order("sell", shares, symbol))
            excess -= shares * held.worst_loss_a_share
    return orders
