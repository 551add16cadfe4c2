"""Per-row losses of a model's output z. A subclass of `Loss` registers itself."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gdtui.engine.objective import FINITE_DIFFERENCE_STEP, Geometry
from gdtui.engine.vectors import Array

LOSSES: dict[str, type[Loss]] = {}
MAX_CANCELLATION = 1e-5  # a difference of at least this fraction of its terms keeps 11 digits
MIN_FREQUENCY = 1e-15  # of a class, whose logarithm must be finite
CONSTANT_BISECTIONS = 30  # the loss is flat at its minimum, so its error is the square of the constant's


@dataclass(frozen=True)
class Loss(ABC):
    """loss = value_factor × mean(value), and its derivative in a weight is gradient_factor × mean(error × x)."""

    name: ClassVar[str]  # for --loss
    display_name: ClassVar[str]
    geometry: ClassVar[Geometry]
    max_curvature: ClassVar[float] = 1.0  # an upper bound on the derivative of the error in z, where it has one
    is_classification: ClassVar[bool] = False  # the targets are 0 and 1, and predictions are probabilities
    value_factor: ClassVar[float] = 1.0
    gradient_factor: ClassVar[float] = 1.0
    value_label: ClassVar[str] = "row loss"

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):  # an abstract base
            return
        if "geometry" not in vars(cls):
            raise TypeError(f"{cls.__name__} must set geometry: an inherited one may not hold for its formula")
        LOSSES[cls.name] = cls

    @abstractmethod
    def compute_values(self, z: Array, targets: Array) -> Array:
        """Return each row's loss, before `value_factor`."""

    @abstractmethod
    def compute_errors(self, z: Array, targets: Array) -> Array:
        """Return the derivative of each row's loss in z, before `gradient_factor`."""

    def compute_total_and_errors(self, z: Array, targets: Array) -> tuple[float, Array]:
        """Return the sum of `compute_values`, and `compute_errors`. A subclass can share their work."""
        return float(self.compute_values(z, targets).sum()), self.compute_errors(z, targets)

    def compute_errors_and_curvatures(self, z: Array, targets: Array) -> tuple[Array, Array]:
        """Return the errors and their derivatives in z, which are by default central differences."""
        step = FINITE_DIFFERENCE_STEP * np.maximum(1, np.abs(z))
        differences = self.compute_errors(z + step, targets) - self.compute_errors(z - step, targets)
        return self.compute_errors(z, targets), differences / (2 * step)

    @property
    def output_count(self) -> int:
        return 1

    @property
    def max_error(self) -> float:
        """The bound on the errors of a regression loss that is linear far from the target."""
        return np.inf

    def encode_targets(self, targets: Array) -> Array:
        """Return `targets` with a row for each output, as `compute_values` takes them with such a z."""
        return targets[None]

    def find_best_constant(self, targets: Array) -> Array:
        """Return the column z with the lowest mean loss on the encoded `targets`."""
        return targets.mean(axis=1, keepdims=True)

    def compute_predictions(self, z: Array) -> Array:
        return z

    def describe_terms(self, z_text: str) -> list[str]:
        """Return the lines that define the prediction and the error, where `z_text` is the formula for z."""
        return [f"prediction = {z_text}, and error = the derivative of the row loss in the prediction"]


class SquaredError(Loss):
    value_label = "error²"

    def compute_values(self, z: Array, targets: Array) -> Array:
        return np.square(z - targets)

    def compute_errors(self, z: Array, targets: Array) -> Array:
        return z - targets

    def compute_total_and_errors(self, z: Array, targets: Array) -> tuple[float, Array]:
        errors = z - targets
        return float(np.vdot(errors, errors)), errors

    def describe_terms(self, z_text: str) -> list[str]:
        return [f"prediction = {z_text}, and error = prediction − y"]


class MeanSquaredError(SquaredError):
    name = "mse"
    display_name = "MSE"
    geometry = Geometry.QUADRATIC
    gradient_factor = 2.0


class HalfMeanSquaredError(SquaredError):
    name = "half-mse"
    display_name = "half-MSE"
    geometry = Geometry.QUADRATIC
    value_factor = 0.5


class MeanAbsoluteError(Loss):
    """PyTorch's L1Loss. Its derivative is 0 where the residual is exactly 0."""

    name = "mae"
    display_name = "MAE"
    geometry = Geometry.NONSMOOTH
    value_label = "|residual|"
    max_error = 1.0

    def compute_values(self, z: Array, targets: Array) -> Array:
        return np.abs(z - targets)

    def compute_errors(self, z: Array, targets: Array) -> Array:
        return np.sign(z - targets)

    def find_best_constant(self, targets: Array) -> Array:
        return np.median(targets, axis=1, keepdims=True)

    def describe_terms(self, z_text: str) -> list[str]:
        return [
            f"prediction = {z_text}, and residual = prediction − y",
            "error = the residual's sign: 1, −1, or 0 on an exact fit",
        ]


