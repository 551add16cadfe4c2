"""The curvature of a convex model with no hidden layer: its Lipschitz constant, and its optimum by Newton's method."""

import math
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from gdtui.engine.quadratic import MIN_RELATIVE_EIGENVALUE, HessianSpectrum, QuadraticModel
from gdtui.engine.tasks import Computation, run_to_completion
from gdtui.engine.vectors import Array, Parameters, to_parameters
from gdtui.models.data_model import DataModel
from gdtui.models.losses import ROBUST_LOSSES
lazy from gdtui.models.optimum.proximal_newton import run_proximal_newton
lazy from gdtui.models.optimum.robust_fit import find_robust_minimum

MAX_ITERATIONS = 100
MIN_DECREMENT = 1e-12  # relative to the gradient scale
MAX_FINAL_STEP = 0.05  # in z: a longer step that gains nothing means that the minimum is at infinity
MIN_WARM_START_ROWS = 20_000
MIN_ROW_CURVATURE = 1e-9  # for a regression loss, which may be linear on every row far from the optimum
MIN_WHITENED_DEVIATION = 1e-7  # of a principal component of the z-scores; a smaller one counts as collinearity
SOFTMAX_CHUNK_ELEMENTS = 100_000  # rows × parameters in one update of the Hessian


class NewtonCurvature:
    """The `Curvature` component of a CONVEX model whose outputs are linear in the features."""

    def __init__(self, model: DataModel) -> None:
        self._model = model
        self._optima: dict[tuple[tuple[int, float], ...], QuadraticModel | None] = {}

    @cached_property
    def lipschitz_constant(self) -> float:
        """The Hessian's largest eigenvalue if every row had the loss's maximum curvature."""
        model = self._model
        count, transform = len(model.training_data.features), model.z_score_transform
        correlated_directions = model.training_data.correlation_factor[:count, :count] @ transform[:-1]
        directions = np.vstack((correlated_directions, transform[-1], np.eye(count + 1)))
        data_coefficients = np.full(count + 1, model.gradient_scale * model.loss.max_curvature)
        coefficients = np.append(data_coefficients, _get_penalty_curvatures(model))
        return HessianSpectrum.from_squares(coefficients, directions).max_eigenvalue

    @property
    def optimum(self) -> QuadraticModel | None:
        if () in self._optima:
            return self._optima[()]
        count = len(self._model.parameter_names)
        return run_to_completion(self.find_minimum((0.0,) * count, range(count)))

    def find_minimum(
        self, parameters: Parameters, trainable_indices: Sequence[int]
    ) -> Computation[QuadraticModel | None]:
        """Return None if the classes are separable, so that the loss has no minimum."""
        model = self._model
        if not model.is_hessian_affordable:
            return None
        frozen_values = tuple(
            (index, value) for index, value in enumerate(parameters) if index not in trainable_indices
        )
        if frozen_values not in self._optima:
            is_robust = type(model.loss) in ROBUST_LOSSES
            start = np.zeros(len(parameters)) if frozen_values or is_robust else _choose_warm_start(model)
            for index, value in frozen_values:
                start[index] = value
            minimize = find_robust_minimum if is_robust else _run_l1_newton if model.spec.l1.strength else _run_newton
            self._optima[frozen_values] = yield from minimize(model, start, list(trainable_indices))
        return self._optima[frozen_values]


def _choose_warm_start(model: DataModel) -> Array:
    """Return the optimum on a sample of many rows, or else zeros."""
    if model.row_count > MIN_WARM_START_ROWS:
        subsample = model.subsample_model
        class_count = max(2, model.loss.output_count)
        lacks_class = model.is_classification and len(np.unique(subsample.training_data.targets)) < class_count
        if not lacks_class and subsample.optimum:
            return np.array(subsample.optimum.minimizer)
    return np.zeros(len(model.parameter_names))


