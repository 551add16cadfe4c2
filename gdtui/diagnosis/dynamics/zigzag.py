"""Detects updates that reverse the previous one."""

import numpy as np

from gdtui.engine.objective import Geometry
from gdtui.engine.trajectory import Trajectory

MIN_VISIBLE_OVERSHOOT = 0.05  # as a fraction of the remaining error
SHORT_WINDOW_STEPS = 3  # enough to cover both phases of an oscillation


def is_zigzagging(trajectory: Trajectory, step: int) -> bool:
    """Return True if each of the updates after `step` visibly reverses the previous one."""
    trainer = trajectory.trainer  # on a nonsmooth loss, steps reverse at every rate
    is_noisy = trainer.sampler or trainer.objective.geometry is Geometry.NONSMOOTH
    if is_noisy or step + SHORT_WINDOW_STEPS > trajectory.last_step:
        return False
    with np.errstate(all="ignore"):
        updates = np.diff(trajectory.get_parameters(step, step + SHORT_WINDOW_STEPS), axis=0)
        earlier, later = updates[:-1], updates[1:]
        projections = (later * earlier).sum(axis=1) / (earlier * earlier).sum(axis=1)
    return bool((projections < -MIN_VISIBLE_OVERSHOOT).all())