@dataclass(frozen=True)
class HuberLoss(Loss):
    """PyTorch's HuberLoss: residual² / 2 up to `delta`, and linear beyond it."""

    delta: float = 1.0

    name = "huber"
    display_name = "Huber loss"
    geometry = Geometry.CONVEX

    @property
    def max_error(self) -> float:
        return self.delta

    def compute_values(self, z: Array, targets: Array) -> Array:
        errors = self.compute_errors(z, targets)
        return errors * (z - targets - errors / 2)

    def compute_errors(self, z: Array, targets: Array) -> Array:
        return np.asarray(np.minimum(np.maximum(z - targets, -self.delta), self.delta))

    def compute_errors_and_curvatures(self, z: Array, targets: Array) -> tuple[Array, Array]:
        return self.compute_errors(z, targets), np.where(np.abs(z - targets) <= self.delta, 1.0, 0.0)

    def find_best_constant(self, targets: Array) -> Array:
        """Bisect for the root of the summed errors, which is within `delta` of the median."""
        median = float(np.median(targets))
        low, high = max(median - self.delta, float(targets.min())), min(median + self.delta, float(targets.max()))
        for _ in range(CONSTANT_BISECTIONS):
            middle = np.array([[(low + high) / 2]])
            is_too_high = self.compute_errors(middle, targets).sum() > 0
            low, high = (low, middle.item()) if is_too_high else (middle.item(), high)
        return middle

    def describe_terms(self, z_text: str) -> list[str]:
        return [
            f"prediction = {z_text}, and error = prediction − y, clipped to ±{self.delta:g}",
            "row loss = error × (prediction − y − error / 2)",
        ]


ROBUST_LOSSES = (MeanAbsoluteError, HuberLoss)


class LogLoss(Loss):
    """Binary cross-entropy of the sigmoid of z."""

    name = "log"
    display_name = "log loss"
    geometry = Geometry.CONVEX
    max_curvature = 0.25
    is_classification = True

    def compute_values(self, z: Array, targets: Array) -> Array:
        return np.logaddexp(0, np.where(targets == 1, -z, z))

    def compute_errors(self, z: Array, targets: Array) -> Array:
        return self.compute_predictions(z) - targets

    def compute_total_and_errors(self, z: Array, targets: Array) -> tuple[float, Array]:
        """Use row loss = log(1 + exp(z)) − y × z, unless that overflows or cancels."""
        odds = np.exp(z)
        denominators = odds + 1
        log_sum = float(np.add.reduce(np.log(denominators), None))
        total = log_sum - float(np.vdot(targets, z))
        if not MAX_CANCELLATION * (log_sum + z.size) < total < math.inf:
            return super().compute_total_and_errors(z, targets)
        odds /= denominators
        odds -= targets
        return total, odds

    def compute_errors_and_curvatures(self, z: Array, targets: Array) -> tuple[Array, Array]:
        probabilities = self.compute_predictions(z)
        return probabilities - targets, probabilities * (1 - probabilities)

    def find_best_constant(self, targets: Array) -> Array:
        frequencies = np.clip(targets.mean(axis=1, keepdims=True), MIN_FREQUENCY, 1 - MIN_FREQUENCY)
        return np.asarray(np.log(frequencies / (1 - frequencies) if self.output_count == 1 else frequencies))

    def compute_predictions(self, z: Array) -> Array:
        return np.exp(-np.logaddexp(0, -z))

    def describe_terms(self, z_text: str) -> list[str]:
        return [
            f"prediction = 1 / (1 + exp(−z)), where z = {z_text}",
            "error = prediction − y; row loss = −log(the probability given to y)",
        ]


@dataclass(frozen=True)
class SoftmaxLoss(LogLoss):
    """Cross-entropy of the softmax of z, whose last axes are the classes and the rows. `log` selects it."""

    class_count: int

    display_name = "softmax log loss"
    max_curvature = 0.5

    @property
    def output_count(self) -> int:
        return self.class_count

    def encode_targets(self, targets: Array) -> Array:
        return (targets == np.arange(self.class_count)[:, None]).astype(np.float64)

    def compute_values(self, z: Array, targets: Array) -> Array:
        shifted = z - z.max(axis=-2, keepdims=True)
        log_sums = np.log(np.exp(shifted).sum(axis=-2, keepdims=True))
        return np.asarray(log_sums - (shifted * targets).sum(axis=-2, keepdims=True))

    def compute_errors(self, z: Array, targets: Array) -> Array:
        return self.compute_predictions(z) - targets

    def compute_total_and_errors(self, z: Array, targets: Array) -> tuple[float, Array]:
        shifted = z - np.maximum.reduce(z)
        errors = np.exp(shifted)
        sums = np.add.reduce(errors)
        errors /= sums
        errors -= targets
        return float(np.add.reduce(np.log(sums))) - float(np.vdot(shifted, targets)), errors

    def compute_predictions(self, z: Array) -> Array:
        exponentials = np.exp(z - z.max(axis=-2, keepdims=True))
        return np.asarray(exponentials / exponentials.sum(axis=-2, keepdims=True))

    def describe_terms(self, z_text: str) -> list[str]:
        return [
            f"prediction = exp(z) / (sum of exp(z) over the classes), where z = {z_text}",
            "error = prediction − y, with y = 1 for the row's class; row loss = −log(that class's prediction)",
        ]
