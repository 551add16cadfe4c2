"""A race of one setting: from options to an experiment for each run, and back."""

from dataclasses import replace
from typing import Any

from gdtui.config.command import get_explicit_options
from gdtui.config.experiment import Experiment
from gdtui.config.race_spec import LIST_SETTING_NAMES, RaceSpec, format_race_value, get_race_value
from gdtui.config.resolution import resolve_experiment
from gdtui.config.setting import Options
from gdtui.config.settings import SETTINGS, SOURCE_SETTING_NAMES
from gdtui.config.sources import ProblemSource, TableCache
from gdtui.errors import UserError

AUTOMATIC_SETTING_NAMES = ("lr", "start", "standardize", "precondition")  # each run can have its own default


def resolve_race(options: Options, table_cache: TableCache, source: ProblemSource | None) -> Experiment:
    """Resolve `options` once for each value of `options["race"]`, as if that value had its own flag."""
    spec: RaceSpec = options["race"]
    shared_options = {name: value for name, value in options.items() if name != "race"}
    _validate_flags(spec, shared_options)
    if spec.name in LIST_SETTING_NAMES:
        return resolve_experiment(shared_options | {spec.name: spec.values}, table_cache, source)
    experiments: list[Experiment] = []
    for value in spec.values:
        try:
            experiment = resolve_experiment(shared_options | {spec.name: value}, table_cache, source)
        except UserError as error:
            raise _attribute_to_value(error, spec, value) from None
        source = experiment.source  # shared, so that equal models are one object
        experiments.append(replace(experiment, raced_name=spec.name))
    _validate_runs(spec, experiments)
    if experiments[0].is_start_random and "seed" not in options and spec.name != "seed":
        experiments = [_share_start(experiment, experiments[0]) for experiment in experiments]
    return Experiment.from_runs(experiments)


def _validate_flags(spec: RaceSpec, shared_options: Options) -> None:
    key = SETTINGS[spec.name].key
    if spec.name in shared_options:
        raise UserError(f"--race sets {key} in each run, so --{key} conflicts with it: leave one out", setting="race")
    for name in LIST_SETTING_NAMES:
        if len(shared_options.get(name, ())) > 1:
            message = f"a race varies one setting, and --{name} has a list too: give it one value"
            raise UserError(f"--race: {message}", setting="race")


def _attribute_to_value(error: UserError, spec: RaceSpec, value: object) -> UserError:
    """Name the run in an error that its value may have caused."""
    if error.setting not in (spec.name, "start"):
        return error
    assignment = f"{SETTINGS[spec.name].key}={format_race_value(spec.name, value)}"
    return UserError(f"--race: with {assignment}, {error}", setting="race")


def _validate_runs(spec: RaceSpec, experiments: list[Experiment]) -> None:
    setting, first = SETTINGS[spec.name], experiments[0]
    if len(first.run_configs) > 1:
        raise UserError(f"--race: the preset {first.source.name} races rates already: give one --lr", setting="race")
    if all(reasons := list(map(setting.describe_no_effect, experiments))):
        raise UserError(f"--race: {setting.key} {reasons[0]}", setting="race")
    has_fixed_start = bool(first.config.start) and not first.is_start_random
    is_seed_unused = has_fixed_start and not (first.config.batch_size or first.config.holdout)
    if spec.name == "seed" and is_seed_unused:
        raise UserError("--race: seed does nothing once --start gives the weights", setting="race")


def _share_start(experiment: Experiment, first: Experiment) -> Experiment:
    """Give `experiment` the unseeded random start of `first`, if both have the same parameters."""
    if experiment.config.hidden and first.config.hidden and not first.config.start:
        return experiment.with_options(seed=first.config.seed)
    is_compatible = experiment.objective.parameter_names == first.objective.parameter_names
    return experiment.with_options(start=first.config.start) if is_compatible else experiment


def resolve_explicit_options(options: Options, source: ProblemSource) -> Experiment:
    """Resolve `options`, which are in the form that `get_explicit_options` returns, on `source`."""
    options = {name: value for name, value in options.items() if name not in SOURCE_SETTING_NAMES}
    if "start" in options:
        options["start"] = SETTINGS["start"].format_value(options["start"])
    return resolve_experiment(options, source=source)


def find_race_options(experiment: Experiment) -> dict[str, Any] | None:
    """Return the options that give the race `experiment`; None if its runs were edited so that no options do."""
    runs = experiment.run_experiments
    run_options = list(map(get_explicit_options, runs))
    spec = RaceSpec(experiment.raced_name, tuple(map(get_race_value, runs)))
    if len(set(spec.values)) < len(runs) or (spec.name == "init" and None in spec.values):
        return None
    shared_options = _get_shared_options(run_options, spec.name)
    if "start" not in shared_options and experiment.is_start_random:
        shared_options |= {"start": "random"} | ({} if spec.name == "seed" else {"seed": experiment.config.seed})
    for scaling_options in ({}, {"standardize": False}):
        options = shared_options | scaling_options | {"race": spec}
        try:
            resolved = resolve_explicit_options(options, experiment.source)
        except UserError:
            return None
        if list(map(get_explicit_options, resolved.run_experiments)) == run_options:
            return options
    return None


def _get_shared_options(run_options: list[dict[str, Any]], raced_name: str) -> dict[str, Any]:
    """Return the options on which the runs agree. A run omits an option that has no effect on it."""
    shared_options = {}
    for name in SETTINGS:
        values = [options[name] for options in run_options if name in options]
        is_complete = len(values) == len(run_options) or name not in AUTOMATIC_SETTING_NAMES
        if name != raced_name and len(set(values)) == 1 and is_complete:
            shared_options[name] = values[0]
    return shared_options
