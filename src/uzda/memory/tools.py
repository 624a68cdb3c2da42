"""The tools through which a run reads and writes memory. None has an argument that names whose."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Literal

from pydantic import Field

from uzda.knowledge.finder import MAX_QUERY
from uzda.memory.memories import MAX_TEXT, Memories, Scope
from uzda.memory.records import Memory
from uzda.tools.hook import Call
from uzda.tools.tool import Duty, Tool, tool
from uzda.types import Json, ModelError, ToolError, UsageError

_Text = Annotated[str, Field(max_length=MAX_TEXT)]


def tools(memories: Memories) -> list[Tool[Any, Any]]:
    @contextmanager
    def scope(call: Call, *, team: bool = True) -> Iterator[Scope]:
        if call.user is None:
            raise ToolError("This conversation has no user, so there is no memory.")
        try:
            yield memories.of(
                call.user, roles=call.roles, team=call.team if team and memories.settings.team else None, run=call.run
            )
        except (UsageError, ModelError) as error:
            raise ToolError(str(error)) from None

    @tool(effect="read", trusted=True, timeout=300)
    async def recall(query: str, call: Call) -> Json:
        """Search your memory of earlier conversations."""
        with scope(call) as mine:
            return [_shown(it) for it in await mine.recall(query[:MAX_QUERY])]

    @tool(effect="write", trusted=True, idempotent=True, timeout=300)
    async def remember(
        text: _Text,
        call: Call,
        kind: Literal["fact", "preference", "lesson"] = "fact",
        about: Annotated[str, Field(max_length=100)] = "",
        replaces: str = "",
        days: Annotated[int, Field(ge=0, le=36500)] = 0,
    ) -> str:
        """Keep one lasting thing for later conversations, as a short sentence that stands alone.

        If only one such thing can hold at a time, name it in `about`, such as "home city". If it corrects a memory,
        give that id in `replaces`. If it will stop being true, give the `days` that it lasts.
        """
        with scope(call) as shared:
            private = call.secret or not shared.may("write") or replaces.startswith("m")
        with scope(call, team=not private) as mine:
            more: dict[str, Any] = {"about": about.strip(), "replaces": replaces, "keep": days * 86400 or None}
            kept = await mine.add(text, kind=kind, untrusted=call.exposed, secret=call.secret, key=call.key, **more)
            stays = replaces and all(it.id != replaces for it in await mine.history(kept.id))
        beside = f" {replaces} stays beside it, as this conversation has read untrusted text." if stays else ""
        return f"Kept as {kept.id}, for {'the team' if kept.team else 'this user only'}.{beside}"

    @tool(effect="critical", trusted=True, idempotent=True)
    async def forget(id: str, call: Call) -> str:
        """Delete a memory for good, when the user asks for that."""
        with scope(call) as mine:
            return f"Forgot {', '.join(it.id for it in await mine.forget(id))}."

    @forget.verify
    async def is_gone(id: str, call: Call) -> bool:
        with suppress(ToolError), scope(call) as mine:
            return not await mine.history(id)
        return True

    @forget.preview
    async def what_goes(id: str, call: Call) -> str:
        with scope(call) as mine:
            return "\n".join(f"-{it.text}" for it in await mine.history(id))

    @tool(effect="write", trusted=True, idempotent=True, timeout=300)
    async def remember_run(text: _Text, kind: Literal["summary", "lesson"], call: Call, replaces: str = "") -> str:
        """Keeps what a conversation leaves behind. A summary that has been forgotten is not continued."""
        with scope(call, team=False) as mine:
            marks = {"untrusted": call.exposed, "secret": call.secret}
            return (await mine.add(text, kind=kind, replaces=replaces, key=call.key, **marks)).id  # type: ignore[arg-type]

    async def take_back(call: Call) -> None:
        with scope(call) as mine:
            await mine.take_back(call.key)

    remember.undo(take_back, idempotent=True)
    remember_run.undo(take_back, idempotent=True)
    recall.duty = Duty("memory", automatic=True, carries=_marks)
    remember.duty = forget.duty = Duty("memory")
    remember_run.duty = Duty("memory", automatic=True, hidden=True)
    return [recall, remember, forget, remember_run]


def _shown(memory: Memory) -> Json:
    shown = {"id": memory.id, "date": memory.date, memory.kind: memory.text}
    more: Json = {"about": memory.about, "by": memory.team and memory.by, "untrusted": memory.untrusted}
    more |= {"secret": memory.secret, "personal": memory.personal}
    return shown | {key: it for key, it in more.items() if it}


def _marks(result: Json) -> tuple[bool, bool]:
    return any("untrusted" in it for it in result), any("secret" in it for it in result)
