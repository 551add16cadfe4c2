"""Draws the letters that mark the runs of a race, so that none hides another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gdtui.engine.vectors import Array
from gdtui.plots.description import Position
from gdtui.plots.matplotlib.text import POINTS_PER_INCH, get_text_properties

FONT_SIZE, MARKER_SIZE, CALLOUT_DISTANCE = 8, 12, 21  # in points
LEADER_ZORDER, LETTER_ZORDER = 3.9, 4.5  # the markers are between them
CALLOUT_OFFSETS = [
    (radius * math.cos(angle), radius * math.sin(angle))
    for radius in (CALLOUT_DISTANCE, 2 * CALLOUT_DISTANCE)
    for angle in np.radians([90, 135, 45, 180, 0, 225, 315, 270]).tolist()
]


class RunLabel(NamedTuple):
    position: Position  # in the data coordinates of the axes
    letter: str
    color: str


def draw_run_labels(axes: Axes, labels: Sequence[RunLabel]) -> None:
    """Draw each letter on its marker, or as a callout if the marker of a later one of `labels` overlaps it."""
    points_per_pixel = POINTS_PER_INCH / axes.figure.dpi
    centers = [axes.transData.transform(label.position) * points_per_pixel for label in labels]
    occupied_centers = list(centers)
    for index, (label, center) in enumerate(zip(labels, centers, strict=True)):
        if _is_vacant(center, centers[index + 1 :]):
            properties = get_text_properties(label.letter, FONT_SIZE, "white")
            axes.text(
                *label.position, label.letter, ha="center", va="center_baseline", zorder=LETTER_ZORDER, **properties
            )
            continue
        vacant_offsets = (
            offset
            for offset in CALLOUT_OFFSETS
            if axes.bbox.contains(*(center + offset) / points_per_pixel)
            and _is_vacant(center + offset, occupied_centers)
        )
        offset = next(vacant_offsets, CALLOUT_OFFSETS[0])
        occupied_centers.append(center + offset)
        _draw_callout(axes, label, offset)


def _is_vacant(center: Array, occupied_centers: Sequence[Array]) -> bool:
    return all(math.dist(center, other) >= MARKER_SIZE for other in occupied_centers)


def _draw_callout(axes: Axes, label: RunLabel, offset_points: Position) -> None:
    axes.annotate(
        label.letter,
        label.position,
        offset_points,
        textcoords="offset points",
        annotation_clip=False,
        ha="center",
        va="center_baseline",
        zorder=LEADER_ZORDER,
        bbox={"boxstyle": "round,pad=0.1", "facecolor": "white", "linewidth": 0},
        arrowprops={"arrowstyle": "-", "color": label.color, "linewidth": 0.7, "shrinkA": 0, "shrinkB": 0},
        **get_text_properties(label.letter, FONT_SIZE + 1, label.color),
    )
