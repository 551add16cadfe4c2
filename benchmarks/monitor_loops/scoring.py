"""Runs the loops of some modules, and grades the Monitor's answers.

`python -m benchmarks.monitor_loops.scoring numpy_linear numpy_classifiers --misses` lists the wrong answers, and
`--only run_line_fit --bug missing-x --report` prints their reports. The torch modules need PyTorch.
"""

import argparse
import importlib
import json
import warnings
import zlib
from collections import Counter
from typing import NamedTuple

import numpy as np

CORRECT_LOOP_COUNT, LOOPS_PER_BUG = 25, 4
CORRECT_GRADES = ("correct", "undecided", "accused")
BUG_GRADES = ("named", "located", "not located", "called correct", "wrong name")
SUCCESS_GRADES = ("correct", "named", "located")


class Case(NamedTuple):
    family: object
    bug: str | None
    seed: int

    def __str__(self):
        return f"{self.family.run.__name__}, {self.bug or 'no bug'}, seed {self.seed}"

    def check(self):
        rng = np.random.default_rng([self.seed, zlib.crc32(f"{self.family.run.__name__} {self.bug}".encode())])
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            monitor = self.family.run(rng, self.bug)
        return monitor.check()

    def grade_result(self, result):
        """A correct loop is accused by any false value of `agrees`. A bug is located if only its own are false."""
        false_names = {name for name, agrees in result.agrees.items() if agrees is False}
        if self.bug is None:
            is_accused = result.result == "mistake" or false_names
            return "correct" if result.result == "correct" else "accused" if is_accused else "undecided"
        if result.result == "correct":
            return "called correct"
        if result.result == "mistake":
            # A loop that diverges takes log(0) as well, so that is no wrong name beside its bug.
            return "named" if set(result.mistakes) in ({self.bug}, {self.bug, "log-of-zero"}) else "wrong name"
        return "located" if false_names and false_names <= set(self.family.bugs[self.bug].split()) else "not located"


def list_cases(module_name, correct_count=CORRECT_LOOP_COUNT, count_per_bug=LOOPS_PER_BUG, first_seed=0):
    return [
        Case(family, bug, first_seed + index)
        for family in importlib.import_module(f"benchmarks.monitor_loops.{module_name}").FAMILIES
        for bug in (None, *family.bugs)
        for index in range(count_per_bug if bug else correct_count)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="+")
    parser.add_argument("--misses", action="store_true", help="list the wrong answers")
    parser.add_argument("--report", action="store_true", help="list the wrong answers with their reports")
    parser.add_argument("--only", help="the name of one loop function")
    parser.add_argument("--bug", help="the name of one bug, or none")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    grades = Counter()
    for module_name in arguments.modules:
        for case in list_cases(module_name, first_seed=arguments.first_seed):
            if arguments.only not in (None, case.family.run.__name__) or arguments.bug not in (
                None,
                case.bug or "none",
            ):
                continue
            result = case.check()
            grade = case.grade_result(result)
            grades[grade] += 1
            if grade not in SUCCESS_GRADES and (arguments.misses or arguments.report):
                print(f"{case}: {grade}: {result.result} {result.mistakes} {result.agrees}", flush=True)
                if arguments.report:
                    print(result, end="\n\n")
    print(json.dumps(grades))


if __name__ == "__main__":
    main()
