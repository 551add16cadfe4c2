"""A cache for a quantity that is computed from a run's parameters at some of its steps."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from gdtui.engine.vectors import Array, Indices
from gdtui.simulation.downsampling import get_sampled_steps
from gdtui.simulation.run_view import ParameterRunView

MAX_CACHED_STEPS = 5_000


class StepCache:
    def __init__(self) -> None:
        self._values: WeakKeyDictionary[ParameterRunView, tuple[int, dict[int, float]]] = WeakKeyDictionary()

    def get_values(self, run: ParameterRunView, steps: Indices, compute_values: Callable[[Array], Array]) -> Array:
        """Return the value at each of `steps`. `compute_values` takes a row of parameters for each missing one."""
        revision, values = self._values.get(run, (-1, {}))
        if revision != run.revision or len(values) > MAX_CACHED_STEPS:
            values = {}
            self._values[run] = run.revision, values
        if missing_steps := [step for step in steps.tolist() if step not in values]:
            with np.errstate(all="ignore"):
                new_values = compute_values(run.get_parameters_at(np.array(missing_steps)))
            values.update(zip(missing_steps, np.nan_to_num(new_values, nan=np.finfo(float).max).tolist(), strict=True))
        return np.array([values[step] for step in steps.tolist()])


def select_curve_steps(run: ParameterRunView, last_step: int) -> Indices:
    """Return log-spaced steps that end at `last_step`, and whose parameters need no replay."""
    return np.unique(np.append(run.snap_to_checkpoints(get_sampled_steps(last_step)), last_step))
