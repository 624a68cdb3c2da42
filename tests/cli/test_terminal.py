import sys
import threading
import time

import pexpect
from support import UZDA, delta, fin, sse, uzda

from uzda.testing import call


def terminal(*words):
    return pexpect.spawn(str(words[0]), [str(word) for word in words[1:]], encoding="utf-8", timeout=30)


def code(screen):
    screen.expect(pexpect.EOF)
    return screen.wait()


def test_a_person_sees_the_reply_stream_each_call_with_its_rule_and_approves_in_place(clerk, server):
    seen = threading.Event()

    class Slowly(list):
        def __iter__(self):
            yield sse(delta(content="All "), end=b"")
            seen.wait(30)
            yield sse(delta(content="paid."), fin("stop"))

    server.script = [call("refund", amount=5), call("refund", amount=120), Slowly()]
    screen = terminal(*UZDA, "run", clerk, "Hi")
    screen.expect(r"refund\(amount=5.*act.*refund, rule 2: args.amount <= 50")
    for asked, typed in [("Approve", "what"), ("Approve", "e"), ("as JSON", '{"amount": 60}')]:
        screen.expect(asked)
        screen.sendline(typed)
    screen.expect("All ")
    seen.set()
    assert code(screen) == 0 and screen.before.count("paid.") == 1
    assert (clerk / "paid.txt").read_text().split() == ["5", "60"]


def test_a_request_can_be_left_for_later_or_settled_elsewhere_meanwhile(clerk, server):
    server.script = [call("refund", amount=120), call("refund", amount=130), "Ok"]
    screen = terminal(*UZDA, "run", clerk, "Hi")
    screen.expect("Approve")
    screen.sendline("")
    assert code(screen) == 3 and "uzda approve" in screen.before

    screen = terminal(*UZDA, "run", clerk, "Hi")
    screen.expect("Approve")
    uzda("approve", uzda("inbox", "--json").json[1]["id"])
    screen.sendline("y")
    assert code(screen) == 0 and "already settled" in screen.before
    assert (clerk / "paid.txt").read_text().split() == ["130"]


def test_json_never_asks(clerk, server):
    server.script = [call("refund", amount=120)]
    assert code(terminal(*UZDA, "run", clerk, "Hi", "--json")) == 3


def test_run_sync_asks_in_place(clerk, server):
    server.script = [call("ask_user", question="Which order?"), "Thanks."]
    screen = terminal(
        sys.executable, "-c", f"import uzda; print(uzda.Agent.load({str(clerk)!r}).run_sync('Hi').output)"
    )
    screen.expect("Which order")
    screen.sendline("A-17")
    assert code(screen) == 0 and "Thanks." in screen.before


def test_what_was_typed_ahead_approves_nothing(clerk, server):
    def after_a_stray_yes(request):
        screen.sendline("y")
        time.sleep(0.1)
        return call("refund", amount=120)

    server.script = [after_a_stray_yes, "Ok"]
    screen = terminal(*UZDA, "run", clerk, "Hi")
    screen.expect("Approve")
    screen.sendline("no, it is a duplicate")
    assert code(screen) == 0 and (clerk / "paid.txt").read_text() == ""
    assert server.requests[1]["messages"][-1]["content"] == "It was rejected: it is a duplicate"
