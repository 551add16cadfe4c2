import pytest

from gdtui.simulation.playback import Playback
from tests.harness import create_simulation


def test_wait_lasts_until_the_next_step_is_due():
    playback = Playback(create_simulation(), speed=10)
    playback.play(0.0)
    playback.run_due_steps(0.04)
    assert playback.get_wait_seconds(0.04) == pytest.approx(0.06)
