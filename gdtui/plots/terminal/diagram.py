"""Draws the pictures, links and labels of a network's diagram into cells."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.color import Color

from gdtui.engine.vectors import Array, Indices
from gdtui.plots.diagram_layers import (
    LARGE_LEVEL,
    MEDIUM_LEVEL,
    NEGATIVE_STYLE,
    POSITIVE_STYLE,
    DiagramLayer,
    Label,
    Links,
    Pictures,
    Segment,
)
from gdtui.plots.terminal.canvas import Canvas
from gdtui.plots.terminal.cell_buffer import BACKGROUND_SHIFT, BLANK, STYLE_SHIFT, CellBuffer, Cells, encode_text
from gdtui.plots.terminal.clipping import Polyline, clip_polyline
from gdtui.plots.terminal.glyphs import DOT_ROW_MASKS, GlyphSet, LineStyle
from gdtui.plots.terminal.rasterizer import BRAILLE_BITS, MAX_CHUNK_SEGMENTS, get_patterns, rasterize_polylines
from gdtui.plots.terminal.shading import StyleIds
from gdtui.plots.terminal.styles import STYLES, Style, StyleId, get_style_id

BANDS_PER_SIGN = 4
LOWER_EIGHTHS = " ▁▂▃▄▅▆▇█"
DASH_PERIOD_DOTS, DASH_DOTS = 6, 4
MAX_PART_DOTS = 32
DOT_ROWS, DOT_COLUMNS = np.indices(BRAILLE_BITS.shape).reshape(2, -1)
LINE_STYLES_BY_LEVEL = (LineStyle.FAINT, LineStyle.FAINT, LineStyle.FINE, LineStyle.FINE, LineStyle.HEAVY)
SELECTED_PRIORITY = LARGE_LEVEL + 1
WIDENED_PATTERNS = np.array([sum(mask for mask in DOT_ROW_MASKS if dots & mask) for dots in range(256)])

# Each pair is for a dark and for a light background.
ZERO_STYLES = Style(237, rgb=(52, 54, 62)), Style(254, rgb=(228, 228, 232))
EXTREME_COLORS = {NEGATIVE_STYLE: ((16, 122, 240), (36, 120, 226)), POSITIVE_STYLE: ((226, 170, 20), (222, 160, 10))}
FALLBACK_COLORS = {  # 256-color indices of the bands, from the weakest
    NEGATIVE_STYLE: ((24, 25, 26, 33), (153, 111, 75, 33)),
    POSITIVE_STYLE: ((58, 94, 136, 178), (230, 222, 221, 178)),
}


class LinkCells(NamedTuple):
    """An entry for each cell of each link."""

    link_indices: Indices
    cell_indices: Indices  # into the flattened canvas
    solid_patterns: Indices
    dashed_patterns: Indices
    is_steep: NDArray[np.bool]


def draw_diagram_layer(canvas: Canvas, layer: DiagramLayer) -> None:
    buffer = canvas.buffer
    match layer:
        case Pictures():
            for top, cells in zip(layer.tops, _encode_pictures(layer, buffer), strict=True):
                region = buffer.get_region(layer.left, top, layer.width, layer.height)
                region.cells[:] = cells[: region.height, : region.width]
        case Links():
            buffer_format = buffer.width, buffer.height, buffer.glyphs, buffer.is_light_background
            levels = layer.levels.tobytes()
            cells = _encode_links(layer.segments, levels, layer.selected_index, layer.use_shading, *buffer_format)
            np.copyto(buffer.cells, cells, where=cells != BLANK)
        case Label():
            width = buffer.measure_line(layer.line)
            left = min(round(layer.column - layer.alignment * (width - 1) - 0.01), buffer.width - width)
            buffer.write_line(max(0, left), layer.row, layer.line)


@cache
def _get_band_styles(positive_style: StyleId, is_light_background: bool) -> StyleIds:
    """Return the style of each band, from -1 to 1."""
    zero_style = ZERO_STYLES[is_light_background]

    def create_bands(style: StyleId) -> list[Style]:
        color_index = STYLES[style].color or 244
        if style in EXTREME_COLORS:
            rgb, fallbacks = EXTREME_COLORS[style][is_light_background], FALLBACK_COLORS[style][is_light_background]
        else:
            gray = 251 if is_light_background else 240
            rgb, fallbacks = Color.from_ansi(color_index).get_truecolor(), (gray, gray, color_index, color_index)
        colors = np.linspace(zero_style.rgb or 0, rgb, BANDS_PER_SIGN + 1)[1:].round().astype(int).tolist()
        return [Style(fallback, rgb=tuple(color)) for fallback, color in zip(fallbacks, colors, strict=True)]

    bands = *reversed(create_bands(NEGATIVE_STYLE)), zero_style, *create_bands(positive_style)
    return np.array(list(map(get_style_id, bands)), np.uint64)


def _to_band_indices(values: Array) -> Indices:
    return np.asarray(np.rint(values * BANDS_PER_SIGN) + BANDS_PER_SIGN).astype(np.intp)


def _encode_pictures(pictures: Pictures, buffer: CellBuffer) -> Cells:
    """Return cells of the shape (picture, row, column). A cell has two pixels, one above the other."""
    styles = _get_band_styles(pictures.positive_style, buffer.is_light_background)
    if pictures.bar_heights is not None:
        return _encode_bar_charts(pictures, pictures.bar_heights, styles, buffer.glyphs)
    values = pictures.values
    has_gap = values.shape[1] % 2  # the lower half of the last row is blank
    if has_gap:
        values = np.concatenate((values, values[:, -1:]), axis=1)
    if pictures.use_shading and buffer.glyphs.has_blocks:
        pixels = styles[_to_band_indices(values)]
        if has_gap:
            pixels[:, -1] = 0
        upper, lower = pixels[:, ::2], pixels[:, 1::2]
        return np.asarray(lower << BACKGROUND_SHIFT | np.where(upper == lower, BLANK, upper << STYLE_SHIFT | ord("▀")))
    bands = _to_band_indices((values[:, ::2] + values[:, 1::2]) / 2)
    if pictures.use_shading:
        return np.asarray(styles[bands] << BACKGROUND_SHIFT | BLANK)
    spans = ("==--", NEGATIVE_STYLE), ("·", StyleId.MUTED), ("++##", pictures.positive_style)
    return np.concatenate([encode_text(text, style, buffer.glyphs) for text, style in spans])[bands]


def _encode_bar_charts(pictures: Pictures, bar_heights: Array, band_styles: StyleIds, glyphs: GlyphSet) -> Cells:
    """Encode bars to an eighth of a cell, or only their tops if `glyphs` has no blocks. The color shows the sign."""
    styles = np.where(pictures.values < 0, NEGATIVE_STYLE, pictures.positive_style)
    styles = np.where(pictures.values == 0, StyleId.MUTED, styles).astype(np.uint64)
    eighths = 1 + np.rint(bar_heights * (8 * pictures.height - 1)).astype(np.intp)
    eighths_by_row = eighths[:, None] - 8 * np.arange(pictures.height)[::-1, None]
    characters = LOWER_EIGHTHS + "█" if glyphs.has_blocks else " __..--'' "
    codes = np.array(list(map(ord, characters)), np.uint64)[eighths_by_row.clip(0, 9)]
    cells = np.where(codes == BLANK, codes, codes | styles[:, None] << STYLE_SHIFT)
    return cells | band_styles[BANDS_PER_SIGN] << BACKGROUND_SHIFT if pictures.use_shading else cells


@lru_cache(maxsize=4)
def _get_link_cache(segments: tuple[Segment, ...], width: int, height: int) -> dict[int, LinkCells]:
    return {}


def _create_polyline(segment: Segment, width: int, height: int) -> Polyline:
    """Divide a long link into parts, since plotext's time grows with the area of each part's bounding box."""
    start, end = np.reshape(segment, (2, 2)) * (2, 4) + (1, 2)
    part_count = min(1 + int(np.abs(end - start).max() // MAX_PART_DOTS), MAX_CHUNK_SEGMENTS - 1)
    return clip_polyline(np.linspace(start, end, part_count + 1), width, height)


def _rasterize_links(segments: tuple[Segment, ...], indices: list[int], width: int, height: int) -> LinkCells:
    """Return the cells of the links at `indices`. plotext draws each link once, when it is first shown."""
    cells_by_index = _get_link_cache(segments, width, height)
    new_segments = {index: segments[index] for index in indices if index not in cells_by_index}
    polylines = [_create_polyline(segment, width, height) for segment in new_segments.values()]
    rasterize_polylines(polylines)
    for (index, (left, start, right, end)), polyline in zip(new_segments.items(), polylines, strict=True):
        patterns = get_patterns.__wrapped__(polyline, width, height).ravel()  # they would evict other panes' curves
        cell_indices = np.flatnonzero(patterns)
        rows, columns = np.divmod(cell_indices, width)
        is_steep = 2 * abs(end - start) > right - left
        positions = 4 * rows[:, None] + DOT_ROWS if is_steep else 2 * columns[:, None] + DOT_COLUMNS
        dash_masks = (positions % DASH_PERIOD_DOTS < DASH_DOTS) @ BRAILLE_BITS.ravel().astype(np.intp)
        solid_patterns = patterns[cell_indices].astype(np.intp)
        cells_by_index[index] = LinkCells(
            np.full(len(rows), index),
            cell_indices,
            solid_patterns,
            solid_patterns & dash_masks,
            np.full(len(rows), is_steep),
        )
    return LinkCells(*map(np.concatenate, zip(*map(cells_by_index.__getitem__, indices), strict=True)))


@lru_cache(maxsize=4)
def _encode_links(
    segments: tuple[Segment, ...],
    level_bytes: bytes,
    selected_index: int | None,
    use_shading: bool,
    width: int,
    height: int,
    glyphs: GlyphSet,
    is_light_background: bool,
) -> Cells:
    """Return the canvas with only the links. A cell shows the selected link, or else the largest."""
    all_levels = np.frombuffer(level_bytes, np.int8)
    links = _rasterize_links(
        segments, sorted({*np.flatnonzero(all_levels).tolist(), selected_index or 0}), width, height
    )
    levels = all_levels[links.link_indices]
    is_selected = links.link_indices == selected_index
    patterns = np.where(levels < 0, links.dashed_patterns, links.solid_patterns)
    if glyphs.name != "braille":  # a gap must be a whole cell
        patterns = np.where(2 * np.bitwise_count(patterns) > np.bitwise_count(links.solid_patterns), patterns, 0)
    priorities = np.where(is_selected, SELECTED_PRIORITY, np.abs(levels)) * (patterns != 0)
    styles = _get_link_styles(use_shading, is_light_background)[levels + LARGE_LEVEL]
    styles[is_selected] = StyleId.TANGENT
    tables = np.array([glyphs.code_point_tables[line_style] for line_style in LINE_STYLES_BY_LEVEL], np.uint64)
    table_indices = np.minimum(priorities, LARGE_LEVEL)
    if glyphs.name == "braille":  # a heavy line is thickened downward, which a steep one would not show
        is_widened = links.is_steep & (table_indices == LARGE_LEVEL)
        patterns = np.where(is_widened, WIDENED_PATTERNS[patterns], patterns)
        table_indices[is_widened] = MEDIUM_LEVEL
    link_cells = tables[table_indices, patterns] | styles << STYLE_SHIFT
    cells = np.full(width * height, BLANK, np.uint64)
    for priority in range(1, SELECTED_PRIORITY + 1):
        is_drawn = priorities == priority
        cells[links.cell_indices[is_drawn]] = link_cells[is_drawn]
    return cells.reshape(height, width)


@cache
def _get_link_styles(use_shading: bool, is_light_background: bool) -> StyleIds:
    """Return the style of each level, from -LARGE_LEVEL. Without dim colors, a small link is gray."""
    bands = _get_band_styles(POSITIVE_STYLE, is_light_background)
    dim_offset = 3 if is_light_background else 2
    dim_styles = bands[[BANDS_PER_SIGN - dim_offset, BANDS_PER_SIGN + dim_offset]].tolist()
    dim_negative, dim_positive = dim_styles if use_shading else (StyleId.FRAME, StyleId.FRAME)
    negative_styles = NEGATIVE_STYLE, NEGATIVE_STYLE, dim_negative, dim_negative
    positive_styles = dim_positive, dim_positive, POSITIVE_STYLE, POSITIVE_STYLE
    return np.array((*negative_styles, StyleId.FRAME, *positive_styles), np.uint64)
