"""Applies operators and functions to operands, and avoids the sympy simplifications whose cost is unbounded."""

import math
import operator

import sympy

from gdtui.models.formula.functions import BRACKETS, FUNCTIONS
from gdtui.models.formula.symbolic.expressions import Expression, OpaqueCall, create_call, is_brackets
from gdtui.models.formula.symbolic.polynomial import compute_degree

MAX_EXACT_INTEGER = 1000  # sympy computes powers of integers in arbitrary precision
FLOAT_DIGITS = 17  # enough to round-trip any float
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}

# Constant subexpressions are folded as floats, so 9^9^9 overflows immediately.
type Value = float | Expression


def apply_operation(operation: str, *operands: Value) -> Value:
    """Apply `operation` to `operands`. Raise OverflowError, or ValueError or ZeroDivisionError if it is undefined."""
    if all(isinstance(operand, float) for operand in operands):
        evaluate_floats = OPERATORS.get(operation) or FUNCTIONS[operation].evaluate_floats
        return _require_finite(evaluate_floats(*operands))

    result = _apply_to_expressions(operation, *map(_to_expression, operands))
    if _is_undefined(result):
        raise ValueError(f"the result of {operation!r} is undefined")
    if not result.free_symbols:  # the variables canceled, as in w − w
        return _require_finite(float(result))
    for number in result.atoms(sympy.Number):
        _require_finite(float(number))
    return _round_large_rationals(result)


def _apply_to_expressions(operation: str, *operands: Expression) -> Expression:
    if operation in ("*", "/"):
        return _unify_opaque_operands(OPERATORS[operation](*operands))
    if operation in OPERATORS:
        return OPERATORS[operation](*operands)
    if operation == "pow":
        return _create_power(*operands)
    if operation == "sqrt":
        return _create_power(operands[0], sympy.S.Half)
    if operation == "log":
        return create_call("log", _make_opaque(operands[0]))  # exp can turn a logarithm into a power
    return create_call(operation, *operands)


def _create_power(base: Expression, exponent: Expression) -> Expression:
    if exponent.is_Integer:
        return base**exponent
    return _make_opaque(base) ** exponent


def _make_opaque(base: Expression) -> Expression:
    """Return `base` as an OpaqueCall unless it is cheap to expand, since sympy may expand it to take a root."""
    innermost = base
    while innermost.is_Pow and innermost.exp.is_Number and abs(innermost.exp) <= 1:
        innermost = innermost.base
    if innermost.is_Symbol or compute_degree(innermost) <= 2:
        return base
    return OpaqueCall.create(BRACKETS, base)


def _unify_opaque_operands(product: Expression) -> Expression:
    """Make u opaque throughout `product` if one occurrence is opaque, so that u/sqrt(u) still cancels."""
    replacements = {symbol.operands[0]: symbol for symbol in product.free_symbols if is_brackets(symbol)}
    return product.xreplace(replacements)


def _to_expression(value: Value) -> Expression:
    if not isinstance(value, float):
        return value
    if value.is_integer() and abs(value) <= MAX_EXACT_INTEGER:
        return sympy.Integer(int(value))  # so that w^2 differentiates to 2*w
    return sympy.Float(value, FLOAT_DIGITS)


def _is_undefined(expression: Expression) -> bool:
    for power in expression.atoms(sympy.Pow):
        if power.base.is_number and power.base.is_nonpositive:  # (−2)^w has no real derivative
            return True
    return bool(expression.has(sympy.I, sympy.zoo, sympy.nan, sympy.oo, -sympy.oo))


def _round_large_rationals(expression: Expression) -> Expression:
    replacements = {}
    for rational in expression.atoms(sympy.Rational):
        if max(abs(rational.p), rational.q) > MAX_EXACT_INTEGER:
            replacements[rational] = sympy.Float(rational, FLOAT_DIGITS)
    return expression.xreplace(replacements)


def _require_finite(number: float) -> float:
    if not math.isfinite(number):
        raise OverflowError
    return number
