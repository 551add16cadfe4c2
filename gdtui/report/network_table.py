"""The parts of the text report that differ for a network or a softmax model."""

import math
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from gdtui.config.experiment import Experiment
from gdtui.engine.vectors import Indices, to_parameters
from gdtui.errors import sanitize_text
from gdtui.messages.formatting import format_count, format_number
from gdtui.report.columns import LABEL_WIDTH, SIGNIFICANT_DIGITS, STEP_WIDTH, align_cells
from gdtui.report.layers import Layer, split_into_layers
from gdtui.simulation.run import SimulatedRun

STEP_CHUNK_SIZE = 500
MATRIX_DIGITS, MIN_MATRIX_COLUMN_WIDTH, MAX_MATRIX_LABEL_LENGTH = 4, 11, 10
MAX_MATRIX_ROWS, MAX_MATRIX_COLUMNS = 20, 9  # the biases count as one
MAX_LISTED_PARAMETERS = 200


def format_network_steps(run: SimulatedRun, experiment: Experiment, steps: Indices) -> Iterator[str]:
    """Yield a heading, and for each of `steps` the losses, the accuracies and the norm of the gradient."""
    model = experiment.model
    assert model
    for chunk in batched(steps.tolist(), STEP_CHUNK_SIZE, strict=False):
        for step, point in zip(chunk, run.get_parameters_at(np.array(chunk)), strict=True):
            parameters, cells = to_parameters(point), {"loss": format_number(run.get_loss(step), SIGNIFICANT_DIGITS)}
            if model.is_classification:
                cells["accuracy"] = f"{model.compute_accuracy(parameters):.2%}"
            if validation_model := model.validation_model:
                cells["held-out loss"] = format_number(float(validation_model.compute_loss(point)), SIGNIFICANT_DIGITS)
                if model.is_classification:
                    cells["held-out accuracy"] = f"{validation_model.compute_accuracy(parameters):.2%}"
            cells["gradient norm"] = format_number(math.hypot(*model.compute_slopes(parameters)), MATRIX_DIGITS)
            if step == steps[0]:
                yield f"{'step':>{STEP_WIDTH}}" + align_cells(cells)
            yield f"{step:>{STEP_WIDTH}}" + align_cells(cells.values())


def format_network_result(run: SimulatedRun, experiment: Experiment) -> Iterator[str]:
    """Yield the layers of `run` and of a known optimum in the data's own units, and then their losses."""
    yield from _format_layers(experiment, run.original_parameters, "")
    if optimum := run.optimum:
        yield from _format_layers(experiment, run.objective.standardizer.to_original_scale(optimum.minimizer), "Best ")
    yield f"{'loss':{LABEL_WIDTH}}{format_number(run.loss, SIGNIFICANT_DIGITS)}"
    if optimum:
        yield f"{'best loss':{LABEL_WIDTH}}{format_number(optimum.min_loss, SIGNIFICANT_DIGITS)}"


def _format_layers(experiment: Experiment, parameters: Sequence[float] | np.ndarray, prefix: str) -> Iterator[str]:
    layers = split_into_layers(experiment, parameters) or []
    input_names: Sequence[str] = experiment.feature_names
    is_any_summarized = False
    for number, layer in enumerate(layers, 1):
        unit_count, is_output = len(layer.biases), number == len(layers)
        if is_output:
            title, unit_names = "output layer", _get_output_names(experiment)
        else:
            title = f"layer {number}, {format_count(unit_count, f'{experiment.config.activation} unit')}"
            unit_names = [f"unit {unit}" for unit in range(1, unit_count + 1)]
        title = (prefix + title).capitalize()
        is_short = len(parameters) <= MAX_LISTED_PARAMETERS
        if is_short and (lines := _format_layer_matrix(layer, input_names, unit_names)):
            yield from (f"{title}:", *lines, "")
        else:
            is_any_summarized = True
            yield f"{title}: {_summarize_layer(layer)}."
        input_names = unit_names
    if is_any_summarized:
        yield from ("--format json lists every weight.", "")


def _get_output_names(experiment: Experiment) -> Sequence[str]:
    dataset = experiment.source.dataset
    assert dataset
    if experiment.loss.output_count > 1:
        return experiment.class_names or ()
    return ["z" if experiment.loss.is_classification else dataset.y_name]


def _format_layer_matrix(layer: Layer, input_names: Sequence[str], unit_names: Sequence[str]) -> list[str]:
    """Return a row for each unit, or else for each input; no lines if neither fits."""
    matrix, parameter_names = np.column_stack(layer), [*input_names, "bias"]
    orientations = (matrix, unit_names, parameter_names), (matrix.T, parameter_names, unit_names)
    for rows, row_names, column_names in orientations:
        if len(row_names) <= MAX_MATRIX_ROWS and len(column_names) <= MAX_MATRIX_COLUMNS:
            headings = [sanitize_text(name, MAX_MATRIX_LABEL_LENGTH) for name in column_names]
            labels = [f"  {sanitize_text(name, LABEL_WIDTH - 3)}" for name in row_names]
            cells = [[format_number(value, MATRIX_DIGITS) for value in row] for row in rows.tolist()]
            width = max(MIN_MATRIX_COLUMN_WIDTH, *(len(cell) + 1 for row in cells for cell in row))
            lines = zip(["", *labels], [align_cells(row, width) for row in (headings, *cells)], strict=True)
            return [label.ljust(max(map(len, labels))) + text for label, text in lines]
    return []


def _summarize_layer(layer: Layer) -> str:
    weights = layer.weights
    minimum, maximum = (format_number(float(value), MATRIX_DIGITS) for value in (weights.min(), weights.max()))
    zero_count = weights.size - np.count_nonzero(weights)
    zero_text = f", {zero_count:,} of them exactly 0" if zero_count else ""
    return f"{format_count(weights.size, 'weight')} from {minimum} to {maximum}{zero_text}"
