"""A report as JUnit XML, and as one HTML page that loads nothing."""

import io
from collections.abc import Iterator
from html import escape
from math import ceil
from statistics import median
from xml.etree import ElementTree as xml

from uzda.evals.report import Comparison, Outcome, Report
from uzda.terminal.account import Account
from uzda.terminal.text import safe

_STYLE = """
:root{color-scheme:light dark;--good:#1a8754;--bad:#d63a3a;--soft:#8884;--dim:#888}
body{font:15px/1.5 system-ui,sans-serif;max-width:60rem;margin:2rem auto;padding:0 1rem}
h1{margin-bottom:0}h2{margin-top:2.2rem;font-size:1.1rem}a{color:inherit}:target{outline:2px solid var(--bad)}
.dim{color:var(--dim)}.bad{color:var(--bad)}.good{color:var(--good)}.row{display:flex;flex-wrap:wrap;gap:1rem}
.card{flex:1 1 11rem;border:1px solid var(--soft);border-radius:10px;padding:.8rem 1rem}
.card b{display:block;font-size:1.7rem}table{border-collapse:collapse;width:100%}
td{vertical-align:top;padding:.35rem .8rem .35rem 0;border-bottom:1px solid var(--soft);overflow-wrap:anywhere}
td:first-child{min-width:9rem}
pre{white-space:pre-wrap;overflow-wrap:anywhere;background:#8881;padding:1rem;border-radius:8px;font-size:13px}
svg{width:100%;max-width:22rem;display:block}svg text{font-size:13px;fill:var(--dim);text-anchor:middle}
rect,circle{fill:#4c7fe0}path{stroke:#8886}.span{stroke:#4c7fe088;stroke-width:5}
"""


def title(it: Outcome) -> str:
    return it.case + (f" #{it.repeat + 1}" if it.repeat else "") + (f", {it.drill}" if it.drill else "")


def trace(outcome: Outcome) -> str:
    account = Account(full=True)
    account.to = text = io.StringIO()
    for event in outcome.events:
        account(event)
    return text.getvalue()


def verdict(it: Comparison) -> str:
    said = "that is within noise" if it.noise else f"it is {'better' if it.difference > 0 else 'worse'}"
    points = f"{it.difference * 100:+.1f} points ({it.low * 100:+.1f} to {it.high * 100:+.1f})"
    return f"{it.rate:.1%} pass, {points}, p = {it.p:.2g}: {said}."


def junit(report: Report) -> str:
    def text(value: str) -> str:
        return safe(value).replace("\ufffe", "").replace("\uffff", "")  # XML has no way to write those

    suites = xml.Element("testsuites")
    for name, outcomes in ((report.agent, report.outcomes), (f"{report.agent} drills", report.drills)):
        counts = {"tests": str(len(outcomes)), "failures": str(sum(not it.passed for it in outcomes))}
        suite = xml.SubElement(suites, "testsuite", counts, name=text(name)) if outcomes else suites
        for it in outcomes:
            file, _, line = it.where.rpartition(":")
            names = {"name": text(title(it)), "classname": text(name), "file": text(file)}
            case = xml.SubElement(suite, "testcase", names, line=line, time=f"{it.seconds:.3f}")
            if it.failures:
                failure = xml.SubElement(case, "failure", message=text(it.failures[0]))
                failure.text = text("\n".join([*it.failures, "", trace(it)]))
    xml.indent(suites)
    return xml.tostring(suites, "unicode", xml_declaration=True) + "\n"


def _card(name: str, figure: str, plot: str) -> str:
    return f'<div class="card">{name}<b>{figure}</b>{plot}</div>'


def _bars(values: list[float], labels: list[str], top: float) -> str:
    step = 300 / max(len(values), 4)
    bars = "".join(
        f'<rect x="{i * step + 2:.1f}" y="{70 - 66 * it / top:.1f}" width="{step - 4:.1f}" '
        f'height="{66 * it / top:.1f}" rx="2"/><text x="{(i + 0.5) * step:.1f}" y="86">{label}</text>'
        for i, (it, label) in enumerate(zip(values, labels, strict=True))
    )
    return f'<svg viewBox="0 0 300 90" role="img">{bars}<path d="M0 70.5H300"/></svg>'


