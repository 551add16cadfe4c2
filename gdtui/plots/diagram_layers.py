"""The layers of a network's diagram. Their plot has one unit for each cell: x is the column, and y minus the row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdtui.engine.vectors import Array
from gdtui.plots.terminal.cell_buffer import Line
from gdtui.plots.terminal.styles import StyleId

type Segment = tuple[float, float, float, float]  # the column and row of the start, and those of the end

NEGATIVE_STYLE, POSITIVE_STYLE = StyleId.DATA, StyleId.OTHER_CLASS  # as the fit pane's first and second class
HIDDEN_LEVEL, TINY_LEVEL, SMALL_LEVEL, MEDIUM_LEVEL, LARGE_LEVEL = range(5)  # of a link's weight


class Pictures(NamedTuple):
    """Pictures of `width` × `height` cells, one below another, of values from -1 to 1.

    `values` has the shape (picture, y, x), from the top left. With `bar_heights`, from 0 to 1, both have the shape
    (picture, x), and each picture is a bar chart, in which a height of -1 is a gap.
    """

    left: int
    tops: tuple[int, ...]
    width: int
    height: int
    values: Array
    bar_heights: Array | None = None
    positive_style: StyleId = POSITIVE_STYLE
    use_shading: bool = True  # otherwise a terminal draws characters
    labels: tuple[str, ...] = ()  # of the negative and the positive color, for an exported figure's legend


class Links(NamedTuple):
    """A line for each weight. A negative one is dashed, and a larger one is heavier and lies over a smaller one."""

    segments: tuple[Segment, ...]
    levels: NDArray[np.int8]  # from HIDDEN_LEVEL to LARGE_LEVEL, with the weight's sign
    selected_index: int | None
    large_label: str  # what LARGE_LEVEL means, for an exported figure's legend
    use_shading: bool = True  # a terminal then has dim colors


class Label(NamedTuple):
    """Text that hides what is under it. `alignment` is the fraction of it that lies left of `column`."""

    column: float
    row: int
    line: Line
    alignment: float = 0.0


type DiagramLayer = Pictures | Links | Label
