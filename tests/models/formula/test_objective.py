import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdtui.errors import UserError
from gdtui.models.formula.errors import AmbiguousFormulaError
from gdtui.models.formula.objective import FormulaObjective

REFERENCE_FUNCTIONS = {
    "0.1w^2+2b^2": lambda w, b: 0.1 * w**2 + 2 * b**2,
    "x*cos(0.15*pi*x)": lambda w, b: w * math.cos(0.15 * math.pi * w),
    "w**4 - 3w² + w": lambda w, b: w**4 - 3 * w**2 + w,
    "-w^2": lambda w, b: -(w**2),
    "2^-w^2": lambda w, b: 2 ** -(w**2),
    "J(w, b) = (W − 1)(b + 2) × 0,5": lambda w, b: (w - 1) * (b + 2) * 0.5,
    "2wb + w sin(b) + 1e-2w + 2e": lambda w, b: 2 * w * b + w * math.sin(b) + 0.01 * w + 2 * math.e,
    "np.exp(-x)/sqrt(y) + tanh(x)^2 - tan(y)": lambda w, b: math.exp(-w) / b**0.5 + math.tanh(w) ** 2 - math.tan(b),
    "abs(w - 3) + |b| + log(w) + ln(b) + w⁻¹": lambda w, b: abs(w - 3) + abs(b) + math.log(w * b) + 1 / w,
    "max(0, 1 - w) + min(w, b) + relu(b) + max(1,5w)": lambda w, b: 2 * b + 5 * w,
    "½sigmoid(w)^2 + pow(w, b) + 1/2w": lambda w, b: 0.5 / (1 + math.exp(-w)) ** 2 + w**b + w / 2,
    "sinh(w) + cosh(wb) + atan(w)": lambda w, b: math.sinh(w) + math.cosh(w * b) + math.atan(w),
    "log2(w) log10(b) + w²b + w^2(w-1)": lambda w, b: math.log2(w) * math.log10(b) + w * w * (b + w - 1),
    "1,5e-1w + .5w^2 + 2.w + max(1,5e-1)w": lambda w, b: 3.15 * w + 0.5 * w**2,
    "w^b + √w": lambda w, b: w**b + w**0.5,
}


@pytest.mark.parametrize("text", REFERENCE_FUNCTIONS)
def test_loss_gradient_and_hessian_match_reference(text):
    objective, reference = FormulaObjective(text), REFERENCE_FUNCTIONS[text]
    w, b, step = 1.3, 0.7, 1e-4
    parameter_count = len(objective.parameter_names)
    parameters = (w, b)[:parameter_count]
    w_partial = (reference(w + step, b) - reference(w - step, b)) / (2 * step)
    b_partial = (reference(w, b + step) - reference(w, b - step)) / (2 * step)
    expected_gradient = pytest.approx((w_partial, b_partial)[:parameter_count], rel=1e-6)
    second_derivative = (reference(w + step, b) - 2 * reference(w, b) + reference(w - step, b)) / step**2

    assert objective.compute_loss(parameters) == pytest.approx(reference(w, b), rel=1e-13)
    assert objective.compute_batch_gradient(parameters) == expected_gradient
    assert objective.compute_gradients([parameters, parameters])[1] == expected_gradient
    assert objective.compute_hessian(parameters)[0, 0] == pytest.approx(second_derivative, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        ("theta^2", "theta"),
        ("(θ - 1)^2 + theta", "θ"),
        ("(b + 2m - 5)^2", "m b"),
        ("x2^2 + x_1^2 + x₁", "x_1 x2"),
        ("J(θ₀, θ₁) = θ₁^2 + θ₀^2", "θ₀ θ₁"),
        ("a^2 + w^2", "w a"),
        ("b^2", "w b"),
        ("lambda^2", "lambda"),
    ],
)
def test_parameter_names_keep_typed_spelling(text, expected_names):
    assert FormulaObjective(text).parameter_names == tuple(expected_names.split())


@pytest.mark.parametrize(
    ("text", "interpretations"),
    [
        ("e^2x-4x", ("e^2*x-4x", "e^(2x)-4x")),
        ("2^3w", ("2^3*w", "2^(3w)")),
        ("x^2y", ("x^2*y", "x^(2y)")),
        ("1/wb", ("1/w*b", "1/(wb)")),
    ],
)
def test_ambiguous_formula_raises_with_both_interpretations(text, interpretations):
    with pytest.raises(AmbiguousFormulaError) as error_info:
        FormulaObjective(text)
    assert error_info.value.interpretations == interpretations
    assert all(interpretation in str(error_info.value) for interpretation in interpretations)
    narrow, wide = (FormulaObjective(interpretation) for interpretation in interpretations)
    parameters = (1.3, 0.7)[: len(narrow.parameter_names)]
    assert narrow.compute_loss(parameters) != wide.compute_loss(parameters)


