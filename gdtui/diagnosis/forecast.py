"""Forecasts a run by computing its next steps and analyzing them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gdtui.diagnosis.dynamics import convergence, divergence, noise_floor
from gdtui.diagnosis.dynamics.convergence import ConvergenceCriterion
from gdtui.diagnosis.dynamics.divergence import DIVERGENCE_FACTOR, TRANSIENT_DIVERGENCE_FACTOR, Divergence
from gdtui.diagnosis.dynamics.noise_floor import SCAN_CHUNK_US, NoiseFloor
from gdtui.diagnosis.limit_points import LimitPoint, LimitPointType
from gdtui.diagnosis.local_search import find_limit_point
from gdtui.engine.tasks import Computation
from gdtui.engine.trainer import Trainer
from gdtui.engine.trajectory import TerminationReason, Trajectory, count_stored_steps, extend_in_chunks
from gdtui.engine.vectors import Array, Parameters, compute_norms

HORIZON_STEPS = 10_000  # a run that needs more steps is crawling
CONFIRMATION_STEPS = 1_000  # a run has converged only if it remains within tolerance for this long
MIN_SPAN_STEPS, MAX_SPAN_STEPS = 16, 2 * HORIZON_STEPS  # of one forecast
EARLY_EXIT_OFFSETS = (250, 1_250, 2_000, 4_000, 8_000)  # steps after which a forecast may already be conclusive
FORECAST_BUDGET_US = 400_000  # a span that would cost more is truncated
LOSS_INCREASE_FACTOR = 3  # times the initial loss; a higher loss is reported as an increase
STABILITY_LIMIT_TOLERANCE = 1e-9  # relative; this close to the limit, an oscillation neither grows nor decays
NONSTATIONARY_TYPES = (LimitPointType.ASYMPTOTE, LimitPointType.UNBOUNDED, LimitPointType.DOMAIN_EDGE)


@dataclass(frozen=True, eq=False)
class Forecast:
    first_step: int
    losses: Array  # from `first_step` to `last_step`
    normalized_errors: Array | None = None  # under `criterion`, for the same steps
    criterion: ConvergenceCriterion | None = None
    limit_point: LimitPoint | None = None  # of a monotone descent from the last steps
    converged_intervals: tuple[range, ...] = ()  # of steps at which `criterion` holds
    is_oscillating: bool = False
    noise_floor: NoiseFloor | None = None
    divergence: Divergence | None = None
    termination_reason: TerminationReason | None = None
    is_full_batch_proxy: bool = False  # computed with all rows, since the mini-batch steps cost too much
    initial_loss: float = math.inf
    max_normal_loss: float = math.inf  # a higher loss is reported as an increase

    @property
    def last_step(self) -> int:
        return self.first_step + len(self.losses) - 1

    @property
    def ends_converged(self) -> bool:
        return bool(self.converged_intervals) and self.converged_intervals[-1].stop > self.last_step

    @property
    def limit_point_type(self) -> LimitPointType | None:
        return self.limit_point.type if self.limit_point else None

    def get_index(self, step: int) -> int:
        """Return the index of `step` in `losses`, clamped to the last one."""
        return min(step, self.last_step) - self.first_step

    def find_convergence_step(self, step: int) -> int | None:
        """Return the first step of the converged interval that contains `step`, or else of the next one."""
        step = min(step, self.last_step)
        return next((interval.start for interval in self.converged_intervals if interval.stop > step), None)


def get_forecast_span(trainer: Trainer) -> int:
    """Return the number of steps that one forecast of `trainer` computes at most."""
    affordable_steps = max(trainer.count_steps_within(FORECAST_BUDGET_US), MIN_SPAN_STEPS)
    return min(affordable_steps, MAX_SPAN_STEPS, count_stored_steps(trainer))


def get_forecast_first_step(trainer: Trainer, segment_step: int, step: int) -> int:
    """Return where the forecast for `step` begins. Each is used for a quarter of its span, so the rest is ahead."""
    return step - (step - segment_step) % (get_forecast_span(trainer) // 4)


def exceeds_stability_limit(trainer: Trainer, parameters: Parameters) -> bool:
    """Return True if the objective is quadratic and the learning rate is above its exact stability limit."""
    quadratic = trainer.get_quadratic(parameters)
    limit = trainer.get_stability_limit(quadratic.spectrum.max_eigenvalue) if quadratic else None
    return limit is not None and trainer.learning_rate > limit * (1 + STABILITY_LIMIT_TOLERANCE)


def compute_forecast(
    trajectory: Trajectory, start: Parameters, segment_step: int, first_step: int
) -> Computation[Forecast]:
    """Forecast `trajectory` from `first_step`. It began at `start`, and has had its trainer since `segment_step`."""
    objective = trajectory.trainer.objective
    window = _ForecastWindow(trajectory, start, segment_step, first_step)
    forecast = yield from window.compute_forecast()
    initial_loss = max(trajectory.get_loss(segment_step), float(objective.compute_loss(start)))
    # A formula's initial loss may be 0 or negative, so its scale comes from the neighboring losses.
    scale = initial_loss if objective.data else max(window.reference_loss, abs(initial_loss))
    max_normal_loss = initial_loss + (LOSS_INCREASE_FACTOR - 1) * scale
    return replace(forecast, initial_loss=initial_loss, max_normal_loss=max_normal_loss)


class _ForecastWindow:
    """The steps of a trajectory from `first_step` to `last_step`, which grows until the forecast is conclusive."""

    def __init__(self, trajectory: Trajectory, start: Parameters, segment_step: int, first_step: int) -> None:
        self.trajectory, self.trainer = trajectory, trajectory.trainer
        self.start, self.segment_step = start, segment_step
        self.first_step = self.last_step = first_step
        parameters = trajectory.get_state(segment_step).parameters
        self.quadratic = self.trainer.get_quadratic(parameters)
        self.is_above_limit = exceeds_stability_limit(self.trainer, parameters)
        segment_loss = trajectory.get_loss(segment_step)
        self.reference_loss = divergence.compute_reference_loss(self.trainer.objective, start, segment_loss)

    @property
    def losses(self) -> Array:
        return self.trajectory.get_losses(self.first_step, self.last_step)

    @property
    def termination_reason(self) -> TerminationReason | None:
        return self.trajectory.termination_reason if self.last_step == self.trajectory.last_step else None

    @cached_property
    def can_diverge(self) -> bool:
        """True if training can diverge. It is computed lazily, since it may read all rows."""
        return divergence.can_diverge(self.trainer.objective)

    def compute_forecast(self) -> Computation[Forecast]:
        span = get_forecast_span(self.trainer)
        for offset in EARLY_EXIT_OFFSETS:
            if offset >= span:
                break
            yield from self._extend_to(self.first_step + offset)
            if self._has_diverged():
                return self._create_divergent_forecast()
            if self._has_stopped():
                forecast = yield from self._analyze_steps()
                if forecast.limit_point_type is LimitPointType.MINIMUM and forecast.ends_converged:
                    return forecast
        yield from self._extend_to(self.first_step + span)
        forecast = yield from self._analyze_steps()
        is_conclusive = (
            forecast.converged_intervals or forecast.noise_floor or forecast.divergence or forecast.termination_reason
        )
        if not is_conclusive and self.trainer.sampler and span < MAX_SPAN_STEPS:
            return (yield from self._compute_full_batch_forecast())
        return forecast

    def _compute_full_batch_forecast(self) -> Computation[Forecast]:
        sampler, data = self.trainer.sampler, self.trainer.objective.data
        batch_fraction = sampler.batch_size / sampler.row_count if sampler and data and data.is_summed else 1
        trainer = replace(self.trainer, sampler=None, learning_rate=self.trainer.learning_rate * batch_fraction)
        trajectory = Trajectory(trainer, self.trajectory.get_state(self.first_step))
        forecast = yield from compute_forecast(trajectory, self.start, self.first_step, self.first_step)
        return replace(forecast, is_full_batch_proxy=True)

    def _extend_to(self, step: int) -> Computation[None]:
        yield from extend_in_chunks(self.trajectory, step + 1)
        self.last_step = min(step, self.trajectory.last_step)

    def _has_diverged(self) -> bool:
        """Return True if divergence is certain, so that more steps would add no information."""
        if self.termination_reason is TerminationReason.OVERFLOW:
            return not self._is_overflow_negative()
        return self.is_above_limit and self.losses[-1] > DIVERGENCE_FACTOR * self.reference_loss

    def _is_overflow_negative(self) -> bool:
        if self.quadratic:
            return False
        last_state = self.trajectory.get_state(self.last_step)
        next_parameters = self.trainer.compute_next_state(last_state).parameters
        with np.errstate(all="ignore"):
            path = np.linspace(last_state.parameters, next_parameters, 200)
            losses = self.trainer.objective.compute_loss([*path, next_parameters])
        valid_losses = losses[~np.isnan(losses)]  # after an overflow, inf − inf has no sign
        return bool((valid_losses[-1] if len(valid_losses) else self.losses[-1]) < -self.reference_loss)

    def _create_divergent_forecast(self) -> Forecast:
        onset_step = self.first_step + divergence.find_last_argmin(self.losses)
        is_still_decreasing = onset_step == self.last_step and not self.termination_reason
        return Forecast(
            self.first_step,
            self.losses,
            divergence=Divergence(None if is_still_decreasing else onset_step),
            termination_reason=self.termination_reason,
        )

    def _has_stopped(self) -> bool:
        """Return True if the parameters no longer move. Adaptive steps can grow again, so those never count."""
        can_resume = self.trainer.optimizer.is_adaptive or self.trainer.sampler or self.is_above_limit
        earlier_step = self.last_step - CONFIRMATION_STEPS
        if can_resume or earlier_step < self.first_step:
            return False
        earlier, latest = self.trajectory.get_parameters(earlier_step, self.last_step)[[0, -1]]
        with np.errstate(all="ignore"):
            max_distance = 2 * convergence.TOLERANCE * compute_norms(latest - self.start)
            return bool(compute_norms(latest - earlier) <= max_distance)

    def _analyze_steps(self) -> Computation[Forecast]:
        if self._has_diverged():
            return self._create_divergent_forecast()
        if reason := self.termination_reason:
            point_type = (
                LimitPointType.DOMAIN_EDGE if reason is TerminationReason.UNDEFINED else LimitPointType.UNBOUNDED
            )
            parameters = self.trajectory.get_state(self.last_step).parameters
            limit_point = LimitPoint(point_type, parameters, self.trajectory.get_loss(self.last_step))
            return Forecast(self.first_step, self.losses, limit_point=limit_point, termination_reason=reason)
        tail = range(self.last_step - (self.last_step - self.first_step) // 4, self.last_step + 1)
        if divergence.has_sustained_growth(self.losses[-len(tail) :]) and self.can_diverge:
            return self._create_divergent_forecast()
        forecast = yield from self._analyze_convergence(tail)
        if self.is_above_limit and not forecast.ends_converged:
            return self._create_divergent_forecast()
        factor = TRANSIENT_DIVERGENCE_FACTOR if forecast.converged_intervals else DIVERGENCE_FACTOR
        detected = divergence.find_divergence(self.first_step, self.losses, factor * self.reference_loss)
        if detected is None or not self.can_diverge:
            return forecast
        if forecast.limit_point_type is LimitPointType.UNBOUNDED and detected.last_step < math.inf:
            return forecast  # a pole caused the spike, and not the learning rate
        return replace(forecast, divergence=detected)

    def _analyze_convergence(self, tail: range) -> Computation[Forecast]:
        """Find the limit point of the steps in `tail`, and whether the run converges to it or to a noise floor."""
        trainer, trajectory = self.trainer, self.trajectory
        tail_points, tail_losses = trajectory.get_parameters(tail[0], tail[-1]), self.losses[-len(tail) :]
        limit_point = LimitPoint.from_quadratic(self.quadratic) if self.quadratic else None
        if limit_point is None:
            limit_point = yield from find_limit_point(trainer, tail_points[divergence.find_last_argmin(tail_losses)])
        if limit_point is None or limit_point.type in NONSTATIONARY_TYPES:
            return Forecast(self.first_step, self.losses, limit_point=limit_point)
        criterion = convergence.create_criterion(limit_point, trainer.objective, self.start)
        errors = convergence.compute_step_errors(criterion, trajectory, self.first_step, self.last_step)
        intervals = yield from self._find_converged_intervals(criterion, errors)
        forecast = Forecast(self.first_step, self.losses, errors, criterion, limit_point, intervals)
        yield SCAN_CHUNK_US
        if forecast.ends_converged or not noise_floor.is_oscillating(tail_points, self.quadratic):
            return forecast
        if not trainer.sampler and (trainer.decay or not noise_floor.is_stationary(tail_losses)):
            return replace(forecast, is_oscillating=True)
        floor = yield from noise_floor.find_noise_floor(trajectory, self.segment_step, tail, limit_point.loss)
        return replace(forecast, is_oscillating=True, noise_floor=floor)

    def _find_converged_intervals(
        self, criterion: ConvergenceCriterion, errors: Array
    ) -> Computation[tuple[range, ...]]:
        is_converged = np.concatenate(([False], errors <= criterion.max_error, [False]))
        boundaries = (self.first_step + np.flatnonzero(is_converged[1:] != is_converged[:-1])).tolist()
        intervals = list(map(range, boundaries[::2], boundaries[1::2], strict=True))
        if intervals and intervals[0].start == self.first_step:
            intervals[0] = range((yield from self._find_interval_start(criterion)), intervals[0].stop)
        min_length = min(CONFIRMATION_STEPS, get_forecast_span(self.trainer) // 4)
        return tuple(interval for interval in intervals if len(interval) >= min_length)

    def _find_interval_start(self, criterion: ConvergenceCriterion) -> Computation[int]:
        """Scan backward for the start of the converged interval that contains `first_step`."""
        trajectory = self.trajectory
        chunk_steps = noise_floor.count_scan_steps(trajectory)
        for last_step in range(self.first_step, trajectory.first_step, -chunk_steps):
            first_step = max(trajectory.first_step, last_step - chunk_steps)
            if last_step < trajectory.first_stored_step:  # test only the checkpoints, to avoid replaying every step
                endpoints = trajectory.get_parameters_at(
                    trajectory.snap_to_checkpoints(np.array([first_step, last_step]))
                )
                endpoint_losses = trajectory.get_losses(first_step, last_step)[[0, -1]]
                if (criterion.compute_errors(endpoints, endpoint_losses) <= criterion.max_error).all():
                    continue
            unconverged_step = convergence.find_last_unconverged_step(criterion, trajectory, first_step, last_step)
            if unconverged_step is not None:
                return unconverged_step + 1
            yield SCAN_CHUNK_US
        return trajectory.first_step
