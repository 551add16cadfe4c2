"""The mode that selects the x and y columns, over a preview of the table."""

from collections.abc import Callable

from gdtui.data.dataset import ColumnSelection
from gdtui.errors import UserError, sanitize_text
from gdtui.plots.terminal.cell_buffer import CellBuffer
from gdtui.plots.terminal.styles import StyleId
from gdtui.tui.actions.dialogs import KeyHint
from gdtui.tui.modes.base import Mode
lazy from gdtui.data.table import Table

MAX_CELL_LENGTH = 16
PREVIEW_ROW_COUNT = 8
X_ROLE, Y_ROLE = 0, 1
ROLE_LABELS = ("x, the input   ", "y, to predict  ")
ROLE_STYLES = (StyleId.KEY, StyleId.WARNING)


class ColumnPicker(Mode):
    """`on_confirm` receives the selection, and whether the model menu should open next."""

    hints = (
        KeyHint("← →", "Column", "right"),
        KeyHint("space", "Keep, and add an x"),
        KeyHint("↑ ↓", "x or y", "down"),
        KeyHint("m", "Model"),
        KeyHint("Enter", "Fit"),
        KeyHint("Esc", "Close"),
    )
    is_full_screen = True

    def __init__(
        self, table: Table, selection: ColumnSelection, on_confirm: Callable[[ColumnSelection, bool], None]
    ) -> None:
        self._table, self._on_confirm = table, on_confirm
        self._pinned_indices = list(selection.x[:-1])  # the inputs other than the one under the x cursor
        self._cursors = [selection.x[-1], selection.y]  # a column index for each role
        self._active_role = X_ROLE
        self._screen_ranges: dict[int, range] = {}  # the screen columns of each drawn table column
        self._selectable_indices = sorted(
            {*table.usable_indices, *table.find_categorical_columns(), *selection.x, selection.y}
        )

    @property
    def _input_indices(self) -> tuple[int, ...]:
        """The selected inputs. If any is pinned, the x cursor may be on y without selecting it."""
        x_index, y_index = self._cursors
        cursor_indices = [] if self._pinned_indices and x_index == y_index else [x_index]
        return tuple(dict.fromkeys((*self._pinned_indices, *cursor_indices)))

    def handle_key(self, key: str) -> bool:
        x_index, y_index = self._cursors
        if key in ("left", "right"):
            self._move_cursor(1 if key == "right" else -1)
        elif key in ("up", "down", "tab", "x", "y"):
            self._active_role = "xy".index(key) if len(key) == 1 else 1 - self._active_role
        elif key == " " and x_index in self._pinned_indices:
            self._pinned_indices.remove(x_index)
        elif key == " " and x_index != y_index:
            self._pinned_indices.append(x_index)
            self._active_role = X_ROLE
            self._move_cursor(1)
        elif key in ("enter", "m"):
            if y_index in self._input_indices:
                raise UserError("x and y are the same column: choose two different ones")
            self._on_confirm(ColumnSelection(self._input_indices, y_index), key == "m")
        return key != "q"

    def _move_cursor(self, direction: int) -> None:
        position = self._selectable_indices.index(self._cursors[self._active_role]) + direction
        self._cursors[self._active_role] = self._selectable_indices[position % len(self._selectable_indices)]

    def handle_click(self, column: int, row: int) -> None:
        if row in (1, 2):
            self._active_role = row - 1
        for index, screen_range in self._screen_ranges.items():
            if row > 3 and column in screen_range and index in self._selectable_indices:
                self._cursors[self._active_role] = index
                self._active_role = 1 - self._active_role

    def draw(self, buffer: CellBuffer) -> None:
        buffer.draw_border()
        buffer.write_line(1, 0, [(" Columns: which is x, and which is y? ", StyleId.STRONG)])
        content = buffer.get_region(2, 1, buffer.width - 4, buffer.height - 2)
        self._draw_selection(content)
        self._draw_preview(content)

    def _draw_selection(self, buffer: CellBuffer) -> None:
        names = self._table.names
        for role, label in enumerate(ROLE_LABELS):
            name = names[self._cursors[role]]
            cursor = (f" ◀ {name} ▶ ", StyleId.SELECTED) if role == self._active_role else (f"   {name}", StyleId.PLAIN)
            pinned = "".join(f" {names[index]}," for index in self._pinned_indices[-3:]) if role == X_ROLE else ""
            buffer.write_line(0, role, [(label, ROLE_STYLES[role]), (pinned, StyleId.PLAIN), cursor])

    def _draw_preview(self, buffer: CellBuffer) -> None:
        """Draw the columns around the active cursor. Only those that could be visible are measured."""
        first_index = cursor_index = self._cursors[self._active_role]
        radius = buffer.width // 3
        candidates = range(max(0, cursor_index - radius), min(len(self._table.names), cursor_index + radius + 2))
        widths = {index: self._measure_column(buffer, index) for index in candidates}
        total_width = widths[cursor_index]
        while first_index > candidates.start and total_width + widths[first_index - 1] <= buffer.width:
            first_index -= 1
            total_width += widths[first_index]

        self._screen_ranges, left = {}, 0
        indices_by_role = self._input_indices, (self._cursors[Y_ROLE],)
        for index in range(first_index, candidates.stop):
            if left + widths[index] > buffer.width + 2:
                buffer.write_line(buffer.width - 1, 3, [("▶", StyleId.MUTED)])
                break
            roles = [role for role, indices in enumerate(indices_by_role) if index in indices]
            unselected_style = StyleId.PLAIN if index in self._selectable_indices else StyleId.MUTED
            style = ROLE_STYLES[roles[0]] if roles else unselected_style
            cells = [" ".join("xy"[role] for role in roles), *self._get_preview_cells(index)]
            buffer.write_lines(left, 3, ([(cell, style)] for cell in cells))
            self._screen_ranges[index] = range(2 + left, 2 + left + widths[index])
            left += widths[index]

    def _get_preview_cells(self, index: int) -> list[str]:
        cells = self._table.names[index], *self._table.get_sampled_cells(index)[:PREVIEW_ROW_COUNT]
        return [sanitize_text(cell.strip(), MAX_CELL_LENGTH) for cell in cells]

    def _measure_column(self, buffer: CellBuffer, index: int) -> int:
        return 2 + max(buffer.measure_line([(cell, StyleId.PLAIN)]) for cell in self._get_preview_cells(index))
