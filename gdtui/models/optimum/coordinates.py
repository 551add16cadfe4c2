"""The coordinates in which a solver works, and the conversion of its solution to a model of the optimum."""

import numpy as np
from numpy.typing import NDArray

from gdtui.engine.quadratic import MIN_RELATIVE_EIGENVALUE, PiecewiseModel
from gdtui.engine.vectors import Array, to_parameters
from gdtui.models.data_model import DataModel

ZERO_TOLERANCE = 1e-10  # relative to the targets' spread; a smaller L1-penalized weight or residual is exactly 0
MIN_UNIQUE_EIGENVALUE = 1e-12  # relative to the largest


class Coordinates:
    """parameters = a fixed origin + basis @ x, where each x is a trainable parameter on a feature of unit size."""

    def __init__(self, model: DataModel, trainable_indices: list[int]) -> None:
        self._model, self.trainable_indices = model, trainable_indices
        outputs, unit_transform = np.eye(model.loss.output_count), model.z_score_transform
        self.transform = np.kron(outputs, unit_transform)  # from the parameters to the weights on z-scores
        if len(trainable_indices) == len(self.transform):
            self.basis = np.kron(outputs, np.linalg.inv(unit_transform))
        else:  # centring would move a frozen bias
            self.basis = np.diag(1 / np.linalg.norm(self.transform, axis=0))[:, trainable_indices]
        self.scales = self.basis[trainable_indices, np.arange(len(trainable_indices))]  # of a weight, for each x
        self.l1_indices = np.flatnonzero(model.l1_coefficients[trainable_indices])
        self.l1_bounds = (model.l1_coefficients[trainable_indices] * self.scales)[self.l1_indices]

    def snap_to_zero(self, parameters: Array, spread: float) -> Array:
        """Return `parameters` with exact zeros for the L1-penalized weights that are rounding error."""
        is_zero = np.abs(parameters[self.trainable_indices] / self.scales) <= ZERO_TOLERANCE * spread
        snapped = parameters.copy()
        snapped[np.take(self.trainable_indices, self.l1_indices[is_zero[self.l1_indices]])] = 0
        return snapped

    def create_optimum(self, minimizer: Array, hessian: Array, pinning_hessian: Array) -> PiecewiseModel:
        """Both Hessians are unpenalized and on z-scores. `pinning_hessian` is singular along any other minimizers."""
        model = self._model
        is_trainable = np.isin(np.arange(len(minimizer)), self.trainable_indices)
        is_zero = is_trainable & (model.l1_coefficients > 0) & (minimizer == 0)
        eigenvalues, eigenvectors = np.linalg.eigh(hessian)
        coefficients = np.where(eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues.max(), eigenvalues, 0.0)
        directions = eigenvectors.T @ self.transform
        if model.penalty_strength:
            coefficients = np.append(coefficients, model.l2_coefficients)
            directions = np.vstack((directions, np.eye(len(minimizer))))
        return PiecewiseModel(
            to_parameters(minimizer),
            float(model.compute_loss(minimizer)),
            coefficients,
            np.where(is_trainable, directions, 0.0),
            model.loss_scale,
            tuple(np.flatnonzero(is_zero).tolist()),
            self._is_minimizer_unique(pinning_hessian, is_zero),
        )

    def _is_minimizer_unique(self, pinning_hessian: Array, is_zero: NDArray[np.bool]) -> bool:
        is_free = ~is_zero & (self._model.l2_coefficients == 0)  # an L2 penalty leaves each weight one best value
        free_basis = self.transform @ self.basis[:, is_free[self.trainable_indices]]
        eigenvalues = np.linalg.eigvalsh(free_basis.T @ pinning_hessian @ free_basis)
        return bool((eigenvalues > MIN_UNIQUE_EIGENVALUE * eigenvalues.max(initial=0.0)).all())
