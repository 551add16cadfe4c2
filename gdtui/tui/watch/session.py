"""The viewer's state: the history, the cursor and the view options."""

from collections import deque

from gdtui.plots.panes.base import ViewOptions
from gdtui.tui.base_session import BaseSession
from gdtui.tui.watch.comparison import Comparison
from gdtui.tui.watch.history import History
from gdtui.tui.watch.reference import Reference
from gdtui.tui.watch.runs import ComparedRuns
from gdtui.tui.watch.smoothing import choose_window

MAX_OUTPUT_LINES = 5_000
PARAMETER_PANE_NAMES = ("fit", "slope", "map")


class ViewerSession(BaseSession):
    """Shows a complete `history`. `WatchSession` adds an input that extends it."""

    has_output = False  # the loop's other output is available

    def __init__(self, title: str, view: ViewOptions, reference: Reference | None = None) -> None:
        super().__init__(view)
        self.title, self.reference = title, reference
        self.output_lines: deque[str] = deque(maxlen=MAX_OUTPUT_LINES)
        self.output_line_count = 0  # including those that `output_lines` has dropped
        self.output_end: int | None = None  # the count of lines up to the last visible one; None follows the end
        self.is_output_shown = False
        self.zoomed_pane: str | None = None
        self.chosen_window: int | None = None  # of the smoothing; None is automatic
        self.reset_history()

    def reset_history(self) -> None:
        self.history = History(len(self.reference.experiment.objective.parameter_names) if self.reference else 0)
        self.comparison = Comparison(self.history, self.reference) if self.reference else None
        self.cursor_index: int | None = None  # of a point in `history.primary`; None follows the last

    @property
    def is_growing(self) -> bool:
        return False

    def describe_input_state(self) -> str:
        return "recorded"

    def describe_waiting(self) -> list[str]:
        """Return the paragraphs that replace the panes while there is no loss."""
        return ["No loss was recorded."]

    def get_notices(self) -> list[str]:
        return []

    def get_partial_output(self) -> str:
        """Return the output after the last line break."""
        return ""

    @property
    def cursor_row(self) -> int:
        """The row of `history.primary` that holds the cursor."""
        indices = self.history.primary.rows["index"]
        last_row = len(indices) - 1
        return last_row if self.cursor_index is None else min(int(indices.searchsorted(self.cursor_index)), last_row)

    @property
    def cursor_x(self) -> float:
        return float(self.history.get_x(self.history.primary.rows)[self.cursor_row])

    def move_cursor_to_row(self, row: int) -> None:
        """Clamp `row` to the series. From the last row, the cursor follows new points."""
        indices = self.history.primary.rows["index"]
        self.cursor_index = int(indices[max(row, 0)]) if max(row, 0) < len(indices) - 1 else None

    def move_cursor_to_x(self, x: float) -> None:
        """Move to the point nearest to `x`."""
        self.move_cursor_to_row(int(abs(self.history.get_x(self.history.primary.rows) - x).argmin()))

    def get_window(self) -> int:
        """Return the smoothing window in points. Merged points cannot be averaged over less than their bucket."""
        series = self.history.primary
        window = self.chosen_window or choose_window(series)
        return window if window == 1 else max(window, series.get_resolution(len(series)))

    def get_pane_names(self) -> list[str]:
        if not (self.reference and self.history.parameters):
            return ["loss"]
        return [name for name in self.reference.experiment.pane_names if name in ("loss", *PARAMETER_PANE_NAMES)]

    def seek_runs(self) -> ComparedRuns | None:
        return self.comparison.seek(self.cursor_x) if self.comparison else None

    def handle_escape(self) -> None:
        """End the innermost of: dialog, output, zoom and rewinding."""
        state = self.dialog, self.is_output_shown, self.zoomed_pane, self.cursor_index

        def restore_state() -> None:
            self.dialog, self.is_output_shown, self.zoomed_pane, self.cursor_index = state

        self.undo_escape = restore_state
        if self.dialog:
            self.dialog = None
        elif self.is_output_shown:
            self.is_output_shown = False
        elif self.zoomed_pane:
            self.zoomed_pane = None
        else:
            self.cursor_index = None

    def start_frame(self, timeout_seconds: float) -> None:
        """Do nothing: each of the viewer's computations has a fixed budget."""

    def run_due_work(self, now: float) -> bool:
        is_busy = bool(self.comparison and self.comparison.is_busy)
        if is_busy:
            self.seek_runs()
        return is_busy

    def get_wait_seconds(self, now: float) -> float | None:
        return 0.0 if self.comparison and self.comparison.is_busy else None
