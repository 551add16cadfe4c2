"""Actions that change the view options, with no effect on the run."""

from functools import partial

from gdtui.errors import UserError, sanitize_text
from gdtui.lessons.schema import HideableElement
from gdtui.messages.explanation import explain_gradient
from gdtui.plots.terminal import glyphs
from gdtui.plots.terminal.cell_buffer import CellBuffer, Line
from gdtui.plots.terminal.styles import StyleId
from gdtui.tui.actions.dialogs import MenuItem, TextPage
from gdtui.tui.actions.selecting import select_parameter
from gdtui.tui.base_session import BaseSession
from gdtui.tui.session import Session

MISSING_PANE_MESSAGES = {
    "fit": "there is no data to fit here, only a cost",
    "map": "a map needs two parameters, and this cost has one",
    "surface": "a surface needs two parameters, and this cost has one",
    "network": "the network pane needs hidden layers, and this model has none",
}
MIN_ELEVATION_OFFSET, MAX_ELEVATION_OFFSET = -50, 40  # degrees


def toggle_zoom(session: Session, pane: str) -> None:
    _validate_pane_exists(session, pane)
    session.zoomed_pane = None if session.zoomed_pane == pane else pane


def zoom_next_pane(session: Session) -> None:
    cycle = [None, *session.simulation.initial_experiment.pane_names, None]
    session.zoomed_pane = cycle[cycle.index(session.zoomed_pane) + 1] if session.zoomed_pane in cycle else None


def toggle_residuals(session: Session) -> None:
    _validate_pane_exists(session, "fit")
    session.update_view(show_residuals=not session.view.show_residuals)


def select_next_slice(session: Session) -> None:
    parameter_count = len(session.simulation.objective.parameter_names)
    if parameter_count == 1:
        raise UserError("this cost has only one parameter")
    index = (session.view.slice_index + 1) % parameter_count
    if session.dialog or session.mode:  # they have their own use for the arrow keys
        session.update_view(slice_index=index)
    else:
        select_parameter(session, index)


def open_pair_prompt(session: Session) -> None:
    _validate_pane_exists(session, "map")

    def set_pair(text: str) -> None:
        names = session.simulation.objective.parameter_names  # a background job may have loaded another problem
        requested = text.replace(",", " ").split()
        if requested and (len(set(requested)) != 2 or len(requested) != 2 or not set(requested) <= set(names)):
            raise UserError(f"name two different parameters, such as {names[0]}, {names[-1]}")
        session.update_view(parameter_pair=tuple(map(names.index, requested)) or None)

    first_name, *_, last_name = session.simulation.objective.parameter_names
    has_layers = session.simulation.initial_experiment.config.hidden
    note = f"two parameters; empty for the {'principal directions' if has_layers else 'list of weights'}"
    session.open_prompt("Map and surface over", f"{first_name}, {last_name}", set_pair, note)


def open_x_input_menu(session: Session) -> None:
    _validate_pane_exists(session, "fit")
    dataset = session.simulation.initial_experiment.source.dataset
    assert dataset
    items = [MenuItem("The usual picture", "", partial(session.update_view, x_input_index=None))]
    items += [
        MenuItem(name, "", partial(_set_x_input, session, index, name))
        for index, name in enumerate(dataset.input_names)
    ]
    session.open_menu("Plot y and its predictions against", items)


def _set_x_input(session: Session, index: int, name: str) -> None:
    dataset = session.simulation.initial_experiment.source.dataset  # a background job may have loaded another problem
    if not dataset or (index, name) not in enumerate(dataset.input_names):
        raise UserError(f"the data has changed, and has no input {sanitize_text(name, 40)} at position {index + 1}")
    session.update_view(x_input_index=index)


def toggle_log_axis(session: BaseSession) -> None:
    session.update_view(use_log_axis=not session.view.use_log_axis)


def toggle_magnifier(session: Session) -> None:
    use_magnifier = not session.view.use_magnifier
    session.update_view(use_magnifier=use_magnifier)
    session.show_message(f"The slope pane's magnifier is {'on' if use_magnifier else 'off'}.")


def toggle_answers(session: Session) -> None:
    session.update_view(show_optimum=not session.view.show_optimum)


def rotate_surface(session: Session, azimuth: float = 0, elevation: float = 0) -> None:
    """Rotate the surface by `azimuth` and `elevation` degrees, and zoom it unless a lesson already shows it."""
    _validate_pane_exists(session, "surface")
    player, view = session.lesson_player, session.view
    is_shown_by_lesson = player and "surface" in player.page.panes and not session.zoomed_pane
    session.zoomed_pane = None if is_shown_by_lesson else "surface"
    session.update_view(
        azimuth_offset=(view.azimuth_offset + azimuth) % 360,
        elevation_offset=min(max(view.elevation_offset + elevation, MIN_ELEVATION_OFFSET), MAX_ELEVATION_OFFSET),
    )


def select_next_glyph_set(session: BaseSession) -> None:
    session.update_view(glyphs=glyphs.get_next_glyph_set(session.view.glyphs, session.is_ambiguous_width_wide))
    session.show_message(f"Glyphs: {session.view.glyphs.name}")


def open_gradient_explanation(session: Session) -> None:
    session.validate_lesson_allows(HideableElement.ARITHMETIC)

    def render_lines(buffer: CellBuffer) -> list[Line]:
        simulation = session.simulation
        slice_index = session.view.slice_index % len(simulation.objective.parameter_names)
        max_row_count = max(3, buffer.height - 11)
        derivation_lines, gradient_lines = explain_gradient(
            simulation.initial_experiment, simulation.run, slice_index, max_row_count, buffer.width
        )
        return [
            *([(line, StyleId.PLAIN)] for line in derivation_lines),
            *([(line, StyleId.TANGENT)] for line in gradient_lines),
        ]

    title = "Backpropagation" if session.simulation.initial_experiment.network else "Where the slope comes from"
    session.dialog = TextPage(title, render_lines, "e", is_live=True)


def _validate_pane_exists(session: Session, pane: str) -> None:
    if pane not in session.simulation.initial_experiment.pane_names:
        raise UserError(MISSING_PANE_MESSAGES[pane])
