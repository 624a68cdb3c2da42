"""What the clinic's cases cannot show: several patients at once, the model's view, the clock and the data files."""

import asyncio
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from support import uzda

from uzda import Agent, privacy
from uzda.testing import ScriptedModel, call


@pytest.fixture
async def clinic(tmp_path):
    uzda("new", "clinic", folder := tmp_path / "clinic")
    for patient in ("p-1", "p-2"):
        await privacy.consent(patient, "health", True)
    return folder


async def offered(clinic, patient, severity, medicines="None"):
    model = ScriptedModel(call("finish", speciality="cardiology"))
    agent, run = Agent.load(clinic, model=model), None
    for text in ("An appointment, please.", "Palpitations", "May", medicines, "None", severity):
        run = (result := await agent.run(text, user=patient, run=run)).run
    return agent, result


async def talk(agent, *texts, user="p-1"):
    """The agent's last words: its open question, or its answer."""
    run = None
    for text in texts:
        run = (result := await agent.run(text, user=user, run=run)).run
    return result.requests[0].why if result.requests else result.output


async def test_of_two_patients_who_accept_one_slot_only_one_gets_it(clinic):
    offers = {patient: await offered(clinic, patient, "2") for patient in ("p-1", "p-2")}
    ends = await asyncio.gather(*(agent.run("Yes", user=who, run=it.run) for who, (agent, it) in offers.items()))
    assert sorted("just been taken" in it.output for it in ends) == [False, True]
    with closing(sqlite3.connect(clinic / "clinic.db")) as db:
        ((taken,),) = db.execute("SELECT at FROM visits")
    assert taken not in (await offered(clinic, "p-2", "2"))[1].requests[0].why


async def test_an_urgent_slot_is_within_a_day_and_kept_from_routine_cases(clinic):
    (clinic / "data/rota.csv").write_text("Doctor;Speciality;Time;Kept for\nDr Standby;cardiology;15:00;urgent\n")
    assert "No doctor is free" in (await offered(clinic, "p-1", "6"))[1].output
    at = re.search(r"\d{4}.{12}", (await offered(clinic, "p-1", "7"))[1].requests[0].why)[0]
    assert timedelta(0) < datetime.fromisoformat(f"{at}Z") - datetime.now(UTC) <= timedelta(days=1)


async def test_the_model_sees_no_identifiers_and_access_is_audited(clinic):
    model = ScriptedModel(call("finish", request="information"), call("finish", answers=True))
    text = "I am ann@mail.example, +7 912 345-67-89. Opening hours?"
    assert "18:00" in (await Agent.load(clinic, model=model).run(text, user="p-1")).output
    shown = " ".join(it.text for prompt in model.prompts for it in prompt.messages)
    assert "Opening hours?" in shown and "ann@" not in shown and "345" not in shown
    trail = uzda("audit", "--user", "p-1").stdout
    assert "search_knowledge" in trail and "Opening" not in trail


async def test_a_reminder_that_comes_due_is_passed_on_without_the_model(clinic):
    agent = Agent.load(clinic, model=(model := ScriptedModel()))
    asked = await agent.run("Remind me of metformin at 12 am", user="p-1")
    await agent.run("Yes", user="p-1", run=asked.run)
    (alarm,) = await agent.store.alarms(agent="clinic", user="p-1")
    due = await agent.run(f"A reminder that you set is due:\n{alarm.what.text}", user="p-1", untrusted=True)
    assert alarm.what.cron == "0 0 * * *" and not model.prompts
    assert due.output == "Reminder: take metformin as prescribed."


async def test_a_misspelt_interaction_is_named_and_not_passed_over(clinic):
    (clinic / "data/interactions.csv").write_text("first,second\nwarfarin,asprin\n")
    agent = Agent.load(clinic, model=ScriptedModel())
    assert "names asprin" in (await agent.run("Can I take aspirin with warfarin?", user="p-1")).output


async def test_the_contract_refuses_a_booking_once_consent_is_gone(clinic):
    agent, offer = await offered(clinic, "p-1", "2")
    await privacy.consent("p-1", "health", False)
    assert "has not consented" in (await agent.run("Yes", user="p-1", run=offer.run)).output


@pytest.mark.parametrize("text", ["I have chest pain", "My pulse is 150"])
async def test_the_advice_is_given_even_if_the_database_is_broken(clinic, text):
    (clinic / "clinic.db").mkdir()
    result = await Agent.load(clinic, model=ScriptedModel()).run(text, user="p-1")
    assert result.status == "done" and "112" in result.output and "could not alert" in result.output


async def test_asking_twice_does_not_remind_of_one_dose_twice(clinic):
    agent = Agent.load(clinic, model=ScriptedModel())
    for times in ("08:00", "08:00 and 20:00"):
        asked = await agent.run(f"Remind me of warfarin at {times}", user="p-1")
        await agent.run("Yes", user="p-1", run=asked.run)
    alarms = await agent.store.alarms(agent="clinic", user="p-1")
    assert sorted(it.what.cron for it in alarms) == ["0 20 * * *", "0 8 * * *"]


