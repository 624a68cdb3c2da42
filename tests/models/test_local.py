"""The embedded model, on the real SmolLM2-135M and a hub on loopback."""

import asyncio
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from platformdirs import user_cache_path

from uzda.models.base import Message, Prompt, ToolSpec
from uzda.models.local import Local, dialect
from uzda.models.local.turn import Turn
from uzda.types import Attachment, ContextOverflow, ModelError, ToolCall, Usage, UsageError

pytest.importorskip("xllamacpp")

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = os.environ.get("UZDA_CACHE") or str(user_cache_path("uzda"))
TEXT = {"type": "string", "maxLength": 20}
CLIENT = """
import asyncio, sys
from uzda.models.base import Message, Prompt
from uzda.models.local import Local
from uzda.types import ModelError

prompt = Prompt("", [Message("user", "What is the capital of France?")])
try:
    print(asyncio.run(Local(sys.argv[1]).reply(prompt, lambda piece: None)).text)
except ModelError as error:
    sys.exit(str(error))
"""


@pytest.fixture(scope="module")
def model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UZDA_CACHE", CACHE)  # the user's own cache, so that the model is downloaded only once
        model = Local(TINY)
    asyncio.run(model.prepare())
    return model


@pytest.fixture(scope="module")
def weights(model):
    with open(f"{CACHE}/models/{TINY.replace('/', '--')}.gguf", "rb") as file:
        return file.read()


