"""The banded colors of shaded areas, and the colors of marks on them, for dark and for light backgrounds."""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdtui.plots.terminal.styles import STYLES, Style, StyleId, get_style_id

type StyleIds = NDArray[np.uint64]

BAND_COUNT, LIGHT_LEVEL_COUNT = 9, 9  # of the LOSS and SURFACE ramps
CLASS_LEVEL_COUNT = 3
CLASS_STYLES = (  # later classes repeat them, and differ by symbol
    *(StyleId.DATA, StyleId.OTHER_CLASS, StyleId.HOLDOUT, StyleId.BEST),
    *(StyleId.TANGENT, StyleId.BAD, StyleId.MUTED, StyleId.RUN_A),
)


class Ramp(Enum):
    """The meaning of a shading's values, which selects its colors."""

    LOSS = auto()  # from the lowest band to the highest
    PROBABILITY = auto()  # of class 1
    SURFACE = auto()  # two stacked grids: the height, and the illumination
    CLASSES = auto()  # two stacked grids: the position in CLASS_STYLES, and the strength of that color


class _Palette(NamedTuple):
    rgb_stops: tuple[tuple[int, int, int], ...]  # evenly spaced, from the first band to the last
    color_indices: tuple[int, ...]  # for each band, its 256-color fallback; grays are the only even ramp there
    min_brightness: float = 1.0  # of a surface that faces away from the light
    max_gray_offset: int = 0  # how far below its `color_indices` entry that surface is


_DARK_PALETTES = {
    Ramp.LOSS: _Palette(((6, 10, 34), (20, 40, 80), (36, 74, 108), (66, 108, 124)), tuple(range(232, 241))),
    Ramp.PROBABILITY: _Palette(((16, 44, 100), (24, 26, 34), (84, 62, 12)), (18, 17, 17, 234, 236, 58, 94)),
    Ramp.SURFACE: _Palette(
        ((56, 44, 150), (34, 84, 168), (28, 110, 148), (56, 128, 134)),
        (241, 241, 241, 242, 242, 242, 243, 243, 243),
        min_brightness=0.3,
        max_gray_offset=6,
    ),
}
_LIGHT_PALETTES = {
    Ramp.LOSS: _Palette(
        ((146, 180, 232), (182, 210, 238), (214, 233, 243), (243, 249, 249)),
        (248, 249, 250, 251, 252, 253, 254, 254, 255),
    ),
    Ramp.PROBABILITY: _Palette(
        ((184, 210, 248), (246, 246, 246), (244, 220, 160)), (153, 153, 189, 255, 230, 229, 222)
    ),
    Ramp.SURFACE: _Palette(
        ((210, 202, 255), (184, 214, 255), (172, 230, 248), (196, 244, 238)),
        (253, 253, 253, 254, 254, 254, 255, 255, 255),
        min_brightness=0.76,
        max_gray_offset=5,
    ),
}
_CLASS_PALETTES = {  # by `is_light_background`: each of CLASS_STYLES, from the weakest level to the strongest
    False: (
        _Palette(((24, 34, 56), (18, 54, 122)), (235, 17, 18)),
        _Palette(((48, 41, 26), (102, 74, 12)), (237, 58, 94)),
        _Palette(((50, 28, 46), (104, 30, 80)), (236, 53, 89)),
        _Palette(((22, 44, 42), (10, 86, 72)), (236, 22, 23)),
        _Palette(((38, 30, 60), (70, 40, 130)), (235, 54, 55)),
        _Palette(((54, 28, 32), (116, 26, 34)), (237, 52, 88)),
        _Palette(((38, 40, 44), (74, 76, 82)), (236, 238, 240)),
        _Palette(((52, 34, 26), (108, 48, 12)), (235, 52, 94)),
    ),
    True: (
        _Palette(((228, 236, 247), (176, 204, 248)), (255, 189, 153)),
        _Palette(((246, 239, 220), (244, 216, 150)), (230, 229, 222)),
        _Palette(((248, 231, 241), (246, 188, 222)), (254, 225, 218)),
        _Palette(((224, 243, 236), (164, 226, 204)), (195, 194, 158)),
        _Palette(((237, 231, 248), (208, 190, 246)), (255, 189, 183)),
        _Palette(((250, 231, 229), (250, 186, 182)), (255, 224, 217)),
        _Palette(((237, 237, 237), (204, 204, 208)), (254, 253, 251)),
        _Palette(((250, 235, 224), (252, 200, 160)), (230, 223, 216)),
    ),
}
_MARK_COLORS = {  # 256-color indices: (on dark shading, on light shading)
    **dict.fromkeys((StyleId.PLAIN, StyleId.STRONG, StyleId.RUN_F), (231, 16)),
    **dict.fromkeys((StyleId.MUTED, StyleId.FRAME), (252, 238)),
    **dict.fromkeys((StyleId.DATA, StyleId.RUN_B), (81, 20)),
    **dict.fromkeys((StyleId.HOLDOUT, StyleId.RUN_C), (212, 125)),
    **dict.fromkeys((StyleId.OTHER_CLASS, StyleId.RUN_D, StyleId.WARNING), (226, 58)),
    StyleId.GOOD: (48, 22),
    StyleId.BEST: (48, 23),
    StyleId.TANGENT: (183, 91),
    StyleId.BAD: (210, 124),
    StyleId.RUN_A: (208, 130),
    StyleId.RUN_E: (147, 56),
}


