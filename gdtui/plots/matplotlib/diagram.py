"""Draws the pictures, links and labels of a network's diagram on matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from gdtui.errors import sanitize_text
from gdtui.plots.diagram_layers import LARGE_LEVEL, NEGATIVE_STYLE, POSITIVE_STYLE, DiagramLayer, Label, Links, Pictures
from gdtui.plots.matplotlib.palette import FRAME_COLOR, get_color
from gdtui.plots.matplotlib.text import SMALL_FONT_SIZE, get_text_properties
from gdtui.plots.terminal.styles import StyleId

LINE_WIDTHS_BY_LEVEL = (0.4, 0.4, 0.8, 1.4, 2.4)
PICTURE_ZORDER, LABEL_ZORDER = 3, 5
BAR_CHART_PIXEL_ROWS = 64
ALIGNMENT_NAMES = {0.0: "left", 0.5: "center", 1.0: "right"}


def draw_diagram_layer(axes: Axes, layer: DiagramLayer) -> dict[str, Artist]:
    """Draw `layer`, and return its legend handles by label."""
    match layer:
        case Pictures():
            return _draw_pictures(axes, layer)
        case Links():
            return _draw_links(axes, layer)
        case Label():
            text = sanitize_text("".join(text for text, _ in layer.line))
            properties = get_text_properties(text, SMALL_FONT_SIZE - 1, get_color(layer.line[0][1]))
            box = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 0.3}
            alignment = ALIGNMENT_NAMES[layer.alignment]
            y = -layer.row - (0.15 if layer.alignment else 0)  # a name must not cover the picture above it
            axes.text(layer.column, y, text, ha=alignment, va="center", zorder=LABEL_ZORDER, bbox=box, **properties)
            return {}


def _draw_pictures(axes: Axes, pictures: Pictures) -> dict[str, Artist]:
    colors = get_color(NEGATIVE_STYLE), "#ffffff", get_color(pictures.positive_style)
    color_map, values = LinearSegmentedColormap.from_list("signed", colors, 255), pictures.values
    if pictures.bar_heights is not None:
        is_filled = np.linspace(1, 0, BAR_CHART_PIXEL_ROWS)[:, None] <= pictures.bar_heights[:, None]
        values = np.sign(values)[:, None] * is_filled
    limits, left = axes.axis(), pictures.left - 0.5
    for top, image in zip(pictures.tops, values, strict=True):
        bottom = 0.5 - top - pictures.height
        extent = left, left + pictures.width, bottom, bottom + pictures.height
        interpolation = "bilinear" if pictures.bar_heights is None else "nearest"
        axes.imshow(
            color_map((image + 1) / 2),
            extent=extent,
            origin="upper",
            aspect="auto",
            interpolation=interpolation,
            zorder=PICTURE_ZORDER,
        )
        frame = Rectangle((left, bottom), pictures.width, pictures.height, fill=False, clip_on=False)
        frame.set(edgecolor=FRAME_COLOR, linewidth=0.6, zorder=PICTURE_ZORDER + 0.1)
        axes.add_patch(frame)
    axes.axis(limits)  # `imshow` sets them to its extent
    return {label: Patch(color=color) for label, color in zip(pictures.labels, colors[::2], strict=False)}


def _create_line(level: int, is_selected: bool = False) -> Line2D:
    style = StyleId.TANGENT if is_selected else NEGATIVE_STYLE if level < 0 else POSITIVE_STYLE
    width = LINE_WIDTHS_BY_LEVEL[abs(level)] + 0.6 * is_selected
    line_style: Any = (0, (4 / width, 2.5 / width)) if level < 0 else "-"
    zorder = 2.9 if is_selected else 2 + abs(level) / 10
    return Line2D([], [], color=get_color(style), linewidth=width, linestyle=line_style, zorder=zorder)


def _draw_links(axes: Axes, links: Links) -> dict[str, Artist]:
    handles: dict[str, Artist] = {"weight < 0": _create_line(-2), "weight > 0": _create_line(2)}
    handles[links.large_label] = _create_line(LARGE_LEVEL)
    for index, ((left, start, right, end), level) in enumerate(zip(links.segments, links.levels.tolist(), strict=True)):
        is_selected = index == links.selected_index
        if level or is_selected:
            line = axes.add_line(_create_line(level, is_selected))
            line.set_data([left - 0.5, right + 0.5], [-start, -end])
            handles |= {"selected weight": line} if is_selected else {}
    return handles
