import pytest

from gdtui.plots.terminal.styles import RUN_STYLES, STYLES, StyleId


@pytest.mark.parametrize("field", ["color", "basic_color"])
def test_run_colors_differ_from_optimum_colors(field):
    run_colors = {getattr(STYLES[style], field) for style in RUN_STYLES}
    optimum_colors = {getattr(STYLES[style], field) for style in (StyleId.BEST, StyleId.GOOD)}
    assert run_colors.isdisjoint(optimum_colors)
