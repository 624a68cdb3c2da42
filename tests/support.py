"""What many tests share: a shop, a Chat Completions server on loopback, and the command line."""

import json
import os
import subprocess
import sys
import textwrap
import threading
import time
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from uzda import Agent, ToolError, tool
from uzda.testing import ScriptedModel
from uzda.types import ToolCall

UZDA = [sys.executable, "-m", "uzda"]
REFUND_RULES = [
    {"when": "order.customer != user", "level": "deny", "why": "Not this customer's order."},
    {"when": "args.amount > order.total", "level": "deny", "why": "Only {order.total} was paid."},
    {"when": "args.amount <= 50", "level": "act"},
    {"level": "propose", "by": "manager"},
]


def agent(*script, repeat=False, **fields):
    """An agent on a scripted model, which it keeps as `.model`."""
    model = ScriptedModel(*script, repeat=repeat)
    made = Agent(**{"name": "clerk", "role": "Clerk.", "goal": "Help.", "model": model} | fields)
    made.model = model
    return made


def afresh(script, *words):
    """Runs a script that forks. A fork of pytest's process may inherit a lock that some thread held, and hang."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ran = subprocess.run([sys.executable, script, *words], env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def told(agent):
    """The results of calls in the last prompt that the model was sent."""
    return [message.text for message in agent.model.prompts[-1].messages if message.role == "tool"]


def events(result, kind):
    return [event for event in result.events if event.kind == kind]


class Shop:
    def __init__(self):
        self.orders = {"A-17": {"customer": "c-1", "total": 120.10}, "B-2": {"customer": "c-2", "total": 30}}
        self.paid = []

        @tool(effect="read", trusted=True)
        def get_order(order_id: str) -> dict:
            """Look up one order."""
            if order_id not in self.orders:
                raise ToolError(f"No order {order_id}.")
            return self.orders[order_id]

        @tool(effect="critical", trusted=True)
        def refund(order_id: str, amount: Decimal) -> str:
            self.paid.append((order_id, amount))
            return f"Sent {amount}."

        self.tools = [get_order, refund]

    def agent(self, *script, rules=REFUND_RULES, **fields):
        contract = {
            "tools": self.tools,
            "let": {"order": "get_order(args.order_id)"},
            "authority": {"get_order": "analyse", "refund": rules},
        }
        return agent(*script, **contract | fields)


def write(folder, **files):
    """Writes files, named with `_` for the dot, and returns the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(textwrap.dedent(text).lstrip("\n"))
    return folder


def uzda(*words, **options):
    done = subprocess.run([*UZDA, *map(str, words)], capture_output=True, text=True, timeout=60, **options)
    assert "Traceback" not in done.stderr, done.stderr
    done.json = json.loads(done.stdout) if "--json" in words and done.stdout else None
    return done


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}]}


def tc(index=0, id=None, name=None, args=None):
    return delta(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": args}}])


def fin(reason):
    return {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}


def sse(*chunks, end=b"data: [DONE]\n\n"):
    return b"".join(b"data: %s\n\n" % json.dumps(chunk, ensure_ascii=False).encode() for chunk in chunks) + end


class MockServer(ThreadingHTTPServer):
    closing: threading.Event

    def handle_error(self, request, client_address):
        """Clients hang up or are killed on purpose."""

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


class ModelServer(MockServer):
    """Plays `script`: text, a call, raw bytes, a list of byte pieces, (status, body, headers), or a function."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests, self.headers = [], [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def hang(self, request):
        self.closing.wait(30)
        return "Too late."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        line = self.server.script.pop(0) if _answers_every_call(request["messages"]) else (400, b"unanswered call", {})
        line = line(request) if callable(line) else line
        usage = {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
        if isinstance(line, str):
            line = sse(*(delta(content=word) for word in line.partition(" ")), fin("stop"), usage)
        elif isinstance(line, ToolCall):
            id = f"c{len(self.server.requests)}"
            line = sse(tc(0, id, line.name, json.dumps(line.args, default=float)), fin("tool_calls"), usage)
        status, body, headers = line if isinstance(line, tuple) else (200, line, {"Content-Type": "text/event-stream"})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in body if isinstance(body, list) else [body]:
            self.wfile.write(piece)
            time.sleep(0.002)

    def log_message(self, *_):
        pass


def _answers_every_call(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            if not waiting or waiting.pop(0) != message["tool_call_id"]:
                return False
        elif waiting:
            return False
        else:
            waiting = [call["id"] for call in message.get("tool_calls", ())]
    return not waiting
