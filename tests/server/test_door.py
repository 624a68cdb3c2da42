import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from support import uzda

from uzda.server.door import NO_TOKEN, OPEN

RUNS = "/agents/shop/runs"


def test_every_route_needs_a_token(server):
    nobody = server.start().bearer(None)
    paths = nobody.get("/openapi.json").json()["paths"] | {"/metrics": {"get": {}}}
    routes = [(method, path) for path, methods in paths.items() for method in methods if path not in OPEN]
    routes = [it for it in routes if not NO_TOKEN.fullmatch(it[1])]
    for client in (nobody, server.bearer("uzda_" + "0" * 64)):
        assert len(routes) > 10 and {client.request(*it).status_code for it in routes} == {401}
    assert nobody.get("/healthz").status_code == 200


def test_the_first_token_is_printed_once_and_any_ends_when_it_is_revoked_or_its_user_erased(server, store):
    first = re.search(r"uzda_\w+", server.start().log())[0]
    second = uzda("token", "create", "anna", "--role", "hr").stdout.strip()
    clients = [server.bearer(it) for it in (first, second)]
    assert [it.get("/agents").json() for it in clients] == [["shop"]] * 2
    assert not any(first[5:].encode() in it.read_bytes() for it in store.glob("uzda.db*"))
    uzda("token", "revoke", uzda("token", "list", "--json").json[0]["id"])
    uzda("erase", "--user", "anna", "--yes")
    assert [it.get("/agents").status_code for it in clients] == [401, 401]
    server.process.terminate()
    server.process.wait()
    assert "uzda_" not in server.start().log()


def test_tokens_outlast_a_change_of_key(monkeypatch, store):
    uzda("token", "create", "zebra")
    monkeypatch.setenv("UZDA_KEY", "k" * 44)
    uzda("rekey")
    assert "zebra" in uzda("token", "list").stdout and b"zebra" not in (store / "uzda.db").read_bytes()


def test_other_names_and_other_sites_are_refused(server):
    anna = server.start("--name", "Agents.example").caller("anna")
    tries = {"Host": "agents.example"}, {"Origin": server.url}, {"Host": "x.example"}, {"Origin": "http://x.example"}
    assert [anna.get("/agents", headers=it).status_code for it in tries] == [200, 200, 421, 403]


def test_bodies_that_are_too_large_too_deep_or_no_text_are_refused(server):
    anna, typed = server.start().caller("anna"), {"Content-Type": "application/json"}
    assert anna.post(RUNS, content=(b" " * 10**6 for _ in range(31)), headers=typed).status_code == 413
    deep = ('{"inputs": {"note": %s}}' % ("[" * it + "]" * it) for it in (40, 100_000))
    for body in (*deep, '{"text": "\\ud800"}', '{"inputs": {"\\ud800": NaN}}', '{"\\ud800": 1}', '{"user": "bob"}'):
        assert anna.post(RUNS, content=body, headers=typed).status_code in (400, 422)
    assert anna.get("/runs").json()["runs"] == []


def test_one_callers_rate_is_not_anothers(server):
    anna, bob = server.start("--rate", "2").caller("anna"), server.caller("bob")
    answers = [it.get("/agents") for it in (anna, anna, anna, bob)]
    assert [it.status_code for it in answers] == [200, 200, 429, 200] and int(answers[2].headers["Retry-After"]) > 0


@pytest.fixture
def provider():
    key = ec.generate_private_key(ec.SECP256R1())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            made.asked += 1
            public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "1"}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"issuer": made.issuer, "jwks_uri": made.issuer, "keys": [public]}).encode())

    made = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    made.issuer, made.key, made.asked = f"http://127.0.0.1:{made.server_port}", key, 0
    threading.Thread(target=made.serve_forever, daemon=True).start()
    yield made
    made.shutdown()
    made.server_close()


def test_only_a_providers_own_fresh_tokens_for_this_service_count(server, provider):
    server.start("--issuer", provider.issuer, "--audience", "uzda", "--roles-claim", "realm.roles")
    good = {
        "iss": provider.issuer,
        "aud": "uzda",
        "sub": "anna",
        "exp": time.time() + 99,
        "realm": {"roles": ["operator"]},
    }

    def tried(changes, key=provider.key, algorithm="ES256", kid="1"):
        claims = {name: it for name, it in (good | changes).items() if it is not None}
        return server.bearer(jwt.encode(claims, key, algorithm, {"kid": kid})).get("/metrics").status_code

    assert (tried({}), tried({"realm": None})) == (200, 403)
    bad = [tried(it) for it in ({"aud": "mail"}, {"iss": "x"}, {"exp": 1}, {"exp": None}, {"sub": None}, {"sub": ""})]
    bad += [tried({}, ec.generate_private_key(ec.SECP256R1())), tried({}, None, "none"), tried({}, "k" * 32, "HS256")]
    assert {*bad, *(tried({}, kid=it) for it in "234")} == {401} and provider.asked < 5


def test_a_wrong_set_up_is_said_at_the_start(server):
    port = server.start().url.rpartition(":")[2]
    assert "Cannot listen" in uzda("serve", server.folder, "--port", port).stderr
    assert "Two agents" in uzda("serve", server.folder, server.folder).stderr
    assert "--audience" in uzda("serve", server.folder, "--issuer", server.url).stderr
