"""Compiles expressions to a Python function. Its source has only numbers and generated names, and no user text."""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from gdtui.models.formula.functions import ALL_FUNCTIONS, Function
from gdtui.models.formula.symbolic.expressions import Expression, split_call

SQUARE_ROOT_EXPONENTS = (sympy.S.Half, -sympy.S.Half)


class CompiledExpressions:
    """`evaluate_floats` and `evaluate_arrays` map a value for each of `symbols` to a list of `expressions`' values."""

    def __init__(self, expressions: Sequence[Expression], symbols: Sequence[Expression]) -> None:
        parameter_names = {symbol: f"parameter{index}" for index, symbol in enumerate(symbols)}
        generator = _CodeGenerator(parameter_names)
        results = [generator.doprint(expression) for expression in expressions]
        lines = [
            f"def evaluate({', '.join(parameter_names.values())}):",
            *generator.statements,
            f"return [{', '.join(results)}]",
        ]
        self._code = compile("\n    ".join(lines), "<formula>", "exec")
        self.operation_count = generator.operation_count
        self.call_count = generator.call_count
        self.evaluate_floats = self._bind_functions(attrgetter("evaluate_floats"))
        self.evaluate_arrays = self._bind_functions(attrgetter("evaluate_arrays"))

    def _bind_functions(self, get_implementation: Callable[[Function], Any]) -> Callable[..., list[Any]]:
        functions = {key: get_implementation(function) for key, function in ALL_FUNCTIONS.items()}
        namespace: dict[str, Any] = {"__builtins__": {}, "inf": math.inf, **functions}
        exec(self._code, namespace)
        compiled_function: Callable[..., list[Any]] = namespace["evaluate"]
        return compiled_function


class _CodeGenerator(StrPrinter):  # type: ignore[misc]
    """Assigns each sum and call to a temporary, so that a common subexpression is evaluated once."""

    def __init__(self, parameter_names: dict[Expression, str]) -> None:
        super().__init__()
        self.identifiers = dict(parameter_names)
        self.statements: list[str] = []
        self.operation_count = 0  # additions and multiplications
        self.call_count = 0

    def _print(self, expression: Expression, **settings: Any) -> str:
        if expression in self.identifiers:
            return self.identifiers[expression]
        if expression.is_number:
            return repr(float(expression))
        if expression.is_Mul:
            self.operation_count += len(expression.args) - 1
            return str(self._print_Mul(expression))
        code = self._generate_code(expression)
        identifier = f"temporary{len(self.statements)}"
        self.statements.append(f"{identifier} = {code}")
        self.identifiers[expression] = identifier
        return identifier

    def _generate_code(self, expression: Expression) -> str:
        if expression.is_Add:
            self.operation_count += len(expression.args) - 1
            return str(self._print_Add(expression))
        self.call_count += 1
        if expression.is_Pow and (expression.exp.is_Integer or expression.exp in SQUARE_ROOT_EXPONENTS):
            return str(self._print_Pow(expression))
        # Other powers go through pow(), because ** would make a complex number of (−1)**0.3.
        function, operands = split_call(expression)
        return f"{function}({', '.join(map(self._print, operands))})"
