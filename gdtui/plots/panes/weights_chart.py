"""The weights pane of an exported figure: a bar chart of every parameter, without the terminal's table and pages."""

import math
from collections.abc import Sequence

from gdtui.messages.formatting import format_number
from gdtui.plots.description import Bars, Figure, Layer, Markers, Plot, Rule
from gdtui.plots.panes.base import format_selected_run_name, is_race
from gdtui.plots.panes.weight_labels import ZERO_LABEL, ZERO_SYMBOL, find_zero_weights
from gdtui.plots.terminal.axis import Axis, compute_ticks
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.styles import RUN_STYLES, StyleId
from gdtui.simulation.run_view import ParameterRunSet

MIN_ROW_COUNT, MAX_LABEL_COUNT = 7, 32
MIN_TICK_SPACING = 12  # in cells


def describe_weights_chart(
    run_set: ParameterRunSet, labels: Sequence[str], minimizer: Sequence[float], width: int
) -> Figure:
    """Return a bar for each parameter, on the optimizer's scale. `minimizer` is empty if it is unknown or hidden."""
    values, is_scaled = run_set.run.parameters, run_set.initial_experiment.is_scaled
    finite_values = [0.0, *filter(math.isfinite, (*values, *minimizer))]
    x = Axis.from_range(min(finite_values), max(finite_values), margin=0.06)
    x, x_ticks = compute_ticks(x._replace(name="scaled value" if is_scaled else "value"), width, MIN_TICK_SPACING)

    row_count = max(len(values), MIN_ROW_COUNT)  # a cell of the area is as high as a bar
    row_spacing = row_count / len(values)
    bar_y = [0.5 - row_spacing * (index + 0.5) for index in range(len(values))]
    y_ticks = [(y, f"{label} = {format_number(value)}") for y, label, value in zip(bar_y, labels, values, strict=True)]
    label_stride = math.ceil(len(values) / MAX_LABEL_COUNT)
    area = PlotArea(x, Axis(1 - row_count, 0), (0, 0, width, row_count), x_ticks, y_ticks[::label_stride])

    layers: list[Layer] = [
        Rule(StyleId.FRAME, "│", x=0),
        Bars(bar_y, values, RUN_STYLES[run_set.selected_index], "now"),
    ]
    if minimizer:
        layers.append(Markers(minimizer, bar_y, "+", StyleId.BEST, label="best"))
    if zero_y := [bar_y[index] for index in find_zero_weights(run_set)]:
        style = RUN_STYLES[run_set.selected_index]
        layers.append(Markers([0.0] * len(zero_y), zero_y, ZERO_SYMBOL, style, label=ZERO_LABEL))
    titles = [[(format_selected_run_name(run_set), StyleId.PLAIN)]] if is_race(run_set) else []
    return Figure("Weights", Plot(area, layers), titles)
