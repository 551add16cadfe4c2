"""The constants and functions of a formula: their evaluation and their partial derivatives."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gdtui.engine.vectors import Array

CONSTANTS = {"pi": math.pi, "e": math.e}
BRACKETS = "brackets"  # the identity function, which hides its operand from sympy


class Function(NamedTuple):
    evaluate_floats: Callable[..., float]  # may raise where `evaluate_arrays` returns inf or NaN
    evaluate_arrays: Callable[..., Any]
    # One partial for each operand. A rule applies other functions through `call`, so it works on symbols and numbers.
    compute_partials: Callable[..., tuple[Any, ...]]
    arity: int = 1


def _compute_max_partial(first: float, second: float) -> float:
    """Return the partial derivative of max(`first`, `second`) with respect to `first`; 0.5 at a tie."""
    if first > second:
        return 1.0
    if first < second:
        return 0.0
    return 0.5 if first == second else math.nan


def _compute_max_partial_array(first: Array, second: Array) -> Array:
    return np.where(first == second, 0.5, np.heaviside(first - second, 0.5))


def _compute_sign(value: float) -> float:
    if value > 0:
        return 1.0
    if value < 0:
        return -1.0
    return 0.0 if value == 0 else math.nan


def _compute_heaviside(value: float) -> float:
    if value > 0:
        return 1.0
    return 0.0 if value <= 0 else math.nan


def _compute_maximum(first: float, second: float) -> float:
    """Return the maximum, and propagate NaN: the built-in `max` ignores a NaN in `second`."""
    return second if math.isnan(second) else max(first, second)


def _compute_minimum(first: float, second: float) -> float:
    return second if math.isnan(second) else min(first, second)


def _compute_sigmoid(value: float) -> float:
    exponential = math.exp(-abs(value))  # at most 1, so it cannot overflow
    numerator = 1.0 if value >= 0 else exponential
    return numerator / (1 + exponential)


def _compute_sigmoid_array(values: Array) -> Array:
    exponential = np.exp(-np.abs(values))
    numerators = np.where(values >= 0, 1.0, exponential)
    return np.asarray(numerators / (1 + exponential))


FUNCTIONS = {
    "sin": Function(math.sin, np.sin, lambda call, u: (call("cos", u),)),
    "cos": Function(math.cos, np.cos, lambda call, u: (-call("sin", u),)),
    "tan": Function(math.tan, np.tan, lambda call, u: (call("tan", u) ** 2 + 1,)),
    "atan": Function(math.atan, np.arctan, lambda call, u: (1 / (u**2 + 1),)),
    "sinh": Function(math.sinh, np.sinh, lambda call, u: (call("cosh", u),)),
    "cosh": Function(math.cosh, np.cosh, lambda call, u: (call("sinh", u),)),
    "tanh": Function(math.tanh, np.tanh, lambda call, u: (1 - call("tanh", u) ** 2,)),
    "exp": Function(math.exp, np.exp, lambda call, u: (call("exp", u),)),
    "log": Function(math.log, np.log, lambda call, u: (1 / u,)),
    "log2": Function(math.log2, np.log2, lambda call, u: (1 / u / call("log", 2),)),
    "log10": Function(math.log10, np.log10, lambda call, u: (1 / u / call("log", 10),)),
    "sqrt": Function(math.sqrt, np.sqrt, lambda call, u: (0.5 / call("sqrt", u),)),
    "abs": Function(abs, np.abs, lambda call, u: (call("sign", u),)),
    "relu": Function(
        lambda u: _compute_maximum(u, 0.0),
        lambda u: np.maximum(u, 0.0),
        lambda call, u: (call("is_positive", u),),
    ),
    "sigmoid": Function(
        _compute_sigmoid,
        _compute_sigmoid_array,
        lambda call, u: (call("sigmoid", u) * call("sigmoid", -u),),  # 1 − sigmoid(u) would round to 0 from u = 37
    ),
    "max": Function(_compute_maximum, np.maximum, lambda call, u, v: (call("step", u, v), call("step", v, u)), arity=2),
    "min": Function(_compute_minimum, np.minimum, lambda call, u, v: (call("step", v, u), call("step", u, v)), arity=2),
    "pow": Function(
        math.pow,
        operator.pow,
        lambda call, u, v: (v * u ** (v - 1), u**v * call("log", u)),
        arity=2,
    ),
}
FUNCTION_ALIASES = {"ln": "log", "arctan": "atan", "maximum": "max", "minimum": "min", "power": "pow"}

# These cannot be typed. A step function has derivative 0 even at its discontinuity, so a kink adds no curvature.
_INTERNAL_FUNCTIONS = {
    "sign": Function(_compute_sign, np.sign, lambda call, u: (0,)),
    "is_positive": Function(_compute_heaviside, lambda u: np.heaviside(u, 0.0), lambda call, u: (0,)),
    "step": Function(_compute_max_partial, _compute_max_partial_array, lambda call, u, v: (0, 0), arity=2),
    BRACKETS: Function(operator.pos, operator.pos, lambda call, u: (1,)),
}
ALL_FUNCTIONS = FUNCTIONS | _INTERNAL_FUNCTIONS
