"""The loss after a fixed number of steps, against the learning rate."""

import math

import numpy as np

from gdtui.messages.formatting import format_count, format_number, format_rate
from gdtui.plots.description import Curve, Figure, Layer, Markers, Plot, Rule
from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.cell_buffer import Line
from gdtui.plots.terminal.chart import layout_plot
from gdtui.plots.terminal.styles import StyleId
from gdtui.simulation.sweep import LearningRateSweep


def describe_sweep(
    sweep: LearningRateSweep, selected_index: int, show_optimum: bool, width: int, height: int
) -> Figure:
    log_rates = np.log10(sweep.learning_rates)
    x_axis = Axis(log_rates[0] - 0.05, log_rates[-1] + 0.05, is_logarithmic=True, name="rate")
    area = layout_plot(x_axis, _compute_loss_axis(sweep), width, height, caption_row_count=2)
    y_values = area.y.to_coordinates(sweep.losses)
    finished_log_rates = log_rates[: len(y_values)]
    is_above_axis = y_values > area.y.high
    failed_log_rates = finished_log_rates[is_above_axis].tolist()
    curve_y = np.where(is_above_axis, np.nan, y_values)
    layers: list[Layer] = [
        Curve(finished_log_rates, curve_y, StyleId.DATA, label="loss", marker_index=sweep.best_index),
        Markers(failed_log_rates, [area.y.high] * len(failed_log_rates), "▲", StyleId.DATA),
    ]
    legend = []
    for value, name, glyph, style in (
        (show_optimum and sweep.stability_limit, "limit", "│", StyleId.BAD),
        (sweep.trainer.learning_rate, "current", "┊", StyleId.RUN_A),
    ):
        if value:
            layers.append(Rule(style, glyph, x=math.log10(value), label=name))
            legend.append((f"{glyph} {name} {format_number(value)}   ", style))
    legend += [("▲ off the top   ", StyleId.DATA)] if failed_log_rates and width >= 80 else []
    if (best_index := sweep.best_index) is not None:
        layers.append(Markers([log_rates[best_index]], [y_values[best_index]], "◆", StyleId.GOOD, label="best"))
        legend.append((f"◆ best {format_rate(sweep.learning_rates[best_index])}", StyleId.GOOD))
    if selected_index < len(y_values):
        position = [log_rates[selected_index]], [y_values[selected_index]]
        layers.append(Markers(*position, "●", StyleId.TANGENT, is_clamped=True))
    title = [(f"loss after {format_count(sweep.step_count, 'step')}, against the rate", StyleId.PLAIN)]
    return Figure("Sweep", Plot(area, layers), [title], captions=[_describe_selection(sweep, selected_index), legend])


def _compute_loss_axis(sweep: LearningRateSweep) -> Axis:
    """Return an axis that ends just above the initial loss: any higher loss is a failure, whatever its value."""
    initial_loss = float(sweep.trainer.objective.compute_loss(sweep.start))
    losses = [initial_loss, *sweep.losses]
    if min(losses) < 0 or initial_loss == 0:
        return Axis.from_range(min(losses), initial_loss, 0.12)._replace(name="loss")
    axis = Axis.from_range(math.log10(min(filter(None, losses))), math.log10(initial_loss), 0.06)
    return axis._replace(is_logarithmic=True, has_zero_break=0 in losses, name="loss")


def _describe_selection(sweep: LearningRateSweep, selected_index: int) -> Line:
    outcome = "working…"
    if selected_index < len(sweep.losses):
        selected_loss = sweep.losses[selected_index]
        outcome = f"loss {format_number(selected_loss)}" if math.isfinite(selected_loss) else "no finite loss"
    progress = "" if sweep.is_done else f"   ({len(sweep.losses)} of {len(sweep.learning_rates)} rates tried)"
    return [(f"● rate {format_rate(sweep.learning_rates[selected_index])} gives {outcome}{progress}", StyleId.TANGENT)]
