import re
from pathlib import Path

import pytest

import uzda.server.console
from uzda import Agent
from uzda.testing import ScriptedModel, call

expect = pytest.importorskip("playwright.async_api").expect
HOSTILE = """"'></textarea></svg><img src=x id=pwned onerror=alert(1)><script>alert(1)</script>"""


async def say(page, text):
    await page.get_by_label("Message").fill(text)
    await page.keyboard.press("Enter")


async def test_a_user_chats_while_an_operator_watches_the_run_live(console):
    console.server.start()
    user = await console.open("chat", "c-1", ())
    await user.get_by_label("note").fill("urgent")
    await user.locator("[type=file]").set_input_files({"name": "bill.txt", "mimeType": "text/plain", "buffer": b"Hi"})
    await say(user, "Pay")
    await expect(user.get_by_role("log")).to_contain_text("Paybill.txtHow much?")
    run = user.url.rpartition("/")[2]
    operator = await console.open(f"runs/{run}")
    await expect(operator.locator(".timeline")).to_contain_text("urgent")

    await say(user, "70")
    await expect(operator.locator(".timeline")).to_contain_text(re.compile("propose.*pay, rule 2.*The zebra rule"))
    await expect(operator.locator(".graph")).to_have_attribute("src", re.compile("waiting"))
    await expect(user.get_by_text("This is waiting.")).to_be_visible()
    await operator.get_by_role("link", name="Open the request").last.click()
    await operator.get_by_role("button", name="Approve").click()
    await operator.get_by_role("button", name="Confirm").click()
    await expect(user.get_by_role("log")).to_contain_text("Paid 70.")
    assert "zebra" not in await user.content()
    await expect(user.locator("nav a")).to_have_text(["Inbox", "Runs", "Chat"])

    await user.get_by_label("Rate 4 of 5").click()
    await expect(user.get_by_text("Thank you")).to_be_visible()
    await user.reload()
    await expect(user.locator(".rating [aria-pressed=true]")).to_have_count(4)
    await operator.goto("/#/metrics")
    await expect(operator.locator(".figures")).to_contain_text(re.compile("Solved100%.*Rating4"))
    await expect(operator.get_by_role("img", name="Working time")).to_be_visible()


async def test_a_message_whose_reply_is_lost_counts_once_and_its_user_approves_or_cancels_in_the_chat(console):
    async def lose(route):
        await route.fetch()
        await route.abort()

    console.start()
    console.model.script[:0] = [call("book", seats=2), call("book", seats=3)]
    page = await console.open("chat", "c-1", ())
    await page.route("**/agents/*/runs*", lose, times=1)
    await say(page, "Book")
    await expect(page.get_by_role("alert")).to_have_text("The server cannot be reached.")
    await page.get_by_role("button", name="Send").click()
    await page.get_by_role("button", name="Approve").click()
    await page.get_by_role("button", name="Confirm").click()
    await expect(page.locator(".chat .data")).to_have_text("seats3")
    page.on("dialog", lambda it: it.accept())
    await page.get_by_role("button", name="Cancel the run").click()
    await expect(page.get_by_role("log")).to_contain_text("Cancelled.")
    assert [it.status for it in await Agent.load(console.server.folder).runs()] == ["cancelled"]


async def test_runs_are_searched_and_paged_and_approvals_earn_a_suggestion(console):
    console.start()
    agent = Agent.load(console.server.folder, model=ScriptedModel(*[call("wire", amount=9), "Done."] * 60))
    for number in range(60):
        result = await agent.run(f"Order N-{number}", user="c-1")
        await agent.approve(result.requests[0].id, by="m-7", roles=["manager"])
    page = await console.open("runs")
    await expect(page.locator(".row.run")).to_have_count(50)
    await page.get_by_role("button", name="Show more").click()
    await expect(page.locator(".row.run")).to_have_count(60)
    await page.get_by_label("Search in runs").fill("order n-42")
    await expect(page.locator(".row.run strong")).to_have_text(["Order N-42"])
    await page.get_by_label("Status").select_option("failed")
    await expect(page.get_by_text("No runs found")).to_be_visible()

    await page.goto("/#/contract")
    await expect(page.get_by_role("row", name="wire")).to_contain_text("needs the role manager")
    await page.get_by_role("button", name="Find suggestions").click()
    await expect(page.locator(".diff")).to_contain_text("9 <= args.amount <= 9")
    await expect(page.get_by_text("Backtest: the latest 20 of 60")).to_be_visible()


