"""A linear model, z = w · features + b, under any loss and regularizer."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.objective import Geometry
from gdtui.engine.standardizer import Standardizer
from gdtui.engine.vectors import Array, Batch, Indices, Parameters
from gdtui.models.data_model import DataModel, LossSpec
from gdtui.models.losses import MeanAbsoluteError
from gdtui.models.preprocessing import TrainingData
lazy from gdtui.models.newton import NewtonCurvature


class RowTerms(NamedTuple):
    design_matrix: Array
    targets: Array
    predictions: Array
    errors: Array
    values: Array  # each row's loss, before any factor


class LinearModel(DataModel):
    """The general implementation, which reads all rows at each step. Subclasses are fast paths for one loss."""

    def __init__(
        self,
        training_data: TrainingData,
        spec: LossSpec,
        standardizer: Standardizer | None = None,
        validation_data: TrainingData | None = None,
    ) -> None:
        feature_count = len(training_data.features)
        weight_names = ("w",) if feature_count == 1 else [f"w{number}" for number in range(1, feature_count + 1)]
        self.parameter_names = (*weight_names, "b")
        super().__init__(training_data, spec, standardizer, validation_data)
        self.step_microseconds = 20 + self.row_count * (0.02 + 0.0004 * len(self.parameter_names))
        self.geometry = self._select_geometry()
        if self.geometry is Geometry.CONVEX or type(self.loss) is MeanAbsoluteError:
            self.curvature = NewtonCurvature(self)

    def create_similar(
        self,
        training_data: TrainingData,
        spec: LossSpec,
        standardizer: Standardizer | None,
        validation_data: TrainingData | None = None,
    ) -> Self:
        return type(self)(training_data, spec, standardizer, validation_data)

    def _select_geometry(self) -> Geometry:
        geometries = {self.loss.geometry, *(regularizer.geometry for regularizer in self.spec.active_regularizers)}
        weaker = (geometry for geometry in (Geometry.NONCONVEX, Geometry.NONSMOOTH) if geometry in geometries)
        return next(weaker, Geometry.CONVEX)  # only LeastSquares has the closed form that QUADRATIC promises

    def compute_loss(self, points: ArrayLike) -> Array:
        points = np.asarray(points, np.float64)
        row_means = [self.compute_row_losses(parameters).mean() for parameters in points.reshape(-1, points.shape[-1])]
        return np.asarray(self.value_scale * np.reshape(row_means, points.shape[:-1]) + self.compute_penalty(points))

    @np.errstate(all="ignore")
    def compute_gradients(self, points: ArrayLike) -> Array:
        points = np.asarray(points, np.float64)
        all_rows = np.arange(self.row_count)
        gradients = [self.compute_row_gradient(point, all_rows) for point in points.reshape(-1, points.shape[-1])]
        return np.reshape(gradients, points.shape)

    def compute_batch_gradient(self, parameters: Sequence[float], batch: Batch | None = None) -> Any:
        gradient = self.compute_gradients(parameters) if batch is None else self.compute_row_gradient(parameters, batch)
        return gradient if isinstance(parameters, np.ndarray) else gradient.tolist()

    def compute_row_gradient(self, parameters: ArrayLike, row_indices: Indices) -> Array:
        """Return the gradient of the penalized loss over the rows at `row_indices`."""
        design_matrix = self.get_design_matrix(row_indices)
        errors = self.loss.compute_errors(np.dot(design_matrix, parameters), self.training_data.targets[row_indices])
        gradient = self.gradient_scale * (errors @ design_matrix) / len(row_indices)
        gradient += self.compute_penalty_gradient(parameters)
        return np.asarray(gradient * (len(row_indices) / self.row_count) if self.is_summed else gradient)

    def summarize_batches(self, row_indices: Indices, boundaries: Indices) -> Iterator[Batch]:
        return iter(np.split(row_indices, boundaries[1:-1]))

    def get_design_matrix(self, row_indices: Indices) -> Array:
        """Return the scaled features of the rows at `row_indices`, with a last column of ones for the bias."""
        standardizer = self.standardizer
        matrix = np.ones((len(row_indices), len(self.parameter_names)))
        matrix[:, :-1] = (self.training_data.features[:, row_indices].T - standardizer.shift) / standardizer.scale
        return matrix

    @np.errstate(all="ignore")
    def compute_outputs(self, parameters: ArrayLike, features: Array) -> Array:
        *weights, bias = self.standardizer.to_original_scale(parameters)
        return np.asarray(np.tensordot(weights, features, 1) + bias)

    def compute_row_terms(self, parameters: Parameters, row_indices: Indices) -> RowTerms:
        design_matrix, targets = self.get_design_matrix(row_indices), self.training_data.targets[row_indices]
        z, loss = design_matrix @ parameters, self.loss
        errors, values = loss.compute_errors(z, targets), loss.compute_values(z, targets)
        return RowTerms(design_matrix, targets, loss.compute_predictions(z), errors, values)

    @np.errstate(all="ignore")
    def compute_accuracy(self, parameters: Parameters) -> float | None:
        if not self.loss.is_classification:
            return None
        original, data = self.standardizer.to_original_scale(parameters), self.training_data
        correct_count = 0
        for block in data.get_row_blocks():
            is_predicted_positive = original[:-1] @ data.features[:, block] >= -original[-1]
            correct_count += int(np.count_nonzero(is_predicted_positive == (data.targets[block] > 0)))
        return correct_count / self.row_count
