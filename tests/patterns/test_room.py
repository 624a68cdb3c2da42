import re
from itertools import count, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import agent, events, told, uzda, write

from uzda import ModelError, UsageError, tool
from uzda.data import encode
from uzda.testing import Reply, call
from uzda.types import ContextOverflow


@tool(effect="read")
async def fetch(n: int, size: int = 6000):
    return f"Page {n}. ".ljust(size, "x") + f" END{n}"


@tool(effect="critical", trusted=True)
def pay(amount: int): ...


def size(prompt):
    return len(encode([prompt.system, prompt.tools, [(it.text, it.calls) for it in prompt.messages]]))


def worker(*lines, takes=None, **fields):
    """Follows `lines`, writes any summary that is asked for, and refuses a prompt of over `takes` bytes."""
    script = iter(lines)

    def model(prompt):
        if takes and size(prompt) > takes:
            return ContextOverflow("Too long.")
        if not prompt.tools:
            return "SUMMARY"
        made = [it.id for message in prompt.messages for it in message.calls]
        assert made == [it.call_id for it in prompt.messages if it.role == "tool"], "a call was parted from its result"
        line = next(script)
        return line(prompt) if callable(line) else line

    fields["limits"] = {"steps": 500} | fields.get("limits", {})
    return agent(model, repeat=True, tools=[fetch, pay], authority={"*": "act"}, **fields)


def handle_of(start):
    def read(prompt):
        text = next(it.text for it in reversed(prompt.messages) if start in it.text)
        return call("read_result", handle=re.search(r'handle="(.+?)"', text.partition(start)[2])[1])

    return read


async def test_old_results_give_way_in_batches_and_can_still_be_read():
    clerk = worker(*(call("fetch", n=n) for n in range(60)), handle_of("Page 0. "), "Ok")
    result = await clerk.run("Hi")
    prompts = clerk.model.prompts
    assert told(clerk)[-1].endswith("END0") and max(map(size, prompts)) < 120_000
    assert len({(it.system, it.tools[-1].name, len(it.tools)) for it in prompts}) == 1
    rewrites = [(a, b) for a, b in pairwise(prompts) if b.messages[: len(a.messages)] != a.messages]
    assert len(rewrites) == len([it for it in events(result, "checked") if it.about == "room"]) <= 4
    assert all(a.messages[: max(a.settled, default=0)] == b.messages[: max(a.settled, default=0)] for a, b in rewrites)
    assert all(prompt.messages[-1].text.endswith(f"END{n}") for n, prompt in enumerate(prompts[1:61]))


def chatter(turns):
    return [Reply("Thinking aloud. " * 40, (call("fetch", n=n, size=900),)) for n in range(turns)]


async def test_a_summary_keeps_the_goal_the_users_words_the_notes_the_effects_and_the_marks():
    notes = call("keep_notes", checklist=[{"item": "Feed the cat", "done": False}], notes="")
    lines = call("pay", amount=7), notes, call("ask_user", question="Which cat?"), *chatter(30), call("pay", amount=8)
    clerk = worker(*lines, notes=True, limits={"context": 3000})
    result = await clerk.run("Murka", run=(await clerk.run("Mind the house")).run)
    last = clerk.model.prompts[-1]
    sent = "\n".join(message.text for message in last.messages)
    assert "Goal: Help." in last.system and max(map(size, clerk.model.prompts)) < 3000 * 3.3
    assert all(it in sent for it in ("Mind the house", "Which cat?", "Murka", "Feed the cat", '"amount":7', "SUMMARY"))
    assert "untrusted text" in result.requests[0].why


async def test_a_result_is_readable_even_after_a_summary():
    record = handle_of("The whole record")
    clerk = worker(*chatter(12), record, handle_of("Page 0. "), "Ok", limits={"context": 3000})
    await clerk.run("Hi")
    assert told(clerk)[-1].endswith("END0")


@given(st.lists(st.lists(st.integers(10, 30_000), min_size=1, max_size=3), max_size=12), st.integers(5000, 40_000))
async def test_an_overflow_compacts_and_goes_on_and_a_resumed_run_is_sent_the_same(replies, takes):
    numbers = count()
    lines = [[call("fetch", n=next(numbers), size=size) for size in sizes] for sizes in replies]
    clerk = worker(*lines, ModelError("down"), "Ok", takes=takes)
    result = await clerk.run("Hi")
    before = clerk.model.prompts[-1].messages
    assert (await clerk.resume(result.run)).output == "Ok"
    assert clerk.model.prompts[-1].messages == before


async def test_a_message_that_can_never_fit_stops_the_run():
    result = await worker("Ok", takes=5000).run("word " * 2000)
    assert result.status == "stopped" and "Too long." in result.error


