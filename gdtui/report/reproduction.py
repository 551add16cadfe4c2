"""The shell command or the Python call that runs an experiment again."""

from typing import Any

from gdtui.config.command import format_command, get_explicit_options
from gdtui.config.experiment import Experiment
from gdtui.config.setting import SettingGroup
from gdtui.config.settings import SETTINGS
lazy from gdtui.config.race_spec import RaceSpec
lazy from gdtui.models.function import FunctionObjective


def is_in_memory(experiment: Experiment) -> bool:
    """Return True if no flag can select the experiment's source, since it is an argument of the Python API."""
    return not any(
        name in SETTINGS and SETTINGS[name].group is SettingGroup.SOURCE for name in experiment.source.options
    )


def format_run_command(experiment: Experiment) -> str:
    """Return the `gdtui run` command for `experiment`, or the Python call if its source is in memory."""
    if not is_in_memory(experiment):
        return format_command(experiment, "gdtui", "run")
    return format_python_call(experiment, "fit" if experiment.source.dataset else "minimize")


def format_python_call(experiment: Experiment, function_name: str) -> str:
    """Return a call of the API's `function_name`, with in-memory arguments named X, y, function and gradient."""
    source = experiment.source
    if source.dataset:
        arguments = ["X"] if "y" in source.options else ["X", "y"]
    elif isinstance(source.formula_objective, FunctionObjective) and source.formula_objective.gradient:
        arguments = ["function", "gradient=gradient"]
    else:
        arguments = ["function"]
    for name, value in get_explicit_options(experiment).items():
        arguments.append(f"{name}={list(value) if name == 'hidden' else _format_literal(value)}")
    return f"gdtui.{function_name}({', '.join(arguments)})"


def _format_literal(value: Any) -> str:
    if isinstance(value, tuple):
        items = ", ".join(map(_format_literal, value))
        return items if len(value) == 1 else f"[{items}]"
    if isinstance(value, RaceSpec):
        return repr(str(value))
    return repr(float(value) if isinstance(value, float) else value)  # the repr of a numpy float names numpy
