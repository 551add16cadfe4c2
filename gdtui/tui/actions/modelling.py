"""Actions that change the model: the loss, the layers, the reduction, and the settings of the model group."""

from functools import partial

from gdtui.config.experiment import Experiment
from gdtui.config.scaling import apply_automatic_scaling
from gdtui.config.setting import Options, SettingGroup
from gdtui.config.settings import SETTINGS, get_prompt_settings
from gdtui.errors import UserError
from gdtui.models.losses import LOSSES
from gdtui.models.network.architecture import NetworkSpec
from gdtui.tui.actions.dialogs import MenuItem
from gdtui.tui.actions.settings import (
    SettingEditor,
    create_setting_items,
    get_edited_index,
    open_setting_prompt,
    restart_and_report_rate,
)
from gdtui.tui.modes.move import randomize_start
from gdtui.tui.session import Session

MAX_FOREGROUND_ELEMENTS = 100_000  # a model with more feature values is built in a background job
MAX_FOREGROUND_PARAMETERS = 100
LOSS_PURPOSES = {
    "mae": "for a number; resists outliers",
    "huber": "for a number; squared up to Delta, then linear",
    "log": "for two classes, or up to 20 with softmax",
}
COMMON_LAYERS = {(4,): "one layer of 4 units", (4, 2): "a layer of 4 units, then one of 2", (8, 8): "two layers of 8"}
EQUIVALENT_LOSS_NAMES = {"mse", "half-mse"}  # the rate is kept, to show the factor of 2


def open_model_menu(session: Session) -> None:
    config = _get_data_experiment(session).config
    apply_options = partial(_apply_model_options, session)
    items = create_setting_items(session, SettingGroup.MODEL, MODEL_EDITOR)
    for name, loss_class in LOSSES.items():
        description = "in use" if name == config.loss else describe_loss_purpose(name)
        items.append(MenuItem(loss_class.display_name, description, partial(set_loss, session, name)))
    toggle_reduction = partial(apply_options, {"sum": not config.sum})
    if config.sum:
        items.append(MenuItem("Average", "the rows' losses", toggle_reduction))
    else:
        items.append(MenuItem("Sum", "add the rows' losses, instead of averaging", toggle_reduction))
    session.open_menu("Model", items)


def describe_loss_purpose(name: str) -> str:
    return LOSS_PURPOSES.get(name, "for classes" if LOSSES[name].is_classification else "for a number")


def set_loss(session: Session, name: str) -> None:
    _apply_model_options(session, {"loss": name})


def open_network_menu(session: Session) -> None:
    """Open a menu of common hidden layers; or, if there are layers already, of their settings."""
    config = _get_data_experiment(session).config

    def create_setting_item(name: str, value: str) -> MenuItem:
        label = get_prompt_settings(SettingGroup.MODEL)[name].label
        return MenuItem(f"{label}…", value, partial(open_setting_prompt, session, name, MODEL_EDITOR))

    def create_layers_item(label: str, description: str, sizes: tuple[int, ...]) -> MenuItem:
        return MenuItem(label, description, partial(_apply_model_options, session, {"hidden": sizes}))

    if not config.hidden:
        items = [create_layers_item(",".join(map(str, sizes)), text, sizes) for sizes, text in COMMON_LAYERS.items()]
        items.append(create_setting_item("hidden", "type the units of each layer"))
        session.open_menu("Network: add hidden layers", items)
        return
    init = NetworkSpec(config.hidden, config.activation, config.init).effective_init
    values = {"hidden": config.hidden, "activation": config.activation, "init": init}
    items = [create_setting_item(name, f"now {SETTINGS[name].format_value(value)}") for name, value in values.items()]
    items.append(MenuItem("Random start", "draw new initial weights", partial(randomize_start, session)))
    items.append(create_layers_item("No hidden layers", "back to a linear model", ()))
    session.open_menu("Network", items)


def toggle_half_mse(session: Session) -> None:
    is_half_mse = session.simulation.initial_experiment.config.loss == "half-mse"
    _apply_model_options(session, {"loss": "mse" if is_half_mse else "half-mse"})


