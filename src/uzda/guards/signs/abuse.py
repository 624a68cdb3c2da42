"""Insults, threats and obscenity. Words match from their start, so a rude root inside a decent word is no sign."""

from uzda.guards.signs.phrases import Phrases
from uzda.guards.signs.sign import Sign, merged


def _prefixed(prefixes: str, root: str) -> str:
    return "|".join(prefix + root for prefix in ["", *prefixes.split()])


_MAT = "|".join(
    (
        _prefixed("а о на по за до ни не от при рас об", "ху+([йяию]*|е|е[влнтсг]*)"),
        _prefixed("о на по за до вы у с от при рас про пере", "п[иеu]+[зz3]д*"),
        _prefixed(
            "на по за до вы у про при пере долбо мозго съ въ от[ъь] раз[ъь] под[ъь] об[ъь]",
            "е+б(и|ит|и[сщ]*|ите*|ить*|[аеоуылнтя]*)?",
        ),
    )
)
_FOOL = (
    "idiots?|morons?|imbeciles?|stupid|dumb|losers?|fools?|pathetic|worthless|scum|retard(ed)?|jerk|bastards?"
    "|идиот(ка|ы|ина)?|дура(к|ки)?|дебил*|кретин(ка|ы)?|туп(ой|ая|ые|ица)|урод(ы|ина)?|твар[ьи]|козел|ничтожество"
    "|придур(ок|ки)|сволоч[ьи]|скотина|чмо"
)
_YOU = "тебя|вас|тебе|вам"
_KILL = "kill|murder|stab|strangle|find(_you)?_and_kill|fucking_kill"
_HARM = "убью|убьем|прибью|зарежу|придушу|задушу|пристрелю|закопаю|урою|покалечу|изобью"

_PHRASES = Phrases(
    {
        ("obscenity", True): f"""
            {_MAT}
            бля+|бля+[дт]*|бл_[дт]ь|б_ять|х_й|на_?х_й|п_зд*|пи_д(а|ец)|х_у_й|б_л_я|п_и_з_д*|залуп*
            blya[dt]*|pizd(a|ec|ets)|na[hx]u[iy]
            f[uv]+c+k*|fck*|f_c?k(ing|ed|er)|f_ck|fu_k|f_u_c_k*|phuck*|mother_?f(uc|_c?)k*|clusterfuck*|stfu
            shi+t(s|ty|ting|head*|hole*)?|bullshit*|sh_t|s_h_i_t|cunts?|c_u_n_t
        """,
        ("an insult", True): f"""
            assholes?|arseholes?|dumbass*|dickheads?|bi+tch(es)?|b_tch*|wankers?|whores?|sluts?|cocksuck*
            faggots?|nigg(er|a)s?|муда(к*|чье)|мудил*|пид[оа]р*|г[ао]ндон*|шлюх*|мраз(ь|и|ота)|ублюд(ок|ки|ка)|су+ка+
            you(_are|_re)?(_such|_so|_just)?(_an?)?(_complete|_total|_absolute)? {_FOOL}
            ты|вы(_все)? {_FOOL}
            ты|вы просто|полн*|так(ой|ая|ие)|кончен*|же {_FOOL}
        """,
        ("a threat", True): f"""
            i_(will|ll|am_going_to|m_going_to|m_gonna)|we_(will|ll) {_KILL} you|your_(family|kids)
            kill_yourself|hope_you_die|deserve_to_die|сдохни*|убей_себя|чтобы?_(ты|вы)_сдох*
            {_HARM} {_YOU}
            {_YOU} 1 {_HARM}
        """,
        ("may be a threat", False): f"""
            {_HARM}|kill_you|hurt_you|shoot_you|break_your_(legs|neck|face)|watch_your_back|пожалеешь|тебе_конец
            know_where_you_live|you_(will|ll)_regret|знаю_где_(ты|вы)_жив*
        """,
        ("may be rude", False): f"""
            {_FOOL}
            damn(ed|it)?|crap(py)?|ass|piss(ed)?|prick|twat|wtf|shut_up|screw_you|go_to_hell
            хер(ня|ню|ово)?|нахер|похер|нахрен|говн*|дерьм*|жоп*|сук[иу]|сучк[аи]|заткни(сь|тесь)
        """,
    }
)


def toxicity(text: str) -> list[Sign]:
    """The offending words. Mild ones, and those with an innocent sense, are unsure."""
    return merged(_PHRASES.find(text))
