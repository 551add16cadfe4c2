"""The colors and marker shapes for white paper. Each style keeps the hue that it has on the terminal."""

from typing import NamedTuple

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from gdtui.engine.vectors import Array
from gdtui.plots.description import Ramp
from gdtui.plots.terminal.shading import compute_band_colors
from gdtui.plots.terminal.styles import StyleId

TEXT_COLOR, FRAME_COLOR, GRID_COLOR = "#1a1a1a", "#666666", "#ececec"
MIN_ILLUMINATION = 0.55

_COLORS: dict[int, str] = {
    StyleId.MUTED: "#777777",
    StyleId.FRAME: "#999999",
    StyleId.DATA: "#1f77d0",
    StyleId.BEST: "#009e73",
    StyleId.TANGENT: "#8a3fd1",
    StyleId.GOOD: "#00794f",
    StyleId.WARNING: "#9a7400",
    StyleId.BAD: "#d0104c",
    StyleId.HOLDOUT: "#cc4f9f",
    StyleId.OTHER_CLASS: "#b08500",
    StyleId.RUN_A: "#e05a00",
    StyleId.RUN_B: "#1f77d0",
    StyleId.RUN_C: "#cc4f9f",
    StyleId.RUN_D: "#b08500",
    StyleId.RUN_E: "#5145cd",
}
_RAMP_COLORS = {
    Ramp.LOSS: ("#ffffff", "#d5e4f0", "#8fb2d1"),
    Ramp.PROBABILITY: ("#bcd8f5", "#ffffff", "#f3e0a2"),
    Ramp.SURFACE: ("#8fa4ea", "#9fd0f0", "#dcf7f0"),
}
_RAMP_LABELS = {Ramp.LOSS: ("low loss", "high loss"), Ramp.PROBABILITY: ("predicts 0", "predicts 1")}


class MarkerShape(NamedTuple):
    """A matplotlib marker, and its size in points."""

    marker: str
    size: float
    is_filled: bool = True


MARKER_SHAPES = {
    "●": MarkerShape("o", 8),
    "○": MarkerShape("o", 8, is_filled=False),
    "•": MarkerShape("o", 5.5),
    "·": MarkerShape("o", 3),
    "□": MarkerShape("s", 7, is_filled=False),
    "■": MarkerShape("s", 6),
    "◆": MarkerShape("D", 6),
    "+": MarkerShape("P", 8),
    "×": MarkerShape("X", 8),
    "▲": MarkerShape("^", 8),
    "▼": MarkerShape("v", 8),
    "◀": MarkerShape("<", 8),
    "▶": MarkerShape(">", 8),
}


def get_class_shape(symbol: str) -> MarkerShape:
    """Return the marker for a class's `symbol`, which is a shape, a letter or a digit."""
    return MARKER_SHAPES.get(symbol) or MarkerShape(rf"$\mathrm{{{symbol}}}$", 7 if symbol.isupper() else 5.5)


def get_color(style: int) -> str:
    return _COLORS.get(style, TEXT_COLOR)


def get_ramp_legend(ramp: Ramp) -> list[tuple[str, str]]:
    """Return (label, color) for both ends of `ramp`; nothing for the surface, whose shape shows its values."""
    if ramp not in _RAMP_LABELS:
        return []
    first_color, *_, last_color = _RAMP_COLORS[ramp]
    return list(zip(_RAMP_LABELS[ramp], (first_color, last_color), strict=True))


def compute_shading_colors(values: Array, ramp: Ramp) -> Array:
    """Return an RGBA image of a shading's `values`, which is transparent where they are NaN."""
    if ramp is Ramp.CLASSES:
        band_colors = compute_band_colors(ramp) / 255
        indices = np.round(np.nan_to_num(values).T * (np.array(band_colors.shape[:2]) - 1)).T.astype(np.intp)
        return np.dstack((band_colors[*indices], ~np.isnan(values[0])))
    levels, *illuminations = values.reshape(-1, *values.shape[-2:])
    colors: Array = LinearSegmentedColormap.from_list(ramp.name, _RAMP_COLORS[ramp])(levels.astype(np.float64))
    for illumination in illuminations:
        colors[..., :3] *= (MIN_ILLUMINATION + (1 - MIN_ILLUMINATION) * np.nan_to_num(illumination))[..., None]
    return colors
