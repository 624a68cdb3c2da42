"""A web server on loopback, for the toolkits that speak HTTP."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        reply = self.server.routes.get(self.path.partition("?")[0], self.server.otherwise)
        if not (reply := reply(self) if callable(reply) else reply):
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        for piece in [body] if isinstance(body, bytes) else body:
            self.wfile.write(piece)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """`routes` maps a path to (status, headers, bytes or pieces), or to a function of the request. None hangs up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.routes, server.requests, server.otherwise = {}, [], (404, {}, b"")
        closing = threading.Event()
        server.hang = lambda request: closing.wait(30) and None
        server.handle_error = lambda *_: None  # clients hang up on purpose
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            closing.set()
            server.shutdown()
