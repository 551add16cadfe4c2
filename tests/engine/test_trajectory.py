"""Eviction of old states, and their replay from checkpoints."""

from dataclasses import replace

from gdtui.engine import trajectory as trajectory_module
from gdtui.engine.optimizers import Adam
from gdtui.engine.sampler import BatchSampler
from gdtui.engine.trainer import Trainer
from gdtui.engine.trajectory import Trajectory
from tests.models.reference import LossCase, create_model, generate_data

BRANCH_STEP, LAST_STEP = 1_234, 4_000


def create_branched_trajectory():
    model = create_model(*generate_data(LossCase(), row_count=40, feature_count=12))
    trainer = Trainer(model, 0.001, Adam(), sampler=BatchSampler(row_count=40, batch_size=9, seed=0))
    trajectory = Trajectory(trainer, trainer.create_initial_state((0.0,) * 13))
    trajectory.extend_to(10)
    trajectory.branch(2, replace(trainer, learning_rate=0.003))
    trajectory.extend_to(3_000)
    trajectory.branch(BRANCH_STEP, Trainer(model, 0.002, Adam()))
    trajectory.extend_to(LAST_STEP)
    return trajectory


def test_evicted_states_are_replayed_exactly(monkeypatch):
    fully_stored = create_branched_trajectory()
    monkeypatch.setattr(trajectory_module, "STORED_BYTES", 0)
    monkeypatch.setattr(trajectory_module, "MIN_STORED_STEPS", 600)
    partly_stored = create_branched_trajectory()
    assert fully_stored.first_stored_step == 0
    assert partly_stored.first_stored_step > 2_000
    assert (partly_stored.get_parameters(0, LAST_STEP) == fully_stored.get_parameters(0, LAST_STEP)).all()
    assert partly_stored.get_state(BRANCH_STEP + 1) == fully_stored.get_state(BRANCH_STEP + 1)


def test_replay_runs_in_chunks_and_then_needs_no_step(monkeypatch):
    expected = create_branched_trajectory().get_parameters(0, LAST_STEP)
    monkeypatch.setattr(trajectory_module, "STORED_BYTES", 0)
    monkeypatch.setattr(trajectory_module, "MIN_STORED_STEPS", 600)
    trajectory, step_counts, run_steps = create_branched_trajectory(), [], Trainer.run_steps
    monkeypatch.setattr(Trainer, "count_steps_within", lambda *_: 40)
    monkeypatch.setattr(Trainer, "run_steps", lambda *args: step_counts.append(args[-1]) or run_steps(*args))
    for step in (BRANCH_STEP, 1_490, 700, 1_990, 2_200):
        while not trajectory.replay_toward(step):
            pass
        assert 0 < max(step_counts) <= 40
        step_counts.clear()
        assert (trajectory.get_parameters(step - 30, step + 30) == expected[step - 30 : step + 31]).all()
        assert (trajectory.get_parameters(0, 499) == expected[:500]).all()
        assert not step_counts
