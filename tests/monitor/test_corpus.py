"""A seeded sample of the benchmark's numpy loops: two correct ones for each family, and some bugs."""

import pytest

from benchmarks.monitor_loops.scoring import SUCCESS_GRADES, list_cases

SAMPLED_BUGS = (None, "b-not-updated", "missing-x", "loss-scale", "y for x", "first row for b", "missing derivative")
CASES = [
    case
    for name in ("numpy_linear", "numpy_classifiers")
    for case in list_cases(name, 2, 1)
    if case.bug in SAMPLED_BUGS
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_loop_gets_the_expected_answer(case):
    result = case.check()
    assert case.grade_result(result) in SUCCESS_GRADES, result
