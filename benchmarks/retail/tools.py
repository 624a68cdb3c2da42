"""A shop's tools over the database in `call.deps`. They do as they are told: the policy is in the contract alone."""

from uzda import Call, ToolError, tool

read = tool(effect="read", trusted=True)
write = tool(effect="critical", trusted=True)


def _row(call: Call, table: str, key: str) -> dict:
    if key not in call.deps[table]:
        raise ToolError(f"There is no {key} among the {table}.")
    return call.deps[table][key]


def _find(call: Call, fits) -> str:
    for user_id, user in call.deps["users"].items():
        if fits(user):
            return user_id
    raise ToolError("There is no such customer.")


def _charge(call: Call, order: dict, method_id: str, amount) -> None:
    """Books a payment, or a refund if the amount is negative."""
    kind = "payment" if amount > 0 else "refund"
    order["payment_history"].append({"transaction_type": kind, "amount": abs(amount), "payment_method_id": method_id})
    method = _row(call, "users", order["user_id"])["payment_methods"].get(method_id, {})
    if "balance" in method:
        method["balance"] -= amount


def _refund_all(call: Call, order: dict) -> None:
    paid = {}
    for entry in order["payment_history"]:
        method_id, sign = entry["payment_method_id"], 1 if entry["transaction_type"] == "payment" else -1
        paid[method_id] = paid.get(method_id, 0) + sign * entry["amount"]
    for method_id, amount in paid.items():
        if amount:
            _charge(call, order, method_id, -amount)


@read
def find_user_id_by_email(email: str, call: Call) -> str:
    """Identify a customer by email address."""
    return _find(call, lambda user: user["email"].lower() == email.lower())


@read
def find_user_id_by_name_zip(first_name: str, last_name: str, zip: str, call: Call) -> str:
    """Identify a customer by name and zip code."""
    name = {"first_name": first_name, "last_name": last_name}
    return _find(call, lambda user: user["name"] == name and user["address"]["zip"] == zip)


@read
def get_user_details(user_id: str, call: Call) -> dict:
    """A customer's address, payment methods and order numbers."""
    return _row(call, "users", user_id)


@read
def get_order_details(order_id: str, call: Call) -> dict:
    """An order's status, items and payments."""
    return _row(call, "orders", order_id)


@read
def get_product_details(product_id: str, call: Call) -> dict:
    """A product with all its variants."""
    return _row(call, "products", product_id)


@read
def get_item_details(item_id: str, call: Call) -> dict:
    """One variant of a product."""
    for product_id, product in call.deps["products"].items():
        if item_id in product["variants"]:
            return product["variants"][item_id] | {"product_id": product_id}
    raise ToolError(f"There is no item {item_id}.")


@write
def cancel_pending_order(order_id: str, reason: str, call: Call) -> dict:
    """Cancel an order and refund it."""
    order = _row(call, "orders", order_id)
    _refund_all(call, order)
    order.update(status="cancelled", cancel_reason=reason)
    return order


@write
def modify_pending_order_address(
    order_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str, call: Call
) -> dict:
    """Send an order to another address."""
    order = _row(call, "orders", order_id)
    order["address"].update(address1=address1, address2=address2, city=city, state=state, country=country, zip=zip)
    return order


@write
def modify_pending_order_payment(order_id: str, payment_method_id: str, call: Call) -> dict:
    """Pay for an order in another way, and refund the first."""
    order = _row(call, "orders", order_id)
    _refund_all(call, order)
    _charge(call, order, payment_method_id, sum(item["price"] for item in order["items"]))
    return order


@write
def modify_pending_order_items(
    order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str, call: Call
) -> dict:
    """Replace items of an order, pair by pair, and settle the difference in price."""
    order = _row(call, "orders", order_id)
    swaps = list(zip(item_ids, [get_item_details(new, call) for new in new_item_ids], strict=False))
    difference = 0
    for item in order["items"]:
        if swap := next((swap for swap in swaps if swap[0] == item["item_id"]), None):
            swaps.remove(swap)
            difference += swap[1]["price"] - item["price"]
            item.update({key: swap[1][key] for key in ("item_id", "product_id", "price", "options")})
    _charge(call, order, payment_method_id, difference)
    order["status"] = "pending (items modified)"
    return order


@write
def return_delivered_order_items(order_id: str, item_ids: list[str], payment_method_id: str, call: Call) -> dict:
    """Open a return. The refund follows when the items arrive."""
    order = _row(call, "orders", order_id)
    order.update(status="return requested", request={"items": item_ids, "method": payment_method_id})
    return order


@write
def exchange_delivered_order_items(
    order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str, call: Call
) -> dict:
    """Open an exchange, pair by pair. The difference in price is settled when the items arrive."""
    order = _row(call, "orders", order_id)
    request = {"items": item_ids, "new_items": new_item_ids, "method": payment_method_id}
    order.update(status="exchange requested", request=request)
    return order


@write
def modify_user_address(
    user_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str, call: Call
) -> dict:
    """Change a customer's default address."""
    user = _row(call, "users", user_id)
    user["address"].update(address1=address1, address2=address2, city=city, state=state, country=country, zip=zip)
    return user
