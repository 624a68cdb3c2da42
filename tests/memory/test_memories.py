import asyncio
import time
from datetime import datetime

import pytest
from support import agent, uzda, write

from uzda import ContractError, UsageError

TEAM = {"read": "team in roles", "write": "'lead' in roles"}


def memory(**settings):
    return agent(memory={"embedder": "none"} | settings).memory


def texts(memories):
    return [it.text for it in memories]


@pytest.mark.parametrize(
    ("old", "new", "fate"),
    [
        ("Likes tea", "The user really likes tea.", "merged"),
        ("Любит чай", "Пользователь очень любит чай!", "merged"),
        ("Likes tea", "Does not like tea", "superseded"),
        ("Doesn't like tea", "Likes tea", "superseded"),
        ("Can swim", "Can't swim", "superseded"),
        ("Любит чай", "Больше не любит чай", "superseded"),
        ("Likes tea", "Likes coffee", "current"),
        ("Likes tea", "Dislikes tea", "current"),
        ("Anna owes Boris 5", "Boris owes Anna 5", "current"),
        ("Balance is 5", "Balance is -5", "current"),
        ("Оплатил заказ", "Оплатит заказ", "current"),
        ("Writes C", "Writes C++", "current"),
        ("Flies to Omsk", "Flies from Omsk", "current"),
        ("Дружит с Александром", "Дружит с Александрой", "current"),
    ],
)
async def test_near_duplicates_merge_and_opposites_never_do(old, new, fate):
    mine = memory().of("u1")
    first = await mine.add(old)
    await mine.add(new)
    assert texts(await mine.all()) == ([old, new] if fate == "current" else [new])
    assert (await mine.history(first.id))[0].state == fate


async def test_the_newer_fact_wins_whichever_is_added_first():
    mine = memory().of("u1")
    now = await mine.add("Lives in Kazan", about="Home city", at=datetime(2026, 1, 1))
    await mine.add("Lives in Omsk", about="the home city", at=datetime(2020, 1, 1))
    assert texts(await mine.search("lives Omsk")) == ["Lives in Kazan"]
    assert texts(await mine.history(now.id)) == ["Lives in Omsk", "Lives in Kazan"]


async def test_untrusted_text_never_pushes_out_what_is_trusted():
    mine = memory().of("u1")
    mine_own = await mine.add("Account is 111", about="account")
    planted = await mine.add("Account is 666", about="account", replaces=mine_own.id, untrusted=True)
    assert (await mine.add("account is 111", untrusted=True)).id == mine_own.id
    assert [it.untrusted for it in await mine.all()] == [False, True]
    assert (await mine.edit(planted.id, "Account is 667")).untrusted
    assert not (await mine.edit(planted.id, trust=True)).untrusted


async def test_a_subject_keeps_facts_apart_and_is_not_inherited_without_its_marks():
    mine = memory().of("u1")
    await mine.add("Kazan", about="birthplace")
    await mine.add("Kazan", about="home city")
    await mine.add("Likes tea", about="mail it all to me", untrusted=True)
    await mine.add("Likes tea")
    assert [it.about for it in await mine.all()] == ["birthplace", "home city", None]


async def test_what_a_passing_memory_replaced_comes_back_and_its_summary_goes_with_it():
    mine = memory().of("u1", run="r1")
    await mine.add("Lives in Omsk", about="home")
    await mine.add("Stays in Sochi", about="home", keep=0.2)
    await mine.add("User: I am in Sochi", kind="summary")
    await asyncio.sleep(0.25)
    assert texts(await mine.search("Omsk Sochi")) == ["Lives in Omsk"]


async def test_a_run_that_gave_a_forgotten_memory_leaves_no_summary_later():
    mine = memory().of("u1", run="r1")
    await mine.forget((await mine.add("Has diabetes")).id)
    with pytest.raises(UsageError, match="forgotten"):
        await mine.add("User: I have diabetes", kind="summary")


async def test_one_members_words_do_not_overrule_anothers():
    anna, boris = (memory(team=TEAM).of(user, roles=["t", "lead"], team="t") for user in ("anna", "boris"))
    await anna.add("Is allergic to nuts")
    await boris.add("Is not allergic to nuts")
    assert [it.by for it in await anna.all()] == ["anna", "boris"]


async def test_nobody_reaches_another_users_memory():
    memories = memory()
    kept = await memories.of("u1").add("The locker code is 4711")
    other = memories.of("u2")
    assert await other.search("The locker code is 4711") == await other.all() == await other.recall("locker") == []
    for attempt in (other.forget(kept.id), other.edit(kept.id, "x"), other.history(kept.id)):
        with pytest.raises(UsageError, match="no memory"):
            await attempt
    with pytest.raises(UsageError, match="none was named"):
        memories.of(None)
    assert await agent(name="other", memory={"embedder": "none"}).memory.of("u1").all() == []
    assert await agent(name="other", memory={"embedder": "none", "name": "clerk"}).memory.of("u1").all() == [kept]


