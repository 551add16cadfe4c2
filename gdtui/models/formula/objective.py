"""The objective of a typed formula, with exact derivatives."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gdtui.engine.objective import ConstantCurvature, Geometry, Objective, SymbolicForm
from gdtui.engine.vectors import Array, Batch, Parameters
from gdtui.errors import sanitize_text
from gdtui.models.formula.numeric.codegen import CompiledExpressions
from gdtui.models.formula.numeric.forward_mode import compute_jacobian
from gdtui.models.formula.numeric.nonsmooth import (
    average_one_sided_limits,
    estimate_partial_derivative,
    is_inside_domain,
)
from gdtui.models.formula.parsing.parser import parse_formula
from gdtui.models.formula.parsing.tokenizer import find_heading_end
from gdtui.models.formula.symbolic.expressions import compute_derivative, create_symbol
from gdtui.models.formula.symbolic.polynomial import create_quadratic_model
from gdtui.models.formula.symbolic.printer import format_expression

# Fitted to timings of `compute_batch_gradient` under CPython 3.11.
BASE_MICROSECONDS = 0.4
OPERATION_MICROSECONDS = 0.02
CALL_MICROSECONDS = 0.06


class FormulaObjective(Objective):
    """Raises UserError if `text` is not a formula, and AmbiguousFormulaError if it has two interpretations."""

    def __init__(self, text: str) -> None:
        expression, variable_names = parse_formula(text)
        self.display_text = sanitize_text(text[find_heading_end(text) :].strip())
        self.parameter_names = tuple(variable_names.values())
        code_names = tuple(variable.code_name for variable in variable_names)

        self._symbols = [create_symbol(code_name) for code_name in code_names]
        self._partials = [compute_derivative(expression, symbol) for symbol in self._symbols]
        names_by_symbol = dict(zip(self._symbols, self.parameter_names, strict=True))
        derivatives = tuple(format_expression(partial, names_by_symbol) for partial in self._partials)
        self.symbolic_form = SymbolicForm(derivatives, code_names)

        self._compiled_loss = CompiledExpressions([expression], self._symbols)
        self._compiled_gradient = CompiledExpressions(self._partials, self._symbols)
        self._last_fallback: tuple[Parameters, Sequence[float]] = (), ()
        arithmetic_microseconds = OPERATION_MICROSECONDS * self._compiled_gradient.operation_count
        call_microseconds = CALL_MICROSECONDS * self._compiled_gradient.call_count
        self.step_microseconds = BASE_MICROSECONDS + arithmetic_microseconds + call_microseconds

        quadratic = create_quadratic_model(expression, self._symbols)
        self.geometry = Geometry.QUADRATIC if quadratic else Geometry.NONCONVEX
        if quadratic:
            min_loss = float(self.compute_loss(quadratic.minimizer))
            self.curvature = ConstantCurvature(replace(quadratic, min_loss=min_loss))

    def compute_loss(self, points: ArrayLike) -> Array:
        return _evaluate_at_points(self._compiled_loss, np.asarray(points, np.float64))[..., 0]

    def compute_gradients(self, points: ArrayLike) -> Array:
        points = np.asarray(points, np.float64)
        gradients = self._compute_symbolic_gradients(points)
        if not np.isnan(gradients).any():
            return gradients
        has_loss = np.isfinite(self.compute_loss(points))
        for index in range(len(self.parameter_names)):
            is_nonsmooth = has_loss & np.isnan(gradients[..., index])
            if is_nonsmooth.any():
                with np.errstate(all="ignore"):
                    estimates = estimate_partial_derivative(
                        self.compute_loss, self._compute_symbolic_gradients, points[is_nonsmooth], index
                    )
                gradients[is_nonsmooth, index] = estimates
        return gradients

    def compute_batch_gradient(self, parameters: Sequence[float], batch: Batch | None = None) -> Sequence[float]:
        try:
            gradient = self._compiled_gradient.evaluate_floats(*map(float, parameters))
        except ArithmeticError, ValueError:  # Python raises where numpy gives inf or NaN
            return self._compute_fallback_gradient(parameters)
        if math.isnan(sum(gradient)):
            return self._compute_fallback_gradient(parameters)
        return gradient

    def _compute_fallback_gradient(self, parameters: Sequence[float]) -> Sequence[float]:
        """Use the array path, which is 100 times slower. Cache the result: a run at a kink repeats `parameters`."""
        if not all(map(math.isfinite, parameters)):
            return [math.nan] * len(parameters)
        if tuple(parameters) != self._last_fallback[0]:
            self._last_fallback = tuple(parameters), super().compute_batch_gradient(parameters)
        return self._last_fallback[1]

    def compute_hessian(self, parameters: ArrayLike) -> Array:
        parameters = np.asarray(parameters, np.float64)
        with np.errstate(all="ignore"):
            hessian = self._compute_analytic_hessian(parameters)
            is_nonsmooth = np.isnan(self._compute_symbolic_gradients(parameters)) | np.isnan(hessian).any(axis=1)
            for index in range(len(self.parameter_names)):
                if is_nonsmooth[index] and is_inside_domain(self.compute_loss, parameters, index):
                    hessian[index] = average_one_sided_limits(self._compute_analytic_hessian, parameters, index)[index]
            return hessian / 2 + hessian.T / 2  # the two mixed derivatives can round differently

    def _compute_symbolic_gradients(self, points: Array) -> Array:
        return _evaluate_at_points(self._compiled_gradient, points)

    def _compute_analytic_hessian(self, parameters: Array) -> Array:
        return compute_jacobian(self._partials, self._symbols, parameters)


def _evaluate_at_points(compiled: CompiledExpressions, points: Array) -> Array:
    """Evaluate `compiled` at each of `points`, and stack its results along the last axis."""
    parameters = [points[..., index] for index in range(points.shape[-1])]
    with np.errstate(all="ignore"):
        results = compiled.evaluate_arrays(*parameters)
    stacked = np.empty((*points.shape[:-1], len(results)))
    for index, result in enumerate(results):
        stacked[..., index] = result  # this broadcasts a constant
    return stacked
