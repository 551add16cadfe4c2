"""The page with all the text that a short window abridges: the verdict and the next update."""

from gdtui.lessons.schema import HideableElement
from gdtui.messages.guidance import format_suggestion
from gdtui.plots.terminal.cell_buffer import CellBuffer, Line
from gdtui.tui.actions.dialogs import TextPage
from gdtui.tui.session import Session
from gdtui.tui.views import readout


def open_details(session: Session) -> None:
    """Open the page, except in a lesson, which abridges nothing and has its own use for Enter."""
    if not session.lesson_player:
        session.dialog = TextPage("This step", lambda buffer: _render_details(buffer, session), "\r", is_live=True)


def _render_details(buffer: CellBuffer, session: Session) -> list[Line]:
    simulation, slice_index = session.simulation, session.view.slice_index
    lines: list[Line] = []
    if HideableElement.VERDICT not in session.get_hidden_elements():
        lines += [*readout.render_verdict(buffer, simulation, True, format_suggestion(simulation)), []]
    if simulation.initial_experiment.is_scaled:
        lines += readout.render_parameter_scales(buffer, simulation, slice_index)
    return lines + readout.render_update(buffer, simulation, False, slice_index)
