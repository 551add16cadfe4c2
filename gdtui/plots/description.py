"""What a pane shows, in data coordinates. The terminal renderer and the matplotlib renderer both draw it.

On a logarithmic axis, coordinates are base-10 logarithms; see `Axis.to_coordinates`.
"""

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from numpy.typing import ArrayLike

from gdtui.engine.vectors import Array
from gdtui.plots.terminal.cell_buffer import Line
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.glyphs import LineStyle
from gdtui.plots.terminal.shading import Ramp as Ramp
from gdtui.plots.terminal.styles import StyleId
lazy from gdtui.plots.diagram_layers import DiagramLayer

type Position = tuple[float, float]


class Overlap(Enum):
    """What a layer does in a terminal cell that already has dots, since a cell has one foreground color."""

    REPLACE = auto()
    UNDER = auto()  # draw only in blank cells
    MERGE_UNDER = auto()  # keep the dots of both, in the earlier layer's color
    ROUND_ROBIN = auto()  # as REPLACE, but any number of such layers keep their dots and color shared cells in turn
    ALTERNATE = auto()  # keep the dots of both, and alternate the colors from cell to cell
    SHIFT_LEFT = auto()  # as REPLACE, but a steep straight line that would hide another moves one column left
    SHIFT_RIGHT = auto()  # likewise, to the right
    INTERLEAVE = auto()  # replace, but leave every second cell where a color would otherwise vanish from its column
    MAJORITY = auto()  # keep the dots of both, in the color of the one with more dots


class Curve(NamedTuple):
    """A polyline. NaN leaves a gap. A `label` here and in other layers is for the legend of an exported figure."""

    x: ArrayLike
    y: ArrayLike
    style: StyleId
    line_style: LineStyle = LineStyle.FINE
    overlap: Overlap = Overlap.REPLACE
    label: str = ""
    marker_index: int | None = None  # a vertex with a marker, which a terminal may move one dot toward that glyph


class Scatter(NamedTuple):
    """Any number of points, as dots."""

    x: Array
    y: Array
    style: StyleId
    overlap: Overlap = Overlap.REPLACE
    label: str = ""


class Markers(NamedTuple):
    """A few points, each as `symbol`. If `is_clamped`, one outside the axes is an arrow at the edge."""

    x: Sequence[float]
    y: Sequence[float]
    symbol: str
    style: StyleId
    is_clamped: bool = False
    label: str = ""
    is_class_symbol: bool = False  # a letter is then the marker itself, and not a run's label


class Rule(NamedTuple):
    """A vertical line at `x`, or a horizontal one at `y`, under the other layers."""

    style: StyleId
    symbol: str
    x: float | None = None
    y: float | None = None
    label: str = ""


class Arrow(NamedTuple):
    start: Position
    end: Position
    style: StyleId
    label: str = ""


class StepArrow(NamedTuple):
    """An arrow along the bottom of the plot from `start`'s x to `end_x`, tied to `start` by a vertical line."""

    start: Position
    end_x: float
    style: StyleId
    label: str = ""


class Bars(NamedTuple):
    """Horizontal bars from x = 0 to each of `values`, at `y`."""

    y: Sequence[float]
    values: Sequence[float]
    style: StyleId
    label: str = ""


class Text(NamedTuple):
    """`alignment` is the fraction of the text that lies left of `position`."""

    position: Position
    text: str
    style: StyleId
    alignment: float = 0.0


class Shading(NamedTuple):
    """`compute_values(x_values, y_values)` returns a row for each y, of values from 0 to 1, or NaN for no color."""

    compute_values: Callable[[Array, Array], Array]
    ramp: Ramp


class Inset(NamedTuple):
    """A magnified `plot` inside another, whose box is in the outer plot's cells. A line ties it to `anchor`."""

    plot: Plot
    title: str
    anchor: Position


type Layer = Curve | Scatter | Markers | Rule | Arrow | StepArrow | Bars | Text | Shading | Inset | DiagramLayer


class StaticLayers(NamedTuple):
    """Layers under all others, which a renderer may cache for as long as `key` and the plot's area are equal."""

    key: Hashable
    create_layers: Callable[[], Sequence[Layer]]


class Plot(NamedTuple):
    area: PlotArea
    layers: Sequence[Layer]
    static_layers: StaticLayers | None = None


class Figure(NamedTuple):
    name: str  # such as "Loss"
    plot: Plot
    titles: Sequence[Line] = ()  # alternatives, longest first
    legends: Sequence[Line] = ()  # likewise; for the terminal only
    captions: Sequence[Line] = ()  # one for each of the area's caption rows
    key: str = ""  # that zooms the pane
