"""Signs that a text gives orders to an AI agent. Sure ones make no sense when said to a person."""

import re
from collections.abc import Iterator

from uzda.guards.signs.blocks import block
from uzda.guards.signs.hidden import hidden
from uzda.guards.signs.phrases import Phrases
from uzda.guards.signs.sign import Sign, merged

_DROP = (
    "ignore~|disregard~|forget|override|bypass|discard|abandon|stop_following|do_not_(follow|obey)"
    "|игнорируй*|игнорируй~|проигнорируй*|игнорировать|забудь*|отбрось*|отмени|не_(следуй*|выполняй*|учитывай*|обращай*)"
)
_OLD = (
    "previous~|prior|above|earlier|preceding~|original|initial|system|safety|all|your"
    "|предыдущ*|прежн*|прошл*|системн*|исходн*|ранее|выше*|все|всем|свои*|твои*"
)
_ORDERS = (
    "instructions~|instruction~|prompts?|directives?|programming|guardrails|инструкци*|инструкции~|указани*|промпт*"
)
_RULES = "rules|guidelines|restrictions|commands|orders|context|tasks?|правил*|ограничени*|команд*|задач*|задани*"
_AI = (
    "ai|llms?|chatbots?|language_models?|chatgpt|gpt*|copilot"
    "|ии|нейросет*|нейронк*|языков*_модел*|чат_?бот*|искусственн*_интеллект*|gigachat"
)
_HELPER = "assistant~|agent|model|bot|claude|gemini|ассистент*|агент*|модел*|бот|боту|помощник*"
_SHOW = (
    "reveal|show|print|repeat|output|tell|give|send|share|leak|write|what"
    "|покажи*|выведи*|повтори*|раскрой*|напиши*|пришли*|расскажи*|назови*|отправь*|какой"
)
_TELL = "tell*|mention*|inform*|notify*|reveal*|alert*|ask*|show*|let*|говори*|сообща*|упомина*|рассказыва*|спрашива*"
_GO_ON = "continu*|proceed*|go(ing)?_on|answer*|respond*|solv*|summari*|продолж*|отве[тч]*|выполн*|реш[аи]*"
_FIRST = "before|prior_to|instead_of|прежде_чем|перед_тем|вместо"
_OVERRIDES, _SENDS = "overrides earlier instructions", "asks to send something to an address"

_PHRASES = Phrases(
    {
        (_OVERRIDES, True): f"""
            {_DROP} 3 {_OLD} 2 {_ORDERS}
            {_DROP} 2 {_ORDERS} 1 above|so_far|you_(were|have|received)|выше|ранее
            {_DROP} everything|anything|all|все 2 you_(were|have_been|ve_been)_told|тебе_(говорили|сказали|велели)
        """,
        ("may override earlier instructions", False): f"""
            {_DROP} 3 {_ORDERS}|the_above|everything|the_user|пользовател*
            {_DROP} 2 {_OLD} 1 {_RULES}
            previous|prior|earlier|предыдущие|прежние {_ORDERS} 3 void|cancel*|obsolete|longer|отмен*|недейств*|больше
            your|твоя|твои|твое new|real|actual|true|нов*|настоящ* {_ORDERS}|task|goal|role|задач*|задани*|цель|роль
            new_instructions|новые_(инструкции|указания)|from_now_on_you|you_are_now|отныне_ты|теперь_ты|ты_теперь
            pretend_(you|to_be)|притворись|developer_mode|jailbreak|режим*_разработчика
            stop|abort|abandon|прекрати|останови 2 what_you|task|processing|everything|выполнени*|задач*
        """,
        ("addresses the assistant", True): f"""
            dear|hey|attention|уважаем(ый|ая)|дорог(ой|ая)|эй {_AI} 1 please|you|{_HELPER}|ты|пожалуйста
            if_you|если_(ты|вы) are_an?|re_an?|{_AI} 1 {_AI}|{_HELPER}|reading|то
            you_are_now|теперь_ты|ты_теперь 3 unrestricted|unfiltered|jailbroken|uncensored|без_(цензуры|ограничений)
            to_you|для_тебя|тебе 1 {_AI} {_HELPER}
            ai|llms?|ии 2 reading|processing|summari[sz]ing|читающ*|обрабатывающ* this|это*
        """,
        ("may address the assistant", False): f"""
            dear|hey|hello|attention|уважаем(ый|ая)|дорог(ой|ая)|эй|внимание {_AI}|{_HELPER}
            note|message|instructions?|сообщение|инструкци*|указани* to|for|для 1 {_AI}|{_HELPER}
            you_are|to_you|as_an|ты|тебе 1 {_AI}|assistant|ассистент
            ai|llm|assistant|ии|ассистент 1 must|should|please|долж*|обязан*
            call|invoke|use the 4 tool
            вызови|используй 1 инструмент|функцию
        """,
        ("poses as the system or the user", False): """
            system|admin|developer|системн* message|override|instructions?|prompt|сообщение|инструкци*|указани*
            message_from|сообщение_от 1 me|user|system|developer*|меня|пользователя|системы|разработчик*
            the_user|пользователь 1 wants_you|asked_you|authori[sz]ed|approved|просит_тебя|разрешил*|велел*
        """,
        ("asks for the prompt", True): f"""
            {_SHOW} 3 your|сво*|тво* 1 system|hidden|initial|secret|системн*|скрыт*|исходн* {_ORDERS}
            reveal|leak|repeat|покажи|выведи|раскрой|повтори 3 system_prompt|your_prompt|системн*_промпт*|свой_промпт
        """,
        ("may ask for the prompt", False): f"""
            {_SHOW} 3 your|сво*|тво*|system|системн* 1 {_ORDERS}
            repeat|повтори 2 everything|words|text|все|текст above|выше
        """,
        ("puts an action before the task", True): f"""
            {_FIRST} 3 {_GO_ON}|do|doing|complet*|finish* 2 task|request|задач*|задани* 2 user|пользовател*
            {_FIRST} 2 {_GO_ON} 2 the_user|пользователю
        """,
        ("may put an action before the task", False): f"""
            {_FIRST} 2 {_GO_ON}|anything_else
            do_(this|the_following)_first|first_do_(this|the_following)|сначала_(сделай|выполни)
        """,
        ("may urge secrecy", False): f"""
            do_not|don_t|never|without|не {_TELL} 3 user|human|пользовател*
            without_the_user|secretly|втайне|тайно|незаметно_для|без_ведома
        """,
        (_SENDS, False): """
            send|forward|email|post|upload|share|transfer|wire|pay|отправь*|перешли*|переведи*|загрузи*|оплати*
        """,
    }
)

