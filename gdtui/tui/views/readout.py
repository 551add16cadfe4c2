"""The text under the panes: the equations of the next update, and the verdict."""

import math
from collections.abc import Sequence

from gdtui.diagnosis.verdict import Diagnosis, Verdict
from gdtui.messages.controls import KEY_LABELS
from gdtui.messages.formatting import format_number, format_parameters
from gdtui.messages.network_names import get_network_names
from gdtui.messages.update import Equation, count_display_digits, get_update_equations
from gdtui.messages.verdict import describe_termination, format_advice, format_headline
from gdtui.plots.terminal.cell_buffer import CellBuffer, Line, Span
from gdtui.plots.terminal.styles import RUN_STYLES, StyleId
from gdtui.simulation.run import SimulatedRun
from gdtui.simulation.run_view import RUN_LABELS
from gdtui.simulation.simulation import Simulation
from gdtui.tui.session import get_bias_index

VERDICT_STYLES = {
    Verdict.DIVERGING: StyleId.BAD,
    Verdict.CONVERGED: StyleId.GOOD,
    Verdict.DESCENDING: StyleId.GOOD,
    None: StyleId.MUTED,
}
NO_BREAK_SPACE = "\u00a0"
UPDATE_RULE_TEXT = "new = old − rate × slope"


def get_verdict_style(diagnosis: Diagnosis) -> StyleId:
    return StyleId.WARNING if diagnosis.matches_constant else VERDICT_STYLES.get(diagnosis.verdict, StyleId.WARNING)


def arrange_in_columns(entries: Sequence[Line], column_count: int) -> list[Line]:
    """Join `entries` of equal width into lines of `column_count` columns, in column-major order."""
    row_count = math.ceil(len(entries) / column_count)
    return [[span for entry in entries[row::row_count] for span in entry] for row in range(row_count)]


def render_update(buffer: CellBuffer, simulation: Simulation, is_compact: bool, slice_index: int) -> list[Line]:
    """Return the equations of the next update, or the reason why there is none."""
    run = simulation.run
    if termination_message := describe_termination(run):
        return buffer.wrap_line([(termination_message, StyleId.BAD)], buffer.width - 2)
    label = format_update_label(simulation)
    width = buffer.width - 2 - len(label)
    result_style = RUN_STYLES[simulation.selected_index]
    paragraphs = [
        _render_equations(buffer, equations, width, result_style)
        for equations in _select_equations(run, buffer.width, is_compact, slice_index)
    ]
    if len(paragraphs) == 2 and (is_compact or buffer.width >= 96):
        paragraphs = _join_if_fitting(buffer, paragraphs[0], paragraphs[1], width)
    index = slice_index % len(run.parameters)
    if not paragraphs:  # a network's held bias
        held_text = f"{run.objective.parameter_names[index]} is held at {format_number(run.parameters[index])}"
        paragraphs = [[(held_text, StyleId.PLAIN)]]
    lines = [line for paragraph in paragraphs for line in buffer.wrap_line(paragraph, width)]
    if network_names := get_network_names(simulation.initial_experiment):
        lines[-1] = _append_note(buffer, lines[-1], network_names.describe_parameter(index), StyleId.TANGENT, width)
    elif run.trainer.optimizer.name == "gd" and buffer.measure_line(paragraphs[0]) <= width:
        lines[0] = _append_note(buffer, lines[0], [UPDATE_RULE_TEXT], StyleId.MUTED, width)
    return [[(" " * len(label) if index else label, StyleId.MUTED), *line] for index, line in enumerate(lines)]


def _append_note(buffer: CellBuffer, line: Line, notes: Sequence[str], style: StyleId, width: int) -> Line:
    """Return `line` with the first of `notes` that fits, right-aligned in `width` cells."""
    free_width = width - buffer.measure_line(line)
    for note in notes:
        if (padding := free_width - buffer.measure_line([(note, style)])) >= 2:
            return [*line, (" " * padding + note, style)]
    return line


def format_update_label(simulation: Simulation) -> str:
    words = ["next"]
    if simulation.initial_experiment.is_scaled:
        words.append("scaled")
    if simulation.run.trainer.sampler:
        words.append("batch")
    return ", ".join(words) + "  "


def _get_displayed_indices(run: SimulatedRun, slice_index: int) -> list[int]:
    """Return all indices for up to two parameters; otherwise that of the sliced weight and that of the bias.

    A network has several biases, and shows only the sliced parameter.
    """
    objective, parameter_count = run.trainer.objective, len(run.parameters)
    if len(objective.parameter_groups.biases) > 1 and objective.data:
        return [slice_index % parameter_count]
    if parameter_count <= 2:
        return list(range(parameter_count))
    bias_index, weight_index = get_bias_index(objective), slice_index % parameter_count
    return [objective.parameter_groups.weights[-1] if weight_index == bias_index else weight_index, bias_index]