def _get_model_value(session: Session, name: str) -> object:
    return getattr(_get_data_experiment(session).config, name)


def _apply_model_options(session: Session, options: Options) -> None:
    simulation, previous = session.simulation, _get_data_experiment(session)
    dataset = previous.source.dataset
    assert dataset

    def apply_experiment(experiment: Experiment) -> None:
        if simulation.initial_experiment.source is not previous.source:  # other data was opened during the job
            return
        if options.keys() == {"predict"}:  # it does not affect the run
            simulation.set_prediction_inputs(options["predict"])
        else:
            previous_names = simulation.objective.parameter_names
            restart_and_report_rate(session, partial(simulation.restart, experiment))
            if simulation.objective.parameter_names != previous_names:
                session.reset_parameter_views()

    edited_index = get_edited_index(session, options)
    changed = simulation.experiment.map_runs(partial(_reset_dependent_options, options=options), edited_index)
    has_layers = bool(options.get("hidden", previous.config.hidden))
    should_rescale = has_layers != bool(previous.config.hidden) and _is_scaling_open(session)
    build_experiment = partial(_build_experiment, changed, should_rescale, edited_index)
    if any(map(_is_slow_to_build, changed.run_experiments or [changed])):
        session.start_job("Making the model", lambda _: build_experiment(), apply_experiment)
    else:
        apply_experiment(build_experiment())


MODEL_EDITOR = SettingEditor(_get_model_value, _apply_model_options)


def _reset_dependent_options(previous: Experiment, options: Options) -> Experiment:
    """Return `previous` with `options`, and with a new start and learning rates where the old ones no longer apply."""
    experiment = previous.with_options(**options)
    config = experiment.config
    changed_names = {name for name in options if getattr(config, name) != getattr(previous.config, name)}
    changes_task = experiment.loss.is_classification != previous.loss.is_classification
    if changes_task or changed_names & {"degree", "hidden", "activation"}:
        return experiment.with_default_start().with_automatic_rates()
    if "init" in options:
        return experiment.with_default_start()
    changes_loss_scale = "loss" in changed_names and {config.loss, previous.config.loss} != EQUIVALENT_LOSS_NAMES
    if changes_loss_scale or changed_names & {"sum", "delta"} or ("l2" in changed_names and config.precondition):
        return experiment.with_automatic_rates()
    return experiment


def _is_scaling_open(session: Session) -> bool:
    """Return True for the user's own data, unless a flag or a key has selected its scaling."""
    experiment = session.simulation.initial_experiment
    has_scaling_flag = not session.given_option_names.isdisjoint(("lr", "standardize", "precondition"))
    is_scaled_by_user = experiment.is_scaled and not experiment.is_scaling_automatic
    return not (experiment.source.preset or has_scaling_flag or is_scaled_by_user)


def _is_slow_to_build(experiment: Experiment) -> bool:
    """Return True if the rows are many, or finding the optimum or the rate iterates over many parameters."""
    dataset, config = experiment.source.dataset, experiment.config
    assert dataset
    is_large_softmax = experiment.loss.output_count > 1 and len(config.start) > MAX_FOREGROUND_PARAMETERS
    needs_rate_trials = bool(config.hidden) and None in config.lr
    return is_large_softmax or needs_rate_trials or dataset.inputs.size * config.degree**2 > MAX_FOREGROUND_ELEMENTS


def _build_experiment(experiment: Experiment, should_rescale: bool, run_index: int | None) -> Experiment:
    """Do the work of `experiment` that reads all rows."""
    if should_rescale:
        experiment = experiment.map_runs(apply_automatic_scaling, run_index)
    experiment.compute_prediction(experiment.initial_parameters)  # validates `config.predict`
    _ = experiment.precompute().trainers
    return experiment


def _get_data_experiment(session: Session) -> Experiment:
    """Return the initial experiment; raise UserError if its source is a formula."""
    if not session.simulation.initial_experiment.source.dataset:
        raise UserError("a formula is its own loss, and has no model to change")
    return session.simulation.initial_experiment
