import pytest

from gdtui.simulation.playback import Playback
from tests.harness import create_simulation


def run_playback(simulation, speed, frame_seconds, max_seconds):
    """Play on a simulated clock, and return the elapsed seconds."""
    playback, now = Playback(simulation, speed), 0.0
    playback.play(now)
    while playback.is_playing and now < max_seconds:
        now += frame_seconds
        playback.run_due_steps(now)
    return now


@pytest.mark.parametrize("frame_seconds", [1 / 64, 0.5])
def test_speed_is_independent_of_frame_rate(frame_seconds):
    simulation = create_simulation()
    run_playback(simulation, 30, frame_seconds, 4)
    assert simulation.step == pytest.approx(121, abs=1)


def test_default_run_starts_slowly_and_ends_in_about_twenty_seconds():
    partial, complete = create_simulation(), create_simulation()
    run_playback(partial, None, 0.025, 3)
    assert partial.step <= 10
    assert 17 < run_playback(complete, None, 0.025, 60) < 23
    assert complete.step == 2655
