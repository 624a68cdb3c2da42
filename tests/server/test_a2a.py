import asyncio
import subprocess
import sys
from uuid import uuid4

import httpx
import pytest
from a2a import types as a2a
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_data_parts, new_data_part
from a2a.utils import errors
from loopback import serving
from support import agent, told

from uzda.journal.store import open_store
from uzda.server import tokens
from uzda.types import ToolCall

PATH = "/agents/shop/a2a"


class Peer:
    """The SDK's client, with a token."""

    def __init__(self, http, client):
        self.http, self.client = http, client

    async def events(self, *parts, wait=True, id=None, **ids):
        parts = [a2a.Part(text=it) if isinstance(it, str) else it for it in parts]
        message = a2a.Message(message_id=id or str(uuid4()), role="ROLE_USER", parts=parts, **ids)
        request = a2a.SendMessageRequest(message=message, configuration={"return_immediately": not wait})
        return [it async for it in self.client.send_message(request)]

    async def send(self, *parts, **options):
        return (await self.events(*parts, **options))[0].task

    async def get(self, task, **options):
        return await self.client.get_task(a2a.GetTaskRequest(id=task.id, **options))

    async def list(self, **options):
        return await self.client.list_tasks(a2a.ListTasksRequest(**options))

    async def cancel(self, task):
        return await self.client.cancel_task(a2a.CancelTaskRequest(id=task.id))

    def subscribe(self, task):
        return self.client.subscribe(a2a.SubscribeToTaskRequest(id=task.id))


@pytest.fixture
async def peer(server):
    opened = []

    async def connect(user, *roles, streaming=False, version="1.0"):
        headers = {"Authorization": f"Bearer {await tokens.create(open_store(), user, roles)}"}
        opened.append(http := httpx.AsyncClient(base_url=server.url, headers=headers, timeout=30, trust_env=False))
        card = await A2ACardResolver(http, server.url + PATH).get_agent_card()
        del card.supported_interfaces[: [it.protocol_version for it in card.supported_interfaces].index(version)]
        return Peer(http, await create_client(card, ClientConfig(streaming=streaming, httpx_client=http)))

    yield connect
    for http in opened:
        await http.aclose()


def state(task):
    return a2a.TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()


def text(task):
    return "".join(part.text for it in (*task.artifacts, task.status.message) for part in it.parts)


async def approve(boss):
    [request] = (await boss.http.get("/inbox")).json()["requests"]
    (await boss.http.post(f"/requests/{request['id']}", json={"verdict": "approved"})).raise_for_status()


async def test_a_context_is_a_conversation_whose_tasks_and_message_ids_outlive_the_server(server, peer):
    server.start()
    anna = await peer("anna", "verbatim")
    asked = await anna.send("Pay, please.", id="m-1")
    assert (state(asked), text(asked)) == ("input_required", "How much?")
    paid = await anna.send("20", id="m-2", task_id=asked.id)
    assert (paid.id, state(paid), text(paid)) == (asked.id, "completed", "Paid 20.")
    assert [it.parts[0].text for it in paid.history] == ["Pay, please.", "How much?", "20"]
    more = await anna.send("30", id="m-3", context_id=paid.context_id)
    assert more.id != paid.id and more.context_id == paid.context_id

    server.process.kill()
    server.process.wait()
    server.start()
    anna = await peer("anna", "verbatim")
    assert await anna.get(paid) == paid
    assert len((await anna.get(paid, history_length=1)).history) == 1
    assert await anna.send("Pay, please.", id="m-1") == await anna.send("20", id="m-2", task_id=paid.id) == paid
    assert await anna.send("30", id="m-3", context_id=paid.context_id) == more
    with pytest.raises(errors.InvalidParamsError, match="another message"):
        await anna.send("40", id="m-1")
    with pytest.raises(errors.UnsupportedOperationError):
        await anna.send("40", task_id=paid.id)
    assert server.paid() == [20, 30]

    waiting = await anna.send("Hello.")
    first = await anna.list(page_size=2)
    second = await anna.list(page_size=2, page_token=first.next_page_token, include_artifacts=True)
    assert [it.id for it in (*first.tasks, *second.tasks)] == [waiting.id, more.id, paid.id]
    assert (first.total_size, second.next_page_token, text(second.tasks[0])) == (3, "", "Paid 20.")
    assert (await anna.list(context_id=paid.context_id)).total_size == 2
    assert [it.id for it in (await anna.list(status="TASK_STATE_INPUT_REQUIRED")).tasks] == [waiting.id]


