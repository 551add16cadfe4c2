"""The objective J = w², differentiated by hand so that it needs no sympy."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.objective import ConstantCurvature, Geometry, Objective, SymbolicForm
from gdtui.engine.quadratic import QuadraticModel
from gdtui.engine.vectors import Array, Batch


class Parabola(Objective):
    parameter_names = ("w",)
    geometry = Geometry.QUADRATIC
    step_microseconds = 0.1
    curvature = ConstantCurvature(
        QuadraticModel(minimizer=(0.0,), min_loss=0.0, coefficients=np.array([2.0]), directions=np.array([[1.0]]))
    )
    symbolic_form = SymbolicForm(derivatives=("2*w",), code_names=("w",))

    def compute_loss(self, points: ArrayLike) -> Array:
        w = np.asarray(points, np.float64)[..., 0]
        with np.errstate(over="ignore"):
            return w * w

    def compute_gradients(self, points: ArrayLike) -> Array:
        return 2 * np.asarray(points, np.float64)

    def compute_batch_gradient(self, parameters: Sequence[float], batch: Batch | None = None) -> Sequence[float]:
        return (2 * parameters[0],)
