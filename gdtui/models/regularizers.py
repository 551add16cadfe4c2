"""Penalties on a model's weights."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.objective import Geometry
from gdtui.engine.vectors import Array


@dataclass(frozen=True)
class Regularizer(ABC):
    """Adds strength / N × Σ value(weight), times the loss's gradient factor, to a mean loss over N rows."""

    strength: float = 0.0

    display_name: ClassVar[str]
    geometry: ClassVar[Geometry]
    max_curvature: ClassVar[float]  # an upper bound on the second derivative of the value, where it has one
    degree: ClassVar[int]  # of homogeneity: value(c × weight) = c ** degree × value(weight)

    @abstractmethod
    def compute_values(self, weights: ArrayLike) -> Array:
        """Return each weight's penalty, at strength 1."""

    @abstractmethod
    def compute_derivatives(self, weights: ArrayLike) -> Array:
        """Return the derivative of each weight's penalty, at strength 1."""


class L2Regularizer(Regularizer):
    """The penalty of scikit-learn's Ridge(alpha=strength)."""

    display_name = "L2"
    geometry = Geometry.QUADRATIC
    max_curvature = 1.0
    degree = 2

    def compute_values(self, weights: ArrayLike) -> Array:
        return np.square(np.asarray(weights, np.float64)) / 2

    def compute_derivatives(self, weights: ArrayLike) -> Array:
        return np.asarray(weights)


class L1Regularizer(Regularizer):
    """With half-MSE, the penalty of scikit-learn's Lasso(alpha=strength / N)."""

    display_name = "L1"
    geometry = Geometry.CONVEX  # the trainer's proximal step converges as on a smooth loss
    max_curvature = 0.0
    degree = 1

    def compute_values(self, weights: ArrayLike) -> Array:
        return np.abs(np.asarray(weights, np.float64))

    def compute_derivatives(self, weights: ArrayLike) -> Array:
        return np.sign(np.asarray(weights, np.float64))
