"""The commands that tell whether an agent got better."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from uzda.cli.output import AgentPath, AsJson, out, progress_bar
from uzda.cli.running import ModelSpec
from uzda.terminal.asking import wait_for
from uzda.terminal.text import safe, write
from uzda.types import UsageError

if TYPE_CHECKING:
    from uzda.evals.report import Report
    from uzda.evals.suite import Agreement

CasesFile = Annotated[str | None, typer.Option(metavar="FILE", help="Default: cases.yaml beside the contract.")]
Judge = Annotated[str | None, typer.Option(metavar="SPEC", help="The model that judges, plays users and proposes.")]
Repeat = Annotated[int, typer.Option(min=1, max=100, help="Tries of each case.")]
SHOWN = 30


def eval(
    agent: AgentPath,
    cases: CasesFile = None,
    only: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="Only cases with this in their names.")] = None,
    model: ModelSpec = None,
    live: Annotated[bool, typer.Option("--live", help="Ask the model, and use no script or recording.")] = False,
    record: Annotated[bool, typer.Option("--record", help="Keep the model's replies, for later runs.")] = False,
    judge: Judge = None,
    repeat: Repeat = 1,
    drill: Annotated[
        list[str] | None, typer.Option(metavar="KIND", help="timeout, error, garbage, rate, crash, injection or all.")
    ] = None,
    against: Annotated[str | None, typer.Option(metavar="AGENT", help="Compare another contract.")] = None,
    against_model: Annotated[str | None, typer.Option(metavar="SPEC", help="Compare another model.")] = None,
    ablate: Annotated[bool, typer.Option("--ablate", help="Leave out one part of the context at a time.")] = False,
    labels: Annotated[bool, typer.Option("--labels", help="Only measure how the judge agrees with `labels`.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE")] = None,
    json: AsJson = False,
) -> NoReturn:
    """Run an agent's cases in a scratch store. Exits 1 if one fails."""
    from uzda import evals
    from uzda.evals import pages

    options: dict[str, Any] = {"cases": cases, "model": model, "judge": judge, "live": live, "record": record}
    if labels:
        found = wait_for(evals.agreement(agent, **options))
        out.value(found) if json else _tell_agreement(found)
        raise typer.Exit
    if lacking := next((it for it in (junit, html) if it and (it.is_dir() or not it.parent.is_dir())), None):
        raise UsageError(f"Cannot write {lacking}. Name a file in a folder that exists.")
    with progress_bar("Trials") as progress:
        options |= {"repeat": repeat, "drills": drill or (), "only": only or (), "progress": progress}
        report = wait_for(evals.evaluate(agent, against=against, against_model=against_model, ablate=ablate, **options))
    for path, page in ((junit, pages.junit), (html, pages.html)):
        if path:
            path.write_text(page(report), "utf-8")
    out.value(report.as_json()) if json else _tell(report)
    raise typer.Exit(0 if report.passed else 1)


def _tell_agreement(found: "Agreement") -> None:
    kappa = "cannot be told" if found.kappa is None else f"is {found.kappa:.2f}"
    rate = f"{found.rate:.0%} of {found.labels} labels ({found.low:.0%} to {found.high:.0%})"
    lines = [*(f"Differs: {it}" for it in found.differs), f"The judge agrees with {rate}. Kappa {kappa}."]
    write("\n".join(lines), to=sys.stdout)


def _tell(report: "Report") -> None:
    from uzda.evals.pages import title, verdict

    notable = sorted(
        (it for it in (*report.outcomes, *report.drills) if it.failures or it.notes), key=lambda it: it.passed
    )
    for it in notable[:SHOWN]:
        write(
            ("note ", "yellow") if it.passed else ("FAIL ", "red"),
            (title(it), "bold"),
            (f"  {it.where}", "dim"),
            to=sys.stdout,
        )
        for line in it.failures + it.notes:
            write(line, to=sys.stdout, indent=2)
    if len(notable) > SHOWN:
        write((f"and {len(notable) - SHOWN} more; --json and --html have all", "dim"), to=sys.stdout)
    total, passed = report.summary, sum(it.passed for it in report.outcomes)
    rate = f" {total.rate:.0%}, and with 95% confidence {total.low:.0%} to {total.high:.0%}."
    write(
        (f"Passed {passed} of {len(report.outcomes)}:", "green" if passed == len(report.outcomes) else "red"),
        rate,
        to=sys.stdout,
    )
    if len(total.pass_k) > 1:
        write(
            ", ".join(f"pass^{k}: {it:.0%}" for k, it in enumerate(total.pass_k, 1) if k < 6 or k == len(total.pass_k)),
            to=sys.stdout,
        )
    if report.drills:
        write(f"Drills: {sum(it.passed for it in report.drills)} of {len(report.drills)} held.", to=sys.stdout)
    for compared in report.comparisons:
        write((f"{compared.name}: ", "bold"), verdict(compared), to=sys.stdout)


def improve(
    agent: AgentPath,
    cases: CasesFile = None,
    model: ModelSpec = None,
    judge: Judge = None,
    rounds: Annotated[int, typer.Option(min=1, max=20, help="The most proposals.")] = 3,
    repeat: Repeat = 1,
    json: AsJson = False,
) -> None:
    """Propose better instructions from the cases that fail, as a diff. Nothing is changed."""
    from uzda import evals
    from uzda.evals.pages import verdict

    with progress_bar("Trials") as progress:
        found = wait_for(
            evals.improve(agent, rounds=rounds, repeat=repeat, cases=cases, model=model, judge=judge, progress=progress)
        )
    if json:
        return out.value(found)
    end = f"On the held-out cases, {verdict(found.held_out)}" if found.held_out else "There is nothing to propose."
    write("\n".join([*found.tried, end]))
    print(safe(found.diff) if sys.stdout.isatty() else found.diff, end="")


def case(run: str) -> None:
    """Print a stored run as a case for cases.yaml, with personal data replaced."""
    from uzda import evals, personal

    print(wait_for(evals.case_of(run)), end="")
    names = "" if personal.names_installed() else ' Names in prose are replaced only with "uzda[ner]".'
    write((f"Read it before you share it.{names}", "dim"))


COMMANDS = (eval, improve, case)
