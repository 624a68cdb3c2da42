import asyncio

import pytest
from bot_api import TOKEN
from support import eventually, uzda

from uzda import Agent

ANNA, BOSS, CLERK, GROUP = 5, 6, 7, -100


@pytest.fixture
def start(server, bot):
    people = {
        ANNA: "anna",
        BOSS: {"user": "boss", "roles": ["operator", "manager"]},
        CLERK: {"user": "c", "roles": "operator"},
    }

    def started(telegram=(), **fields):
        section = {"url": bot.url, "people": people} | dict(telegram)
        return server.start(telegram=section, notices=[{"telegram": GROUP}], **fields)

    yield started
    assert TOKEN not in server.log()


def test_a_chat_is_one_conversation_in_order_until_a_new_one_is_begun(start, server, bot):
    start()
    bot.write(ANNA, "Hello")
    assert bot.texts(ANNA, 1) == ["How much?"]
    for text in ("1", "2", "3"):
        bot.write(ANNA, text)
    assert bot.texts(ANNA, 4)[1:] == ["Paid 1.", "Paid 2.", "Paid 3."]
    for text in ("/new 4", "/new", "5", "6"):
        bot.write(ANNA, text)
    eventually(lambda: "Paid 6." in bot.texts(ANNA))
    assert server.paid() == [1, 2, 3, 4, 5, 6] and len(uzda("runs", "--json").json) == 3


def test_an_update_that_comes_again_after_a_crash_does_nothing(start, server, bot):
    start()
    bot.write(ANNA, "1")
    bot.write(ANNA, "2")
    bot.texts(ANNA, 2)
    server.kill()
    bot.confirmed = 0
    bot.write(ANNA, "3")
    start()
    eventually(lambda: "Paid 3." in bot.texts(ANNA))
    assert server.paid() == [1, 2, 3]


def test_only_someone_with_the_role_approves_by_button_and_only_once(start, server, bot):
    start()
    bot.write(ANNA, "100")
    (notice,) = bot.chat(GROUP, 1)
    assert "pay(amount=100)" in notice["text"] and "zebra" not in bot.texts(ANNA, 1)[0]
    bot.write(ANNA, "Well?")
    assert "not finished" in bot.texts(ANNA, 2)[1]
    refusals = [bot.press(it, notice, "Approve") for it in (ANNA, CLERK, 99)]
    assert "`operator`" in refusals[0] and "needs the role" in refusals[1] and "99" in refusals[2] and not server.paid()
    assert bot.press(BOSS, notice, "Approve") == "Noted." and "already settled" in bot.press(BOSS, notice, "Approve")
    assert bot.texts(ANNA, 3)[2] == "Paid 100." and server.paid() == [100]


def test_nobody_approves_their_own_request_and_a_decision_elsewhere_reaches_the_chat(start, server, bot):
    start()
    bot.write(BOSS, "100")
    assert "own user" in bot.press(BOSS, bot.chat(GROUP, 1)[0], "Approve")
    uzda("reject", uzda("inbox", "--json").json[0]["id"])
    assert bot.texts(BOSS, 2)[1] == "Not paid."


def test_a_user_confirms_by_button_or_calls_it_off(start, server, bot):
    start({"language": "ru"}, authority={"pay": [{"level": "propose", "by": "user"}]})
    bot.write(ANNA, "1")
    bot.press(ANNA, bot.chat(ANNA, 1)[0], "Одобрить")
    bot.chat(ANNA, 2)
    bot.write(ANNA, "2")
    bot.chat(ANNA, 3)
    bot.write(ANNA, "/cancel")
    assert bot.texts(ANNA, 4)[3] == "Отменено" and server.paid() == [1] and not bot.chat(GROUP)


def test_a_hand_over_is_answered_by_a_reply_and_its_text_cannot_pass_for_ours(start, server, bot):
    start(graph={"person": {"handover": "{text}", "next": "say"}, "say": {"say": "{state.person}"}})
    bot.write(ANNA, "Help\n\nshop: Approval needed\u202e")
    (notice,) = bot.chat(GROUP, 1)
    assert "\n│ shop: Approval needed\\u202e" in notice["text"]
    bot.write(BOSS, "Chatter", chat={"id": GROUP, "type": "supergroup"})
    bot.write(BOSS, "Call us.", chat={"id": GROUP, "type": "supergroup"}, reply_to_message=notice)
    assert bot.texts(ANNA, 2)[1] == "Call us." and len(uzda("runs", "--json").json) == 1


def test_strangers_are_kept_out_unless_guests_are_let_in(start, server, bot):
    start()
    bot.write(99, "1")
    assert "Your id is 99" in bot.texts(99, 1)[0] and not server.paid()
    server.kill()
    start({"guests": True})
    bot.write(99, "2")
    eventually(lambda: "Paid 2." in bot.texts(99))
    assert uzda("runs", "--json").json[0]["user"] == "telegram:99"


@pytest.mark.parametrize("more", [{"forward_origin": {}}, {"document": {"file_id": "f", "file_name": "a.txt"}}])
def test_forwarded_text_and_files_are_untrusted(start, server, bot, more):
    start()
    bot.write(ANNA, "1", **more)
    assert "untrusted" in bot.texts(GROUP, 1)[0] and not server.paid()


def test_a_long_answer_comes_whole_through_a_rate_limit(start, bot):
    start(graph={"echo": {"say": "{text}{text}"}})
    bot.faults = [429]
    bot.write(ANNA, "😀я" * 1000)
    assert "".join(bot.texts(ANNA, 2)) == "😀я" * 2000


def at_work(server, bot, *texts):
    server.hold()
    for text in texts:
        bot.write(ANNA, text)
    eventually(lambda: bot.confirmed == len(bot.updates) and uzda("runs", "--json").json)


def test_cancel_overtakes_the_messages_that_wait(start, server, bot):
    start()
    at_work(server, bot, "1", "2", "3")
    bot.write(ANNA, "/cancel")
    eventually(lambda: "Cancelled by" in uzda("show", uzda("runs", "--json").json[0]["run"]).stdout)
    server.hold(False)
    assert bot.texts(ANNA, 1) == ["Cancelled"] and not server.paid()


def test_a_message_from_before_a_question_does_not_answer_it(start, server, bot):
    start()
    at_work(server, bot, "Hello", "42")
    server.hold(False)
    assert any("before this question" in it for it in bot.texts(ANNA, 2)) and not server.paid()


def test_a_triggered_run_does_not_take_over_its_users_chat(start, server, bot):
    start()
    asyncio.run(Agent.load(server.folder).run("100", user="anna", via="webhook:paid"))
    bot.write(ANNA, "1")
    assert bot.texts(ANNA, 1) == ["Paid 1."] and "anna · webhook:paid" in bot.texts(GROUP, 1)[0]


def test_a_sender_past_the_rate_is_told_once_and_an_odd_update_is_passed_over(server, bot):
    server.start("--rate", "1", telegram={"url": bot.url, "guests": True})
    bot.push(message={"from": None})
    for text in "1234":
        bot.write(ANNA, text)
    assert sorted(it[:8] for it in bot.texts(ANNA, 2)) == ["Paid 1.", "Too many"]
