import numpy as np
import pytest

from gdtui.plots.description import Ramp
from gdtui.plots.panes.base import PaneView, ViewOptions, render_panes
from gdtui.plots.panes.fit.pane import FitPane
from gdtui.plots.panes.map.pane import MapPane
from gdtui.plots.panes.surface.pane import SurfacePane
from gdtui.plots.terminal.cell_buffer import BACKGROUND_SHIFT, CHARACTER_MASK, STYLE_SHIFT
from gdtui.plots.terminal.shading import compute_band_colors, get_band_styles, get_style_on_shading
from gdtui.plots.terminal.styles import RUN_STYLES, STYLES, StyleId
from gdtui.tui.terminal.diff_renderer import get_color
from tests.harness import create_simulation

TRUE_COLOR = 1 << 24
MARK_STYLES = (*RUN_STYLES, StyleId.MUTED, StyleId.GOOD, StyleId.BEST, StyleId.TANGENT, StyleId.BAD, StyleId.DATA)


def compute_luminances(style_ids, color_count=TRUE_COLOR):
    """Return the WCAG relative luminance of each of `style_ids`."""
    channels = np.array([get_color(STYLES[int(style)], color_count).get_truecolor() for style in style_ids]) / 255
    return np.where(channels < 0.04, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("color_count", [256, TRUE_COLOR])
@pytest.mark.parametrize("is_light_background", [False, True])
def test_marks_contrast_with_every_band(is_light_background, color_count):
    band_styles = np.concatenate([get_band_styles(ramp, is_light_background).ravel() for ramp in Ramp])
    mark_styles = [get_style_on_shading(style, is_light_background) for style in MARK_STYLES]
    bands, marks = (compute_luminances(styles, color_count) + 0.05 for styles in (band_styles, mark_styles))
    assert (bands.min() / marks.max() if is_light_background else marks.min() / bands.max()) > 1.7


@pytest.mark.parametrize("color_count", [256, TRUE_COLOR])
@pytest.mark.parametrize("is_light_background", [False, True])
def test_lower_loss_is_darker(is_light_background, color_count):
    luminances = compute_luminances(get_band_styles(Ramp.LOSS, is_light_background), color_count)
    assert (np.diff(luminances) >= 0).all() and len(set(luminances)) >= 8


@pytest.mark.parametrize("ramp", Ramp)
def test_band_colors_are_those_of_light_terminal(ramp):
    expected_colors = [list(STYLES[style].rgb) for style in get_band_styles(ramp, True).ravel().tolist()]
    assert compute_band_colors(ramp).reshape(-1, 3).tolist() == expected_colors


@pytest.mark.parametrize(("pane_class", "symbol"), [(MapPane, "□"), (SurfacePane, "□"), (FitPane, "+")])
def test_shading_and_marks_follow_background_option(pane_class, symbol):
    simulation, view = create_simulation("--preset classes"), PaneView(pane_class())
    simulation.seek(10)
    for is_light_background in (False, True):
        render_panes(
            simulation, ViewOptions(use_shading=True, is_light_background=is_light_background), {view: (60, 18)}
        )
        cells = view.buffer.cells[view.buffer.cells >> BACKGROUND_SHIFT != 0]
        mark_styles = (cells[cells & CHARACTER_MASK == ord(symbol)] >> STYLE_SHIFT) & 0xFFFF
        assert set(compute_luminances(np.unique(cells >> BACKGROUND_SHIFT)) > 0.25) == {is_light_background}
        assert set(compute_luminances(mark_styles) < 0.25) == {is_light_background}
