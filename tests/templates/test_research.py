"""What the researcher's cases cannot show: the online sources, here on loopback, and the saved file."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import pytest
from support import MockServer

from uzda import Agent
from uzda.cli.starting import TEMPLATES
from uzda.testing import ScriptedModel, call

QUESTION, PAGE, PAPER = "What does wet moss weigh?", "Wet moss weighs 1,200 grams.", "We find moss weighs 1200 grams."


class Internet(BaseHTTPRequestHandler):
    def do_GET(self):
        url, home = urlsplit(self.path), f"http://{self.headers['Host']}"
        self.server.asked[url.path] = parse_qs(url.query)
        entry = f'<entry><title>Moss</title><link href="{home}/abs/1" rel="alternate"/></entry>'
        kind, body = {
            "/search": (
                "application/json",
                json.dumps({"results": [{"url": f"{home}/{it}"} for it in ("moss", "gone")]}),
            ),
            "/api/query": ("application/atom+xml", f'<feed xmlns="http://www.w3.org/2005/Atom">{entry}</feed>'),
            "/moss": ("text/html", f"<h1>Moss</h1><p>{PAGE}</p>"),
            "/abs/1": ("text/html", f"<p>{'It is green. ' * 60}{PAPER}</p>"),
        }.get(url.path, ("text/plain", ""))
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def online(tmp_path, monkeypatch):
    folder = shutil.copytree(TEMPLATES / "research", tmp_path / "research")
    with MockServer(("127.0.0.1", 0), Internet) as server:
        server.closing, server.asked, host = threading.Event(), {}, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SEARXNG_URL", f"http://{host}")
        for path in (folder / "agent.yaml", folder / "sources.py"):
            text = path.read_text().replace("\n#>", "\n").replace("web: {", "web: {private: [127.0.0.1], ")
            path.write_text(text.replace("https://export", "export").replace("export.arxiv.org", f"http://{host}"))
        yield folder, server.asked


async def test_arxiv_and_the_web_are_read_and_cited_and_a_dead_link_is_named(online):
    folder, asked = online
    quotes = [call("finish", quote=it) for it in (PAGE, PAPER)]
    model = ScriptedModel(call("finish", questions=[QUESTION]), *quotes, "1200 grams.")
    output = (await Agent.load(folder, model=model).run(QUESTION)).output

    [report] = [it.read_text() for it in (folder / "reports").iterdir()]
    assert output.startswith(report)
    for part in ("1200 grams. [1] [2]", f"> {PAGE} [1]", f"> {PAPER} [2]", "/abs/1", "/gone was not read"):
        assert part in report
    assert asked["/search"] == {"q": [QUESTION], "format": ["json"]}
    assert "all:moss OR all:weigh" in asked["/api/query"]["search_query"][0]
