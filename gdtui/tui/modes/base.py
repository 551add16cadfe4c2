"""The interface of a mode."""

from collections.abc import Sequence

from gdtui.plots.terminal.cell_buffer import CellBuffer
from gdtui.tui.actions.dialogs import KeyHint


class Mode:
    hints: Sequence[KeyHint] = ()
    is_full_screen = False  # it replaces the panes and the text under them
    is_busy = False  # `run_computation` has work left
    selected_row: int | None = None  # of the dataset, which the fit pane marks

    def handle_key(self, key: str) -> bool:
        """Handle `key`, a character or a key name. Return False if the key's usual command should run."""
        return False

    def handle_click(self, column: int, row: int) -> None:
        """Handle a click at (`column`, `row`) of the buffer that `draw` received."""

    def run_computation(self) -> None:
        """Continue the mode's computation for at most one frame."""

    def draw(self, buffer: CellBuffer) -> None:
        """Draw the mode into `buffer`. Called only if `is_full_screen`."""
