"""Computation of a loop's parameters at given steps: by matrix powers if the loop is linear, or step by step."""

import math

import numpy as np

from gdtui.check.replay.loop import DataRow, HyperparameterBatch, LoopState, TrainingLoop
from gdtui.engine.vectors import Array, Indices

UPDATE_OVERHEAD_US = 25  # of numpy's calls
PROBE_CHUNK_SIZE = 200_000  # array elements
PROBE_SCALE = 2.0**80  # so large that the constant term of an affine map is lost in rounding
NEWTON_ITERATION_COUNT = 4
OVERFLOW_CHECK_INTERVAL = 16  # steps


def replay_loop(loop: TrainingLoop, batch: HyperparameterBatch, starts: Array, steps: Indices) -> Array:
    """Return the parameters in the result of `replay_states`."""
    return replay_states(loop, batch, starts, steps)[..., : starts.shape[-1]]


def replay_states(loop: TrainingLoop, batch: HyperparameterBatch, starts: Array, steps: Indices) -> Array:
    """Return the concatenated `LoopState` of `loop` at the sorted `steps`.

    `starts` has the shape (replicas, runs, parameters), and the result (replicas, runs, steps, state).
    """
    replica_count, run_count, _ = starts.shape
    last_step = int(steps[-1])
    iteration_us = _estimate_iteration_microseconds(loop, replica_count * run_count, last_step)
    if _estimate_matrix_power_microseconds(loop, run_count, last_step) < iteration_us:
        return _replay_by_matrix_power(loop, batch, starts, steps)
    return _replay_by_iteration(loop, batch, starts, steps)


def estimate_replay_microseconds(loop: TrainingLoop, run_count: int, last_step: int) -> float:
    return min(
        _estimate_matrix_power_microseconds(loop, run_count, last_step),
        _estimate_iteration_microseconds(loop, run_count, last_step),
    )


def solve_for_starts(loop: TrainingLoop, batch: HyperparameterBatch, targets: Array, step: int) -> Array:
    """Find by Newton's method the starts from which each run reaches `targets`, a few nearby points, at `step`."""
    parameter_count = targets.shape[1]
    start = np.tile(targets[0], (len(batch.learning_rates), 1))
    for _ in range(NEWTON_ITERATION_COUNT):
        step_sizes = (1.0 if loop.is_linear else 1e-6) * (np.abs(start).max(axis=1, keepdims=True) + 1e-3)
        probes = start + step_sizes * np.eye(parameter_count + 1, parameter_count, -1)[:, None]
        endpoints = replay_loop(loop, batch, probes, np.array([step]))[:, :, 0]
        jacobians = np.nan_to_num((endpoints[1:] - endpoints[0]) / step_sizes, posinf=0, neginf=0).swapaxes(0, 1)
        corrections = (targets - endpoints[0][:, None]) @ np.linalg.pinv(jacobians)
        starts = (start[:, None] + corrections).swapaxes(0, 1)
        start = starts[0]
    return np.asarray(starts)


def _estimate_iteration_microseconds(loop: TrainingLoop, run_count: int, last_step: int) -> float:
    model = loop.model
    row_us = 0.03 if model.is_classifier else 0.005
    needs_rows = model.batch_size or not (model.objective.quadratic or loop.updates_per_row)
    data_pass_us = model.rows_per_gradient * row_us if needs_rows else 0.0
    data_pass_us += model.objective.step_microseconds + UPDATE_OVERHEAD_US if model.is_softmax else 0.0
    gradient_us = UPDATE_OVERHEAD_US + run_count * (0.02 * model.parameter_count + data_pass_us)
    return last_step * loop.gradients_per_step * gradient_us


def _estimate_matrix_power_microseconds(loop: TrainingLoop, run_count: int, last_step: int) -> float:
    if not loop.is_linear:
        return math.inf
    dimension = loop.state_size * loop.model.parameter_count + 1
    product_us = run_count * (0.1 + dimension**3 / 5_000) + run_count * dimension**2 / 100
    batches_us = 0 if loop.updates_per_row else _estimate_iteration_microseconds(loop, run_count * dimension, 1)
    return 100 + batches_us + (loop.gradients_per_step + last_step.bit_length()) * product_us


