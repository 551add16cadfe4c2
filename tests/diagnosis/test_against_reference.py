"""Every verdict, forecast and fix of `gdtui run` on seeded configs, against an oracle that shares no code with gdtui.

GDTUI_SETUPS is the number of configs of each kind.
"""

import os
import random
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from tests.diagnosis.reference.commands import (
    Command,
    apply_advice,
    normalize_command,
    parse_command,
    parse_number,
    resolve_defaults,
)
from tests.diagnosis.reference.objectives import FORMULAS, compile_formula
from tests.diagnosis.reference.traces import assert_columns_match, create_objective, record_trace
from tests.engine.oracle import ADAPTIVE_OPTIMIZERS

SEEDS = range(int(os.environ.get("GDTUI_SETUPS", "6")))
HORIZON_STEPS, MAX_FIX_STEPS = 10_000, 100_000
LOSS_INCREASE_FACTOR = 3  # times the initial loss; a higher loss is no progress
CONFIRMATION_STEPS = 900  # the steps for which a converged run must stay at the minimum

# The oracle evaluates diverging runs, where overflow is expected. A warning from gdtui is still an error.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:(?!gdtui)")


@pytest.mark.parametrize(("loss", "seed"), [*product(["mse", "log"], SEEDS), *product(["softmax"], SEEDS[3::3])])
def test_fit_diagnosis_matches_reference(seed, loss, write_table, check_run):
    rng = random.Random(f"{loss} {seed}")
    input_count, degree = rng.choice([(1, 1), (1, 1), (2, 1), (3, 1), (5, 1), (1, 2), (1, 4), (2, 2)])
    inputs, y = generate_rows(rng, input_count, loss)
    command = Command(
        file=write_rows(write_table, inputs, y, f"{loss}_{seed}.csv"),
        x="all",
        loss=rng.choice([None, "half-mse"]) if loss == "mse" else "log",
        degree=degree,
        sum=rng.random() < 0.15,
        l2=rng.choice([0.0, 0.0, 0.0, 0.1, 1.0, 10.0]),
        holdout=rng.choice([0.0, 0.0, 0.25]),
        hold_b=rng.random() < 0.15,
        batch_size=rng.choice([0] * 12 + [1, 5, 6]),
        **rng.choice([{}, {}, {}, {"standardize": True}, {"precondition": True}]),
    )
    if command.holdout or command.batch_size:
        command = replace(command, seed=rng.randrange(3))
    objective = create_objective(command)
    mean_square = np.mean(np.sum(objective.design**2, axis=1)) * (len(objective.y) if command.sum else 1)
    command = choose_optimizer(rng, command, (1 if loss == "mse" else 8) / mean_square)
    check_run(replace(command, lr=None) if rng.random() < 0.25 else command, choose_step(rng))


@pytest.mark.parametrize("seed", SEEDS)
def test_formula_diagnosis_matches_reference(seed, check_run):
    rng, cost = random.Random(seed), FORMULAS[11 * seed % len(FORMULAS)]
    min_start = 0.2 if "log(w)" in cost or "sqrt(w)" in cost else -3
    start = ",".join(f"{rng.uniform(min_start, 3):.3f}" for _ in range(compile_formula(cost).parameter_count))
    check_run(choose_optimizer(rng, Command(cost=cost, start=start), 0.5), choose_step(rng))


@pytest.mark.parametrize(("row_count", "holdout"), [(20, 0.1), (25, 0.2), (80, 0.25)])
def test_overfitting_false_positive_rate_is_low(row_count, holdout, write_table, run_json):
    split_count, flagged_seeds = max(60, len(SEEDS)), []
    for seed in range(split_count):
        rng = np.random.default_rng([row_count, seed])
        inputs = rng.normal(2, 1, (row_count, 1 + seed % 3))
        y = inputs @ rng.uniform(1, 3, inputs.shape[1]) + 4 + rng.normal(0, 1, row_count)
        (run,) = run_json(f"{write_rows(write_table, inputs, y)} --x all --holdout {holdout} --seed {seed}")["runs"]
        if "overfitting" in run["advice"]:
            flagged_seeds.append(seed)
    assert len(flagged_seeds) < 0.05 * split_count, flagged_seeds


