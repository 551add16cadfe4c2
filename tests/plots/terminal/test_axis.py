import random

import numpy as np
import pytest

from gdtui.plots.terminal.axis import Axis, compute_ticks
from tests.plots.pane_reader import parse_tick_label


@pytest.mark.parametrize("seed", range(40))
def test_ticks_are_evenly_spaced_and_aligned_to_cells(seed):
    rng = random.Random(seed)
    low, cell_count = rng.uniform(-1, 1) * 10 ** rng.randint(-5, 5), rng.randint(5, 110)
    requested = Axis(low, low + 10 ** rng.uniform(-4, 6))
    axis, ticks = compute_ticks(requested, cell_count, 2)
    positions = np.array([(parse_tick_label(label) - axis.low) / axis.span * (cell_count - 1) for _, label in ticks])
    assert len(ticks) > 1 and positions == pytest.approx(np.round(positions), abs=1e-3)
    assert len(set(np.diff(np.round(positions)))) == 1
    padded = axis.widen(1 + 1.01 / (cell_count - 1))
    assert padded.contains(requested.low) and padded.contains(requested.high)


@pytest.mark.parametrize("seed", range(60))
def test_logarithmic_ticks_are_round_and_true(seed):
    rng = random.Random(seed)
    low, span, cell_count = rng.uniform(-12, 12), 10 ** rng.uniform(-3, 2), rng.randint(7, 60)
    anchor = rng.choice([None, low + span / 7])
    axis, ticks = compute_ticks(Axis(low, low + span, is_logarithmic=True, anchor=anchor), cell_count, 2)
    coordinates, values = np.array([(coordinate, parse_tick_label(label)) for coordinate, label in ticks]).T
    assert len(ticks) > 1 and np.log10(values) == pytest.approx(coordinates, abs=1e-9)
    cells = np.round((coordinates - axis.low) / axis.span * (cell_count - 1))
    assert cells[0] >= 0 and cells[-1] < cell_count and np.diff(cells).min() >= 1
    # No value has a digit below the leading digit of the smallest interval.
    unit = 10 ** np.floor(np.log10(min(values[0], np.diff(values).min())) + 1e-6)
    assert values / unit == pytest.approx(np.round(values / unit))