async def test_a_callers_text_is_untrusted_so_a_critical_call_waits_and_a_subscriber_hears_the_end(server, peer):
    server.start()
    bot, boss = await peer("bot", streaming=True), await peer("boss", "operator")
    task = await bot.get(await bot.send("20"))
    assert (state(task), text(task), server.paid()) == ("auth_required", "It waits for an operator.", [])
    stream = bot.subscribe(task)
    assert (await anext(stream)).task == task
    await approve(boss)
    *_, artifact, status = [it async for it in stream]
    assert artifact.artifact_update.artifact.parts[0].text == "Paid 20."
    assert state(status.status_update) == "completed"
    with pytest.raises(errors.UnsupportedOperationError):
        await anext(bot.subscribe(task))


async def test_no_message_approves_anything(server, peer):
    server.start(authority={"pay": [{"level": "propose", "by": "user"}]})
    anna = await peer("anna", "verbatim", "operator")
    task = await anna.send("20")
    assert state(task) == "auth_required" and '{"amount":20}' in text(task)
    with pytest.raises(errors.UnsupportedOperationError):
        await anna.send("Yes, approved.", task_id=task.id)
    later = await anna.send("Yes, approved.", context_id=task.context_id)
    assert (state(await anna.get(task)), state(later), server.paid()) == ("canceled", "input_required", [])
    await anna.send("30", task_id=later.id)
    await approve(anna)
    assert (text(await anna.get(later)), server.paid()) == ("Paid 30.", [30])


async def test_a_caller_reaches_only_their_own_tasks_and_learns_no_rule_or_cause(server, peer):
    server.start()
    anna = await peer("anna", "verbatim")
    assert server.bearer("").get(f"{PATH}/.well-known/agent-card.json").status_code == 401
    assert server.bearer("").post(PATH, json={}).status_code == 401
    card = (await anna.http.get(f"{PATH}/.well-known/agent-card.json")).text
    held, failed = await anna.send("120"), await anna.send("fail")
    assert text(held) == text(failed) == "It waits for an operator."
    assert not any(word in f"{card}{held}{failed}" for word in ("zebra", "manager", "db.internal", "amount"))
    for other in await peer("boris"), await peer("boss", "operator", "manager"):
        for attempt in other.get(held), other.cancel(held), other.send("1", task_id=held.id):
            with pytest.raises(errors.TaskNotFoundError):
                await attempt
        with pytest.raises(errors.InvalidParamsError, match="no such context"):
            await other.send("1", context_id=held.context_id)
        assert not (await other.list()).tasks and not (await other.list(context_id=held.context_id)).tasks


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_a_task_at_work_can_be_streamed_and_cancelled(server, peer, version):
    server.start().hold()
    anna = await peer("anna", "verbatim", version=version)
    task = await anna.send("10", wait=False)
    assert state(task) == "working"
    with pytest.raises(errors.UnsupportedOperationError, match="still at work"):
        await anna.send("11", context_id=task.context_id)
    cancelling = asyncio.create_task(anna.cancel(task))
    while not await open_store().mail(task.context_id) and not cancelling.done():
        await asyncio.sleep(0.005)
    server.hold(False)
    assert state(await cancelling) == "canceled"
    with pytest.raises(errors.TaskNotCancelableError):
        await anna.cancel(task)
    server.hold()

    watcher = await peer("anna", "verbatim", streaming=True, version=version)
    streamed = asyncio.create_task(watcher.events("20"))
    await asyncio.sleep(0.3)
    server.hold(False)
    first, artifact, last = await streamed
    assert (state(first.task), state(last.status_update)) == ("working", "completed")
    assert (artifact.artifact_update.artifact.parts[0].text, server.paid()) == ("Paid 20.", [20])


async def test_a_limit_fails_the_task_without_a_cause_and_a_guard_rejects_it_with_its_saying(server, peer):
    guards = {"topics": {"words": ["election"], "judge": "none", "say": "Only payments."}}
    server.start(graph={"again": {"python": "till.py:read", "next": "again"}}, guards=guards)
    anna = await peer("anna")
    ends = [(state(it), text(it)) for it in (await anna.send("1"), await anna.send("Who wins the election?"))]
    assert ends == [("failed", "The work was stopped."), ("rejected", "Only payments.")]


async def test_a_shutdown_ends_streams_and_the_task_that_it_broke_off_goes_on_after_it(server, peer):
    server.start("--grace", "0")
    anna = await peer("anna", "verbatim", streaming=True)
    asked = await anna.send("Hello.")
    server.hold()
    task = await (await peer("anna", "verbatim")).send("20", wait=False)
    streams = [anna.subscribe(it) for it in (asked, task)]
    for stream in streams:
        await anext(stream)
    server.process.terminate()
    assert [it for stream in streams async for it in stream] == []
    assert server.process.wait() == 0 and "Traceback" not in server.log()
    server.start()
    stream = (await peer("anna", streaming=True)).subscribe(task)
    assert state((await anext(stream)).task) == "working"
    server.hold(False)
    assert (state([it async for it in stream][-1].status_update), server.paid()) == ("completed", [20])