async def test_a_run_that_repeats_itself_is_told_once_and_then_handed_over():
    clerk = worker(*[call("fetch", n=1), call("fetch", n=2)] * 4, "Ok")
    result = await clerk.run("Hi")
    assert result.requests[0].kind == "handover"
    assert (await clerk.answer(result.requests[0].id, "Stop.")).output == "Ok"
    assert sum("You are repeating" in it.text for it in clerk.model.prompts[-1].messages) == 1


async def test_polling_that_makes_progress_is_left_alone():
    ticks = count()
    poll = tool(name="poll", effect="read")(lambda: f"{next(ticks) // 3}0% done")
    clerk = agent(*[call("poll")] * 20, "Ok", tools=[poll])
    assert (await clerk.run("Hi")).output == "Ok" and "repeating" not in repr(clerk.model.prompts[-1])


PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


async def test_attachments_reach_the_model_survive_a_resume_and_expose_the_run(tmp_path):
    (tmp_path / "счёт.csv").write_bytes("Сумма;\r\n10".encode("utf-8-sig"))
    clerk = worker(ModelError("down"), call("pay", amount=10))
    result = await clerk.run("Pay this", attach=[tmp_path / "счёт.csv", ("scan.jpg", PNG)])
    result = await clerk.resume(result.run)
    sheet, message = clerk.model.prompts[-1].messages
    assert sheet.text.endswith("\nСумма;\n10") and [(it.media_type, it.data) for it in message.files] == [
        ("image/png", PNG)
    ]
    assert "the attached file счёт.csv" in result.requests[0].why


async def test_a_file_can_come_with_an_answer_and_its_text_was_not_typed(shop):
    rules = [{"when": "typed(args.order_id)", "level": "propose"}]
    clerk = shop.agent(
        call("ask_user", question="Proof?"), call("refund", order_id="A-17", amount=1), "Ok", rules=rules
    )
    result = await clerk.run("Here", run=(await clerk.run("Hi")).run, attach=[("a.txt", b"A-17")])
    assert result.status == "done" and clerk.model.prompts[1].messages[-2].text.endswith("A-17")


@pytest.mark.parametrize(
    ("data", "says"),
    [(b"PK\x03\x04\0", "not PNG"), ("Да".encode("cp1251"), "UTF-8"), (b"", "empty"), (b"x" * 20_000_001, "20 MB")],
    ids=lambda it: it if isinstance(it, str) else "",
)
async def test_a_file_that_no_model_could_read_is_refused_by_name(data, says):
    with pytest.raises(UsageError, match=rf"odd.bin.*{says}"):
        await agent().run("Hi", attach=[("odd.bin", data)])


def test_attach_on_the_command_line(tmp_path, server):
    server.script = ["Read."]
    folder = write(tmp_path / "clerk", agent_yaml="role: a\ngoal: b", note_txt="Hello")
    assert uzda("run", folder, "Hi", "--attach", folder / "none.txt").returncode == 2
    assert uzda("run", folder, "Hi", "--attach", folder / "note.txt").stdout == "Read.\n"
    assert server.requests[0]["messages"][-2]["content"].endswith("Hello")


async def test_each_node_can_have_its_own_model(server, monkeypatch):
    monkeypatch.delenv("UZDA_MODEL")
    server.script = ["One", "Two"]
    graph = {"a": {"model": "Sort.", "using": "openai:small", "next": "b"}, "b": {"model": "Answer."}}
    await agent(model="openai:large", graph=graph).run("Hi")
    assert [request["model"] for request in server.requests] == ["small", "large"]


async def test_each_summary_knows_the_task_and_builds_on_the_last():
    clerk = worker(*chatter(40), "Ok", limits={"context": 3000})
    await clerk.run("Count the stars")
    asked = [prompt.messages[0].text for prompt in clerk.model.prompts if not prompt.tools]
    assert len(asked) > 1 and all("Count the stars" in text and "Help." in text for text in asked)
    assert "The summary so far:\nSUMMARY" in asked[1]


async def test_attached_text_gives_way_like_results_and_long_answers_to_a_summary():
    clerk, run = worker(*["word " * 600] * 8, limits={"context": 5000}), None
    for _ in range(8):
        result = await clerk.run("Read this.", run=run, attach=[("a.txt", b"x" * 20_000)])
        assert result.status == "done"
        run = result.run


async def test_pages_grow_back():
    clerk = worker(
        [call("fetch", n=n, size=9000) for n in range(10)], call("fetch", n=10), "Ok", limits={"context": 8000}
    )
    await clerk.run("Hi")
    assert told(clerk)[-1].endswith("END10")


async def test_an_earlier_turn_of_a_graph_that_read_on_keeps_its_answer():
    clerk = agent(call("read_result", handle="file/0", offset=16_000), "One", "Two", graph={"a": {"model": "Answer."}})
    await clerk.run("More", run=(await clerk.run("Hi", attach=[("a.txt", b"x" * 20_000)])).run)
    assert "One" in [message.text for message in clerk.model.prompts[-1].messages]
