import itertools
import json
import time
from base64 import b64encode
from decimal import Decimal
from urllib.parse import quote

import pytest
from loopback import serving
from support import agent, events, told

from uzda import ContractError
from uzda.testing import call

JSON = {"Content-Type": "application/json"}
TOKEN, KEY = "tok-3f9a1c77", "key/7b+21 e0"
SPEC = """
openapi: 3.0.3
paths:
  /orders/{id}:
    parameters: [{$ref: '#/components/parameters/Id'}]
    get:
      operationId: getOrder
      parameters:
        - {name: tags, in: query, schema: {type: array, items: {enum: [no, 2026-01-01]}}}
        - {name: 'ids[]', in: query, explode: false, schema: {type: array}}
        - {name: filter, in: query, style: deepObject, schema: {type: object}}
        - {name: more, in: query, schema: {type: object}}
        - {name: X-Trace, in: header, schema: {type: string}}
        - {name: api_key, in: query, required: true, schema: {type: string}}
        - {name: authorization, in: header, schema: {type: string}}
    put:
      operationId: putOrder
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Order'}}}
  /notes:
    post:
      requestBody:
        content: {application/x-www-form-urlencoded: {schema: {properties: {text: {type: string}}}}}
  /batch:
    post:
      operationId: batch
      requestBody: {content: {application/json: {schema: {type: array}}}}
  /files:
    post: {operationId: upload, requestBody: {content: {multipart/form-data: {}}}}
components:
  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}}
  schemas:
    Order:
      type: object
      required: [id, total]
      properties:
        id: {type: string, readOnly: true}
        total: {type: number, minimum: 0, exclusiveMinimum: true, multipleOf: 0.01}
        note: {type: string, nullable: true}
        parent: {nullable: true, allOf: [{$ref: '#/components/schemas/Order'}]}
"""
GET, PUT = call("crm_getOrder", id="7"), call("crm_putOrder", id="7", total=1)