def generate_rows(rng, input_count, loss):
    """Return inputs of mixed offsets, scales and correlations, and targets. For log loss, some are separable."""
    generator = np.random.default_rng(rng.getrandbits(32))
    row_count = rng.choice([24, 60])
    shared_component = rng.choice([0, 0, 1, 5]) * generator.normal(size=(row_count, 1))
    z_scores = generator.normal(size=(row_count, input_count)) + shared_component
    z_scores /= z_scores.std(axis=0)
    inputs = (z_scores + generator.choice([0, 0, 1, 5], input_count)) * generator.choice([0.3, 1, 1, 10], input_count)
    signal = z_scores @ generator.uniform(-3, 3, input_count)
    if loss == "softmax":
        class_count = rng.choice([3, 3, 4, 5])
        logits = rng.choice([0.3, 0.3, 1, 20]) * z_scores @ generator.uniform(-3, 3, (input_count, class_count))
        y = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
        is_rare = np.bincount(y, minlength=class_count) < 4  # such a class could be held out entirely
        y[: 4 * is_rare.sum()] = np.repeat(np.flatnonzero(is_rare), 4)
        return inputs, np.unique(y, return_inverse=True)[1]
    if loss == "log":
        probabilities = expit(rng.choice([0.3, 1, 1, 20]) * (signal - np.median(signal)))
        return inputs, (generator.random(row_count) < probabilities).astype(int)
    return inputs, signal + generator.normal(rng.uniform(-9, 9), rng.choice([0.1, 2]), row_count)


def write_rows(write_table, inputs, y, name="data.csv"):
    header = ",".join([*(f"x{index + 1}" for index in range(inputs.shape[1])), "y"])
    return write_table(*inputs.T, y, header=header, name=name)


def choose_optimizer(rng, command, typical_rate):
    optimizer = rng.choice(["gd"] * 4 + ["momentum", "nesterov", *ADAPTIVE_OPTIMIZERS])
    learning_rate = (0.1 if optimizer in ADAPTIVE_OPTIMIZERS else typical_rate) * 10 ** rng.uniform(-2, 1)
    return replace(
        command, optimizer=optimizer, lr=float(f"{learning_rate:.2g}"), decay=rng.choice([0, 0, 0, 0.001, 0.1])
    )


def choose_step(rng):
    return rng.choice([0, 3, 100, 3000])


@pytest.fixture
def check_run(run_gdtui, run_json, request):
    def check(user_command, step_count):
        summary = run_json(f"{user_command} --steps {step_count}")
        (run,) = summary["runs"]
        description = f"gdtui run {user_command} --steps {step_count}\n{run['advice']}\ncure: {run['cure']}"
        request.node.add_report_section("call", "run", description)
        command = resolve_defaults(user_command, summary)
        trace = record_trace(run_gdtui, command, step_count + get_lookahead(run))
        assert_columns_match(np.array([run["loss"]]), trace.losses[[run["steps"]]], "the JSON loss")
        if command.file:
            check_optimum(summary, command, trace.objective)
        check_advice(run, command, trace)
        check_verdict(run, command, trace)
        if "half-MSE" in run["advice"]:
            losses = record_trace(run_gdtui, replace(command, loss="half-mse"), HORIZON_STEPS).losses
            assert losses[-CONFIRMATION_STEPS:].mean() < losses[0]
        if run["cure"]:
            check_fix(run_gdtui, run_json, run, user_command, command, trace)

    return check


def get_lookahead(run):
    if run["verdict"] == "converged":
        return CONFIRMATION_STEPS
    if run["verdict"] == "descending" and 0 < (run["steps_to_go"] or 0) <= HORIZON_STEPS:
        return int(run["steps_to_go"]) + CONFIRMATION_STEPS
    return HORIZON_STEPS + CONFIRMATION_STEPS