def _run_l1_newton(model: DataModel, start: Array, trainable_indices: list[int]) -> Computation[QuadraticModel | None]:
    if model.loss.output_count == 1:
        return run_proximal_newton(model, start, trainable_indices, _compute_derivatives)
    compute_derivatives = partial(_compute_softmax_derivatives, whitening=np.eye(len(model.z_score_transform)))
    return run_proximal_newton(model, start, trainable_indices, compute_derivatives)


def _run_newton(model: DataModel, start: Array, trainable_indices: list[int]) -> Computation[QuadraticModel | None]:
    """Minimize by damped Newton steps, in z-score coordinates so that the features' scales cost no precision.

    Every output must have the same trainable parameters. The steps keep the sums over the outputs as in `start`.
    """
    output_count, whitening = model.loss.output_count, _compute_whitening(model)
    unit_transform = np.linalg.solve(whitening, model.z_score_transform)
    transform = np.kron(np.eye(output_count), unit_transform)
    inverse_transform = np.kron(np.eye(output_count), np.linalg.inv(unit_transform))
    is_trainable = np.isin(np.arange(len(start)), trainable_indices)
    unit_basis = np.linalg.qr(unit_transform[:, is_trainable[: len(unit_transform)]]).Q
    trainable_basis = np.kron(_create_contrasts(output_count), unit_basis)
    penalty_curvatures = np.tile(_get_penalty_curvatures(model), output_count)
    penalty_hessian = inverse_transform.T @ (penalty_curvatures[:, None] * inverse_transform)
    may_be_separable = model.loss.is_classification and not model.penalty_strength
    boundary_row_loss = model.loss.value_factor * math.log(2)  # a row whose class has a probability of ½
    min_misclassified_loss = boundary_row_loss / (1 if model.is_summed else model.row_count)
    parameters, loss = start, float(model.compute_loss(start))
    initial_rank = None
    for _ in range(MAX_ITERATIONS):
        if may_be_separable and is_trainable.all() and loss < min_misclassified_loss:
            return None  # every row is classified correctly, so larger weights always lower the loss
        if output_count == 1:
            gradient, hessian = yield from _compute_derivatives(model, transform @ parameters)
        else:
            gradient, hessian = yield from _compute_softmax_derivatives(model, transform @ parameters, whitening)
        gradient += penalty_hessian @ transform @ parameters
        eigenvalues, eigenvectors = np.linalg.eigh(trainable_basis.T @ (hessian + penalty_hessian) @ trainable_basis)
        is_curved = eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues.max()
        initial_rank = initial_rank or is_curved.sum()
        curved_directions = (trainable_basis @ eigenvectors[:, is_curved]).T
        z_score_step = -(curved_directions @ gradient / eigenvalues[is_curved]) @ curved_directions
        step = np.where(is_trainable, inverse_transform @ z_score_step, 0.0)
        if -gradient @ z_score_step < MIN_DECREMENT * model.gradient_scale:
            has_lost_curvature = output_count > 1 and is_curved.sum() < initial_rank  # some probabilities underflowed
            if may_be_separable and (has_lost_curvature or np.abs(z_score_step).max() > MAX_FINAL_STEP):
                return None
            coefficients = np.append(eigenvalues[is_curved], np.zeros(len(eigenvalues) - is_curved.sum()))
            flat_directions = (trainable_basis @ eigenvectors[:, ~is_curved]).T
            directions = np.where(is_trainable, np.vstack((curved_directions, flat_directions)) @ transform, 0.0)
            if output_count > 1:  # only the penalty curves a shift of one parameter in every output
                is_shifted = is_trainable[: len(unit_transform)]
                shifts = np.tile(np.eye(len(unit_transform))[is_shifted], output_count) / math.sqrt(output_count)
                coefficients = np.append(coefficients, _get_penalty_curvatures(model)[is_shifted])
                directions = np.vstack((directions, shifts))
            minimizer = parameters + step
            min_loss = float(model.compute_loss(minimizer))
            return QuadraticModel(to_parameters(minimizer), min_loss, coefficients, directions, model.loss_scale)
        while not (new_loss := float(model.compute_loss(parameters + step))) <= loss and step.any():
            step /= 2
        parameters, loss = parameters + step, new_loss
    return None


