"""Numbers that record their expression tree, so that an update rule can be printed by running it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from gdtui.engine.optimizers import EPSILON
from gdtui.messages.formatting import format_number

OPERATIONS = {"+": np.add, "−": np.subtract, "×": np.multiply, "/": np.divide, "^": np.power}
SUM, PRODUCT, POWER, ATOM = range(4)  # precedence levels
PRECEDENCE = {"+": SUM, "−": SUM, "×": PRODUCT, "/": PRODUCT, "^": POWER}
CONSTANT_DIGITS = 6
NEGLIGIBLE_FRACTION = 1e-5  # ε is omitted if it is less than this fraction of the other addend


@dataclass(frozen=True, eq=False)
class Term:
    value: float
    digits: int = 4
    operator: str = ""  # empty for a leaf
    operands: tuple[Term, ...] = ()

    def __add__(self, other: Term | float) -> Term:
        if other == EPSILON and NEGLIGIBLE_FRACTION * abs(self.value) > EPSILON:
            return self
        return _apply_operator("+", self, other)

    def __mul__(self, other: Term | float) -> Term:
        if other is self:
            return self**2
        if self.operator == "×" and self.operands[1] is other:  # 0.1 × g × g is written 0.1 × g²
            return self.operands[0] * other**2
        return _apply_operator("×", self, other)

    def __sub__(self, other: Term | float) -> Term:
        return _apply_operator("−", self, other)

    def __truediv__(self, other: Term | float) -> Term:
        return _apply_operator("/", self, other)

    def __pow__(self, other: float) -> Term:
        return _apply_operator("^", self, other)

    def __radd__(self, other: float) -> Term:
        return _apply_operator("+", other, self)

    def __rsub__(self, other: float) -> Term:
        return _apply_operator("−", other, self)

    def __rmul__(self, other: float) -> Term:
        return _apply_operator("×", other, self)

    def __rtruediv__(self, other: float) -> Term:
        return _apply_operator("/", other, self)


def _apply_operator(operator: str, *operands: Term | float) -> Term:
    left, right = (operand if isinstance(operand, Term) else Term(operand, CONSTANT_DIGITS) for operand in operands)
    return Term(float(OPERATIONS[operator](left.value, right.value)), operator=operator, operands=(left, right))


def format_term(term: Term, evaluated_terms: Collection[Term] = ()) -> str:
    """Format the expression of `term`, with each of `evaluated_terms` printed as its value."""
    if not term.operator or term in evaluated_terms:
        return format_number(term.value, term.digits)
    left, right = term.operands
    if term.operator == "^":
        return _format_power(_format_operand(left, evaluated_terms, ATOM), right.value)
    precedence = PRECEDENCE[term.operator]
    left_text = _format_operand(left, evaluated_terms, precedence, is_leading=True)
    right_text = _format_operand(right, evaluated_terms, precedence + 1)
    return f"{left_text} {term.operator} {right_text}"


def _format_power(base: str, exponent: float) -> str:
    if exponent == 0.5:
        return f"√{base}"
    if "e" in base and not base.startswith("("):  # 1e5² would read as 1e25
        base = f"({base})"
    return f"{base}²" if exponent == 2 else f"{base}^{format_number(exponent)}"


def _format_operand(
    term: Term, evaluated_terms: Collection[Term], min_precedence: int, is_leading: bool = False
) -> str:
    text = format_term(term, evaluated_terms)
    precedence = ATOM if term in evaluated_terms else PRECEDENCE.get(term.operator, ATOM)
    has_inner_minus = text.startswith("-") and not is_leading
    return f"({text})" if precedence < min_precedence or has_inner_minus else text