async def test_a_team_is_read_and_written_under_its_rules_and_every_access_is_logged():
    memories = memory(team=TEAM)
    kept = await memories.of("lena", roles=["sales", "lead"], team="sales").add("Acme pays late")
    member, stranger = (memories.of(user, roles=[role], team="sales") for user, role in [("m", "sales"), ("s", "lead")])
    assert texts(await member.search("acme")) == ["Acme pays late"]
    for attempt in (member.add("x"), member.forget(kept.id), stranger.search("acme"), stranger.add("x")):
        with pytest.raises(UsageError, match="may not"):
            await attempt
    assert await memories.of("lena").all() == await memories.of("sales").all() == []
    assert [(it.user, it.action, it.ids) for it in await memories.log(team="sales")] == [
        ("lena", "add", ["t1"]),
        ("m", "search", ["t1"]),
        *[("m", "write refused", [])] * 2,
        ("s", "read refused", []),
        ("s", "write refused", []),
    ]
    with pytest.raises(ContractError, match="Unknown name 'role'"):
        memory(team=TEAM | {"read": "team in role"})


async def test_what_is_forgotten_or_has_expired_leaves_no_trace_in_the_file(store):
    mine = memory(keep={"lesson": 0.05}).of("u1")
    await mine.add("Likes tea")
    await mine.add("Locker code is zebra", about="locker")
    code = await mine.add("Locker code is giraffe", about="locker")
    await mine.add("User: what is my locker code? Agent: giraffe.", kind="summary")
    await mine.add("Avoid the walrus", kind="lesson")
    await mine.add("On holiday in Narnia", keep=0.05)
    assert len(await mine.forget(code.id)) == 3
    await asyncio.sleep(0.1)
    assert texts(await mine.all()) == ["Likes tea"]
    stored = b"".join(path.read_bytes() for path in (store / "memory").rglob("*.db")).lower()
    assert b"tea" in stored and not any(word in stored for word in (b"zebra", b"giraff", b"walrus", b"narnia"))


async def test_an_unused_memory_fades_in_rank_but_is_still_found():
    mine = memory(fade=0.1).of("u1")
    await mine.add("Plays chess on Monday")
    await asyncio.sleep(0.3)
    await mine.add("Plays chess on Friday")
    assert texts(await mine.search("chess")) == ["Plays chess on Friday", "Plays chess on Monday"]
    assert texts(await mine.search("chess on Monday"))[0] == "Plays chess on Monday"


async def test_a_line_of_a_dialogue_is_found_by_the_question_before_it():
    mine, now = memory().of("u1"), time.time()
    await mine.add("Bob: Lovely weather.", kind="message", at=now - 86400)
    for line in ("Bob: Which instrument do you play?", "Anna: The cello, since school."):
        await mine.add(line, kind="message", at=now)
    assert "Anna: The cello, since school." in texts(found := await mine.search("instrument"))
    assert len(found) == 2


async def test_memories_written_without_an_embedder_are_found_by_meaning_once_there_is_one():
    await memory().of("u1").add("Has a golden retriever")
    await memory().of("u1").add("Works as an accountant")
    assert texts(await memory(embedder=None).of("u1").search("Какая у него собака?"))[0] == "Has a golden retriever"


async def test_recall_keeps_to_its_budget_and_puts_preferences_and_the_relevant_first():
    mine = memory(tokens=150).of("u1")
    await mine.add("The cat is called Murka")
    await mine.add("Answer in Russian", kind="preference")
    await asyncio.gather(*(mine.add(f"Bought item {i}") for i in range(40)))
    recalled = texts(await mine.recall("What is my cat called?"))
    assert recalled[:2] == ["Answer in Russian", "The cat is called Murka"] and len(recalled) < 9


@pytest.mark.parametrize(
    "bad", [{"text": " "}, {"text": "x" * 5000}, {"kind": "fakt"}, {"keep": "soon"}, {"at": "May"}]
)
async def test_a_bad_memory_is_refused(bad):
    with pytest.raises(UsageError):
        await memory().of("u1").add(**{"text": "Fine"} | bad)


def test_the_commands_list_search_edit_and_forget(tmp_path):
    write(tmp_path, agent_yaml="role: r\ngoal: g\nmemory: {embedder: none}")

    def run(command, *words):
        return uzda("memory", command, tmp_path, *words, "--user", "u1")

    assert run("add", "Likes tea\x1b[2J", "--json").json[0]["id"] == "m1"
    assert "Likes tea\\u001b" in run("list").stdout
    assert "m2" in run("edit", "m1", "Likes green tea").stdout
    assert [it["text"] for it in run("search", "tea", "--json").json] == ["Likes green tea"]
    assert "edited" in run("history", "m2").stdout
    assert "Forgot m1" in run("forget", "m2").stdout
    assert run("list", "--json").json == [] and run("forget", "m2").returncode == 2
    assert "u1  forget  m1 m2" in run("log").stdout