def _histogram(name: str, values: list[float]) -> str:
    width = ceil(max(values) / 5) or 1
    counts = [float(sum(max(ceil(it / width), 1) == i for it in values)) for i in range(1, 6)]
    bars = _bars(counts, [f"≤{width * i}" for i in range(1, 6)], max(counts))
    return _card(f"{name}, median", f"{median(values):,.0f}", bars)


def _interval(point: float, low: float, high: float, least: int) -> str:
    def x(value: float) -> str:
        return f"{16 + 268 * (value - least) / (1 - least):.1f}"

    marks = "".join(f'<text x="{x(it)}" y="30">{it * 100}</text>' for it in range(least, 2))
    lines = f'<path d="M16 10H284"/><path class="span" d="M{x(low)} 10H{x(high)}"/>'
    return f'<svg viewBox="0 0 300 34" role="img">{lines}<circle cx="{x(point)}" cy="10" r="5"/>{marks}</svg>'


def _cards(report: Report) -> Iterator[str]:
    total, tries = report.summary, len(report.summary.pass_k)
    bounds = f'<span class="dim">With 95% confidence, {total.low:.0%} to {total.high:.0%}</span>'
    yield _card("Pass rate", f"{total.rate:.1%}", _interval(total.rate, total.low, total.high, 0) + bounds)
    if tries > 1:
        bars = _bars(total.pass_k[:20], [str(k + 1) for k in range(min(tries, 20))], 1)
        yield _card(f"All {tries} tries pass", f"{total.pass_k[-1]:.1%}", bars)
    yield _histogram("Milliseconds", [it.seconds * 1000 for it in report.outcomes])
    yield _histogram("Steps", [it.steps for it in report.outcomes])


def _text(text: str) -> str:
    return escape(safe(text))


def _table(outcomes: list[Outcome], anchors: dict[int, str]) -> str:
    rows = []
    for it in sorted(outcomes, key=lambda it: (it.passed, not it.notes)):
        name = f'<a href="#{anchors[id(it)]}">{_text(title(it))}</a>' if id(it) in anchors else _text(title(it))
        mark = '<span class="good">passed</span>' if it.passed else '<span class="bad">failed</span>'
        rows.append(f"<tr><td>{name}<td><nobr>{mark}</nobr><td>{'<br>'.join(map(_text, it.failures + it.notes))}")
    return f"<table>{''.join(rows)}</table>" if rows else ""


def html(report: Report) -> str:
    trials, name = [*report.outcomes, *report.drills], _text(report.agent)
    anchors = {id(it): f"trace-{i}" for i, it in enumerate(trials) if it.failures or it.notes}
    compared = "".join(
        f"<tr><td>{_text(it.name)}<td>{_interval(it.difference, it.low, it.high, -1)}<td>{verdict(it)}"
        for it in report.comparisons
    )
    parts = {
        "Comparisons": compared and f"<table>{compared}</table>",
        "Cases": _table(report.outcomes, anchors),
        "Drills": _table(report.drills, anchors),
        "Traces": "".join(
            f'<h3 id="{anchors[id(it)]}">{_text(title(it))} <span class="dim">{_text(it.where)}</span></h3>'
            f"<pre>{_text(trace(it) or 'There was no run.')}</pre>"
            for it in trials
            if id(it) in anchors
        ),
    }
    failed = sum(not it.passed for it in trials)
    counts = f"Cases: {report.summary.cases}. Trials: {len(trials)}. Failed: {failed}."
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>Eval of {name}</title><style>{_STYLE}</style><h1>{name}</h1>"
        f'<p class="{"bad" if failed else "good"}">{counts}</p><div class="row">{"".join(_cards(report))}</div>'
        f"{''.join(f'<h2>{head}</h2>{it}' for head, it in parts.items() if it)}</html>\n"
    )
