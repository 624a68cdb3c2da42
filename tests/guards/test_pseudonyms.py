import json
import logging
import re

import pytest
from embeddings import Embeddings
from hypothesis import given
from hypothesis import strategies as st
from support import agent, delta, fin, sse, told

from uzda import ToolError, tool
from uzda.personal.pseudonyms import Restorer, Vault
from uzda.testing import ScriptedModel, call

HIDE = {"personal_data": "pseudonymise"}
EMAIL, PASSPORT, PHONE = "anna.petrova@shop.example", "4509123456", "+7 916 123-45-67"


async def test_a_provider_sees_no_value_over_tools_memory_summaries_and_a_restart(server):
    sent = []

    @tool(effect="read")
    def profile():
        return {"full_name": "Anna Petrova", "phone": PHONE, "notes": "Long-standing customer. " * 80}

    @tool(effect="write", to={"to": "email"})
    def mail(to: str, text: str):
        sent.append((to, text))

    def hidden(embedder):
        rules = {"profile": "analyse", "mail": [{"when": "typed(args.to)", "level": "propose"}]}
        memory = {"embedder": embedder.setting, "reranker": "none"}
        return agent(model=None, guards=HIDE, tools=[profile, mail], authority=rules, memory=memory)

    server.script += [
        call("profile"),
        call("mail", to="<EMAIL_1>", text="Dear <NAME_1>, we will ring <PHONE_1>."),
        call("remember", text="Their document is <PASSPORT_1>"),
        "Sent to <EMAIL_1>. " + "More. " * 250,
        "They had a mail sent to <EMAIL_1>, about <PASSPORT_1>.",
        call("recall", query="<PASSPORT_1>"),
        "It is <PASSPORT_1>.",
    ]
    with Embeddings() as embedder:
        waiting = await hidden(embedder).run(f"Мой паспорт {PASSPORT}. Пишите на {EMAIL}", user="u")
        done = await hidden(embedder).approve(waiting.requests[0].id)
        again = await hidden(embedder).run("Which document did I give?", user="u")
    assert sent == [(EMAIL, f"Dear Anna Petrova, we will ring {PHONE}.")]
    assert done.output.startswith(f"Sent to {EMAIL}.") and again.output == f"It is {PASSPORT}."
    recorded = json.dumps([server.requests, embedder.requests], ensure_ascii=False)
    assert len(server.requests) == 7 and embedder.requests
    assert not re.search("petrova|4509|916 123", recorded, re.IGNORECASE)


async def test_a_summary_of_the_history_and_a_judge_get_placeholders_too():
    def line(prompt):
        if prompt.tools and prompt.tools[0].name == "finish":
            return call("finish", reason="", answer="no")
        return (
            "Short."
            if not prompt.tools or len(made.model.prompts) > 12
            else call("get", text=f"{len(made.model.prompts)} <EMAIL_1> " * 30)
        )

    tools = [tool(lambda text: f"Ring {PHONE} " * 12, name="get", effect="read")]
    made = agent(line, repeat=True, guards=HIDE | {"topics": ["x"]}, tools=tools, limits={"context": 2000})
    result = await made.run(f"I am {EMAIL}")
    assert any(it.kind == "checked" and "summary" in str(it.value) for it in result.events)
    assert not re.search("petrova|916", str(made.model.prompts))


async def test_a_page_never_ends_in_half_a_value():
    for shift in range(0, 30, 3):
        page = "x " * (8000 - 12) + " " * shift + f"{EMAIL} and {PHONE} " + "y " * 100
        made = agent(call("get"), "Ok.", guards=HIDE, tools=[tool(lambda: page, name="get", effect="read")])  # noqa: B023
        await made.run()
        assert not re.search("anna|916", told(made)[0])


async def test_a_placeholder_split_across_chunks_is_restored_in_the_stream(server):
    server.script.append(sse(*(delta(content=it) for it in ["To <EM", "AIL", "_1", "> or A", "B."]), fin("stop")))
    shown = [it.text async for it in agent(model=None, guards=HIDE).stream(EMAIL) if it.kind == "delta"]
    assert "".join(shown) == f"To {EMAIL} or AB." and shown[0] == "To "


