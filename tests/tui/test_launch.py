"""The lines that are printed after the app exits."""

from gdtui.messages.verdict import format_verdict
from gdtui.tui import launch
from tests.harness import create_simulation

DIVERGING_ARGUMENTS = "--preset rosenbrock --lr 0.1"


def test_closing_lines_have_the_verdict_and_the_fix(monkeypatch):
    monkeypatch.setattr(launch, "CLOSING_TIMEOUT_SECONDS", 600)
    simulation, reference = create_simulation(DIVERGING_ARGUMENTS), create_simulation(DIVERGING_ARGUMENTS)
    simulation.timeout.reset_timeout(0)  # as the last frame may leave it
    state, verdict = launch.format_closing_lines(simulation)
    assert reference.run.fix
    assert state.startswith("After 0 steps: ")
    assert verdict == format_verdict(reference.run, reference.initial_experiment)


def test_closing_lines_omit_an_unfinished_fix(monkeypatch):
    monkeypatch.setattr(launch, "CLOSING_TIMEOUT_SECONDS", 0)
    simulation, reference = create_simulation(DIVERGING_ARGUMENTS), create_simulation(DIVERGING_ARGUMENTS)
    assert simulation.run.diagnosis.verdict
    _, verdict = launch.format_closing_lines(simulation)
    assert simulation.run.fix_search_result is None
    assert verdict.startswith("Diverging: ")
    assert format_verdict(reference.run, reference.initial_experiment).startswith(verdict.removesuffix(".") + "; ")


def test_closing_lines_omit_an_unfinished_verdict(monkeypatch):
    monkeypatch.setattr(launch, "CLOSING_TIMEOUT_SECONDS", 0)
    (state,) = launch.format_closing_lines(create_simulation("--preset classes --batch-size 8"))
    assert state.startswith("After 0 steps: ")
