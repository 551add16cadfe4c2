"""The training loop with injectable bugs, vectorized over learning rates and initial points."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdtui.check.bug_catalog import (
    BatchMode,
    BroadcastMode,
    BugVariant,
    GradientAccumulation,
    LoopBehavior,
    ParameterSubset,
    UpdateOrder,
    create_behavior,
)
from gdtui.check.replay.model import ReplayModel
from gdtui.engine.optimizers import Value
from gdtui.engine.trainer import Trainer, apply_decay
from gdtui.engine.vectors import Array

type LoopState = tuple[Array, ...]  # the parameters, any accumulated gradient or stale start, and the optimizer state
type Mask = NDArray[np.bool]


class HyperparameterBatch(NamedTuple):
    """The settings of runs that are replayed together. Each array has a row for each run."""

    learning_rates: Array
    gradient_factors: Array  # relative to the `ReplayModel`'s gradient: 2 for MSE, N for a sum


class DataRow(NamedTuple):
    inputs: Array
    target: Array


class DataBatch(NamedTuple):
    design_matrix: Array
    targets: Array


@dataclass(frozen=True, eq=False)
class TrainingLoop:
    model: ReplayModel
    trainer: Trainer  # provides the optimizer, the decay and the trainable indices
    variants: tuple[BugVariant, ...] = ()

    def create_initial_state(self, starts: Array) -> LoopState:
        copy_count = 2 if self.behavior.has_stale_gradient else 1
        return *[starts] * copy_count, *[np.zeros_like(starts)] * (self.state_size - copy_count)

    def run_step(self, state: LoopState, batch: HyperparameterBatch, step: int) -> LoopState:
        """Return the state after one pass over the data, from `state` at `step`."""
        if self.trainer.decay:
            batch = batch._replace(learning_rates=apply_decay(batch.learning_rates, self.trainer.decay, step))
        if not self.updates_per_row:
            for index, data_batch in enumerate(self._data_batches or [None]):
                state = self.apply_update(state, batch, step * self.updates_per_step + index, data_batch)
            return state
        rows = map(DataRow, self.model.design_matrix, self.model.linear_model.training_data.targets, strict=True)
        for index, row in enumerate(rows):
            state = self.apply_update(state, batch, step * self.model.row_count + index, row)
        return self.finish_epoch(state)

    def compute_epoch_losses(self, state: LoopState, batch: HyperparameterBatch, steps: Array) -> Array:
        """Return each `EpochLoss`, along the last axis, of the epochs that begin with `state` at `steps`."""
        batch = batch._replace(learning_rates=apply_decay(batch.learning_rates, self.trainer.decay, steps))
        loss = self.model.data_model.loss
        batch_total = row_total = np.zeros(())
        for index, data_batch in enumerate(self._data_batches):
            row_losses = loss.compute_values(state[0] @ data_batch.design_matrix.T, data_batch.targets)
            batch_loss = loss.value_factor * row_losses.mean(axis=-1)
            batch_total, row_total = batch_total + batch_loss, row_total + batch_loss * len(data_batch.targets)
            state = self.apply_update(state, batch, steps * self.updates_per_step + index, data_batch)
        means = batch_total / self.updates_per_step, row_total / self.model.row_count
        return np.stack((*means, batch_total, batch_loss), axis=-1)

    def apply_update(
        self, state: LoopState, batch: HyperparameterBatch, update_index: Value, row: DataRow | DataBatch | None = None
    ) -> LoopState:
        """Update every parameter once, from the gradient on `row`, or on all rows if `row` is None."""
        behavior, update = self.behavior, self.trainer.optimizer.update
        learning_rates = batch.learning_rates
        if behavior.ascending_parameters is not ParameterSubset.NONE:
            learning_rates = np.where(self._masks[behavior.ascending_parameters], -learning_rates, learning_rates)
        for mask in self._update_masks:
            parameters, *optimizer_state = state
            carried = [optimizer_state.pop(0)] if behavior.has_stale_gradient else []
            gradient = batch.gradient_factors * self._compute_gradient(carried[0] if carried else parameters, row)
            if self._has_accumulator:
                gradient = gradient + self._accumulation_factor * optimizer_state.pop(0)
                carried.append(gradient)
            if behavior.overwritten_parameters is not ParameterSubset.NONE:
                parameters = np.where(self._masks[behavior.overwritten_parameters], 0.0, parameters)
            parameters, next_state = update(parameters, gradient, tuple(optimizer_state), learning_rates, update_index)
            if self.model.is_proximal:
                thresholds = batch.learning_rates * batch.gradient_factors * self._l1_coefficients
                parameters = np.sign(parameters) * np.maximum(np.abs(parameters) - thresholds, 0)
            if behavior.truncated_parameters is ParameterSubset.ALL:
                parameters = np.trunc(parameters)
            elif behavior.truncated_parameters is not ParameterSubset.NONE:
                parameters = np.where(self._masks[behavior.truncated_parameters], np.trunc(parameters), parameters)
            updated = parameters, *carried, *next_state
            state = updated if mask is None else tuple(map(np.where, [mask] * len(state), updated, state, strict=True))
        return state

    def finish_epoch(self, state: LoopState) -> LoopState:
        """Reset the running sum in `state`, if the loop has one."""
        if self.behavior.batch_mode is BatchMode.RUNNING_SUM:
            return state[0], np.zeros_like(state[1]), *state[2:]
        return state

    def _compute_gradient(self, parameters: Array, row: DataRow | DataBatch | None) -> Array:
        model, behavior = self.model, self.behavior
        if row is None:
            gradient = model.objective.compute_gradients(parameters)
        elif isinstance(row, DataBatch):
            errors = model.linear_model.loss.compute_errors(parameters @ row.design_matrix.T, row.targets)
            gradient = errors @ row.design_matrix / (model.batch_size if model.sums_batches else len(row.targets))
        else:
            z = (parameters * row.inputs).sum(axis=-1, keepdims=True)
            gradient = model.linear_model.loss.compute_errors(z, row.target) * row.inputs
        if not behavior.multiplies_by_x:  # every partial derivative is the bias's: the mean error
            gradient = np.broadcast_to(gradient[..., -1:], gradient.shape)
        elif behavior.broadcast_mode is BroadcastMode.X_WITH_PREDICTIONS:  # each target acts as the mean target
            gradient = gradient + model.target_covariances
        elif behavior.broadcast_mode is BroadcastMode.X_WITH_TARGETS:  # each prediction acts as the mean prediction
            gradient = gradient[..., -1:] * model.input_means - model.target_covariances
        if behavior.summed_parameters is not ParameterSubset.NONE:
            gradient = gradient * np.where(self._masks[behavior.summed_parameters], model.row_count, 1)
        if model.l1_strength and not model.is_proximal:
            gradient = gradient + self._l1_coefficients * np.sign(parameters)
        if model.penalty_strength:
            gradient = behavior.error_sign * gradient + self._penalty_coefficients * parameters
        return gradient if self.divisor_ratio == 1 else gradient * self.divisor_ratio

    @cached_property
    def behavior(self) -> LoopBehavior:
        return create_behavior(self.variants)

    @cached_property
    def corrected(self) -> TrainingLoop:
        return replace(self, variants=())

    @cached_property
    def divisor_ratio(self) -> float:
        """The correct divisor of the gradient over the one that this loop uses."""
        if self.behavior.divisor:
            return self.model.row_count / self.behavior.divisor
        divides_single_row = self.behavior.batch_mode in (BatchMode.PER_ROW_OVER_N, BatchMode.RUNNING_SUM)
        return 1 / self.model.row_count if divides_single_row else 1.0

    @cached_property
    def updates_per_row(self) -> bool:
        return self.behavior.batch_mode is not BatchMode.FULL_BATCH or self.model.batch_size == 1

    @cached_property
    def updates_per_step(self) -> int:
        batch_size = 1 if self.updates_per_row else self.model.batch_size
        return math.ceil(self.model.row_count / batch_size) if batch_size else 1

    @cached_property
    def gradients_per_step(self) -> int:
        return len(self._update_masks) * self.updates_per_step

    @cached_property
    def state_size(self) -> int:
        """The number of arrays in a `LoopState`."""
        return 1 + self._has_accumulator + self.behavior.has_stale_gradient + len(self.trainer.optimizer.state_names)

    @cached_property
    def is_stateful(self) -> bool:
        """True if the next step depends on more than the current parameters."""
        accumulates = self.behavior.accumulation is not GradientAccumulation.NONE
        return bool(
            accumulates or self.behavior.has_stale_gradient or self.trainer.optimizer.state_names or self.trainer.decay
        )

    @cached_property
    def is_linear(self) -> bool:
        """True if every step applies the same affine map to the state."""
        has_constant_rate = not (self.trainer.optimizer.is_adaptive or self.trainer.decay)
        truncates = self.behavior.truncated_parameters is not ParameterSubset.NONE
        return self.model.is_quadratic and has_constant_rate and not truncates

    @cached_property
    def _data_batches(self) -> list[DataBatch]:
        if not (batch_size := self.model.batch_size):
            return []
        inputs, targets = self.model.design_matrix, self.model.data_model.training_data.targets
        batch_slices = (slice(start, start + batch_size) for start in range(0, len(targets), batch_size))
        return [DataBatch(inputs[rows], targets[rows]) for rows in batch_slices]

    @cached_property
    def _l1_coefficients(self) -> Array:
        return np.where(self._masks[ParameterSubset.WEIGHTS], self.model.l1_strength / self.model.row_count, 0.0)

    @cached_property
    def _has_accumulator(self) -> bool:
        accumulates = self.behavior.accumulation is not GradientAccumulation.NONE
        return accumulates or self.behavior.batch_mode is BatchMode.RUNNING_SUM

    @cached_property
    def _accumulation_factor(self) -> float:
        return 1 / self.model.row_count if self.behavior.accumulation is GradientAccumulation.OVER_N else 1.0

    @cached_property
    def _penalty_coefficients(self) -> Array:
        is_penalized = self._masks[ParameterSubset.ALL if self.behavior.penalizes_bias else ParameterSubset.WEIGHTS]
        return np.where(is_penalized, self.model.penalty_strength / self.model.row_count, 0.0)

    @cached_property
    def _update_masks(self) -> list[Mask | None]:
        """The groups of parameters that are updated simultaneously, in order. None selects all parameters."""
        is_weight, is_bias = self._masks[ParameterSubset.WEIGHTS], self._masks[ParameterSubset.BIAS]
        unit_masks = np.eye(self.model.parameter_count, dtype=bool)
        is_updated = unit_masks[self.trainer.trainable_indices].any(axis=0)
        if not self.behavior.updates_bias:
            is_updated &= is_weight
        masks = {
            UpdateOrder.SIMULTANEOUS: [is_updated],
            UpdateOrder.WEIGHTS_FIRST: [is_weight, is_bias],
            UpdateOrder.BIAS_FIRST: [is_bias, is_weight],
            UpdateOrder.SEQUENTIAL: list(unit_masks),
            UpdateOrder.SEQUENTIAL_BIAS_FIRST: [is_bias, *unit_masks[is_weight]],
        }[self.behavior.update_order]
        return [None if (mask & is_updated).all() else mask & is_updated for mask in masks]

    @cached_property
    def _masks(self) -> dict[ParameterSubset, Mask]:
        is_bias = np.zeros(self.model.parameter_count, bool)
        is_bias[list(self.model.objective.parameter_groups.biases)] = True
        return {
            ParameterSubset.WEIGHTS: ~is_bias,
            ParameterSubset.BIAS: is_bias,
            ParameterSubset.ALL: np.ones_like(is_bias),
        }
