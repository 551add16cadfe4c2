"""Run the named benchmark sections, or all of them, and print Markdown tables. Linux only: it reads /proc."""

import argparse
import os
import tempfile
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the gdtui command does; it must precede numpy's import

from benchmarks.inputs import BenchmarkInputs
from benchmarks.sections import (
    api,
    baseline,
    commands,
    interaction,
    monitor,
    network_diagnosis,
    networks,
    scaling,
    watch,
)

SECTIONS = {
    "against_baseline": baseline.compare_with_baseline,
    "at_scale": scaling.measure_scaling,
    "models": scaling.measure_models,
    "network_steps": networks.measure_network_steps,
    "network_screens": networks.measure_network_screens,
    "slow_links": interaction.measure_slow_links,
    "features": interaction.measure_features,
    "commands": commands.measure_commands,
    "checks": commands.measure_checks,
    "api": api.measure_api,
    "watch": watch.measure_watching,
    "monitor": monitor.measure_answers,
    "monitor_recording": monitor.measure_recording,
    "network_diagnosis": network_diagnosis.measure_diagnosis,
    "network_diagnosis_development": network_diagnosis.measure_development_diagnosis,
    "endurance": interaction.measure_sustained_load,
}


def format_cell(value):
    if isinstance(value, str):
        return value
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.3g}" if value >= 0.01 else "0"


def print_table(rows):
    """Print each of `rows` as soon as it is measured. The first is the header."""
    for index, row in enumerate(rows):
        print("| " + " | ".join(map(format_cell, row)) + " |", flush=True)
        if index == 0:
            print("|---" * len(row) + "|")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS, metavar="SECTION", help=", ".join(SECTIONS))
    section_names = parser.parse_args().sections or SECTIONS
    with tempfile.TemporaryDirectory() as directory:
        inputs = BenchmarkInputs(Path(directory))
        for name in section_names:
            print(f"\n## {name}\n")
            print_table(SECTIONS[name](inputs))


if __name__ == "__main__":
    main()
