"""One reply, taken in the steps that a small model is good at.

It picks the right tool for a request, but cannot tell when to stop calling. So it is always asked what the request
needs. If that is a call that it has made, it is told to answer; if one that it lacks values for, to look or to ask.
"""

from dataclasses import dataclass, field

from uzda.data import as_text
from uzda.models.base import Emit, Prompt
from uzda.models.local import dialect
from uzda.models.local.engine import Engine
from uzda.types import Json, Reply, ToolCall, Usage

MAX_REMINDER = 1000  # characters: to say more twice would crowd the context
TELL = "Tell me the answer in a plain sentence."
DECLINE = "Tell me in one sentence that you could not do it, for this reason: {}"
ASK = "You need my {} for that. Ask me for it in one short question."


@dataclass(slots=True)
class Turn:
    engine: Engine
    prompt: Prompt
    emit: Emit
    usage: Usage = field(default_factory=Usage)
    cut: bool = False

    async def take(self) -> Reply:
        prompt = self.prompt
        tools = {tool.name: tool.parameters for tool in dialect.shown(prompt)}
        if not tools:
            return self._words(await self._write("", aloud=True))
        if dialect.is_form(prompt):
            text = await self._write(dialect.form(prompt))
            return self._reply(dialect.new_call("finish", text, cut=self.cut))

        offers = await prompt.narrow() if prompt.narrow else tools
        text = await self._choose({name: offers.get(name) for name in tools}, or_words=not prompt.must_call)
        if not text.startswith("<"):
            return self._words(text)
        call = dialect.read_call(text, cut=self.cut)
        if call and call.name not in offers:
            needed = tools[call.name].get("required", [])
            # A read may show the same thing, and with it the values that are missing.
            reads = {name: schema for name, schema in offers.items() if schema.get("readOnly")}
            steps = {name: it for name, it in reads.items() if set() < set(it.get("required", ())) < set(needed)}
            if not steps:
                return await self._ask(needed, tools)
            call = dialect.read_call(await self._choose(steps), cut=self.cut)
        if not (call and _repeats(call, offers[call.name])):
            return self._reply(call)
        outcome, _, why = prompt.messages[-1].text.partition(": ")
        return await self._answer(
            DECLINE.format(why[:MAX_REMINDER]) if outcome in ("Refused", "Error") else TELL, tools
        )

    async def _choose(self, offers: dict[str, Json], *, or_words: bool = False) -> str:
        # After a result it has lost sight of the request, so it is shown that again.
        ending = _request(self.prompt) if self.prompt.messages[-1].role == "tool" else ""
        return await self._write(dialect.calls(offers, or_words=or_words), ending, aloud=or_words)

    async def _ask(self, needed: list[str], tools: dict[str, Json]) -> Reply:
        """It words a question far better as a reply than as the argument of a call."""
        ending = ASK.format(min(needed, key=lambda name: not name.lower().endswith("id"), default="details"))
        if all(tool.name != "ask_user" for tool in self.prompt.tools):
            return await self._answer(ending, tools)
        question = await self._write(dialect.WORDS, ending.replace("_", " "))
        return self._reply(dialect.new_call("ask_user", as_text({"question": question}), cut=self.cut))

    async def _answer(self, ending: str, tools: dict[str, Json]) -> Reply:
        if not self.prompt.must_call:
            return self._words(await self._write(dialect.WORDS, ending, aloud=True))
        grammar = dialect.calls({"finish": tools["finish"]} if "finish" in tools else tools)
        return self._reply(dialect.read_call(await self._write(grammar), cut=self.cut))

    def _words(self, text: str) -> Reply:
        return Reply(text, usage=self.usage, cut=self.cut)

    def _reply(self, call: ToolCall | None) -> Reply:
        return Reply(calls=(call,) if call else (), usage=self.usage, cut=self.cut)

    async def _write(self, grammar: str, ending: str = "", *, aloud: bool = False) -> str:
        pieces: list[str] = []

        def take(piece: str) -> None:
            pieces.append(piece)
            if aloud and not (grammar and pieces[0].startswith("<")):
                self.emit(piece)

        used, self.cut = await self.engine.complete(
            dialect.turns(self.prompt, ending), grammar, take, self.prompt.sample
        )
        # The steps share their prompt, so it counts once.
        first = self.usage if self.usage.input_tokens else used
        self.usage = Usage(first.input_tokens, self.usage.output_tokens + used.output_tokens, first.cached_tokens)
        return "".join(pieces)


def _request(prompt: Prompt) -> str:
    """The user's latest message, and their answers to questions since."""
    questions = {call.id for message in prompt.messages for call in message.calls if call.name == "ask_user"}
    request = ""
    for message in prompt.messages:
        if message.role == "user":
            request = message.text
        elif message.call_id in questions:
            request += f" {message.text}"
    return request if len(request) <= MAX_REMINDER else ""


def _repeats(call: ToolCall, schema: Json) -> bool:
    """Checked once the call is written. Ruled out by the grammar, it would become a call on some other value."""
    return not call.error and any(
        all(field == {"const": call.args[name]} for name, field in made["properties"].items() if name in call.args)
        for made in schema.get("not", {}).get("anyOf", ())
        if "properties" in made
    )
