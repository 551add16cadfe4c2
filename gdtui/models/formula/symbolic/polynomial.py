"""Detects a quadratic formula, and computes its minimizer in rational arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from gdtui.engine.quadratic import QuadraticModel
from gdtui.engine.vectors import Array, to_parameters
from gdtui.models.formula.symbolic.expressions import Expression, is_brackets, is_variable

MAX_EXPANDED_DEGREE = 8  # powers up to this may cancel, as in (w + 1)^3 − w^3


def compute_degree(expression: Expression) -> float:
    """Return the degree of `expression` without expanding it; infinity if it is not a polynomial."""
    if expression.is_number:
        return 0
    if is_variable(expression):
        return 1
    if is_brackets(expression):
        return compute_degree(expression.operands[0])
    if expression.is_Add:
        return max(map(compute_degree, expression.args))
    if expression.is_Mul:
        return sum(map(compute_degree, expression.args))
    if expression.is_Pow and expression.exp.is_Number:
        exponent = float(expression.exp)
        if exponent.is_integer() and exponent > 0:
            return exponent * compute_degree(expression.base)
    return math.inf


def create_quadratic_model(expression: Expression, symbols: Sequence[Expression]) -> QuadraticModel | None:
    """Return the model of `expression`; None unless it is a polynomial of degree 2 in `symbols` with a minimum."""
    if compute_degree(expression) > MAX_EXPANDED_DEGREE:
        return None
    polynomial = _expand_polynomial(expression, symbols)
    if polynomial.total_degree() != 2:
        return None

    partials = [polynomial.diff(symbol) for symbol in symbols]
    gradient = sympy.Matrix([partial.coeff_monomial(1) for partial in partials])
    hessian = sympy.Matrix([[partial.coeff_monomial(symbol) for symbol in symbols] for partial in partials])
    loss = float(polynomial.coeff_monomial(1))
    with np.errstate(all="ignore"):
        quadratic = QuadraticModel.from_derivatives(loss, _to_array(gradient).ravel(), _to_array(hessian))
    if quadratic is None:
        return None

    if quadratic.has_unique_minimizer:
        minimizer = -hessian.adjugate() * gradient / hessian.det()
    else:
        minimizer = -hessian * gradient / hessian.trace() ** 2  # the one with the smallest norm
    return replace(quadratic, minimizer=to_parameters(_to_array(minimizer).ravel()))


def _expand_polynomial(expression: Expression, symbols: Sequence[Expression]) -> Any:
    if expression.is_number:
        rational = expression if expression.is_Rational else sympy.Rational(float(expression))
        return sympy.Poly(rational, *symbols, domain=sympy.QQ)
    if is_variable(expression):
        return sympy.Poly(expression, *symbols, domain=sympy.QQ)
    if is_brackets(expression):
        return _expand_polynomial(expression.operands[0], symbols)
    if expression.is_Pow:
        return _expand_polynomial(expression.base, symbols) ** int(expression.exp)
    operands = [_expand_polynomial(operand, symbols) for operand in expression.args]
    return sum(operands) if expression.is_Add else math.prod(operands)


def _to_array(matrix: Any) -> Array:
    return np.array(matrix.tolist(), np.float64)
