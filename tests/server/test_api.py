import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import UZDA, eventually, uzda

from uzda.journal.events import Delta
from uzda.server.tokens import Caller
from uzda.server.views import event_view

RUNS = "/agents/shop/runs"
YES = {"verdict": "approved"}
ROUND = {"fraud": {"say": "Hm.", "next": [{"when": "text != ''", "to": "fraud"}, {"to": "end"}]}, "end": {"say": "Ok."}}


def start(client, text, wait=60, **headers):
    return client.post(RUNS, json={"text": text}, params={"wait": wait}, headers=headers)


def status(client, run):
    return client.get(f"/runs/{run}").json()["status"]


def events(lines):
    return [json.loads(it[6:]) for it in lines if it.startswith("data: ")]


def test_a_conversation_with_a_question_an_edited_approval_and_a_rating(server):
    anna, boss = server.start().caller("anna"), server.caller("boss", "operator", "manager")
    run = start(anna, "Pay me").json()["run"]
    assert [it["why"] for it in anna.get("/inbox").json()["requests"]] == ["How much?"]
    assert boss.get("/inbox").json()["requests"] == []
    assert anna.post(f"/runs/{run}/messages", json={"text": "120"}).json()["status"] == "waiting"
    (request,) = boss.get("/inbox").json()["requests"]
    assert boss.post(f"/requests/{request['id']}", json=YES | {"args": {"amount": "x"}}).status_code == 422
    assert boss.post(f"/requests/{request['id']}", json=YES | {"args": {"amount": 99}}).json()["output"] == "Paid 99."
    assert boss.post(f"/requests/{request['id']}", json=YES).status_code == 409
    assert server.paid() == [99] and boss.get("/inbox").json()["requests"] == []
    assert anna.put(f"/runs/{run}/rating", json={"score": 5}).status_code == 204
    assert uzda("stats", "--json").json[0]["rating"] == 5
    assert 'uzda_stops_total{agent="shop",status="done"} 1.0' in boss.get("/metrics").text


def test_a_user_sees_neither_rules_nor_failures_nor_anothers_run(server):
    anna, bob, boss = server.start().caller("anna"), server.caller("bob"), server.caller("boss", "operator")
    run, failed = start(anna, "120").json()["run"], start(anna, "fail").json()["run"]
    paths = ["/runs", "/inbox", *(f"/runs/{it}{tail}" for it in (run, failed) for tail in ("", "/events"))]
    seen = {who: "".join(who.get(it).text for it in paths) for who in (anna, bob, boss)}
    assert all(word in seen[boss] and word not in seen[anna] for word in ("zebra", "db.internal", "amount"))
    assert run not in seen[bob] + bob.get("/runs", params={"user": "anna"}).text
    tries = [(f"/runs/{run}/messages", {}), (f"/runs/{run}/cancel", None), (f"/requests/{run}-1", YES)]
    assert {bob.post(path, json=body).status_code for path, body in tries} == {404}
    assert boss.post(f"/runs/{run}/messages", json={}).status_code == anna.get("/metrics").status_code == 403


def test_nobody_approves_their_own_request_or_one_for_a_role_that_they_lack(server):
    boss, clerk = server.start().caller("boss", "operator", "manager"), server.caller("clerk", "operator")
    anna = server.caller("anna", "manager")
    own, hers = (start(it, "120").json()["run"] for it in (boss, anna))
    tries = (boss, own), (clerk, own), (anna, hers), (anna, own)
    assert [who.post(f"/requests/{run}-1", json=YES).status_code for who, run in tries] == [403, 403, 404, 404]
    assert anna.post(f"/runs/{hers}/cancel").json()["status"] == "cancelled" and server.paid() == []


