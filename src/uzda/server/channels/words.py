"""What the runtime itself says in a channel."""

from uzda.contract.triggers import Language

_WORDS = {
    "approval": ("Approval needed", "Нужно одобрение"),
    "question": ("A question", "Вопрос"),
    "handover": ("Handed over to a person", "Передано человеку"),
    "doubt": ("Did this call take effect?", "Выполнен ли этот вызов?"),
    "again": ("Still waiting. {}", "Ответа всё ещё нет. {}"),
    "expires": ("Expires: {}", "Срок: {}"),
    "expired": ("A request has expired", "Срок запроса истёк"),
    "done": ("Done", "Готово"),
    "failed": ("Something went wrong", "Что-то пошло не так"),
    "stopped": ("The work was stopped", "Работа остановлена"),
    "cancelled": ("Cancelled", "Отменено"),
    "waiting": (
        "This has gone to a person. I will write when they decide.",
        "Передано сотруднику. Я напишу, когда он решит.",
    ),
    "busy": (
        "Your earlier request is not finished. Send this later, or begin afresh with /new.",
        "Прошлый запрос ещё не завершён. Напишите позже или начните заново: /new.",
    ),
    "help": (
        "Write what you need. /new begins a new conversation, and /cancel calls off what waits.",
        "Напишите, что нужно. /new начнёт новый разговор, /cancel отменит то, что ждёт.",
    ),
    "stranger": ("This bot does not know you. Your id is {}.", "Этот бот вас не знает. Ваш id: {}."),
    "reply": ("To answer, reply to this message.", "Чтобы ответить, используйте ответ на это сообщение."),
    "buttons": ("Please use the buttons, or the link.", "Пожалуйста, нажмите кнопку или откройте ссылку."),
    "early": (
        "Your last message came before this question, so I have not taken it. Please answer the question.",
        "Ваше последнее сообщение пришло раньше вопроса, поэтому оно не учтено. Пожалуйста, ответьте на вопрос.",
    ),
    "too many": (
        "Too many messages. Some were left out; wait a minute.",
        "Слишком много сообщений. Часть пропущена; подождите минуту.",
    ),
    "operators": ("This needs the role `operator`.", "Для этого нужна роль `operator`."),
    "noted": ("Noted.", "Принято."),
    "approval approved": ("Approve", "Одобрить"),
    "approval rejected": ("Reject", "Отклонить"),
    "handover approved": ("Carry on", "Продолжить"),
    "handover rejected": ("Cancel the run", "Отменить запуск"),
    "doubt answered": ("It took effect", "Выполнен"),
    "doubt approved": ("Run it again", "Повторить"),
    "doubt rejected": ("Leave it open", "Оставить так"),
}


def words(language: Language) -> dict[str, str]:
    return {key: both[language == "ru"] for key, both in _WORDS.items()}
