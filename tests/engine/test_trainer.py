"""The training loop with frozen parameters, decay and mini-batches."""

import numpy as np
import pytest

from gdtui.engine.optimizers import OPTIMIZERS
from gdtui.engine.sampler import BatchSampler
from gdtui.engine.trainer import MAX_SCALAR_PARAMETERS, Trainer
from tests.engine import oracle
from tests.harness import create_simulation
from tests.models.reference import LOSS_CASES, LossCase, compute_expected_gradient, create_model, generate_data


@pytest.mark.parametrize("optimizer_name", OPTIMIZERS)
@pytest.mark.parametrize("feature_count", [3, MAX_SCALAR_PARAMETERS + 4], ids=["scalar", "vectorized"])
@pytest.mark.parametrize("case", [LossCase("mse", l2=1.0), LossCase("log")], ids=str)
def test_steps_with_frozen_bias_and_decay_match_oracle(optimizer_name, feature_count, case):
    x, y = generate_data(case, 40, feature_count)
    start, frozen_indices = (0.1,) * (feature_count + 1), frozenset({feature_count})
    trainer = Trainer(create_model(x, y, case), 0.01, OPTIMIZERS[optimizer_name](), frozen_indices, decay=0.1)
    trainable_mask = np.append(np.ones(feature_count), 0)

    def compute_gradient(parameters, _step):
        return compute_expected_gradient(x, y, case, parameters) * trainable_mask

    expected = oracle.compute_trajectory(compute_gradient, start, 0.01, 30, optimizer_name, decay=0.1)
    state_rows = trainer.run_steps(trainer.create_initial_state(start), 30)
    assert state_rows[:, : len(start)] == pytest.approx(expected[1:], rel=1e-9)


@pytest.mark.parametrize("case", [case for case in LOSS_CASES if not case.l2], ids=str)
def test_step_gradient_uses_only_the_batch_rows(case):
    x, y = generate_data(case)
    sampler, parameters = BatchSampler(row_count=40, batch_size=7, seed=1), np.array([0.1, -0.2, 0.3, 0.4])
    trainer = Trainer(create_model(x, y, case), 0.01, sampler=sampler)
    row_indices = sampler.get_row_indices(0)
    gradient = trainer.compute_step_gradient(trainer.create_initial_state(tuple(parameters)))
    assert gradient == pytest.approx(compute_expected_gradient(x[row_indices], y[row_indices], case, parameters))


@pytest.mark.parametrize("flags", ["--optimizer adam", "--optimizer rmsprop", "--batch-size 1", "--decay 0.1"])
def test_adaptive_stochastic_and_decaying_runs_have_no_stability_limit(flags):
    assert create_simulation(flags).run.diagnosis.stability_limit is None
