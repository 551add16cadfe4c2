"""Arranges figure descriptions in a grid of panels, each with its title, captions and legend."""

import io
import math
import re
from collections.abc import Hashable, Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy
from PIL import Image

from gdtui.errors import sanitize_text
from gdtui.plots import description
from gdtui.plots.matplotlib.axes import configure_axes, select_y_ticks
from gdtui.plots.matplotlib.layers import LegendHandles, draw_plot
from gdtui.plots.matplotlib.palette import get_color
from gdtui.plots.matplotlib.text import (
    FONT_SIZE,
    HEADING_FONT_SIZE,
    SMALL_FONT_SIZE,
    TITLE_FONT_SIZE,
    get_text_properties,
    measure_text,
    shrink_font_size,
)
from gdtui.plots.terminal.cell_buffer import Line
from gdtui.plots.terminal.styles import StyleId

# In inches. The layout is fixed, so that the frames of an animation align.
PANEL_WIDTH, PANEL_HEIGHT = 5.6, 5.15
LEFT_MARGIN, RIGHT_MARGIN, TOP_MARGIN, BOTTOM_MARGIN = 0.85, 0.25, 0.85, 1.05
MARGIN_INCREMENT = 0.6  # long tick labels widen the left margin by multiples of this
HEADING_LINE_HEIGHT, AXIS_NAME_WIDTH, LEGEND_HANDLE_WIDTH = 0.25, 0.3, 0.42
CAPTION_LINE_POINTS, LEGEND_OFFSET_POINTS = 12, 34
MAX_COLUMN_COUNT, RESERVED_CAPTION_ROW_COUNT = 3, 2
RUN_LABEL_PATTERN = re.compile(r"[A-Z]\b")


class NotebookFigure(Figure):
    """A figure that a notebook displays even if pyplot, which registers the usual formatter, was never imported."""

    def _repr_png_(self) -> bytes:
        output = io.BytesIO()
        self.savefig(output, format="png", facecolor="white")
        return output.getvalue()


