"""The matplotlib renderer, on descriptions that are built by hand."""

import typing
import warnings
import xml.etree.ElementTree as ElementTree

import matplotlib.text
import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb

from gdtui.plots import description
from gdtui.plots.description import (
    Arrow,
    Bars,
    Curve,
    Figure,
    Inset,
    Markers,
    Overlap,
    Plot,
    Ramp,
    Rule,
    Scatter,
    Shading,
    StaticLayers,
    StepArrow,
    Text,
)
from gdtui.plots.diagram_layers import DiagramLayer, Label, Links, Pictures
from gdtui.plots.matplotlib.encoding import Frame, encode_image, render_frame
from gdtui.plots.matplotlib.palette import get_color
from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.chart import PlotArea
from gdtui.plots.terminal.glyphs import LineStyle
from gdtui.plots.terminal.styles import StyleId

STYLE = StyleId.TANGENT
AREA = PlotArea(Axis(0, 10, name="x"), Axis(0, 10, name="y"), (5, 1, 90, 30), [(0, "0"), (5, "5")], [(5, "5")])
INSET_AREA = PlotArea(Axis(0, 1), Axis(0, 1), (10, 3, 30, 10))
# Each layer, and a position at which it has the color of STYLE.
LAYERS = [
    (Curve([1, 5], [2, 8], STYLE), (3, 5)),
    (Scatter(np.array([2.0]), np.array([7.0]), STYLE), (2, 7)),
    (Markers([3], [4], "●", STYLE), (3, 4)),
    (Markers([3], [1e300], "●", STYLE, is_clamped=True), (3, 10)),
    (Rule(STYLE, "│", x=4), (4, 9)),
    (Rule(STYLE, "─", y=4), (9, 4)),
    (Arrow((1, 1), (3, 5), STYLE), (2, 3)),
    (StepArrow((2, 6), 8, STYLE), (7, 0)),
    (Bars([3], [6], STYLE), (5, 3)),
    (Text((6, 7), "█", STYLE, alignment=0.5), (6, 7)),
    (Inset(Plot(INSET_AREA, [Markers([0], [1], "●", STYLE)]), "zoom", (5, 1)), AREA.cell_to_value(10, 3)),
    (Pictures(2, (-8,), 4, 2, np.array([[[0, 1], [0, 0]]]), positive_style=STYLE), (5, 8.2)),
    (Links(((2, -3, 6, -7),), np.array([4], np.int8), 0, "large"), (4, 5)),
    (Label(6, -7, [("█", STYLE)], alignment=0.5), (6, 6.85)),
]


def render_layers(*layers, area=AREA):
    return render_frame(Frame([Figure("Pane", Plot(area, layers))], []))


def get_pixels(renderer, position):
    """Return the colors of the 3 × 3 pixels at `position`, which is in the coordinates of the first axes."""
    image = np.asarray(renderer.rasterize_frame()) / 255
    column, row = renderer.figure.axes[0].transData.transform(position).astype(int)
    return image[::-1][row - 1 : row + 2, column - 1 : column + 2].reshape(-1, 3)


def has_style_color(renderer, position):
    return np.abs(get_pixels(renderer, position) - to_rgb(get_color(STYLE))).max(axis=1).min() < 0.25


def test_every_layer_type_is_tested():
    layer_types = {*typing.get_args(description.Layer.__value__), *typing.get_args(DiagramLayer.__value__)}
    assert {type(layer) for layer, _ in LAYERS} | {Shading} == layer_types - {DiagramLayer}


@pytest.mark.parametrize(("layer", "position"), LAYERS)
def test_layer_is_drawn_at_its_coordinates(layer, position):
    assert has_style_color(render_layers(layer), position)


def test_every_line_style_is_drawn():
    curves = [Curve([0, 1], [0, 1], STYLE, line_style) for line_style in LineStyle]
    assert len(render_layers(*curves).figure.axes[0].lines) == len(LineStyle)


def test_coincident_curves_of_a_race_are_all_visible():
    styles = (StyleId.RUN_A, StyleId.RUN_B, StyleId.RUN_C)
    renderer = render_layers(*(Curve([0, 10], [4, 4], style, overlap=Overlap.ROUND_ROBIN) for style in styles))
    colors = {to_hex(np.divide(color, 255)) for _, color in renderer.rasterize_frame().getcolors(10_000)}
    assert set(map(get_color, styles)) <= colors


