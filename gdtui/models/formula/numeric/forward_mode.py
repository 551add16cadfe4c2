"""Forward-mode automatic differentiation, for the Hessian: a symbolic second derivative can be very large."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.models.formula.functions import ALL_FUNCTIONS
from gdtui.models.formula.symbolic.expressions import Expression, split_call


class Dual(NamedTuple):
    value: np.float64
    partials: Array  # one for each symbol


def compute_jacobian(expressions: Sequence[Expression], symbols: Sequence[Expression], parameters: Array) -> Array:
    """Return the Jacobian at `parameters`, with a row for each of `expressions` and a column for each of `symbols`."""
    evaluator = _DualEvaluator(symbols, parameters)
    return np.array([evaluator.evaluate_expression(expression).partials for expression in expressions])


class _DualEvaluator:
    def __init__(self, symbols: Sequence[Expression], parameters: Array) -> None:
        self.zero_partials = np.zeros(len(symbols))
        self.cache: dict[Expression, Dual] = {}
        for symbol, value, partials in zip(symbols, parameters, np.eye(len(symbols)), strict=True):
            self.cache[symbol] = Dual(value, partials)

    def evaluate_expression(self, expression: Expression) -> Dual:
        if expression not in self.cache:
            self.cache[expression] = self._compute_dual(expression)
        return self.cache[expression]

    def _compute_dual(self, expression: Expression) -> Dual:
        if expression.is_number:
            return Dual(np.float64(float(expression)), self.zero_partials)
        if expression.is_Add:
            return self._evaluate_sum(expression.args)
        if expression.is_Mul:
            return self._evaluate_product(expression.args)
        return self._evaluate_call(*split_call(expression))

    def _evaluate_sum(self, terms: Sequence[Expression]) -> Dual:
        value, partials = self.evaluate_expression(terms[0])
        for term in map(self.evaluate_expression, terms[1:]):
            partials = partials + term.partials
            value = value + term.value
        return Dual(value, partials)

    def _evaluate_product(self, factors: Sequence[Expression]) -> Dual:
        value, partials = self.evaluate_expression(factors[0])
        for factor in map(self.evaluate_expression, factors[1:]):
            partials = _scale_partials(partials, factor.value) + _scale_partials(factor.partials, value)
            value = value * factor.value
        return Dual(value, partials)

    def _evaluate_call(self, function: str, operands: Sequence[Expression]) -> Dual:
        duals = [self.evaluate_expression(operand) for operand in operands]
        values = [operand.value for operand in duals]
        outer_partials = ALL_FUNCTIONS[function].compute_partials(_call_function, *values)
        partials = self.zero_partials
        for operand, outer_partial in zip(duals, outer_partials, strict=True):
            partials = partials + _scale_partials(operand.partials, outer_partial)
        return Dual(_call_function(function, *values), partials)


def _call_function(function: str, *values: Any) -> np.float64:
    return np.float64(float(ALL_FUNCTIONS[function].evaluate_arrays(*values)))


def _scale_partials(partials: Array, factor: float) -> Array:
    """Multiply `partials` by `factor`. A zero stays zero even for NaN, so that w^2 does not depend on log(w)."""
    return np.where(partials == 0, 0.0, partials * factor)
