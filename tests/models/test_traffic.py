"""Retries, stalls, the breaker, the rate limit, TLS and proxies. Waits are read from a clock that only they move."""

import asyncio
import select
import socket
import ssl
import threading
from itertools import chain, repeat
from socketserver import StreamRequestHandler, ThreadingTCPServer
from types import SimpleNamespace

import pytest
import trustme
from models.providers import Turn

from uzda.models import traffic
from uzda.types import UsageError

OUTAGE = (503, b"down", {})


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait. None takes any time, so on this clock all of them begin at 0."""
    waits = []

    async def sleep(seconds):
        waits.append(round(seconds, 3))

    monkeypatch.setattr(traffic, "monotonic", lambda: 0)
    monkeypatch.setattr(traffic, "asyncio", SimpleNamespace(sleep=sleep, wrap_future=asyncio.wrap_future))
    return waits


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "7", "retry-after-ms": "6500"}, 6.5),
        ({"Retry-After": "Sat, 02 Jan 2027 10:00:09 GMT", "Date": "Sat, 02 Jan 2027 10:00:00 GMT"}, 9),
        *(({"Retry-After": it}, 0.001) for it in ("soon", "-1", "nan", "Thu, 01 Jan 1970 00:00:00 GMT")),
    ],
    ids=str,
)
async def test_retry_after_is_honoured(serve, hire, waits, headers, seconds):
    (server := serve("anthropic")).script = [(529, b"", headers), "Ok"]
    assert (await hire(server).run("Hi")).output == "Ok" and waits == [seconds]


async def test_a_long_retry_after_moves_a_chain_on_without_a_wait(serve, hire, waits):
    server, spare = serve("openai"), serve("anthropic")
    server.script, spare.script = [(429, b"", {"Retry-After": "3600"})], ["Spare"] * 2
    assert [(await hire(server, spare).run("Hi")).output for _ in range(2)] == ["Spare", "Spare"] and not waits


async def test_the_pause_after_a_429_holds_back_the_other_runs_at_that_endpoint_only(serve, hire, waits):
    server, other = serve("openai"), serve("anthropic")
    server.script, other.script = [(429, b"", {"Retry-After": "5"}), "Ok", "Ok"], ["Ok"]
    await hire(server).run("Hi")
    waits.clear()
    await hire(other).run("Hi")
    await hire(server).run("Hi")
    assert waits == [5]


async def test_a_rate_is_shared_by_all_agents(serve, hire, waits):
    serve("openai").script = ["Ok"] * 4
    await asyncio.gather(*(hire({"name": "openai:test", "rate": 30}).run("Hi") for _ in range(4)))
    assert waits == [2, 4, 6]


async def test_pings_do_not_keep_a_stalled_stream_alive(protocol, hire):
    pings = {
        "anthropic": b'data: {"type":"ping"}\n\n',
        "responses": b'data: {"type":"keepalive"}\n\n',
        "ollama": b'\n{"message":{"content":""}}\n',
    }
    ping = pings.get(protocol.name, b': wait\n\ndata: {"choices":[{"delta":{"role":"assistant","content":""}}]}\n\n')
    protocol.script = [chain([protocol.frame(*protocol.events(Turn("Half"))[:2])], repeat(ping)), *["Ok"] * 3]
    assert (await hire({"name": f"{protocol.name}:test", "stall": 0.3}).run("Hi")).output == "Ok"


@pytest.mark.parametrize("name", ["deepseek", "anthropic"])
async def test_a_model_that_reasons_for_longer_than_the_stall_is_left_alone(serve, hire, name):
    server = serve(name)
    whole = [server.frame(it) for it in server.events(Turn("Ok", secret="hm"))]
    at = next(i for i, it in enumerate(whole) if b'"h"' in it)
    server.script = [[*whole[:at], *[whole[at]] * 200, *whole[at:]]] * traffic.TRIES
    assert (await hire({"name": f"{name}:test", "stall": 0.3}).run("Hi")).output == "Ok"


async def test_a_server_that_never_answers_is_given_up(serve, hire):
    server = serve("openai")
    server.script = [lambda: server.closing.wait(30) and b""] * 4
    assert "stopped responding for 0.05 s" in (await hire({"name": "openai:test", "stall": 0.05}).run("Hi")).error


async def trip(server, hire):
    server.script = [OUTAGE] * traffic.TRIES * traffic.TRIP
    failed = [await hire(server).run("Hi") for _ in range(traffic.TRIP)]
    assert not server.script, "until the breaker trips, every run gets all its tries"
    server.requests.clear()
    return failed[0]


async def test_in_an_outage_one_run_knocks_for_all_and_a_resume_is_not_locked_out(serve, hire, monkeypatch):
    failed = await trip(server := serve("openai"), hire)
    arrived, everyone, enter = [], threading.Event(), traffic.Lock.__aenter__

    def count(lock):
        arrived.append(lock)
        if len(arrived) == 5:
            everyone.set()
        return enter(lock)

    monkeypatch.setattr(traffic.Lock, "__aenter__", count)
    server.script = [lambda: everyone.wait(30) and OUTAGE, "Ok", OUTAGE, "Again"]
    results = await asyncio.gather(*(hire(server).run("Hi") for _ in range(5)))
    assert {it.status for it in results} == {"failed"} and len(server.requests) == 1
    assert (await hire(server).resume(failed.run)).output == "Ok"
    assert (await hire(server).run("Hi")).output == "Again"


async def test_a_chain_asks_a_model_that_is_down_last_until_it_has_cooled(serve, hire, monkeypatch):
    server, spare = serve("openai"), serve("anthropic")
    await trip(server, hire)
    server.script, spare.script = ["Back"], ["Spare"]
    assert (await hire(server, spare).run("Hi")).output == "Spare" and not server.requests
    monkeypatch.setattr(traffic, "COOL_DOWN", 0)
    assert (await hire(server, spare).run("Hi")).output == "Back"


async def test_a_refusal_inside_a_stream_or_a_redirect_is_not_tried_again(serve, hire):
    server = serve("anthropic")
    refusal = server.frame({"type": "error", "error": {"type": "invalid_request_error", "message": "No"}})
    server.script = [refusal, (307, b"", {"Location": f"{server.url}/elsewhere"})]
    assert (await hire(server).run("Hi")).error.endswith("HTTP 400, No.")
    assert (await hire(server).run("Hi")).error.endswith("Check ANTHROPIC_BASE_URL.") and len(server.requests) == 2


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """The file of a CA, and a function from a host to the TLS context of its server."""
    ca, file = trustme.CA(), tmp_path_factory.mktemp("ca") / "ca.pem"
    ca.cert_pem.write_to_path(file)

    def certify(host="127.0.0.1"):
        ca.issue_cert(host).configure_cert(context := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
        return context

    return str(file), certify


async def test_tls_is_always_verified_and_a_bundle_serves_only_its_model(serve, hire, authority, monkeypatch):
    bundle, certify = authority
    monkeypatch.setenv("GIGACHAT_VERIFY_SSL_CERTS", "false")
    (server := serve("gigachat", certify())).script = ["Ok"] * 2
    trusting = {"name": "gigachat:test", "ca_bundle": bundle}
    assert (await hire(trusting).run("Hi")).output == "Ok"
    assert "certificate was not accepted" in (await hire(server).run("Hi")).error
    monkeypatch.setenv("GIGACHAT_CA_BUNDLE_FILE", bundle)
    assert (await hire(server).run("Hi")).output == "Ok"
    serve("gigachat", certify("other.test"))
    assert "certificate was not accepted" in (await hire(trusting).run("Hi")).error
    with pytest.raises(UsageError, match="must be a PEM file"):
        await hire(trusting | {"ca_bundle": __file__}).run("Hi")


class _Relay(StreamRequestHandler):
    """Passes everything to the one mock that it was given, whatever the request names."""

    rbufsize = 0

    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n")) + b"\r\n"
        self.server.seen.append(head)
        if not self.server.port:
            return self.wfile.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        with socket.create_connection(("127.0.0.1", self.server.port)) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n") if head.startswith(b"CONNECT") else far.sendall(head)
            while (ready := select.select([far, self.request], [], [], 10)[0]) and (data := ready[0].recv(65536)):
                (self.request if ready[0] is far else far).sendall(data)


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_proxy_is_used_unless_the_host_is_exempt(serve, hire, authority, monkeypatch, scheme):
    bundle, certify = authority
    (server := serve("openai", certify() if scheme == "https" else None)).script = ["Ok"] * 2
    model = {"name": "openai:test", "ca_bundle": bundle}
    with ThreadingTCPServer(("127.0.0.1", 0), _Relay) as proxy:
        proxy.seen, proxy.port, proxy.daemon_threads = [], None, True
        threading.Thread(target=proxy.serve_forever, args=(0.005,), daemon=True).start()
        monkeypatch.setenv(f"{scheme.upper()}_PROXY", f"me:hunter2@127.0.0.1:{proxy.server_address[1]}")
        error = (await hire(model).run("Hi")).error
        assert "407" in error and "hunter2" not in error
        proxy.port = server.server_port
        assert (await hire(model).run("Hi")).output == "Ok"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert (await hire(model).run("Hi")).output == "Ok"
        proxy.shutdown()
    assert len(proxy.seen) == 2 and b"Proxy-Authorization: Basic" in proxy.seen[1]
    assert (b"sk-test" in proxy.seen[1]) == (scheme == "http")
