"""The one mechanism of all guards: check, ask a judge if unsure, journal the verdicts, and act on the hardest."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, get_args

from uzda.contract import guards as g
from uzda.contract.schema import Policy
from uzda.data import clean, plain
from uzda.guards.checks import CHECKS, Finding
from uzda.guards.judge import confirms
from uzda.guards.shield import Shield, vault_of
from uzda.guards.texts import Flat, Patch, searched
from uzda.journal.events import Checked
from uzda.journal.store import Batch, Claim, Exhausted
from uzda.models.base import Model
from uzda.run.claims import digest
from uzda.run.people import confirm
from uzda.run.run import Run, trace
from uzda.run.screening import WITHHELD
from uzda.run.stops import Blocked, Failure
from uzda.tools.hook import Hook
from uzda.types import Attachment, Json, Place, StoreError, ToolError, Verdict

FUNCTION_NAMES = ("text", "at", "user", "roles", "inputs", "deps")
_HARDNESS = ("pass", *get_args(g.Action))


@dataclass(frozen=True, slots=True)
class _Post:
    name: str
    guard: Any
    layer: int


class Screen:
    """The guards of a contract and of all that it extends."""

    def __init__(self, layers: list[Policy], functions: Mapping[str, Hook]) -> None:
        order = [*g.Guards.model_fields]
        posts = [_Post(name, it, i) for i, layer in enumerate(layers) for name, _, it in layer.guards.each()]
        self.posts, self.functions = sorted(posts, key=lambda it: order.index(it.name)), functions
        self.hiding = [it.guard for it in posts if it.guard.action == "pseudonymise"]
        self.places = {at for it in posts if it.guard.action not in ("pseudonymise", "note") for at in it.guard.stands}

    def shield(self, run: Run, model: Model) -> Model:
        return model if model.local or not self.hiding else Shield(model, run, vault_of(run, self.hiding))

    async def screen(self, run: Run, step: str, at: Place, value: Any, *, aside: bool = False) -> Any:
        """`value` as it may pass. Raises `Blocked`, or `Failure` with what an answer must mend."""
        if self.hiding:
            vault = vault_of(run, self.hiding)
            if at != "answer" and not isinstance(value, Attachment):  # while each value is still beside its label
                await searched(text := Flat(value).text, lambda: vault.learn(text), slow=vault.names)
        late = run.turn < len(run.ledger.said)  # a guard that was added since must still see what the model will
        posts = [it for it in self.posts if _applies(it, at, value, aside) and not (late and it.name == "rate")]
        if not isinstance(checked := run.ledger.steps.get(step), Checked):
            if not posts:
                return value
            run.turn = len(run.ledger.said) if late else run.turn  # of this scope alone, so that a judge may be asked
            decided = await self._decide(run, step, at, value, posts)
            checked = run.journal.record(Checked("guard", _in_hindsight(decided) if late else decided, step=step))
        value = checked.value.get("masked", value)
        hardest: Json = max(checked.value["verdicts"], key=lambda it: _HARDNESS.index(it["verdict"]), default={})
        match hardest.get("verdict"):
            case "escalate":
                shown = {"text": value.name if isinstance(value, Attachment) else value}
                why = f"The guard {hardest['guard']} holds this {at} back. {hardest['why']} Approve to let it pass."
                answer = confirm(run, f"{step}/person", "guard", shown, why, hardest.get("by"), None)
                if answer.verdict == "approved":
                    return value if isinstance(value, Attachment) else (answer.args or shown)["text"]
            case "repair" if at == "answer":
                raise Failure(" ".join(it["why"] for it in checked.value["verdicts"] if it["verdict"] == "repair"))
            case None | "pass" | "note" | "mask":
                return value
        raise Blocked(hardest["guard"], hardest.get("say") or f"The {at} was blocked by the guard {hardest['guard']}.")

    async def _decide(self, run: Run, step: str, at: Place, value: Any, posts: list[_Post]) -> Json:
        """Every cheap check comes before any judge, who then sees only what the masks have left."""
        verdicts, unsure, flat = [], [], Flat(value)
        for number, post in enumerate(posts):
            verdicts.append(verdict := {"guard": post.name, "verdict": "pass", "why": "Nothing was found."})
            flat, finding = await self._try(run, f"{step}/{number}", at, flat, post, verdict, judging=False)
            unsure += [(number, post, verdict)] if finding else []
            if verdict["verdict"] == "block":
                break
        for number, post, verdict in unsure:
            if any(it["verdict"] in ("block", "repair") for it in verdicts):
                verdict["why"] = "It was unsure, and another guard has decided."
            else:
                flat, _ = await self._try(run, f"{step}/{number}", at, flat, post, verdict, judging=True)
        return {"at": at, "verdicts": verdicts} | ({} if flat.value is value else {"masked": plain(flat.value)})

    async def _try(
        self, run: Run, step: str, at: Place, flat: Flat, post: _Post, verdict: dict[str, Json], *, judging: bool
    ) -> tuple[Flat, Finding | None]:
        """Fills `verdict` in. Gives the value, masked if so, and the finding if it still needs the judge."""
        guard, value, action = post.guard, flat.value, post.guard.action
        try:
            if guard.when and not await run.evaluate(lambda context: context.holds(guard.when, post.layer), step):
                verdict["why"] = "It does not apply."
                return flat, None
            finding = await self._find(run, step, at, flat, post)
            if isinstance(finding, Verdict):
                text = finding.text if isinstance(value, str) else None
                whole = [] if text is None else [Patch(0, len(value), text)]
                action, finding = finding.action or ("mask" if whole else action), Finding(finding.why, whole)
            if finding and finding.question and guard.judge != "none":
                if not judging:
                    return flat, finding
                agrees, reason = await confirms(run, step, finding, guard.judge)
                finding.why = f"{finding.why if agrees else 'It was unsure.'} The judge: {reason}"
                action = action if agrees else "pass"
            elif finding and finding.question and not finding.likely:
                finding.why, action = "It was unsure, and has no judge.", "pass"
            if finding and action == "mask" and finding.patches:
                flat = Flat(flat.patched(finding.patches))
            elif finding and action in ("mask", "pseudonymise"):
                action = "block"  # there is nothing that a mask could do
        except StoreError:
            raise
        except Exception as error:  # a guard that cannot check has not said that all is well
            detail = getattr(error, "detail", None) or (None if isinstance(error, Failure) else trace(error))
            why = f"The guard failed. {error}" if isinstance(error, Failure) else "The guard failed."
            action, finding = "block", Finding(why)
            verdict |= {"detail": detail} if detail else {}
        if finding:
            verdict |= {"verdict": action, "why": finding.why}
            verdict |= {key: it for key in ("say", "by") if (it := getattr(guard, key))}
        return flat, None

    async def _find(self, run: Run, step: str, at: Place, flat: Flat, post: _Post) -> Finding | Verdict | None:
        guard = post.guard
        if post.name == "rate":
            return await _rate(run, step, guard)
        if post.name == "python":
            return await self._function(run, at, flat.text, guard)
        if isinstance(flat.value, Attachment) or post.name == "type":
            return _file(post, flat.value)
        return await searched(
            flat.text, lambda: CHECKS[post.name](guard, flat.text, run), slow=getattr(guard, "names", False)
        )

    async def _function(self, run: Run, at: Place, text: str, guard: g.Function) -> Verdict | None:
        given = text, at, run.ledger.started.user, [*run.ledger.roles], run.inputs, run.cast.deps(run.agent)
        try:
            said = await run.invoke(
                "guard", self.functions[guard.function], dict(zip(FUNCTION_NAMES, given, strict=True)), 60, "function"
            )
        except ToolError as error:
            said = clean(str(error))
        if said is None or said is True:
            return None
        if isinstance(said, dict) and said.get("action") in (None, *_HARDNESS):
            return Verdict(**said)
        if said is not False and not isinstance(said, str):
            raise Failure("It must give None, a reason or a `Verdict`.")
        return Verdict(said or "The function said no.")


def _in_hindsight(decided: Json) -> Json:
    """An old turn can be neither mended, held up nor stopped. Its words can only be kept from the model."""
    for it in decided["verdicts"]:
        if it["verdict"] == "repair":
            it["verdict"] = "note"
        elif it["verdict"] in ("block", "escalate") and decided["at"] in ("input", "answer"):
            it["verdict"], decided["masked"] = "mask", WITHHELD.text
        elif it["verdict"] == "escalate":
            it["verdict"] = "block"
    return decided


def _applies(post: _Post, at: Place, value: Any, aside: bool) -> bool:
    if at not in post.guard.stands or (aside and post.name in ("grounded", "disclaimer", "rate", "type")):
        return False
    if isinstance(value, Attachment):  # an image or a PDF, which no check of text can read
        return post.name in ("type", "size") or (post.name == "personal_data" and not post.guard.images)
    return bool(post.guard.action != "pseudonymise")


def _file(post: _Post, file: Attachment | str) -> Finding | None:
    kind = "text" if isinstance(file, str) else file.media_type.partition("/")[2]
    if post.name == "type":
        return None if kind in post.guard.allow else Finding(f"Files of the type {kind} are not taken.")
    assert isinstance(file, Attachment)
    if post.name == "size":
        return Finding(f"It is over {post.guard.max:,} bytes.") if len(file.data) > post.guard.max else None
    return Finding("An image or a PDF cannot be checked for personal data.")


async def _rate(run: Run, step: str, guard: g.Rate) -> Finding | None:
    name = digest("rate", run.terms.contract.name, run.ledger.started.user, guard.max, round(guard.period * 1000))
    claim = Claim(name, run.journal.key(step), Decimal(1), Decimal(guard.max), guard.period, "")
    try:
        await run.journal.store.append(Batch(run.ledger.run, claims=[claim]))
    except Exhausted:
        return Finding(f"There have been {guard.max} messages in {guard.period:g} seconds.")
    return None
