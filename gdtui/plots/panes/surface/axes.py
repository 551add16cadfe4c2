"""Describes the surface's two parameter axes, along the nearest edges of its base."""

import math

import numpy as np
from rich.cells import cell_len

from gdtui.engine.vectors import Array
from gdtui.errors import sanitize_text
from gdtui.messages.formatting import count_distinguishing_digits, format_number
from gdtui.plots.description import Curve, Layer, Overlap, Text
from gdtui.plots.panes.surface.renderer import BASE_CORNERS, SurfaceRenderer
from gdtui.plots.terminal.axis import Axis, round_up
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.styles import StyleId

EDGE_SAMPLE_COUNT = 21
MAX_NAME_WIDTH = 16
NAME_GAP = 4  # in cells


class _LabelLayout:
    """Places labels in `area` so that each is separate from the others."""

    def __init__(self, area: PlotArea) -> None:
        self._area, self._is_occupied = area, np.zeros((area.height, area.width), bool)
        self.labels: list[Text] = []

    def add_tick(self, text: str, column: int, row: int, side: int) -> None:
        """Add `text` from `column` toward `side`, which is 1 for right or −1 for left, unless it touches a label."""
        width, row = cell_len(text), min(row, self._area.height - 1)
        left = self._get_left_column(width, column, side)
        if not self._is_occupied[row, max(0, left - 1) : left + width + 1].any():
            self._add_label(text, StyleId.MUTED, left, row)

    def add_name(self, text: str, column: int, row: int, side: int) -> None:
        """Add `text` like a tick, but beyond all labels of its row, or else of the nearest row above with room."""
        width = cell_len(text)
        for candidate_row in range(min(row, self._area.height - 1), -1, -1):
            occupied_columns = np.flatnonzero(self._is_occupied[candidate_row])
            outer_column = side * max([side * column, *(side * occupied_columns + NAME_GAP).tolist()])
            left = self._get_left_column(width, outer_column, side)
            outer_cells = slice(max(0, left - 1), None) if side > 0 else slice(left + width + 1)
            if not self._is_occupied[candidate_row, outer_cells].any():
                self._add_label(text, StyleId.STRONG, left, candidate_row)
                return

    def _get_left_column(self, width: int, column: int, side: int) -> int:
        return max(0, min(column if side > 0 else column + 1 - width, self._area.width - width))

    def _add_label(self, text: str, style: StyleId, left: int, row: int) -> None:
        self._is_occupied[row, left : left + cell_len(text)] = True
        self.labels.append(Text(self._area.cell_to_value(left, row), text, style))


def describe_axes(renderer: SurfaceRenderer, area: PlotArea, axes: tuple[Axis, Axis]) -> list[Layer]:
    """Return the edge, the tick labels and the name of each of `axes`."""
    camera, layout = renderer.camera, _LabelLayout(area)
    nearest_corner = BASE_CORNERS[:, camera.compute_depths(*BASE_CORNERS).argmin()]
    edges: list[Layer] = []
    name_anchors = []
    for axis_index, axis in enumerate(axes):
        ticks, labels = _compute_ticks(axis)
        edge_coordinates = np.linspace(-1, 1, EDGE_SAMPLE_COUNT)
        coordinates = np.concatenate((edge_coordinates, (ticks - axis.center) / axis.span * 2))
        constant = np.full_like(coordinates, nearest_corner[1 - axis_index])
        x, y = (constant, coordinates) if axis_index else (coordinates, constant)
        screen_x, screen_y = camera.project_points(x, y, np.zeros_like(x))
        edge_y = np.where(renderer.is_outside_silhouette(x, y), screen_y, np.nan)
        edges.append(
            Curve(screen_x[:EDGE_SAMPLE_COUNT], edge_y[:EDGE_SAMPLE_COUNT], StyleId.FRAME, overlap=Overlap.UNDER)
        )

        middle_index = EDGE_SAMPLE_COUNT // 2
        side = 1 if screen_x[middle_index] > 0 else -1
        for index, label in enumerate(labels, EDGE_SAMPLE_COUNT):
            column, row = area.to_cell(screen_x[index], screen_y[index])
            layout.add_tick(label, column + side, row + 1, side)
        column, row = area.to_cell(screen_x[middle_index], screen_y[middle_index])
        name_anchors.append((column + side * (NAME_GAP + max(map(len, labels), default=0)), row + 2, side))

    for axis, anchor in zip(axes, name_anchors, strict=True):
        layout.add_name(sanitize_text(axis.name, MAX_NAME_WIDTH), *anchor)
    return [*edges, *layout.labels]


def _compute_ticks(axis: Axis) -> tuple[Array, list[str]]:
    interval = round_up(axis.span / 5)
    first_index, last_index = math.ceil(axis.low / interval + 0.1), math.floor(axis.high / interval - 0.1)
    ticks = [index * interval for index in range(first_index, last_index + 1)]
    return np.array(ticks), [
        format_number(tick, count_distinguishing_digits(tick, tick + interval, 2)) for tick in ticks
    ]
