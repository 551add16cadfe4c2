"""A terminal plot of the logged values and, if a loop matched, the corresponding curves of a correct loop."""

from collections.abc import Sequence

import numpy as np

from gdtui.check.log_parser.log import TrainingLog
from gdtui.check.replay.match import Match
from gdtui.plots.description import Curve, Figure, Layer, Markers, Plot
from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.cell_buffer import CellBuffer
from gdtui.plots.terminal.chart import layout_plot
from gdtui.plots.terminal.glyphs import GlyphSet
from gdtui.plots.terminal.renderer import FigureRenderer, draw_figures
from gdtui.plots.terminal.styles import StyleId

PLOT_HEIGHT = 20
MIN_THREE_PANE_WIDTH = 100


@np.errstate(all="ignore")
def render_comparison_plot(
    log: TrainingLog, match: Match | None, parameter_names: Sequence[str], width: int, glyphs: GlyphSet
) -> str:
    """Plot the loss, the first parameter and the last parameter in `width` cells, omitting those not logged."""
    loss_column = log.values.shape[1] - 1
    columns = [column for column in dict.fromkeys((loss_column, 0, loss_column - 1)) if log.is_printed[:, column].any()]
    if width < MIN_THREE_PANE_WIDTH:
        columns = columns[:2]
    buffer, pane_width = CellBuffer.create_blank(width, PLOT_HEIGHT, glyphs), width // max(len(columns), 1)
    for index, column in enumerate(columns):
        region = buffer.get_region(index * pane_width, 0, pane_width, PLOT_HEIGHT)
        if figure := _describe_column(log, match, column, (*parameter_names[:loss_column], "loss")[column], pane_width):
            draw_figures([(FigureRenderer(), region, figure)])
    return buffer.to_text()


def _describe_column(log: TrainingLog, match: Match | None, column: int, name: str, width: int) -> Figure | None:
    """Return the figure of the log's `column`; None if it has no finite value."""
    rows = np.unique(np.linspace(0, len(match.rows if match else log.line_numbers) - 1, width // 2).astype(np.intp))
    logged, is_loss = log.values[rows, column], column == log.values.shape[1] - 1
    if match:
        parameter_steps, loss_steps = match.get_replay_steps(rows)
        marker_steps, first_step, x_name = (
            loss_steps if is_loss else parameter_steps,
            match.skipped_step_count,
            "updates",
        )
    else:
        steps, x_name = (rows, "row") if log.steps is None else (log.steps[rows], "step")
        marker_steps, first_step = steps - steps[0], int(steps[0])
    curve_steps = np.unique(np.linspace(0, max(marker_steps[-1], 1), 2 * width).astype(np.intp))
    expected = match.corrected.predict_rows(curve_steps)[:, column] if match else np.full(len(curve_steps), np.nan)
    is_logarithmic = is_loss and not (logged <= 0).any() and not (expected <= 0).any()
    if is_logarithmic:
        logged, expected = np.log10(logged), np.log10(expected)
    has_marker, has_curve_point = np.isfinite(logged) & (marker_steps >= 0), np.isfinite(expected)
    y_values = np.append(logged[has_marker], expected[has_curve_point])
    if not len(y_values):
        return None
    x_axis = Axis(first_step, first_step + int(curve_steps[-1]), has_integer_ticks=True, name=x_name)
    y_axis = Axis.from_range(y_values.min(), y_values.max(), 0.03)._replace(is_logarithmic=is_logarithmic)
    marker_x = (first_step + marker_steps[has_marker]).tolist()
    layers: list[Layer] = [Markers(marker_x, logged[has_marker].tolist(), "●", StyleId.RUN_A, label="yours")]
    legend = [("● yours", StyleId.RUN_A)]
    if match:
        curve_x = first_step + curve_steps[has_curve_point]
        layers.insert(0, Curve(curve_x, expected[has_curve_point], StyleId.BEST, label="right"))
        legend.append(("  ─ right", StyleId.BEST))
    return Figure(name, Plot(layout_plot(x_axis, y_axis, width, PLOT_HEIGHT), layers), legends=[legend])
