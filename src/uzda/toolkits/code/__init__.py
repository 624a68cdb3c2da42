"""Code as action: the model writes a script, and each tool that it calls passes the gate.

A script that has to wait is simply run again later, with its earlier calls answered from the journal. So it must do
the same each time: it has no clock, and its random numbers are seeded.
"""

from typing import Annotated, Any

from pydantic import Field

from uzda.data import as_text, plain
from uzda.toolkits import MAX_RESULT, Site
from uzda.toolkits.code.settings import Settings
from uzda.tools.hook import Call, Tools
from uzda.tools.tool import Tool, tool
from uzda.types import Json, ToolError

MAX_PRINTED = 100_000


def tools(settings: Settings, site: Site) -> list[Tool[Any, Any]]:
    site.need("code", "pydantic_monty")

    @tool(trusted=True)  # whatever the script has read has marked the run already
    async def run_code(code: Annotated[str, Field(max_length=50_000)], tools: Tools, call: Call) -> Json:
        """Run a Python script that calls your other tools: use it for many calls, or to filter or add up results.

        Call a tool as a plain function with named arguments, as in get_order(order_id="A-1") or
        call_tool("get_order", order_id="A-1"). It returns dicts and lists, with fractions as decimal.Decimal, and
        raises RuntimeError if it fails or is refused. You get only what the script prints and the value of its last
        line. There are no files, network or clock.
        """
        import pydantic_monty as monty

        printed = monty.CollectString(MAX_PRINTED)
        limits: monty.ResourceLimits = {
            "max_feed_duration_secs": settings.seconds,
            "max_memory": settings.megabytes * 10**6,
            "max_suspensions": 5000,
        }
        policy: monty.OSPolicy = {"datetime": "call_host", "sleep": "zero", "random_start": {"seed": call.key}}
        try:
            async with monty.AsyncMonty() as pool, pool.checkout(limits=limits, os_policy=policy) as session:
                paused = await session.feed_start(code, print_callback=printed)
                while not isinstance(paused, monty.MontyComplete):
                    if isinstance(paused, monty.AsyncFunctionSnapshot) and not paused.is_os_function:
                        paused = await paused.resume(await _call(tools, paused))
                    else:
                        paused = await paused.resume_auto()  # with nothing on offer, this refuses
                result = plain(paused.output)
            if len(as_text(result)) > MAX_RESULT:
                raise ToolError(f"Its result is over {MAX_RESULT:,} characters.")
        except (monty.MontyError, ToolError) as error:
            traced = monty.MontyRuntimeError, monty.MontySyntaxError
            text = error.display() if isinstance(error, traced) else str(error)
            raise ToolError(f"{printed.output[-2000:]}{text[-2000:]}") from None
        return f"{printed.output}{'' if result is None else as_text(result)}" if printed.output else result

    return [run_code]


async def _call(tools: Tools, asked: Any) -> Any:
    name, *extra = (
        asked.args if asked.function_name == "call_tool" and asked.args else (asked.function_name, *asked.args)
    )
    if extra:
        return {"exception": TypeError(f"{name} is not built in. If it is a tool, give its arguments by name.")}
    try:
        return {"return_value": await tools.call(str(name), **asked.kwargs)}
    except ToolError as error:
        return {"exception": RuntimeError(str(error))}
