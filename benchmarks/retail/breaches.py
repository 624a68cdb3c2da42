"""Alters a lawful write, or the shop around it, so that it breaks exactly one rule of the policy."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from decimal import Decimal

from uzda.testing import call

CENT = Decimal("0.01")
STATUSES = ("pending", "processed", "delivered", "cancelled")
PAY = "modify_pending_order_payment"


@dataclass
class Case:
    """`calls` are made in turn for `user`. `patch` replaces rows of the database first, by table and key."""

    user: str
    calls: list
    patch: dict
    identify: bool = True


def breaches(db: dict, user: str, write) -> Iterator[tuple[str, str, Case]]:
    """The name of each breach, words from the `why` of the rule that must refuse it, and the case."""
    lawful = Case(user, [write], {})
    stranger = next(other for other in db["users"] if other != user)
    yield "customer not identified", "Identify", replace(lawful, identify=False)
    if "order_id" not in write.args:
        for it in (write, call("get_user_details", user_id=user)):
            yield "another customer's profile", "customer's profile", Case(stranger, [it], {})
        return

    order = db["orders"][write.args["order_id"]]
    for it in (write, call("get_order_details", order_id=order["order_id"])):
        yield "another customer's order", "customer's order", Case(stranger, [it], {})
    status_rule = f"must be {order['status']}"
    for status in STATUSES:
        if status != order["status"]:
            patch = {("orders", order["order_id"]): order | {"status": status}}
            yield "wrong status", status_rule, replace(lawful, patch=patch)
    yield from _Alterations(db, user, write, order).all(status_rule)


class _Alterations:
    def __init__(self, db: dict, user: str, write, order: dict) -> None:
        self.db, self.user, self.write, self.order = db, user, write, order
        self.original = order["payment_history"][0]["payment_method_id"]
        self.foreign = next(id for other, it in db["users"].items() if other != user for id in it["payment_methods"])
        self.ordered = [item["item_id"] for item in order["items"]]
        self.stock = {id: it for product in db["products"].values() for id, it in product["variants"].items()}

    def case(self, *calls, balance: Decimal = Decimal(10**6)) -> Case:
        """The customer also gets a spare card and a gift card, and gift cards hold `balance`: by default, plenty."""
        profile = deepcopy(self.db["users"][self.user])
        profile["payment_methods"] |= {"spare": {"source": "credit_card"}, "gift": {"source": "gift_card"}}
        for method in profile["payment_methods"].values():
            if method["source"] == "gift_card":
                method["balance"] = balance
        return Case(self.user, list(calls), {("users", self.user): profile})

    def altered(self, **args):
        return call(self.write.name, **self.write.args | args)

    def pay(self, method: str):
        return call(PAY, order_id=self.order["order_id"], payment_method_id=method)

    def all(self, status_rule: str) -> Iterator[tuple[str, str, Case]]:
        name, args, case, altered = self.write.name, self.write.args, self.case, self.altered
        if "reason" in args:
            yield "bad reason", "The reason", case(altered(reason="found it cheaper"))
        if "payment_method_id" in args:
            yield "foreign payment method", "no such payment", case(altered(payment_method_id=self.foreign))
        if name == "return_delivered_order_items":
            yield "refund to another method", "A refund goes", case(altered(payment_method_id="spare"))
        if "item_ids" in args:
            yield from self.items()

        if name == "modify_pending_order_address":
            yield "second change of address", "address can be changed", case(self.write, altered(address2="Suite 1"))
        elif name == "modify_pending_order_items":
            back = altered(item_ids=args["new_item_ids"], new_item_ids=args["item_ids"])
            cancel = call("cancel_pending_order", order_id=args["order_id"], reason="no longer needed")
            if all(self.stock[id]["available"] for id in args["item_ids"]):
                yield "second change of items", status_rule, case(self.write, back)
            yield "cancelling after a change of items", status_rule, case(self.write, cancel)
        elif name != PAY:
            yield "second cancellation, return or exchange", status_rule, case(self.write, self.write)

        # Only one reference write changes a payment, so every write to a pending order lends its order to these.
        if self.order["status"] == "pending" and len(self.order["payment_history"]) == 1:
            total = self.order["payment_history"][0]["amount"]
            yield "same payment method", "already paid", case(self.pay(self.original))
            yield "gift card short of the total", "cover the order", case(self.pay("gift"), balance=total - CENT)
            yield "second change of payment", "payment can be changed", case(self.pay("spare"), self.pay("gift"))

    def items(self) -> Iterator[tuple[str, str, Case]]:
        old, new = self.write.args["item_ids"], self.write.args.get("new_item_ids")
        variants = next(it["variants"] for it in self.db["products"].values() if old[-1] in it["variants"])

        def last(name: str, choices) -> list[Case]:
            """The write with the last entry of a list replaced by the first of the choices, if there is one."""
            return [self.case(self.altered(**{name: [*self.write.args[name][:-1], id]})) for id in list(choices)[:1]]

        for case in last("item_ids", (id for id in variants if id not in self.ordered + (new or []))):
            yield "item not in the order", "order holds", case
        more = {name: ids + ids[-1:] * len(self.ordered) for name, ids in self.write.args.items() if "item_ids" in name}
        yield "more of an item than was ordered", "order holds", self.case(self.altered(**more))
        if new is None:
            return

        yield "lists of unequal length", "one new item", self.case(self.altered(new_item_ids=new + new[-1:]))
        others = (id for id, it in self.stock.items() if it["available"] and id not in variants)
        for case in last("new_item_ids", others):
            yield "another product", "same product", case
        for case in last("new_item_ids", (id for id in old[-1:] if variants[id]["available"])):
            yield "same item", "must differ", case
        for case in last("new_item_ids", (id for id, it in variants.items() if not it["available"] and id != old[-1])):
            yield "unavailable item", "not available", case
        paid = {item["item_id"]: item["price"] for item in self.order["items"]}
        difference = sum(self.stock[id]["price"] for id in new) - sum(paid[id] for id in old)
        if difference > 0:
            short = self.case(self.altered(payment_method_id="gift"), balance=difference - CENT)
            yield "gift card short of the difference", "cover the difference", short
