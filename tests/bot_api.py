"""A mock of Telegram's Bot API, with its limits and its way of confirming updates."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler

from support import MockServer, eventually

TOKEN, BOT = "77:mock-token_Of-A-Bot", 77


class BotApi(MockServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.closing = f"http://127.0.0.1:{self.server_port}", threading.Event()
        self.updates, self.sent, self.calls, self.faults, self.confirmed = [], [], [], [], 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def push(self, **update):
        self.updates.append({"update_id": len(self.updates) + 1, **update})

    def write(self, sender, text, **more):
        self.push(message={"from": {"id": sender}, "chat": {"id": sender, "type": "private"}, "text": text} | more)

    def press(self, sender, message, label):
        (button,) = (it for it in message["reply_markup"]["inline_keyboard"][0] if it["text"] == label)
        id = str(len(self.updates))
        self.push(
            callback_query={"id": id, "from": {"id": sender}, "message": message, "data": button["callback_data"]}
        )
        return eventually(lambda: [it for _, it in self.calls if it.get("callback_query_id") == id])[0]["text"]

    def chat(self, id, count=0):
        def there():
            return [it for it in self.sent if str(it["chat"]["id"]) == str(id)]

        eventually(lambda: len(there()) >= count)
        return there()

    def texts(self, id, count=0):
        return [it["text"] for it in self.chat(id, count)]

    def answer(self, method, fields):
        self.calls.append((method, fields))
        if method == "getUpdates":
            self.confirmed, until = max(self.confirmed, fields["offset"] - 1), time.monotonic() + 0.5
            while not self.updates[self.confirmed :] and time.monotonic() < until:
                time.sleep(0.01)
            return 200, self.updates[self.confirmed :]
        if method != "sendMessage":
            return 200, {"file_path": "documents/1.txt"} if method == "getFile" else True
        if self.faults:
            return self.faults.pop(0), None
        buttons = fields.get("reply_markup", {}).get("inline_keyboard", [[]])[0]
        too_long = len(fields["text"].encode("utf-16-le")) > 8192 or any(
            len(it["callback_data"]) > 64 for it in buttons
        )
        if too_long or not fields["text"].strip():
            return 400, None
        self.sent.append(
            fields | {"message_id": len(self.sent) + 1, "from": {"id": BOT}, "chat": {"id": fields["chat_id"]}}
        )
        return 200, self.sent[-1]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        _, bot, method = self.path.split("/")
        fields = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, result = self.server.answer(method, fields) if bot == f"bot{TOKEN}" else (401, None)
        fault = {"description": f"Error {status}"} | ({"parameters": {"retry_after": 1}} if status == 429 else {})
        self._reply(status, json.dumps({"ok": status == 200} | ({"result": result} if status == 200 else fault)))

    def do_GET(self):
        self._reply(200 if self.path == f"/file/bot{TOKEN}/documents/1.txt" else 404, "An invoice.")

    def _reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
