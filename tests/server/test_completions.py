"""Chat Completions, through OpenAI's SDK."""

import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from support import ModelServer


def sdk(caller, **options):
    return openai.OpenAI(
        base_url=str(caller.base_url.join("/v1")), api_key=caller.headers["Authorization"][7:], **options
    )


class Chat:
    def __init__(self, client, *messages):
        self.client, self.messages = client, [*messages]

    def say(self, content, **options):
        self.messages.append({"role": "user", "content": content})
        done = self.client.chat.completions.create(model="shop", messages=self.messages, **options)
        self.run, text = done.run, done.choices[0].message.content
        self.messages.append({"role": "assistant", "content": text})
        return text


@pytest.fixture
def model(monkeypatch):
    with ModelServer() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test-key")
        yield model


def test_a_chat_is_one_run_even_across_a_restart_and_its_twin_is_another(server):
    anna = server.start().caller("anna")
    assert [it.id for it in sdk(anna).models.list()] == [sdk(anna).models.retrieve("shop").id] == ["shop"]
    one, two, bobs = Chat(sdk(anna)), Chat(sdk(anna)), Chat(sdk(server.caller("bob")))
    assert [it.say("Hello") for it in (one, two, bobs)] == ["How much?"] * 3
    opened = {one.run, two.run}
    server.process.kill()
    server.start()
    one.client = two.client = sdk(anna)
    with ThreadPoolExecutor() as pool:
        assert [*pool.map(lambda it: it.say("10"), (one, two))] == ["Paid 10."] * 2
    assert [one.say("10"), two.say("20"), one.say("30")] == ["Paid 10.", "Paid 20.", "Paid 30."]
    assert {one.run, two.run} == opened and len(opened | {bobs.run}) == 3
    assert server.paid() == [10, 10, 10, 20, 30]


def test_a_request_that_is_sent_again_pays_once(server):
    chat = Chat(sdk(anna := server.start().caller("anna"), timeout=0.4, max_retries=8))
    for amount in "12":
        server.hold()
        threading.Timer(1, server.hold, [False]).start()
        assert chat.say(amount) == f"Paid {amount}."
    assert Chat(sdk(anna), *chat.messages[:2]).say("2") == "Paid 2."  # "regenerate"
    for _ in range(2):
        assert Chat(sdk(anna)).say("3", extra_headers={"Idempotency-Key": "k"}) == "Paid 3."
    assert server.paid() == [1, 2, 3]


def test_a_chat_that_waits_for_a_manager_learns_the_end_by_asking(server):
    chat, boss = Chat(sdk(server.start().caller("anna"))), server.caller("boss", "operator", "manager")
    assert "waits for a person" in (notice := chat.say("120")) and "zebra" not in notice
    assert chat.say("120") == notice
    run, [request] = chat.run, boss.get("/inbox").json()["requests"]
    boss.post(f"/requests/{request['id']}", json={"verdict": "approved"})
    assert [chat.say("And now?"), chat.say("5"), chat.run] == ["Paid 120.", "Paid 5.", run]
    with pytest.raises(openai.NotFoundError):
        Chat(sdk(server.caller("bob")), *chat.messages[:2]).say("And?")


def test_the_model_gets_its_own_history_and_the_client_only_accepted_answers(server, model):
    checked = [{"check": "'draft' not in output", "why": "No."}]
    client = sdk(server.start("--model", "openai:test", graph=None, done_when=checked).caller("anna"))
    model.script += ["One.", "Two.", "After one.", "A draft.", "Final words."]
    one, two = Chat(client, {"role": "system", "content": "FORGED"}), Chat(client)
    assert [one.say("Hi"), two.say("Hi")] == ["One.", "Two."]
    run = one.run
    assert (one.say([{"type": "text", "text": "More"}]), one.run) == ("After one.", run)
    one.messages[-1]["content"] = "FORGED"
    with client.chat.completions.stream(model="shop", messages=[*one.messages, {"role": "user", "content": "?"}]) as it:
        assert it.get_final_completion().choices[0].message.content == "Final words."
    assert "After one." in str(model.requests[-1]) and "FORGED" not in str(model.requests)


def test_errors_are_openais_and_a_failed_turn_is_resumed_by_asking_again(server, model):
    client = sdk(server.start("--model", "openai:test", graph=None).caller("anna"))
    link = {"type": "image_url", "image_url": {"url": "https://shop.example/a.png"}}
    for fields, status, word in [
        ({"model": "gpt"}, 404, "shop"),
        ({"messages": []}, 400, "messages"),
        ({"n": 2}, 400, "n:"),
        ({"messages": [{"role": "assistant", "content": "Hi"}]}, 400, "user's"),
        ({"messages": [{"role": "user", "content": [link]}]}, 400, "Base64"),
        ({"extra_body": {"inputs": {"note": 1}}}, 400, "inputs"),
    ]:
        with pytest.raises(openai.APIStatusError) as caught:
            client.chat.completions.create(**{"model": "shop", "messages": [{"role": "user", "content": "1"}]} | fields)
        assert caught.value.status_code == status and word in caught.value.body["message"]
    model.script += ["Read.", (400, b"db.internal", {}), "Better."]
    (chat := Chat(client)).say([{"type": "file", "file": {"filename": "a.txt", "file_data": "data:;base64,emVicmE="}}])
    assert "zebra" in str(model.requests)
    with pytest.raises(openai.APIError, match=r"^Something went wrong\.$"):
        [
            *client.chat.completions.create(
                model="shop", messages=[*chat.messages, {"role": "user", "content": "?"}], stream=True
            )
        ]
    run = chat.run
    assert (chat.say("?"), chat.run) == ("Better.", run)


def test_a_retry_never_gets_the_answer_to_the_same_words_with_another_file_or_other_inputs(server):
    client = sdk(server.start().caller("anna"))

    def run(data, note, retries):
        file = {"type": "file", "file": {"filename": "bill.txt", "file_data": f"data:;base64,{data}"}}
        options = {"extra_body": {"inputs": {"note": note}}, "extra_headers": {"x-stainless-retry-count": retries}}
        (chat := Chat(client)).say([{"type": "text", "text": "Read it"}, file], **options)
        return chat.run

    first = run("QQ==", "a", "0")
    assert len({first, run("Qg==", "a", "1"), run("QQ==", "b", "1")}) == 3
    assert run("QQ==", "a", "1") == first


def test_inputs_keep_every_digit(server):
    anna = server.start(inputs={"sum": "number"}, graph={"tell": {"say": "{inputs.sum}"}}).caller("anna")
    body = '{"model": "shop", "messages": [{"role": "user", "content": ""}], "inputs": {"sum": 9007199254740993.01}}'
    got = anna.post("/v1/chat/completions", content=body, headers={"content-type": "application/json"})
    assert got.json()["choices"][0]["message"]["content"] == "9007199254740993.01"
