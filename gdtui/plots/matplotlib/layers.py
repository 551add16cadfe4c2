"""Draws the layers of a plot on matplotlib axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch

from gdtui.errors import sanitize_text
from gdtui.plots.description import (
    Arrow,
    Bars,
    Curve,
    Inset,
    Layer,
    Markers,
    Overlap,
    Plot,
    Position,
    Rule,
    Scatter,
    Shading,
    StepArrow,
    Text,
)
from gdtui.plots.matplotlib.axes import (
    configure_axes,
    convert_coordinates,
    convert_position,
    draw_axis_break,
    get_limits,
    get_size_inches,
)
from gdtui.plots.matplotlib.diagram import draw_diagram_layer
from gdtui.plots.matplotlib.palette import (
    FRAME_COLOR,
    MARKER_SHAPES,
    MarkerShape,
    compute_shading_colors,
    get_class_shape,
    get_color,
    get_ramp_legend,
)
from gdtui.plots.matplotlib.run_labels import MARKER_SIZE, RunLabel, draw_run_labels
from gdtui.plots.matplotlib.scatter import draw_points
from gdtui.plots.matplotlib.text import SMALL_FONT_SIZE, get_text_properties, measure_text
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.glyphs import LineStyle

type LegendHandles = dict[str, Artist]  # by label

# matplotlib's lines are at 2, and its text at 3.
SHADING_ZORDER, UNDERLAY_ZORDER, MARKER_ZORDER, TEXT_ZORDER, INSET_ZORDER = 0.8, 1.9, 4, 5, 6
SHADING_PIXELS_PER_CELL = 6  # horizontally; a cell is twice as high as it is wide
STRIPE_LENGTH = 5  # in line widths
MIN_ARROW_LENGTH_POINTS = 7  # the length of the head
LINE_PROPERTIES: dict[LineStyle, dict[str, Any]] = {
    LineStyle.FINE: {"linewidth": 1.7, "linestyle": "-"},
    LineStyle.HEAVY: {"linewidth": 2.4, "linestyle": "-"},
    LineStyle.FAINT: {"linewidth": 1.1, "linestyle": (0, (3, 2))},
    LineStyle.DASHED: {"linewidth": 1.7, "linestyle": (0, (4, 2.5))},
    LineStyle.POINTS: {"linewidth": 1.5, "linestyle": ":"},
}


def draw_plot(axes: Axes, plot: Plot, static_layers: Sequence[Layer] = ()) -> LegendHandles:
    """Draw `static_layers` and then those of `plot`, and return a legend handle for each label."""
    drawer = LayerDrawer(axes, plot.area)
    handles: LegendHandles = {}
    if plot.area.y.has_zero_break:
        draw_axis_break(axes, plot.area)
    for layer in (*static_layers, *plot.layers):
        handles |= drawer.draw_layer(layer)  # of layers with one label, the topmost gives the handle
    drawer.interleave_curves([layer for layer in plot.layers if isinstance(layer, Curve)])
    draw_run_labels(axes, drawer.run_labels)
    return handles


class LayerDrawer:
    """Draws layers in the coordinates of `area` on `axes`, which `configure_axes` has set to that area."""

    def __init__(self, axes: Axes, area: PlotArea) -> None:
        self._axes, self._area = axes, area
        self.run_labels: list[RunLabel] = []  # in drawing order; their layout depends on all of them

    def draw_layer(self, layer: Layer) -> LegendHandles:
        """Draw `layer`, and return its legend handles; none if it has no label or shows nothing."""
        handle: Artist | None
        match layer:
            case Curve():
                handle = self._draw_curve(layer)
            case Scatter():
                handle = self._draw_scatter(layer)
            case Markers():
                handle = self._draw_markers(layer)
            case Rule():
                handle = self._draw_rule(layer)
            case Arrow():
                handle = self._draw_arrow(layer.start, layer.end, layer.style)
            case StepArrow():
                handle = self._draw_step_arrow(layer)
            case Bars():
                handle = self._draw_bars(layer)
            case Text():
                self._draw_text(layer)
                return {}
            case Shading():
                self._draw_shading(layer)
                return {label: Patch(fc=color, ec=FRAME_COLOR, lw=0.5) for label, color in get_ramp_legend(layer.ramp)}
            case Inset():
                return self._draw_inset(layer)
            case _:
                return draw_diagram_layer(self._axes, layer)
        return {layer.label: handle} if handle and layer.label else {}

    def interleave_curves(self, curves: Sequence[Curve]) -> None:
        """Redraw the ROUND_ROBIN `curves` with staggered dashes, which show only where one would hide another."""
        shared_curves = [curve for curve in curves if curve.overlap is Overlap.ROUND_ROBIN]
        for index, curve in enumerate(shared_curves[:-1]):
            if line := self._draw_curve(curve):
                line.set_linestyle((index * STRIPE_LENGTH, (STRIPE_LENGTH, (len(shared_curves) - 1) * STRIPE_LENGTH)))

    def _draw_curve(self, curve: Curve) -> Line2D | None:
        x, y = convert_coordinates(self._area.x, curve.x), convert_coordinates(self._area.y, curve.y)
        properties: dict[str, Any] = LINE_PROPERTIES[curve.line_style] | {
            "color": get_color(curve.style),
            "marker": "none",
        }
        if curve.overlap in (Overlap.UNDER, Overlap.MERGE_UNDER):
            properties["zorder"] = UNDERLAY_ZORDER
        line = self._axes.add_line(Line2D(x, y, solid_capstyle="round", **properties))
        return line if np.isfinite(x + y).sum() > 1 else None

    def _draw_scatter(self, scatter: Scatter) -> Artist | None:
        x, y = convert_coordinates(self._area.x, scatter.x), convert_coordinates(self._area.y, scatter.y)
        draw_points(self._axes, x, y, get_color(scatter.style))
        return _create_markers([], [], MARKER_SHAPES["•"], scatter.style) if len(x) else None

    def _draw_markers(self, markers: Markers) -> Artist | None:
        positions_by_symbol: dict[str, list[Position]] = {}
        for x, y in zip(markers.x, markers.y, strict=True):
            exit_arrow = self._area.get_exit_arrow(x, y)
            if math.isnan(x) or math.isnan(y) or (exit_arrow and not markers.is_clamped):
                continue
            if exit_arrow:
                x, y = np.clip(x, self._area.x.low, self._area.x.high), np.clip(y, self._area.y.low, self._area.y.high)
            positions_by_symbol.setdefault(exit_arrow or markers.symbol, []).append(convert_position(self._area, x, y))
        handle = None
        for symbol, positions in positions_by_symbol.items():
            x_values, y_values = zip(*positions, strict=True)
            shape = MARKER_SHAPES.get(symbol, MarkerShape("o", MARKER_SIZE))
            if markers.is_class_symbol:
                shape = get_class_shape(symbol)
            handle = self._axes.add_line(_create_markers(x_values, y_values, shape, markers.style))
            if symbol not in MARKER_SHAPES and not markers.is_class_symbol:  # such as a run's letter
                handle = _create_markers([], [], MARKER_SHAPES["●"], markers.style)
                self.run_labels += [RunLabel(position, symbol, get_color(markers.style)) for position in positions]
        return handle

    def _draw_rule(self, rule: Rule) -> Artist | None:
        x, y = convert_position(self._area, rule.x or 0.0, rule.y or 0.0)
        line_style = "-" if rule.symbol in "│─" else (0, (4, 3))
        draw_line, position = (self._axes.axhline, y) if rule.x is None else (self._axes.axvline, x)
        return draw_line(position, color=get_color(rule.style), lw=1, linestyle=line_style, zorder=UNDERLAY_ZORDER)

    def _draw_arrow(self, start: Position, end: Position, style: int) -> Artist | None:
        """Draw an arrow to scale. Its head shrinks to fit an arrow shorter than MIN_ARROW_LENGTH_POINTS."""
        start, end = convert_position(self._area, *start), convert_position(self._area, *end)
        length_points = math.dist(*self._axes.transData.transform([start, end])) / self._axes.figure.dpi * 72
        if not length_points > 0:
            return None
        head_scale = max(0.5, min(1, length_points / MIN_ARROW_LENGTH_POINTS))
        color = get_color(style)
        arrow = FancyArrowPatch(start, end, arrowstyle="-|>", shrinkA=0, shrinkB=0, mutation_scale=13 * head_scale)
        arrow.set(color=color, linewidth=1.4, zorder=MARKER_ZORDER - 0.5)
        self._axes.add_artist(arrow)
        return Line2D([], [], color=color, linewidth=1.4, marker=">", markersize=5)

    def _draw_step_arrow(self, arrow: StepArrow) -> Artist | None:
        (x, y), bottom = arrow.start, self._area.y.low
        if self._area.get_exit_arrow(x, y):
            return None
        self._draw_tie((x, y), (x, bottom))
        edges = self._area.cell_to_value(np.array([-0.5, self._area.width - 0.5]), 0)[0]
        end_x = float(np.clip(arrow.end_x, *edges))  # so that the head shows the direction of a step out of the axes
        return self._draw_arrow((x, bottom), (end_x, bottom), arrow.style)

    def _draw_tie(self, start: Position, end: Position) -> None:
        x, y = zip(convert_position(self._area, *start), convert_position(self._area, *end), strict=True)
        self._axes.add_line(Line2D(x, y, color=FRAME_COLOR, linewidth=0.9, linestyle=":", zorder=UNDERLAY_ZORDER))

    def _draw_bars(self, bars: Bars) -> Artist:
        zero, row_height = convert_position(self._area, 0.0, 0.0)[0], np.diff(get_limits(self._area)[2:])[0]
        y, lengths = convert_coordinates(self._area.y, bars.y), convert_coordinates(self._area.x, bars.values) - zero
        color = get_color(bars.style)
        self._axes.barh(y, lengths, row_height / self._area.height * 0.8, zero, color=color, linewidth=0)
        return Patch(color=color)

    def _draw_text(self, text: Text) -> None:
        content = sanitize_text(text.text).strip()
        (x, y), (left, right, _, _) = convert_position(self._area, *text.position), get_limits(self._area)
        width = measure_text(content, SMALL_FONT_SIZE) / get_size_inches(self._axes)[0] * (right - left)
        start = max(left, min(x - text.alignment * width, right - width))  # kept inside the axes
        self._axes.text(
            start + width / 2,
            y,
            content,
            ha="center",
            va="center_baseline",
            zorder=TEXT_ZORDER,
            bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5},
            **get_text_properties(content, SMALL_FONT_SIZE, get_color(text.style)),
        )

    def _draw_shading(self, shading: Shading) -> None:
        area = self._area
        columns, rows = (
            (np.arange(cell_count * pixel_count) + 0.5) / pixel_count - 0.5
            for cell_count, pixel_count in (
                (area.width, SHADING_PIXELS_PER_CELL),
                (area.height, 2 * SHADING_PIXELS_PER_CELL),
            )
        )
        colors = compute_shading_colors(shading.compute_values(*area.cell_to_value(columns, rows)), shading.ramp)
        self._axes.imshow(
            colors,
            extent=get_limits(area),
            origin="upper",
            aspect="auto",
            interpolation="bilinear",
            zorder=SHADING_ZORDER,
        )

    def _draw_inset(self, inset: Inset) -> LegendHandles:
        area, (left, top, width, height) = self._area, inset.plot.area.box
        bounds = left / area.width, 1 - (top + height) / area.height, width / area.width, height / area.height
        axes = self._axes.inset_axes(bounds, zorder=INSET_ZORDER)
        configure_axes(axes, inset.plot.area)
        axes.spines[:].set_visible(True)
        axes.set_facecolor("#fafafa")
        title_box = {"facecolor": "white", "edgecolor": FRAME_COLOR, "linewidth": 0.8, "pad": 2}
        title_properties = get_text_properties(inset.title, SMALL_FONT_SIZE - 1)
        axes.set_title(inset.title, y=1, pad=0, va="center", bbox=title_box, **title_properties)
        anchor_column, anchor_row = area.to_cell(*inset.anchor)
        nearest_column = min(max(anchor_column, left - 0.5), left + width - 0.5)
        nearest_row = min(max(anchor_row, top - 0.5), top + height - 0.5)
        nearest_x, nearest_y = area.cell_to_value(nearest_column, nearest_row)
        self._draw_tie(inset.anchor, (inset.anchor[0] if nearest_column == anchor_column else nearest_x, nearest_y))
        return draw_plot(axes, inset.plot)


def _create_markers(x: Sequence[float], y: Sequence[float], shape: MarkerShape, style: int) -> Line2D:
    color = get_color(style)
    markers = Line2D(x, y, linestyle="none", marker=shape.marker, markersize=shape.size, zorder=MARKER_ZORDER)
    if shape.marker.startswith("$"):  # a letter, whose strokes a white edge would cover
        markers.set(color=color, markeredgewidth=0.3, clip_on=False)
    elif shape.is_filled:
        markers.set(markerfacecolor=color, markeredgecolor="white", markeredgewidth=0.6, clip_on=False)
    else:
        markers.set(markerfacecolor="none", markeredgecolor=color, markeredgewidth=1.4, clip_on=False)
    return markers
