"""Arranges the panes of an experiment in the available space."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from gdtui.config.experiment import PANE_NAMES
from gdtui.engine.vectors import Parameters
from gdtui.plots.panes.base import Pane, PaneView, ViewOptions, render_panes
from gdtui.plots.panes.fit.pane import FitPane
from gdtui.plots.panes.loss import LossPane
from gdtui.plots.panes.map.pane import MapPane
from gdtui.plots.panes.slope.pane import SlopePane
from gdtui.plots.panes.surface.pane import SurfacePane
from gdtui.plots.panes.weights import WeightsPane
from gdtui.plots.terminal.cell_buffer import CellBuffer
from gdtui.plots.terminal.chart import PlotArea
from gdtui.simulation.run_view import ParameterRunSet
lazy from gdtui.plots.panes.network.pane import NetworkPane

type Columns = list[list[str]]  # the pane names of each column, from the top

MIN_PANE_HEIGHT = 7  # rows, including the border
GRID_WIDTH, GRID_HEIGHT = 96, 22  # the smallest area for four panes
NETWORK_WIDTH_FRACTION, NETWORK_GRID_HEIGHT_FRACTION = 0.6, 0.64
MAX_GRID_UNITS = 5  # a layer with more units needs the full height
MIN_STACK_HEIGHT = 30  # for three panes in a column
PANE_CLASSES: dict[str, Callable[[], Pane[ParameterRunSet]]] = {
    "fit": FitPane,
    "loss": LossPane,
    "slope": SlopePane,
    "map": MapPane,
    "surface": SurfacePane,
    "weights": WeightsPane,
}


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


@lru_cache(maxsize=16)
def arrange_panes(
    names: tuple[str, ...], run_count: int, width: int, height: int, requested_names: tuple[str, ...] = ()
) -> Mapping[str, Box]:
    """Return the boxes of `requested_names`, side by side; by default those of the `names` that suit the size."""
    if columns := [[name] for name in requested_names if name in names]:
        return compute_boxes(columns, _get_column_weights(columns, width), Box(0, 0, width, height))
    if run_count > 1:
        return _arrange_race(names, run_count, width, height)
    columns = _arrange_columns(names, width, height)
    return compute_boxes(columns, _get_column_weights(columns, width), Box(0, 0, width, height))


@lru_cache(maxsize=16)
def arrange_network_panes(sizes: tuple[int, ...], is_selecting: bool, width: int, height: int) -> Mapping[str, Box]:
    """Return the default boxes for a network of `sizes`. The network's box does not depend on `is_selecting`."""
    network_width = round(NETWORK_WIDTH_FRACTION * width)
    if width >= GRID_WIDTH and height >= MIN_STACK_HEIGHT and max(sizes) <= MAX_GRID_UNITS:
        upper_height = round(NETWORK_GRID_HEIGHT_FRACTION * height)
        weights = network_width, width - network_width
        upper_boxes = compute_boxes([["network"], ["fit"]], weights, Box(0, 0, width, upper_height))
        lower_area = Box(0, upper_height, width, height - upper_height)
        return upper_boxes | compute_boxes([["slope"], ["loss"]], weights, lower_area)
    main_name = "slope" if is_selecting else "fit"
    heights = {main_name: height}
    if height >= MIN_STACK_HEIGHT:
        loss_height, slope_height = height // 4, height // 3
        heights = {"fit": height - loss_height - slope_height, "loss": loss_height, "slope": slope_height}
    elif height >= 2 * MIN_PANE_HEIGHT:
        loss_height = max(MIN_PANE_HEIGHT, height // 3)
        heights = {main_name: height - loss_height, "loss": loss_height}
    tops = accumulate(heights.values(), initial=0)
    return {"network": Box(0, 0, network_width, height)} | {
        name: Box(network_width, top, width - network_width, rows)
        for (name, rows), top in zip(heights.items(), tops, strict=False)
    }


def _arrange_columns(names: Sequence[str], width: int, height: int) -> Columns:
    can_stack = height >= 2 * MIN_PANE_HEIGHT
    if "fit" not in names:
        return [["map"], ["loss", "slope"] if can_stack else ["slope"]] if "map" in names else [["slope"], ["loss"]]
    if width >= GRID_WIDTH and height >= GRID_HEIGHT:
        return [["fit", "slope"], ["loss", "map"]]
    if can_stack or (width < 76 and height >= 10):
        return [["fit", "loss"], ["slope"]]
    return [["fit"], ["loss"], ["slope"]] if width >= 76 else [["loss"], ["slope"]]


def _arrange_race(names: Sequence[str], run_count: int, width: int, height: int) -> dict[str, Box]:
    """Give the loss pane the largest box, since it is the one that compares the runs."""
    other_names = [name for name in ("fit", "slope", "map") if name in names]
    if width >= GRID_WIDTH and height >= GRID_HEIGHT and len(other_names) > 2:
        loss_height = (height + 1) // 2
        lower_box = Box(0, loss_height, width, height - loss_height)
        lower_boxes = compute_boxes([[name] for name in other_names], [1.0] * len(other_names), lower_box)
        return {"loss": Box(0, 0, width, loss_height), **lower_boxes}
    if run_count > 3 and (width < GRID_WIDTH or height < GRID_HEIGHT):
        return {"loss": Box(0, 0, width, height)}
    if "fit" in names:
        stack = ["fit", "slope"] if height >= 2 * MIN_PANE_HEIGHT else ["slope"]
    else:
        stack = other_names[::-1] if height >= GRID_HEIGHT else other_names[-1:]
    return compute_boxes([["loss"], stack], [1.4, 1.0], Box(0, 0, width, height))


def _get_column_weights(columns: Columns, width: int) -> list[float]:
    """Return the relative widths. A formula's main pane is wider, as is the slope pane among three columns."""
    weights = [1.0] * len(columns)
    if columns[0] == ["slope"] or (columns[0] == ["map"] and width >= GRID_WIDTH):
        weights[0] = 1.6
    elif len(columns) == 3:
        weights[2] = 1.4
    return weights


def compute_boxes(columns: Columns, weights: Sequence[float], area: Box) -> dict[str, Box]:
    """Divide `area` into `columns` by `weights`, and each column evenly; its upper pane gets an odd row."""
    column_edges = [round(area.width * sum(weights[:index]) / sum(weights)) for index in range(len(weights) + 1)]
    boxes = {}
    for stack, (left, right) in zip(columns, pairwise(column_edges), strict=True):
        row_edges = [math.ceil(area.height * index / len(stack)) for index in range(len(stack) + 1)]
        for name, (top, bottom) in zip(stack, pairwise(row_edges), strict=True):
            boxes[name] = Box(area.left + left, area.top + top, right - left, bottom - top)
    return boxes


def create_pane(name: str) -> Pane[ParameterRunSet]:
    """Return a new pane for one of PANE_NAMES, or for "weights"."""
    if name == "network":
        return NetworkPane()
    return PANE_CLASSES[name]()


def resolve_pane_name(name: str, run_set: ParameterRunSet, options: ViewOptions) -> str:
    """Return the argument of `create_pane` for `name`. The weights replace the map of more than two parameters."""
    shows_weights = len(run_set.run.objective.parameter_names) > 2 and not options.parameter_pair
    shows_weights = shows_weights and not run_set.initial_experiment.config.hidden  # its map is the path's plane
    return "weights" if name == "map" and shows_weights else name


class PaneLayout:
    """Owns the panes, which keep their axes and static layers between frames."""

    def __init__(self) -> None:
        self._views = {name: PaneView(create_pane(name)) for name in PANE_CLASSES}
        self.panes_by_name = {name: self._views[name] for name in PANE_NAMES if name in self._views}
        self._boxes: dict[str, Box] = {}

    def draw(
        self,
        buffer: CellBuffer,
        run_set: ParameterRunSet,
        options: ViewOptions,
        visible_names: Sequence[str] = (),
        caption_height: int = 0,
    ) -> None:
        """Draw the panes, and leave `caption_height` rows of the slope pane's box blank under it."""
        names = tuple(run_set.initial_experiment.pane_names)
        self.panes_by_name["map"] = self._views[resolve_pane_name("map", run_set, options)]
        network, size = run_set.initial_experiment.network, (buffer.width, buffer.height)
        if network and "network" not in self.panes_by_name:
            self.panes_by_name["network"] = PaneView(create_pane("network"))
        if network and not visible_names and (len(run_set.runs) == 1 or options.is_selecting):
            self._boxes = dict(arrange_network_panes(network.architecture.sizes, options.is_selecting, *size))
        else:
            self._boxes = dict(arrange_panes(names, len(run_set.runs), *size, tuple(visible_names)))
        if caption_height:
            self._boxes["slope"] = self._boxes["slope"]._replace(height=self._boxes["slope"].height - caption_height)
        render_panes(run_set, options, {self.panes_by_name[name]: box[2:] for name, box in self._boxes.items()})
        for name, box in self._boxes.items():
            buffer.get_region(*box).cells[:] = self.panes_by_name[name].buffer.cells

    def clear_layout(self) -> None:
        """Remove all click targets until the next `draw`."""
        self._boxes = {}

    def get_pane_name_at(self, column: int, row: int) -> str | None:
        matching_names = (
            name
            for name, box in self._boxes.items()
            if 0 <= column - box.left < box.width and 0 <= row - box.top < box.height
        )
        return next(matching_names, None)

    def get_title_at(self, column: int, row: int) -> str | None:
        name = self.get_pane_name_at(column, row)
        return name if name and row == self._boxes[name].top else None

    def get_parameter_index_at(self, column: int, row: int) -> int | None:
        if name := self.get_pane_name_at(column, row):
            box, view = self._boxes[name], self.panes_by_name[name]
            area = view.figure and view.figure.plot.area
            if area and (position := area.get_clicked_value(column - box.left, row - box.top)):
                return view.pane.get_parameter_index_at(*position)
        return None

    def locate_plot(self, name: str) -> tuple[PlotArea, int, int]:
        """Return the plot area of the visible pane `name`, and the column and row of its first cell."""
        box, figure = self._boxes[name], self.panes_by_name[name].figure
        assert figure
        return figure.plot.area, box.left + figure.plot.area.left, box.top + figure.plot.area.top

    def get_parameters_at(self, run_set: ParameterRunSet, column: int, row: int) -> Parameters | None:
        if name := self.get_pane_name_at(column, row):
            box, view = self._boxes[name], self.panes_by_name[name]
            area = view.figure and view.figure.plot.area
            if area and (position := area.get_clicked_value(column - box.left, row - box.top)):
                return view.pane.get_parameters_at(run_set, *position)
        return None
