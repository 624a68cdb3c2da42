"""One event of a run, put in words and sent by e-mail, to a webhook or to Telegram."""

import asyncio
import os
import smtplib
import ssl
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import formatdate
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

import aiohttp

from uzda.contract.triggers import Language, Recipient
from uzda.data import as_text, encode
from uzda.journal.events import Asked, Ended, Event
from uzda.server.channels.firing import signer
from uzda.server.channels.words import words
from uzda.server.oidc import LOOPBACK
from uzda.server.reasons import reason
from uzda.sessions import pooled
from uzda.terminal.text import safe, signature
from uzda.triggers.telegram import Bot, Undelivered, pieces
from uzda.types import Json, Request, UsageError

_MOST_PIECES = 4


class Letter(NamedTuple):
    id: str
    """The same at every try, so that a receiver can tell a repeat."""
    title: str
    details: str
    link: str
    request: Request | None = None
    """Only if the details show it whole, as nobody should approve what they cannot see."""

    def __str__(self) -> str:
        return "\n\n".join(filter(None, (self.title, self.details, self.link)))


def details(event: Event, language: Language) -> str:
    """Lines that a model or a tool wrote are set off, so that they cannot pass for ours."""
    if isinstance(event, Ended):
        return _quoted(as_text(event.output) if event.status == "done" else event.why or "")
    if not isinstance(event, Asked):
        return ""
    request = event.request
    call = safe(signature(request.tool, request.args or {}, None)).replace("\n", "\\n") if request.tool else ""
    until = f"{datetime.fromtimestamp(request.expires, UTC):%Y-%m-%d %H:%M} UTC" if request.expires else ""
    lines = (
        call,
        _quoted(reason(request, language)),
        _quoted(request.preview or ""),
        until and words(language)["expires"].format(until),
    )
    return "\n".join(filter(None, lines))


def _quoted(text: str) -> str:
    return "\n".join(f"│ {line}" for line in safe(text).splitlines())


async def to_telegram(bot: Bot, chat: str, letter: Letter, language: Language) -> None:
    said, request = words(language), letter.request
    hint = f"\n\n{said['reply']}" if request and request.kind == "handover" else ""
    if len(parts := [*pieces(f"{letter}{hint}")]) > _MOST_PIECES and letter.link:
        parts, request = [str(letter._replace(details=f"{letter.details[:1500]}…"))], None
    buttons = [
        {"text": said[key], "callback_data": f"{verdict} {request.id}"}
        for verdict in ("answered", "approved", "rejected")
        if request and (key := f"{request.kind} {verdict}") in said
    ]
    for number, part in enumerate(parts, 1):
        await bot.send(
            chat, part, **{"reply_markup": {"inline_keyboard": [buttons]}} if buttons and number == len(parts) else {}
        )


async def to_webhook(to: Recipient, letter: Letter, fields: Json) -> None:
    """`text` is for the incoming webhooks of chats, where `<`, `>` and `@` would make links and mentions."""
    assert to.webhook
    text = str(letter).translate({ord("<"): "‹", ord(">"): "›", ord("@"): "@\u2060", ord("]"): "]\u2060"})
    body, now = encode(fields | {"text": text, "link": letter.link}), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": letter.id,
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if to.secret_env:
        headers["webhook-signature"] = signer(to.secret_env).sign(letter.id, now, body)
    try:
        sent = (await pooled()).post(
            to.webhook, data=body, headers=headers, allow_redirects=False, timeout=aiohttp.ClientTimeout(30)
        )
        async with sent as reply:
            if reply.status >= 300:
                pause = reply.headers.get("Retry-After", "")
                raise Undelivered(
                    f"The webhook answered {reply.status}.",
                    None if reply.status == 410 else int(pause) if pause.isdecimal() else 0,
                )
    except (aiohttp.ClientError, TimeoutError) as error:  # its text may have the address, which is often a secret
        raise Undelivered(f"The webhook did not answer: {type(error).__name__}.") from None


def mail_settings() -> tuple[SplitResult, int, str]:
    try:
        server, sender = urlsplit(os.environ["UZDA_SMTP"]), os.environ["UZDA_MAIL_FROM"].strip()
        port = {"smtp": server.port or 587, "smtps": server.port or 465}[server.scheme]
        if server.hostname and "@" in sender and sender.isprintable():
            return server, port, sender
    except (KeyError, ValueError):
        pass
    raise UsageError("For e-mail, set UZDA_SMTP to smtp://USER:PASSWORD@HOST or smtps://…, and UZDA_MAIL_FROM.")


async def by_mail(to: str, letter: Letter) -> None:
    server, port, sender = mail_settings()
    host, message = str(server.hostname), EmailMessage()
    headers = {"From": sender, "To": to, "Subject": " ".join(letter.title.split()), "Date": formatdate()}
    for name, value in (headers | {"Message-ID": f"<{letter.id}@uzda>", "Auto-Submitted": "auto-generated"}).items():
        message[name] = value
    message.set_content(str(letter), cte="quoted-printable")

    def send() -> None:
        tls, at_once = ssl.create_default_context(), server.scheme == "smtps"
        with (
            smtplib.SMTP_SSL(host, port, timeout=30, context=tls)
            if at_once
            else smtplib.SMTP(host, port, timeout=30) as it
        ):
            if not at_once and host not in LOOPBACK:
                it.starttls(context=tls)
            if server.username:
                it.login(unquote(server.username), unquote(server.password or ""))
            it.send_message(message)

    try:
        await asyncio.to_thread(send)
    except OSError as error:
        raise Undelivered(f"The mail server did not take it: {error}.") from None
