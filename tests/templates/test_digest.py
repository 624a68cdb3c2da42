"""What the digest's cases cannot show: real HTTP to a feed and to a mock of Telegram, and several runs."""

import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import uzda

from uzda import Agent
from uzda.testing import ScriptedModel

CHANNEL = "@example_digest"


@pytest.fixture
def digest(tmp_path, bot):
    uzda("new", "digest", folder := tmp_path / "digest")
    text = (contract := folder / "agent.yaml").read_text().replace("\ntelegram:\n", f"\ntelegram:\n  url: {bot.url}\n")
    assert bot.url in text
    contract.write_text(text.replace("- web:", "- web: {private: [127.0.0.1]}"))
    return folder


def editor(digest):
    return Agent.load(digest, model=ScriptedModel("It happened.", repeat=True))


async def approved(agent, draft):
    return await agent.approve(draft.requests[0].id, by="e-1", roles=["editor"])


async def test_of_two_drafts_only_the_first_to_be_approved_goes_out(digest, bot):
    agent = editor(digest)
    first, second = [await agent.run("Draft it.", untrusted=True) for _ in range(2)]
    assert not bot.sent
    assert "This was published" in (await approved(agent, first)).output
    assert "repeats a story" in (await approved(agent, second)).output
    assert "nothing new" in (await agent.run("Draft it.")).output
    (post,) = bot.texts(CHANNEL)
    assert post.count("https://") == 3


async def test_a_post_with_no_clear_answer_is_not_sent_again(digest, bot):
    agent, bot.faults = editor(digest), [502]
    (doubt,) = (await approved(agent, await agent.run("Draft it."))).requests
    assert doubt.kind == "doubt" and "This was published" in (await agent.answer(doubt.id, "done")).output
    assert "nothing new" in (await agent.run("Draft it.")).output and len(bot.calls) == 1


async def test_the_newest_five_of_a_served_feed_are_taken(digest):
    entries = "".join(
        f'<entry><title>Day {age}</title><link href="https://news.example/{age}"/>'
        f"<updated>{(datetime.now(UTC) - timedelta(age)).isoformat()}</updated></entry>"
        for age in (6, 5, 4, 3, 2, 1)
    )
    (digest / "feeds/atom.xml").write_text(f'<feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=digest / "feeds")) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        (digest / "feeds.txt").write_text(f"feeds/town.xml\nhttp://127.0.0.1:{site.server_port}/atom.xml\n")
        draft = await editor(digest).run("Draft it.", untrusted=True)
        site.shutdown()
    post = draft.requests[0].args["text"]
    assert [it for it in post.splitlines() if it.startswith("Day")] == [f"Day {age}" for age in range(1, 6)]
