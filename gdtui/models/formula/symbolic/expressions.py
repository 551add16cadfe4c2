"""Expressions whose function calls are opaque symbols to sympy, and their symbolic differentiation.

For an ordinary call, sympy tests whether each operand is real by expanding it into real and imaginary parts. That
takes 15 seconds for tanh nested 11 deep.
"""

from functools import lru_cache
from typing import Any

import sympy

from gdtui.models.formula.functions import ALL_FUNCTIONS, BRACKETS

type Expression = Any  # sympy has no types


class OpaqueCall(sympy.Symbol):  # type: ignore[misc]
    function: str
    operands: tuple[Expression, ...]

    @classmethod
    def create(cls, function: str, *operands: Expression) -> OpaqueCall:
        # Symbols of the same name are equal, which lets sin(w)/sin(w) cancel.
        arguments = ", ".join(sympy.sstr(operand, order="none") for operand in operands)
        opaque_call = cls(f"{function}({arguments})")
        opaque_call.function = function
        opaque_call.operands = operands
        return opaque_call

    @classmethod
    def class_key(cls) -> Any:
        """Sort calls after variables, so that a product prints as w*sin(w)."""
        return sympy.Function.class_key()


def create_symbol(name: str) -> Expression:
    return sympy.Symbol(name)


def create_call(function: str, *operands: Expression) -> Expression:
    if function == "exp":
        return sympy.exp(*operands)  # not opaque, so that exp(w)^2 becomes exp(2w) and exp(log(w)) becomes w
    if function == "log":
        return sympy.log(*operands)
    return OpaqueCall.create(function, *operands)


def split_call(expression: Expression) -> tuple[str, tuple[Expression, ...]]:
    """Return the function name and operands of `expression`, which must not be a number, variable, sum or product."""
    if isinstance(expression, OpaqueCall):
        return expression.function, expression.operands
    return type(expression).__name__.lower(), expression.args


def is_brackets(expression: Expression) -> bool:
    return isinstance(expression, OpaqueCall) and expression.function == BRACKETS


def is_variable(expression: Expression) -> bool:
    return bool(expression.is_Symbol) and not isinstance(expression, OpaqueCall)


@lru_cache(maxsize=1024, typed=True)
def compute_derivative(expression: Expression, symbol: Expression) -> Expression:
    """Return the derivative of `expression` with respect to `symbol`. `sympy.diff` treats an OpaqueCall as constant."""
    if expression == symbol:
        return sympy.S.One
    if expression.is_number or is_variable(expression):
        return sympy.S.Zero
    if expression.is_Add:
        return sympy.Add(*(compute_derivative(term, symbol) for term in expression.args))
    if expression.is_Mul:
        return _apply_product_rule(expression.args, symbol)
    if expression.is_Pow:
        return _apply_power_rule(expression, symbol)
    return _apply_chain_rule(expression, symbol)


def _apply_product_rule(factors: tuple[Expression, ...], symbol: Expression) -> Expression:
    terms = []
    for index, factor in enumerate(factors):
        derivative = compute_derivative(factor, symbol)
        if derivative != 0:
            terms.append(sympy.Mul(*factors[:index], derivative, *factors[index + 1 :]))
    return sympy.Add(*terms)


def _apply_power_rule(power: Expression, symbol: Expression) -> Expression:
    base, exponent = power.args
    logarithmic_derivative = compute_derivative(base, symbol) * exponent / base
    exponent_derivative = compute_derivative(exponent, symbol)
    if exponent_derivative != 0:
        logarithmic_derivative += exponent_derivative * create_call("log", base)
    return power * logarithmic_derivative


def _apply_chain_rule(expression: Expression, symbol: Expression) -> Expression:
    function, operands = split_call(expression)
    partials = ALL_FUNCTIONS[function].compute_partials(create_call, *operands)
    terms = [partial * compute_derivative(operand, symbol) for partial, operand in zip(partials, operands, strict=True)]
    return sympy.Add(*terms)
