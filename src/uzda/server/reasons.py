"""Why a run waits, in the approver's language. The journal has it in English, and values in quotes stay."""

import re
from functools import partial

from uzda.contract.triggers import Language
from uzda.types import Request

_APPROVAL = {
    r"The contract asks for approval of this call\.": "По контракту этот вызов нужно одобрить.",
    r"This run's ceiling is `propose`\.": "Полномочия этого запуска ограничены уровнем `propose`.",
    r"This is a fork of run (\w+), which has already called (\S+)\.": "Это ветка запуска {}, который уже вызывал {}.",
    r"The run holds a secret, (.{1,300}?), and (\S+) sends data out\.": (
        "Агент знает секрет ({}), а {} отправляет данные."
    ),
    r"The run has read untrusted text, (.{1,300}?), and (\S+ is critical|.{1,1000} does not list)\.": (
        "Агент прочитал недоверенный текст ({}), а {}."
    ),
    r"This repeats an attempt that may have taken effect\.": "Это повтор попытки, которая могла сработать.",
    r"It is not known whether an earlier call of (\S+) took effect\.": "Неизвестно, сработал ли прошлый вызов {}.",
}
_DOUBT = {
    r"It is not known whether an earlier undo took effect\.": "Неизвестно, сработала ли прошлая отмена.",
    r"It is not known whether ((?:undo )?\S+) took effect\.": "Неизвестно, сработал ли вызов {}.",
    r"The work was interrupted during the call\.": "Работа прервалась во время вызова.",
    r"It did not end within (\S+) seconds\.": "Он не завершился за {} с.",
    r"It raised (\w+)\.": "Он завершился ошибкой {}.",
    r"It returned a result that `verify` did not confirm\.": "Он вернул результат, который `verify` не подтвердил.",
    r"It has no `verify`\.": "Проверки `verify` у него нет.",
    r"`verify` gave no clear answer\.": "`verify` не дал ясного ответа.",
    r"`verify` finds no effect, after a repeat\.": "`verify` не находит результата и после повтора.",
    r"`verify` finds no effect, but the attempt may still be running\.": (
        "`verify` не находит результата, но попытка может ещё идти."
    ),
}
_HANDOVER = {  # only at the start, as the rest may be a model's words
    r"^The agent gave no reason\.": "Агент не назвал причину.",
    r"^The agent repeats the same calls, and gets the same results\.": "Агент повторяет вызовы и получает то же самое.",
    r"^(\d+) answers were not accepted\. The last:": "Не принято ответов: {}. Последний:",
    r"^The node (\S+) did not succeed\.": "Шаг {} не удался.",
    r"^A reflex did not succeed\.": "Рефлекс не сработал.",
}
_PARTS = {
    r"^the result of ": "результат ",
    r"^the attached file ": "вложенный файл ",
    r"^input that is marked untrusted$": "сообщение из внешнего источника",
    r"^input that is marked secret$": "сообщение, помеченное как секретное",
    r"^(\S+) is critical": r"\1 — критичный вызов",
    r"(^|[;,] )(?:and )?(\S+) is (?=\0)": r"\1в \2 указано ",
    r"(^|[;,] )(?:and )?(\S+) links to (?=\0)": r"\1в \2 есть ссылка на ",
    r" and (\d+) more": r" и ещё \1",
    r", which the user did not type, nobody approved and `allow` does not list$": (
        ": этого не вводил пользователь, никто не одобрял, и этого нет в `allow`"
    ),
}
_SENTENCES = {"approval": _APPROVAL, "doubt": _DOUBT, "handover": _HANDOVER}
_QUOTED = re.compile(r"""(?<= )(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_LONGEST = 5000  # a model may have written it


def reason(request: Request, language: Language) -> str:
    if language != "ru" or len(request.why) > _LONGEST or "\0" in request.why:
        return request.why
    values, why = iter(_QUOTED.findall(request.why)), _QUOTED.sub("\0", request.why)
    for english, russian in _SENTENCES.get(request.kind, {}).items():
        why = re.sub(english, partial(_filled, russian), why)
    return re.sub("\0", lambda _: next(values), why)


def _filled(form: str, found: re.Match[str]) -> str:
    return form.format(*map(_part, found.groups()))


def _part(text: str) -> str:
    for english, russian in _PARTS.items():
        text = re.sub(english, russian, text)
    return text
