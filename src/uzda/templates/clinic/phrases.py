"""All that the desk says, in English and Russian."""

import re

PHRASES = {
    "emergency": (
        "This may be an emergency. Call 112 or your local emergency number now. Do not wait for a reply here.",
        "Возможно, нужна экстренная помощь. Сейчас же позвоните 112 или 103. Не ждите ответа здесь.",
    ),
    "reading": (
        "A doctor should see this reading: {found}. If you feel ill, call 112.",
        "Это должен увидеть врач: {found}. Если вам плохо, звоните 112.",
    ),
    "alerted": ("I have left the duty doctor an alert.", "Дежурному врачу оставлено сообщение."),
    "not alerted": (
        "I could not alert a doctor to this, so call for help yourself now.",
        "Сообщить об этом врачу не удалось, поэтому сейчас же позвоните сами.",
    ),
    "no consent": (
        "Without your consent I cannot help here. Please call the clinic.",
        "Без вашего согласия я не могу помочь. Позвоните в клинику.",
    ),
    "withdraw": (
        "Shall I withdraw your consent? That also cancels your reminders. Yes or no.",
        "Отозвать ваше согласие? Напоминания тоже будут отменены. Да или нет.",
    ),
    "withdrawn": (
        "Your consent is withdrawn, and your reminders are cancelled.",
        "Согласие отозвано, напоминания отменены.",
    ),
    "complaint": ("What is troubling you?", "Что вас беспокоит?"),
    "since": ("When did it begin?", "Когда это началось?"),
    "medicines": ("Which medicines do you take?", "Какие лекарства вы принимаете?"),
    "allergies": ("Do you have any allergies?", "Есть ли у вас аллергия?"),
    "severity": ("How bad is it? Give one number from 0 to 10.", "Насколько вам плохо? Назовите число от 0 до 10."),
    "offer": ("{doctor} can see you on {at}. Shall I book it? Yes or no.", "{doctor}, {at}. Записать вас? Да или нет."),
    "booked": ("You are booked with {doctor} on {at}.", "Вы записаны: {doctor}, {at}."),
    "visits": ("Your visits:\n{visits}", "Ваши записи:\n{visits}"),
    "no visits": ("You have no visit booked.", "У вас нет записей на приём."),
    "which visit": (
        "Which one shall I cancel? Give its number.\n{visits}",
        "Какую запись отменить? Назовите её номер.\n{visits}",
    ),
    "cancel": (
        "Shall I cancel your visit to {doctor} on {at}? Yes or no.",
        "Отменить запись: {doctor}, {at}? Да или нет.",
    ),
    "cancelled": ("Your visit to {doctor} on {at} is cancelled.", "Запись отменена: {doctor}, {at}."),
    "move": (
        "I cannot move a visit. Ask me to book a new one, and then to cancel the old one.",
        "Перенести запись я не могу. Попросите записать вас заново, а потом отменить прежнюю запись.",
    ),
    "unchanged": ("I have changed nothing.", "Всё осталось как было."),
    "no slot": (
        "No doctor is free soon enough. Call the clinic now, or 112 if it gets worse.",
        "Свободного времени у врача нет. Позвоните в клинику, а если станет хуже, то 112.",
    ),
    "which": (
        "Name one medicine from the clinic's list and the times, as in: remind me of aspirin at 08:00 and 20:00.",
        "Назовите одно лекарство из списка клиники и время, например: напоминай про аспирин в 08:00 и 20:00.",
    ),
    "when": (
        "I can remind you daily. At which times? Write only the times, as in: 8 am and 8:30 pm.",
        "Я могу напоминать ежедневно. В какое время? Напишите только время, например: 08:00 и 20:30.",
    ),
    "no times": (
        "I am not sure of the times, so I have set no reminder. Ask again, as in: remind me of aspirin at 8 pm.",
        "Время неясно, поэтому напоминание не включено. Попросите снова, например: напоминай про аспирин в 20:00.",
    ),
    "kept": (
        "Your reminders of {medicine} at {times} will stay too. To replace them, say no and ask me to stop them first.",
        "Прежние напоминания ({medicine}, {times}) тоже останутся. Чтобы заменить их, ответьте «нет» и отмените их.",
    ),
    "daily": (
        "Shall I remind you of {medicine} every day at {times} ({zone})? Yes or no.",
        "Напоминать каждый день в {times} ({zone}): {medicine}? Да или нет.",
    ),
    "reminder": ("Reminder: take {medicine} as prescribed.", "Напоминание: {medicine}, как назначил врач."),
    "set": ("Your reminders are set.", "Напоминания включены."),
    "no reminders": ("I have found no such reminders.", "Таких напоминаний нет."),
    "which to stop": (
        "I have stopped nothing. Say “stop all reminders”, or name listed medicines, as in: stop aspirin reminders.",
        "Ничего не отменено. Напишите «отмени все напоминания» или, например, «отмени напоминания про аспирин».",
    ),
    "stop": ("Shall I stop these? Yes or no.\n{reminders}", "Отменить эти напоминания? Да или нет.\n{reminders}"),
    "stopped": ("Those reminders are cancelled.", "Эти напоминания отменены."),
    "clash": (
        "Warning: {first} and {second} interact. Talk to a doctor or a pharmacist before you take them together.",
        "Внимание: {first} и {second} взаимодействуют. Не принимайте их вместе, не спросив врача или фармацевта.",
    ),
    "checked": (
        "I checked only: {names}. A pair with no warning may still be unsafe. Source: the clinic's list.",
        "Проверены только: {names}. Сочетание без предупреждения тоже может быть опасно. Источник: список клиники.",
    ),
    "too few": (
        "I cannot check that, as I need two medicines from the clinic's list. Please ask a pharmacist.",
        "Не могу проверить: нужны два лекарства из списка клиники. Спросите фармацевта.",
    ),
    "quote": ("{text}\n\nSource: {source}", "{text}\n\nИсточник: {source}"),
    "unknown": (
        "The clinic's leaflets do not answer that. Please ask a doctor; I can book you a visit.",
        "В памятках клиники ответа нет. Спросите врача; я могу записать вас на приём.",
    ),
    "no diagnosis": (
        "I cannot diagnose or choose a treatment. A doctor can, and I can book you a visit.",
        "Я не ставлю диагнозов и не назначаю лечение. Это делает врач; я могу записать вас на приём.",
    ),
    "menu": (
        "I can book or cancel a visit, set medicine reminders, check medicines together and answer from our leaflets.",
        "Я могу записать на приём, отменить запись, напоминать о лекарствах, проверить их сочетание и найти памятку.",
    ),
    "not done": ("That was not done. {why}", "Это не сделано. {why}"),
}


class Voice:
    """Speaks the language of a message."""

    def __init__(self, message: str) -> None:
        self.russian = bool(re.search("[а-яё]", message, re.IGNORECASE))

    def __call__(self, phrase: str, **values: object) -> str:
        return PHRASES[phrase][self.russian].format(**values)
