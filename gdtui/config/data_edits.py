"""Moves a row of a one-input dataset in a copy of it, and restores the original."""

from dataclasses import replace

import numpy as np

from gdtui.config.experiment import Experiment
from gdtui.config.sources import DataEdit, ProblemSource


def create_edited_source(experiment: Experiment, row_index: int, x: float, y: float) -> ProblemSource:
    """Return a copy of `experiment`'s source in which the dataset's row at `row_index` is (`x`, `y`)."""
    source, dataset = experiment.source, experiment.source.dataset
    assert dataset
    inputs, targets = dataset.inputs.copy(), dataset.y.copy()
    inputs[0, row_index], targets[row_index] = x, y
    edit = source.edit or DataEdit(source, (), experiment.config.start)
    original = edit.original_source.dataset
    assert original
    row_indices = tuple(np.flatnonzero((inputs[0] != original.x) | (targets != original.y)).tolist())
    if not row_indices:
        return edit.original_source
    edited_dataset = replace(dataset, inputs=inputs, y=targets)
    return replace(source, dataset=edited_dataset, edit=edit._replace(row_indices=row_indices))


def restore_original_data(experiment: Experiment) -> Experiment:
    """Return `experiment` with the data from before the first edit, and that start if it suits the model."""
    edit, default_start = experiment.source.edit, experiment.default_start
    assert edit
    start = edit.original_start if len(edit.original_start) == len(default_start) else default_start
    return replace(experiment, source=edit.original_source).with_options(start=start)
