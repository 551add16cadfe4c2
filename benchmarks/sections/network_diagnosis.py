"""How often a network's diagnosis names a planted fault, raises a false alarm, and gives a cure that works.

The ground truth is the planted fault and the generator's noiseless targets, and never gdtui's own criteria.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from benchmarks.network_datasets import DEVELOPMENT_GENERATORS, EVALUATION_GENERATORS
from gdtui.config.resolution import resolve_experiment
from gdtui.config.sources import ProblemSource
from gdtui.data.dataset import Dataset, Variable
from gdtui.simulation.simulation import Simulation
from gdtui.simulation.stopping import run_until_stop_criterion

SCORED_STEP, FALSE_ALARM_STEPS = 3_000, (0, 10, 100, 1_000, 3_000)
MAX_FAILED_SCORE, MIN_LEARNED_SCORE = 0.75, 0.9
HEALTHY_RUNS_PER_SEED = 6
FAULTS = (
    "symmetric-init",
    "dead-units",
    "saturated-units",
    "vanishing-gradient",
    "exploding-gradient",
    "unscaled-inputs",
    "linear-activation",
    "too-few-units",
)


class CaseResult(NamedTuple):
    score: float  # at SCORED_STEP
    causes: set[str]  # at the end of `gdtui run`; with no planted fault, also at FALSE_ALARM_STEPS
    is_cured: bool
    has_overflowed: bool


def choose_options(rng, fault):
    """Return reasonable random settings, changed to plant `fault` unless that is None."""

    def choose(*values):
        return values[rng.integers(len(values))]

    options = {
        "hidden": choose((8,), (16,), (8, 8), (12, 6), (8, 8, 8)),
        "activation": choose("tanh", "tanh", "relu", "relu", "sigmoid"),
        "optimizer": (choose("gd", "gd", "gd", "momentum", "nesterov", "adam", "rmsprop", "adagrad"),),
        "batch_size": choose(None, None, 16, 50),
        "seed": int(rng.integers(1_000)),
    }
    gd = {"optimizer": ("gd",)}
    return (
        options
        | {
            None: {},
            "symmetric-init": {"init": "zeros"},
            "dead-units": gd | {"activation": "relu", "lr": (choose(10.0, 20.0, 50.0),)},
            "saturated-units": {"activation": choose("tanh", "sigmoid"), "init": choose(20.0, 50.0, 100.0)},
            "vanishing-gradient": gd | {"activation": "sigmoid", "hidden": (choose(4, 6, 8),) * choose(6, 7, 8)},
            "exploding-gradient": gd
            | {"activation": "relu", "hidden": (8,) * 5, "init": choose(3.0, 10.0), "lr": (0.1,)},
            "unscaled-inputs": gd | {"lr": (choose(0.01, 0.1),)},
            "linear-activation": {"activation": "linear"},
            "too-few-units": {"activation": choose("tanh", "sigmoid"), "hidden": (1,)},
        }[fault]
    )


def compute_score(data, run):
    """Return the run's gain over a constant in accuracy or squared error, relative to the noiseless targets' gain."""
    network = run.objective
    features = network.training_data.features
    if data.is_classification:
        predictions = network.predict_classes(run.parameters, features)
        constant = np.bincount(data.targets.astype(int)).argmax()
        errors = [np.mean(values != data.targets) for values in (predictions, constant, data.noiseless_targets)]
    else:
        candidates = network.predict(run.parameters, features), data.targets.mean(), data.noiseless_targets
        with np.errstate(all="ignore"):
            errors = [np.mean(np.square(values - data.targets)) for values in candidates]
    return (errors[1] - errors[0]) / (errors[1] - errors[2])


def run_to_end(experiment):
    simulation = Simulation(experiment)
    run_until_stop_criterion(simulation.run, lambda _: None)
    return simulation


def run_case(data, options, fault):
    inputs = data.inputs * 1_000 + 3_000 if fault == "unscaled-inputs" else data.inputs
    variables = tuple(Variable(f"x{index}") for index in range(len(inputs)))
    source = ProblemSource("generated", {}, Dataset(inputs, data.targets, variables, Variable("y")))
    options = options | {"loss": "log" if data.is_classification else "mse"}
    simulation = run_to_end(resolve_experiment(options, source=source))
    run, is_cured = simulation.run, False
    causes = set(run.diagnosis.causes)
    if fault and (fixed_experiment := simulation.get_fixed_experiment(0)):
        cured_run = run_to_end(fixed_experiment).run
        is_cured = not cured_run.diagnosis.causes and compute_score(data, cured_run) >= MIN_LEARNED_SCORE
    for step in () if fault else FALSE_ALARM_STEPS:
        run.seek(step)
        causes.update(run.diagnosis.causes)
    run.seek(SCORED_STEP)
    return CaseResult(compute_score(data, run), causes, is_cured, run.termination_reason is not None)


def iterate_cases(generators, seeds):
    """Yield the generator's name, the planted fault or None, the options and the result of each case."""
    for index, generate in enumerate(generators):
        for seed in seeds:
            rng = np.random.default_rng([index, seed, len(generate.__name__)])
            data = generate(rng)
            for fault in (*FAULTS, *[None] * HEALTHY_RUNS_PER_SEED):
                options = choose_options(rng, fault)
                yield generate.__name__, fault, options, run_case(data, options, fault)


def summarize_cases(cases):
    """A planted fault counts only if the run fails, and a run with none is healthy only if it learns."""
    counts = defaultdict(Counter)
    for _, fault, _, result in cases:
        if fault == "dead-units" and result.has_overflowed:  # that is the other outcome of a rate far too high
            fault = "exploding-gradient"
        is_counted = result.score < MAX_FAILED_SCORE if fault else result.score >= MIN_LEARNED_SCORE
        is_named = fault in result.causes if fault else bool(result.causes)
        for label in (fault, "all faults") if fault else ("healthy",):
            counts[label].update(runs=1, counted=int(is_counted))
            if is_counted:
                counts[label].update(named=int(is_named), cured=int(result.is_cured))
    yield "planted", "runs", "failed (healthy: learned)", "cause named (healthy: false alarm)", "cure works"
    for label in (*FAULTS, "all faults", "healthy"):
        count = counts[label]
        named, cured = (f"{count[key]} ({count[key] / max(count['counted'], 1):.1%})" for key in ("named", "cured"))
        yield label, count["runs"], count["counted"], named, "" if label == "healthy" else cured


def measure_diagnosis(_inputs):
    return summarize_cases(iterate_cases(EVALUATION_GENERATORS, range(2)))


def measure_development_diagnosis(_inputs):
    return summarize_cases(iterate_cases(DEVELOPMENT_GENERATORS, range(2)))
