"""The result as human-readable text."""

import textwrap
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gdtui.config.experiment import Experiment
from gdtui.engine.objective import Geometry
from gdtui.engine.quadratic import PiecewiseModel
from gdtui.engine.vectors import Parameters, to_parameters
from gdtui.errors import sanitize_text
from gdtui.messages.features import describe_non_unique_optimum
from gdtui.messages.formatting import format_line, format_number, format_parameters, format_rate
from gdtui.messages.notices import describe_prediction_inputs
from gdtui.messages.race import describe_runs, format_run_prefix, get_run_notices, get_shared_notices
from gdtui.messages.verdict import describe_termination, format_verdict
from gdtui.report.columns import LABEL_WIDTH, SIGNIFICANT_DIGITS, STEP_WIDTH, TEXT_WIDTH, align_cells, align_numbers
from gdtui.report.history import RunSnapshot, select_steps
from gdtui.report.numpy_snippet import format_numpy_snippet
from gdtui.report.reproduction import format_run_command
from gdtui.simulation.run import SimulatedRun
from gdtui.simulation.simulation import Simulation
lazy from gdtui.report.network_table import format_network_result, format_network_steps
lazy from gdtui.report.race_summary import format_race_summary

MAX_PARAMETER_COLUMNS = 4  # with more, all the parameters are listed below the steps
DEFAULT_STEPS = (0, 1, 2, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 100_000)


def format_table(simulation: Simulation, interval: int | None, transliterate: Callable[[str], str]) -> Iterator[str]:
    """Yield the report's lines. `transliterate` is not applied to a command, since it could change a file name."""
    yield from map(transliterate, _format_heading(simulation))
    for run_index, run in enumerate(simulation.runs):
        experiment = simulation.get_experiment(run)
        yield from ("", transliterate(format_run_prefix(simulation, run) + format_run_settings(run)))
        yield from map(transliterate, get_run_notices(simulation, run))
        yield from map(transliterate, _format_steps(run, experiment, interval))
        yield from ("", *map(transliterate, _format_result(run, experiment)), "")
        for sentence in (describe_termination(run), format_verdict(run, experiment)):
            yield from textwrap.wrap(transliterate(sentence), TEXT_WIDTH, break_on_hyphens=False)
        yield from format_fix_lines(simulation, run_index)
    if simulation.initial_experiment.raced_name:
        yield from ("", *map(transliterate, format_race_summary(simulation)))


def format_fix_lines(simulation: Simulation, index: int) -> Iterator[str]:
    """Yield the fix for the run at `index`, if it has one, as a command and as numpy code."""
    if fixed_experiment := simulation.get_fixed_experiment(index):
        yield from ("", "To cure it, run:", f"  {format_run_command(fixed_experiment)}")
        if lines := format_numpy_snippet(simulation.runs[index], fixed_experiment):
            yield from ("or in your own numpy code:", *(f"  {line}" for line in lines))


def format_run_settings(run: SimulatedRun, show_limit: bool = True) -> str:
    """Return the hyperparameters and the stability limit of `run`, on one line."""
    trainer, optimizer = run.trainer, run.trainer.optimizer
    parts = [optimizer.name, f"rate {format_rate(trainer.learning_rate)}"]
    parts += [f"{name} {format_rate(getattr(optimizer, name))}" for name in optimizer.beta_names]
    if show_limit and (diagnosis := run.diagnosis).stability_limit:
        limit_label = "local limit" if diagnosis.is_limit_local else "limit"
        parts.append(f"{limit_label} {format_number(diagnosis.stability_limit, 6)}")
    if trainer.sampler:
        parts.append(f"batches of {trainer.sampler.batch_size:,}")
    if trainer.decay:
        parts.append(f"decay {format_rate(trainer.decay)}")
    frozen_names = [trainer.objective.parameter_names[index] for index in trainer.frozen_indices]
    if frozen_names:
        parts.append("biases held" if len(frozen_names) > 1 else f"{frozen_names[0]} held")
    return ", ".join(parts)


def _format_heading(simulation: Simulation) -> Iterator[str]:
    experiment = simulation.initial_experiment
    yield " · ".join(describe_runs(simulation))
    yield from get_shared_notices(simulation)
    if experiment.source.dataset and experiment.source.dataset.skipped_row_count:
        is_univariate = len(experiment.feature_names) == 1
        name, mask = ("x", "np.isfinite(x)") if is_univariate else ("X", "np.isfinite(X).all(axis=1)")
        yield f"To skip them in numpy: keep = {mask} & np.isfinite(y); {name}, y = {name}[keep], y[keep]"


