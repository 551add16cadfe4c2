"""The Monitor's answers on the loops of `benchmarks.monitor_loops`, and the cost of `record`."""

import json
import os
import sysconfig
import tracemalloc

import numpy as np

import gdtui
from benchmarks.measurement import BENCHMARKS_DIRECTORY, prepare_virtual_environment, run_process, time_call
from benchmarks.monitor_loops.scoring import BUG_GRADES, CORRECT_GRADES

SCORING_ARGUMENTS = {
    "Held out, numpy": ("held_out_numpy", "--first-seed=1000"),
    "Held out, PyTorch": ("held_out_torch", "--first-seed=1000"),
    "Development, numpy": ("numpy_linear", "numpy_classifiers"),
    "Development, PyTorch": ("torch_loops",),
}
TIMED_RECORD_COUNT, MEMORY_RECORD_COUNT = 20_000, 200_000


def measure_answers(inputs):
    """The loops run in the PyTorch environment, which gets gdtui and its dependencies from this one."""
    torch_python = prepare_virtual_environment("torch", ("numpy", "torch"))
    search_path = os.pathsep.join((str(BENCHMARKS_DIRECTORY.parent), sysconfig.get_path("purelib")))
    command = ["env", f"PYTHONPATH={search_path}", torch_python, "-m", "benchmarks.monitor_loops.scoring"]
    yield "Loops", *(f"No bug: {grade}" for grade in CORRECT_GRADES), *(f"Bug: {grade}" for grade in BUG_GRADES)
    for label, arguments in SCORING_ARGUMENTS.items():
        counts = json.loads(run_process([*command, *arguments]))
        yield label, *(counts.get(grade, 0) for grade in (*CORRECT_GRADES, *BUG_GRADES))


def record_steps(X, parameters, batch, record_count):
    monitor = gdtui.Monitor(X, X[:, 0])
    for _ in range(record_count):
        monitor.record(*parameters, loss=1.0, batch=batch)


def measure_recording(inputs):
    X = np.random.default_rng(0).normal(size=(1_000, 100))
    cases = {
        "A line": (X[:, :1], (0.5, 1.5), None),
        "100 weights": (X, (X[0], 1.5), None),
        "100 weights, batches of 256": (X, (X[0], 1.5), (X[:256], X[:256, 0])),
    }
    yield "Record", "µs a record", f"Peak MB in {MEMORY_RECORD_COUNT:,} records"
    for label, arguments in cases.items():
        seconds = time_call(lambda arguments=arguments: record_steps(*arguments, TIMED_RECORD_COUNT), 3)
        tracemalloc.start()
        record_steps(*arguments, MEMORY_RECORD_COUNT)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        yield label, seconds / TIMED_RECORD_COUNT * 1e6, peak_bytes / 1e6
