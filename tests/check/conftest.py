"""Fixtures that run `gdtui check` on a log."""

import json
from pathlib import Path

import pytest

from tests.check.loops import X, Y


@pytest.fixture
def check_log(run_gdtui, write_table):
    """Return a function that checks a log text or a `TrainingScript` against data.csv, which has X and Y.

    The function returns the exit code, and the JSON report or else the output with its whitespace collapsed.
    """
    write_table(X[:, 0], Y)

    def run_check(log, flags=""):
        Path("train.log").write_text(log if isinstance(log, str) else log.generate_log(), encoding="utf-8")
        exit_code, stdout, stderr = run_gdtui(f"check data.csv train.log {flags}")
        return exit_code, json.loads(stdout) if "json" in flags else " ".join((stdout + stderr).split())

    return run_check
