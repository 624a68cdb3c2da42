import email
import email.policy
import socket
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from standardwebhooks import Webhook
from support import MockServer, eventually, uzda

SECRET = "bW9jay1zZWNyZXQtb2YtYS1zZW5kZXI="
RUNS = "/agents/shop/runs"


@pytest.fixture
def hook(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = Webhook(SECRET).verify(self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers))
            made.got.append(body | {"id": self.headers["webhook-id"], "to": self.path})
            self.send_response(made.faults.pop() if made.faults else 204)
            self.end_headers()

    monkeypatch.setenv("HOOK", SECRET)
    with MockServer(("127.0.0.1", 0), Handler) as made:
        made.got, made.faults, made.closing = [], [], threading.Event()
        made.to = lambda path, **more: {
            "webhook": f"http://127.0.0.1:{made.server_port}/{path}",
            "secret_env": "HOOK",
            **more,
        }
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made


def test_a_request_that_nobody_answers_is_repeated_escalated_and_expires(server, hook):
    notices = [hook.to("manager", role="manager", every="1s"), hook.to("head", after="3s"), hook.to("hr", role="hr")]
    anna = server.start(wait="6s", notices=notices).caller("anna")
    run = anna.post(RUNS, json={"text": "100"}).json()["run"]
    eventually(lambda: sum(it["type"] == "expired" for it in hook.got) == 2)
    asked = [it["to"] for it in hook.got if it["type"] == "approval"]
    assert asked[:2] == ["/manager"] * 2 and asked.count("/head") == 1 and "/hr" not in asked
    assert hook.got[0]["data"]["args"] == {"amount": 100} and hook.got[0]["link"] == f"{server.url}/#/inbox/{run}-1"
    assert len({it["id"] for it in hook.got}) == len(hook.got) and server.paid() == []


def test_a_settled_request_is_not_escalated_and_a_failure_is_told(server, hook):
    notices = [hook.to("head", after="3s"), hook.to("ops", of=["failures"])]
    anna = server.start(notices=notices, guards={"size": 50}).caller("anna")
    run = anna.post(RUNS, json={"text": "100"}).json()["run"]
    server.caller("boss", "operator", "manager").post(f"/requests/{run}-1", json={"verdict": "approved"})
    anna.post(RUNS, json={"text": "long " * 20})
    anna.post(RUNS, json={"text": "200"})
    eventually(lambda: any(it["to"] == "/head" for it in hook.got))
    assert [it["data"]["args"] for it in hook.got if it["to"] == "/head"] == [{"amount": 200}]
    assert [it["type"] for it in hook.got if it["to"] == "/ops"] == ["stopped"]


def test_what_happens_while_no_server_is_up_is_told_later_and_tried_until_it_arrives(server, hook):
    fields = {"notices": [hook.to("all")], "guards": {"personal_data": True}}
    server.start(**fields).kill()
    uzda("run", server.folder, "100")
    hook.faults = [500]
    server.start(**fields)
    eventually(lambda: len(hook.got) == 2)
    assert hook.got[0] == hook.got[1] and "data" not in hook.got[0] and "amount" not in hook.got[0]["text"]


def test_an_email_has_the_call_and_a_link_in_the_recipients_language(server, monkeypatch):
    got = []

    class Box:
        async def handle_DATA(self, server, session, envelope):
            got.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def check(*given):
        return AuthResult(success=given[-1].password == b"p@ss")

    post = Controller(Box(), "127.0.0.1", port, authenticator=check, auth_require_tls=False)
    post.start()
    try:
        monkeypatch.setenv("UZDA_SMTP", f"smtp://shop:p%40ss@127.0.0.1:{port}")
        monkeypatch.setenv("UZDA_MAIL_FROM", "shop@shop.example")
        server.start("--url", "https://agents.example", notices=[{"email": "m@shop.example", "language": "ru"}])
        server.caller("anna").post(RUNS, json={"text": "100"})
        (message,) = eventually(lambda: got)
    finally:
        post.stop()
    assert (message["To"], message["Subject"]) == ("m@shop.example", "shop: Нужно одобрение")
    assert "pay(amount=100)" in message.get_content() and "https://agents.example/#/inbox/" in message.get_content()