class FigureRenderer:
    """Draws successive frames of `panel_count` descriptions, under `heading_line_count` lines, on one figure."""

    def __init__(self, panel_count: int, heading_line_count: int, dpi: float = 100) -> None:
        row_count = math.ceil(panel_count / MAX_COLUMN_COUNT)
        column_count = math.ceil(panel_count / row_count)
        self._size = column_count * PANEL_WIDTH, row_count * PANEL_HEIGHT + heading_line_count * HEADING_LINE_HEIGHT
        self.figure = NotebookFigure(self._size, dpi, facecolor="white")
        self.figure.set_layout_engine("none")
        self._canvas = FigureCanvasAgg(self.figure)
        self._panels = [
            Panel(
                self.figure, index % column_count * PANEL_WIDTH, (row_count - 1 - index // column_count) * PANEL_HEIGHT
            )
            for index in range(panel_count)
        ]

    @np.errstate(all="ignore")
    def draw_frame(self, descriptions: Sequence[description.Figure], heading: Sequence[str]) -> None:
        width, height = self._size
        for text in list(self.figure.texts):
            text.remove()
        for index, line in enumerate(map(sanitize_text, heading)):
            size = shrink_font_size(line, FONT_SIZE if index else HEADING_FONT_SIZE, width - 2 * RIGHT_MARGIN)
            y = 1 - (index + 1) * HEADING_LINE_HEIGHT / height
            self.figure.text(0.5, y, line, ha="center", **get_text_properties(line, size))
        caption_row_count = max(len(figure.captions) for figure in descriptions)
        if caption_row_count:  # the titles then align across the panels, and across frames
            caption_row_count = max(caption_row_count, RESERVED_CAPTION_ROW_COUNT)
        for panel, pane_description in zip(self._panels, descriptions, strict=True):
            panel.draw_description(pane_description, caption_row_count)

    def rasterize_frame(self) -> Image.Image:
        pixels, size = self._canvas.print_to_buffer()  # type: ignore[no-untyped-call]
        return Image.frombytes("RGBA", size, pixels).convert("RGB")


class Panel:
    """The axes of one pane, in the box whose lower left corner is at (`left`, `bottom`) inches."""

    def __init__(self, figure: Figure, left: float, bottom: float) -> None:
        self._figure, self._left, self._bottom = figure, left, bottom
        self._axes: Axes = figure.add_axes((0, 0, 1, 1))
        self._width = 0.0  # of the axes, in inches
        self._area_key: Hashable = None

    def draw_description(self, figure: description.Figure, caption_row_count: int) -> None:
        axes, plot = self._axes, figure.plot
        # `Axes.clear` would also rebuild the ticks, which costs more than the rest of a frame.
        for artist in (*axes.lines, *axes.patches, *axes.images, *axes.texts, *axes.child_axes):
            artist.remove()
        axes.containers.clear()
        area_key = plot.area.key, tuple(plot.area.x_ticks), tuple(plot.area.y_ticks)
        if area_key != self._area_key:
            self._area_key = area_key
            self._position_axes([label for _, label in select_y_ticks(plot.area)])
            configure_axes(axes, plot.area)
        axes.set_label(figure.name)
        self._draw_legend(draw_plot(axes, plot, plot.static_layers.create_layers() if plot.static_layers else ()))
        self._draw_titles(figure, caption_row_count)

    def _position_axes(self, y_labels: Sequence[str]) -> None:
        label_width = max((measure_text(label, SMALL_FONT_SIZE) for label in y_labels), default=0)
        increment_count = math.ceil(max(0, label_width + AXIS_NAME_WIDTH - LEFT_MARGIN) / MARGIN_INCREMENT)
        left_margin = min(LEFT_MARGIN + MARGIN_INCREMENT * increment_count, PANEL_WIDTH / 2)
        self._width, height = PANEL_WIDTH - left_margin - RIGHT_MARGIN, PANEL_HEIGHT - TOP_MARGIN - BOTTOM_MARGIN
        left, bottom, width, height = np.divide(
            (self._left + left_margin, self._bottom + BOTTOM_MARGIN, self._width, height),
            np.tile(self._figure.get_size_inches(), 2),
        )
        self._axes.set_position((left, bottom, width, height))

    def _draw_titles(self, figure: description.Figure, caption_row_count: int) -> None:
        axes, captions = self._axes, [caption for caption in figure.captions if _join_spans(caption)]
        for row, caption in enumerate(captions, 1):
            text = _join_spans(caption)
            size = shrink_font_size(text, SMALL_FONT_SIZE, self._width)
            transform = offset_copy(
                axes.transAxes, self._figure, y=7 + (caption_row_count - row) * CAPTION_LINE_POINTS, units="points"
            )
            axes.text(
                0.5,
                1,
                text,
                ha="center",
                transform=transform,
                **get_text_properties(text, size, get_color(caption[0][1])),
            )
        titles = [f"{figure.name}: {text}" for text in map(_join_spans, figure.titles) if text] or [figure.name]
        title = next((text for text in titles if measure_text(text, FONT_SIZE) <= self._width), titles[-1])
        size = shrink_font_size(title, TITLE_FONT_SIZE, self._width)
        axes.set_title(title, y=1, pad=9 + caption_row_count * CAPTION_LINE_POINTS, **get_text_properties(title, size))

    def _draw_legend(self, handles: LegendHandles) -> None:
        """Draw the legend below the axes, where it hides no data."""
        if previous_legend := self._axes.get_legend():
            previous_legend.remove()
        if not handles:
            return
        run_labels = sorted(label for label in handles if RUN_LABEL_PATTERN.match(label))  # drawn in another order
        handles = {label: handles[label] for label in run_labels} | handles
        labels = [sanitize_text(label, 48) for label in handles]
        legend = self._axes.legend(
            list(handles.values()),
            [""] * len(labels),  # a label that starts with an underscore would be dropped
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=offset_copy(self._axes.transAxes, self._figure, y=-LEGEND_OFFSET_POINTS, units="points"),
            ncols=_count_legend_columns(labels, self._width + 2 * RIGHT_MARGIN),
            fontsize=SMALL_FONT_SIZE,
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            labelspacing=0.25,
            columnspacing=1.1,
            handlelength=1.6,
            handletextpad=0.5,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, **get_text_properties(label, SMALL_FONT_SIZE))


def _count_legend_columns(labels: Sequence[str], max_width: float) -> int:
    """Return the column count of the legend with the fewest rows that is at most `max_width` inches wide."""
    widths = [measure_text(label, SMALL_FONT_SIZE) + LEGEND_HANDLE_WIDTH for label in labels]
    for row_count in range(1, len(labels)):
        column_count = math.ceil(len(labels) / row_count)
        if sum(column.max() for column in np.array_split(widths, column_count)) <= max_width:
            return column_count
    return 1


def _join_spans(line: Line) -> str:
    """Return the text of `line`. A color bar, which is a run of spaces in shading styles, becomes the word "to".

    Wide gaps, which separate phrases on the terminal, become commas.
    """
    groups = groupby(line, lambda span: span[1] not in StyleId and span[0].isspace())
    parts = ("to" if is_color_bar else "".join(text for text, _ in spans) for is_color_bar, spans in groups)
    return re.sub(r",? {2,}", ", ", sanitize_text("".join(parts)).strip())