def test_shading_is_upright_and_transparent_at_nan():
    renderer = render_layers(Shading(lambda x, y: np.where(x > 8, np.nan, y[:, None] / 10), Ramp.LOSS))
    top, bottom, right = (get_pixels(renderer, position).mean() for position in ((2, 9), (2, 1), (9, 9)))
    assert top < bottom < right == 1


@pytest.mark.parametrize(("low", "high"), [(-1e300, 1e300), (0, 1e-299), (1, 1 + 1e-13)])
def test_extreme_ranges_are_drawn_to_scale(low, high):
    axis = Axis(low, high)
    renderer = render_layers(Curve([low, high], [high, low], STYLE), area=PlotArea(axis, axis, AREA.box))
    assert has_style_color(renderer, (0.25, 0.75))


def test_million_points_give_a_small_file_that_keeps_an_outlier():
    x, y = np.random.default_rng(0).normal(3, 0.4, (2, 1_000_000))
    x[123], y[123] = 9, 8
    scatter = Scatter(x, y, STYLE)
    renderer = render_layers(scatter)
    assert get_pixels(renderer, (9, 8)).min() < 0.8 < get_pixels(renderer, (9, 2)).min()
    assert len(encode_image(Frame([Figure("Pane", Plot(AREA, [scatter]))], []), "svg")) < 60_000


def test_user_text_is_literal_and_warns_of_nothing(caplog):
    text = r"_a $\x^$ <b>& 価格"
    area = PlotArea(Axis(0, 1, name=f"{text}1"), Axis(0, 1), AREA.box, [], [(0.5, f"{text}2")])
    layers = [Curve([0, 1], [0, 1], STYLE, label=f"{text}3"), Text((0.5, 0.5), f"{text}4", STYLE)]
    figure = Figure("Pane", Plot(area, layers), [[(f"{text}5", STYLE)]], captions=[[(f"{text}6", STYLE)]])
    frame = Frame([figure], [f"{text}7\x1b"])
    with warnings.catch_warnings(action="error"):
        svg_text = "".join(ElementTree.fromstring(encode_image(frame, "svg")).itertext())
        encode_image(frame, "pdf")
        render_frame(frame).rasterize_frame()
    assert [index for index in range(1, 8) if f"{text}{index}" not in svg_text] == []
    assert [record.message for record in caplog.records if record.levelname == "WARNING"] == []


def test_legend_has_each_visible_label_once_with_runs_in_order():
    curves = [Curve([0, 1], [0, 1], STYLE, label=label) for label in ("best", "B", "A", "B")]
    renderer = render_layers(*curves, Markers([99], [0], "+", STYLE, label="outside"))
    assert [text.get_text() for text in renderer.figure.axes[0].get_legend().get_texts()] == ["A", "B", "best"]


def test_next_frame_equals_a_new_figure():
    static_layers = StaticLayers(0, lambda: [Rule(STYLE, "│", x=0.5, label="rule")])
    first = Figure("First", Plot(AREA, [layer for layer, _ in LAYERS]), captions=[[("caption", STYLE)]])
    second = Figure("Second", Plot(PlotArea(Axis(0, 1), Axis(0, 2), AREA.box, [(1, "1")]), [], static_layers))
    renderer = render_frame(Frame([first], ["step 0"]))
    renderer.draw_frame([second], ["step 1"])
    assert renderer.rasterize_frame() == render_frame(Frame([second], ["step 1"])).rasterize_frame()
    assert len(renderer.figure.axes[0].lines) == 1


@pytest.mark.parametrize("position", [(5, 5), (0, 0), (10, 10)])
def test_coincident_run_letters_do_not_overlap(position):
    renderer = render_layers(*(Markers([position[0]], [position[1]], letter, STYLE) for letter in "ABCDEF"))
    renderer.rasterize_frame()
    *callouts, top_letter = texts = renderer.figure.axes[0].texts
    boxes = [matplotlib.text.Text.get_window_extent(text) for text in texts]  # without the leader lines
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 6
    assert {callout.xy for callout in callouts} == {top_letter.get_position()} == {position}


def test_sparse_y_ticks_are_subdivided_unless_they_are_categories():
    def get_ticks(name):
        area = PlotArea(AREA.x, Axis(-10, 140, name=name), AREA.box, [], [(0, "0"), (100, "100")])
        labels = render_layers(area=area).figure.axes[0].get_yticklabels()
        return [(label.get_position()[1], float(label.get_text())) for label in labels]

    assert get_ticks("loss") == [(value, value) for value in range(0, 141, 20)]
    assert get_ticks("") == [(0, 0), (100, 100)]
