"""Composes the viewer's header, panes and text, and resolves clicks on them."""

from dataclasses import replace

import numpy as np

from gdtui.config.experiment import PANE_NAMES
from gdtui.plots.layout import GRID_HEIGHT, MIN_PANE_HEIGHT, Box, compute_boxes, create_pane, resolve_pane_name
from gdtui.plots.panes.base import PaneView, render_panes
from gdtui.plots.terminal.cell_buffer import CellBuffer
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.renderer import FigureRenderer, draw_figures
from gdtui.simulation.run_view import ParameterRunSet
from gdtui.tui.views.screen import create_screen_buffer
from gdtui.tui.watch import text
from gdtui.tui.watch.loss_figure import LossView, describe_losses
from gdtui.tui.watch.runs import ComparedRuns
from gdtui.tui.watch.session import ViewerSession

VERDICT_HEIGHT = 2  # the rows reserved for it, so that the panes rarely change size
MIN_OUTPUT_TAIL_SCREEN_HEIGHT, MAX_OUTPUT_TAIL_LINES = 32, 4


class ViewerRenderer:
    def __init__(self, session: ViewerSession) -> None:
        self._session, self._loss_renderer = session, FigureRenderer()
        self.is_size_sufficient, self._is_dragging = True, False
        self._views: dict[str, PaneView[ParameterRunSet]] = {}
        self._viewed_comparison = session.comparison
        self._boxes: dict[str, Box] = {}
        self._loss_area: PlotArea | None = None

    def draw(self, width: int, height: int) -> CellBuffer:
        """Return a screen of `width` by `height` cells, with the last row blank for the footer."""
        session, self._boxes = self._session, {}
        buffer, self.is_size_sufficient = create_screen_buffer(width, height, session.view.glyphs)
        if not self.is_size_sufficient:
            return buffer
        text.draw_header(buffer, session)
        body = buffer.get_region(0, 1, buffer.width, buffer.height - 2)
        if session.is_output_shown:
            text.draw_output(body, session)
        elif not session.history.primary:
            text.draw_waiting(body, session)
        else:
            self._draw_run(body)
        return buffer

    def _draw_run(self, body: CellBuffer) -> None:
        session = self._session
        runs = session.seek_runs()
        lines = text.render_notes(body, session) + text.render_verdict(body, session, VERDICT_HEIGHT)
        tail_height = 0
        if not runs and session.output_lines and body.height + 2 >= MIN_OUTPUT_TAIL_SCREEN_HEIGHT:
            tail_height = min(len(session.output_lines), MAX_OUTPUT_TAIL_LINES) + 2
            text.draw_output(body.get_region(0, body.height - tail_height, body.width, tail_height), session)
        del lines[body.height - tail_height - MIN_PANE_HEIGHT :]
        plot_height = body.height - tail_height - len(lines)
        body.write_lines(1, plot_height, lines)
        self._boxes = _arrange_panes(session, Box(0, 0, body.width, plot_height))
        if box := self._boxes.get("loss"):
            self._draw_losses(body.get_region(*box), has_zoom_key=runs is not None)
        if runs:
            self._draw_parameter_panes(body, runs)

    def _draw_losses(self, region: CellBuffer, has_zoom_key: bool) -> None:
        session = self._session
        is_rewound = session.cursor_index is not None
        view = LossView(session.cursor_row, is_rewound, session.is_growing, session.get_window(), session.view)
        figure = describe_losses(session.history, view, region.width, region.height)
        self._loss_area = figure.plot.area
        draw_figures([(self._loss_renderer, region, figure._replace(key="2" if has_zoom_key else ""))])

    @np.errstate(all="ignore")
    def _draw_parameter_panes(self, body: CellBuffer, runs: ComparedRuns) -> None:
        session = self._session
        if self._viewed_comparison is not session.comparison:  # the panes keep their axes
            self._viewed_comparison, self._views = session.comparison, {}
        # The magnifier measures single steps.
        options = replace(session.view, use_magnifier=runs.run.has_consecutive_steps)
        boxes = {name: box for name, box in self._boxes.items() if name != "loss"}
        for name in boxes.keys() - self._views.keys():
            self._views[name] = PaneView(create_pane(resolve_pane_name(name, runs, options)))
        render_panes(runs, options, {self._views[name]: box[2:] for name, box in boxes.items()})
        for name, box in boxes.items():
            body.get_region(*box).cells[:] = self._views[name].buffer.cells

    def handle_click(self, column: int, row: int) -> str | None:
        """Move the cursor to a click in the loss pane, or return the key that a click elsewhere is equivalent to."""
        self._session.message = None
        for name, box in self._boxes.items():
            if 0 <= column - box.left < box.width and 0 <= row - 1 - box.top < box.height:
                if row - 1 == box.top:
                    return str(PANE_NAMES.index(name) + 1)
                self._is_dragging = name == "loss"
                self.handle_drag(column, row)
        return None

    def handle_drag(self, column: int, row: int) -> None:
        area, box = self._loss_area, self._boxes.get("loss")
        if self._is_dragging and area and box and self._session.history.primary:
            self._session.move_cursor_to_x(area.cell_to_value(column - box.left - area.left, 0)[0])

    def end_drag(self) -> None:
        self._is_dragging = False


def _arrange_panes(session: ViewerSession, area: Box) -> dict[str, Box]:
    """Return a grid of the panes if it fits; otherwise the loss pane beside the two that compare the runs."""
    names = session.get_pane_names()
    other_names = [name for name in names if name != "loss"]
    if session.zoomed_pane in names or not other_names:
        columns = [[session.zoomed_pane if session.zoomed_pane in other_names else "loss"]]
    elif len(other_names) == 3 and area.height >= GRID_HEIGHT:
        columns = [["fit", "slope"], ["loss", "map"]]
    elif len(other_names) > 1 and area.height >= 2 * MIN_PANE_HEIGHT:
        columns = [[other_names[0], "loss"], [other_names[-1]]]
    else:
        columns = [[other_names[0]], ["loss"]]
    return compute_boxes(columns, [1.0] * len(columns), area)
