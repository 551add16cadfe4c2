"""Verdicts, forecasts and fixes of known cases."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdtui.diagnosis.verdict import Cause
from gdtui.messages.verdict import describe_termination, format_verdict
from tests.engine import oracle
from tests.harness import create_simulation

ACKLEY = "-20exp(-0.2sqrt(0.5(x^2+y^2)))-exp(0.5(cos(2pi*x)+cos(2pi*y)))+e+20"
# The arguments, the step, and the expected verdict, cause text and fix text (None if there is no fix).
CASES = [
    ("", 0, "descending", "about 2,700 steps to go", None),
    ("", 2655, "converged", "the best line in 2,655 steps", None),
    ("--lr 0.0292", 0, "diverging", "rate 0.0292 is past the limit 0.02919", "use rate 0.014"),
    ("--lr 0.028", 3, "zigzagging", "rate 0.028 jumps", "for a calmer path, use rate 0.014"),
    ("--lr 0.02", 100, "descending", "to go", None),
    ("--lr 0.00001", 0, "crawling", "2,700,000 steps to go", "the rate is too low: use rate 0.014"),
    ("--lr 0.001", 15_000, "descending", "as good as done: the loss is 0.08903, 0.001% above the best", None),
    ("--lr 0.05 --loss half-mse", 200, "descending", "to go", None),
    ("--hold-b", 14, "converged", "for this b", None),
    ("--hold-b --lr 0.0295", 0, "zigzagging", "gains", "use rate"),
    (
        "--preset years",
        500,
        "crawling",
        "about 2.1 trillion steps",
        "any safe rate is slow on this x, so standardize x",
    ),
    ("--preset years --lr 0.01", 0, "diverging", "calm but slow", "standardize x"),
    ("--preset parabola --lr 1", 9, "stuck", "at the limit", "use rate 0.1"),
    ("--preset parabola --lr 0.5", 1, "converged", "the minimum in 1 step.", None),
    ("--preset parabola --lr 2 --start 0", 0, "converged", "in 0 steps", None),
    ("--preset parabola --lr 0.5 --optimizer momentum", 1, "descending", "to go", None),
    ("--preset parabola --lr 1e-20", 1, "crawling", "over a thousand trillion steps", "use rate 0.1"),
    ("--preset double-well", 100, "converged", "a lower valley is in view near w = -1.3", None),
    ("--preset double-well --start -2", 100, "converged", "steps.", None),
    ("--preset plateau --start 6", 0, "crawling", "over 10,000", "use rate"),
    ("--preset plateau --start 40", 0, "stuck", "a plateau", "start at w ="),
    ("--preset saddle", 100, "stuck", "a saddle", "start at w ="),
    ("--preset saddle --start 1.5,1e-30", 100, "descending", "to go", None),
    ("--preset rosenbrock", 1000, "crawling", "over 10,000", "switch to momentum"),
    ("--cost w^2-b^2 --start 1,0 --lr 0.1", 100, "stuck", "a saddle, not a minimum; downhill from the start", None),
    ("--cost x^2-y^2 --start 2,0 --optimizer adam --lr 0.1", 30, "descending", "about 230 steps to a saddle", None),
    ("--cost cos(w) --start 0", 0, "stuck", "a maximum", "start at w = 0.1"),
    ("--cost w^3 --start 0", 0, "stuck", "an inflection point", None),
    ("--cost w^4 --start 0", 0, "converged", "a minimum", None),
    ("--cost w^4", 10_000, "converged", "as good as done", None),
    ("--cost w^4 --lr 0.00001", 100, "crawling", "over 10,000", "the rate is too low: use rate 0.02"),
    ("--cost w^4 --lr 1", 0, "diverging", "rate 1 is too high", "use rate 0.02"),
    ("--cost (w-3)^4 --start 0 --lr 0.1", 2, "diverging", "rate 0.1 is too high", "use rate 0.0"),
    ("--cost (w+b)^2", 200, "converged", "a minimum", None),
    ("--cost (wb-1)^2", 200, "converged", "a minimum", None),
    ("--cost (2w+b-5)^2 --start 0,0 --lr 0.201", 5000, "diverging", "past the limit 0.2,", "use rate"),
    ("--cost w^2+10sin(w) --lr 1.01", 5000, "diverging", "rate 1.01 is too high", "use rate"),
    ("--cost w^2+abs(w) --lr 1", 10, "diverging", "rate 1 is too high", "use rate"),
    ("--cost w+1/w --start 3", 900, "converged", "steps.", None),
    ("--cost abs(w) --lr 0.3", 50, "stuck", "bounces around the bottom", "set the decay"),
    ("--cost abs(w) --lr 0.3 --decay 0.1", 2000, "zigzagging", "still gains", "for a calmer path, use rate"),
    (f"--cost {ACKLEY} --start 0.3,0.2 --lr 0.001", 200, "stuck", "bounces", "set the decay"),
    ("--cost (1-w+abs(1-w))/2 --start -2 --lr 0.7", 9, "converged", "a minimum in 5 steps", None),
    ("--cost sqrt((w-3)^2) --lr 0.5", 9, "converged", "a minimum in 2 steps", None),
    ("--cost w^3-3w --lr 0.5", 3, "diverging", "rate 0.5 jumps past a minimum", "use rate 0.01"),
    *((f"--cost {cost}", 0, "diverging", "falls for ever", None) for cost in ("-w^2", "w", "w^2+b", "tan(w)")),
    *(
        (f"--cost {cost}", 50, "descending", "levels off while the point drifts away, so there is no minimum", None)
        for cost in ("exp(w)", "log(1+exp(-w))", "1/w")
    ),
    ("--cost log(w)", 0, "diverging", "domain", None),
    ("--optimizer momentum", 4, "descending", "to go", None),
    ("--optimizer momentum --lr 0.06", 4, "diverging", "so the steps overshoot and the loss blows up", "use rate"),
    ("--optimizer rmsprop", 2000, "stuck", "bounces", "switch to gd"),
    ("--preset years --optimizer adam --lr 0.1", 2000, "crawling", "over 10,000", "standardize x"),
    ("--lr 0.05 --decay 0.001", 200, "diverging", "rate 0.05 is too high", "use rate 0.014"),
    ("--lr 0.035 --decay 0.001", 300, "zigzagging", "sinks again as the rate decays and converges in about", None),
    ("--decay 0.1", 0, "descending", "quickly for now, but it will crawl", "drop the decay to"),
    ("--decay 0.1", 50, "crawling", "over 10,000", "drop the decay to"),
    ("--batch-size 1 --lr 0.025", 0, "diverging", "too high for batches of 1", "use rate"),
    ("--batch-size 10", 3000, "stuck", "noise floor", "use rate 0.002"),
    ("--batch-size 4 --lr 0.015", 3000, "stuck", "% above the best", "set the decay"),
    ("--batch-size 32", 500, "descending", "to go", None),
    ("--batch-size 32", 5000, "converged", "the loss is typically 0.089", None),
    ("--batch-size 50", 5000, "converged", "the loss averages 0.0893", None),
    ("--batch-size 10 --decay 0.001", 20_000, "converged", "the loss averages 0.08905", None),
    ("--batch-size 64 --lr 1e-8", 100, "crawling", "over 10,000", "the rate is too low"),
    ("--preset years --batch-size 10", 3000, "crawling", "over 10,000", "standardize x"),
]


@pytest.mark.parametrize(("arguments", "step", "verdict", "cause_text", "fix_text"), CASES)
def test_verdict_is_correct_and_fix_converges(arguments, step, verdict, cause_text, fix_text):
    simulation = create_simulation(arguments)
    simulation.seek(step)
    sentence, fix = format_verdict(simulation.run, simulation.initial_experiment), simulation.run.fix
    assert simulation.run.diagnosis.verdict == verdict
    assert cause_text in sentence
    assert (fix is None) == (fix_text is None), sentence
    if fix_text:
        assert fix_text in sentence
        simulation.apply_fix()
        diagnosis = simulation.run.diagnosis
        if diagnosis.stability_limit and not diagnosis.is_limit_local:
            assert fix.trainer.learning_rate <= 0.9 * diagnosis.stability_limit
        simulation.seek(fix.steps)
        assert simulation.run.diagnosis.verdict == "converged"


def test_decreasing_loss_reports_its_divergence_onset():
    simulation = create_simulation()
    simulation.seek(300)
    simulation.set_learning_rate(0.03)
    simulation.seek(500)
    sentence, onset_step = (
        format_verdict(simulation.run, simulation.initial_experiment),
        simulation.run.diagnosis.onset_step,
    )
    assert (
        f"is past the limit 0.02919: the loss is still falling, but rises from about step {round(onset_step, -1)}"
        in sentence
    )
    simulation.seek(1200)
    assert simulation.run.trajectory.get_losses(0, 1200).argmin() == onset_step
    assert "overshoots more than the last" in format_verdict(simulation.run, simulation.initial_experiment)


@pytest.mark.parametrize(
    ("arguments", "has_hint"),
    [
        ("--lr 0.05", True),
        ("--lr 0.1 --optimizer momentum", True),
        ("--lr 0.06", False),
        ("--lr 0.05 --loss mse", False),
        ("--preset houses --lr 0.8", False),
        ("--preset parabola --lr 1.5", False),
    ],
)
def test_half_mse_hint_requires_default_loss_and_convergence(arguments, has_hint):
    simulation = create_simulation(arguments)
    assert simulation.run.diagnosis.verdict == "diverging"
    assert ("half-MSE" in format_verdict(simulation.run, simulation.initial_experiment)) == has_hint


def test_fix_for_adam_on_large_features_standardizes(run_json, write_table):
    areas = np.array([2104, 1600, 2400, 1416, 3000, 1985, 1534, 1427])
    path = write_table(areas, 130 * areas + 70_000 + 9_000 * np.cos(areas))
    output = run_json(f"{path} --optimizer adam --lr 0.1 --steps 500")
    assert output["runs"][0]["cure"]["standardize"]


@given(st.floats(0.002, 0.029), st.floats(-9, 9), st.floats(-9, 9), st.integers(0, 100))
def test_closed_form_forecast_is_the_first_step_within_tolerance(learning_rate, w, b, step):
    simulation = create_simulation(f"--lr {learning_rate} --start {w},{b}")
    x, y = simulation.initial_experiment.source.dataset.x, simulation.initial_experiment.source.dataset.y
    simulation.seek(step)
    convergence_step, optimal_predictions = step + simulation.run.diagnosis.steps, np.polyval(np.polyfit(x, y, 1), x)
    rms_errors = []
    for probe_step in (convergence_step - 1, convergence_step):
        simulation.seek(probe_step)
        rms_errors.append(np.sqrt(np.mean((np.polyval(simulation.run.parameters, x) - optimal_predictions) ** 2)))
    assert rms_errors[0] > 1e-6 * y.std() >= rms_errors[1]
    assert (simulation.run.diagnosis.verdict, simulation.run.diagnosis.steps) == ("converged", convergence_step)


@pytest.mark.parametrize("arguments", ["--optimizer adam", "--preset hills", "--decay 0.0001", "--preset plateau"])
def test_simulated_forecast_is_the_convergence_step(arguments):
    simulation = create_simulation(arguments)
    steps = simulation.run.diagnosis.steps
    simulation.seek(steps - 1)
    assert simulation.run.diagnosis.verdict != "converged"
    simulation.seek(steps)
    assert simulation.run.diagnosis.verdict == "converged"


@pytest.mark.parametrize("learning_rate", [0.05, 10, 1e100, 1e300])
def test_overflow_terminates_at_the_last_finite_step(learning_rate):
    simulation = create_simulation(f"--lr {learning_rate}")
    simulation.seek(1000)
    data = simulation.initial_experiment.source.dataset
    assert np.isfinite([*simulation.run.parameters, simulation.run.loss]).all()
    with np.errstate(all="ignore"):
        assert not np.isfinite(oracle.compute_loss(data.x, data.y, *simulation.run.next_state.parameters))
    assert "NaN" in describe_termination(simulation.run)
    assert not simulation.can_advance


def test_stability_limit_is_local_only_without_a_closed_form():
    assert create_simulation("--preset double-well").run.diagnosis.is_limit_local
    diagnosis = create_simulation("--preset ravine").run.diagnosis
    assert (diagnosis.stability_limit, diagnosis.is_limit_local) == (0.5, False)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [("-exp(w)", Cause.UNBOUNDED), ("exp(w) - exp(2w)", Cause.UNBOUNDED), ("cosh(w)", Cause.EXPLODING)],
)
def test_cause_of_an_overflow_depends_on_its_sign(formula, cause):
    assert create_simulation(f"--cost '{formula}' --start 3 --lr 1").run.diagnosis.cause is cause


@pytest.mark.parametrize(
    ("arguments", "cause", "final_verdict"),
    [
        ("--batch-size 10", Cause.NOISE, "stuck"),
        ("--batch-size 50", None, "converged"),
        ("--cost abs(w) --start 3 --lr 0.007", Cause.OSCILLATING, "stuck"),
    ],
)
def test_steps_to_a_noise_floor_count_down(arguments, cause, final_verdict):
    run = create_simulation(arguments).run
    floor_step = run.diagnosis.steps
    for step in (1, floor_step // 2, floor_step - 1):
        run.seek(step)
        assert (run.diagnosis.verdict, run.diagnosis.cause) == ("descending", cause)
        assert run.diagnosis.steps == floor_step - step
    run.seek(floor_step)
    assert run.diagnosis.verdict == final_verdict
    assert run.diagnosis.floor_loss is not None
