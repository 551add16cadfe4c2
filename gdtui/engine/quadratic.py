"""A quadratic loss in closed form, and the eigendecomposition of a Hessian."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.vectors import Array, Parameters, to_parameters

MIN_RELATIVE_EIGENVALUE = 1e-14  # a smaller fraction of the largest eigenvalue is rounding error
MAX_MODEL_ERROR = 0.2  # of a piecewise model that still holds, relative to the suboptimality


class HessianSpectrum(NamedTuple):
    eigenvalues: Array  # in descending order
    eigenvectors: Array  # a unit row for each eigenvalue

    @classmethod
    def from_hessian(cls, hessian: Array) -> HessianSpectrum:
        if not np.isfinite(hessian).all():
            return cls(np.full(len(hessian), np.nan), np.eye(len(hessian)))
        eigenvalues, columns = np.linalg.eigh(hessian)
        return cls(eigenvalues[::-1], columns.T[::-1])

    @classmethod
    def from_squares(cls, coefficients: Array, directions: Array) -> HessianSpectrum:
        """Decompose Σ coefficient × direction directionᵀ by SVD; forming the sum would lose small eigenvalues."""
        eigenvectors = np.linalg.svd(np.sqrt(coefficients)[:, None] * directions, full_matrices=False).Vh
        projections = eigenvectors @ directions.T
        with np.errstate(over="ignore"):
            return cls((coefficients * projections * projections).sum(axis=1), eigenvectors)

    @property
    def max_eigenvalue(self) -> float:
        return float(self.eigenvalues[0])

    @property
    def min_eigenvalue(self) -> float:
        return float(self.eigenvalues[-1])


@dataclass(frozen=True, eq=False)
class QuadraticModel:
    """loss = min_loss + Σ coefficient × (direction · (parameters − minimizer))² / 2.

    A sum of squares cannot cancel or become negative, as the expanded form does with years or timestamps as x.
    """

    minimizer: Parameters  # one of many, if a coefficient is 0
    min_loss: float
    coefficients: Array
    directions: Array  # a row for each coefficient, and a column for each parameter
    loss_scale: float = 0.0  # the suboptimality of predictions that are off by y's standard deviation; 0 without data

    @classmethod
    def from_derivatives(cls, loss: float, gradient: Array, hessian: Array) -> QuadraticModel | None:
        """Build the model from the loss and its derivatives at the origin; return None if it has no minimum."""
        eigenvalues, eigenvectors = HessianSpectrum.from_hessian(hessian)
        if not eigenvalues[0] > 0 or eigenvalues[-1] < -MIN_RELATIVE_EIGENVALUE * eigenvalues[0]:
            return None
        is_curved = eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues[0]
        directional_derivatives = eigenvectors @ gradient
        has_gradient = np.abs(directional_derivatives) > 1e-12 * np.abs(gradient).max()
        if (has_gradient & ~is_curved).any():
            return None  # linear in some direction, so unbounded below
        minimizer = -(directional_derivatives[is_curved] / eigenvalues[is_curved]) @ eigenvectors[is_curved]
        min_loss = loss + float(gradient @ minimizer) / 2
        if not np.isfinite([*minimizer, min_loss]).all():
            return None
        return cls(to_parameters(minimizer + 0.0), min_loss, np.where(is_curved, eigenvalues, 0.0), eigenvectors)

    @np.errstate(all="ignore")
    def compute_suboptimality(self, points: ArrayLike) -> Array:
        """Return the loss minus `min_loss` at each of `points`."""
        projections = (np.asarray(points) - self._minimizer_array) @ self.directions.T
        return np.asarray(np.vecdot(self.coefficients * projections, projections) / 2)

    @cached_property
    def _minimizer_array(self) -> Array:
        return np.array(self.minimizer)

    @cached_property
    def hessian(self) -> Array:
        return np.asarray(self.directions.T @ (self.coefficients[:, None] * self.directions))

    @cached_property
    def spectrum(self) -> HessianSpectrum:
        return HessianSpectrum.from_squares(self.coefficients, self.directions)

    @property
    def has_unique_minimizer(self) -> bool:
        return bool(self.coefficients.all())

    def is_valid_at(self, parameters: Parameters, loss: float) -> bool:
        """Return False if `parameters`, whose loss is `loss`, are known to lie where the Hessian is another."""
        return True

    def project_offsets(self, points: ArrayLike) -> Array:
        """Return the offset of each of `points` from the minimizer, in the basis of the eigenvectors."""
        return np.asarray((np.asarray(points) - self.minimizer) @ self.spectrum.eigenvectors.T)

    def decompose_suboptimality(self, parameters: Parameters) -> Array:
        """Return each eigenvector's contribution to the suboptimality at `parameters`."""
        return _decompose_suboptimality(self, parameters)

    def restrict_to_indices(self, parameters: Parameters, trainable_indices: Sequence[int]) -> QuadraticModel:
        """Return the model over `trainable_indices`, with the other parameters fixed at `parameters`."""
        if len(trainable_indices) == len(parameters):
            return self
        is_trainable = np.isin(np.arange(len(parameters)), trainable_indices)
        minimizer = np.where(is_trainable, self.minimizer, parameters)
        hessian_root = np.sqrt(self.coefficients)[:, None] * self.directions
        frozen_residual = hessian_root @ (minimizer - self.minimizer)
        minimizer[is_trainable] -= np.linalg.lstsq(hessian_root[:, is_trainable], frozen_residual)[0]
        min_loss = self.min_loss + float(self.compute_suboptimality(minimizer))
        directions = np.where(is_trainable, self.directions, 0.0)
        return QuadraticModel(to_parameters(minimizer), min_loss, self.coefficients, directions, self.loss_scale)


@dataclass(frozen=True, eq=False)
class PiecewiseModel(QuadraticModel):
    """The minimum of a loss whose Hessian jumps, so that the quadratic is only a local metric around `minimizer`."""

    zero_indices: tuple[int, ...] = ()  # the weights that an L1 penalty holds at 0
    is_unique: bool = True

    @cached_property
    def spectrum(self) -> HessianSpectrum:
        """The Hessian over the parameters that still move near `minimizer`."""
        directions = self.directions.copy()
        directions[:, self.zero_indices] = 0
        return HessianSpectrum.from_squares(self.coefficients, directions)

    @property
    def has_unique_minimizer(self) -> bool:
        return self.is_unique

    def is_valid_at(self, parameters: Parameters, loss: float) -> bool:
        suboptimality = float(self.compute_suboptimality(parameters))
        is_close = abs(loss - self.min_loss - suboptimality) <= MAX_MODEL_ERROR * suboptimality + 1e-12 * loss
        return is_close and not any(parameters[index] for index in self.zero_indices)


@lru_cache(maxsize=1)  # one diagnosis requests it several times
@np.errstate(all="ignore")
def _decompose_suboptimality(quadratic: QuadraticModel, parameters: Parameters) -> Array:
    offsets = quadratic.project_offsets(parameters)
    return np.asarray(quadratic.spectrum.eigenvalues * offsets * offsets / 2)