async def test_hostile_html_in_every_field_stays_text_and_fits_a_phone(console):
    rules = {"mail": "analyse", "wire": [{"when": f"args.to != {HOSTILE[2:]!r}", "level": "propose", "why": HOSTILE}]}
    graph = {"work": {"agent": HOSTILE, "tools": ["mail", "wire"]}}
    console.start(role=HOSTILE, authority=rules, graph=graph, inputs={HOSTILE: [HOSTILE], "note": "string"})
    (console.server.folder / "mail").write_text(HOSTILE)
    wire = call("wire", amount=1, to=HOSTILE, more={HOSTILE: [HOSTILE], "__proto__": {"onclick": HOSTILE}})
    said = {"text": HOSTILE, "user": HOSTILE, "via": HOSTILE, "inputs": {HOSTILE: HOSTILE, "note": HOSTILE}}
    script = call("mail"), call(HOSTILE), call("ask_user", question=HOSTILE)
    chat = await console.seed(*script, **said, attach=[(HOSTILE, HOSTILE.encode())])
    asking = await console.seed(call("mail"), wire, **said)
    answered = await console.seed(HOSTILE, **said)
    page = await console.open("runs", HOSTILE, ["operator", HOSTILE], viewport={"width": 360, "height": 700})
    places = {
        "inbox": ".row",
        f"inbox/{asking.requests[0].id}": ".request .data",
        f"inbox/{chat.requests[0].id}": ".request .lead",
        f"runs/{asking.run}": ".columns:has(.graph) .timeline",
        f"runs/{chat.run}": ".timeline",
        f"runs?q={HOSTILE}": ".row.run",
        f"chat/{chat.run}": ".bubble:not(.mine)",
        f"chat/{answered.run}": ".bubble:not(.mine)",
        "chat/new": ".fields",
        "contract": ".rules:has(code)",
    }
    for place, where in places.items():
        await page.goto(f"/#/{place}")
        await expect(page.locator(where).first).to_contain_text(HOSTILE)
        assert await page.locator("#pwned, body script, [onclick], [onerror]").count() == 0, place
        assert await page.locator("main").evaluate("it => it.scrollWidth") <= 360, place

    page = await console.open(f"inbox/{asking.requests[0].id}")
    await page.get_by_role("button", name="Edit").click()
    await expect(page.get_by_role("textbox", name="to", exact=True)).to_have_value(HOSTILE)
    with pytest.raises(Exception, match="TrustedHTML"):
        await page.evaluate("document.body.innerHTML = '<b>'")
    console.faults[:] = [it for it in console.faults if "TrustedHTML" not in str(it)]


def test_rules_and_evidence_are_for_operators_and_files_are_for_all(server):
    user, other = server.start().caller("c-1"), server.caller("c-2")
    run = user.post("/agents/shop/runs", json={"text": "Hello"}).json()
    question = f"/console/requests/{run['requests'][0]['id']}"
    assert user.get(question).json()["evidence"] is None
    assert other.get(question).status_code == other.get(f"/console/runs/{run['run']}/rating").status_code == 404
    for place in f"runs/{run['run']}/graph", "agents/shop/authority", "agents/shop/suggestions", "agents/shop/stats":
        assert user.get(f"/console/{place}").status_code == 403
    user.post(f"/runs/{run['run']}/messages", json={"text": "70"})
    (approval,) = server.caller("m-7", "operator").get("/inbox").json()["requests"]
    assert user.get(f"/console/requests/{approval['id']}").status_code == 404
    assert user.get("/console/requests", params={"id": [approval["id"], "gone"]}).json() == {}
    own = server.caller("c-1", "operator", "manager")
    assert own.post(f"/requests/{approval['id']}", json={"verdict": "approved"}).status_code == 403

    nobody = server.bearer(None)
    assert nobody.get("/console/me").status_code == 401
    assert nobody.get("/static/routes.py").status_code == 404
    assert nobody.get("/", headers={"if-none-match": nobody.get("/").headers["etag"]}).status_code == 304


def test_every_phrase_has_its_russian():
    files = {it.name: it.read_text() for it in Path(uzda.server.console.__file__).with_name("static").glob("*.js")}
    known = {quoted or bare for quoted, bare in re.findall(r'(?:"([^"]+)"|(\w+)):\s+"[^"]+",', files.pop("ru.js"))}
    assert {it for text in files.values() for it in re.findall(r'\bt\("([^"]+)"', text)} - known == set()
