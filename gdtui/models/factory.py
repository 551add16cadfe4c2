"""Selects the implementation of a model for its loss and layers."""

from gdtui.engine.standardizer import Standardizer
from gdtui.models.data_model import DataModel, LossSpec
from gdtui.models.least_squares import LeastSquares, SimpleLinearRegression
from gdtui.models.linear import LinearModel
from gdtui.models.losses import ROBUST_LOSSES, HalfMeanSquaredError, LogLoss, MeanSquaredError
from gdtui.models.network.architecture import NetworkSpec
from gdtui.models.preprocessing import TrainingData
lazy from gdtui.models.lasso import Lasso
lazy from gdtui.models.logistic import LogisticRegression
lazy from gdtui.models.network.model import Network
lazy from gdtui.models.network.softmax import SoftmaxRegression
lazy from gdtui.models.robust import RobustRegression


def create_model(
    training_data: TrainingData, spec: LossSpec, network_spec: NetworkSpec, validation_data: TrainingData | None
) -> DataModel:
    if network_spec.hidden_sizes:
        return Network(training_data, spec, network_spec, validation_data=validation_data)
    if spec.loss.output_count > 1:
        return SoftmaxRegression(training_data, spec, network_spec, validation_data=validation_data)
    return create_linear_model(training_data, spec, validation_data=validation_data)


def create_linear_model(
    training_data: TrainingData,
    spec: LossSpec,
    standardizer: Standardizer | None = None,
    validation_data: TrainingData | None = None,
) -> LinearModel:
    return _select_model_class(training_data, spec)(training_data, spec, standardizer, validation_data)


def _select_model_class(training_data: TrainingData, spec: LossSpec) -> type[LinearModel]:
    """Match exact types, so that a subclass with another formula cannot inherit a fast path."""
    if type(spec.loss) is LogLoss:
        return LogisticRegression
    if type(spec.loss) in ROBUST_LOSSES:
        return RobustRegression
    if type(spec.loss) not in (MeanSquaredError, HalfMeanSquaredError):
        return LinearModel
    if spec.l1.strength:
        return Lasso
    is_simple = len(training_data.features) == 1 and not (spec.is_summed or spec.l2.strength)
    return SimpleLinearRegression if is_simple else LeastSquares
