import asyncio
import socket
import threading
from contextlib import suppress

import pytest
from support import agent

from uzda import tool
from uzda.testing import call


@pytest.fixture
def flaky(cluster, backend):
    """The database behind a proxy, which hangs up in place of its reply to every third commit."""
    listener, commits = socket.create_server(("127.0.0.1", 0)), []

    def pump(source, target, doomed, upwards):
        with suppress(OSError), source, target:
            while data := source.recv(65536):
                if not upwards and doomed.is_set():
                    return target.shutdown(socket.SHUT_RDWR)
                if upwards and data.endswith(b"COMMIT\0") and (commits.append(1) or len(commits) % 3 == 0):
                    doomed.set()
                target.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                near, far, doomed = listener.accept()[0], socket.socket(socket.AF_UNIX), threading.Event()
                far.connect(f"{cluster.folder}/.s.PGSQL.5432")
                for ends in ((near, far, doomed, True), (far, near, doomed, False)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    with listener:
        yield f"{backend.partition('?')[0]}?host=127.0.0.1&port={listener.getsockname()[1]}&sslmode=disable"


async def test_a_commit_whose_reply_is_lost_counts_once_and_is_no_failure(flaky):
    paid = []
    pay = tool(name="pay", once=[])(lambda: paid.append(1))
    clerk = agent(call("ask_user", question="Sure?"), call("pay"), "Paid.", tools=[pay], store=flaky)
    result = await clerk.run("Yes", run=(await clerk.run("Pay")).run)
    result = await asyncio.wait_for(clerk.approve(result.requests[0].id), 30)
    assert (result.output, paid) == ("Paid.", [1])
