"""Caches the forecast and the fix for one segment of a run, and computes them within a timeout."""

import math
from dataclasses import replace

from gdtui.diagnosis.classification import classify_closed_form, classify_forecast
from gdtui.diagnosis.dynamics.convergence import QuadraticCriterion
from gdtui.diagnosis.dynamics.zigzag import SHORT_WINDOW_STEPS
from gdtui.diagnosis.fixes import FixSearchResult
from gdtui.diagnosis.fixes.candidates import FailureMode
from gdtui.diagnosis.fixes.search import find_fix
from gdtui.diagnosis.forecast import (
    CONFIRMATION_STEPS,
    Forecast,
    compute_forecast,
    exceeds_stability_limit,
    get_forecast_first_step,
)
from gdtui.diagnosis.grid_search import find_lowest_minimum
from gdtui.diagnosis.limit_points import LimitPointType
from gdtui.diagnosis.verdict import Cause, Diagnosis, Verdict
from gdtui.engine.objective import Geometry
from gdtui.engine.tasks import ResumableTask, Timeout
from gdtui.engine.trajectory import Trajectory
from gdtui.engine.vectors import Parameters

MIN_FAST_DECREASE = 0.03  # as a fraction of the loss, over SHORT_WINDOW_STEPS


class RunAnalyzer:
    """Diagnoses `trajectory`, which began at `start` and has had its current trainer since `segment_step`."""

    def __init__(self, trajectory: Trajectory, start: Parameters, segment_step: int, timeout: Timeout) -> None:
        self.trajectory, self.trainer = trajectory, trajectory.trainer
        self._start, self._segment_step, self._timeout = start, segment_step, timeout
        parameters = trajectory.get_state(segment_step).parameters
        self.quadratic = self.trainer.get_quadratic(parameters)
        self._criterion = QuadraticCriterion.from_start(self.quadratic, start) if self.quadratic else None
        self._is_above_limit = exceeds_stability_limit(self.trainer, parameters)
        self._forecast_task: tuple[int, ResumableTask[Forecast]] | None = None  # with its first step
        self._last_forecast: Forecast | None = None
        self._min_accuracy: float | None = None
        self._fix_tasks: dict[tuple[FailureMode, bool], ResumableTask[FixSearchResult]] = {}

    def diagnose(self, step: int) -> Diagnosis:
        objective, parameters = self.trainer.objective, self.trajectory.get_state(step).parameters
        diagnosis = self._adjust_for_fast_decrease(self._classify_step(step, parameters), step)
        if diagnosis.verdict is Verdict.CONVERGED and objective.data:
            gain = objective.data.compute_gain_over_constant(parameters, self.trajectory.get_loss(step))
            diagnosis = replace(diagnosis, gain_over_constant=gain)
        match objective.geometry:
            case Geometry.QUADRATIC:
                assert self.quadratic
                is_above_limit = self._is_above_limit and diagnosis.cause is Cause.EXPLODING
                limit = self.trainer.get_stability_limit(self.quadratic.spectrum.max_eigenvalue)
                cause = Cause.ABOVE_STABILITY_LIMIT if is_above_limit else diagnosis.cause
                return replace(diagnosis, cause=cause, stability_limit=limit)
            case Geometry.CONVEX:
                optimum = diagnosis.limit_point and diagnosis.limit_point.quadratic_model
                if optimum is None and not self.trainer.frozen_indices:
                    optimum = objective.optimum
                limit = self.trainer.get_stability_limit(optimum.spectrum.max_eigenvalue) if optimum else None
                return replace(diagnosis, stability_limit=limit)
            case Geometry.NONSMOOTH:
                return diagnosis  # it has no Hessian at the optimum, and so no stability limit
        diagnosis = replace(diagnosis, lower_minimum=self._find_lower_minimum(diagnosis, parameters))
        if diagnosis.verdict in (Verdict.DIVERGING, None) or not self.trainer.is_constant_full_batch:
            return diagnosis  # the curvature at diverged parameters implies nothing about a stable rate
        limit = self.trainer.get_stability_limit(self.trainer.compute_spectrum(parameters).max_eigenvalue)
        return replace(diagnosis, stability_limit=limit, is_limit_local=limit is not None)

    def search_fix(self, diagnosis: Diagnosis, step: int) -> FixSearchResult | None:
        """Search for a fix for `diagnosis`, which is that of `step`; return None if the timeout expires first."""
        if diagnosis.verdict is None:
            return None
        if diagnosis.is_successful:
            return FixSearchResult()
        failure_mode = FailureMode.from_diagnosis(diagnosis)
        if diagnosis.cause is Cause.SEPARABLE:
            return self._search_penalty_fix(failure_mode, step)
        result = self._run_fix_search(failure_mode)
        if result is None or result.fix is None:
            return result
        if diagnosis.will_recover and result.fix.steps >= (diagnosis.steps or 0):
            return replace(result, fix=None)
        if failure_mode.has_no_minimum or self.trainer.objective.geometry is Geometry.CONVEX:
            return result
        # Reject a fix that converges to a higher local minimum.
        floor_loss = -math.inf if diagnosis.floor_loss is None else diagnosis.floor_loss
        max_loss = max(self.trajectory.get_loss(step), floor_loss)
        if result.fix.reaches_loss(max_loss):
            return result
        result = self._run_fix_search(failure_mode, max_loss)
        is_higher = result and result.fix and not result.fix.reaches_loss(max_loss)
        return FixSearchResult() if is_higher else result

    def _search_penalty_fix(self, failure_mode: FailureMode, step: int) -> FixSearchResult | None:
        """Search for a fix for separable classes that keeps the accuracy of `step`, and of the steps soon after."""
        if self._min_accuracy is None:
            later_step = min(step + CONFIRMATION_STEPS, self._last_forecast.last_step if self._last_forecast else step)
            self._min_accuracy = self._compute_accuracy(later_step)
        result, accuracy = self._run_fix_search(failure_mode), self._compute_accuracy(step)
        if result and result.fix and accuracy > self._min_accuracy:
            self._min_accuracy = accuracy
            if accuracy > result.fix.accuracy:
                self._fix_tasks.clear()
                return self._run_fix_search(failure_mode)
        return result

    def _compute_accuracy(self, step: int) -> float:
        assert self.trainer.objective.data
        return self.trainer.objective.data.compute_accuracy(self.trajectory.get_state(step).parameters) or 0.0

    def _run_fix_search(self, failure_mode: FailureMode, max_loss: float = math.inf) -> FixSearchResult | None:
        key = failure_mode, max_loss < math.inf
        if key not in self._fix_tasks:
            search = find_fix(self.trainer, self._start, failure_mode, max_loss, self._min_accuracy or 0.0)
            self._fix_tasks[key] = ResumableTask(search)
        return self._timeout.run_task(self._fix_tasks[key])

    def _classify_step(self, step: int, parameters: Parameters) -> Diagnosis:
        trajectory, criterion = self.trajectory, self._criterion
        if (
            criterion
            and self.trainer.is_vanilla_gd
            and not self._is_above_limit
            and _is_unconverged(criterion, parameters, trajectory.get_loss(step))
        ):
            trajectory.extend_to(step + 1)
            is_moving = step == trajectory.last_step or trajectory.get_state(step + 1).parameters != parameters
            diagnosis = classify_closed_form(self.trainer, criterion, parameters, is_moving)
            return replace(diagnosis, limit_point=criterion.limit_point)
        forecast = self._get_forecast(step)
        if forecast is None:
            return Diagnosis()
        trajectory.extend_to(step + SHORT_WINDOW_STEPS)
        return classify_forecast(trajectory, forecast, step)

    def _adjust_for_fast_decrease(self, diagnosis: Diagnosis, step: int) -> Diagnosis:
        """Replace crawling with descending while the loss after `step` still decreases by MIN_FAST_DECREASE."""
        if diagnosis.verdict is not Verdict.CRAWLING or diagnosis.cause or not diagnosis.limit_point:
            return diagnosis
        trajectory, min_loss = self.trajectory, diagnosis.limit_point.loss
        trajectory.extend_to(step + SHORT_WINDOW_STEPS)
        losses = trajectory.get_losses(step, min(step + SHORT_WINDOW_STEPS, trajectory.last_step))
        scale = losses[0] if self.trainer.objective.data else losses[0] - min_loss
        is_monotone = bool((losses[1:] < losses[:-1]).all()) and not self.trainer.sampler
        if is_monotone and losses[0] - losses[-1] > MIN_FAST_DECREASE * scale:
            return replace(diagnosis, verdict=Verdict.DESCENDING, cause=Cause.DECELERATING)
        return diagnosis

    def _get_forecast(self, step: int) -> Forecast | None:
        first_step = get_forecast_first_step(self.trainer, self._segment_step, step)
        if self._forecast_task is None or self._forecast_task[0] != first_step:
            computation = compute_forecast(self.trajectory, self._start, self._segment_step, first_step)
            self._forecast_task = first_step, ResumableTask(computation)
        if forecast := self._timeout.run_task(self._forecast_task[1]):
            self._last_forecast = forecast
            return forecast
        stale = self._last_forecast  # a fallback, so that the verdict does not flicker during playback
        return stale if stale and stale.first_step <= step <= (stale.first_step + stale.last_step) // 2 else None

    def _find_lower_minimum(self, diagnosis: Diagnosis, parameters: Parameters) -> Parameters | None:
        """Return a local minimizer in the plotted range whose loss is below that of `diagnosis.limit_point`."""
        limit_point = diagnosis.limit_point
        if limit_point is None or not (diagnosis.verdict is Verdict.CONVERGED or diagnosis.cause is Cause.ASYMPTOTE):
            return None
        frozen_indices = self.trainer.frozen_indices
        start = tuple(parameters[i] if i in frozen_indices else value for i, value in enumerate(self._start))
        minimum = find_lowest_minimum(self.trainer.objective, start, frozen_indices)
        initial_loss = self.trajectory.get_loss(self.trajectory.first_step)
        margin = 1e-6 * (abs(initial_loss - limit_point.loss) + abs(limit_point.loss))
        if minimum and (limit_point.type is LimitPointType.ASYMPTOTE or minimum.loss < limit_point.loss - margin):
            return minimum.parameters
        return None


def _is_unconverged(criterion: QuadraticCriterion, parameters: Parameters, loss: float) -> bool:
    """Compare the suboptimality with the tolerance; by `loss` alone where its rounding cannot matter."""
    quadratic, tolerance = criterion.quadratic, criterion.max_suboptimality
    is_clearly_above = loss - quadratic.min_loss > 2 * tolerance + 1e-9 * abs(loss)
    return is_clearly_above or bool(quadratic.compute_suboptimality(parameters) > tolerance)