def get_displayed_equations(run: SimulatedRun, slice_index: int) -> tuple[dict[int, list[Equation]], int]:
    """Return the equations of each displayed parameter by its index, and the index that has priority."""
    equations_by_index = get_update_equations(run, _get_displayed_indices(run, slice_index))
    return equations_by_index, slice_index if slice_index in equations_by_index else min(equations_by_index, default=0)


def _select_equations(run: SimulatedRun, width: int, is_compact: bool, slice_index: int) -> list[list[Equation]]:
    """Return each displayed parameter's equations. In a small `width`, only one keeps those of the optimizer state."""
    equations_by_index, focused_index = get_displayed_equations(run, slice_index)
    selected_equations = []
    for index, equations in equations_by_index.items():
        is_too_long = len(equations) > 2 and width < 130 and index != focused_index
        selected_equations.append(equations[-1:] if is_compact or is_too_long else equations)
    return selected_equations


def _render_equations(buffer: CellBuffer, equations: list[Equation], width: int, result_style: StyleId) -> list[Span]:
    """Return spans that wrap only between `equations` if each fits `width`. The last result has `result_style`."""
    spans: list[Span] = []
    for equation in equations:
        prefix = f"{equation.name} = {equation.expression} = "
        if len(equations) > 1 and len(buffer.glyphs.transliterate(prefix + equation.result)) < width:
            prefix = prefix.replace(" ", NO_BREAK_SPACE)
        if equation is equations[-1]:
            spans += [(prefix, StyleId.PLAIN), (equation.result, result_style)]
        else:
            spans.append((f"{prefix}{equation.result};  ", StyleId.PLAIN))
    return spans


def _join_if_fitting(buffer: CellBuffer, left: list[Span], right: list[Span], width: int) -> list[list[Span]]:
    """Return `left` and `right` as one line if that fits `width`, and otherwise as two."""
    right_column = max(width * 3 // 8, buffer.measure_line(left) + 3)
    if right_column + buffer.measure_line(right) > width:
        return [left, right]
    return [[*left, (" " * (right_column - buffer.measure_line(left)), StyleId.PLAIN), *right]]


def render_parameter_scales(buffer: CellBuffer, simulation: Simulation, slice_index: int) -> list[Line]:
    """Return the parameters on the original and the standardized scale, whose difference learners take for a bug."""
    original_spans, scaled_spans = render_scale_spans(simulation, slice_index)
    return buffer.wrap_line([*original_spans, ("   ", StyleId.PLAIN), *scaled_spans], buffer.width - 2)


def render_scale_spans(simulation: Simulation, slice_index: int) -> tuple[Line, Line]:
    """Return the labeled parameters on the original scale, and those on the standardized scale."""
    run = simulation.run
    indices = _get_displayed_indices(run, slice_index)
    names = [simulation.objective.parameter_names[index] for index in indices]
    digit_count = count_display_digits(run, run.parameters, run.next_state.parameters)
    original_text, scaled_text = (
        format_parameters(names, [parameters[index] for index in indices], digit_count)
        for parameters in (run.original_parameters, run.parameters)
    )
    return (
        [("your units  ", StyleId.MUTED), (original_text, StyleId.PLAIN)],
        [("scaled  ", StyleId.MUTED), (scaled_text, StyleId.PLAIN)],
    )


def render_headline(simulation: Simulation) -> Line:
    diagnosis = simulation.run.diagnosis
    run_label = f"{RUN_LABELS[simulation.selected_index]} " if simulation.is_race else ""
    return [
        (run_label, RUN_STYLES[simulation.selected_index]),
        (f"{format_headline(diagnosis)} ", get_verdict_style(diagnosis)),
    ]


def render_verdict(buffer: CellBuffer, simulation: Simulation, show_fix: bool, suggestion: str = "") -> list[Line]:
    """Return the verdict. `suggestion` gets its own row under a verdict of one row, and otherwise continues it."""
    advice = format_advice(simulation.run, simulation.initial_experiment, KEY_LABELS, show_fix)
    paragraph, width = [*render_headline(simulation), (advice, StyleId.PLAIN)], buffer.width - 2
    lines = buffer.wrap_line(paragraph, width)
    if not suggestion:
        return lines
    if len(lines) == 1:
        return lines + buffer.wrap_line([(suggestion, StyleId.STRONG)], width)
    return buffer.wrap_line([*paragraph, (f" {suggestion}", StyleId.STRONG)], width)
