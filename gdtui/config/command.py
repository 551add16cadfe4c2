"""From an experiment back to the options, and the command line, that produce it."""

from dataclasses import replace
from typing import Any

from gdtui.config.experiment import Experiment
from gdtui.config.setting import Arity
from gdtui.config.settings import SETTINGS
from gdtui.config.shells import get_quote_function
lazy from gdtui.config.race import find_race_options

SUBCOMMANDS = ("run", "lesson", "check", "watch")


def format_command(experiment: Experiment, *program: str) -> str:
    """Return `program` with the arguments for `experiment`, quoted for the user's shell."""
    return " ".join(map(get_quote_function(), (*program, *format_arguments(experiment))))


def format_arguments(experiment: Experiment) -> list[str]:
    arguments = []
    for name, value in get_explicit_options(experiment).items():
        setting = SETTINGS[name]
        if setting.arity is Arity.POSITIONAL:
            is_ambiguous = value in SUBCOMMANDS or (value.startswith("-") and value != "-")
            arguments.append(f"./{value}" if is_ambiguous else value)
        elif setting.is_switch:
            arguments.append(setting.flag if value else f"--no-{setting.key}")
        else:
            arguments += [setting.flag, setting.format_value(value)]
    return arguments


def get_explicit_options(experiment: Experiment) -> dict[str, Any]:
    """Return the options that have an effect and differ from the defaults of the experiment's source."""
    if experiment.run_experiments:
        if race_options := find_race_options(experiment):
            return race_options
        # No options give every run. The selected run's rate is shown, since its default can depend on the raced flag.
        selected = next(run for run in experiment.run_experiments if run.config is experiment.config)
        experiment = selected.with_options(lr=(selected.trainers[0].learning_rate,))
    experiment = replace(experiment, is_start_random=False)  # the start is given as numbers
    source, config = experiment.source, experiment.config
    defaults = {name: setting.default for name, setting in SETTINGS.items()} | dict(source.default_options)
    if source.dataset:
        defaults["start"] = experiment.default_start
    defaults["lr"] = ()  # a rate is always shown, since other options can change the default one
    values = {name: getattr(config, name) for name in SETTINGS} | {
        "optimizer": config.optimizer if len(set(config.optimizer)) > 1 else config.optimizer[:1],
        "lr": tuple(filter(None, config.lr)),
        "standardize": experiment.scaling_flag == "--standardize",
        "precondition": experiment.scaling_flag == "--precondition",
    }
    return {
        name: value
        for name, value in values.items()
        if value != defaults[name] and not SETTINGS[name].describe_no_effect(experiment)
    }