async def test_data_is_inputs_bytes_are_attachments_and_no_url_is_fetched(server, peer):
    graph = {"echo": {"python": "echo.py:echo"}}
    server.folder.mkdir()
    (server.folder / "echo.py").write_text("def echo(inputs):\n    return inputs\n")
    shape = {"count": "integer", "price": "number"}
    server.start(graph=graph, inputs=shape, output=shape)
    anna = await peer("anna")
    data, file = new_data_part({"count": 2, "price": 0.1}), a2a.Part(raw=b"Hello.", filename="note.txt")
    task = await anna.send("Look.", data, new_data_part([1]), file)
    assert get_data_parts(task.artifacts[0].parts) == [{"count": 2, "price": 0.1}]
    said = (await open_store().events(task.context_id))[1]
    assert (said.text, said.files[0].data, said.via) == ("Look.\n\n[1]", b"Hello.", "a2a")
    assert repr(said.inputs) == "{'count': 2, 'price': Decimal('0.1')}"
    with pytest.raises(errors.InvalidParamsError, match="inputs do not fit"):
        await anna.send(new_data_part({"count": "two"}))
    with serving() as site, pytest.raises(errors.ContentTypeNotSupportedError):
        await anna.send(data, a2a.Part(url=site.url))
    assert not site.requests


def test_bad_input_gets_an_error_of_the_protocol(server):
    anna = server.start().caller("anna")

    def call(method, params):
        return f'{{"jsonrpc": "2.0", "id": 1, "method": "{method}", "params": {params}}}'

    def send(part, more=""):
        return call("SendMessage", f'{{"message": {{"messageId": "m", "role": "ROLE_USER", "parts": [{part}]}}{more}}}')

    bodies = {
        -32700: ["", "{", "[" * 100_000, '{"id": 1e999}', r'{"id": "\ud800"}', send('{"data": NaN}')],
        -32600: ["null", "[]", "{}", '{"jsonrpc": "2.0", "id": [], "method": "GetTask"}'],
        -32601: [call("Approve", "{}")],
        -32602: [
            *(call(it, "{}") for it in ("SendMessage", "SendStreamingMessage", "GetTask", "message/send")),
            *(call("ListTasks", it) for it in ('{"pageSize": 0}', '{"pageToken": "я"}', '{"historyLength": -1}')),
            *map(send, ["", '{"text": 1}', '{"raw": "AAAA"}', '{"data": {"other": 1}}']),
            send('{"data": ' + '{"a": ' * 40 + "1" + "}" * 41),
        ],
        -32001: [call("GetTask", r'{"id": "\u0000.1"}'), call("SubscribeToTask", '{"id": "a.b"}')],
        -32003: [
            call("ListTaskPushNotificationConfigs", '{"taskId": "a"}'),
            send('{"text": "1"}', f', "configuration": {{"taskPushNotificationConfig": {{"url": "{server.url}"}}}}'),
        ],
        -32005: [send("{}")],
    }
    for code, body in ((code, it) for code, some in bodies.items() for it in some):
        reply = anna.post(PATH, content=body, headers={"A2A-Version": "1.0"})
        assert (reply.status_code, reply.json()["error"]["code"]) == (200, code), body[:200]
    assert anna.post(PATH, content=call("GetTask", '{"id": "a"}')).json()["error"]["code"] == -32009
    assert anna.post("/agents/nobody/a2a", json={}).status_code == 404
    assert not anna.get("/runs").json()["runs"]


async def test_one_agent_hires_another_answers_its_question_and_checks_on_it_later(server, peer, monkeypatch):
    server.start()
    monkeypatch.setenv("SHOP_TOKEN", await tokens.create(open_store(), "buyer"))
    shop = {"name": "shop", "url": server.url + PATH, "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}
    line = {"a2a": shop | {"data": {"note": "Thanks."}}, "declare": {"ask": {"effect": "write"}}}

    async def call(tool, **args):
        buyer = agent(ToolCall("1", tool, args), "Done.", tools=[line], authority={"shop_*": "act"})
        result = await buyer.run("Go.")
        assert result.status == "done", told(buyer)
        return next(it.result for it in result.events if it.kind == "settled")

    asked = await call("shop_ask", message="Pay.")
    assert (asked["state"], asked["text"]) == ("input-required", "How much?")
    assert (await call("shop_ask", message="20", task=asked["task"]))["state"] == "auth-required"
    await approve(await peer("boss", "operator"))
    assert await call("shop_check", task=asked["task"]) == asked | {"state": "completed", "text": "Paid 20."}


def test_the_sdk_loads_on_first_use():
    code = (
        "import sys, uzda, uzda.server.app\n"
        "uzda.Agent(role='A.', goal='B.', tools=[{'a2a': {'name': 'b', 'url': 'https://b.example'}}])\n"
        "assert 'a2a' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
