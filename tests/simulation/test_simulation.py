import shlex

import pytest

from gdtui.config import command
from gdtui.config.frontend_settings import MAX_STEPS
from gdtui.errors import UserError
from gdtui.messages.verdict import describe_termination
from tests.harness import create_experiment, create_simulation


def test_presets_match_known_values():
    line, houses = create_simulation(), create_simulation("--preset houses")
    line.seek(1), houses.seek(1)
    assert (*line.run.parameters, line.run.loss) == pytest.approx((1.02797, 0.170966, 10.5711), rel=1e-5)
    assert (*houses.run.parameters, houses.run.diagnosis.stability_limit) == pytest.approx((6.5, 4, 0.583592), rel=1e-6)
    assert create_simulation("--preset parabola --lr 2 --loss half-mse").run.next_state.parameters[0] == 12


@pytest.mark.parametrize("arguments", ["", "--optimizer adam --batch-size 8", "--preset hills --optimizer nesterov"])
def test_rewinding_and_branching_restore_exact_state(arguments):
    reference, edited = create_simulation(arguments), create_simulation(arguments)
    reference.seek(60)
    learning_rate = edited.run.trainer.learning_rate
    edited.seek(40), edited.set_learning_rate(learning_rate / 2), edited.seek(90), edited.seek(25)
    assert edited.run.trainer.learning_rate == learning_rate
    edited.set_learning_rate(learning_rate * 2), edited.set_learning_rate(learning_rate), edited.seek(60)
    assert edited.run.state == reference.run.state
    assert edited.previous_curves[-1].steps[[0, -1]].tolist() == [25, 90]


def test_seeking_forward_replays_edits():
    simulation = create_simulation()
    (
        simulation.seek(5),
        simulation.set_learning_rate(0.05),
        simulation.seek(9),
        simulation.toggle_hold_b(),
        simulation.seek(12),
    )
    final_state = simulation.run.state
    simulation.seek(2)
    assert (simulation.run.diagnosis.verdict, simulation.run.trainer.frozen_indices) == ("descending", set())
    simulation.seek(12)
    assert (simulation.run.state, simulation.run.diagnosis.verdict, simulation.previous_curves) == (
        final_state,
        "diverging",
        [],
    )
    assert final_state.parameters[1] == simulation.run.trajectory.get_state(9).parameters[1]


def test_restart_keeps_hyperparameters_and_previous_curve():
    simulation = create_simulation()
    simulation.seek(5), simulation.set_learning_rate(0.02), simulation.seek(30), simulation.restart()
    assert (simulation.step, simulation.run.trainer.learning_rate, simulation.previous_curves[-1].steps[-1]) == (
        0,
        0.02,
        30,
    )


def test_invalid_start_leaves_simulation_unchanged():
    simulation = create_simulation("--cost log(w)+w^2 --lr 0.001")
    simulation.seek(3)
    with pytest.raises(UserError, match="undefined"):
        simulation.set_start((-1.0,))
    assert simulation.step == 3


def test_run_stops_at_max_steps():
    simulation = create_simulation("--lr 1e-9")
    simulation.seek(2 * MAX_STEPS)
    assert (simulation.step, simulation.advance(1)) == (MAX_STEPS, False)
    assert "1,000,000" in describe_termination(simulation.run)


def test_overflow_of_one_run_does_not_stop_race():
    simulation = create_simulation("--lr 1,0.01")
    while simulation.advance(100):
        pass
    assert [run.step for run in simulation.runs] == [83, 2655]


def test_frozen_bias_is_constant_in_original_units():
    simulation = create_simulation("--preset years --standardize --hold-b --start 0,5")
    simulation.seek(200)
    assert (simulation.run.original_parameters[1], simulation.run.diagnosis.verdict) == (5, "converged")


@pytest.mark.parametrize(
    "arguments",
    [
        "--preset houses --loss mse --hold-b --start random",
        "--optimizer gd,adam --beta 0.5 --beta2 0.9 --batch-size 9 --seed 4 --decay 0.01",
        "--cost '-w^2 + w^4 + b^2' --start -1,2",
        "--preset rates --optimizer momentum",
        "\"it's a $file.csv\" --x 'a b' --y 1",
    ],
)
def test_formatted_arguments_recreate_run(write_table, arguments):
    write_table([1, 5, 2], [2001, 2002, 2004], header="c,a b", name="it's a $file.csv")
    original = create_simulation(arguments)
    recreated = create_simulation(shlex.join(command.format_arguments(original.experiment)))
    original.seek(20), recreated.seek(20)
    assert [run.state for run in recreated.runs] == [run.state for run in original.runs]


def test_random_start_depends_on_seed():
    starts = [create_experiment(f"--start random --seed {seed}").config.start for seed in (1, 1, 2)]
    assert starts[0] == starts[1] != starts[2]


def test_branch_invalidates_cached_next_state():
    simulation = create_simulation("--preset parabola")
    assert simulation.run.next_parameters == pytest.approx((-3.2,))
    simulation.set_learning_rate(0.25)
    assert simulation.run.next_parameters == (-2,)


def test_remove_run_keeps_other_runs():
    simulation = create_simulation("--lr 0.001,0.002,0.003")
    simulation.seek(4)
    simulation.selected_index = 1
    simulation.remove_run()
    assert [(run.trainer.learning_rate, run.step) for run in simulation.runs] == [(0.001, 4), (0.003, 4)]
    simulation.remove_run()
    assert simulation.run.trainer.learning_rate == 0.001
    with pytest.raises(UserError, match="only run"):
        simulation.remove_run()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("--cost (w-1)^2+(b-2)^2 --start 4,0", (-2, 4)), ("--cost cosh(w-1) --start 3", (-1,))],
)
def test_mirror_start_reflects_through_minimizer(arguments, expected):
    simulation = create_simulation(arguments)
    simulation.mirror_start()
    assert simulation.run.parameters == pytest.approx(expected)
