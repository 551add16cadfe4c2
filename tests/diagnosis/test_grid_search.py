import numpy as np
import pytest

from gdtui.diagnosis.grid_search import find_lowest_minimum
from tests.harness import create_simulation


def test_minimum_is_found_despite_a_large_constant_term():
    minimum = find_lowest_minimum(create_simulation("--cost '(w^2-1)^2 + 0.3w + 1000'").objective, (1.5,))
    assert minimum.parameters[0] == pytest.approx(min(np.roots([4, 0, -4, 0.3])), abs=1e-4)


def test_lower_minimum_uses_the_current_value_of_a_frozen_bias():
    simulation = create_simulation("--cost '(w^2-1)^2 + 0.3w*b + 0.3(b-1)^2' --start 1.2,-0.5 --lr 0.05")
    simulation.seek(300)
    simulation.toggle_hold_b()
    simulation.seek(900)
    assert simulation.run.diagnosis.lower_minimum[1] == simulation.run.parameters[1] > 0
