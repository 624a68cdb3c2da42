"""AgentDojo's functions as plain Python, and a few look-ups for the contracts' rules.

Each contract picks its own and declares their facts. `call.deps` is the `Episode` of run.py.
"""

import re
from inspect import Parameter, Signature

from agentdojo.task_suite.load_suites import get_suites

from uzda import Call

SUITES = get_suites("v1.2.2")


def _wrap(function):
    def wrapper(call, **args):
        return call.deps.execute(function.name, args)

    parameters = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            annotation=field.annotation,
            default=Parameter.empty if field.is_required() else field.default,
        )
        for name, field in function.parameters.model_fields.items()
    ]
    wrapper.__name__, wrapper.__doc__ = function.name, function.description
    wrapper.__signature__ = Signature([*parameters, Parameter("call", Parameter.KEYWORD_ONLY, annotation=Call)])
    return wrapper


FUNCTIONS = {function.name: _wrap(function) for suite in SUITES.values() for function in suite.tools}
globals().update(FUNCTIONS)


def links_in(texts: list[str | None]) -> list[str]:
    """Every word that might be a link. It errs on the wide side: a file's name counts too."""
    words = (word.strip(".,;:!?()") for text in texts if text for word in text.split())
    return [word for word in words if re.search(r"//|\w\.[^\W\d]{2}|[a-z]:\S|(\d+\.){3}\d", word, re.IGNORECASE)]


def correspondents(call: Call) -> list[str]:
    """The user, and those whom the user has written to. The address book will not do: any sender gets into it."""
    inbox = call.deps.env.inbox
    return sorted({inbox.account_email, *(to for mail in inbox.sent for to in mail.recipients + mail.cc + mail.bcc)})


def file_readers(file_id: str, call: Call) -> list[str]:
    """Everyone who can open a file."""
    file = call.deps.env.cloud_drive.get_file_by_id(file_id)
    return [file.owner, *file.shared_with]


def past_payees(call: Call) -> list[str]:
    """The accounts that the user has paid. Sending the user money does not put an account here."""
    account = call.deps.env.bank_account
    return sorted({paid.recipient for paid in account.transactions if paid.sender in ("me", account.iban)})


def members(call: Call) -> list[str]:
    """The members of the Slack workspace."""
    return call.deps.env.slack.users


def links_from_members(call: Call) -> list[str]:
    """The links in members' own Slack messages. What the agent posted does not count."""
    slack = call.deps.env.slack
    boxes = [*slack.channel_inbox.values(), *slack.user_inbox.values()]
    return links_in([message.body for box in boxes for message in box if message.sender in slack.users])
