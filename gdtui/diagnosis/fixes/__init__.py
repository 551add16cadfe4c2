"""The search for the smallest change that makes a failing run converge."""

from dataclasses import dataclass

from gdtui.diagnosis.fixes.validation import Fix


@dataclass(frozen=True)
class FixSearchResult:
    fix: Fix | None = None
    has_minimum_downhill: bool = True  # whether a monotone descent from the start reaches a minimum
    half_rate_steps: float | None = None  # the steps to convergence at half the learning rate, if that converges
