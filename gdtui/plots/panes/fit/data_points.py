"""The points of a fit over one input: their axes, and the markers of those that the user moves."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from gdtui.config.experiment import Experiment
from gdtui.config.sources import get_class_values
from gdtui.engine.vectors import Array
from gdtui.models.preprocessing import TrainingData
from gdtui.plots.description import Markers
from gdtui.plots.panes.fit.common import get_validation_data
from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.styles import StyleId

MAX_FOREGROUND_POINTS = 12  # up to this many points are drawn over the curves


def get_plotted_points(experiment: Experiment) -> tuple[Array, Array]:
    """Return the (x, y) of every row of the dataset, held out or not. A class's y is its index."""
    dataset = experiment.source.dataset
    assert dataset
    class_values = get_class_values(dataset) if experiment.loss.is_classification else None
    return dataset.x, np.searchsorted(class_values, dataset.y).astype(np.float64) if class_values else dataset.y


def describe_moved_points(experiment: Experiment, selected_row: int | None) -> Iterator[Markers]:
    """Yield a marker for each edited row, and for the row at `selected_row`."""
    if edit := experiment.source.edit:
        x, y = (values[list(edit.row_indices)].tolist() for values in get_plotted_points(experiment))
        yield Markers(x, y, "■", StyleId.WARNING, label="moved")
    if selected_row is not None:
        x, y = (values[[selected_row]].tolist() for values in get_plotted_points(experiment))
        yield Markers(x, y, "●", StyleId.SELECTED)


def compute_data_axes(experiment: Experiment) -> tuple[Axis, Axis]:
    """Return the axes of the data as it was before any edit, so that they stay still while a point moves."""
    edit = experiment.source.edit
    model = (replace(experiment, source=edit.original_source) if edit else experiment).model
    assert model
    return _compute_split_axes(model.training_data, get_validation_data(model))


@lru_cache(maxsize=1)
def _compute_split_axes(*splits: TrainingData | None) -> tuple[Axis, Axis]:
    present_splits = [split for split in splits if split]
    left = min(split.features[0].min() for split in present_splits)
    right = max(split.features[0].max() for split in present_splits)
    low = min(float(split.targets.min()) for split in present_splits)
    high = max(float(split.targets.max()) for split in present_splits)
    if max(low, -high) < 2 * (high - low):  # include y = 0, the default initial line, if it is near
        low, high = min(low, 0.0), max(high, 0.0)
    has_few_points = present_splits[0].row_count <= MAX_FOREGROUND_POINTS
    x_margin, y_margin = (0.15, 0.05) if has_few_points else (0.02, 0.0)
    return Axis.from_range(left, right, x_margin), Axis.from_range(low, high, y_margin)
