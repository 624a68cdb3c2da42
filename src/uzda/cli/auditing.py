"""The commands that judge a contract before it ships."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uzda.cli.output import AgentPath, AsJson, out
from uzda.cli.running import load
from uzda.journal.journal import read
from uzda.journal.store import open_store
from uzda.terminal.asking import wait_for
from uzda.terminal.text import safe, signature, write
from uzda.types import UsageError

if TYPE_CHECKING:
    from uzda.audit.backtest import Case

Of = Annotated[str | None, typer.Option(metavar="NAME", help="Whose runs to take. Default: this contract's name.")]
SHOWN = 10
_HEADINGS = {
    "run": ("Would newly run", "red"),
    "wait": ("Would newly wait", "yellow"),
    "decided": ("Would newly be only recorded", "cyan"),
    "refused": ("Would newly be refused", "blue"),
    "unknown": ("Unknown", "dim"),
}
_WAS = {"run": "ran", "wait": "waited", "decided": "was only recorded", "refused": "was refused"}


def check(agent: AgentPath, json: AsJson = False) -> None:
    """Say what an agent can do alone, and what looks wrong. Exits 1 on errors."""
    from uzda import audit

    report = audit.check(load(agent))
    counts = Counter(finding.severity for finding in report.findings)
    if json:
        out.value(report)
    else:
        from rich import box
        from rich.console import Console
        from rich.table import Table

        table = Table("Tool", "Effect", "Runs alone", "Otherwise it", box=box.SQUARE, show_lines=True)
        for it in report.authority:
            alone = "\n".join([it.alone, *(f"at most {cap}" for cap in it.caps)])
            table.add_row(*map(safe, (it.tool, it.effect, alone, "\n".join(it.otherwise))))
        for column in table.columns:
            column.overflow = "fold"
        Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 120).print(table)
        for finding in report.findings:
            colour = {"error": "red", "warning": "yellow"}.get(finding.severity, "dim")
            write((f"{finding.severity}: ", colour), (finding.where, "dim"), to=sys.stdout)
            write(finding.text, to=sys.stdout, indent=2)
        write(f"Errors: {counts['error']}. Warnings: {counts['warning']}.", to=sys.stdout)
    raise typer.Exit(1 if counts["error"] else 0)


def backtest(agent: AgentPath, of: Of = None, json: AsJson = False) -> None:
    """Put the stored runs' calls through a changed contract, with no model and no effects."""
    from uzda import audit

    result = wait_for(audit.backtest(load(agent), of=of))
    if json:
        return out.value(result)
    summary = (
        f"Runs of {result.agent}: {result.runs}. Calls: {result.calls}. Changed or unknown: {len(result.changes)}."
    )
    write(summary, to=sys.stdout)
    _tell(result.changes)


def _whom(approvers: tuple[str | None, ...]) -> str:
    return " and ".join(by or "an operator" for by in approvers)


def _tell(changes: list["Case"]) -> None:
    for fate, (heading, colour) in _HEADINGS.items():
        if cases := [case for case in changes if case.now == fate]:
            write((f"{heading}: {len(cases)}", colour), to=sys.stdout)
        for case in sorted(cases, key=lambda case: case.people in (None, "approved"))[:SHOWN]:  # objections first
            was = f"{_WAS[case.was]}, and was {case.people}" if case.people else _WAS[case.was]
            if case.was == case.now:
                was = f"waited for {_whom(case.was_by)}, and would wait for {_whom(case.by)}"
            now = "; ".join(filter(None, [f"it {was}", case.rule and f"now {case.rule}", case.why]))
            write(f"{case.run}  {signature(case.tool, case.args, 60)}  ", (now, "dim"), to=sys.stdout, indent=2)
        if len(cases) > SHOWN:
            write((f"and {len(cases) - SHOWN} more; --json lists all", "dim"), to=sys.stdout, indent=2)


def suggest(
    agent: AgentPath,
    risk: Annotated[float, typer.Option(min=0, max=1, help="The highest share of objections to accept.")] = 0.05,
    of: Of = None,
    json: AsJson = False,
) -> None:
    """From people's decisions, suggest rules that let the agent act alone. Nothing is changed."""
    from uzda import audit
    from uzda.audit.patch import as_yaml

    advice = wait_for(audit.suggest(load(agent), of=of, risk=risk))
    if json:
        return out.value(advice)
    for it in advice.suggestions:
        bound = f" With 95% confidence, people would object to under {it.risk + 0.0005:.1%} of such calls."
        write((it.evidence, "bold"), bound, to=sys.stdout)
        _tell(it.changes)
        if not it.in_diff:
            write(f"Add it by hand, before rule {it.before + 1} of {it.tool} alone: {as_yaml(it.rule)}", to=sys.stdout)
    print(advice.diff, end="")  # the owner's own file, byte for byte, so that it applies
    if not advice.suggestions:
        write(f"Nothing to suggest: no rule has enough approvals to bound the risk at {risk:.1%}.")


def graph(
    agent: Annotated[str | None, typer.Argument(metavar="AGENT", help="A contract file, or its folder.")] = None,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Draw its graph, and mark its path.")] = None,
    turn: Annotated[int | None, typer.Option(metavar="N", help="The run's turn. Default: the last.")] = None,
    svg: Annotated[bool, typer.Option("--svg", help="SVG, and not Mermaid.")] = False,
    file: Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Write here; .svg implies --svg.")] = None,
) -> None:
    """Draw an agent's graph as Mermaid or SVG, with the path of a run."""
    from uzda.audit import drawing

    svg = svg or bool(file and file.suffix.lower() == ".svg")
    if run is not None:
        store = open_store()
        text = drawing.of_run(store, wait_for(read(store, run)), agent and load(agent).name, turn, svg=svg)
    elif agent is None or turn is not None:
        raise UsageError("Name an AGENT, or a run with --run." if turn is None else "--turn needs --run.")
    else:
        text = drawing.of_contract(load(agent).binding.source.data, svg=svg)
    if not file:
        sys.stdout.buffer.write(text.encode())  # both formats are UTF-8, whatever the locale
        return
    try:
        file.write_bytes(text.encode())
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from None


COMMANDS = (check, graph, backtest, suggest)
