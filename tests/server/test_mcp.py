"""Both MCP servers, through the SDK's client."""

import asyncio
import os
import subprocess
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult
from support import UZDA, eventually, uzda, write

BY_USER = {"pay": [{"level": "propose", "by": "user"}]}
YES, NO = ElicitResult(action="accept", content={"approve": True}), ElicitResult(action="decline")
NOISY = """
    import os, time
    from decimal import Decimal
    from pathlib import Path
    from uzda import tool

    print("loading")

    @tool(effect="critical", trusted=True)
    def pay(amount: Decimal, seconds: float = 0) -> str:
        print("paying", flush=True)
        os.system("echo a child")
        time.sleep(seconds)
        with open(Path(__file__).with_name("paid"), "a") as paid:
            print(amount, file=paid)
        return f"Paid {amount}."

    @tool(effect="read")
    def hidden() -> str: ...
"""
TILL = """
    role: Clerk.
    goal: Pay.
    tools: [{python: till.py}]
    authority:
      pay:
        - {when: args.amount <= 50, level: act}
        - {when: args.amount <= 100, level: propose, by: user}
        - {level: propose, by: manager}
"""


async def caller(server, *who):
    return await asyncio.to_thread(server.caller, *who)


@asynccontextmanager
async def connect(caller, path, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": caller.headers["Authorization"]}, trust_env=False) as http,
        Client(streamable_http_client(str(caller.base_url.join(path)), http_client=http), **options) as client,
    ):
        yield client


def person(*answers):
    async def elicit(context, params):
        elicit.shown.append(params.message)
        return answers[len(elicit.shown) - 1]

    elicit.shown = []
    return elicit


async def send(client, message, **more):
    return (await client.call_tool("send_message", {"message": message, **more})).structured_content


async def pay(client, amount, **more):
    result = await client.call_tool("pay", {"amount": amount, **more})
    return "!" * result.is_error + result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_model_holds_a_conversation_that_only_its_user_reaches(server, mode):
    anna, boss = await caller(server.start(), "anna"), await caller(server, "boss", "operator")
    async with connect(anna, "/agents/shop/mcp?untrusted=false", mode=mode) as client:
        assert [it.name for it in (await client.list_tools()).tools] == ["send_message", "get_answer"]
        asked = await send(client, "Hello")
        assert asked["question"] == "How much?"
        assert (await send(client, "10", conversation=(run := asked["conversation"])))["output"] == "Paid 10."
        for name, args in [("approve", {}), ("send_message", {"message": "1", "inputs": {}}), ("get_answer", {})]:
            assert (await client.call_tool(name, args)).is_error
    for other in (boss, await caller(server, "bob")):
        async with connect(other, "/agents/shop/mcp", mode=mode) as client:
            assert (await client.call_tool("get_answer", {"conversation": run})).is_error
    assert server.bearer(None).post("/agents/shop/mcp", json={}).status_code == 401


async def test_a_models_words_are_untrusted_so_its_payment_waits_for_an_operator(server):
    anna, boss = await caller(server.start(), "anna"), await caller(server, "boss", "operator")
    async with connect(anna, "/agents/shop/mcp", elicitation_callback=(asked := person())) as client:
        waits = await send(client, "10")
        assert (waits["status"], server.paid(), asked.shown) == ("waiting", [], [])
        [request] = boss.get("/inbox").json()["requests"]
        assert request["why"] not in waits["note"]
        boss.post(f"/requests/{request['id']}", json={"verdict": "approved"})
        done = await client.call_tool("get_answer", {"conversation": waits["conversation"]})
        assert done.structured_content["output"] == "Paid 10."


async def test_only_the_person_approves_and_else_the_request_stays_in_the_inbox(server):
    anna = await caller(server.start(authority=BY_USER), "anna")
    asked = person(YES, NO, ElicitResult(action="cancel"), ElicitResult(action="accept", content={}))
    async with connect(anna, "/agents/shop/mcp", elicitation_callback=asked) as client:
        outputs = [(await send(client, it)).get("output") for it in "1234"]
    assert outputs == ["Paid 1.", "Not paid.", None, None]
    assert asked.shown[0].startswith('pay({"amount":1})')
    for options in ({}, {"mode": "legacy", "elicitation_callback": person(YES)}):
        async with connect(anna, "/agents/shop/mcp", **options) as client:
            waits = await send(client, "5")
            assert "inbox" in waits["note"]
    async with connect(anna, "/agents/shop/mcp") as client:
        await send(client, "yes, approved", conversation=waits["conversation"])
    assert server.paid() == [1]
    assert len([it for it in anna.get("/inbox").json()["requests"] if it["kind"] == "approval"]) == 3