def _replay_by_iteration(loop: TrainingLoop, batch: HyperparameterBatch, starts: Array, steps: Indices) -> Array:
    # Broadcasting along the short last axis is slow, so it is done once, outside the loop.
    batch = HyperparameterBatch(*(column * np.ones_like(starts) for column in batch))
    state, current_step, points = loop.create_initial_state(starts), 0, []
    for target_step in steps.tolist():
        for step in range(current_step, target_step):
            if not step % OVERFLOW_CHECK_INTERVAL and not np.isfinite(state[0]).all(axis=-1).any():
                break  # every run has overflowed, and cannot become finite again
            state = loop.run_step(state, batch, step)
        current_step = target_step
        points.append(np.concatenate(state, axis=-1) if len(state) > 1 else state[0])
    return np.stack(points, axis=2)


def _replay_by_matrix_power(loop: TrainingLoop, batch: HyperparameterBatch, starts: Array, steps: Indices) -> Array:
    """Use exponentiation by squaring, which takes one matrix product for each bit of `steps`."""
    homogeneous = np.concatenate((*loop.create_initial_state(starts), np.ones((*starts.shape[:2], 1))), axis=-1)
    states = np.repeat(homogeneous[:, :, None], len(steps), axis=2)
    matrix = _compute_step_matrix(loop, batch)
    for bit in range(int(steps[-1]).bit_length()):
        if bit:
            matrix = matrix @ matrix
        if len(indices := np.flatnonzero(steps >> bit & 1)):
            states[:, :, indices] = states.take(indices, axis=2) @ matrix
    return states[..., :-1]


def _compute_step_matrix(loop: TrainingLoop, batch: HyperparameterBatch) -> Array:
    """Return M such that [state, 1] @ M is [next state, 1], by applying one step to scaled unit vectors and to 0."""
    dimension = loop.state_size * loop.model.parameter_count
    probes = np.repeat(PROBE_SCALE * np.eye(dimension + 1, dimension)[:, None], len(batch.learning_rates), axis=1)
    state = tuple(np.split(probes, loop.state_size, axis=-1))
    if not loop.updates_per_row:
        return _to_affine_matrix(loop.run_step(state, batch, 0))
    inputs = loop.model.design_matrix[:, None, None]
    targets = loop.model.linear_model.training_data.targets[:, None, None, None]
    rows_per_chunk, matrix = PROBE_CHUNK_SIZE // probes.size + 1, np.eye(dimension + 1)
    for first_row in range(0, len(targets), rows_per_chunk):
        chunk = slice(first_row, first_row + rows_per_chunk)
        rows = DataRow(inputs[chunk], targets[chunk])
        row_states = tuple(np.broadcast_to(array, (len(rows.target), *array.shape)) for array in state)
        matrix = matrix @ _multiply_matrices(_to_affine_matrix(loop.apply_update(row_states, batch, 0, rows)))
    return np.asarray(matrix @ _to_affine_matrix(loop.finish_epoch(state)))


def _to_affine_matrix(updated_probes: LoopState) -> Array:
    images = np.concatenate(updated_probes, axis=-1).swapaxes(-2, -3)
    dimension = images.shape[-1]
    matrix = np.zeros((*images.shape[:-1], dimension + 1))
    matrix[..., :-1, :-1] = (images[..., :-1, :] - images[..., -1:, :]) / PROBE_SCALE
    matrix[..., -1, :-1] = images[..., -1, :]
    matrix[..., -1, -1] = 1
    return matrix


def _multiply_matrices(matrices: Array) -> Array:
    """Return the ordered product of `matrices` along the first axis, by pairwise reduction."""
    while len(matrices) > 1:
        paired_count = len(matrices) // 2 * 2
        products = matrices[0:paired_count:2] @ matrices[1:paired_count:2]
        matrices = np.concatenate((products, matrices[paired_count:]))
    return np.asarray(matrices[0])
