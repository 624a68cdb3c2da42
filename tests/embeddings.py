"""A server of embeddings on loopback, whose vectors count words."""

import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler

from support import MockServer


class Embeddings(MockServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.refuses, self.closing = [], None, threading.Event()
        self.setting = {"name": "openai:small", "url": f"http://127.0.0.1:{self.server_port}/v1"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"path": self.path})
        texts = request["input"] if isinstance(request["input"], list) else [request["input"]]
        rows = [
            {"index": i, "embedding": [sum(zlib.crc32(w.encode()) % 16 == k for w in text.split()) for k in range(16)]}
            for i, text in enumerate(texts)
        ]
        self.send_response(400 if any(self.server.refuses and self.server.refuses in it for it in texts) else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": rows[::-1]}).encode())

    def log_message(self, *_):
        pass
