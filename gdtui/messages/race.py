"""Headings and labels for a set of runs, whose experiments differ in a --race."""

from collections.abc import Callable

from gdtui.config.experiment import Experiment
from gdtui.config.settings import SETTINGS
from gdtui.messages.notices import describe_experiment, get_notices
from gdtui.simulation.run import SimulatedRun
from gdtui.simulation.run_view import RUN_LABELS
from gdtui.simulation.simulation import Simulation
lazy from gdtui.config.race_spec import format_race_label


def format_run_prefix(simulation: Simulation, run: SimulatedRun) -> str:
    """Return `B: ` in a race, `B (l2=1): ` in a --race, and otherwise an empty string."""
    experiment, label = simulation.get_experiment(run), RUN_LABELS[simulation.runs.index(run)]
    if experiment.raced_name:
        return f"{label} ({format_race_label(experiment)}): "
    return f"{label}: " if simulation.is_race else ""


def describe_runs(simulation: Simulation) -> list[str]:
    """Return the phrases of `describe_experiment` that hold for every run, and the raced setting."""
    raced_name = simulation.initial_experiment.raced_name
    phrases = _select_shared(simulation, describe_experiment)
    return [*phrases, f"race of {SETTINGS[raced_name].key}"] if raced_name else phrases


def get_shared_notices(simulation: Simulation) -> list[str]:
    return _select_shared(simulation, get_notices)


def get_run_notices(simulation: Simulation, run: SimulatedRun) -> list[str]:
    """Return the notices that apply to `run`, and not to every run."""
    shared_notices = get_shared_notices(simulation)
    return [notice for notice in get_notices(simulation.get_experiment(run)) if notice not in shared_notices]


def _select_shared(simulation: Simulation, describe: Callable[[Experiment], list[str]]) -> list[str]:
    first, *others = (describe(simulation.get_experiment(run)) for run in simulation.runs)
    return [text for text in first if all(text in other for other in others)]