def check_optimum(summary, command, objective):
    optimum, (run,) = summary["optimum"], summary["runs"]
    assert (optimum is None) == objective.is_separable
    assert objective.is_separable or "separable" not in run["advice"]
    if optimum is None:
        return
    (layer,) = optimum["layers"]
    weights = np.array(layer["weights"])
    minimizer = np.column_stack((weights * objective.scale, layer["biases"] + weights @ objective.shift)).ravel()
    assert objective.compute_normalized_errors(minimizer) < 0.1
    assert optimum["loss"] == pytest.approx(objective.min_loss, rel=1e-7)
    if command.decay or command.batch_size or command.optimizer in ADAPTIVE_OPTIMIZERS:
        assert run["lr_limit"] is None
    else:
        beta = command.beta
        numerator = {"gd": 2, "momentum": 2 * (1 + beta), "nesterov": 2 * (1 + beta) / (1 + 2 * beta)}
        assert run["lr_limit"] == pytest.approx(numerator[command.optimizer] / objective.compute_max_eigenvalue(), 1e-5)


def check_advice(run, command, trace):
    advice, step, objective = run["advice"], run["steps"], trace.objective
    assert not re.search(r"\de\+?\d+ (more )?steps|step [\d.]+e", advice), "a step count is in e-notation"
    loss_offset = 0 if command.file else 1  # a formula's loss may start near 0 without being near its minimum
    if trace.losses[step] > LOSS_INCREASE_FACTOR * abs(trace.losses[0]) + loss_offset:
        assert run["verdict"] != "descending" and "still gain" not in advice, "the loss is far above its initial value"
    if "as good as done" in advice and command.file:
        loss = np.median(trace.losses[step:][:CONFIRMATION_STEPS]) if command.batch_size else trace.losses[step]
        assert loss <= 1.1 * objective.min_loss, "the loss is not close to the minimum"
    elif "as good as done" in advice:
        assert trace.is_at_minimum(step, 1)
    if "overfitting" in advice:
        holdout_losses = objective.compute_holdout_losses(trace.points[: step + 1])
        assert holdout_losses[-1] > 1.03 * holdout_losses.min()
    assert not (command.hold_b and "b multiplies" in advice)


def check_verdict(run, command, trace):
    step, losses = run["steps"], trace.losses
    if run["verdict"] == "diverging":
        check_divergence(run, trace)
        return
    assert not trace.is_truncated and losses[step:].max() < 1e7 * (1 + abs(losses[0])), "it diverges"
    if run["verdict"] == "converged":
        assert trace.is_at_minimum(step, 1 if "thrown off" in run["advice"] else CONFIRMATION_STEPS)
    elif run["verdict"] == "stuck":
        early_losses, late_losses = losses[step:][:2000], losses[-2000:]
        assert late_losses.mean() >= early_losses.mean() - early_losses.std() - 1e-3 * (1 + abs(early_losses.mean())), (
            "the loss still decreases"
        )
    elif "levels off" in run["advice"]:
        assert losses[-1] <= losses[-CONFIRMATION_STEPS]
    elif run["verdict"] == "crawling" and command.file:
        errors = trace.objective.compute_normalized_errors(trace.points[step:])
        assert errors[HORIZON_STEPS - 10 :].max() > 1, "it converges within 10,000 steps"
    if floor_forecast := re.search(r"([\d,]+) steps to (the batches' noise floor|a level)", run["advice"]):
        assert parse_number(floor_forecast[1]) <= HORIZON_STEPS, "it needs over 10,000 steps, and is not called slow"
    if re.search(r"steps? to go|converges in", run["advice"]) and 0 < (run["steps_to_go"] or 0) <= HORIZON_STEPS:
        check_convergence_step(trace, command, step + int(run["steps_to_go"]))


