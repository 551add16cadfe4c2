"""The update rules, against an independent implementation and published values."""

import numpy as np
import pytest

from gdtui.engine.optimizers import OPTIMIZERS
from tests.engine import oracle
from tests.harness import create_simulation

ILL_CONDITIONED_FLAGS = "--cost 0.1w^2+2b^2 --start -5,-2 --steps 20"


@pytest.mark.parametrize("flags", ["", "--decay 0.05", "--batch-size 7 --seed 3"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_update_rule_matches_oracle(name, flags):
    simulation = create_simulation(f"--optimizer {name} --lr 0.003 --beta 0.8 --beta2 0.95 --start 2,-1 {flags}")
    dataset, trainer = simulation.initial_experiment.source.dataset, simulation.run.trainer

    def compute_gradient(parameters, step):
        row_indices = trainer.sampler.get_row_indices(step) if trainer.sampler else slice(None)
        return oracle.compute_gradient(dataset.x[row_indices], dataset.y[row_indices], *parameters)

    simulation.seek(150)
    expected = oracle.compute_final_parameters(compute_gradient, (2, -1), 0.003, 150, name, 0.8, 0.95, trainer.decay)
    assert simulation.run.parameters == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("flags", "expected_w", "expected_b"),
    [  # from Dive into Deep Learning, chapter 12
        ("--cost w^2 --start 10 --steps 10 --lr 0.2", 0.060466, None),
        ("--cost w^2 --start 10 --steps 10 --lr 0.05", 3.486784, None),
        ("--cost w^2 --start 10 --steps 10 --lr 1.1", 61.917364, None),
        (f"{ILL_CONDITIONED_FLAGS} --lr 0.4", -0.943467, -0.000073),
        (f"{ILL_CONDITIONED_FLAGS} --lr 0.6 --optimizer momentum --beta 0.5", 0.007188, 0.002553),
        (f"{ILL_CONDITIONED_FLAGS} --lr 0.4 --optimizer adagrad", -2.382563, -0.158591),
    ],
)
def test_final_parameters_match_published_values(run_json, flags, expected_w, expected_b):
    run = run_json(flags)["runs"][0]
    assert (run["w"], run["b"]) == pytest.approx((expected_w, expected_b), abs=1e-6)


@pytest.mark.parametrize("name", ["gd", "momentum", "nesterov"])
def test_stability_limit_separates_convergence_from_divergence(name):
    stability_limit = create_simulation(f"--optimizer {name}").run.diagnosis.stability_limit
    stable = create_simulation(f"--optimizer {name} --lr {0.99 * stability_limit}")
    unstable = create_simulation(f"--optimizer {name} --lr {1.01 * stability_limit}")
    stable.seek(5000)
    unstable.seek(5000)
    assert stable.run.diagnosis.verdict == "converged"
    assert unstable.run.loss > 1e20


@pytest.mark.parametrize("y_scale", [1e-3, 1, 1e6])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_automatic_learning_rate_converges_at_any_scale_of_y(run_json, write_table, name, y_scale):
    x = np.arange(1990.0, 2020.0)
    filename = write_table(x, y_scale * (x - 1980 + np.sin(x)))
    report = run_json(f"{filename} --optimizer {name} --steps 1000")
    assert report["runs"][0]["w"] == pytest.approx(report["optimum"]["w"], rel=0.05)


@pytest.mark.parametrize("optimizer_class", OPTIMIZERS.values())
def test_vectorized_update_matches_scalar_updates(optimizer_class):
    optimizer = optimizer_class()
    parameters, gradient = np.array([1.0, -2]), np.array([0.3, -5])
    state = (np.array([0.2, 0.7]),) * len(optimizer.state_names)
    updated_parameters, _ = optimizer.update(parameters, gradient, state, 0.1, 3)
    for index in range(2):
        scalar_state = tuple(values[index] for values in state)
        expected, _ = optimizer.update(parameters[index], gradient[index], scalar_state, 0.1, 3)
        assert updated_parameters[index] == pytest.approx(expected)