@pytest.fixture
def api(tmp_path, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", TOKEN)
    monkeypatch.setenv("CRM_KEY", KEY)
    with serving() as server:

        def load(*script, spec=SPEC, file="crm.yaml", authority=None, declare=None, **settings):
            (tmp_path / file).write_text(spec)
            crm = {"name": "crm", "spec": str(tmp_path / file), "url": f"{server.url}/v1/"}
            crm |= {"headers": {"Authorization": "Bearer ${CRM_TOKEN}"}, "query": {"api_key": "${CRM_KEY}"}}
            tools = [{"openapi": crm | settings, "declare": declare or {}}]
            return agent(*script, "Done.", tools=tools, authority=authority or {"*": "act"})

        def ask(step, **settings):
            server.result = (clerk := load(step, **settings)).run_sync("Go.")
            return next(iter(told(clerk)), None)

        server.load, server.ask, server.otherwise = load, ask, (200, JSON, b"{}")
        yield server


def offered(clerk):
    clerk.run_sync("Go.")
    return {it.name: it for it in clerk.model.prompts[0].tools if it.name.startswith("crm_")}


def test_operations_become_tools_and_one_that_cannot_is_reported(api, caplog):
    assert list(offered(api.load())) == ["crm_getOrder", "crm_putOrder", "crm_post_notes", "crm_batch"]
    assert "upload cannot be a tool" in caplog.text
    assert list(offered(api.load(operations=["*Order"]))) == ["crm_getOrder", "crm_putOrder"]


def test_parameters_go_to_their_places_with_the_credentials(api):
    args = {"tags": ["no", "2026-01-01"], "ids": [1, 2], "filter": {"paid": True}, "X-Trace": "t"}
    api.ask(call("crm_getOrder", id="я 1", **args))
    (request,) = api.requests
    query = f"tags=no&tags=2026-01-01&ids%5B%5D=1%2C2&filter%5Bpaid%5D=true&api_key={quote(KEY, safe='')}"
    assert request.path == f"/v1/orders/%D1%8F%201?{query}"
    assert (request.headers["X-Trace"], request.headers["Authorization"]) == ("t", f"Bearer {TOKEN}")


def test_bodies_are_sent_and_numbers_stay_exact(api):
    api.otherwise = lambda request: (200, JSON, request.body)
    body = '{"total":12345678901234567.10,"note":null,"parent":{"total":0.07,"parent":null}}'
    assert api.ask(call("crm_putOrder", id="7", **json.loads(body, parse_float=Decimal))) == body
    assert api.ask(call("crm_post_notes", text="a&b=я")) == "text=a%26b%3D%D1%8F"
    assert api.ask(call("crm_batch", body=[1])) == "[1]"
    assert len({it.headers["Idempotency-Key"] for it in api.requests}) == 3


@pytest.mark.parametrize(
    "step",
    [
        *(call("crm_getOrder", id=it) for it in ("", "..", "..;", "../x", "a\\b", "7?x=1", "7#", "%252e%252e", "\r\n")),
        *(call("crm_getOrder", id="7", more={it: "x"}) for it in ("API_KEY", "api.key[]", "tags", "_method")),
        call("crm_getOrder", id="7", more={"[tags]": "x"}),
        call("crm_getOrder", id="7", **{"X-Trace": "a\r\nAuthorization: mine"}),
        call("crm_getOrder", id="7", **{"X-Trace": " admin"}),
        call("crm_getOrder", id="7", ids=["1,7"]),
        call("crm_getOrder", id="7", api_key="mine"),
        call("crm_getOrder", id="7", authorization="mine"),
        call("crm_putOrder", id="7", total=0),
        call("crm_putOrder", id="7", total=1, parent={"total": "x"}),
    ],
)
def test_a_value_that_would_escape_override_or_misfit_sends_nothing(api, step):
    assert api.ask(step) and api.result.status == "done"
    assert not api.requests


@pytest.mark.parametrize("status", [200, 401, 500])
@pytest.mark.parametrize("step", [GET, PUT])
def test_echoed_credentials_reach_neither_the_model_nor_the_journal(api, store, status, step):
    def echo(request):
        escaped = "".join(f"\\u{ord(it):04x}" for it in TOKEN)
        return status, JSON, f'{{"{TOKEN}": ["{escaped}", "{KEY}", "{request.path}"]}}'.encode()

    api.otherwise = echo
    api.ask(step)
    kept = repr(api.result.events).encode() + b"".join(it.read_bytes() for it in store.rglob("*") if it.is_file())
    assert b"${CRM_TOKEN}" in kept and b"3f9a1c77" not in kept and b"21 e0" not in kept and b"21%20e0" not in kept


def test_a_basic_password_is_hidden_and_a_public_value_is_not(api):
    api.otherwise = 200, {}, b"ann:hunter22 2026-01-01"
    headers = {"Authorization": f"Basic {b64encode(b'ann:hunter22').decode()}", "Version": "2026-01-01"}
    assert api.ask(GET, headers=headers, public="Version") == "ann:[hidden] 2026-01-01"


@pytest.mark.parametrize("step", [GET, PUT])
def test_a_redirect_is_followed_only_within_the_origin(api, step):
    with serving() as other:
        api.routes = {"/v1/orders/7": (307, {"Location": "/new"}, b""), "/new": (307, {"Location": other.url}, b"")}
        api.ask(step)
        assert api.requests[1].path == f"/new?api_key={quote(KEY, safe='')}"
        assert "another origin" in repr(api.result.events) and not other.requests


def test_a_write_is_critical_until_declared_otherwise(api):
    assert api.load(GET, PUT).run_sync("Go.").requests[0].why.endswith("crm_putOrder is critical.")


def test_a_4xx_or_no_connection_means_that_nothing_happened(api):
    api.otherwise = 422, JSON, b'{"error": "too much"}'
    assert "too much" in api.ask(PUT) and not events(api.result, "doubted")
    api.shutdown()
    api.socket.close()
    assert "cannot be reached" in api.ask(PUT) and api.result.status == "done"


@pytest.mark.parametrize("reply", [(503, {}, b""), None, "hang", (200, {"Content-Length": "9"}, b"{"), (302, {}, b"")])
def test_an_unclear_answer_leaves_a_write_in_doubt_and_fails_a_read(api, reply):
    api.otherwise = api.hang if reply == "hang" else reply
    timeout = 0.5 if reply == "hang" else 30
    api.ask(PUT, timeout=timeout)
    assert [it.kind for it in api.result.requests] == ["doubt"] and len(api.requests) == 1
    assert "3f9a1c77" not in repr(api.result.events) and "api_key=" not in repr(api.result.events)
    assert api.ask(GET, timeout=timeout) and api.result.status == "done"


async def test_a_repeat_has_the_same_idempotency_key(api):
    api.otherwise = 503, {}, b""
    clerk = api.load(PUT)
    await clerk.approve((await clerk.run("Go.")).requests[0].id, by="operator")
    first, second = (it.headers["Idempotency-Key"] for it in api.requests)
    assert first == second


@pytest.mark.parametrize(("body", "why"), [(itertools.repeat(b"1" * 99999), "over the limit"), (b"\xff\0", "binary")])
def test_a_reply_that_cannot_be_read_fails_a_read_but_does_not_deny_a_write(api, body, why):
    api.otherwise = 200, {}, body
    assert why in api.ask(GET)
    assert json.loads(api.ask(PUT))["status"] == 200


def test_openapi_3_1_in_json_with_names_that_clash(api):
    parameter = {"name": "q", "in": "query", "schema": {"type": ["integer", "null"], "exclusiveMinimum": 1}}
    paths = {f"/{id}": {"head": {"operationId": id, "parameters": [parameter]}} for id in ("a.b", "a_b")}
    spec = {"spec": json.dumps({"openapi": "3.1.0", "paths": paths}), "file": "crm.json"}
    first, _ = offered(api.load(**spec))
    assert api.ask(call(first, q=2), **spec) == '{"status":200}'
    assert "minimum" in api.ask(call(first, q=1), **spec)


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"spec": "swagger: '2.0'"}, "not OpenAPI 3"),
        ({"spec": "a: ["}, "not valid YAML"),
        ({"spec": "[" * 5000}, "Cannot read"),
        ({"spec": "openapi: 3.1.0\npaths: [1]"}, "malformed"),
        ({"spec": "- &a0 [1]\n" + "".join(f"- &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))}, "over the limit"),
        ({"spec": SPEC.replace("#/components/parameters", "other.yaml#"), "operations": "getOrder"}, "inside the file"),
        ({"operations": "getOrdr"}, "getOrder"),
        ({"operations": "upload"}, "only JSON and forms"),
        ({"url": "https://me:${CRM_TOKEN}@crm.test"}, "with no credentials"),
        ({"headers": {"A": "${CRM_TOKEN}\nb"}}, "does not allow"),
    ],
)
def test_a_bad_setting_or_spec_fails_at_load(api, settings, error):
    with pytest.raises(ContractError, match=error) as caught:
        api.load(**settings)
    assert TOKEN not in str(caught.value)


def test_a_schema_that_is_only_a_loop_does_no_harm(api):
    loop = "    Loop: {allOf: [{$ref: '#/components/schemas/Loop'}]}\n"
    spec = SPEC.replace("{type: string, nullable: true}", "{$ref: '#/components/schemas/Loop'}") + loop
    assert api.ask(call("crm_putOrder", id="7", total=1, note="x"), spec=spec) == "{}"


@pytest.mark.parametrize("reply", [None, (500, {}, b"overloaded")])
def test_the_declared_effect_decides_and_not_the_method(api, reply):
    api.otherwise = reply
    api.ask(GET, declare={"getOrder": {"effect": "write"}})
    assert [it.kind for it in api.result.requests] == ["doubt"] and len(api.requests) == 1
    for how in ({"declare": {"batch": {"effect": "read"}}}, {"authority": {"crm_batch": "analyse"}}):
        assert ("overloaded" if reply else "broke") in api.ask(call("crm_batch"), **how)


def test_a_declared_timeout_lengthens_a_call(api):
    api.otherwise = lambda _: time.sleep(0.3) or (200, JSON, b"[1]")
    assert api.ask(GET, timeout=0.1, declare={"getOrder": {"timeout": 30}}) == "[1]"


def test_a_path_value_cannot_reach_another_operation(api):
    paths = {it: {"get": {}} for it in ("/orders/export/", "/orders/{id}:purge", "/{kind}/{id}", "/users/me")}
    paths["/orders/{id}"] = {"get": {"operationId": "getOrder"}}
    settings = {"spec": json.dumps({"openapi": "3.1.0", "paths": paths}), "operations": "getOrder"}
    for id in ("export", "Export", "%65xport", "export;a", "export ", "7:purge"):
        assert "another operation" in api.ask(call("crm_getOrder", id=id), **settings)
    assert not api.requests
    assert [api.ask(call("crm_getOrder", id=it), **settings) for it in ("exports", "me")] == ["{}", "{}"]


def test_a_credential_in_the_url_or_inside_a_header_is_hidden(api, monkeypatch):
    monkeypatch.setenv("VERSION", "2026-01-01")
    api.otherwise = 404, {}, f"{TOKEN} {KEY} 2026-01-01".encode()
    headers = {"X-Key": "app:${CRM_KEY}", "Version": "${VERSION}"}
    said = api.ask(GET, url=api.url + "/bot${CRM_TOKEN}", headers=headers, query={"api_key": "k"}, public="Version")
    assert "${CRM_TOKEN} ${CRM_KEY} 2026-01-01" in said


def test_the_defaults_that_are_judged_are_sent_and_a_patch_has_none(api):
    mode = {"$ref": "#/components/schemas/Mode"}
    query = [{"name": "mode", "in": "query", "schema": {"nullable": True, "allOf": [mode]}}]
    body = {"content": {"application/json": {"schema": {"allOf": [{"properties": {"kind": mode, "note": {}}}]}}}}
    paths = {"/a": {it: {"parameters": query, "requestBody": body} for it in ("post", "patch")}}
    schemas = {"Mode": {"type": "string", "default": "hard"}}
    settings = {"spec": json.dumps({"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}})}
    api.ask(call("crm_post_a"), authority={"crm_post_a": [{"when": "args.mode != 'hard'", "level": "act"}]}, **settings)
    assert "cannot be null" in api.ask(call("crm_post_a", mode=None), **settings) and not api.requests
    api.ask(call("crm_post_a"), query={}, **settings)
    assert (api.requests[0].path, api.requests[0].body) == ("/v1/a?mode=hard", b'{"kind":"hard"}')
    api.ask(call("crm_patch_a", note="x"), **settings)
    assert api.requests[1].body == b'{"note":"x"}'


def test_a_write_answered_with_304_is_in_doubt(api):
    api.otherwise = 304, {}, b""
    assert api.ask(GET) == '{"status":304}'
    api.ask(PUT)
    assert [it.kind for it in api.result.requests] == ["doubt"]
