import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from support import agent, told

from uzda import ContractError, privacy
from uzda.contract.triggers import next_time
from uzda.testing import call


def remind(when, **more):
    return call("remind", text="Take the pill.", when=when, **more)


async def test_a_time_is_read_in_the_contracts_zone_unless_another_is_named():
    calls = remind("2099-05-17T09:00"), remind("2099-05-17 09:00", zone="Asia/Tokyo"), remind("2h"), remind("0 9 * * *")
    await (clerk := agent([*calls], "Set.", reminders={"zone": "Europe/Moscow"})).run("Remind me", user="anna")
    assert "Sun 2099-05-17 09:00 Europe/Moscow" in told(clerk)[0] and "repeats" in told(clerk)[3]
    *soon, tokyo, moscow = [it.at for it in await clerk.store.alarms(user="anna")]
    assert moscow - tokyo == 6 * 3600 and any(abs(it - time.time() - 7200) < 60 for it in soon)


@pytest.mark.parametrize(
    ("when", "why"),
    [
        ("2001-01-01", "past"),
        ("* * * * *", "60 minutes apart"),
        ("soon", "It is now"),
        ("0 9 30 2 *", "Give a delay"),
        ("9" * 30 + "w", "It is now"),
    ],
)
async def test_a_time_that_cannot_be_goes_back_to_the_model(when, why):
    await (clerk := agent(remind(when), "No.", reminders=True)).run("Remind me", user="anna")
    assert why in told(clerk)[0] and not await clerk.store.alarms()


async def test_reminders_are_their_users_own_and_only_so_many():
    await (clerk := agent([remind("1d"), remind("2d")], "Set.", reminders={"most": 1})).run("Go", user="anna")
    assert "1 reminders already" in told(clerk)[1]
    (alarm,) = await clerk.store.alarms()
    for user, listed, left in (("bob", False, 1), ("anna", True, 0)):
        clerk = agent([call("list_reminders"), call("cancel_reminder", id=alarm.key)], "Done.", reminders=True)
        await clerk.run("Cancel", user=user)
        assert ("pill" in told(clerk)[0], len(await clerk.store.alarms())) == (listed, left)


async def test_a_reminder_cannot_keep_itself_alive():
    await (clerk := agent(remind("1d"), "No.", reminders=True)).run("Again", user="anna", via="reminder")
    assert "cannot set another" in told(clerk)[0]


async def test_a_reminder_is_sealed_exported_undone_and_erased(monkeypatch, store):
    monkeypatch.setenv("UZDA_KEY", "k" * 44)
    clerk = agent(remind("1d"), "Set.", remind("1d"), "Set.", reminders=True)
    first, _ = await clerk.run("Go", user="anna"), await clerk.run("Go", user="anna")
    assert not any(b"pill" in it.read_bytes() for it in store.glob("uzda.db*"))
    await clerk.undo(first.run)
    assert [it["text"] for it in (await privacy.export("anna"))["alarms"]] == ["Take the pill."]
    await privacy.erase("anna")
    assert not await clerk.store.alarms()


@pytest.mark.parametrize("day", [(3, 27), (10, 30)])
def test_a_daily_time_comes_once_when_clocks_change(day):
    at, days = datetime(2027, *day, tzinfo=ZoneInfo("Europe/Berlin")).timestamp(), []
    for _ in range(3):
        days.append(
            datetime.fromtimestamp(at := next_time("30 2 * * *", "Europe/Berlin", at), ZoneInfo("Europe/Berlin"))
        )
    assert [it.toordinal() - days[0].toordinal() for it in days] == [0, 1, 2]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"triggers": {"a": {"cron": "0 9 * *"}}}, "five fields"),
        ({"triggers": {"a": {"cron": "0 9 * * *", "zone": "Moscow"}}}, "no time zone"),
        ({"triggers": {"a": {"cron": "0 9 * * *", "inputs": {"n": 1}}}}, "declares none"),
        ({"triggers": {"a": {"webhook": "standard"}}}, "go together"),
        ({"triggers": {"a": {"webhook": "standard", "secret_env": "whsec_abc"}}}, "not its value"),
        ({"triggers": {"a": {"webhook": "github", "secret_env": "A", "picks": {"n": "a.b"}}}}, "Unknown input 'n'"),
        ({"notices": [{"telegram": 5}]}, "needs a bot"),
        ({"notices": [{"webhook": "http://chat.example/x"}]}, "https"),
        ({"notices": [{"email": "a@b.example", "after": "4d"}]}, "expired by then"),
    ],
)
def test_a_wrong_section_is_a_load_error(fields, why):
    with pytest.raises(ContractError, match=why):
        agent(**fields)


def test_the_next_time_is_never_past_in_the_hour_that_repeats():
    now = datetime(2027, 10, 31, 1, 10, tzinfo=ZoneInfo("UTC")).timestamp()
    assert next_time("30 2 * * *", "Europe/Berlin", now) > now + 80000
