import math
from dataclasses import astuple

import numpy as np
import pytest

from gdtui.diagnosis.dynamics.divergence import find_divergence


@pytest.mark.parametrize(
    ("losses", "expected_steps"),
    [
        ([5, 3, 2, 1e9, 1e20, 1e10, 4], (102, 104, 105)),
        ([5, 3, 2, 1e9, 1e30, 1e10], (102, 104, math.inf)),
        ([5, 2, 1e9], (101, math.inf, math.inf)),
    ],
)
def test_onset_peak_and_last_step_are_offset_by_the_first_step(losses, expected_steps):
    assert astuple(find_divergence(100, np.array(losses, float), 1e6)) == expected_steps