@cache
def get_style_on_shading(style_id: int, is_light_background: bool) -> int:
    """Return the variant of `style_id` that is legible on shading."""
    if style_id not in _MARK_COLORS:
        return style_id
    color = _MARK_COLORS[StyleId(style_id)][is_light_background]
    return get_style_id(STYLES[style_id]._replace(color=color))


def compute_band_colors(ramp: Ramp, is_light_background: bool = True) -> NDArray[np.uint8]:
    """Return the RGB color of each band of `ramp`, with shape (band, 3), or (band, level, 3) for two grids."""
    if ramp is Ramp.CLASSES:
        return np.round(list(map(_interpolate_colors, _CLASS_PALETTES[is_light_background]))).astype(np.uint8)
    palette = _get_palette(ramp, is_light_background)
    colors = _interpolate_colors(palette)
    if ramp is Ramp.SURFACE:
        colors = colors[:, None] * np.linspace(palette.min_brightness, 1, LIGHT_LEVEL_COUNT)[:, None]
    return np.round(colors).astype(np.uint8)


@cache
def get_band_styles(ramp: Ramp, is_light_background: bool) -> StyleIds:
    """Return the style of each color of `compute_band_colors`."""
    colors, color_indices = (
        compute_band_colors(ramp, is_light_background),
        _get_color_indices(ramp, is_light_background),
    )
    styles = [
        get_style_id(Style(color_index, rgb=(red, green, blue)))
        for color_index, (red, green, blue) in zip(
            color_indices.ravel().tolist(), colors.reshape(-1, 3).tolist(), strict=True
        )
    ]
    return np.array(styles, np.uint64).reshape(color_indices.shape)


def get_swatch_style(style_id: int) -> int:
    """Return the style in which a space shows the color of `style_id`."""
    return get_style_id(STYLES[style_id]._replace(attribute="reverse"))


def _get_palette(ramp: Ramp, is_light_background: bool) -> _Palette:
    return (_LIGHT_PALETTES if is_light_background else _DARK_PALETTES)[ramp]


def _interpolate_colors(palette: _Palette) -> NDArray[np.float64]:
    bands, stops = np.linspace(0, 1, len(palette.color_indices)), np.linspace(0, 1, len(palette.rgb_stops))
    return np.array([np.interp(bands, stops, channel) for channel in zip(*palette.rgb_stops, strict=True)]).T


def _get_color_indices(ramp: Ramp, is_light_background: bool) -> NDArray[np.intp]:
    """Return the 256-color fallback of each color of `compute_band_colors`."""
    if ramp is Ramp.CLASSES:
        return np.array([palette.color_indices for palette in _CLASS_PALETTES[is_light_background]])
    palette = _get_palette(ramp, is_light_background)
    if ramp is not Ramp.SURFACE:
        return np.array(palette.color_indices)
    gray_offsets = np.round(np.linspace(palette.max_gray_offset, 0, LIGHT_LEVEL_COUNT)).astype(np.intp)
    return np.asarray(np.array(palette.color_indices)[:, None] - gray_offsets)
