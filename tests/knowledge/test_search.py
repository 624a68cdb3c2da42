import random

import pytest
from support import events, told

from uzda import tool
from uzda.testing import call

SEARCH = call("search_knowledge", query="returns")
RETURNS = "# Returns\n\nGoods can be returned within 30 days.\nThe money goes back to the card."


async def files(agent, query, **options):
    return sorted(it.file.removeprefix("docs/") for it in await agent.knowledge.search(query, **options))


async def test_keywords_are_stemmed_in_both_languages_and_are_never_syntax(docs, librarian):
    docs("en.md", "Refunded orders like A-17 are archived.")
    docs("ru.md", "Возвращённые товары хранятся на складе.")
    agent = librarian()
    assert await files(agent, "refunding an order") == await files(agent, "17") == ["en.md"]
    assert await files(agent, "возвращенный товар") == ["ru.md"]
    assert await files(agent, 'NEAR(" OR * text: -') == await files(agent, "what are the") == []


async def test_the_default_models_find_by_meaning_across_languages_and_know_when_nothing_fits(docs, librarian):
    docs("returns.md", RETURNS)
    docs("parcels.md", "# Доставка\n\nПосылки приходят за два-четыре рабочих дня.")
    agent = librarian(embedder=None)
    assert (await agent.knowledge.search("Можно ли вернуть товар?"))[0].file == "docs/returns.md"
    assert (await agent.knowledge.search("How long does shipping take?"))[0].file == "docs/parcels.md"
    assert await files(agent, "Who won the world cup?") == await files(agent, "discount") == []
    assert len(await files(agent, "Who won the world cup?", rerank=False)) == 2


async def test_every_list_that_covers_a_document_must_admit_the_caller(docs, librarian):
    docs("open.md", "Pay day.")
    docs("HR/pay.md", "Pay scale.")
    docs("HR/board.md", "---\naccess: [anna]\n---\nPay of the board.")
    docs("nobody.md", "---\naccess:\n---\nPay for none.")
    agent = librarian(access={"docs/HR": ["role:hr"]})
    assert await files(agent, "pay") == await files(agent, "pay", user="role:hr") == ["open.md"]
    assert await files(agent, "pay", user="anna") == ["open.md"]
    assert await files(agent, "pay", user="bob", roles=["hr"]) == ["HR/pay.md", "open.md"]
    assert await files(agent, "pay", user="anna", roles=["hr"]) == ["HR/board.md", "HR/pay.md", "open.md"]
    assert await files(librarian(access={"docs/**/*.MD": ["carl"]}), "pay", user="bob") == []


async def test_hidden_documents_do_not_crowd_out_those_that_may_be_seen(docs, librarian):
    for i in range(150):
        docs(f"hr/{i}.md", "Pay pay pay.")
    docs("open.md", "A long note that speaks of pay only once, among many other words.")
    assert await files(librarian(access={"docs/hr": ["anna"]}), "pay", user="bob") == ["open.md"]


async def test_random_callers_see_exactly_what_their_lists_allow(docs, librarian):
    dice, users = random.Random(1), ["a", "b", "c", "d"]
    readers = {f"{i}.md": dice.sample(users, dice.randint(0, 2)) for i in range(20)}
    for name, allowed in readers.items():
        docs(name, f"---\naccess: {allowed}\n---\nShared word.")
    agent = librarian()
    for user in [*users, None]:
        assert await files(agent, "word", user=user, limit=50) == sorted(n for n in readers if user in readers[n])


async def test_the_run_searches_as_its_caller_and_roles_hold_for_one_turn(docs, librarian):
    docs("hr/returns.md", RETURNS)
    agent = librarian(SEARCH, "Yes.", SEARCH, "No.", access={"docs/hr": ["role:hr"]}, cite=False)
    first = await agent.run("?", user="anna", roles=["hr"])
    assert "30 days" in told(agent)[-1]
    await agent.run("?", user="anna", run=first.run)
    assert told(agent)[-1] == "[]"


async def test_filters_take_front_matter_the_contracts_metadata_and_paths(docs, librarian):
    docs("a.md", "---\nProduct: [Mug, Cup]\n---\nCare.")
    docs("old/b.txt", "Care.")
    script = call("search_knowledge", query="care", product="cup"), "Done."
    agent = librarian(*script, metadata={"docs/old": {"year": 2020}}, filters=["product"], cite=False)
    assert await files(agent, "care", where={"product": "mug"}) == ["a.md"]
    for where in ({"year": "2020"}, {"type": ["txt", "pdf"]}, {"path": "docs/old/"}):
        assert await files(agent, "care", where=where) == ["old/b.txt"]
    await agent.run("?")
    assert "a.md" in told(agent)[0] and "b.txt" not in told(agent)[0]