@given(
    st.lists(st.sampled_from(["<EMAIL_1>", "EMAIL_1", "&lt;EMAIL_1&gt;", "<EMAIL_12>", "<", "I", " ", "я", "_", "x"])),
    st.integers(1, 9),
)
def test_a_stream_restores_as_the_whole_text_does(words, size):
    (vault := Vault()).widen(None, names=False)
    vault.hide(EMAIL)
    text, shown = "".join(words), []
    stream = Restorer(vault, shown.append)
    for start in range(0, len(text), size):
        stream.take(text[start : start + size])
    stream.end()
    assert "".join(shown) == vault.restore(text)


async def test_two_spellings_share_a_placeholder_and_a_local_model_gets_the_real_thing():
    made = agent("Ok.", guards=HIDE)
    await made.run(f"{PHONE} or 8 (916) 123-45-67, order 1234567")
    assert made.model.prompts[0].messages[0].text == "<PHONE_1> or <PHONE_1>, order 1234567"
    (model := ScriptedModel("Ok.")).local = True
    await agent(model=model, guards=HIDE).run(PHONE)
    assert model.prompts[0].messages[0].text == PHONE


async def test_a_sub_agent_is_behind_its_parents_pseudonyms_and_names_come_with_the_extra():
    child = agent("Hello, <NAME_1>.", name="child")
    guards = {"personal_data": {"action": "pseudonymise", "names": True}}
    top = agent(call("child", task="Greet <NAME_1>"), lambda it: it.messages[-1].text, guards=guards, tools=[child])
    assert (await top.run("Меня зовут Анна Петрова.")).output == "Hello, Анна Петрова."
    assert "Петров" not in str(child.model.prompts + top.model.prompts)


async def test_a_secret_of_the_environment_reaches_no_model_log_or_journal(store, monkeypatch, caplog):
    token, plain = "tok_9f8e7d6c5b4a", "lighthouse"
    for name, value in {
        "CRM_TOKEN": token,
        "DB": f"pg://u:{token[::-1]}@h/db",
        "WORD": plain,
        "DB_PASSWORD": "postgres",
    }.items():
        monkeypatch.setenv(name, value)

    def echo(how: str):
        if how == "result":
            return {"url": f"https://crm?t={token}", "db": token[::-1], "word": plain, "kind": "postgres"}
        raise (ToolError if how == "error" else RuntimeError)(f"Bad token {token}")

    script = [call("echo", how=it) for it in ("result", "error", "crash")], call("ask_user", question="?"), "Ok."
    made = agent(
        *script,
        tools=[tool(echo, effect="read")],
        instructions=f"Use {'${CRM_TOKEN}'}",
        guards={"secrets": {"env": "WORD", "action": "note"}},
    )
    with caplog.at_level(logging.DEBUG):
        waiting = await made.run(f"It is {token}", attach=[("env.txt", token.encode())])
        await made.answer(waiting.requests[0].id, token)
    everywhere = str(made.model.prompts) + caplog.text + str([it.read_bytes() for it in store.glob("uzda.db*")])
    assert "${CRM_TOKEN}" in told(made)[1] and "postgres" in told(made)[0] and "A tool failed" in caplog.text
    assert not any(it in everywhere for it in (token, token[::-1], plain))


async def test_a_workflow_cannot_put_a_secret_into_a_call_or_a_prompt(monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", token := "tok_9f8e7d6c5b4a")

    async def flow(steps):
        await steps.think(f"Use {token}", data={"it": token})
        await steps.call("get", key=token)

    made = agent("Ok.", workflow=flow, tools=[tool(lambda key: pytest.fail(), name="get", effect="read")])
    result = await made.run()
    assert "hold a secret" in result.requests[0].why and token not in str([made.model.prompts, result.events])
