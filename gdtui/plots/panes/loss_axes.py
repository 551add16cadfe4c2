"""The axes of the loss pane, which change rarely and in jumps."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.plots.terminal.axis import Axis, round_up

MIN_STEP_RANGE = 10
MIN_LOG_STEP_RANGE = 100
EARLY_STEP_FRACTION = 1 / 30  # of the step axis: about one column at 80×24
MIN_EARLY_FALL_FRACTION = 0.4
MAX_LINEAR_LOSS_RATIO = 100  # between the positive losses of a run that reaches 0, for which a linear axis suffices


def round_step_range(max_step: float) -> int:
    """Round `max_step` up to 1 or 3 times a power of ten, and to at least MIN_STEP_RANGE."""
    power: int = 10 ** math.floor(math.log10(max(max_step, MIN_STEP_RANGE)))
    return next(mantissa * power for mantissa in (1, 3, 10) if mantissa * power >= max_step)


def create_step_axis(step_range: int, is_logarithmic: bool) -> Axis:
    if not is_logarithmic:
        return Axis(0, step_range, has_integer_ticks=True, name="step")
    return Axis(0, math.log10(step_range), True, has_integer_ticks=True, name="step (log)", has_zero_break=True)


def round_epoch_range(max_epoch: float) -> int:
    """Round `max_epoch` up as `round_step_range` does, but to as little as 1."""
    return round_step_range(max_epoch * MIN_STEP_RANGE) // MIN_STEP_RANGE


def create_epoch_axis(epoch_range: int, is_logarithmic: bool, steps_per_epoch: int) -> Axis:
    """A logarithmic axis begins before the first step of a run with `steps_per_epoch`."""
    if not is_logarithmic:
        return Axis(0, epoch_range, has_integer_ticks=True, name="epoch")
    return create_step_axis(epoch_range, True)._replace(low=-math.ceil(math.log10(steps_per_epoch)), name="epoch (log)")


def is_fall_hidden(loss_series: Sequence[Array], step_range: int, use_log_loss: bool) -> bool:
    """Return True if a linear step axis would put much of the fall of any of `loss_series` into one column."""
    early_step = int(step_range * EARLY_STEP_FRACTION)
    # For each series: the initial loss, the lowest early loss and the lowest loss.
    levels = np.array([(losses[0], losses[: early_step + 1].min(), losses.min()) for losses in loss_series])
    if use_log_loss and levels.min() >= 0 and levels.max() > 0:
        levels = np.log10(levels, out=np.full_like(levels, math.log10(levels[levels > 0].min()) - 1), where=levels > 0)
    early_fall = (levels[:, 0] - levels[:, 1]).max()
    return bool(early_fall > MIN_EARLY_FALL_FRACTION * np.ptp(levels))


@lru_cache(maxsize=8)
def compute_bucket_starts(step_range: int, is_logarithmic: bool, width: int) -> tuple[int, ...]:
    """Return the first steps of about `width` buckets of equal width on screen. Step 0 has its own bucket."""
    starts = np.geomspace(1, step_range + 1, width) if is_logarithmic else np.linspace(1, step_range + 1, width)
    return 0, *sorted(set(starts.round().astype(int).tolist()))


def compute_loss_axis(
    losses: Array, initial_loss: float, min_loss: float | None, use_log_axis: bool, needs_headroom: bool
) -> Axis:
    """Return an axis that contains `losses` and extends toward `min_loss`, if that is known.

    With `needs_headroom`, it extends upward too, so that a diverging run is seen to leave.
    """
    low, high = float(losses.min()), float(losses.max())
    lower_bound = low if min_loss is None else min(low, min_loss)
    has_zero = low == 0
    min_positive_loss = float(losses[losses > 0].min(initial=high)) if has_zero else low
    is_linear_sufficient = has_zero and high <= MAX_LINEAR_LOSS_RATIO * min_positive_loss
    if not use_log_axis or lower_bound < 0 or is_linear_sufficient:
        is_far_from_zero = min_loss is not None and lower_bound > high / 2
        upper_bound = high + (high - low) / 2 if needs_headroom else high
        axis = _create_linear_axis(lower_bound if is_far_from_zero else min(lower_bound, 0), upper_bound)
        return axis._replace(name="loss", anchor=min_loss)
    low = min_positive_loss
    if min_loss is not None and not has_zero:
        # A distant or zero min_loss is approached in stages of three decades from the initial loss.
        reference_loss = initial_loss if initial_loss > 0 else high
        decades = 3 * math.ceil((math.log10(reference_loss) - math.log10(low) + 0.5) / 3)
        low = min(low, max(min_loss, 10.0 ** (math.log10(reference_loss) - decades)) or low)
    axis = _create_log_axis(low, min(high * 30, 1e308) if needs_headroom else high)
    anchor = math.log10(min_loss) if min_loss else None
    return axis._replace(name="loss", has_zero_break=has_zero, anchor=anchor)


def _create_log_axis(low: float, high: float) -> Axis:
    """Round `low` and `high` outward, more coarsely as the range grows, so that the axis rarely changes."""
    log_low, log_high = math.log10(low), math.log10(high)
    if log_high - log_low < 1 and -300 < log_low < 300:
        return Axis(-math.log10(round_up(1.01 / low)), math.log10(round_up(high * 1.01)), is_logarithmic=True)
    interval = max(1, round_up((log_high - log_low) / 8 + 1e-9))
    lower_bound = math.floor(log_low / interval) * interval
    upper_bound = math.ceil(log_high / interval) * interval
    if interval == 1:  # drop the empty part of an outer decade that is mostly empty
        lower_bound += 0.6 if log_low % 1 > 0.7 else 0.3 if log_low % 1 > 0.4 else 0
        upper_bound -= 0.6 if 0 < log_high % 1 < 0.3 else 0
    upper_bound = max(upper_bound, lower_bound + 1)
    return Axis(min(max(lower_bound, -324), 307), upper_bound, is_logarithmic=True)


def _create_linear_axis(low: float, high: float) -> Axis:
    unrounded = Axis.from_range(low, high)
    interval = round_up(unrounded.span / 4)
    return Axis.from_range(
        math.floor(unrounded.low / interval) * interval, math.ceil(unrounded.high / interval) * interval
    )
