"""Stacks the recorded arrays into a matrix, and derives the tolerances of their values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from gdtui.api.monitor.buffer import Record
from gdtui.api.monitor.values import NamedArrays
from gdtui.check.steps.records import StepRecords
from gdtui.engine.vectors import Array
from gdtui.models.preprocessing import TrainingData

MIN_DISTINCT_VALUES = 4  # fewer may be round numbers by coincidence
MAX_ROUNDED_DECIMALS = 8

type Shape = tuple[int, ...]


class ShapeChangeError(Exception):
    """An array changed its size between records, which is a bug in the loop rather than in the call."""

    def __init__(self, name: str, step: int, old_shape: Shape, new_shape: Shape) -> None:
        super().__init__(f"{name} changed its shape from {old_shape} to {new_shape} at step {step}")
        self.name = name


@dataclass(frozen=True, eq=False)
class ParameterHistory:
    """A row of `values` for each of `records`, with the arrays flattened in the order of `shapes`."""

    records: Sequence[Record]
    shapes: Mapping[str, Shape]
    values: Array

    @property
    def slices(self) -> dict[str, slice]:
        offsets = accumulate(map(math.prod, self.shapes.values()), initial=0)
        return {name: slice(*bounds) for name, bounds in zip(self.shapes, pairwise(offsets), strict=True)}

    def create_step_records(
        self, parameters: Array, slices: Mapping[str, slice], batches: Sequence[TrainingData | None] = ()
    ) -> StepRecords:
        """Return the records with `parameters`, a rearrangement of `values`, and the array `slices` of those."""
        losses = np.array([math.nan if record.loss is None else record.loss for record in self.records])
        loss_tolerances = np.maximum(_compute_storage_errors(losses), _compute_rounding_error(losses))
        loss_tolerances[[record.loss is None for record in self.records]] = math.nan
        tolerances = np.hstack([_compute_storage_errors(parameters[:, columns]) for columns in slices.values()])
        steps = np.array([record.step for record in self.records])
        return StepRecords(steps, parameters, tolerances, losses, loss_tolerances, slices, batches)


def stack_arrays(records: Sequence[Record], rows: Sequence[NamedArrays]) -> ParameterHistory:
    """Stack `rows`, the arrays of each of `records`. A single number in the first row may stand for a whole array."""
    reference = rows[min(1, len(rows) - 1)]
    shapes = {name: array.shape for name, array in reference.items()}
    for name, array in reference.items():
        if array.dtype == np.float16:
            raise ValueError(f"{name} is float16, whose rounding hides the steps: use float32 or float64")
    history = ParameterHistory(records, shapes, np.empty((len(rows), sum(map(math.prod, shapes.values())))))
    slices = history.slices
    for record, row, values in zip(records, rows, history.values, strict=True):
        if row.keys() != shapes.keys():
            raise ValueError(
                f"record got {', '.join(row)} at step {record.step}, and {', '.join(shapes)} at step "
                f"{records[1].step}: pass the same parameters in the same way at every step"
            )
        for name, array in row.items():
            is_first = record is records[0]
            if array.size != reference[name].size and not (is_first and array.ndim == 0):
                if is_first:
                    raise ShapeChangeError(name, records[1].step, array.shape, shapes[name])
                raise ShapeChangeError(name, record.step, shapes[name], array.shape)
            values[slices[name]] = array.ravel()
    return history


def _compute_storage_errors(values: Array) -> Array:
    """Return the rounding error of each of `values`, in the narrowest float type that holds them all.

    The recorded type is no evidence, since `item()` converts a float32 to a Python float.
    """
    finite_values = values[np.isfinite(values)]
    is_float32 = np.array_equal(finite_values, finite_values.astype(np.float32))
    epsilon = float(np.finfo(np.float32 if is_float32 else np.float64).eps)
    return np.where(np.isfinite(values), np.abs(values) * epsilon / 2, 0.0)


def _compute_rounding_error(losses: Array) -> float:
    """Return half a unit of the last decimal if `losses` were rounded, and otherwise 0."""
    distinct_losses = np.unique(losses[np.isfinite(losses)]).tolist()
    if len(distinct_losses) >= MIN_DISTINCT_VALUES:
        for decimals in range(1, MAX_ROUNDED_DECIMALS + 1):
            if all(round(loss, decimals) == loss for loss in distinct_losses):
                return 0.5 / 10.0**decimals
    return 0.0