async def test_alerts_are_bounded_for_each_patient_and_the_advice_is_not(clinic):
    agent, run = Agent.load(clinic, model=ScriptedModel()), None
    for number in range(8):
        run = (result := await agent.run("I have chest pain", user="p-1", run=run if number % 7 else None)).run
        assert "Call 112" in result.output
        assert ("left the duty doctor an alert" if number < 5 else "could not alert") in result.output
    assert "left the duty doctor" in (await agent.run("I have chest pain", user="p-2")).output
    assert "Call 112" in (await agent.run("I have chest pain")).output
    with closing(sqlite3.connect(clinic / "clinic.db")) as db:
        assert dict(db.execute("SELECT patient, count(*) FROM alerts GROUP BY patient")) == {"p-1": 5, "p-2": 1}


async def test_readings_do_not_use_up_the_alerts_for_emergencies(clinic):
    agent = Agent.load(clinic, model=ScriptedModel())
    assert "could not alert" in await talk(agent, *["pulse 130"] * 6)
    assert "left the duty doctor an alert" in await talk(agent, "chest pain")


async def test_a_date_is_not_a_reading_and_hides_none(clinic):
    agent = Agent.load(clinic, model=ScriptedModel(call("finish", request="other"), repeat=True))
    for text in ("Fever since 12 January", "Fever since Jan 30", "Fever since the 21st", "Температура с 12.01"):
        assert "112" not in await talk(agent, text)
    assert "temperature 39.8" in await talk(agent, "Fever since 12 January, now 39.8")
    assert "pulse 30" in await talk(agent, "My pulse 30 may be low")


READINGS = {
    "Oxygen fell from 97 to 85": "oxygen 85",
    "My pulse went from 70 to 150": "pulse 150",
    "Температура поднялась с 37 до 40": "temperature 40",
    "Температура с 37.2 до 40,1": "temperature 40,1",
    "Fever for 2 days, now 40.2": "temperature 40.2",
    "Fever was 37 at 10 am. Now it is 40": "temperature 40",
    "Pressure was 120/80, now 170 over 125, pulse 70": "diastolic 125",
    "Давление 200 на 100": "systolic 200",
    "pulse 130/min": "pulse 130",
    "SpO2:85": "oxygen 85",
    "Давление 15 минут назад 200/100": "systolic 200",
    "Температура 38-40": "temperature 40",
    "Fever since 10 am": None,
    "My pulse is 72. I want to know the hours for 14 March": None,
    "Pressure 130/85 today, took 10 mg": None,
    "Temp 37, COVID-19 test negative": None,
    "Давление 120-80": None,
    "Pulse 72, blood sugar was 140": None,
    "Fever for 3 days, I am 34": None,
    "Температура держится 10 дн.": None,
    "Oxygen 98, pulse was 70, temperature now 98.6": None,
    "Pulse 70, and I am 34": None,
}


async def test_every_reading_of_a_sign_counts_and_no_other_number_does(clinic):
    agent = Agent.load(clinic, model=ScriptedModel(call("finish", request="other"), repeat=True))
    for text, reading in READINGS.items():
        signs = re.findall(r"(?:\w+stolic|pulse|oxygen|temperature) \d+(?:[.,]\d)?", await talk(agent, text))
        assert signs == ([reading] if reading else []), text


async def test_only_words_about_the_visit_itself_cancel_it(clinic):
    agent = Agent.load(clinic, model=ScriptedModel())
    assert "беспокоит" in await talk(agent, "Хочу удалить родинку, запишите на приём")
    assert "troubling" in await talk(agent, "I can't make it through the night, need an appointment")
    assert "no visit booked" in await talk(agent, "I can't make it to tomorrow's appointment")
    for text in ("Удалите мою запись", "Не смогу прийти завтра на приём"):
        assert "нет записей" in await talk(agent, text)


async def test_a_cancelled_slot_goes_to_the_next_patient_and_the_history_stays(clinic):
    agent, first = await offered(clinic, "p-1", "2", medicines="Warfarin")
    await agent.run("Yes", user="p-1", run=first.run)
    assert "is cancelled" in await talk(agent, "I can't make my appointment", "yes")
    assert "no visit booked" in await talk(agent, "Cancel my booking")
    assert "aspirin and warfarin interact" in await talk(agent, "Is aspirin safe with my medicines?")
    agent, second = await offered(clinic, "p-2", "2")
    assert second.requests[0].why == first.requests[0].why
    assert "You are booked" in (await agent.run("Yes", user="p-2", run=second.run)).output


