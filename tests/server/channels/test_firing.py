import asyncio
import hmac
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from standardwebhooks import Webhook
from support import UZDA, eventually, uzda

from uzda.journal.store import open_store

SECRET = "whsec_bW9jay1zZWNyZXQtb2YtYS1zZW5kZXI="
HOOKS = {it: {"webhook": it, "secret_env": "HOOK", "user": "ci"} for it in ("standard", "github")}
VOUCHED = [{"when": "args.amount < 9", "level": "act", "vouch": True}]


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("HOOK", SECRET)


def signed(id, body, ago=0):
    at = datetime.now(UTC) - timedelta(seconds=ago)
    sign = Webhook(SECRET).sign(id, at, body)
    return {"webhook-id": id, "webhook-timestamp": str(int(at.timestamp())), "webhook-signature": sign}


def alarms():
    return asyncio.run(open_store().alarms())


def put_back(due):
    """As if the one alarm had been due then, and no process had got to strike it off."""
    (alarm,) = alarms()
    asyncio.run(open_store().rearm(alarm, [replace(alarm, at=due, what=replace(alarm.what, due=due))]))


def test_a_delivery_fires_once_across_restarts_and_is_untrusted(server):
    sender, boss = server.start(triggers=HOOKS).bearer(None), server.caller("boss", "operator")
    first = sender.post("/agents/shop/hooks/standard", content="5", headers=signed("a", "5"))
    server.kill()
    server.start(triggers=HOOKS)
    assert sender.post("/agents/shop/hooks/standard", content="5", headers=signed("a", "5")).json() == first.json()
    (request,) = eventually(lambda: boss.get("/inbox").json()["requests"])
    assert first.status_code == 202 and "untrusted" in request["why"] and server.paid() == []


def test_only_a_right_and_fresh_signature_counts(server):
    sender, boss = server.start(triggers=HOOKS).bearer(None), server.caller("boss", "operator")
    for headers in ({}, signed("a", "6"), signed("a", "5", 600), signed("a", "5") | {"webhook-id": "b"}):
        assert sender.post("/agents/shop/hooks/standard", content="5", headers=headers).status_code == 401
    assert sender.post("/agents/shop/hooks/standard", content=b"5" * 10**6).status_code == 413
    assert sender.post("/agents/shop/hooks/github", content="5").status_code == 401
    assert sender.post("/agents/shop/hooks/other", content="5").status_code == 404
    right = {"X-Hub-Signature-256": f"sha256={hmac.new(SECRET.encode(), b'5', 'sha256').hexdigest()}"}
    for id in "ab":
        assert sender.post(
            "/agents/shop/hooks/github", content="5", headers=right | {"X-GitHub-Delivery": id}
        ).is_success
    assert [it["user"] for it in boss.get("/runs").json()["runs"]] == ["ci"]


def test_values_of_a_json_body_become_inputs_and_a_pdf_is_attached(server):
    inputs = {"sum": "number", "note": {"type": "string", "default": "none"}}
    hooks = {"json": HOOKS["standard"] | {"picks": {"sum": "lines.0.sum", "note": "note"}}}
    hooks["file"] = HOOKS["standard"] | {"inputs": {"sum": 0}}
    server.start(triggers=hooks, inputs=inputs, graph={"tell": {"say": "{inputs.sum} {inputs.note}"}})
    sender, boss = server.bearer(None), server.caller("boss", "operator")

    def post(hook, body, kind="application/json"):
        return sender.post(
            f"/agents/shop/hooks/{hook}", content=body, headers=signed(body, body) | {"content-type": kind}
        )

    assert [post("json", it).status_code for it in ("{", "[]", '{"lines": [{"sum": "x"}]}')] == [415, 422, 422]
    run = post("json", '{"lines": [{"sum": 1.10}]}').json()["run"]
    eventually(lambda: boss.get(f"/runs/{run}").json()["output"] == "1.10 none")
    assert post("file", "%PDF-1.7", "text/plain").status_code == 415
    said = uzda("show", post("file", "%PDF-1.7", "application/pdf").json()["run"], "--json").json["events"][1]
    assert [(it["name"], it["media_type"]) for it in said["files"]] == [("body.pdf", "application/pdf")]


def test_a_worker_fires_what_is_due_with_no_server(server):
    server.start(triggers={"yearly": {"cron": "0 9 29 2 *", "text": "5"}}, authority={"pay": VOUCHED})
    eventually(alarms)
    server.kill()
    put_back(time.time() + 3)  # so the clock itself has to reach it
    with subprocess.Popen([*UZDA, "worker", server.folder]) as worker:
        try:
            eventually(lambda: server.paid() == [5])
        finally:
            worker.terminate()
    assert worker.returncode == 0


def test_a_missed_time_is_made_up_for_once_and_a_removed_schedule_not_at_all(server):
    yearly = {"yearly": {"cron": "0 9 29 2 *", "zone": "Asia/Tokyo", "text": "5"}}
    boss = server.start(triggers=yearly).caller("boss", "operator")
    (first,) = alarms()
    assert datetime.fromtimestamp(first.at, UTC).strftime("%m-%d %H") == "02-29 00"
    for _ in range(2):
        server.kill()
        put_back(1e9)
        server.start(triggers=yearly)
        eventually(lambda: alarms() == [first])
    server.kill()
    put_back(1.1e9)
    server.start()
    eventually(lambda: not alarms())
    (run,) = boss.get("/runs").json()["runs"]
    assert "cron:yearly" in uzda("show", run["run"]).stdout


def test_a_reminder_reaches_its_user_with_the_ceiling_that_it_was_set_under(server, bot):
    graph = {
        "first": {"say": "Hm.", "next": [{"when": "'due' in text", "to": "ring"}, {"to": "set"}]},
        "set": {"tool": "remind", "args": {"text": "'Pill.'", "when": "'0 9 * * *'"}},
        "ring": {"say": "{text}"},
    }
    server.start(graph=graph, reminders=True, telegram={"url": bot.url, "people": {5: "anna"}})
    waiting = uzda("run", server.folder, "Go", "--user", "anna", "--max-level", "propose", "--json").json
    uzda("approve", waiting["requests"][0]["id"])
    eventually(lambda: len(alarms()) == 1)
    put_back(time.time())
    assert bot.texts(5, 1)[0].endswith("Pill.")
    fired = uzda("show", uzda("runs", "--json").json[0]["run"], "--json").json["events"]
    assert fired[0]["ceiling"] == "propose" and fired[1]["untrusted"]
    eventually(lambda: [it.at > time.time() for it in alarms()] == [True])


def test_a_missing_secret_is_said_at_the_start(server, monkeypatch):
    server.start(triggers=HOOKS).kill()
    monkeypatch.setenv("HOOK", "short")
    assert "Set HOOK" in uzda("serve", server.folder, "--port", "0").stderr
