"""The help page: an introduction, the key bindings and a glossary."""

from collections.abc import Mapping, Sequence

from gdtui.config.experiment import Experiment
from gdtui.messages.controls import KEY_LABELS
from gdtui.messages.notices import get_notices
from gdtui.plots.terminal.cell_buffer import CellBuffer, Line
from gdtui.plots.terminal.styles import StyleId
from gdtui.tui.views.readout import arrange_in_columns

INTRODUCTION = "Each step goes against the slope of the loss: new = old − rate × slope."
BASIC_KEYS = (
    ("space", "play or pause"),
    ("n", "make one step"),
    ("←", "go one step back"),
    ("r", "start afresh"),
    ("l", "type a learning rate"),
    ("↑ ↓", "raise or lower the rate"),
    ("t", "guided lessons"),
    ("q", "quit"),
)
BASIC_SECTIONS: dict[str, Sequence[tuple[str, str]]] = {
    "Mouse": (
        ("click", "A key in the last line, the rate, a pane's title to zoom, or the slope or map pane to start there."),
        ("drag", "A point in the fit pane, to see how it pulls the line."),
    ),
    "Panes": (
        ("1 Fit", "The points, the line y = wx + b, and the best line, dashed."),
        ("2 Loss", "How badly the line misses the points, step by step."),
        ("3 Slope", "The loss as w alone changes. The tangent's tilt is the slope, and the arrow is the next step."),
        ("4 Map", "The loss over w and b from above: darker is lower. 5 is in 3D."),
    ),
}
NETWORK_PANES = (
    ("1 Fit", "The points, and what the network predicts."),
    ("2 Loss", "How badly it misses the points, step by step."),
    ("3 Slope", "The loss as the selected weight alone changes. 4 and 5 map it."),
    ("6 Network", "Units and weights. v or a click selects a weight, and e explains its slope."),
)
NETWORK_GLOSSARY: dict[str, Sequence[tuple[str, str]]] = {
    "Networks": (
        ("unit", "It adds its weighted inputs and a bias, and applies the activation. b, then Network, changes them."),
        ("w2_3_1", "The weight in layer 2, of unit 3, on that layer's input 1. b2_3 is the unit's bias."),
        ("dead", "A ReLU unit that is 0 for every row, so that no slope reaches its weights."),
        ("saturated", "A tanh or sigmoid unit at its bound for nearly every row, where its slope is almost 0."),
        ("epoch", "One pass over all the rows."),
    ),
}
COMMAND_GROUPS = {
    "Running": ("Go to", "Slower", "Faster", "Apply cure", "Move", "Hold b"),
    "Looking": (
        "Zoom surface",
        "Next pane",
        "Turn left",
        "Turn right",
        "Tilt up",
        "Tilt down",
        "More",
        "Explain",
        "Slice",
        "Residuals",
        "Log axis",
        "Sweep",
        "Glyphs",
    ),
    "Setting up": ("Setup", "Presets", "Open", "Columns", "Standardize", "Cost", "Optimizer", "Race"),
    "The rest": ("Export", "Commands", "Suspend"),
}
GLOSSARY_SECTIONS: dict[str, Sequence[tuple[str, str]]] = {
    "Words": (
        ("rate", "The learning rate, often written α: how far to step for each unit of slope."),
        (
            "limit",
            "The highest safe rate. Past it, each step overshoots further. A local one holds only near the point.",
        ),
        ("scaled", "w and b for the standardized x. The fit pane always uses your own units."),
        ("race", "Several runs at once. Shift+A to Shift+F select the one that the keys edit."),
    ),
    "Verdicts": (
        ("descending", "All is well."),
        ("converged", "It is at the best line or a minimum; with batches, within 1% of the best loss."),
        ("zigzagging", "It overshoots on each step, yet gains."),
        ("crawling", "It needs over 10,000 more steps."),
        ("stuck", "It cannot get closer: it bounces, or rests where there is no minimum."),
        ("diverging", "The loss explodes or has no bottom, or the point leaves the formula's domain."),
    ),
}
KEY_COLUMN_WIDTH = 37
KEY_LABEL_WIDTH = 9
TERM_WIDTH = 12


def render_help_page(bindings: Mapping[str, tuple[str, str]], experiment: Experiment, buffer: CellBuffer) -> list[Line]:
    """Return the page, with the basics on its first screen. `bindings` maps command names to (keys, description)."""
    lines: list[Line] = [*buffer.wrap_line([(INTRODUCTION, StyleId.PLAIN)], buffer.width), []]
    lines += render_key_table(BASIC_KEYS, buffer)
    has_layers = bool(experiment.config.hidden)
    lines += render_sections(BASIC_SECTIONS | ({"Panes": NETWORK_PANES} if has_layers else {}), buffer)
    lines += [[]] * max(1, buffer.height - len(lines) - 1)
    lines.append([("↓ space: the other keys, the words and the verdicts", StyleId.MUTED)])
    for heading, names in COMMAND_GROUPS.items():
        lines += [[], [(heading, StyleId.STRONG)], *render_key_table([bindings[name] for name in names], buffer)]
    lines += render_sections(GLOSSARY_SECTIONS | (NETWORK_GLOSSARY if has_layers else {}), buffer)
    if notices := get_notices(experiment, KEY_LABELS):
        lines += [[], [("This data", StyleId.STRONG)], *([(notice, StyleId.PLAIN)] for notice in notices)]
    return lines


def render_sections(sections: Mapping[str, Sequence[tuple[str, str]]], buffer: CellBuffer) -> list[Line]:
    lines: list[Line] = []
    for heading, entries in sections.items():
        lines += [[], [(heading, StyleId.STRONG)]]
        for term, definition in entries:
            first_line, *other_lines = buffer.wrap_line([(definition, StyleId.PLAIN)], buffer.width - TERM_WIDTH)
            lines.append([(term.ljust(TERM_WIDTH), StyleId.KEY), *first_line])
            lines += [[(" " * TERM_WIDTH, StyleId.PLAIN), *line] for line in other_lines]
    return lines


def render_key_table(bindings: Sequence[tuple[str, str]], buffer: CellBuffer) -> list[Line]:
    column_count = min(2, max(1, buffer.width // KEY_COLUMN_WIDTH))
    entries: list[Line] = [
        [
            (buffer.glyphs.transliterate(keys).ljust(KEY_LABEL_WIDTH), StyleId.KEY),
            (description.ljust(KEY_COLUMN_WIDTH - KEY_LABEL_WIDTH), StyleId.PLAIN),
        ]
        for keys, description in bindings
    ]
    return arrange_in_columns(entries, column_count)