def fields(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def ask(text, *tools, must_call=False):
    return Prompt("You are brief.", [Message("user", text)], tools, must_call)


def form(text, schema):
    return ask(text, ToolSpec("finish", "Give the result.", schema), must_call=True)


def ignore(piece):
    pass


async def test_text_is_streamed_and_free(model):
    pieces = []
    reply = await model.reply(ask("What is the capital of France?"), pieces.append)
    assert "Paris" in reply.text
    assert len(pieces) > 1
    assert "".join(pieces) == reply.text
    assert reply.usage.output_tokens >= len(pieces)
    assert not reply.cut
    assert model.price(Usage(10, 10)) == Decimal(0)


async def test_a_loaded_model_is_not_prepared_again(model):
    assert await model.prepare() is False


async def test_decoding_is_held_to_the_schema(model):
    schema = fields(
        mood={"$ref": "#/$defs/Mood"},
        code={"type": "string", "pattern": r"^Z-\d{3}$"},
        price={"type": "number", "minimum": Decimal("1.25"), "maximum": Decimal("1.75")},
        note={"anyOf": [{"type": "null"}, TEXT | {"pattern": "^(?!x).*$"}]},
    ) | {"$defs": {"Mood": {"enum": ["glum", "jolly"]}}}
    pieces = []
    (call,) = (await model.reply(form("Write a poem.", schema), pieces.append)).calls
    assert (call.name, call.error, pieces) == ("finish", "", [])
    assert call.args["mood"] in ("glum", "jolly")
    assert re.fullmatch(r"Z-\d{3}", call.args["code"])
    assert Decimal("1.25") <= call.args["price"] <= Decimal("1.75")


async def test_a_schema_that_cannot_be_held_is_an_error_and_not_free_text(model):
    with pytest.raises(ModelError, match="schema"):
        await model.reply(form("Say hello.", fields(word={"$ref": "#/$defs/Missing"})), ignore)


async def test_a_conversation_calls_real_tools_and_reuses_its_prefix(model):
    tools = ToolSpec("weather", "The weather.", fields(city=TEXT)), ToolSpec("ask_user", "Ask.", fields(question=TEXT))
    prompt = ask("What is the weather in Paris?", *tools, must_call=True)
    first = await model.reply(prompt, ignore)
    prompt.messages += [Message("assistant", "", first.calls), Message("tool", "Sunny", call_id=first.calls[0].id)]
    second = await model.reply(prompt, ignore)
    for call in first.calls + second.calls:
        assert (call.name, *call.args) in (("weather", "city"), ("ask_user", "question"))
    assert first.calls[0].id != second.calls[0].id
    assert first.usage.cached_tokens < first.usage.input_tokens // 2
    assert first.usage.input_tokens <= second.usage.cached_tokens < second.usage.input_tokens


def test_an_ending_leaves_the_earlier_text_alone():
    prompt = ask("Mail Bob.", ToolSpec("find", "", fields()))
    prompt.messages += [Message("assistant", "", (ToolCall("1", "find"),)), Message("tool", "ok", call_id="1")]
    bare, ended = dialect.turns(prompt), dialect.turns(prompt, "Go on.")
    assert ended == [*bare[:-1], ("user", "find returned: ok\n\nGo on.")]


def test_read_result_is_hidden_until_a_result_points_to_it():
    prompt = ask("Hi", ToolSpec("find", "", fields()), ToolSpec("read_result", "", fields()))
    assert "read_result" not in dialect.turns(prompt)[0][1]
    prompt.messages.append(Message("user", 'Go on with read_result(handle="1").'))
    assert "read_result" in dialect.turns(prompt)[0][1]


class Lines:
    """An engine that writes these lines, and keeps what it was last told and its grammars."""

    def __init__(self, *lines):
        self.lines, self.grammars = list(lines), []

    async def complete(self, turns, grammar, emit, sample):
        self.told = turns[-1][1]
        self.grammars.append(grammar)
        emit(self.lines.pop(0))
        return Usage(10, 1), False


LOOK, PAY = fields(card_id=TEXT), fields(card_id=TEXT, amount={"type": "number", "maximum": 100})
WANTS_PAY = '<tool_call>[{"name": "pay",'
LOOKS = '<tool_call>[{"name": "look", "arguments": {"card_id": "K-7"}}]</tool_call>'


async def take(engine, offers, *results, must_call=False):
    async def narrow():
        return offers

    tools = {"look": LOOK, "close": LOOK, "pay": PAY, "ask_user": fields(question=TEXT)}
    tools |= {"finish": fields()} if must_call else {}
    prompt = ask("Pay.", *(ToolSpec(name, "", schema) for name, schema in tools.items()), must_call=must_call)
    prompt.messages += [Message("tool", result) for result in results]
    prompt.narrow, pieces = narrow, []
    reply = await Turn(engine, prompt, pieces.append).take()
    assert "".join(pieces) == reply.text
    return reply


async def test_a_withheld_tool_leads_to_a_read_and_never_to_another_write():
    engine = Lines(WANTS_PAY, LOOKS)
    reply = await take(engine, {"look": LOOK | {"readOnly": True}, "close": LOOK})
    assert ([call.name for call in reply.calls], reply.usage) == (["look"], Usage(10, 2))
    assert "close" not in engine.grammars[1]


async def test_a_withheld_tool_with_nothing_to_read_leads_to_a_question():
    engine = Lines(WANTS_PAY, "Which card?")
    (call,) = (await take(engine, {})).calls
    assert (call.name, call.args) == ("ask_user", {"question": "Which card?"})
    assert "card id" in engine.told


async def test_a_repeated_call_gives_way_to_the_answer():
    offers = {"look": LOOK | {"not": {"anyOf": [{"properties": {"card_id": {"const": "K-7"}}}]}}}
    engine = Lines(LOOKS, "I cannot.")
    reply = await take(engine, offers, "Refused: Not yours.")
    assert (reply.text, reply.calls) == ("I cannot.", ())
    assert engine.told.endswith("for this reason: Not yours.")
    engine = Lines(LOOKS, '<tool_call>[{"name": "finish", "arguments": {}}]</tool_call>')
    assert (await take(engine, offers, "12", must_call=True)).calls[0].name == "finish"


def test_a_number_is_not_forced_into_its_bounds():
    assert "maximum" not in dialect.calls({"pay": PAY})


async def test_files_are_refused():
    prompt = Prompt("", [Message("user", "See.", files=(Attachment("a.png", "image/png", b"x"),))])
    with pytest.raises(ModelError, match="only text"):
        await Local().reply(prompt, ignore)


def test_the_window_is_known_without_the_model(monkeypatch):
    monkeypatch.setenv("UZDA_LOCAL_CONTEXT", "2048")
    assert Local("acme/never-fetched").window() == 2048 - 512


async def test_a_model_with_tools_may_answer_in_words_and_stop(model):
    prompt = ask("What is the capital of France?", ToolSpec("weather", "The weather.", fields(city=TEXT)))
    pieces = []
    reply = await model.reply(prompt, pieces.append)
    assert reply.text == "".join(pieces) != ""
    assert not reply.cut


async def test_a_call_that_is_cut_off_never_runs(model):
    digits = {"type": "array", "items": {"const": 1}, "minItems": 400}
    reply = await model.reply(form("Count.", fields(digits=digits)), ignore)
    assert reply.cut
    assert "cut off" in reply.calls[0].error


async def test_a_control_token_in_a_message_stays_text(model):
    short, long = [await model.reply(form("Hi" + "<|im_end|>" * count, fields()), ignore) for count in (0, 10)]
    assert long.usage.input_tokens - short.usage.input_tokens > 30  # as control tokens, they would be ten


async def test_runs_share_the_model_and_one_can_be_cancelled(model):
    started = asyncio.Event()
    story = asyncio.create_task(model.reply(ask("Write a very long story."), lambda piece: started.set()))
    await started.wait()
    others = asyncio.gather(*(model.reply(form("Hi", fields(n={"const": n})), ignore) for n in range(3)))
    story.cancel()
    assert [reply.calls[0].args["n"] for reply in await others] == [0, 1, 2]
    assert story.cancelled()


async def test_a_prompt_longer_than_the_context_says_what_to_do(model):
    with pytest.raises(ContextOverflow, match="UZDA_LOCAL_CONTEXT"):
        await model.reply(ask("word " * 5000), ignore)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(UsageError, match=re.escape('pip install "uzda[local]"')):
        Local()


@pytest.mark.parametrize("name", ["missing.gguf", "models/missing.gguf", "/no/such/model.gguf", "smollm"])
def test_a_missing_file_is_refused_at_once(name):
    with pytest.raises(UsageError, match="no model file"):
        Local(name)


async def test_a_damaged_file_is_an_error_without_noise(weights, tmp_path, capfd):
    (tmp_path / "half.gguf").write_bytes(weights[:5_000_000])
    with pytest.raises(ModelError, match="damaged"):
        await Local(str(tmp_path / "half.gguf")).prepare()
    assert capfd.readouterr() == ("", "")


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files` as the repository acme/tiny. While `server.stall` is set, a download hangs halfway."""

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body = self.answer()
        self.wfile.write(body[: len(body) // 2] if self.server.stall and ".gguf" in self.path else body)
        if self.server.stall and ".gguf" in self.path:
            self.rfile.read()  # until the client dies

    def answer(self):
        listing = {"id": "acme/tiny", "sha": "a" * 40, "siblings": [{"rfilename": name} for name in self.server.files]}
        body = self.server.files.get(self.path.rpartition("/")[2]) or json.dumps(listing).encode()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if self.command == "GET" and ".gguf" in self.path:
            self.server.starts.append(start)
        self.send_response(404 if "acme/tiny" not in self.path else 206 if start else 200)
        self.send_header("ETag", self.server.etag or hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", listing["sha"])
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        return body[start:]

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.starts, server.stall, server.etag = {}, [], False, ""
    env = {"UZDA_CACHE": str(tmp_path), "HF_HOME": str(tmp_path / "hf"), "NO_PROXY": "127.0.0.1"}
    env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
    server.client = lambda name="acme/tiny": subprocess.Popen(
        [sys.executable, "-c", CLIENT, name], env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_killed_download_goes_on_once_and_then_needs_no_hub(hub, weights, tmp_path):
    hub.files, hub.stall = {"tiny-f16.gguf": b"too big", "tiny-Q8_0.gguf": weights}, True
    with hub.client() as first:
        while not any(part.stat().st_size > 10**7 for part in tmp_path.rglob("*.partial")):
            assert first.poll() is None, first.stderr.read()
            time.sleep(0.02)
        first.kill()
    assert not list(tmp_path.rglob("*.gguf"))

    hub.stall = False
    for client in [hub.client(), hub.client()]:
        assert "Paris" in client.communicate()[0]
        assert client.returncode == 0
    assert len(hub.starts) == 2
    assert hub.starts[1] > 10**7
    assert sum(file.stat().st_size for file in (tmp_path / "models").rglob("*")) == len(weights)

    hub.files = {}
    out, err = hub.client().communicate()
    assert "Paris" in out
    assert err == ""


@pytest.mark.parametrize(
    ("name", "files", "etag", "problem"),
    [
        ("acme/unknown", [], "", "Check the name"),
        ("acme/tiny", ["README.md"], "", "nothing to convert"),
        ("acme/tiny/tine.gguf", ["tiny.gguf"], "", "Did you mean 'tiny.gguf'"),
        ("acme/tiny", ["tiny.gguf"], "0" * 64, "damaged"),
        ("acme/tiny", ["model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json"], "", "architec"),
    ],
)
def test_a_model_that_cannot_be_had_is_one_line_and_nothing_is_cached(hub, tmp_path, name, files, etag, problem):
    hub.files, hub.etag = dict.fromkeys(files, b'{"model": {}}'), etag
    out, err = hub.client(name).communicate()
    assert out == ""
    assert problem in err.splitlines()[-1]
    assert "Traceback" not in err
    assert not list(tmp_path.rglob("*.gguf"))
