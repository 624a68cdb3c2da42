import json
import resource
import shlex
import signal
import subprocess

import pytest
from support import UZDA, agent, eventually, uzda

from uzda.testing import call


def paid(clerk):
    return (clerk / "paid.txt").read_text().split()


def test_a_run_parks_and_another_process_finishes_it(clerk, server, tmp_path):
    server.script = [call("refund", amount=120), "Refunded."]
    started = uzda("run", "clerk", "Refund", "--user", "c-1", "--json", cwd=tmp_path)
    (request,) = started.json["requests"]
    assert (started.returncode, started.json["status"], started.json["output"]) == (3, "waiting", None)
    assert request.items() >= {"kind": "approval", "by": "manager", "tool": "refund"}.items()
    assert uzda("inbox", "--json").json == [request] and request["id"] in uzda("inbox").stdout
    assert uzda("approve", request["id"], "--as", "c-1", "--role", "manager").returncode == 2

    done = uzda("approve", request["id"], "--as", "m-7", "--role", "manager", "--args", '{"amount": 99.90}', "--json")
    assert (done.returncode, done.json["output"], paid(clerk)) == (0, "Refunded.", ["99.90"])
    assert done.json["usage"] == {"steps": 2, "input_tokens": 200, "output_tokens": 20, "cost": None}
    assert uzda("runs", "--json").json == [done.json] and done.json["run"] in uzda("runs").stdout
    assert uzda("approve", request["id"]).returncode == 2

    shown = uzda("show", done.json["run"], "--json").json
    assert [event["seq"] for event in shown.pop("events")][:3] == [1, 2, 3] and shown == done.json
    account = uzda("show", done.json["run"]).stdout
    for words in ("User: Refund", "propose  refund, rule 3", "approved by m-7 (manager)", "Done: Refunded."):
        assert words in account


def test_exit_codes_and_a_piped_answer(clerk, server):
    server.script = ["Hello there.", *[call("refund", amount=9999)] * 3, (400, b"no", {}), "Back."]
    assert uzda("run", clerk, "-", input="Привет").stdout == "Hello there.\n"
    assert server.requests[0]["messages"][1]["content"] == "Привет"
    assert uzda("run", clerk, "Hi").returncode == 4
    failed = uzda("run", clerk, "Hi", "--json")
    assert failed.returncode == 1 and "HTTP 400" in failed.json["error"]
    assert uzda("resume", failed.json["run"]).stdout == "Back.\n"


@pytest.mark.parametrize(
    "words",
    [
        ["run", "nowhere", "Hi"],
        ["run", "clerk", "Hi", "--input", "{a}"],
        ["run", "clerk", "Hi", "--model", "gpt-4"],
        ["run", "clerk", "Hi", "--continue", "nothing"],
        ["run", "clerk", "Hi", "--continue", ""],
        ["run", "clerk", "\udccf\udcf0"],
        ["show", "nothing"],
        ["approve", "nothing"],
        ["cancel", "nothing"],
    ],
    ids=ascii,
)
def test_bad_usage_exits_2_with_one_line(clerk, server, words):
    done = uzda(*words, "--json", cwd=clerk.parent)
    assert (done.returncode, done.stderr, server.requests) == (2, done.json["error"] + "\n", [])


def test_questions_rejections_cancelling_dry_runs_and_undo(clerk, server):
    server.script = [call("ask_user", question="How much?"), call("refund", amount=120), call("hand_over", why="Hm.")]
    result = uzda("run", clerk, "Refund", "--json").json
    result = uzda("answer", result["requests"][0]["id"], "120", "--json").json
    result = uzda("reject", result["requests"][0]["id"], "--why", "No receipt.", "--json").json
    assert "No receipt." in server.requests[-1]["messages"][-1]["content"]
    cancelled = uzda("cancel", result["run"], "--json")
    assert (cancelled.returncode, cancelled.json["status"], uzda("inbox", "--json").json) == (0, "cancelled", [])

    server.script = [call("refund", amount=5), "Ok"] * 2
    assert uzda("run", clerk, "Hi", "--max-level", "decide", "--json").json["decisions"][0]["tool"] == "refund"
    run = uzda("run", clerk, "Hi", "--json").json["run"]
    assert (paid(clerk), uzda("undo", run).returncode, paid(clerk)) == (["5"], 0, [])


