from support import agent, told

from uzda.testing import call


def editor(bot, text="<b>News</b>", chat="@news"):
    section = {"url": bot.url, "publish": ["@news"]}
    return agent(call("publish", chat=chat, text=text), "Done.", telegram=section, authority={"publish": "act"})


async def test_a_post_is_plain_text_and_can_be_taken_back(bot):
    result = await (it := editor(bot)).run("Post")
    assert bot.texts("@news") == ["<b>News</b>"] and "parse_mode" not in bot.sent[0]
    await it.undo(result.run)
    assert bot.calls[-1] == ("deleteMessage", {"chat_id": "@news", "message_id": 1})


async def test_after_untrusted_text_a_post_waits_and_other_chats_are_refused(bot):
    assert (await editor(bot).run("Post", untrusted=True)).status == "waiting"
    await editor(bot, chat="@other").run("Post")
    await editor(bot, text="😀" * 3000).run("Post")
    assert not bot.calls


async def test_a_refusal_is_an_error_and_a_fault_is_a_doubt(bot):
    bot.faults = [403, 502]
    await (it := editor(bot)).run("Post")
    assert "Error 403" in told(it)[0]
    assert [it.kind for it in (await editor(bot).run("Post")).requests] == ["doubt"] and len(bot.calls) == 2
