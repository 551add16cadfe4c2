"""Resolves flags, lesson keys or API keywords into an experiment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace

from gdtui.config.experiment import MAX_RUNS, Experiment, RunConfig
from gdtui.config.network_setup import choose_random_seed, randomize_initial_weights
from gdtui.config.scaling import apply_automatic_scaling
from gdtui.config.setting import Options, SettingGroup
from gdtui.config.settings import SETTINGS, SOURCE_SETTING_NAMES
from gdtui.config.sources import ProblemSource, TableCache, create_formula_source
from gdtui.config.starts import choose_random_start
from gdtui.config.value_parsers import parse_parameters
from gdtui.data.options import ReadOptions
from gdtui.engine.vectors import Parameters
from gdtui.errors import UserError
from gdtui.models.losses import LOSSES
lazy from gdtui.config.race import resolve_race

RESOLVED_SEPARATELY = (*SOURCE_SETTING_NAMES, "optimizer", "lr", "start", "standardize", "precondition")
OBJECTIVE_SETTING_NAMES = ("degree", "activation", "sum", "l2", "l1", "standardize", "precondition")


def resolve_experiment(
    options: Options, table_cache: TableCache | None = None, source: ProblemSource | None = None
) -> Experiment:
    """Return the experiment for `options`. A given `source` replaces the file, preset and cost options."""
    options = {name: value for name, value in options.items() if name in SETTINGS}
    if "race" in options:
        return resolve_race(options, table_cache or TableCache(), source)
    base = Experiment.from_source(source) if source else _create_base_experiment(options, table_cache or TableCache())
    _validate_options(options, base)
    experiment = base.with_options(**{name: options[name] for name in options if name not in RESOLVED_SEPARATELY})
    if experiment.source.dataset:
        experiment = experiment.with_default_start()
    if "predict" in options:
        _ = experiment.objective  # so that its own errors are not attributed to --predict
        with _attribute_errors_to("predict"):
            experiment.compute_prediction(experiment.initial_parameters)
    is_random = options.get("start", "").strip().lower() == "random"
    has_random_weights = is_random and bool(experiment.config.hidden)
    if "start" in options and not has_random_weights:
        start = _resolve_start(options, experiment, is_random)
        experiment = experiment.with_options(start=start)
    experiment = replace(experiment, is_start_random=is_random)
    experiment = experiment.with_run_configs(_resolve_run_configs(options, base))
    experiment = experiment.with_scaling(options.get("standardize", False), options.get("precondition", False))
    has_explicit_scaling = "standardize" in options or options.get("precondition") or "lr" in options
    is_user_data = base.source.dataset and not base.source.preset
    if is_user_data and not has_explicit_scaling:
        experiment = apply_automatic_scaling(experiment)
    if has_random_weights:  # they are drawn on the optimizer's scale, which is known only now
        return randomize_initial_weights(experiment, options.get("seed", choose_random_seed()))
    return experiment


def validate_options_have_effect(options: Options, experiment: Experiment) -> None:
    """Raise UserError for the first given option that cannot change the run."""
    for name, setting in SETTINGS.items():
        if options.get(name, False) is not False:
            reasons = list(map(setting.describe_no_effect, experiment.run_experiments or [experiment]))
            if all(reasons):
                raise UserError(f"{setting.flag} {reasons[0]}", setting=name)


def _create_base_experiment(options: Options, table_cache: TableCache) -> Experiment:
    if len(options.keys() & {"file", "preset", "cost"}) > 1:
        raise UserError("give only one of FILE, --preset and --cost", setting="cost" if "cost" in options else "preset")
    if "file" in options:
        if options["file"].endswith(".toml"):
            raise UserError("a lesson file opens with: gdtui lesson FILE.toml", setting="file")
        read_names = [field.name for field in fields(ReadOptions) if field.name != "path"]
        read_options = ReadOptions(options["file"], **{name: options.get(name) for name in read_names})
        source = table_cache.get_source(read_options, options.get("x"), options.get("y"), _is_classification(options))
        return Experiment.from_source(source)
    for name in options:
        if SETTINGS[name].group is SettingGroup.TABLE:
            raise UserError(f"{SETTINGS[name].flag} needs a FILE", setting=name)
    if "cost" in options:
        return Experiment.from_source(create_formula_source(options["cost"]))
    return Experiment.from_preset(options.get("preset", "line"))


def _is_classification(options: Options) -> bool:
    return "loss" in options and LOSSES[options["loss"]].is_classification


def _validate_options(options: Options, base: Experiment) -> None:
    if not base.source.dataset:
        for name, value in options.items():
            if SETTINGS[name].requires_data and value is not False:
                raise UserError(f"{SETTINGS[name].flag} needs data, and a formula has none", setting=name)
        if _is_classification(options):
            raise UserError(f"--loss {options['loss']} needs data, and a formula has none", setting="loss")
    if options.get("standardize") and options.get("precondition"):
        message = "give only one of --standardize (a penalty on the scaled weights) and --precondition (on the raw)"
        raise UserError(message, setting="precondition")


def _resolve_start(options: Options, experiment: Experiment, is_random: bool) -> Parameters:
    objective = experiment.objective
    if is_random:
        return choose_random_start(objective, options.get("seed"))
    min_count = len(objective.parameter_groups.weights) if objective.parameter_groups.biases else 0
    if experiment.network:  # its biases are not at the end, so none can be omitted
        min_count = len(objective.parameter_names)
    with _attribute_errors_to("start"):
        return parse_parameters(options["start"], objective.parameter_names, min_count=min_count)


@contextmanager
def _attribute_errors_to(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{SETTINGS[name].flag}: {error}", setting=name) from None


def _resolve_run_configs(options: Options, base: Experiment) -> list[RunConfig]:
    """Pair the optimizers with the learning rates in order; a single value goes with every item of the other list."""
    optimizers = options.get("optimizer", base.config.optimizer)
    learning_rates = options.get("lr") or _get_default_learning_rates(options, base, optimizers)
    run_count = max(len(optimizers), len(learning_rates))
    if len(optimizers) != len(learning_rates) and min(len(optimizers), len(learning_rates)) > 1:
        counts = f"--lr has {len(learning_rates)} rates and --optimizer {len(optimizers)} names"
        raise UserError(f"{counts}: the lists must be equally long", setting="lr")
    if run_count > MAX_RUNS:
        setting = "lr" if len(learning_rates) > MAX_RUNS else "optimizer"
        raise UserError(f"a race holds at most {MAX_RUNS} runs, not {run_count}", setting=setting)
    return [
        RunConfig(optimizers[index % len(optimizers)], learning_rates[index % len(learning_rates)])
        for index in range(run_count)
    ]


def _get_default_learning_rates(
    options: Options, base: Experiment, optimizers: tuple[str, ...]
) -> tuple[float | None, ...]:
    """Return the preset's rates where they apply: they are for gradient descent on the preset's own model."""
    preset_rates = base.config.lr
    if len(preset_rates) > 1 and len(optimizers) == 1:
        return preset_rates
    changes_objective = any(options.get(name) for name in OBJECTIVE_SETTING_NAMES)
    changes_objective |= options.get("hidden", base.config.hidden) != base.config.hidden
    becomes_classifier = _is_classification(options) and not base.loss.is_classification
    rate_applies = len(preset_rates) == 1 and not (changes_objective or becomes_classifier)
    return tuple(preset_rates[0] if rate_applies and name == "gd" else None for name in optimizers)