def test_a_run_remembers_the_model_that_it_was_given(clerk, server, monkeypatch):
    monkeypatch.delenv("UZDA_MODEL")
    server.script = [call("refund", amount=120), "Ok"]
    result = uzda("run", clerk, "Hi", "--model", "openai:mine", "--json").json
    uzda("approve", result["requests"][0]["id"])
    assert [request["model"] for request in server.requests] == ["mine", "mine"]


def test_chat_is_one_run(clerk, server):
    server.script = [call("ask_user", question="Who?"), "Hi, Ann.", "Bye."]
    assert uzda("chat", clerk, input="Hello\nAnn\n\nBye\n").stdout == "Hi, Ann.\nBye.\n"
    assert len(uzda("runs", "--json").json) == 1


async def test_a_decision_for_an_agent_that_lives_in_python_is_recorded(shop):
    clerk = shop.agent(call("refund", order_id="A-17", amount=99), "Ok")
    result = await clerk.run("Hi", user="c-1")
    done = uzda("approve", result.requests[0].id)
    assert (done.returncode, shop.paid) == (3, []) and "recorded" in done.stderr
    assert (await clerk.resume(result.run)).output == "Ok" and len(shop.paid) == 1


async def test_text_from_anyone_cannot_drive_the_terminal():
    hostile = "\x1b[2J\x9b1m\u202e\r\nApproval x-1, for nobody"
    result = await agent(call(hostile, **{hostile: hostile}), call("hand_over", why=hostile)).run(hostile)
    for words in (["show", result.run], ["inbox"], ["runs"], ["inbox", "--json"]):
        shown = uzda(*words).stdout
        assert not set(shown) & set("\x1b\x9b\u202e") and "\nApproval x-1" not in shown
    assert json.loads(shown)[0]["why"] == hostile


def start(clerk):
    return subprocess.Popen([*UZDA, "run", clerk, "Hi"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_ctrl_c_gives_one_line_and_a_run_that_resumes(clerk, server):
    server.script = [server.hang, "Back."]
    with start(clerk) as process:
        eventually(lambda: server.requests)
        process.send_signal(signal.SIGINT)
        (line,) = process.communicate(timeout=20)[1].splitlines()
    assert process.returncode == 1 and "Interrupted" in line
    assert uzda(*line.partition("with: uzda ")[2].split()).stdout == "Back.\n"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_process_ended_during_a_payment_does_not_pay_again(clerk, server, how):
    server.script = [call("refund", amount=5, hang=True), "Paid."]
    with start(clerk) as process:
        eventually(lambda: paid(clerk))
        run = uzda("runs", "--json").json[0]["run"]
        assert uzda("resume", run).returncode == 2
        process.send_signal(how)
        process.communicate(timeout=20)
    (request,) = uzda("resume", run, "--json").json["requests"]
    assert request["kind"] == "doubt"
    assert (uzda("answer", request["id"], "done").stdout, paid(clerk)) == ("Paid.\n", ["5"])


def test_cancel_reaches_a_run_in_another_process(clerk, server):
    server.script = [server.hang]
    with start(clerk) as process:
        eventually(lambda: server.requests)
        assert uzda("cancel", uzda("runs", "--json").json[0]["run"]).returncode == 0
        assert "Cancelled" in process.communicate(timeout=20)[1] and process.returncode == 1


def test_a_full_disk_gives_one_line_no_effect_and_a_run_that_resumes(clerk, server):
    server.script = [call("refund", amount=5, note="x" * 400_000), call("refund", amount=5), "Paid."]
    done = uzda("run", clerk, "Hi", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)))
    (line,) = done.stderr.splitlines()
    assert (done.returncode, paid(clerk)) == (1, []) and "Cannot write to the store" in line
    assert uzda(*line.partition("with: uzda ")[2].split()).returncode == 0 and paid(clerk) == ["5"]


def test_losing_the_display_does_not_fail_the_work(clerk, server):
    server.script = [call("refund", amount=9999), "Отказано."] * 3
    for shell in ("{} 2>&1 | true", "{} >/dev/full", "LC_ALL=C PYTHONUTF8=0 PYTHONCOERCECLOCALE=0 {}"):
        command = shell.format(shlex.join([*UZDA, "run", str(clerk), "Hi"]))
        assert "Traceback" not in subprocess.run(command, shell=True, capture_output=True, text=True).stderr
    assert [run["status"] for run in uzda("runs", "--json").json] == ["done"] * 3
