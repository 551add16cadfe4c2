"""The verdict and the update for a short window, in a fixed number of rows. Enter shows what they omit."""

from gdtui.messages.controls import KEY_LABELS
from gdtui.messages.update import Equation
from gdtui.messages.verdict import describe_termination, iterate_shorter_advice
from gdtui.plots.terminal.cell_buffer import CellBuffer, Line, Span
from gdtui.plots.terminal.styles import RUN_STYLES, StyleId
from gdtui.simulation.simulation import Simulation
from gdtui.tui.views import readout

DETAILS_HINT: Line = (("Enter", StyleId.KEY), (f"{readout.NO_BREAK_SPACE}More", StyleId.MUTED))
CURE_HINT: Line = (("a", StyleId.KEY), (" Apply cure".replace(" ", readout.NO_BREAK_SPACE), StyleId.MUTED))
GAP = ("  ", StyleId.PLAIN)


def render_verdict(buffer: CellBuffer, simulation: Simulation, suggestion: str, height: int) -> list[Line]:
    """Return the longest form of the verdict that fits `height` rows."""
    lines = readout.render_verdict(buffer, simulation, True, suggestion)
    if len(lines) <= height:
        return lines
    run, width = simulation.run, buffer.width - 2
    headline = readout.render_headline(simulation)
    for advice in iterate_shorter_advice(run, simulation.initial_experiment, KEY_LABELS):
        paragraph = [*headline, (advice, StyleId.PLAIN)]
        lines = buffer.wrap_line([*paragraph, GAP, *DETAILS_HINT], width)
        if len(lines) <= height:
            return lines
    hints = [*CURE_HINT, GAP, *DETAILS_HINT] if run.fix else DETAILS_HINT
    return _truncate_paragraph(buffer, [*paragraph, GAP, *hints], hints, width, height)


def append_details_hint(buffer: CellBuffer, line: Line) -> Line:
    """End `line` with DETAILS_HINT, in place of the update rule, and of its last words if necessary."""
    spans = [span for span in line if not span[0].endswith(readout.UPDATE_RULE_TEXT)]
    return _truncate_paragraph(buffer, [*spans, GAP, *DETAILS_HINT], DETAILS_HINT, buffer.width - 2, 1)[0]


def _truncate_paragraph(buffer: CellBuffer, paragraph: Line, hints: Line, width: int, height: int) -> list[Line]:
    """Wrap `paragraph` to `height` rows. If it is longer, an ellipsis and `hints` replace its last words."""
    lines = buffer.wrap_line(paragraph, width)
    if len(lines) <= height:
        return lines
    suffix = [("…", StyleId.PLAIN), GAP, *hints]
    *spans, (text, style) = buffer.wrap_line(lines[height - 1], width - buffer.measure_line(suffix))[0]
    return [*lines[: height - 1], [*spans, (text.rstrip(" ,;:."), style), *suffix]]


def get_caption_height(simulation: Simulation) -> int:
    """Return the rows of `render_caption`, which depend only on the settings, so that the panes keep their size."""
    return 3 + simulation.initial_experiment.is_scaled + bool(simulation.run.trainer.optimizer.state_names)


def render_caption(buffer: CellBuffer, simulation: Simulation, slice_index: int, width: int) -> list[Line]:
    """Return the next update for the `width` columns under the slope pane: first the sliced parameter's."""
    run, height = simulation.run, get_caption_height(simulation)
    if termination_message := describe_termination(run):
        return _truncate_paragraph(buffer, [(termination_message, StyleId.BAD)], DETAILS_HINT, width, height)
    scale_lines: list[Line] = []
    if simulation.initial_experiment.is_scaled:
        original_spans, _ = readout.render_scale_spans(simulation, slice_index)
        scale_lines = _truncate_paragraph(buffer, original_spans, (), width, 1)

    equations_by_index, focused_index = readout.get_displayed_equations(run, slice_index)
    *state_equations, focused_equation = equations_by_index[focused_index]
    other_equations = [equations[-1] for index, equations in equations_by_index.items() if index != focused_index]
    available_height = height - 1 - len(scale_lines)
    result_style = RUN_STYLES[simulation.selected_index]
    lines = _render_equation(buffer, focused_equation, result_style, width)
    state_lines = [line for state in state_equations for line in _render_equation(buffer, state, StyleId.PLAIN, width)]
    other_lines = [line for other in other_equations for line in _render_equation(buffer, other, result_style, width)]
    full_height = len(state_lines) + len(lines) + len(other_lines)
    if len(state_lines) + len(lines) <= available_height:
        lines = [*state_lines, *lines]
    if len(lines) + len(other_lines) <= available_height:
        lines = [*lines, *other_lines] if focused_index == min(equations_by_index) else [*other_lines, *lines]

    heading: list[Span] = [(readout.format_update_label(simulation), StyleId.MUTED)]
    if full_height > available_height or (other_equations and state_equations):
        heading += [(" " * (width - buffer.measure_line([*heading, *DETAILS_HINT])), StyleId.PLAIN), *DETAILS_HINT]
    elif run.trainer.optimizer.name == "gd":
        rule = (readout.UPDATE_RULE_TEXT, StyleId.MUTED)
        heading += [rule] if buffer.measure_line([*heading, rule]) <= width else []
    return [heading, *lines[:available_height], *scale_lines]


def _render_equation(buffer: CellBuffer, equation: Equation, result_style: StyleId, width: int) -> list[Line]:
    """Return `equation` on one line, without the spaces around its operators if necessary, or else wrapped."""
    result = (equation.result, result_style)
    for expression in (equation.expression, equation.expression.replace(" ", "")):
        line = [(f"{equation.name} = {expression} = ", StyleId.PLAIN), result]
        if buffer.measure_line(line) <= width:
            return [line]
    prefix = (f"{equation.name} = {equation.expression} ", StyleId.PLAIN)
    suffix = (f"={readout.NO_BREAK_SPACE}{equation.result}", result_style)
    first_line, *other_lines = buffer.wrap_line([prefix, suffix], width - 2)
    return [first_line, *([GAP, *line] for line in other_lines)]
