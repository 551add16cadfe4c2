"""Pretty-prints an expression for the screen, with the variable names as typed."""

import textwrap
from typing import Any

from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from gdtui.models.formula.symbolic.expressions import Expression, OpaqueCall, is_brackets

MAX_TEXT_LENGTH = 400  # the product rule can generate thousands of characters


def format_expression(expression: Expression, names: dict[Expression, str]) -> str:
    """Return `expression` with `names` for its symbols, truncated to MAX_TEXT_LENGTH characters."""
    text = _DisplayPrinter(names).doprint(expression).replace("**", "^")
    if len(text) <= MAX_TEXT_LENGTH:
        return str(text)
    prefix = textwrap.wrap(text[: MAX_TEXT_LENGTH + 1], MAX_TEXT_LENGTH - 2, break_on_hyphens=False)[0]
    return f"{prefix} …"


class _DisplayPrinter(StrPrinter):  # type: ignore[misc]
    def __init__(self, names: dict[Expression, str]) -> None:
        super().__init__()
        self.text_cache = dict(names)

    def _print(self, expression: Expression, **settings: Any) -> str:
        if expression not in self.text_cache:
            self.text_cache[expression] = super()._print(expression, **settings)
        return self.text_cache[expression]

    def parenthesize(self, item: Expression, level: int, strict: bool = False) -> str:
        if is_brackets(item):
            return f"({self._print(item)})"
        return str(super().parenthesize(item, level, strict))

    def _print_Mul(self, product: Expression) -> str:
        coefficient, remainder = product.as_coeff_Mul()
        if coefficient.is_Float and abs(float(coefficient)) == 1:  # ½w^2 gives w, and not 1*w
            product = remainder if coefficient > 0 else -remainder
        return str(super()._print_Mul(product)) if product.is_Mul else self.parenthesize(product, PRECEDENCE["Mul"])

    def _print_Float(self, number: Expression) -> str:
        return f"{float(number):.10g}"

    def _print_Exp1(self, number: Expression) -> str:
        return "e"

    def _print_OpaqueCall(self, call: OpaqueCall) -> str:
        first_operand = call.operands[0]
        if is_brackets(call):
            return self._print(first_operand)
        if call.function == "is_positive":
            return f"({self._print(first_operand)} > 0)"
        if call.function == "step":
            return f"step({self._print(first_operand - call.operands[1])})"
        return f"{call.function}({', '.join(map(self._print, call.operands))})"
