"""The fast path for squared error: a QR factor replaces the rows, so a step's cost does not depend on their number."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.objective import ConstantCurvature, Geometry
from gdtui.engine.quadratic import QuadraticModel
from gdtui.engine.standardizer import Standardizer
from gdtui.engine.vectors import Array, Batch, Indices, to_parameters
from gdtui.models.data_model import LossSpec
from gdtui.models.linear import LinearModel
from gdtui.models.preprocessing import TrainingData

MIN_SINGULAR_VALUE = 1e-13  # of the z-scores; a smaller one is rounding error


class LeastSquares(LinearModel):
    """loss = residual loss + Σ coefficient × (direction · parameters − target)² / 2.

    The first term is the error at the features' means, and the others are along the principal components.
    """

    def __init__(
        self,
        training_data: TrainingData,
        spec: LossSpec,
        standardizer: Standardizer | None = None,
        validation_data: TrainingData | None = None,
    ) -> None:
        super().__init__(training_data, spec, standardizer, validation_data)
        count, factor = len(training_data.features), training_data.correlation_factor
        target_deviation = training_data.standard_deviations[-1]
        self.step_microseconds = 3 + count * count / 2_000
        left_vectors, singular_values, components = np.linalg.svd(factor[:count, :count])
        explained = left_vectors.T @ factor[:count, count] * target_deviation  # of the targets, by each component
        is_significant = singular_values > MIN_SINGULAR_VALUE
        unexplained = explained[~is_significant]
        residual_variance = (factor[count, count] * target_deviation) ** 2 + unexplained @ unexplained
        if residual_variance < (MIN_SINGULAR_VALUE * target_deviation) ** 2:
            residual_variance = 0.0

        directions = np.vstack((self.z_score_transform[-1], components @ self.z_score_transform[:-1]))
        coefficients = self.gradient_scale * np.append(1.0, np.where(is_significant, singular_values**2, 0.0))
        component_weights = np.divide(explained, singular_values, out=np.zeros(count), where=is_significant)
        targets = np.append(training_data.means[-1], component_weights)
        if self.penalty_strength:
            is_used = coefficients > 0
            directions = np.vstack((directions[is_used], np.eye(count + 1)[:-1]))
            coefficients = np.append(coefficients[is_used], self.l2_coefficients[:-1])
            targets = np.append(targets[is_used], np.zeros(count))
            minimizer = _solve_ridge(directions, coefficients, targets)
            residuals = directions @ minimizer - targets
        else:
            solution = self._from_z_score_weights(np.append(targets[1:] @ components, targets[0]))
            null_space = np.column_stack((components[~is_significant], np.zeros(count - is_significant.sum())))
            minimizer = _find_minimum_norm_solution(solution, self._from_z_score_weights(null_space))
            residuals = 0 * targets
        min_loss = float(self.gradient_scale * residual_variance + coefficients @ residuals**2) / 2
        self._quadratic = QuadraticModel(to_parameters(minimizer), min_loss, coefficients, directions, self.loss_scale)
        self.curvature = ConstantCurvature(self._quadratic)
        self._directions, self._targets = directions, targets
        self._residual_to_gradient = np.ascontiguousarray(directions.T * coefficients)

    def _select_geometry(self) -> Geometry:
        return Geometry.QUADRATIC

    @cached_property
    def constant_loss(self) -> float:
        return float(self.gradient_scale * self.training_data.standard_deviations[-1] ** 2 / 2)

    def compute_loss(self, points: ArrayLike) -> Array:
        return self._quadratic.min_loss + self._quadratic.compute_suboptimality(points)

    def compute_gradients(self, points: ArrayLike) -> Array:
        return np.asarray((np.asarray(points) @ self._directions.T - self._targets) @ self._residual_to_gradient.T)

    def compute_batch_gradient(self, parameters: Sequence[float], batch: Batch | None = None) -> Any:
        if batch is None:
            gradient = self._residual_to_gradient.dot(self._directions.dot(parameters) - self._targets)
        else:
            gradient = self.compute_row_gradient(parameters, batch)
        return gradient if isinstance(parameters, np.ndarray) else gradient.tolist()

    def _from_z_score_weights(self, z_score_weights: Array) -> Array:
        weights = z_score_weights[..., :-1] / self.z_score_transform.diagonal()[:-1]
        biases = z_score_weights[..., -1:] - weights @ self.z_score_transform[-1, :-1, None]
        return np.concatenate((weights, biases), axis=-1)


def _find_minimum_norm_solution(solution: Array, null_space: Array) -> Array:
    """Return the solution with no component in `null_space`: the one that gradient descent reaches from 0."""
    basis = np.linalg.qr(null_space.T).Q
    return np.asarray(solution - basis @ (basis.T @ solution))


def _solve_ridge(directions: Array, coefficients: Array, targets: Array) -> Array:
    """Solve for the weights alone, since the bias zeroes the first term for any weights."""
    matrix = np.sqrt(coefficients[1:, None]) * directions[1:, :-1]
    column_norms = np.linalg.norm(matrix, axis=0)
    weights = np.linalg.lstsq(matrix / column_norms, np.sqrt(coefficients[1:]) * targets[1:], rcond=0)[0] / column_norms
    return np.append(weights, targets[0] - directions[0, :-1] @ weights)


class SimpleLinearRegression(LeastSquares):
    """y = wx + b with an unpenalized mean loss. Its gradient on Python floats is ten times faster than on numpy."""

    def __init__(
        self,
        training_data: TrainingData,
        spec: LossSpec,
        standardizer: Standardizer | None = None,
        validation_data: TrainingData | None = None,
    ) -> None:
        super().__init__(training_data, spec, standardizer, validation_data)
        self.step_microseconds = 0.3
        self._gradient_factor = self.loss.gradient_factor
        self._mean_x, self._mean_y = float(self.z_score_transform[-1, 0]), float(training_data.means[-1])
        deviation = float(training_data.standard_deviations[0] / self.standardizer.scale[0])
        variance = deviation * deviation
        self._full_batch = (0.0, 0.0, variance, variance * self._quadratic.minimizer[0])

    def compute_batch_gradient(self, parameters: Sequence[float], batch: Batch | None = None) -> Sequence[float]:
        """Return gradient_factor × (mean(error × x), mean(error)), where error = wx + b − y.

        A batch holds its means of u, v, u² and uv, where u and v are x and y centred on the full data's means.
        """
        w, b = parameters
        u, v, uu, uv = batch or self._full_batch
        error_at_mean = w * self._mean_x + b - self._mean_y
        mean_error = error_at_mean + w * u - v
        mean_error_times_x = w * uu - uv + error_at_mean * u + self._mean_x * mean_error
        return self._gradient_factor * mean_error_times_x, self._gradient_factor * mean_error

    def compute_gradients(self, points: ArrayLike) -> Array:
        columns: Any = np.moveaxis(np.asarray(points, np.float64), -1, 0)
        return np.stack(self.compute_batch_gradient(columns), axis=-1)

    def summarize_batches(self, row_indices: Indices, boundaries: Indices) -> Iterator[Batch]:
        data, standardizer = self.training_data, self.standardizer
        u = (data.features[0, row_indices] - standardizer.shift[0]) / standardizer.scale[0] - self._mean_x
        v = data.targets[row_indices] - self._mean_y
        batch_sizes = np.diff(boundaries)
        means = (np.add.reduceat(term, boundaries[:-1]) / batch_sizes for term in (u, v, u * u, u * v))
        return zip(*(mean.tolist() for mean in means), strict=True)

    def create_with_penalty(self, strength: float, frozen_indices: frozenset[int] = frozenset()) -> Any:
        unspecialized = LeastSquares(self.training_data, self.spec, self.standardizer, self._validation_data)
        return unspecialized.create_with_penalty(strength, frozen_indices)