def _get_penalty_curvatures(model: DataModel) -> Array:
    """Return the L2 penalty's second derivative in each parameter of one output."""
    return model.l2_coefficients[: len(model.z_score_transform)] * model.spec.l2.max_curvature


def _compute_whitening(model: DataModel) -> Array:
    """Return a symmetric matrix that decorrelates the z-scores for unpenalized softmax; otherwise the identity.

    There a vanishing curvature means separable classes, so nearly collinear features must not cause one.
    """
    count = len(model.training_data.features)
    whitening = np.eye(count + 1)
    if model.loss.output_count > 1 and not model.has_penalty:
        _, deviations, components = np.linalg.svd(model.training_data.correlation_factor[:count, :count])
        divisors = np.where(deviations > MIN_WHITENED_DEVIATION, deviations, 1.0)
        whitening[:count, :count] = components.T / divisors @ components
    return whitening


def _create_contrasts(output_count: int) -> Array:
    """Return orthonormal columns that span the changes of z that affect a prediction: for softmax, with a sum of 0."""
    if output_count == 1:
        return np.ones((1, 1))
    return np.linalg.qr(np.ones((output_count, 1)), mode="complete").Q[:, 1:]


def _compute_derivatives(model: DataModel, z_score_weights: Array) -> Computation[tuple[Array, Array]]:
    """Return the unpenalized gradient and Hessian, in z-score coordinates."""
    data, count = model.training_data, len(z_score_weights)
    gradient, hessian = np.zeros(count), np.zeros((count, count))
    for block, z_scores in zip(data.get_row_blocks(), data.iterate_z_scores(), strict=True):
        z_scores[-1] = 1  # the bias's input replaces the targets' row
        errors, curvatures = model.loss.compute_errors_and_curvatures(z_score_weights @ z_scores, data.targets[block])
        if not model.loss.is_classification:
            curvatures = np.maximum(curvatures, MIN_ROW_CURVATURE)
        gradient += z_scores @ errors
        hessian += (z_scores * curvatures) @ z_scores.T
        yield 30 + z_scores.size / 100
    return gradient * model.gradient_scale / model.row_count, hessian * model.gradient_scale / model.row_count


def _compute_softmax_derivatives(
    model: DataModel, weights: Array, whitening: Array
) -> Computation[tuple[Array, Array]]:
    """Return the unpenalized gradient and Hessian in `weights`, which multiply `whitening` @ the z-scores."""
    data, count, class_count = model.training_data, len(weights), model.loss.output_count
    class_weights, chunk_size = weights.reshape(class_count, -1), SOFTMAX_CHUNK_ELEMENTS // count + 1
    gradient, hessian = np.zeros_like(class_weights), np.zeros((count, count))
    for block, z_scores in zip(data.get_row_blocks(), data.iterate_z_scores(), strict=True):
        z_scores[-1] = 1
        for start in range(0, z_scores.shape[1], chunk_size):
            rows = slice(start, start + chunk_size)
            inputs, targets = whitening @ z_scores[:, rows], data.targets[block][rows]
            probabilities = model.loss.compute_predictions(class_weights @ inputs)
            gradient += (probabilities - model.loss.encode_targets(targets)) @ inputs.T
            weighted_inputs = (probabilities[:, None] * inputs).reshape(count, -1)
            hessian -= weighted_inputs @ weighted_inputs.T
            yield 30 + weighted_inputs.size * (1 + count / 100) / 200
    # A class's own block is minus the sum of its other blocks. Computing p − p² instead would cancel near p = 1.
    class_blocks, classes = hessian.reshape(class_weights.shape * 2), np.arange(class_count)
    class_blocks[classes, :, classes] = 0
    class_blocks[classes, :, classes] = -class_blocks.sum(axis=2)
    return gradient.ravel() * model.gradient_scale / model.row_count, hessian * model.gradient_scale / model.row_count