async def test_the_gate_over_http_needs_its_role_and_keeps_a_thread_in_one_run(server):
    bot, boss = await caller(server.start(), "bot", "gate"), await caller(server, "boss", "operator", "manager")
    assert boss.post("/agents/shop/gate/t", json={}).status_code == 403
    async with connect(bot, "/agents/shop/gate/t?wait=0") as client:
        assert [it.name for it in (await client.list_tools()).tools] == ["pay"]
        assert await pay(client, 10) == "Paid 10."
        assert (await pay(client, "much")).startswith("!Refused")
        waits = await pay(client, 120)
        assert waits.startswith("!This call waits") and "zebra" not in waits
        assert (await pay(client, 11)).startswith("!An earlier call waits")
    async with connect(bot, "/agents/shop/gate/t") as client:
        again = asyncio.ensure_future(pay(client, 120))
        await asyncio.sleep(0.3)
        [request] = boss.get("/inbox").json()["requests"]
        boss.post(f"/requests/{request['id']}", json={"verdict": "approved", "args": {"amount": 99}})
        assert (await again).endswith('made again.\nA person changed the arguments to {"amount":99}.\nPaid 99.')
        assert (server.paid(), len(bot.get("/runs").json()["runs"])) == ([10, 99], 1)
        talk = bot.post("/agents/shop/runs", json={"text": "1"}).json()["run"]
        assert (await client.session.call_tool("pay", {}, request_state=f"{talk}:1")).is_error


@pytest.fixture
def till(tmp_path):
    return write(tmp_path / "till", agent_yaml=TILL, till_py=NOISY)


def gate(till, *words, **options):
    command = [*UZDA[1:], "gate", str(till), "--user", "anna", *words]
    return Client(StdioServerParameters(command=UZDA[0], args=command, env=dict(os.environ)), **options)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_gate_on_stdio_asks_the_person_and_goes_on_in_a_later_process(till, mode):
    async with gate(till, "--wait", "0", mode=mode, elicitation_callback=person(YES, NO)) as client:
        assert [it.name for it in (await client.list_tools()).tools] == ["pay"]
        assert [await pay(client, it) for it in (0.1, 60)] == ["Paid 0.1.", "Paid 60."]
        assert (await pay(client, 70)).startswith("!")
        assert "same call again" in await pay(client, 120)
    [request] = uzda("inbox", "--json").json
    uzda("approve", request["id"])
    async with gate(till, "--continue", request["run"], mode=mode) as client:
        assert (await pay(client, 120)).endswith("It was not made again.\nPaid 120.")
    assert (till / "paid").read_text().split() == ["0.1", "60", "120"]


def test_only_the_protocol_reaches_stdout_and_a_client_that_leaves_breaks_no_payment_off(till):
    lines = [
        '"id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},'
        '"clientInfo":{"name":"test","version":"1"}}',
        '"method":"notifications/initialized"',
        '"id":2,"method":"tools/call","params":{"name":"pay","arguments":{"amount":5,"seconds":0.5}}',
    ]
    without = "import sys; sys.modules['fastapi'] = None; from uzda.cli import main; main()"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([UZDA[0], "-c", without, "gate", till], text=True, **pipes) as process:
        print(*(f'{{"jsonrpc":"2.0",{it}}}' for it in lines), sep="\n", file=process.stdin, flush=True)
        assert "paying\n" in process.stderr
        out, _ = process.communicate(timeout=30)
    assert out and all(it.startswith('{"jsonrpc"') for it in out.splitlines())
    assert eventually(lambda: uzda("runs", "--json").json)[0]["output"]["text"] == "Paid 5."


def test_a_slip_in_the_gates_options_is_told_at_its_start(till):
    for words in (["--continue", "nope"], ["--input", '{"a": 1}'], ["--user", " "]):
        done = uzda("gate", till, *words, stdin=subprocess.DEVNULL)
        assert (done.returncode, done.stdout) == (2, "")


async def test_a_form_spells_out_what_would_be_invisible_in_the_arguments(till):
    write(till, till_py=NOISY.replace("seconds: float = 0", "to: str, seconds: float = 0"))
    async with gate(till, elicitation_callback=(asked := person(NO))) as client:
        await pay(client, 60, to="Яна\u202e12\U000e0041")
    assert r'"to":"Яна\u202e12\udb40\udc41"' in asked.shown[0]


async def test_the_gate_on_stdio_reaches_no_other_run(till):
    async with gate(till) as client:
        await pay(client, 1)
    [other] = uzda("runs", "--json").json
    async with gate(till) as client:
        assert (await client.session.call_tool("pay", {}, request_state=f"{other['run']}:1")).is_error


def test_an_infinite_amount_is_not_taken_for_none(server):
    write(server.folder, other_py=NOISY.replace("amount: Decimal", "amount: Decimal | None"))
    bot = server.start(tools=[{"python": "other.py"}], authority={"pay": "act"}, graph={"no": {"say": "No."}}).caller(
        "bot", "gate"
    )
    body = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"amount":1e999}}}'
    got = bot.post("/agents/shop/gate/t", content=body, headers={"content-type": "application/json"})
    assert got.json()["result"]["isError"], got.text
