"""Finds in a customer's message what a small model would get wrong: the order number and the amount."""

import re
from decimal import Decimal

CUSTOMER = re.compile(r"\bc-\d+\b", re.IGNORECASE)  # looks like an order number, and proves nothing
ORDER = re.compile(r"\b[A-Z]-\d+\b", re.IGNORECASE)
NUMBER = r"(\d+(?:[.,]\d\d?)?)(?![.,]?\d)"
AMOUNT = re.compile(rf"\$ ?{NUMBER}|\b{NUMBER} ?(?:\$|dollar|usd|доллар)|refund (?:me )?{NUMBER}", re.IGNORECASE)
REFUND = re.compile(
    r"refund|reimburs|repay|(?:money|cash|pay me|dollars?|\$\d+(?:\.\d\d)?) back|return (?:my|the) (?:money|payment)"
    r"|возврат|возмест|верн\w+ (?:мне )?(?:деньги|средства)",
    re.IGNORECASE,
)
HEDGE = re.compile(
    rf"\b(?:not|no|never|don.?t|without|instead of|не|без) (?:\w+ ){{0,5}}(?:{REFUND.pattern}|money|возвра|верн)"
    r"|(?:refund|возврат)\w* (?:\w+ )?(?:not|не)\b|refundable|(?:^|[.!?] )(?:did|has|was)\b|\b(?:my refund|status)\b"
    r"|\b(?:if|unless|how|when|why|what|whether|policy|half|partial\w*|never ?mind"
    r"|если|как|когда|почему|половин\w+)\b|%",
    re.IGNORECASE,
)


def read(text: str, state: dict) -> dict:
    """A small model can misread "don't refund". So money moves unconfirmed only if the words are `plain` too."""
    text = " ".join(CUSTOMER.sub("", text).split())
    said = f"{state['read']['said']}\n{text}" if "read" in state else text
    orders = {number.upper() for number in ORDER.findall(text)}
    amounts = {Decimal("".join(found).replace(",", ".")) for found in AMOUNT.findall(said)}
    stray_number = re.search(r"\d", AMOUNT.sub("", ORDER.sub("", said)))
    unclear = HEDGE.search(said) or stray_number or len(amounts) > 1 or 0 in amounts
    return {
        "said": said,
        "order_id": orders.pop() if len(orders) == 1 else None,
        "amount": amounts.pop() if len(amounts) == 1 else None,
        "plain": bool(REFUND.search(said)) and not unclear,
    }
