"""The update rules, as PyTorch defines them. Each applies to every parameter separately.

A subclass of `Optimizer` registers itself. A rule uses only + − * / and ** 0.5, so that it works on floats, on arrays,
and on the symbolic terms with which the screen shows its arithmetic.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

type Value = Any  # a float, an array, or a symbolic term
type OptimizerState = tuple[Value, ...]
type Update = tuple[Value, OptimizerState]

EPSILON = 1e-8
OPTIMIZERS: dict[str, type[Optimizer]] = {}


@dataclass(frozen=True)
class Optimizer(ABC):
    beta: float = 0.9
    beta2: float = 0.999

    name: ClassVar[str]
    summary: ClassVar[str]
    beta_names: ClassVar[tuple[str, ...]] = ()  # which of `beta` and `beta2` the rule uses
    state_names: ClassVar[tuple[str, ...]] = ()  # a symbol for each state variable; all start at 0
    is_adaptive: ClassVar[bool] = False  # the step size is about the learning rate, whatever the gradient's size
    has_vanishing_steps: ClassVar[bool] = False  # the step size tends to 0 even for a constant gradient

    def __init_subclass__(cls) -> None:
        OPTIMIZERS[cls.name] = cls

    @abstractmethod
    def update(self, w: Value, gradient: Value, state: OptimizerState, learning_rate: Value, step: int) -> Update:
        """Return the parameter `w` and its `state` after the update from `step` to `step + 1`."""

    def get_stability_limit(self, curvature: float) -> float | None:
        """Return the largest stable learning rate for the second derivative `curvature`, if it is known."""
        return None


class GradientDescent(Optimizer):
    """Steepest descent (Cauchy, 1847)."""

    name = "gd"
    summary = "plain descent: step against the slope"

    def update(self, w: Value, gradient: Value, state: OptimizerState, learning_rate: Value, step: int) -> Update:
        return w - learning_rate * gradient, state

    def get_stability_limit(self, curvature: float) -> float:
        return 2 / curvature


class Momentum(Optimizer):
    """The heavy-ball method (Polyak, 1964): the velocity accumulates gradients, and decays by `beta`."""

    name = "momentum"
    summary = "keep some of the last step's velocity"
    beta_names = ("beta",)
    state_names = ("v",)

    def update(self, w: Value, gradient: Value, state: OptimizerState, learning_rate: Value, step: int) -> Update:
        (velocity,) = state
        velocity = self.beta * velocity + gradient
        return w - learning_rate * velocity, (velocity,)

    def get_stability_limit(self, curvature: float) -> float:
        return 2 * (1 + self.beta) / curvature


class Nesterov(Optimizer):
    """Nesterov momentum, in the form of Sutskever and others (2013)."""

    name = "nesterov"
    summary = "momentum that looks a step ahead"
    beta_names = ("beta",)
    state_names = ("v",)

    def update(self, w: Value, gradient: Value, state: OptimizerState, learning_rate: Value, step: int) -> Update:
        (velocity,) = state
        velocity = self.beta * velocity + gradient
        return w - learning_rate * (gradient + self.beta * velocity), (velocity,)

    def get_stability_limit(self, curvature: float) -> float:
        return 2 * (1 + self.beta) / ((1 + 2 * self.beta) * curvature)


class Adagrad(Optimizer):
    """Divides by the root of the sum of squared gradients (Duchi, Hazan and Singer, 2011)."""

    name = "adagrad"
    summary = "shrink steps by all the slopes so far"
    state_names = ("s",)
    is_adaptive = True
    has_vanishing_steps = True

    def update(self, w: Value, gradient: Value, state: OptimizerState, learning_rate: Value, step: int) -> Update:
        (squared_sum,) = state
        squared_sum = squared_sum + gradient * gradient
        return w - learning_rate * gradient / (squared_sum**0.5 + EPSILON), (squared_sum,)


class RMSprop(Optimizer):
    """Divides by the root of an exponential moving average of squared gradients (Tieleman and Hinton, 2012)."""

    name = "rmsprop"
    summary = "shrink steps by the recent slopes"
    beta_names = ("beta",)
    state_names = ("s",)
    is_adaptive = True

    def update(self, w: Value, gradient: Value, state: OptimizerState, learning_rate: Value, step: int) -> Update:
        (second_moment,) = state
        second_moment = self.beta * second_moment + (1 - self.beta) * gradient * gradient
        return w - learning_rate * gradient / (second_moment**0.5 + EPSILON), (second_moment,)


class Adam(Optimizer):
    """Bias-corrected moving averages of the gradient and of its square (Kingma and Ba, 2015)."""

    name = "adam"
    summary = "momentum and rmsprop together"
    beta_names = ("beta", "beta2")
    state_names = ("m", "s")
    is_adaptive = True

    def update(self, w: Value, gradient: Value, state: OptimizerState, learning_rate: Value, step: int) -> Update:
        first_moment, second_moment = state
        first_moment = self.beta * first_moment + (1 - self.beta) * gradient
        second_moment = self.beta2 * second_moment + (1 - self.beta2) * gradient * gradient
        corrected_first = first_moment / (1 - self.beta ** (step + 1))
        corrected_second = second_moment / (1 - self.beta2 ** (step + 1))
        return w - learning_rate * corrected_first / (corrected_second**0.5 + EPSILON), (first_moment, second_moment)
