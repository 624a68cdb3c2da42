"""How much a customer wants back. One word that is not known here makes it `UNCLEAR`, never the whole order."""

import re

ALL, UNCLEAR = "all", "unclear"

NUMBER = r"(?<![\d.,-])(\d+(?:[.,]\d\d?)?)(?![.,]?\d)"
THOUSANDS = re.compile(r"(?<=\d)[, ](?=\d{3}\b)")
DOLLARS = re.compile(rf"\$ ?{NUMBER}\b|{NUMBER} ?(?:\$|dollars?|bucks|usd|доллар\w*|бакс\w*)")
# With no sign, a number is a sum only between such words: "refund 10 for", but not "return 1" or "refund 1 order".
FILLER = r"(?:[ ,:]|me|back|no|only|just|мне|нет|только)*"
BEFORE = rf"(?:^|\b(?:refund|give me|make it|верни(?:те)?|want(?= \S+ back))){FILLER}"
AFTER = r"(?= ?(?:$|[,.;!?]|(?:back|for|on|from|please|instead|за|по|пожалуйста)\b))"
BARE = re.compile(BEFORE + NUMBER + AFTER)
WHOLE = re.compile(r"\b(?:all|everything|(?:in )?full|whole|вс[её]|всю сумму|полностью)\b")
PLAIN = re.compile(  # what says nothing of the sum: the commonest faults, and the words of a request
    r"\b(?:(?:the \w+ )?(?:is|was|came|arrived) (?:broken|damaged|scratched|faulty|(?:\d+ days? )?late)"
    r"|(?:doesn.?t|does not) work(?: at all)?|сломан[ао]?|разбит[ао]?|не работает"
    r"|hi|hello|please|thanks?|ok|yes|no|sorry|i.d|i|me|my|you|it|is|a|the|to|for|of|on|from|can|could|would|like|want"
    r"|need|get|give|make|refund|return|order|money|amount|back|only|just|again|instead|здравствуйте"
    r"|добрый (?:день|вечер)|пожалуйста|спасибо|да|нет|я|мне|мой|он|она|это|за|по|хочу|прошу|оформите|верни(?:те)?"
    r"|вернуть|возврат|деньги|заказу?|только)\b|[ .,;:!?#№—\"«»“”()-]"
)
PART = re.compile(r"\b(?:only|только|just the)\b(?!(?:\W|for|за|order|заказ)*$)")  # but not "only order A-17"


def amount_in(text: str) -> str | None:
    """A sum in dollars, `ALL` or `UNCLEAR`; None if the text, which has no order numbers, says nothing of it."""
    text = THOUSANDS.sub("", " ".join(text.lower().split()))
    sums = {"".join(it).replace(",", ".") for it in [*DOLLARS.findall(text), *BARE.findall(text)]}
    rest, whole = WHOLE.subn("", PLAIN.sub(" ", BARE.sub(" ", DOLLARS.sub(" ", text))))
    if rest.strip() or len(sums) + bool(whole) > 1:
        return UNCLEAR
    if sums:
        return amount if float(amount := sums.pop()) else UNCLEAR
    return UNCLEAR if PART.search(text) else ALL if whole else None
