"""The paths of the runs through the plane of two parameters, for the map and the surface."""

from gdtui.plots.description import Curve, Overlap
from gdtui.plots.panes.base import ViewOptions, get_runs_in_draw_order, is_diverging, is_race
from gdtui.plots.panes.map.viewport import Viewport
from gdtui.plots.terminal.glyphs import LineStyle
from gdtui.simulation.run_view import ParameterRunSet, ParameterRunView

MAX_DIVERGING_STEPS = 30  # in all runs together; the whole path of a growing oscillation would cover the pane


def describe_paths(
    run_set: ParameterRunSet, options: ViewOptions, viewport: Viewport, line_style: LineStyle
) -> dict[ParameterRunView, Curve]:
    """Return each run's path in parameter coordinates, in drawing order."""
    # Alternating paths would merge with contours, a wireframe, or the faint path of a diverging run.
    can_alternate = is_race(run_set) and options.use_shading and not any(map(is_diverging, run_set.runs))
    overlap = Overlap.ALTERNATE if can_alternate else Overlap.REPLACE
    paths = {}
    for run, style, symbol in get_runs_in_draw_order(run_set):
        is_oscillating = is_diverging(run) and run.quadratic is not None
        last_step = min(run.step, MAX_DIVERGING_STEPS // len(run_set.runs)) if is_oscillating else run.step
        run_line_style = LineStyle.FAINT if is_oscillating and is_race(run_set) else line_style
        label = symbol if is_race(run_set) else "path"
        paths[run] = Curve(*viewport.get_path(run, last_step), style, run_line_style, overlap, label)
    return paths
