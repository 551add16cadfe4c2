"""The mode that plots the loss against the learning rate, and applies the selected rate."""

import math
import time

from gdtui.errors import UserError
from gdtui.lessons.schema import HideableElement
from gdtui.plots.panes.sweep import describe_sweep
from gdtui.plots.terminal.cell_buffer import CellBuffer
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.renderer import FigureRenderer, draw_figures
from gdtui.simulation.playback import MAX_INPUT_POLL_SECONDS
from gdtui.simulation.sweep import LearningRateSweep
from gdtui.tui.actions.dialogs import KeyHint
from gdtui.tui.modes.base import Mode
from gdtui.tui.session import Session

STEP_COUNTS = (10, 30, 100, 300, 1_000, 3_000)
DEFAULT_STEP_COUNT = 100
NOMINAL_RATE_COUNT = 50
DEFAULT_NETWORK_SWEEP_US, MAX_NETWORK_SWEEP_US = 3e6, 60e6


class SweepMode(Mode):
    hints = (
        KeyHint("← →", "Rate", "right"),
        KeyHint("b", "Best"),
        KeyHint("↑ ↓", "More or fewer steps", "up"),
        KeyHint("Enter", "Use it"),
        KeyHint("Esc", "Close"),
    )
    is_full_screen = True

    def __init__(self, session: Session) -> None:
        self._session, self._renderer = session, FigureRenderer()
        self._area: PlotArea | None = None
        self._max_step_count, step_count = STEP_COUNTS[-1], DEFAULT_STEP_COUNT
        if session.simulation.initial_experiment.network:
            self._max_step_count = self._get_affordable_step_count(MAX_NETWORK_SWEEP_US)
            if not self._max_step_count:
                raise UserError("a sweep of this model would take minutes: set a Batch size (u), or race rates (k)")
            step_count = min(step_count, self._get_affordable_step_count(DEFAULT_NETWORK_SWEEP_US) or STEP_COUNTS[0])
        self._start_sweep(step_count)
        self._selected_index = self._find_nearest_index(math.log10(self._sweep.trainer.learning_rate))

    def _get_affordable_step_count(self, budget_microseconds: float) -> int:
        """Return the largest of STEP_COUNTS whose sweep costs at most `budget_microseconds`, or 0."""
        max_count = budget_microseconds / NOMINAL_RATE_COUNT / self._session.simulation.run.trainer.step_microseconds
        return max((count for count in STEP_COUNTS if count <= max_count), default=0)

    def _start_sweep(self, step_count: int) -> None:
        run = self._session.simulation.run
        stability_limit = run.diagnosis.stability_limit if run.quadratic else None
        self._sweep = LearningRateSweep(run.trainer, run.start, step_count, stability_limit)
        self.is_busy = True

    def _find_nearest_index(self, log10_rate: float) -> int:
        distances = [abs(math.log10(learning_rate) - log10_rate) for learning_rate in self._sweep.learning_rates]
        return distances.index(min(distances))

    def run_computation(self) -> None:
        deadline = time.perf_counter() + MAX_INPUT_POLL_SECONDS
        while not self._sweep.is_done and time.perf_counter() < deadline:
            self._sweep.run_chunk()
        self.is_busy = not self._sweep.is_done

    def handle_key(self, key: str) -> bool:
        sweep = self._sweep
        if key in ("left", "right"):
            index = self._selected_index + (1 if key == "right" else -1)
            self._selected_index = min(max(index, 0), len(sweep.learning_rates) - 1)
        elif key in ("up", "down"):
            index = STEP_COUNTS.index(sweep.step_count) + (1 if key == "up" else -1)
            step_count = STEP_COUNTS[min(max(index, 0), len(STEP_COUNTS) - 1)]
            if step_count > self._max_step_count:
                raise UserError(f"a sweep of {step_count:,} steps would take minutes for this model")
            self._start_sweep(step_count)
        elif key == "b" and sweep.best_index is not None:
            self._selected_index = sweep.best_index
        elif key in ("enter", "w"):
            self._session.mode = None
            if key == "enter":
                self._session.simulation.set_learning_rate(sweep.learning_rates[self._selected_index])
        return key != "q"

    def handle_click(self, column: int, row: int) -> None:
        if self._area and (coordinates := self._area.get_clicked_value(column, row)):
            self._selected_index = self._find_nearest_index(coordinates[0])
            self.handle_key("enter")

    def draw(self, buffer: CellBuffer) -> None:
        show_optimum = self._session.view.show_optimum
        figure = describe_sweep(self._sweep, self._selected_index, show_optimum, buffer.width, buffer.height)
        self._area = figure.plot.area
        draw_figures([(self._renderer, buffer, figure)])


def enter_sweep_mode(session: Session) -> None:
    session.validate_lesson_allows(HideableElement.FIX)
    session.mode = SweepMode(session)
    session.playback.stop()