def check_divergence(run, trace):
    advice, step, losses = run["advice"], run["steps"], trace.losses
    has_converged = not trace.is_truncated and trace.is_at_minimum(len(losses) - CONFIRMATION_STEPS, CONFIRMATION_STEPS)
    if "domain" in advice:
        assert not 0 < (run["steps_to_go"] or 0) <= HORIZON_STEPS or len(losses) == step + run["steps_to_go"]
        return
    if "falls for ever" in advice:
        assert not has_converged
        return
    is_increasing = (
        "still falling" in advice or losses[-2:].max() > losses[: max(1, len(losses) - CONFIRMATION_STEPS)].max()
    )
    assert trace.is_truncated or losses.max() > LOSS_INCREASE_FACTOR * abs(losses[0]) or is_increasing, (
        "the loss never diverges"
    )
    if onset_match := re.search(r"rises from about step ([\d,]+)", advice):
        stated_step = int(parse_number(onset_match[1]))
        if 1.1 * stated_step < len(losses):  # the advice rounds to two digits
            assert losses[: int(1.05 * stated_step) + 2][int(0.95 * stated_step) :].min() <= losses[step:].min()
    is_fit = hasattr(trace.objective, "compute_normalized_errors")
    if (
        has_converged
        and is_fit
        and trace.objective.compute_normalized_errors(trace.points[-CONFIRMATION_STEPS:]).max() <= 1
    ):
        assert run["steps_to_go"], "it converges within 10,000 steps, and the advice does not say when"
    if 0 < (run["steps_to_go"] or 0) <= HORIZON_STEPS:
        assert trace.is_at_minimum(step + int(run["steps_to_go"]), CONFIRMATION_STEPS)


def check_convergence_step(trace, command, step):
    assert trace.is_at_minimum(step, CONFIRMATION_STEPS), f"it has not converged at step {step}"
    if command.file and not command.batch_size and command.optimizer not in ADAPTIVE_OPTIMIZERS:
        errors = trace.objective.compute_normalized_errors(trace.points[step - 1 :][:CONFIRMATION_STEPS])
        assert errors[0] > 0.99 and errors[1:].max() < 1.01, f"it converges, but not at step {step}"


def check_fix(run_gdtui, run_json, run, user_command, command, trace):
    fix, advice = run["cure"], run["advice"]
    fixed_command = parse_command(fix["command"])
    assert fix["lr"] == fixed_command.lr
    assert (fix["standardize"], fix["precondition"]) == (bool(fixed_command.standardize), fixed_command.precondition)
    assert fix["steps"] <= MAX_FIX_STEPS
    fixed_trace = record_trace(run_gdtui, fixed_command, fix["steps"] + CONFIRMATION_STEPS)
    fixed_command = normalize_command(fixed_command)
    assert fixed_trace.is_at_minimum(fix["steps"], CONFIRMATION_STEPS), "the fix does not converge in the stated steps"
    if command.file:
        check_fixed_fit(run, command, trace, fixed_command, fixed_trace)
    elif "falls for ever" not in advice and "domain" not in advice:
        loss = max(run["loss"], trace.losses[run["steps"] :][:CONFIRMATION_STEPS].mean())
        assert np.median(fixed_trace.losses[-CONFIRMATION_STEPS:]) <= loss + 0.011 * abs(loss) + 0.002, (
            "the fix ends higher"
        )

    advised_command, stated_steps = apply_advice(user_command, advice)
    assert stated_steps == pytest.approx(fix["steps"], rel=0.05)
    advised_summary = run_json(f"{advised_command} --steps {fix['steps']}")
    assert advised_summary["runs"][0]["verdict"] == "converged", "the advised command has not converged"
    assert resolve_defaults(advised_command, advised_summary) == fixed_command, (
        "the advice and the fix's command differ"
    )


def check_fixed_fit(run, command, trace, fixed_command, fixed_trace):
    objective, fixed_objective = trace.objective, fixed_trace.objective
    if objective.is_separable:
        accuracy = objective.compute_accuracy(trace.points[run["steps"]])
        assert fixed_objective.compute_accuracy(fixed_trace.points[-1]) >= accuracy, "the fix lowers the accuracy"
        return
    assert fixed_command.l2 == command.l2
    assert fixed_objective.min_loss == pytest.approx(objective.min_loss, rel=1e-7), "the fix changes the optimum"