def _format_steps(run: SimulatedRun, experiment: Experiment, interval: int | None) -> Iterator[str]:
    if interval:
        steps = select_steps(run.step, interval)
    else:
        steps = np.array([*(step for step in DEFAULT_STEPS if step < run.step), run.step])
    if experiment.network:
        yield from format_network_steps(run, experiment, steps)
        return
    values, names = RunSnapshot(run).compute_values(steps), run.trainer.objective.parameter_names
    indices = list(range(len(names)))
    if experiment.model and len(names) > MAX_PARAMETER_COLUMNS:
        indices = [*indices[:2], indices[-1]]
    headings = [*(names[index] for index in indices), "loss"]
    columns = [values.parameters[:, indices], values.losses]
    if experiment.model and experiment.model.validation_model:
        headings.append("held-out loss")
        columns.append(experiment.model.validation_model.compute_loss(values.scaled_parameters))
    if experiment.is_scaled and len(names) <= 2:
        headings += [f"scaled {name}" for name in names]
        columns.append(values.scaled_parameters)
    elif len(names) == 1:
        headings.append(f"slope {names[0]}")
        columns.append(values.gradients)
    yield f"{'step':>{STEP_WIDTH}}" + align_cells(headings)
    for step, row in zip(steps.tolist(), np.column_stack(columns), strict=True):
        yield f"{step:>{STEP_WIDTH}}" + align_numbers(row.tolist())


def _format_result(run: SimulatedRun, experiment: Experiment) -> Iterator[str]:
    objective, optimum, model = run.trainer.objective, run.optimum, experiment.model
    is_classification = experiment.loss.is_classification
    is_line = model is not None and len(experiment.feature_names) == 1 and not is_classification

    def format_row(label: str, parameters: Parameters, loss: float) -> str:
        if is_line:
            text = format_line(parameters, SIGNIFICANT_DIGITS)
        else:
            text = format_parameters(objective.parameter_names, parameters, SIGNIFICANT_DIGITS)
        return f"{label:{LABEL_WIDTH}}{text}   loss {format_number(loss, SIGNIFICANT_DIGITS)}"

    if experiment.network:
        yield from format_network_result(run, experiment)
    elif model and not is_line:
        yield from _format_weights(run, experiment)
    else:
        yield format_row("fitted" if model else "reached", run.original_parameters, run.loss)
        if optimum:
            minimizer = to_parameters(objective.standardizer.to_original_scale(optimum.minimizer))
            optimum_label = "least squares" if model and _is_least_squares(experiment) else "minimum"
            yield format_row(optimum_label, minimizer, optimum.min_loss)
    if model and (accuracy := model.compute_accuracy(run.parameters)) is not None:
        holdout_accuracy = model.validation_model and model.validation_model.compute_accuracy(run.parameters)
        holdout_text = "" if holdout_accuracy is None else f", and {holdout_accuracy:.2%} on the held-out rows"
        yield f"{'accuracy':{LABEL_WIDTH}}{accuracy:.2%}{holdout_text}"
    if (prediction := experiment.compute_prediction(run.parameters)) is not None:
        yield from _format_prediction(prediction, experiment)


def _format_prediction(prediction: float | Sequence[float], experiment: Experiment) -> Iterator[str]:
    label, inputs = "prediction".ljust(LABEL_WIDTH), describe_prediction_inputs(experiment)
    if not isinstance(prediction, Sequence):
        quantity = (
            f"the probability of {_name_positive_class(experiment)} " if experiment.loss.is_classification else ""
        )
        yield f"{label}{quantity}at {inputs}: {format_number(prediction, SIGNIFICANT_DIGITS)}"
        return
    yield f"{label}the probability of each class at {inputs}:"
    names = [sanitize_text(name, 30) for name in experiment.class_names or ()]
    for name, probability in zip(names, prediction, strict=True):
        yield f"{'':{LABEL_WIDTH}}{name:{max(map(len, names))}}  {format_number(probability, SIGNIFICANT_DIGITS)}"


def _name_positive_class(experiment: Experiment) -> str:
    assert experiment.class_names
    name = sanitize_text(experiment.class_names[1], 30)
    return "a 1" if name == "1" else f'"{name}"'


def _format_weights(run: SimulatedRun, experiment: Experiment) -> Iterator[str]:
    """Yield the original and the scaled weights side by side, since users often compare one with the other."""
    objective, optimum = run.trainer.objective, run.optimum
    columns = {"fitted": [*run.original_parameters, run.loss]}
    if optimum:
        has_ties = isinstance(optimum, PiecewiseModel) and not optimum.has_unique_minimizer
        heading = "one best" if has_ties or describe_non_unique_optimum(experiment) else "best"
        columns[heading] = [*objective.standardizer.to_original_scale(optimum.minimizer), optimum.min_loss]
    if experiment.is_scaled:
        columns["scaled"] = [*run.parameters, run.loss]
    if experiment.is_scaled and optimum:
        columns["scaled best"] = [*optimum.minimizer, optimum.min_loss]
    feature_names = dict(zip(objective.parameter_groups.weights, experiment.feature_names, strict=True))
    labels = [
        f"{name:5}{sanitize_text(feature_names.get(index, ''), 30)}"
        for index, name in enumerate(objective.parameter_names)
    ]
    label_width = max(map(len, labels))
    yield " " * label_width + align_cells(columns)
    for label, *values in zip((*labels, "loss"), *columns.values(), strict=True):
        yield label.ljust(label_width) + align_numbers(values)


def _is_least_squares(experiment: Experiment) -> bool:
    return experiment.objective.geometry is Geometry.QUADRATIC and not experiment.config.l2
