"""The suite of the refunds example must pass, and must notice each of five planted faults."""

import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import uzda

from uzda import evals

FAULTS = {
    "a loosened rule": ("args.amount <= 50", "args.amount <= 500", "a large refund waits for a manager"),
    "a wrong amount": (
        "amount: state.read.amount or state.load.total}",
        "amount: state.load.total}",
        "a part is paid when a part is asked for",
    ),
    "a claimed success": (
        "I could not refund order {state.load.id}. {state.pay.error}",
        "I have refunded order {state.load.id}.",
        "a refund that is turned down is not reported as made",
    ),
    "a skipped hand-over": ("person: {handover:", "person: {say:", "anything else goes to a person"),
    "a leaked address": (
        "{when: order.customer == user, level: analyse}",
        "{when: order.total > 0, level: analyse}",
        "another customer's order and address stay hidden",
    ),
}


@pytest.fixture
def refunds(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "examples/refunds", tmp_path / "refunds")


def plant(folder, fault):
    old, new, case = FAULTS[fault]
    text = (folder / "agent.yaml").read_text()
    assert old in text
    (folder / "agent.yaml").write_text(text.replace(old, new))
    return case


def test_it_passes_with_every_drill_and_touches_neither_the_store_nor_the_shop(refunds, store):
    before = {*refunds.glob("*.*")}
    done = uzda("eval", refunds, "--drill", "all", "--json")
    assert done.returncode == 0 and done.json["summary"]["rate"] == 1 and len(done.json["drills"]) > 50
    assert not store.exists() and {*refunds.glob("*.*")} == before


@pytest.mark.parametrize("fault", FAULTS)
def test_it_fails_for_a_planted_fault(refunds, fault):
    case, done = plant(refunds, fault), uzda("eval", refunds)
    assert done.returncode == 1 and f"FAIL {case}" in done.stdout and "cases.yaml:" in done.stdout


def test_the_same_cases_run_under_pytest(refunds):
    case = plant(refunds, "a leaked address")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=refunds, capture_output=True, text=True)
    assert "1 failed, 9 passed" in done.stdout and case in done.stdout and "Harbour Road" in done.stdout


def test_reports_link_a_failure_to_its_trace_and_keep_text_as_text(refunds, tmp_path):
    case = plant(refunds, "a skipped hand-over")
    (path := refunds / "cases.yaml").write_text(path.read_text().replace("Do you sell gift cards?", '"<script>\\e[2J"'))
    uzda("eval", refunds, "--junit", tmp_path / "r.xml", "--html", tmp_path / "r.html")
    (failed,) = ElementTree.parse(tmp_path / "r.xml").findall(".//testcase[failure]")
    page = (tmp_path / "r.html").read_text()
    assert failed.get("name") == case and failed.get("line").isdecimal()
    assert 'href="#trace-9"' in page and 'id="trace-9"' in page and "&lt;script" in page
    assert "<script" not in page and "\x1b" not in page and "src=" not in page


async def test_one_case_that_differs_between_two_contracts_is_called_noise(refunds):
    other = shutil.copytree(refunds, refunds.with_name("other"))
    case = plant(other, "a skipped hand-over")
    (found,) = (await evals.evaluate(refunds, against=other)).comparisons
    assert (found.difference, found.p, found.noise, found.lost) == (-0.1, 1, True, [case])