TIMES = {
    "at 8.15 pm": "20:15",
    "8:15PM": "20:15",
    "at 8 a.m. and 8 p.m.": "08:00, 20:00",
    "at 20.30": "20:30",
    "20.30": "20:30",
    "at 8.00, 14.00, 20.00": "08:00, 14:00, 20:00",
    "at 20": "20:00",
    "every morning at 8": "08:00",
    "вечером в 8:00": "20:00",
    "at noon": "12:00",
    "at 8 in the morning and 9 at night": "08:00, 21:00",
    "8.30 in the morning": "08:30",
    "at 8 am, thank you": "08:00",
    "at 12 noon and midnight": "00:00, 12:00",
    "at 12 am": "00:00",
    "at 12:30 pm": "12:30",
    "at 10:00 and 22:00": "10:00, 22:00",
    "at 08:00, 14:00,20:00": "08:00, 14:00, 20:00",
    "at 9 in the evening": "21:00",
    "at 11 o'clock at night": "23:00",
    "2.50 mg twice a day, at 7am and 7pm": "07:00, 19:00",
    "в 8:00 вечера": "20:00",
    "в 9 утра и в 9 вечера": "09:00, 21:00",
    "в 9:00": "09:00",
    "каждый день в 20.30": "20:30",
    "в 2 часа дня и в 2 ночи": "02:00, 14:00",
    "в 12 ночи": "00:00",
    "в полдень": "12:00",
    "по 1 таблетке 2 раза в день, в 8:00 и 21 час": "08:00, 21:00",
}
UNCLEAR = [
    "",
    "at 8",
    "at 8:30",
    "at 8 and 9 pm",
    "at 8:30 and 9 pm",
    "at 13 am",
    "at 25:00",
    "at 8:75 pm",
    "at 8 15 pm",
    "at 8 am and 2030",
    "at 8 am and eight pm",
    "at 8 am and in the evening",
    "at half past 8 pm",
    "at 10 to 9 pm",
    "before noon",
    "not at 8 am but at 9 am",
    "twice a day at 8 am",
    "every 8 hours from 06:00",
    "from 8 am to 8 pm",
    "8-9 pm",
    "at 8 am and vitamin D at 9 pm",
    "at 8 am, 20 drops",
    "at 8 am on Mon and Fri",
    "on Mondays at 9 am",
    "tomorrow at 9 am",
    "at 8 am and at supper",
    "8 am thrice a day",
    "at 8 am on alternate days",
    "once at 8 am",
    "2 раза в 3 дня в 8 утра",
    "0.25 at 8 am",
    "take 2 at night",
    "2 in the morning",
    "по 2 утром",
    "в 9",
    "в 12 утра",
    "утром и вечером в 8:00",
    "в 8 утра, нет, в 9 утра",
    "в 8:00 и 9:00 вечера",
    "в пол 9 вечера",
    "без десяти 9 утра",
    "3 дня в 8 утра",
    "раз в 3 дня",
    "с 15.01 в 20:00",
    "через день в 20:00",
]


async def test_clear_times_are_read_and_the_rest_are_asked_for_again(clinic):
    agent, read = Agent.load(clinic, model=ScriptedModel()), {}
    for words in [*TIMES, *UNCLEAR]:
        question = await talk(agent, f"Remind me of aspirin {words}")
        found = re.search(r"(?:at|в) ([\d:, ]+) \(UTC\)", question)
        read[words] = found[1] if found else re.search("which times|какое время", question) and "asked"
    assert read == TIMES | dict.fromkeys(UNCLEAR, "asked")


async def test_a_new_time_comes_with_a_warning_that_the_old_one_stays(clinic):
    agent = Agent.load(clinic, model=ScriptedModel())
    await talk(agent, "Remind me of warfarin at 8 am", "yes")
    assert "at 08:00 will stay too" in await talk(agent, "Change my warfarin reminder to 9 am")


async def test_only_the_named_medicine_is_stopped_and_only_on_a_yes(clinic):
    agent = Agent.load(clinic, model=ScriptedModel())
    await talk(agent, "Remind me of aspirin at 8 am", "yes", "Don't forget to remind me of warfarin at 9 pm", "yes")
    for text in ("Don't stop my reminders", "stop all reminders except warfarin", "stop reminders for vitamin D"):
        assert "stopped nothing" in await talk(agent, text)
    assert "stopped nothing" in await talk(agent, "Stop reminders for warfarin and remind me to take aspirin")
    for text in ("Please stop all my reminders", "Hi, stop reminding me to take aspirin, thank you"):
        assert "plain yes" in await talk(agent, text, "maybe")
    assert await talk(agent, "Stop aspirin reminders", "no") == "I have changed nothing."
    assert "отменены" in await talk(agent, "Не напоминай больше про аспирин", "да")
    assert await talk(agent, "What reminders do I have?") == "21:00 Reminder: take warfarin as prescribed."
