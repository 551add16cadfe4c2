"""A height map seen by one camera, described in screen coordinates."""

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.plots.description import Curve, Layer, Ramp, Shading
from gdtui.plots.panes.map.bands import compute_band_edges, to_band_values
from gdtui.plots.panes.map.clipping import clip_path, normalize_points
from gdtui.plots.panes.surface.axes import describe_axes
from gdtui.plots.panes.surface.height_map import GRID_SIZE, OFF_SURFACE, HeightMap
from gdtui.plots.panes.surface.renderer import BASE_CORNERS, Camera, SurfaceRenderer, interpolate_heights
from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.glyphs import GlyphSet
from gdtui.plots.terminal.shading import BAND_COUNT, LIGHT_LEVEL_COUNT
from gdtui.plots.terminal.styles import StyleId

WIREFRAME_LINE_COUNT, WIREFRAME_SAMPLE_COUNT = 13, 37
MAX_HORIZONTAL_STRETCH = 1.7  # to fill a wide pane
MAX_TERMINAL_COLUMN_COUNT = 400


class Scene:
    def __init__(self, height_map: HeightMap, camera: Camera, box: tuple[int, int, int, int]) -> None:
        """`box` is the (left, top, width, height) of the cells that the scene must fit."""
        _, _, width, height = box
        self._height_map, self._camera = height_map, camera
        self._column_count = min(2 * width, MAX_TERMINAL_COLUMN_COUNT)
        self._renderer = SurfaceRenderer(height_map.heights, camera, self._column_count, min(8 * height + 60, 360))
        samples = np.linspace(-1, 1, GRID_SIZE)
        screen_ys = np.append(
            camera.project_points(samples, samples[:, None], height_map.heights)[1],
            camera.project_points(BASE_CORNERS[0], BASE_CORNERS[1], np.zeros(4))[1],
        )
        y_axis = Axis.from_range(float(np.nanmin(screen_ys)), float(np.nanmax(screen_ys)), 0.03)
        true_width = y_axis.span * width / (2 * height)  # a cell is twice as high as it is wide
        half_width = max(camera.half_width * 1.12, true_width / 2 / MAX_HORIZONTAL_STRETCH)
        self.area = PlotArea(Axis(-half_width, half_width), y_axis, box)

    def describe_surface(self, use_shading: bool, glyphs: GlyphSet) -> list[Layer]:
        surface = Shading(self._compute_shading, Ramp.SURFACE) if use_shading else self._describe_wireframe(glyphs)
        return [surface, *describe_axes(self._renderer, self.area, self._height_map.axes)]

    def project_path(self, x_values: Array, y_values: Array) -> tuple[Array, Array]:
        """Project the path through (`x_values`, `y_values`), subdividing each step so that it follows the surface."""
        parts = clip_path(normalize_points(x_values, y_values, self._height_map.axes))
        separator = np.full((2, 1), OFF_SURFACE)
        blocks = [block for part in parts for block in (separator, _subdivide_path(*part.T))]
        return self._project_visible_points(*np.hstack(blocks[1:] or [separator]))

    def project_points(self, x_values: Array, y_values: Array) -> tuple[Array, Array]:
        """Return (screen_x, screen_y). Both are NaN for a point off the surface; screen_y is NaN for a hidden one."""
        return self._project_visible_points(*self._height_map.normalize_coordinates(x_values, y_values))

    def _project_visible_points(self, x: Array, y: Array) -> tuple[Array, Array]:
        heights = interpolate_heights(self._height_map.heights, x, y)
        screen_x, screen_y = self._camera.project_points(x, y, heights)
        is_visible = self._renderer.is_visible(x, y, heights)
        return np.where(np.isnan(heights), np.nan, screen_x), np.where(is_visible, screen_y, np.nan)

    def _compute_shading(self, screen_x: Array, screen_ys: Array) -> Array:
        renderer, surface_heights = self._renderer, self._height_map.heights
        if len(screen_x) > 2 * self.area.width:  # an exported figure has more pixels than the cells
            renderer = SurfaceRenderer(surface_heights, self._camera, len(screen_x), 2 * len(screen_ys))
        heights, light_levels = renderer.render_pixels(screen_x, screen_ys, LIGHT_LEVEL_COUNT)
        edges = compute_band_edges(surface_heights[::2, ::2], BAND_COUNT - 1)
        return np.array([to_band_values(heights, edges), light_levels / (LIGHT_LEVEL_COUNT - 1)])

    def _describe_wireframe(self, glyphs: GlyphSet) -> Curve:
        line_count = WIREFRAME_LINE_COUNT if glyphs.name == "braille" else WIREFRAME_LINE_COUNT // 2 + 1
        samples = np.append(np.linspace(-1, 1, WIREFRAME_SAMPLE_COUNT), OFF_SURFACE)  # which separates the lines
        varying, constant = np.meshgrid(samples, np.linspace(-1, 1, line_count))
        x, y = np.append(varying, constant), np.append(constant, varying)
        return Curve(*self._project_visible_points(x, y), StyleId.FRAME)


def _subdivide_path(x: Array, y: Array) -> Array:
    """Return an x row and a y row with vertices added along the long segments."""
    subdivision_counts = np.clip(np.hypot(np.diff(x), np.diff(y)) * 15, 1, 30).astype(np.intp)
    fractional_steps = np.append(0, np.cumsum(np.repeat(1 / subdivision_counts, subdivision_counts)))
    return np.array([np.interp(fractional_steps, np.arange(len(values)), values) for values in (x, y)])
