"""The viewer's keys, from which its footer and its help page derive."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gdtui.config.experiment import PANE_NAMES
from gdtui.config.value_parsers import parse_int
from gdtui.errors import UserError
from gdtui.plots.terminal.cell_buffer import CellBuffer, Line
from gdtui.tui.actions.dialogs import KeyHint, TextPage
from gdtui.tui.actions.viewing import select_next_glyph_set, toggle_log_axis
from gdtui.tui.views.help import render_key_table, render_sections
from gdtui.tui.watch.session import PARAMETER_PANE_NAMES, ViewerSession
from gdtui.tui.watch.smoothing import get_adjacent_window

type Action = Callable[[ViewerSession], object]

MAX_TYPED_STEP = 10**15
ARROW_FRACTION, PAGE_FRACTION = 1 / 200, 1 / 10  # of the points
OUTPUT_PAGE_LINES = 12
SCROLL_AMOUNTS = {"up": -1, "down": 1, "pageup": -OUTPUT_PAGE_LINES, "pagedown": OUTPUT_PAGE_LINES}
SCROLL_AMOUNTS |= {" ": OUTPUT_PAGE_LINES, "home": -MAX_TYPED_STEP, "end": MAX_TYPED_STEP}
HELP_SECTIONS = {
    "Reading it": (
        ("verdict", "From the losses up to the cursor alone, never smoothed. It cannot know the best possible loss."),
        ("smoothed", "The mean of the points around each one. The faint curve is the raw loss."),
        ("x", "Along the top edge: a loss that is NaN or infinite."),
        ("point", "The losses are counted from 1 if the log has no steps, or if they do not increase."),
        ("yours", "With data, the logged parameters. Rows that are several steps apart are not joined."),
        ("correct", "A correct loop from the same first point, after as many updates."),
    ),
    "Mouse": (("click", "The loss pane to move the cursor, a pane's title to zoom, or a key in the last line."),),
}
PIPELINE_SECTION = {
    "The training": (
        ("q, Ctrl+C", "Close the viewer. The training continues, and its output passes through to the terminal."),
        ("Ctrl+C", "After that, it interrupts the training, as usual."),
        ("Ctrl+Z", "Suspends the whole pipeline. bg continues the training, and fg also the viewer."),
    )
}


class Command(NamedTuple):
    keys: tuple[str, ...]
    key_label: str
    description: str
    action: Action
    needs_losses: bool = True


def _move_cursor(session: ViewerSession, fraction: float) -> None:
    """Move by `fraction` of the points, and by at least one row."""
    series, row = session.history.primary, session.cursor_row
    indices = series.rows["index"]
    target_row = int(indices.searchsorted(indices[row] + int(fraction * series.point_count)))
    session.move_cursor_to_row(max(target_row, row + 1) if fraction > 0 else min(target_row, row - 1))


def _toggle_following(session: ViewerSession) -> None:
    is_following = session.cursor_index is None and session.is_growing
    session.cursor_index = session.history.primary.point_count - 1 if is_following else None


def _open_step_prompt(session: ViewerSession) -> None:
    history = session.history
    first_x, last_x = history.get_x(history.primary.rows[[0, -1]])

    def go_to_step(text: str) -> None:
        step = parse_int(text, f"the {history.unit}", 0, MAX_TYPED_STEP)
        if session.history.primary:  # the file may have been truncated meanwhile
            session.move_cursor_to_x(step)

    session.open_prompt(f"Go to {history.unit}", "", go_to_step, f"{first_x:,.0f} to {last_x:,.0f}")


def _adjust_smoothing(session: ViewerSession, direction: int) -> None:
    session.chosen_window = get_adjacent_window(session.history.primary, session.get_window(), direction)


def _toggle_output(session: ViewerSession) -> None:
    if not session.has_output:
        raise UserError("a recorded run has no output")
    session.is_output_shown, session.output_end = not session.is_output_shown, None


def _toggle_zoom(session: ViewerSession, pane: str) -> None:
    pane_names = session.get_pane_names()
    if pane_names == ["loss"] and pane != "loss":
        raise UserError(f"the {pane} pane needs the data and the loop's parameters")
    if pane not in pane_names:
        raise UserError(f"this model has no {pane} pane")
    session.zoomed_pane = None if session.zoomed_pane == pane or pane_names == ["loss"] else pane


def _zoom_next_pane(session: ViewerSession) -> None:
    if len(pane_names := session.get_pane_names()) > 1:
        cycle = [None, *pane_names, None]
        session.zoomed_pane = cycle[cycle.index(session.zoomed_pane) + 1]


def _select_next_slice(session: ViewerSession) -> None:
    if session.reference:
        parameter_count = len(session.reference.experiment.objective.parameter_names)
        session.update_view(slice_index=(session.view.slice_index + 1) % parameter_count)


def _open_help(session: ViewerSession) -> None:
    def render_lines(buffer: CellBuffer) -> list[Line]:
        bindings = [(command.key_label, command.description) for command in COMMANDS if command.key_label]
        sections = (PIPELINE_SECTION if session.has_output else {}) | HELP_SECTIONS
        return [*render_key_table(bindings, buffer), *render_sections(sections, buffer)]

    session.dialog = TextPage("Help", render_lines, "?")


COMMANDS = (
    Command(("left",), "← →", "move the cursor", partial(_move_cursor, fraction=-ARROW_FRACTION)),
    Command(("right",), "", "", partial(_move_cursor, fraction=ARROW_FRACTION)),
    Command((",",), ", .", "move it by one point", lambda session: session.move_cursor_to_row(session.cursor_row - 1)),
    Command((".",), "", "", lambda session: session.move_cursor_to_row(session.cursor_row + 1)),
    Command(("pageup", "shift+left"), "PgUp/Dn", "move it by a tenth", partial(_move_cursor, fraction=-PAGE_FRACTION)),
    Command(("pagedown", "shift+right"), "", "", partial(_move_cursor, fraction=PAGE_FRACTION)),
    Command(("home",), "Home End", "the first point, the last", lambda session: session.move_cursor_to_row(0)),
    Command(("end",), "", "", lambda session: session.move_cursor_to_row(len(session.history.primary))),
    Command(("g",), "g", "go to a step that you type", _open_step_prompt),
    Command((" ",), "space", "hold the cursor, or go live", _toggle_following),
    Command(("up", "+", "="), "↑ ↓", "smooth more, or less", partial(_adjust_smoothing, direction=1)),
    Command(("down", "-"), "", "", partial(_adjust_smoothing, direction=-1)),
    Command(("y",), "y", "log or linear loss axis", toggle_log_axis),
    Command(("o",), "o", "the loop's other output", _toggle_output, False),
    Command(("tab",), "1-4 Tab", "zoom a pane, and back", _zoom_next_pane),
    *(
        Command((str(PANE_NAMES.index(pane) + 1),), "", "", partial(_toggle_zoom, pane=pane))
        for pane in ("loss", *PARAMETER_PANE_NAMES)
    ),
    Command(("v",), "v", "slope of the next parameter", _select_next_slice),
    Command(("i",), "i", "glyphs, if the dots fail", select_next_glyph_set, False),
    Command(("ctrl+l",), "Ctrl+L", "redraw the screen", lambda session: session.host.redraw_screen(), False),
    Command(("escape",), "", "", ViewerSession.handle_escape, False),
    Command(("ctrl+z",), "", "", lambda session: session.host.suspend_to_shell(), False),
    Command(("?",), "?", "help", _open_help, False),
    Command(("q", "ctrl+c"), "q", "quit", lambda session: session.host.exit(), False),
)
COMMANDS_BY_KEY = {key: command for command in COMMANDS for key in command.keys}


def handle_key(session: ViewerSession, key: str) -> None:
    session.message = None
    command = COMMANDS_BY_KEY.get(key)
    if session.is_output_shown and key in SCROLL_AMOUNTS:
        _scroll_output(session, SCROLL_AMOUNTS[key])
    elif command and (not command.needs_losses or (session.history.primary and not session.is_output_shown)):
        session.run_action(partial(command.action, session))


def _scroll_output(session: ViewerSession, line_count: int) -> None:
    """Scroll by `line_count`. The screen clamps the upper end, which depends on its height."""
    total = session.output_line_count
    end = (total if session.output_end is None else session.output_end) + line_count
    session.output_end = None if end >= total else end


def get_hints(session: ViewerSession) -> list[KeyHint]:
    """Return the footer's hints, in descending priority."""
    last_hints = [KeyHint("?", "Help"), KeyHint("q", "Quit")]
    if session.is_output_shown:
        return [KeyHint("Esc", "Close"), KeyHint("↑ ↓", "Scroll", "up"), KeyHint("End", "Follow", "end"), *last_hints]
    output_hints = [KeyHint("o", "Output")] if session.has_output else []
    if not session.history.primary:
        return [*output_hints, *last_hints]
    hints = [KeyHint("← →", "Rewind", "left"), KeyHint("↑ ↓", "Smooth", "up"), *output_hints]
    if session.cursor_index is not None:
        hints.insert(0, KeyHint("space", "Live" if session.is_growing else "Last"))
    if len(session.get_pane_names()) > 1:
        hints.append(KeyHint("Esc", "All panes") if session.zoomed_pane else KeyHint("1-4", "Zoom", "tab"))
    return [*hints, KeyHint("y", "Axis"), KeyHint("g", "Go to"), *last_hints]
