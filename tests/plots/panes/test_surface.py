import re

import numpy as np
import pytest

from gdtui.plots.description import Curve, Text
from gdtui.plots.panes.base import ViewOptions
from gdtui.plots.panes.surface.height_map import HeightMap
from gdtui.plots.panes.surface.pane import SurfacePane
from gdtui.plots.panes.surface.renderer import Camera, SurfaceRenderer, interpolate_heights
from gdtui.plots.panes.surface.scene import Scene
from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.shading import get_style_on_shading
from gdtui.plots.terminal.styles import StyleId
from tests.harness import AppDriver, create_simulation
from tests.plots.pane_reader import PaneReader, read_pane, render_pane


@pytest.mark.parametrize(("azimuth", "expected"), [(0, [True, False]), (180, [False, True]), (90, [True, True])])
def test_peak_occludes_points_behind_it(azimuth, expected):
    samples = np.linspace(-1, 1, 65)
    heights = np.exp(-8 * (samples**2 + samples[:, None] ** 2))
    renderer = SurfaceRenderer(heights, Camera(azimuth, 20), 100, 200)
    x, y = np.zeros(2), np.array([-0.7, 0.7])
    assert renderer.is_visible(x, y, interpolate_heights(heights, x, y)).tolist() == expected


@pytest.mark.parametrize("use_shading", [True, False])
def test_marker_follows_steps_and_rotation(use_shading):
    pane, simulation, positions = SurfacePane(), create_simulation("--cost 'w^2+b^2' --start 3,3"), []
    for step in (0, 3, 30):
        simulation.seek(step)
        positions.append(read_pane(pane, simulation, (100, 34), use_shading=use_shading).find_glyph("●"))
    assert len(set(positions)) == 3
    rotated = read_pane(pane, simulation, (100, 34), use_shading=use_shading, azimuth_offset=180, elevation_offset=40)
    assert rotated.find_glyph("●")[0] == pytest.approx(99 - positions[-1][0], abs=1)


def test_keys_and_dragging_rotate_surface():
    driver = AppDriver().press_keys("n 5")
    initial_text = driver.get_text()
    assert driver.press_keys("<").get_text() != initial_text == driver.press_keys(">").get_text()
    driver.send("\x1b[<0;50;20M\x1b[<32;60;22M\x1b[<0;60;22m")
    options = driver.session.view
    assert (options.azimuth_offset, options.elevation_offset, driver.simulation.step) == (340, 8, 1)


@pytest.mark.parametrize(
    ("arguments", "step"),
    [
        ("", 300),
        ("", 3000),
        ("--start 3,9", 300),
        ("--start=-1,8", 300),
        ("--preset saddle", 30),
        ("--preset rosenbrock", 3000),
    ],
)
def test_descent_moves_down_screen_in_initial_view(arguments, step):
    simulation = create_simulation(arguments)
    simulation.seek(step)
    view = render_pane(SurfacePane(), simulation, ViewOptions(use_shading=True), 80, 20)
    (path,) = (layer for layer in view.figure.plot.layers if isinstance(layer, Curve))
    dot_rows = view.figure.plot.area.to_dots(path.x, path.y)[1]
    assert (np.maximum.accumulate(dot_rows) - dot_rows).max() < 1
    reader = PaneReader(view.buffer)
    assert reader.find_glyph("●")[1] >= reader.find_dots(get_style_on_shading(StyleId.RUN_A, False))[1].max() - 0.5


@pytest.mark.parametrize("size", [(80, 20), (40, 12)])
def test_axis_names_are_outside_ticks_at_any_azimuth(size):
    pane, simulation = SurfacePane(), create_simulation()
    for azimuth in range(0, 360, 45):
        view = render_pane(pane, simulation, ViewOptions(use_shading=True, azimuth_offset=azimuth), *size)
        labels = [layer.text for layer in view.figure.plot.static_layers.create_layers() if isinstance(layer, Text)]
        lines = view.buffer.to_text().splitlines()[1:]
        assert {"w", "b"} < set(labels)
        assert sorted(re.findall(r"[-\d.wb]+", "\n".join(lines))) == sorted(labels)
        assert not any(re.search(r"\d.*[wb].*\d", line) for line in lines)


@pytest.mark.parametrize("step_scale", [1e2, 1e30])
def test_step_that_leaves_surface_keeps_its_direction(step_scale):
    camera = Camera(0, 40)
    scene = Scene(HeightMap((Axis(-1, 1), Axis(-1, 1)), np.zeros((129, 129)), 0, 1), camera, (0, 0, 80, 20))
    screen_x, screen_y = scene.project_path(np.array([0, 4 * step_scale]), np.array([0, step_scale]))
    assert screen_x[[0, -1]] == pytest.approx([0, 1], abs=0.01)
    assert screen_y / camera.depth_scale == pytest.approx(screen_x / 4, abs=0.01)
