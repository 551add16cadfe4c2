"""Draws figure descriptions into cells, with one plotext call for all the curves of a frame."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from gdtui.plots.description import (
    Arrow,
    Bars,
    Curve,
    Figure,
    Inset,
    Layer,
    Markers,
    Plot,
    Rule,
    Scatter,
    Shading,
    StepArrow,
    Text,
)
from gdtui.plots.terminal.annotations import draw_inset_frame, draw_step_arrow
from gdtui.plots.terminal.areas import draw_arrowhead, draw_shading
from gdtui.plots.terminal.axis_names import AxisNames
from gdtui.plots.terminal.bars import draw_bars
from gdtui.plots.terminal.canvas import Canvas
from gdtui.plots.terminal.cell_buffer import CellBuffer, Cells
from gdtui.plots.terminal.chart import PlotArea, draw_frame, draw_title
from gdtui.plots.terminal.clipping import Polyline
from gdtui.plots.terminal.glyphs import LineStyle
from gdtui.plots.terminal.overlap import draw_dots
from gdtui.plots.terminal.rasterizer import DotPatterns, get_patterns, rasterize_polylines
from gdtui.plots.terminal.scatter import rasterize_points
lazy from gdtui.plots.terminal.diagram import draw_diagram_layer


class FigureRenderer:
    """Renders one pane's figures, and caches its frame, its static layers and a plot that has not moved."""

    def __init__(self) -> None:
        self._axis_names = AxisNames()
        self._static_cache: tuple[Hashable, CellBuffer, DotPatterns] | None = None
        self._plot_cache: tuple[object, Cells] | None = None

    def draw_figure(self, buffer: CellBuffer, figure: Figure, polylines: Sequence[Polyline]) -> None:
        """Draw `figure`, whose `polylines` come from `clip_curves`."""
        area = figure.plot.area
        static_buffer, static_dots = self._get_static_layers(figure.plot, buffer)
        plot_key = _compute_plot_key(figure.plot.layers, polylines, static_buffer)
        if plot_key and self._plot_cache and self._plot_cache[0] == plot_key:
            buffer.cells[:] = self._plot_cache[1]
        else:
            buffer.cells[:] = static_buffer.cells
            canvas = _create_canvas(buffer, area)
            canvas.dots |= static_dots
            _draw_layers(canvas, figure.plot.layers, iter(polylines))
            self._axis_names.draw_names(canvas, figure.name)
            self._plot_cache = (plot_key, buffer.cells.copy()) if plot_key else None
        for row, caption in enumerate(figure.captions, 1):
            buffer.write_line(
                max(1, (buffer.width - buffer.measure_line(caption)) // 2), row, caption, buffer.width - 1
            )
        draw_title(buffer, f"{figure.key} {figure.name}".strip(), figure.titles, figure.legends)

    def _get_static_layers(self, plot: Plot, pane_buffer: CellBuffer) -> tuple[CellBuffer, DotPatterns]:
        buffer_format = pane_buffer.width, pane_buffer.height, pane_buffer.glyphs, pane_buffer.is_light_background
        key = plot.static_layers and plot.static_layers.key, plot.area.key, buffer_format
        if self._static_cache is None or self._static_cache[0] != key:
            buffer = CellBuffer.create_blank(*buffer_format)
            draw_frame(buffer, plot.area)
            canvas = _create_canvas(buffer, plot.area)
            layers = plot.static_layers.create_layers() if plot.static_layers else ()
            polylines = list(clip_curves(plot.area, layers))
            rasterize_polylines(polylines)
            _draw_layers(canvas, layers, iter(polylines))
            self._static_cache = key, buffer, canvas.dots
        return self._static_cache[1:]


def draw_figures(jobs: Sequence[tuple[FigureRenderer, CellBuffer, Figure]]) -> None:
    """Draw each figure into its buffer with its renderer."""
    polylines_by_job = [list(clip_curves(figure.plot.area, figure.plot.layers)) for _, _, figure in jobs]
    rasterize_polylines(polyline for polylines in polylines_by_job for polyline in polylines)
    for (renderer, buffer, figure), polylines in zip(jobs, polylines_by_job, strict=True):
        renderer.draw_figure(buffer, figure, polylines)


def clip_curves(area: PlotArea, layers: Iterable[Layer]) -> Iterator[Polyline]:
    """Yield a polyline for each curve and arrow in `layers`, insets included, in drawing order."""
    for layer in layers:
        if isinstance(layer, Curve):
            yield area.clip_polyline(layer.x, layer.y, layer.marker_index)
        elif isinstance(layer, Arrow):
            x, y = zip(layer.start, layer.end, strict=True)
            yield area.clip_polyline(x, y)
        elif isinstance(layer, Inset):
            yield from clip_curves(layer.plot.area, layer.plot.layers)


def _compute_plot_key(layers: Sequence[Layer], polylines: Sequence[Polyline], static_buffer: CellBuffer) -> object:
    """Return a key that is equal while no curve moves by a dot; None if `layers` has more than curves and text."""
    if not all(isinstance(layer, Curve | Text) for layer in layers):
        return None
    layer_keys = [layer._replace(x=0, y=0) if isinstance(layer, Curve) else layer for layer in layers]
    return static_buffer, *polylines, *layer_keys


def _create_canvas(buffer: CellBuffer, area: PlotArea) -> Canvas:
    return Canvas(buffer.get_region(*area.box), area.x, area.y)


def _draw_layers(canvas: Canvas, layers: Iterable[Layer], polylines: Iterator[Polyline]) -> None:
    for layer in layers:
        match layer:
            case Curve():
                patterns = get_patterns(next(polylines), canvas.width, canvas.height)
                draw_dots(canvas, patterns, layer.style, layer.line_style, layer.overlap)
            case Markers():
                draw_marker = canvas.draw_clamped_marker if layer.is_clamped else canvas.draw_marker
                for x, y in zip(layer.x, layer.y, strict=True):
                    draw_marker(x, y, layer.symbol, layer.style)
            case Scatter():
                draw_dots(
                    canvas, rasterize_points(canvas, layer.x, layer.y), layer.style, LineStyle.POINTS, layer.overlap
                )
            case Rule():
                canvas.draw_rule(layer.style, layer.symbol, layer.x, layer.y)
            case Text():
                column, row = canvas.to_cell(*layer.position)
                width = canvas.buffer.measure_line([(layer.text, layer.style)])
                left = min(column - round(layer.alignment * (width - 1)), canvas.width - width)
                canvas.write_text(max(0, left), row, layer.text, layer.style)
            case Arrow():
                draw_dots(canvas, get_patterns(next(polylines), canvas.width, canvas.height), layer.style)
                draw_arrowhead(canvas, layer)
            case StepArrow():
                draw_step_arrow(canvas, layer)
            case Bars():
                draw_bars(canvas, layer)
            case Shading():
                draw_shading(canvas, layer)
            case Inset():
                draw_inset_frame(canvas, layer)
                _draw_layers(_create_canvas(canvas.buffer, layer.plot.area), layer.plot.layers, polylines)
            case _:
                draw_diagram_layer(canvas, layer)
