"""What every model of a table has: its rows, loss, penalties and scaling, and the variants that change those."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.objective import Geometry, Objective
from gdtui.engine.standardizer import Standardizer
from gdtui.engine.vectors import Array, Batch, Indices, Parameters
from gdtui.models.losses import Loss
from gdtui.models.preprocessing import TrainingData
from gdtui.models.regularizers import L1Regularizer, L2Regularizer, Regularizer

MAX_SUBSAMPLE_ROWS = 1_000  # with more rows, pictures use a sample of this size


class LossSpec(NamedTuple):
    """The loss function of a model: the per-row loss, its reduction, and the penalties."""

    loss: Loss
    is_summed: bool = False
    l2: L2Regularizer = L2Regularizer()
    l1: L1Regularizer = L1Regularizer()

    @property
    def active_regularizers(self) -> list[Regularizer]:
        return [regularizer for regularizer in (self.l2, self.l1) if regularizer.strength]

    def scale_penalties(self, factor: float) -> LossSpec:
        l2, l1 = L2Regularizer(self.l2.strength * factor), L1Regularizer(self.l1.strength * factor)
        return self._replace(l2=l2, l1=l1)


class DataModel(Objective):
    """A model is its own `DataTerm`. A subclass sets `parameter_names` before it calls `__init__`."""

    input_unit_count = 1  # the units that read the features

    def __init__(
        self,
        training_data: TrainingData,
        spec: LossSpec,
        standardizer: Standardizer | None,
        validation_data: TrainingData | None,
    ) -> None:
        self.training_data, self._validation_data = training_data, validation_data
        self.spec, self.loss = spec, spec.loss
        self.standardizer = standardizer or Standardizer.create_identity(len(training_data.features))
        self.row_count, self.is_summed = training_data.row_count, spec.is_summed
        self.is_classification, self.max_error = spec.loss.is_classification, spec.loss.max_error
        self.penalty_strength, self.has_penalty = spec.l2.strength, bool(spec.active_regularizers)
        self.gradient_scale = self.loss.gradient_factor * (self.row_count if self.is_summed else 1)  # on a row mean
        self.l2_coefficients, self.l1_coefficients = map(self._compute_penalty_coefficients, (spec.l2, spec.l1))
        self.l1_thresholds = self.l1_coefficients if spec.l1.strength else None
        penalty_terms = (spec.l2, self.l2_coefficients), (spec.l1, self.l1_coefficients)
        self._penalty_terms = [term for term in penalty_terms if term[0].strength]
        self.data: DataModel = self
        self._variants: dict[object, Self] = {}

    @abstractmethod
    def create_similar(
        self,
        training_data: TrainingData,
        spec: LossSpec,
        standardizer: Standardizer | None,
        validation_data: TrainingData | None = None,
    ) -> Self:
        """Return a model with the same parameters on these arguments."""

    @abstractmethod
    def compute_outputs(self, parameters: ArrayLike, features: Array) -> Array:
        """Return z for `features`, which has a row for each feature in the original units.

        With several outputs, they are the first axis of the result.
        """

    @abstractmethod
    def summarize_batches(self, row_indices: Indices, boundaries: Indices) -> Iterator[Batch]: ...

    @abstractmethod
    def compute_accuracy(self, parameters: Parameters) -> float | None: ...

    def _compute_penalty_coefficients(self, regularizer: Regularizer) -> Array:
        """Return the factor of each parameter's penalty, which is 0 for a bias."""
        coefficients = np.full(len(self.parameter_names), regularizer.strength * self.gradient_scale)
        coefficients /= self.row_count
        coefficients[list(self.parameter_groups.biases)] = 0
        if regularizer.strength and self.standardizer.penalizes_raw_weights:
            for _ in range(regularizer.degree):  # a power of the scale could underflow
                self.standardizer.get_input_layer(coefficients)[:, :-1] /= self.standardizer.scale
        return coefficients

    def compute_penalty(self, points: ArrayLike) -> Any:
        return sum((regularizer.compute_values(points) @ factors for regularizer, factors in self._penalty_terms), 0.0)

    def compute_penalty_gradient(self, points: ArrayLike) -> Array:
        gradient: Array = self.l2_coefficients * self.spec.l2.compute_derivatives(points)
        if self.spec.l1.strength:
            gradient += self.l1_coefficients * self.spec.l1.compute_derivatives(points)
        return gradient

    @np.errstate(all="ignore")
    def predict(self, parameters: ArrayLike, features: Array) -> Array:
        """Return predictions in the shape of `compute_outputs`; for a classifier they are probabilities."""
        outputs = self.compute_outputs(parameters, features)
        return self.loss.compute_predictions(outputs.reshape(self.loss.output_count, -1)).reshape(outputs.shape)

    @np.errstate(all="ignore")
    def compute_row_losses(self, parameters: ArrayLike) -> Array:
        """Return each row's loss, before any factor or penalty."""
        outputs = self.compute_outputs(parameters, self.training_data.features).reshape(-1, self.row_count)
        return np.asarray(self.loss.compute_values(outputs, self.loss.encode_targets(self.training_data.targets))[0])

    @property
    def value_scale(self) -> float:
        """The factor from the mean of the rows' losses to the loss."""
        return self.loss.value_factor * (self.row_count if self.is_summed else 1)

    @cached_property
    def constant_loss(self) -> float:
        """The loss of the best prediction that ignores the features."""
        targets = self.loss.encode_targets(self.training_data.targets)
        outputs = self.loss.find_best_constant(targets)
        return self.value_scale * float(self.loss.compute_values(outputs, targets).mean())

    @property
    def loss_scale(self) -> float:
        """The loss to which the convergence tolerance is relative: for a classifier, that of an error of ½ in z."""
        return self.gradient_scale / 8 if self.loss.is_classification else self.constant_loss

    def compute_data_loss(self, parameters: Parameters, loss: float) -> float:
        """Return `loss`, the loss at `parameters`, without its penalty."""
        return loss - float(self.compute_penalty(parameters))

    def compute_gain_over_constant(self, parameters: Parameters, loss: float) -> float | None:
        return 1 - self.compute_data_loss(parameters, loss) / self.constant_loss if self.constant_loss else None

    def compute_max_row_curvature(self) -> float:
        return self.gradient_scale * (1 + self._max_squared_row_norm) * self.loss.max_curvature

    @cached_property
    def _max_squared_row_norm(self) -> float:
        data, standardizer = self.training_data, self.standardizer
        blocks = (
            (data.features[:, rows].T - standardizer.shift) / standardizer.scale for rows in data.get_row_blocks()
        )
        return max(float(np.square(block).sum(axis=1).max()) for block in blocks)

    @cached_property
    def z_score_transform(self) -> Array:
        """The matrix that maps an input unit's parameters to weights on the z-scores, and to z at the means."""
        deviations, scale = self.training_data.standard_deviations[:-1], self.standardizer.scale
        matrix = np.diag(np.append(np.where(deviations, deviations / scale, 1.0), 1.0))
        matrix[-1, :-1] = (self.training_data.means[:-1] - self.standardizer.shift) / scale
        return matrix

    @cached_property
    def validation_model(self) -> Self | None:
        """The unpenalized loss of the same parameters on the held-out rows."""
        if self._validation_data is None:
            return None
        return self.create_similar(self._validation_data, self.spec.scale_penalties(0.0), self.standardizer)

    @cached_property
    def subsample_model(self) -> Self:
        """The mean loss on a sample of the rows, with the penalty in the same proportion."""
        spec = self.spec._replace(is_summed=False).scale_penalties(MAX_SUBSAMPLE_ROWS / self.row_count)
        return self.create_similar(self.training_data.sample_rows(MAX_SUBSAMPLE_ROWS), spec, self.standardizer)

    def create_local_approximation(self, parameters: Parameters) -> Objective:
        if self.row_count <= MAX_SUBSAMPLE_ROWS or self.geometry is Geometry.QUADRATIC:
            return self
        return SubsampledObjective(self, parameters)

    def create_standardized_objective(
        self, frozen_indices: frozenset[int], penalizes_raw_weights: bool = False
    ) -> Self | None:
        means, deviations = self.training_data.means[:-1], self.training_data.standard_deviations[:-1]
        if self.standardizer.is_active or not deviations.any():
            return None
        # Centring would change the bias, so with a frozen bias the features are only rescaled.
        shift, scale = (0 * means, np.hypot(means, deviations)) if frozen_indices else (means, deviations)
        if penalizes_raw_weights:  # the penalty adds to each weight's curvature, as the feature's variance does
            penalty_curvature = self.spec.l2.max_curvature * self.penalty_strength / self.row_count
            scale = np.hypot(scale, math.sqrt(penalty_curvature))
        standardizer = Standardizer(
            shift, np.where(scale, scale, 1.0), penalizes_raw_weights, unit_count=self.input_unit_count
        )
        key = bool(frozen_indices), penalizes_raw_weights
        if penalizes_raw_weights and not self.has_penalty and key not in self._variants:
            # Without a penalty both scalings give one objective, so they share the work on the rows.
            variant = copy(self.create_standardized_objective(frozen_indices))
            assert variant
            variant.standardizer, variant.data, variant._variants = standardizer, variant, {}
            self._variants[key] = variant
        return self._get_variant(key, self.spec, standardizer)

    def create_with_penalty(self, strength: float, frozen_indices: frozenset[int] = frozenset()) -> Self:
        spec = self.spec._replace(l2=L2Regularizer(strength))
        if not self.standardizer.penalizes_raw_weights:
            return self._get_variant(spec, spec, self.standardizer)
        unscaled = self._get_variant(spec, spec, None)  # the preconditioner depends on the penalty
        return unscaled.create_standardized_objective(frozen_indices, penalizes_raw_weights=True) or unscaled

    def _get_variant(self, key: object, spec: LossSpec, standardizer: Standardizer | None) -> Self:
        if key not in self._variants:
            self._variants[key] = self.create_similar(self.training_data, spec, standardizer, self._validation_data)
        return self._variants[key]


class SubsampledObjective(Objective):
    """A model's loss on a sample of its rows, corrected to first order so that it is exact at `anchor`."""

    geometry = Geometry.NONCONVEX  # the linear correction can make it unbounded below

    def __init__(self, model: DataModel, anchor: Parameters) -> None:
        self._subsample, self._anchor = model.subsample_model, anchor
        self.parameter_names, self.step_microseconds = model.parameter_names, self._subsample.step_microseconds
        self.l1_thresholds = model.l1_thresholds
        self._multiplier = model.row_count if model.is_summed else 1
        self._loss_offset = model.compute_loss(anchor) - self._multiplier * self._subsample.compute_loss(anchor)
        subsample_gradient = self._multiplier * self._subsample.compute_gradients(anchor)
        self._gradient_offset = model.compute_gradients(anchor) - subsample_gradient

    def compute_loss(self, points: ArrayLike) -> Array:
        linear_term = (np.asarray(points) - self._anchor) @ self._gradient_offset
        return np.asarray(self._multiplier * self._subsample.compute_loss(points) + self._loss_offset + linear_term)

    def compute_gradients(self, points: ArrayLike) -> Array:
        return np.asarray(self._multiplier * self._subsample.compute_gradients(points) + self._gradient_offset)
