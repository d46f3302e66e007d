"""Runs pytest in this process, and tells the recording which test is running."""

import os
import re
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .drivers import raised
from .protocol import Request, selects
from .recording import Recording

# Rewritten asserts would bypass the edited sources, and workers or caches would outlive the run.
_OPTIONS = (
    *("--assert=plain", "-q", "--tb=no", "--capture=sys", "--maxfail=0"),
    *("--continue-on-collection-errors", "-p", "no:randomly", "-o", f"cache_dir={os.devnull}"),
    *("-W", "ignore::pytest.PytestCacheWarning", "-W", "ignore::DeprecationWarning"),
)
_EXPECTED_AN_ERROR = re.compile(r"DID NOT RAISE|\w not raised")


def run(request: Request, recording: Recording) -> None:
    sys.path.insert(0, os.getcwd())  # As `python -m pytest` has it.
    if not recording.begin(""):
        return
    status = pytest.main([*request.driver.arguments, *_OPTIONS], [_Plugin(request, recording)])
    if status == pytest.ExitCode.NO_TESTS_COLLECTED and request.tests is None:
        if not recording.failures and not recording.launches:
            recording.fail("pytest found no tests")
    elif status > pytest.ExitCode.TESTS_FAILED and status != pytest.ExitCode.NO_TESTS_COLLECTED:
        recording.fail(f"pytest stopped with status {int(status)}; -v shows what it printed")


class _Plugin:
    def __init__(self, request: Request, recording: Recording) -> None:
        self.request, self.recording = request, recording
        self.files = {test.partition("::")[0] for test in request.tests or ()}

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        if hasattr(config.option, "numprocesses"):  # pytest-xdist would run them elsewhere.
            config.option.numprocesses, config.option.dist = 0, "no"
        if hasattr(config.option, "no_cov"):
            config.option.no_cov = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        # pytest never offers to ignore a file that it was given, and would import each of them.
        given = session.config.args
        given[:] = [arg for arg in given if not self._is_other_file(arg.partition("::")[0])]

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return self._is_other_file(collection_path) or None

    def _is_other_file(self, path: str | Path) -> bool:
        is_partial = self.request.tests is not None
        return is_partial and os.path.isfile(path) and os.path.relpath(path) not in self.files

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.names = {item: _name(item) for item in items}
        self.recording.tests += self.names.values()
        wanted = [item for item in items if selects(self.request.tests, self.names[item])]
        items[:] = [] if self.request.collect_only else wanted

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if not self.recording.begin(self.names[item]):
            pytest.skip("it ended an earlier worker")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and call.excinfo:
            if _EXPECTED_AN_ERROR.search(str(call.excinfo.value)):
                self.recording.forget_test()  # Its kernel is broken on purpose.
            else:
                raised(call.excinfo.value, self.recording)
        return report

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[None]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            file = os.path.relpath(node.path)
            if self.request.tests is None or file in self.files:
                self.recording.begin(file)
                self.recording.tests.append(file)
                raised(error.__cause__ or error, self.recording)
                self.recording.begin("")


def _name(item: pytest.Item) -> str:
    """Like its node id, but relative to the working folder and free of memory addresses."""
    name = re.sub(r"0x[0-9a-f]{6,}", "0x", item.nodeid.partition("::")[2])
    return f"{os.path.relpath(item.path)}::{name}"
