"""The diagnosis of a step: one of six verdicts, its cause, and the supporting values."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from gdtui.diagnosis.limit_points import LimitPoint
from gdtui.engine.vectors import Parameters

MIN_GAIN_OVER_CONSTANT = 0.01


class Verdict(StrEnum):
    DIVERGING = "diverging"
    CONVERGED = "converged"
    STUCK = "stuck"
    ZIGZAGGING = "zigzagging"
    CRAWLING = "crawling"
    DESCENDING = "descending"


class Cause(Enum):
    ABOVE_STABILITY_LIMIT = auto()
    EXPLODING = auto()  # observed in a forecast, where no stability limit is known
    RECOVERING = auto()  # the loss has diverged, and is decreasing again
    UNBOUNDED = auto()
    LEAVES_DOMAIN = auto()
    ASYMPTOTE = auto()
    SEPARABLE = auto()  # the asymptote of a classifier whose classes are linearly separable
    AT_LIMIT = auto()
    OSCILLATING = auto()
    NOISE = auto()
    NOT_A_MINIMUM = auto()
    ROUNDING = auto()
    DECELERATING = auto()  # the loss decreases quickly now, but convergence is beyond the horizon


class NetworkCause(StrEnum):
    """Why a network with hidden layers does not learn. The values are those of `causes` in the JSON report."""

    SYMMETRIC_INIT = "symmetric-init"
    DEAD_UNITS = "dead-units"
    SATURATED_UNITS = "saturated-units"
    VANISHING_GRADIENT = "vanishing-gradient"
    EXPLODING_GRADIENT = "exploding-gradient"
    UNSCALED_INPUTS = "unscaled-inputs"
    LINEAR_ACTIVATION = "linear-activation"
    TOO_FEW_UNITS = "too-few-units"


@dataclass(frozen=True)
class Diagnosis:
    """With the verdict DESCENDING, `cause` is the forecast outcome, if that is not a minimum."""

    verdict: Verdict | None = None  # None while the forecast is pending
    cause: Cause | None = None
    steps: float | None = None  # the convergence step if CONVERGED; otherwise the remaining steps, if known
    is_nearly_converged: bool = False  # outside the tolerance, but within MAX_NEAR_ERROR
    limit_point: LimitPoint | None = None
    floor_loss: float | None = None  # the mean or median loss on its noise floor
    loss_range: tuple[float, float] | None = None  # the minimum and maximum of a large oscillation
    loss_increase: tuple[float, float] | None = None  # the initial loss, and the much higher one
    gain_over_constant: float | None = None  # for a converged fit, as a fraction of the best constant's loss
    onset_step: int | None = None  # the step from which a diverging loss that still decreases will increase
    escape_step: int | None = None  # the step at which a converged run will leave the minimum again
    lookahead_steps: int | None = None  # the forecast's remaining length, if it was inconclusive
    lower_minimum: Parameters | None = None
    stability_limit: float | None = None
    is_limit_local: bool = False
    causes: tuple[NetworkCause, ...] = ()  # empty for a healthy network, and for any other objective

    @property
    def is_at_minimum(self) -> bool:
        """True if the run has converged to a point, and not to a noise floor."""
        return self.verdict is Verdict.CONVERGED and self.floor_loss is None

    @property
    def is_successful(self) -> bool:
        needs_fix = self.cause in (Cause.SEPARABLE, Cause.DECELERATING) or bool(self.causes)
        return self.verdict in (Verdict.CONVERGED, Verdict.DESCENDING) and not needs_fix

    @property
    def is_slow(self) -> bool:
        return self.verdict is Verdict.CRAWLING or self.cause is Cause.DECELERATING

    @property
    def will_recover(self) -> bool:
        """True if the loss overshoots but still converges, after `steps`."""
        return self.cause in (Cause.EXPLODING, Cause.RECOVERING) and self.steps is not None

    @property
    def steps_to_go(self) -> float | None:
        """The forecast steps to a minimum; None if that is unknown, or the run does not converge to one."""
        if self.verdict is Verdict.CONVERGED:
            return 0
        return self.steps if self.cause in (None, Cause.DECELERATING) or self.will_recover else None

    @property
    def matches_constant(self) -> bool:
        return self.gain_over_constant is not None and self.gain_over_constant < MIN_GAIN_OVER_CONSTANT
