"""The minimum of MAE or Huber loss, with any penalties.

A large table is reduced as by Portnoy and Koenker (1997): after a fit to a sample, the rows far from a breakpoint of
the loss are merged into a few terms. The result is exact if none of them has then crossed a breakpoint.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gdtui.engine.quadratic import PiecewiseModel
from gdtui.engine.tasks import Computation
from gdtui.engine.vectors import Array, Indices
from gdtui.models.data_model import DataModel
from gdtui.models.linear import LinearModel
from gdtui.models.losses import HuberLoss
from gdtui.models.optimum.coordinates import ZERO_TOLERANCE, Coordinates
from gdtui.models.optimum.interior_point import PiecewiseProblem, solve_piecewise_problem

MIN_SINGULAR_VALUE = 1e-13  # relative to the largest
MIN_SAMPLE_ROWS = 1_000
BAND_FACTOR = 2  # the rows that are kept unmerged, over the rows of the sample
UNMERGED = 2  # in place of a row's piece


def find_robust_minimum(
    model: DataModel, start: Array, trainable_indices: list[int]
) -> Computation[PiecewiseModel | None]:
    """Minimize over `trainable_indices`, with the other parameters fixed at `start`."""
    assert isinstance(model, LinearModel)
    fit = _RobustFit(model, start, trainable_indices)
    parameters = yield from fit.find_minimizer()
    return None if parameters is None else (yield from fit.create_optimum(parameters))


class _RobustFit:
    """It minimizes the sum of the rows' losses, with the penalties in the same proportion."""

    def __init__(self, model: LinearModel, start: Array, trainable_indices: list[int]) -> None:
        self._model, self._coordinates = model, Coordinates(model, trainable_indices)
        self._row_weight = model.gradient_scale / model.row_count
        self._origin = start.copy()
        self._origin[trainable_indices] = 0
        if len(trainable_indices) == len(start):
            self._origin[-1] = np.median(model.training_data.targets)
        self._targets = -self._compute_residuals(self._origin)
        self._spread = float(np.median(np.abs(self._targets)) or np.abs(self._targets).mean()) or 1.0
        self._breakpoint, self._bound, self._smoothing = 0.0, 1.0, 0.0
        if isinstance(model.loss, HuberLoss):  # no residual of the optimum exceeds the targets' norm
            self._breakpoint = self._bound = min(model.loss.delta, 2 * float(np.linalg.norm(self._targets)) or 1.0)
            self._smoothing = 1.0
        self._basis = self._coordinates.basis if model.spec.l1.strength else self._create_whitened_basis()

    def find_minimizer(self) -> Computation[Array | None]:
        row_count = self._model.row_count
        sample_size = max(MIN_SAMPLE_ROWS, int(math.sqrt(len(self._origin)) * row_count ** (2 / 3)))
        band_size, parameters = BAND_FACTOR * sample_size, None
        if 2 * band_size < row_count:
            sample = np.sort(np.random.default_rng(0).choice(row_count, sample_size, replace=False))
            parameters = yield from self._solve_rows(sample, penalty_share=sample_size / row_count)
        is_kept = np.zeros(row_count, np.bool)
        while parameters is not None and np.count_nonzero(is_kept) + band_size < row_count:
            residuals = self._compute_residuals(parameters)
            distances = np.abs(np.abs(residuals) - self._breakpoint)
            is_kept[np.argpartition(distances, band_size)[:band_size]] = True
            pieces = self._get_pieces(residuals)
            if not self._smoothing:  # MAE has no middle piece
                is_kept |= pieces == 0
            yield row_count / 40
            merged_pieces = np.where(is_kept, UNMERGED, pieces)
            parameters = yield from self._solve_rows(np.flatnonzero(is_kept), merged_pieces=merged_pieces)
            if parameters is not None:
                has_crossed = ~is_kept & (self._get_pieces(self._compute_residuals(parameters)) != pieces)
                if not has_crossed.any():
                    return parameters
                is_kept |= has_crossed
                band_size += band_size // 2
        return (yield from self._solve_rows(np.arange(row_count)))

    def create_optimum(self, parameters: Array) -> Computation[PiecewiseModel]:
        model, data = self._model, self._model.training_data
        minimizer = self._coordinates.snap_to_zero(parameters, self._spread)
        sizes = np.abs(self._compute_residuals(minimizer))
        rounding_error = 100 * np.finfo(float).eps * np.abs(data.targets)
        is_pinned = sizes <= self._breakpoint + 10 * ZERO_TOLERANCE * self._spread + rounding_error
        pinning_hessian = np.zeros((len(minimizer), len(minimizer)))
        for block, z_scores in zip(data.get_row_blocks(), data.iterate_z_scores(), strict=True):
            z_scores[-1] = 1
            pinned_columns = z_scores[:, is_pinned[block]]
            pinning_hessian += self._row_weight * (pinned_columns @ pinned_columns.T)
            yield 30 + z_scores.size / 100
        if self._smoothing:
            return self._coordinates.create_optimum(minimizer, pinning_hessian, pinning_hessian)
        # MAE has no Hessian. Seen from further than the rows' spacing, it curves like MSE over the mean residual.
        root = self._get_gram_root()
        mean_size = max(float(sizes.mean()), ZERO_TOLERANCE * self._spread)
        hessian = model.gradient_scale / mean_size * (root.T @ root)
        return self._coordinates.create_optimum(minimizer, hessian, pinning_hessian)

    def _compute_residuals(self, parameters: Array) -> Array:
        data = self._model.training_data
        return self._model.compute_outputs(parameters, data.features) - data.targets

    def _get_pieces(self, residuals: Array) -> NDArray[np.int8]:
        """Return −1 or 1 for a row on a linear piece of the loss, and 0 for one between them."""
        return (residuals > self._breakpoint).astype(np.int8) - (residuals < -self._breakpoint)

    def _get_gram_root(self) -> Array:
        """Return R, where RᵀR is the mean outer product of the z-scores with a 1 appended."""
        root = self._model.training_data.correlation_factor.copy()
        root[-1], root[:, -1], root[-1, -1] = 0, 0, 1
        return root

    def _create_whitened_basis(self) -> Array:
        """Return a basis in which the features are uncorrelated, so that the normal equations lose no digits."""
        model, coordinates = self._model, self._coordinates
        l2_root = np.diag(np.sqrt(model.l2_coefficients / model.gradient_scale))
        root = np.vstack((self._get_gram_root() @ coordinates.transform, l2_root)) @ coordinates.basis
        norms = np.maximum(np.linalg.norm(root, axis=0), 1)  # a constant feature's column is rounding error
        _, singular_values, components = np.linalg.svd(root / norms, full_matrices=False)
        is_kept = singular_values >= MIN_SINGULAR_VALUE * singular_values[0]
        if not model.penalty_strength:
            is_kept[model.row_count :] = False
        scales = np.where(singular_values, singular_values, 1.0)
        return np.asarray(coordinates.basis / norms @ (components.T / scales)[:, is_kept])

    def _solve_rows(
        self, row_indices: Indices, penalty_share: float = 1.0, merged_pieces: NDArray[np.int8] | None = None
    ) -> Computation[Array | None]:
        """Minimize over `row_indices`, and over the rows that `merged_pieces` assigns to a piece from −1 to 1."""
        model, basis, coordinates = self._model, self._basis, self._coordinates
        penalty_factor = penalty_share / self._row_weight
        hessian = basis.T @ (penalty_factor * model.l2_coefficients[:, None] * basis)
        gradient = np.zeros(basis.shape[1])
        rows = np.empty((len(row_indices), basis.shape[1]), order="F")
        for block in model.training_data.get_row_blocks():
            rows[block] = model.get_design_matrix(row_indices[block]) @ basis
            yield rows[block].size / 50
        targets, counts = self._targets[row_indices], np.ones(len(row_indices))
        if merged_pieces is not None:
            sums, gram = yield from self._merge_rows(merged_pieces)
            hessian, gradient = hessian + gram[:-1, :-1], -gram[-1, :-1]
            sums = sums[sums[:, -1] > 0]
            rows = np.vstack((rows, sums[:, :-2] / sums[:, -1:]))
            targets, counts = np.append(targets, sums[:, -2] / sums[:, -1]), np.append(counts, sums[:, -1])
        l1_zeros = np.zeros(len(coordinates.l1_indices))
        problem = PiecewiseProblem(
            hessian,
            gradient,
            rows,
            coordinates.l1_indices,
            targets=np.append(targets, l1_zeros),
            bounds=np.append(self._bound * counts, penalty_factor * coordinates.l1_bounds),
            smoothings=np.append(self._smoothing / counts, l1_zeros),
        )
        typical_error = min(self._bound, self._spread) if self._smoothing else self._bound
        initial_gap = model.row_count * penalty_share * self._spread * typical_error
        x = yield from solve_piecewise_problem(problem, initial_gap, ZERO_TOLERANCE * self._spread)
        return None if x is None else self._origin + basis @ x

    def _merge_rows(self, pieces: NDArray[np.int8]) -> Computation[tuple[Array, Array]]:
        """Sum (row, target, 1) on each linear piece, and the outer products of (row, target) between them."""
        size = self._basis.shape[1] + 1
        sums, gram = np.zeros((2, size + 1)), np.zeros((size, size))
        all_indices = np.arange(self._model.row_count)
        for block in self._model.training_data.get_row_blocks():
            rows = self._model.get_design_matrix(all_indices[block]) @ self._basis
            columns = np.vstack((rows.T, self._targets[block], np.ones(len(rows))))
            sums += (pieces[block] == np.array([[-1], [1]])) @ columns.T
            inner_columns = columns[:-1, pieces[block] == 0]
            gram += inner_columns @ inner_columns.T
            yield 30 + columns.size / 40
        return sums, gram
