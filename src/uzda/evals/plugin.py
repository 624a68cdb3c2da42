"""Lets pytest collect a `cases.yaml` that stands beside an `agent.yaml`, as one test for each case."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from uzda.types import UzdaError


def pytest_collect_file(parent: pytest.Collector, file_path: Path) -> pytest.Collector | None:
    ours = file_path.name == "cases.yaml" and file_path.with_name("agent.yaml").exists()
    return CasesFile.from_parent(parent, path=file_path) if ours else None


class CasesFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from uzda.evals.suite import open_suite

        self.config.add_cleanup((stack := ExitStack()).close)
        try:
            suite = stack.enter_context(open_suite(self.path.parent))
        except UzdaError as error:
            raise self.CollectError(str(error)) from None
        for case in suite.cases:
            yield CaseItem.from_parent(self, name=case.name, suite=suite, case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, suite: Any, case: Any, **options: Any) -> None:
        super().__init__(**options)
        self.suite, self.case = suite, case

    def runtest(self) -> None:
        from uzda.evals.pages import trace
        from uzda.evals.suite import Job

        (outcome,) = asyncio.run(self.suite.run([Job(self.case, 0)]))
        if not outcome.passed:
            pytest.fail("\n".join([outcome.where, *outcome.failures, "", trace(outcome)]), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name
