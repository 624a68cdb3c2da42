"""How much a customer wants back. In doubt it is `UNCLEAR`, and never the whole order."""

import re

ALL, UNCLEAR = "all", "unclear"

NUMBER = r"(?<![\d.,-])(\d+(?:[.,]\d\d?)?)(?![.,]?\d)"
THOUSANDS = re.compile(r"(?<=\d)[, ](?=\d{3}\b)")
DURATION = re.compile(r"\d+ (?:\w+ )?(?:hour|day|week|month|час|дн|день|недел|месяц)")
DOLLARS = re.compile(rf"\$ ?{NUMBER}\b|{NUMBER} ?(?:\$|dollars?|bucks|usd|доллар\w*|бакс\w*)")
# With no sign, a number is a sum only between such words: "refund 10 for", but not "refund 2 lamps" or "10%".
BEFORE = r"(?:^|\b(?:refund|return|give|want|only|just|make it|верн\w+|возврат|только))(?:[ ,:]|me|it|of|back|мне)*"
AFTER = r"(?= ?(?:$|[,.;!?]|(?:back|for|on|from|please|instead|за|по|пожалуйста)\b))"
BARE = re.compile(BEFORE + NUMBER + AFTER)
WHOLE = re.compile(
    rf"{BEFORE}(?:all(?: of it)?|everything|in full|the (?:whole|full) \w+|вс[её]|всю сумму|полностью){AFTER}"
)
PART = re.compile(
    r"\b(?:half|third|quarter|part|partial\w*|partly|some of|one of|rest|difference|except|but \W?\d+|minus|keep"
    r"|percent|discount|compensat\w+|something back|скидк\w+|компенс\w+"
    r"|(?:for|only|just|refund) (?:the |my )?(?:shipping|delivery)|five|ten|fifteen|twenty|thirty|forty|fifty|hundred"
    r"|половин\w+|треть|част[ьи]\w*|оста\w+|разниц\w+|кроме|минус|процент\w*|за доставку|пять|десят\w+|\w+дцать|сто)\b"
)
MONEY = re.compile(r"\d|\$|\b(?:dollar|buck|cents?\b|доллар|бакс|цент(?!р))")


def amount_in(text: str) -> str | None:
    """A sum in dollars, `ALL` or `UNCLEAR`; None if the text, which has no order numbers, says nothing of it."""
    text = DURATION.sub("", THOUSANDS.sub("", " ".join(text.lower().split())))
    sums = {"".join(it).replace(",", ".") for it in [*DOLLARS.findall(text), *BARE.findall(text)]}
    whole = WHOLE.search(text)
    if PART.search(text) or len(sums) + bool(whole) > 1 or MONEY.search(BARE.sub("", DOLLARS.sub("", text))):
        return UNCLEAR
    if sums:
        return amount if float(amount := sums.pop()) else UNCLEAR
    return ALL if whole else None