@pytest.mark.parametrize(
    ("text", "position", "derivative"),
    [("sqrt((w-3)^2)", 3, 0), ("abs(w)", 0, 0), ("relu(w)", 0, 0), ("max(w, 3w)", 0, 2), ("sigmoid(w)", -1e4, 0)],
)
def test_gradient_is_defined_at_nonsmooth_and_extreme_points(text, position, derivative):
    assert FormulaObjective(text).compute_batch_gradient((position,)) == [derivative]


def test_deep_nesting_reuses_common_subexpressions():
    objective, value, derivative = FormulaObjective("tanh(" * 11 + "w" + ")" * 11), 0.8, 1.0
    for _ in range(11):
        value = math.tanh(value)
        derivative *= 1 - value**2
    assert objective.compute_batch_gradient((0.8,)) == pytest.approx([derivative])
    assert objective.step_microseconds < 5


def test_derivative_is_formatted_for_display():
    assert FormulaObjective("w^4 - 3w^2 + 0.1w").symbolic_form.derivatives == ("4*w^3 - 6*w + 0.1",)


def test_quadratic_with_minimum_has_closed_form():
    assert FormulaObjective("(w - 1)^2 + (b + 2)^2 + wb").quadratic.minimizer == pytest.approx((8 / 3, -10 / 3))


@pytest.mark.parametrize("text", ["w^2 - b^2", "w^4", "w^2 + abs(w)"])
def test_other_formulas_have_no_closed_form(text):
    assert FormulaObjective(text).quadratic is None


@pytest.mark.parametrize(
    ("text", "error_pattern"),
    [
        ("__import__('os').system('true')", "unknown name 'import' at character 3"),
        ("w.real", "unknown name"),
        ("w +* 2", r"unexpected '\*' at character 4"),
        ("(w + 1", r"'\)' is missing at the end"),
        ("w2 + 3w", r"write w\^2"),
        ("erf(w)", "unknown function 'erf'"),
        ("teta^2", "did you mean"),
        ("max(w)", "takes two values"),
        ("sin w", "needs brackets"),
        ("w + y + z", "third variable 'z' at character 9"),
        ("1,000w", "thousands or a decimal"),
        ("w + 9^9^9", "too large at character 6"),
        ("(9+w-w)^(9+w-w)^(9+w-w)", "too large"),
        ("((2w)^999)^999", "too large"),
        ("exp(log(2w)*999*999*999)", "too large"),
        ("w/0", "undefined"),
        ("sin(-1)^w", "undefined"),
        ("w + log(-1)", "undefined"),
        ("w - w", "constant"),
        ("(" * 50 + "w" + ")" * 50, "nested"),
        ("w+" * 500 + "w", "too long"),
        ("", "value is missing"),
    ],
)
def test_invalid_formula_error_names_cause(text, error_pattern):
    with pytest.raises(UserError, match=error_pattern):
        FormulaObjective(text)


TOKEN_TEXTS = [
    *"wwwb+-*/^()|²,.e",
    "0",
    "2",
    "999",
    "1e300",
    "0.5",
    "sin(",
    "exp(",
    "log(",
    "sqrt(",
    "abs(",
    "tan(",
    "pi",
]
valid_formulas = st.recursive(
    st.sampled_from(["w", "b", "0", "1", "-1", "2", "999", "0.5", "1e300", "1e-300", "pi"]),
    lambda operands: (
        st.builds("({}{}{})".format, operands, st.sampled_from("+-*/^"), operands)
        | st.builds(
            "{}({})".format,
            st.sampled_from(["sin", "tan", "tanh", "relu", "sigmoid", "cosh", "exp", "log", "sqrt", "abs"]),
            operands,
        )
    ),
    max_leaves=14,
)


@given(valid_formulas | st.lists(st.sampled_from(TOKEN_TEXTS), max_size=20).map("".join) | st.text(max_size=10))
def test_any_text_gives_valid_objective_or_user_error(text):
    with suppress(UserError):
        objective = FormulaObjective(text)
        for parameters in ((0.0, 0.0), (-1.5, 2.0), (1e200, 0.5)):
            parameters = parameters[: len(objective.parameter_names)]
            assert objective.compute_batch_gradient(parameters) == pytest.approx(
                objective.compute_gradients(parameters), nan_ok=True, rel=1e-6, abs=1e-9
            )
            assert objective.compute_loss(parameters).dtype == np.float64
