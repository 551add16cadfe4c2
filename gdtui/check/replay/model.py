"""The objective that a checked loop may minimize: on raw or standardized features, as an unpenalized mean."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gdtui.config.experiment import Experiment
from gdtui.engine.objective import Objective
from gdtui.engine.vectors import Array
from gdtui.models.data_model import DataModel, LossSpec
from gdtui.models.factory import create_linear_model
from gdtui.models.linear import LinearModel
from gdtui.models.losses import HalfMeanSquaredError, SquaredError


@dataclass(frozen=True, eq=False)
class ReplayModel:
    """A formula or a model with no hidden layer. A unit's bias is its last parameter, as in a `TrainingLog`."""

    objective: Objective
    penalty_strength: float = 0.0
    ddof: int | None = None  # the standard deviation divides by N − ddof; None for raw features
    prints_original_scale: bool = False  # the loop undoes the standardization before it prints the parameters
    l1_strength: float = 0.0
    is_proximal: bool = False  # the L1 penalty shrinks the weights after the update, and is not in the gradient
    batch_size: int | None = None  # of batches in file order; a step is then an epoch
    sums_batches: bool = False  # so a short last batch has a smaller gradient

    @property
    def has_penalty(self) -> bool:
        return bool(self.penalty_strength or self.l1_strength)

    @cached_property
    def is_quadratic(self) -> bool:
        return self.objective.quadratic is not None and not self.l1_strength

    @cached_property
    def is_softmax(self) -> bool:
        return bool(self.row_count) and not isinstance(self.objective, LinearModel)

    @cached_property
    def rows_per_gradient(self) -> int:
        return self.batch_size or self.row_count

    @cached_property
    def data_model(self) -> DataModel:
        assert isinstance(self.objective, DataModel)
        return self.objective

    @cached_property
    def row_count(self) -> int:
        """The number of data rows; 0 for a formula."""
        return self.objective.data.row_count if self.objective.data else 0

    @cached_property
    def parameter_count(self) -> int:
        return len(self.objective.parameter_names)

    @cached_property
    def linear_model(self) -> LinearModel:
        assert isinstance(self.objective, LinearModel)
        return self.objective

    @cached_property
    def is_classifier(self) -> bool:
        return self.objective.data is not None and self.data_model.loss.is_classification

    def to_printed_scale(self, points: Array) -> Array:
        return self.objective.standardizer.to_original_scale(points) if self.prints_original_scale else points

    def from_printed_scale(self, points: Array) -> Array:
        return self.objective.standardizer.to_standardized_scale(points) if self.prints_original_scale else points

    @cached_property
    def design_matrix(self) -> Array:
        return self.linear_model.get_design_matrix(np.arange(self.row_count))

    @cached_property
    def input_means(self) -> Array:
        """The mean of each column of `design_matrix`."""
        return np.asarray(self.data_model.z_score_transform[-1])

    @cached_property
    def target_covariances(self) -> Array:
        """The covariance of each column of `design_matrix` with the target."""
        data, scale = self.linear_model.training_data, self.objective.standardizer.scale
        correlations = data.correlation_factor[:, :-1].T @ data.correlation_factor[:, -1]
        return np.append(correlations * data.standard_deviations[:-1] / scale * data.standard_deviations[-1], 0.0)

    @cached_property
    def input_rms(self) -> Array:
        """The root mean square of each column of `design_matrix`; 1 for a formula's variables."""
        if not self.row_count:
            return np.ones(self.parameter_count)
        deviations = self.data_model.training_data.standard_deviations[:-1] / self.objective.standardizer.scale
        return np.tile(np.append(np.hypot(self.input_means[:-1], deviations), 1.0), self.data_model.loss.output_count)

    @cached_property
    def target_rms(self) -> float:
        if not self.row_count:
            return 0.0
        data = self.data_model.training_data
        return math.hypot(data.means[-1], data.standard_deviations[-1])

    @cached_property
    def minimizer(self) -> Array | None:
        """The minimizer of the penalized loss, if it is known."""
        optimum = None if self.l1_strength else self.penalized_objective.optimum
        return np.array(optimum.minimizer) if optimum else None

    @cached_property
    def penalized_objective(self) -> Objective:
        """`objective` with the L2 penalty."""
        return self.data_model.create_with_penalty(self.penalty_strength) if self.penalty_strength else self.objective

    @cached_property
    def curvature_scale(self) -> float:
        """The gradient's Lipschitz constant, or 1 if that is unknown or 0."""
        return (self.objective.curvature and self.objective.curvature.lipschitz_constant) or 1.0


def list_models(experiment: Experiment, standardize: bool | None, has_parameters: bool) -> list[ReplayModel]:
    """Return the feature scalings that `standardize` allows (all, if it is None), the simplest first."""
    if not experiment.model:
        return [ReplayModel(experiment.objective)]
    config, data = experiment.config, experiment.model.training_data
    loss = HalfMeanSquaredError() if isinstance(experiment.loss, SquaredError) else experiment.loss
    create_model = create_linear_model if experiment.linear_model else experiment.model.create_similar
    raw = create_model(data, LossSpec(loss), None)
    batch_size = config.batch_size if config.batch_size and config.batch_size < data.row_count else None
    raw_model = ReplayModel(raw, config.l2, l1_strength=config.l1, batch_size=batch_size, sums_batches=config.sum)
    standardized = None if standardize is False else raw.create_standardized_objective(experiment.frozen_indices)
    models = [] if standardize and standardized else [raw_model]
    if standardized:
        bessel_factor = math.sqrt(raw.row_count / (raw.row_count - 1))
        unbiased = replace(standardized.standardizer, scale=standardized.standardizer.scale * bessel_factor)
        models.append(replace(raw_model, objective=standardized, ddof=0))
        models.append(replace(raw_model, objective=create_model(data, raw.spec, unbiased), ddof=1))
        if has_parameters:
            models.append(replace(raw_model, objective=standardized, ddof=0, prints_original_scale=True))
    return models + [replace(model, is_proximal=True) for model in models if config.l1]