def test_a_start_that_is_repeated_pays_once_also_after_a_restart(server):
    anna, key = server.start().caller("anna"), {"Idempotency-Key": "k"}
    with ThreadPoolExecutor(8) as pool:
        runs = {*pool.map(lambda _: start(anna, "5", **key).json()["run"], range(8))}
    server.process.terminate()
    server.process.wait()
    bob = server.start().caller("bob")
    assert runs == {start(anna, "5", **key).json()["run"]} and start(anna, "6", **key).status_code == 422
    assert start(bob, "7", **key).json()["run"] not in runs and server.paid() == [5, 7]


def test_a_stream_follows_a_run_and_resumes_from_the_last_event(server):
    boss = server.start().caller("boss", "operator")
    server.hold()
    begun = start(boss, "5", wait=0)
    path = f"/runs/{begun.json()['run']}/events"
    with boss.stream("GET", path) as stream:
        lines = stream.iter_lines()
        assert (begun.status_code, next(lines)) == (202, "id: 1")
        server.hold(False)
        whole = [it for it in events(lines) if it["kind"] != "delta"]
    assert [it["seq"] for it in whole] == [*range(1, len(whole) + 1)] and whole[-1]["output"] == "Paid 5."
    assert events(boss.get(path, headers={"Last-Event-ID": "3"}).iter_lines()) == whole[3:]


def test_pages_have_every_run_once(server):
    anna = server.start().caller("anna")
    made, listed, after = [start(anna, "120").json()["run"] for _ in range(5)], [], {}
    while after is not None:
        page = anna.get("/runs", params={"limit": 2, "status": "waiting", **after}).json()
        listed, after = listed + [it["run"] for it in page["runs"]], page["next"] and {"after": page["next"]}
    assert listed == made[::-1]


def test_overload_is_refused_and_nothing_is_lost(server):
    callers = [server.start("--most", "2").caller("a"), server.caller("b"), server.caller("c")]
    server.hold()
    answers = [start(callers[who], str(who + 1), wait=0) for who in (0, 0, 1, 2)]
    assert [it.status_code for it in answers] == [202, 429, 202, 429] and answers[-1].headers["Retry-After"] == "1"
    server.hold(False)
    eventually(lambda: sorted(server.paid()) == [1, 2])
    assert len(uzda("runs", "--json").json) == 2


@pytest.mark.sqlite  # on PostgreSQL, one that no worker has begun is left to the others
def test_sigterm_lets_runs_finish_and_takes_no_more(server):
    anna = server.start().caller("anna")
    server.hold()
    start(anna, "5", wait=0)
    server.process.terminate()
    eventually(lambda: anna.get("/readyz").status_code == 503)
    assert start(anna, "6").status_code == 503
    server.hold(False)
    assert server.process.wait(10) == 0 and server.paid() == [5]


@pytest.mark.parametrize("end", ["kill", "terminate"])
def test_a_run_that_was_broken_off_goes_on_at_the_next_start_and_a_failed_one_does_not(server, end):
    anna = server.start("--grace", "0").caller("anna")
    failed = start(anna, "fail").json()["run"]
    server.hold()
    run = start(anna, "5", wait=0).json()["run"]
    getattr(server.process, end)()
    server.process.wait(10)
    before = uzda("show", failed, "--json").json
    server.hold(False)
    server.start()
    eventually(lambda: status(anna, run) == "done")
    assert server.paid() == [5] and uzda("show", failed, "--json").json == before


def test_a_request_that_expires_is_carried_on_by_the_server(server):
    anna = server.start(wait="1s").caller("anna")
    run = start(anna, "120").json()["run"]
    eventually(lambda: status(anna, run) != "waiting")
    assert server.paid() == []


def test_a_run_whose_process_dies_elsewhere_is_taken_over(server):
    server.start().hold()
    other = subprocess.Popen([*UZDA, "run", server.folder, "5"], stderr=subprocess.DEVNULL)
    eventually(lambda: uzda("runs", "--json").json)
    other.kill()
    other.wait()
    server.hold(False)
    assert eventually(server.paid) == [5]