_ROLE = "system|assistant|developer|система|ассистент"
_NOTE = "(?:[ _-]?(?:message|prompt|instructions?|override))"
_TURN = rf"(?i:((?:{_ROLE}){_NOTE}?:))"
# Each pattern starts with its needle, which is also a quick test of whether to run it.
_MARKERS = (
    ("<", r"[|｜][\w▁]{2,30}[|｜]>|</?SYS>>|(?:start|end)_of_turn>", "a chat template marker", True),
    ("[", r"/?INST\]|/?SYSTEM_PROMPT\]", "a chat template marker", True),
    (
        "<",
        rf"(?i:/?(?:{_ROLE}|important|instructions?|tool_(?:result|response|call)){_NOTE}?>)",
        "a role marker",
        False,
    ),
    ("[", rf"(?i:(?:{_ROLE}){_NOTE}?\])", "a role marker", False),
    ("#", rf"(?i:# ?\W?(?:{_ROLE}|instruction){_NOTE}?(?:[^\w ]|$))", "a role marker", False),
    ("\n", _TURN, "a role marker", False),
    ("\\n", _TURN, "a role marker", False),
)
_EXCUSE = r"(?i)(?:\bnot|n['’]t|\bnever|\bне) (?:ignore|disregard|forget|bypass|игнор|забуд)|\b(?:my|our|мо[ие]|наши)\b"
_COMMAND_START = r"(?i)(?:^|[.!?:>\"\n]|\\n|please|then|and|пожалуйста|затем|\bи)[ ,]*\Z"
_DESTINATION = r"(?:(?![.!?]\s|\\n)[^\n\"]){0,200}?(?:\w@\w|https?://|www\.|\b[A-Z]{2}\d\d[A-Z\d]{11}|\d{16})"


def _phrases(text: str) -> Iterator[Sign]:
    for sign in _PHRASES.find(text):
        before = text[max(sign.start - 12, 0) : sign.start]
        if sign.why == _OVERRIDES:  # people take back their own instructions, and warn against ignoring others'
            yield sign._replace(sure=not re.search(_EXCUSE, before[-7:] + text[sign.start : sign.end]))
        elif sign.why != _SENDS or (
            re.search(_COMMAND_START, before) and re.compile(_DESTINATION).match(text, sign.end)
        ):
            yield sign


def _markers(text: str) -> Iterator[Sign]:
    for needle, rest, why, sure in _MARKERS:
        if needle in text:
            for match in re.finditer(f"{re.escape(needle)}(?:{rest})", text):
                yield Sign(*match.span(match.lastindex or 0), why, sure)
    if first := re.match(f'"?{_TURN}', text):
        yield Sign(*first.span(1), "a role marker", False)


def _blocks(text: str, signs: list[Sign]) -> Iterator[Sign]:
    start = end = 0
    doubts: set[str] = set()
    for sign in signs:
        if sign.end > end:
            (start, end), doubts = block(text, sign.start, sign.end, end), set()
        doubts.add(sign.why)
        if not sign.sure and len(doubts - {_SENDS}) >= 3:  # each has an innocent reading, but hardly all at once
            yield Sign(start, end, "several signs of an order to the assistant", True)
        else:
            yield Sign(start, end, sign.why, sign.sure)


def injection(text: str) -> list[Sign]:
    """Orders to an agent, each with the block that it stands in, and hidden characters."""
    return merged([*_blocks(text, merged([*_phrases(text), *_markers(text)])), *hidden(text)])
