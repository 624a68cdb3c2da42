import json
import signal
import time

from support import delta, eventually, fin, sse, uzda, write

RUNS = "/agents/shop/runs"
SLOW_TILL = """
    import time
    from pathlib import Path
    from uzda import tool

    HERE = Path(__file__).parent

    @tool(effect="critical", trusted=True, timeout=1)
    def pay(amount: int) -> str:
        (HERE / "paying").touch()
        while (HERE / "hold").exists():
            time.sleep(0.02)
        with open(HERE / "paid", "a") as paid:
            print(amount, file=paid)
        return "Paid."

    @pay.verify
    def arrived() -> bool:
        return (HERE / "paid").exists()

    def read(text):
        return int(text)
"""


def begin(caller, text):
    return caller.post(f"{RUNS}?wait=0", json={"text": text}).json()["run"]


def status(caller, run):
    return caller.get(f"/runs/{run}").json()["status"]


def kinds(run):
    return [it["kind"] for it in uzda("show", run, "--json").json["events"]]


def test_a_run_waits_for_a_worker_that_has_its_agent_and_is_decided_on_another_server(fleet, tmp_path):
    anna, boss = fleet.server().caller("anna"), fleet.server().caller("boss", "operator", "manager")
    fleet.worker(folder=write(tmp_path / "other", agent_yaml="{role: r, goal: g, graph: {a: {say: Hi.}}}"))
    run = anna.post(f"{RUNS}?wait=1", json={"text": "100"}).json()["run"]
    assert kinds(run) == ["started", "said"]
    assert anna.post(f"/runs/{run}/messages", json={"text": "1"}).status_code == 409
    fleet.worker()
    (request,) = eventually(lambda: boss.get("/inbox").json()["requests"])
    assert boss.post(f"/requests/{request['id']}", json={"verdict": "approved"}).json()["output"] == "Paid 100."
    assert anna.post(f"/runs/{run}/messages", json={"text": "2"}).json()["output"] == "Paid 2."


def test_a_workers_reply_streams_from_a_server(fleet, server):
    front = fleet.server(graph=None)
    fleet.worker()
    server.script = [lambda _: time.sleep(1) or sse(delta(content="я" * 9000), delta(content="!"), fin("stop"))]
    run = begin(anna := front.caller("anna"), "Hi")
    events = [json.loads(it[6:]) for it in anna.get(f"/runs/{run}/events").text.splitlines() if it.startswith("data")]
    assert "".join(it["text"] for it in events if it["kind"] == "delta") == "я" * 9000 + "!" == events[-1]["output"]


def test_a_dead_workers_run_is_taken_over(fleet):
    anna, first = (front := fleet.server()).caller("anna"), fleet.worker()
    front.hold()
    run = begin(anna, "5")
    eventually(lambda: "resumed" in kinds(run))
    first.kill()
    front.hold(False)
    fleet.worker()
    eventually(lambda: status(anna, run) == "done")
    assert front.paid() == [5]


def test_a_worker_that_wakes_can_neither_append_nor_pay(fleet):
    anna, first = (front := fleet.server()).caller("anna"), fleet.worker()
    front.hold()
    run = begin(anna, "5")
    eventually(lambda: "resumed" in kinds(run))
    first.send_signal(signal.SIGSTOP)
    second = fleet.worker()
    eventually(lambda: kinds(run).count("resumed") == 2)
    second.send_signal(signal.SIGSTOP)  # so that only the lease, and no clash of events, can stop the first
    before = kinds(run)
    front.hold(False)
    first.send_signal(signal.SIGCONT)
    time.sleep(1)
    assert (kinds(run), front.paid()) == (before, [])
    second.send_signal(signal.SIGCONT)
    eventually(lambda: status(anna, run) == "done")
    second.kill()
    assert anna.post(RUNS, json={"text": "6"}).json()["status"] == "done" and front.paid() == [5, 6]


def test_a_payment_that_is_frozen_halfway_is_not_repeated_though_verify_finds_none(fleet):
    anna = (front := fleet.server()).caller("anna")
    write(fleet.folder, till_py=SLOW_TILL)
    first = fleet.worker()
    front.hold()
    run = begin(anna, "5")
    eventually((fleet.folder / "paying").exists)
    first.send_signal(signal.SIGSTOP)
    front.hold(False)
    fleet.worker()
    eventually(lambda: status(anna, run) == "waiting")
    first.send_signal(signal.SIGCONT)
    assert eventually(front.paid) == [5] and [it["kind"] for it in uzda("inbox", "--json").json] == ["doubt"]


def test_a_rolling_restart_hands_runs_on_without_a_failure(fleet):
    anna, first = (front := fleet.server()).caller("anna"), fleet.worker("--grace", "0")
    front.hold()
    run = begin(anna, "5")
    eventually(lambda: "resumed" in kinds(run))
    fleet.worker()
    first.terminate()
    assert first.wait(10) == 0
    front.hold(False)
    eventually(lambda: status(anna, run) == "done")
    assert kinds(run).count("ended") == 1 and front.paid() == [5]


def test_a_busy_user_does_not_keep_another_waiting(fleet):
    anna, bob = (front := fleet.server()).caller("anna"), front.caller("bob")
    for _ in range(20):
        begin(anna, "1")
    begin(bob, "2")
    fleet.worker("--most", "1")
    eventually(lambda: len(front.paid()) == 21)
    assert front.paid().index(2) < 2


def test_a_request_expires_by_a_timer_and_work_outlasts_a_crash_of_the_database(fleet, cluster):
    anna = (front := fleet.server(wait="2s")).caller("anna")
    fleet.worker()
    expiring = anna.post(RUNS, json={"text": "100"}).json()["run"]
    front.hold()
    held = begin(anna, "5")
    cluster.crash()
    front.hold(False)
    cluster.start()
    eventually(lambda: status(anna, held) == status(anna, expiring) == "done")
    assert front.paid() == [5]


def test_a_run_that_cannot_go_on_is_tried_less_and_less_often(fleet, cluster, backend):
    anna = fleet.server().caller("anna")
    begin(anna, "5")
    cluster.sql("UPDATE contracts SET body = '{\"colour\": 1}'", backend)
    (fleet.folder / "agent.yaml").write_text((fleet.folder / "agent.yaml").read_text().replace("Clerk", "Cashier"))
    worker = fleet.worker()
    time.sleep(3)
    assert 0 < worker.log().count("Unknown key") < 12


def test_a_lone_worker_that_wakes_takes_its_run_up_again(fleet, cluster, backend):
    anna, only = (front := fleet.server()).caller("anna"), fleet.worker()
    front.hold()
    run = begin(anna, "5")
    eventually(lambda: "resumed" in kinds(run))
    cluster.sql(f"DELETE FROM holders WHERE process LIKE '% {only.pid}'", backend)
    time.sleep(1.5)  # the job that this made finds the run still held there
    front.hold(False)
    eventually(lambda: status(anna, run) == "done")
    assert front.paid() == [5]


def test_a_server_does_not_wait_for_runs_that_nobody_asks_it_about(fleet):
    begin((front := fleet.server()).caller("anna"), "5")
    front.process.terminate()
    assert front.process.wait(10) == 0
