"""Consent, as tools: a rule looks it up, and the model can ask for it but never give it."""

from collections.abc import Callable
from typing import Any

from uzda.contract.schema import Rule
from uzda.journal.store import Store
from uzda.tools.hook import Call
from uzda.tools.tool import Duty, Tool
from uzda.types import Args, ToolError


def tools(consents: dict[str, str], store: Callable[[], Store]) -> list[Tool[Any, Any]]:
    def user(call: Call) -> str:
        if call.user is None:
            raise ToolError("This conversation has no user, so nobody can consent.")
        return call.user

    async def consent(args: Args, call: Call) -> bool:
        """Whether the user has consented to this purpose."""
        notices = await store().notices(user(call))
        said = [it.action for it in notices if it.detail == args["purpose"] and it.action in ("consent", "withdraw")]
        return said[-1:] == ["consent"]

    async def ask_consent(args: Args, call: Call) -> str:
        """Ask the user to consent to a purpose, when a call is refused for the lack of that."""
        await store().notice("consent", user(call), call.user, args["purpose"])
        return "The user has consented."

    async def withdraw_consent(args: Args, call: Call) -> str:
        """Withdraw the user's consent, when they ask for that."""
        await store().notice("withdraw", user(call), call.user, args["purpose"])
        return "It is withdrawn."

    schema = {"properties": {"purpose": {"type": "string", "enum": [*consents]}}, "required": ["purpose"]}
    look: Tool[Any, Any] = Tool(consent, None, schema, effect="read", trusted=True)
    facts = {"effect": "write", "trusted": True, "idempotent": True}
    ask, withdraw = (Tool(it, None, schema, **facts) for it in (ask_consent, withdraw_consent))
    ask.preview(lambda args: consents[args["purpose"]])
    asking = Rule.model_validate({"level": "propose", "by": "user", "why": "Your consent is asked for."})
    look.duty, ask.duty, withdraw.duty = Duty("privacy"), Duty("privacy", floor=asking), Duty("privacy")
    return [look, ask, withdraw]