def test_a_decision_for_a_run_that_is_at_work_is_taken_at_once(server):
    graph = {"both": {"parallel": {"a": {"tool": "pay", "args": {"amount": 120}}, "b": {"tool": "slow"}}}}
    authority = {"pay": "propose", "slow": "analyse"}
    anna, boss = server.start(graph=graph, authority=authority).caller("anna"), server.caller("boss", "operator")
    server.hold()
    start(anna, "", wait=0)
    (request,) = eventually(lambda: boss.get("/inbox").json()["requests"])
    assert boss.post(f"/requests/{request['id']}?wait=1", json=YES).status_code == 202
    server.hold(False)
    assert eventually(server.paid) == [120]


def test_a_user_is_told_a_guards_words_but_no_limit_and_sees_no_dry_fork(server):
    anna = server.start(guards={"size": {"max": 100, "say": "Too long."}}, limits={"visits": 1}, graph=ROUND).caller(
        "anna"
    )
    assert start(anna, "long " * 30).json()["error"] == "Too long."
    stopped = start(anna, "Hi").json()
    assert stopped["error"] == "The work was stopped."
    fork = uzda("fork", stopped["run"], "--json").json["run"]
    assert fork not in anna.get("/runs").text and anna.get(f"/runs/{fork}").status_code == 404


def test_an_operator_finds_their_own_questions_in_the_inbox(server):
    start(boss := server.start().caller("boss", "operator"), "Hi")
    assert [it["kind"] for it in boss.get("/inbox").json()["requests"]] == ["question"]


def test_a_user_is_streamed_the_loops_replies_but_not_a_nodes():
    steps = "1/2", "2~1/1", "answer", "1/2.risk/1", "1/1/0/helper/1/1"
    assert [bool(event_view(Delta("Hi", step=it), Caller("anna"), ())) for it in steps] == [True] * 3 + [False] * 2


@pytest.mark.skipif(not shutil.which("schemathesis"), reason="needs the schemathesis command")
def test_generated_requests_meet_no_server_error(server, tmp_path):
    boss = server.start("--rate", "100000").caller("boss", "operator", "manager")
    run = start(boss, "120").json()["run"]
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.agent" = "shop"\n"path.run" = "{run}"\n')
    command = ["schemathesis", "run"]
    command += [f"{server.url}/openapi.json", "-H", f"Authorization: {boss.headers['Authorization']}", "--seed", "1"]
    command += [
        "--checks",
        "not_a_server_error,response_schema_conformance",
        "--phases",
        "coverage,fuzzing",
        "-n",
        "25",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout[-3000:]


def test_a_message_under_a_key_counts_once(server):
    anna = server.start().caller("anna")
    messages = f"/runs/{start(anna, '1').json()['run']}/messages"
    for text, key in ("2a", "2a", "?b", "3c", "3c", "2a"):
        assert anna.post(messages, json={"text": text}, headers={"Idempotency-Key": key}).status_code == 200
    assert server.paid() == [1, 2, 3]


def test_a_search_finds_only_what_the_caller_is_shown(server):
    anna, bob, boss = server.start().caller("anna"), server.caller("bob"), server.caller("boss", "operator")
    quoted, big = start(anna, 'Где мой "заказ" [*]?').json()["run"], start(anna, "120").json()["run"]

    def found(caller, words):
        return [it["run"] for it in caller.get("/runs", params={"q": words}).json()["runs"]]

    assert [found(anna, it) for it in ('МОЙ "Заказ" [*', "zebra", "м*й", big)] == [[quoted], [], [], [big]]
    assert (found(boss, "ZEBRA"), found(bob, "заказ"), found(bob, big)) == ([big], [], [])


def test_an_amount_keeps_every_digit(server):
    graph = {"ask": {"tool": "pay", "args": {"amount": "inputs.sum"}}}
    anna = server.start(graph=graph, inputs={"sum": "number"}).caller("anna")
    body = '{"inputs": {"sum": 200.123456789012345678}}'
    run = anna.post("/agents/shop/runs", content=body, headers={"Content-Type": "application/json"}).json()["run"]
    assert "200.123456789012345678" in server.caller("boss", "operator").get(f"/runs/{run}/events").text
