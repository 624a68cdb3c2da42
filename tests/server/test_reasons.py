import re

import pytest
from support import agent

from uzda import tool
from uzda.server.reasons import reason
from uzda.testing import call

SEND = call("send", to="a@b.example", body="https://c.example")


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ([call("pay")], {"max_level": "propose"}),
        ([call("pay")], {"untrusted": True}),
        ([call("pay")], {"attach": [("pay", b"Text")]}),
        ([call("pay")], {}),
        ([call("ask")], {}),
        ([call("mail"), SEND], {}),
        ([SEND], {"secret": True}),
        ([call("mail")], {}),
    ],
)
async def test_the_runtimes_own_reasons_are_put_into_russian_whole(script, options):
    tools = [
        tool(lambda: 1 / 0, name="pay"),
        tool(lambda: 1, name="ask"),
        tool(lambda: "Text", name="mail", effect="read"),
        tool(lambda to, body: 1, name="send", to={"to": "email"}),
    ]
    made = agent(*script, repeat=True, tools=tools, authority={"ask": "propose", "*": "act"})
    (request,) = (await made.run("Go", **options)).requests
    values = r"`\w+`|'\S+'|\b(pay|mail|send|to|body|ZeroDivisionError)\b"
    assert not re.search("[a-z]", re.sub(values, "", reason(request, "ru"))), reason(request, "ru")
    assert reason(request, "en") == request.why


async def test_values_and_a_models_own_words_are_not_translated():
    odd, words = "b@c.example, to is 'x'. The contract asks for approval of this call.", "Hm. It raised prices."
    send = tool(lambda to: 1, name="send", to={"to": "account"})
    sending = agent(call("send", to=odd), tools=[send], authority={"send": "act"})
    assert repr(odd) in reason((await sending.run("Go", untrusted=True)).requests[0], "ru")
    assert words in reason((await agent(call("hand_over", why=words)).run("Go")).requests[0], "ru")