@pytest.mark.parametrize(
    ("answer", "accepted"),
    [
        ("30 days [docs/my returns.md, lines 1-4].", True),
        ("30 days (my returns.md, line 3).", True),
        ("I could not find that in the documents.", True),
        ("В документах об этом ничего не сказано.", True),
        ("Je ne sais pas. [no source]", True),
        ("30 дней [`docs/my returns.md`, строки 1-3].", True),
        ("By my returns.md, line 3, 30 days.", True),
        ("30 days [docs/my returns.md, lines 1-3, 80-95].", False),
        ("30 days [docs/my returns.md, line 3] and docs/fake.md:10-12", False),
        ("30 days [docs/my returns.md, line 3], see [terms](docs/fake.pdf).", False),
        ("No documents are needed: 90 days.", False),
        ("Чек не нужен, ответ придёт за 90 дней.", False),
        ("30 days.", False),
        ("Returns are not taken after 30 days.", False),
        ("30 days [docs/my returns.md].", False),
        ("30 days [docs/my returns.md, lines 1-40].", False),
        ("30 days [docs/my returns.md, page 1].", False),
        ("30 days [other/my returns.md, lines 1-4].", False),
        ("30 days [docs/my returns.md, lines 1-4; docs/fees.md, line 1].", False),
        ("30 days [docs/my returns.md, lines 1-4], see terms.pdf, page 2.", False),
    ],
)
async def test_an_answer_cites_what_was_retrieved_or_says_that_nothing_was(docs, librarian, answer, accepted):
    docs("my returns.md", RETURNS)
    docs("fees.md", "Fees.")
    result = await librarian(SEARCH, answer, "[no source]").run("How long?")
    assert (result.output == answer) is accepted


async def test_a_file_that_another_tool_named_is_no_citation(docs, librarian):
    fields = {"tools": [tool(lambda: "orders.csv row 7: bad date", name="load", effect="read")]}
    assert (await librarian(call("load"), "orders.csv row 7 is bad.", fields=fields).run("?")).status == "done"


async def test_an_answer_to_a_question_brings_its_own_roles(docs, librarian):
    docs("hr/returns.md", RETURNS)
    agent = librarian(call("ask_user", question="?"), SEARCH, "[no source]", access={"docs/hr": ["role:hr"]})
    await agent.run("Go on", user="anna", run=(await agent.run("?", user="anna", roles=["hr"])).run)
    assert told(agent)[-1] == "[]"


async def test_a_model_that_keeps_inventing_sources_is_handed_over(docs, librarian):
    docs("a.md", RETURNS)
    result = await librarian("Yes [docs/a.md, lines 1-4].", fields={"repeat": True}).run("?")
    assert result.requests[0].kind == "handover" and "not the file and place" in result.requests[0].why


async def test_documents_expose_the_run_and_an_answer_about_a_deed_needs_no_citation(docs, librarian):
    docs("a.md", RETURNS)
    fields = {"tools": [tool(lambda: "Paid.", name="pay")], "authority": {"pay": "act"}}
    assert (await librarian(SEARCH, call("pay"), fields=fields).run("?")).status == "waiting"
    assert (await librarian(SEARCH, call("pay"), "Paid.", fields=fields, trusted=True).run("?")).output == "Paid."


async def test_a_graph_retrieves_once_and_authority_can_refuse_the_search(docs, librarian):
    docs("a.md", RETURNS)
    find = {"tool": "search_knowledge", "args": {"query": "text"}, "on_error": "none"}
    graph = {
        "find": find | {"next": [{"when": "len(state.find) == 0", "to": "none"}, {"to": "reply"}]},
        "reply": {"model": "Answer."},
        "none": {"say": "Sorry."},
    }
    agent = librarian("30 days [docs/a.md, line 3].", fields={"graph": graph})
    assert (await agent.run("returns?")).output.startswith("30 days")
    assert (await agent.run("moon?")).output == "Sorry."
    result = await librarian(fields={"graph": graph, "authority": {"search_knowledge": "deny"}}).run("returns?")
    assert events(result, "settled")[0].outcome == "refused"
