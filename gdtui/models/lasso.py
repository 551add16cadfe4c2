"""The fast path for squared error with an L1 penalty: that of `LeastSquares`, with the penalty added."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.objective import Objective
from gdtui.engine.standardizer import Standardizer
from gdtui.engine.vectors import Array, Batch, Parameters
from gdtui.models.data_model import LossSpec
from gdtui.models.least_squares import LeastSquares
from gdtui.models.linear import LinearModel
from gdtui.models.preprocessing import TrainingData
from gdtui.models.regularizers import L1Regularizer


class Lasso(LinearModel):
    def __init__(
        self,
        training_data: TrainingData,
        spec: LossSpec,
        standardizer: Standardizer | None = None,
        validation_data: TrainingData | None = None,
    ) -> None:
        super().__init__(training_data, spec, standardizer, validation_data)
        self._smooth_model = LeastSquares(training_data, spec._replace(l1=L1Regularizer()), standardizer)
        self.step_microseconds = self._smooth_model.step_microseconds + 1

    @np.errstate(all="ignore")
    def compute_loss(self, points: ArrayLike) -> Array:
        return np.asarray(
            self._smooth_model.compute_loss(points) + self.spec.l1.compute_values(points) @ self.l1_coefficients
        )

    @np.errstate(all="ignore")
    def compute_gradients(self, points: ArrayLike) -> Array:
        l1_gradients = self.l1_coefficients * self.spec.l1.compute_derivatives(points)
        return np.asarray(self._smooth_model.compute_gradients(points) + l1_gradients)

    def compute_batch_gradient(self, parameters: Sequence[float], batch: Batch | None = None) -> Any:
        if batch is not None:
            return super().compute_batch_gradient(parameters, batch)
        point: Any = np.asarray(parameters)
        gradient = self._smooth_model.compute_batch_gradient(point)
        gradient += self.l1_coefficients * np.sign(point)
        return gradient if point is parameters else gradient.tolist()

    def create_local_approximation(self, parameters: Parameters) -> Objective:
        return self
