from gdtui.plots.description import Curve, Figure, Plot, Text
from gdtui.plots.terminal.axis import Axis
from gdtui.plots.terminal.cell_buffer import CellBuffer
from gdtui.plots.terminal.chart import layout_plot
from gdtui.plots.terminal.glyphs import BRAILLE
from gdtui.plots.terminal.renderer import FigureRenderer, draw_figures
from gdtui.plots.terminal.styles import StyleId
from tests.plots.pane_reader import PaneReader

SIZE = (40, 10)


def render_level_line(renderer, y, figure_name="Fit"):
    area = layout_plot(Axis(0, 10, name="size"), Axis(0, 7, name="price"), *SIZE)
    buffer = CellBuffer.create_blank(*SIZE, BRAILLE)
    draw_figures([(renderer, buffer, Figure(figure_name, Plot(area, [Curve([-1, 11], [y, y], StyleId.DATA)])))])
    return PaneReader(buffer)


def test_names_are_in_corners_above_tick_row():
    reader = render_level_line(FigureRenderer(), 3)
    assert "↑ price" in reader.lines[1] and "size →" in reader.lines[-2]


def test_names_move_once_for_oscillating_curve():
    renderer = FigureRenderer()
    readers = [render_level_line(renderer, y) for y in (0, 7, 3, 0, 7)]
    assert [reader.find_glyph("→")[1] for reader in readers] == [7] * 5
    assert [reader.find_glyph("↑")[1] for reader in readers] == [1, 2, 2, 2, 2]


def test_y_name_does_not_repeat_title():
    assert "↑" not in render_level_line(FigureRenderer(), 3, "Price").text


def test_name_does_not_touch_other_text():
    area = layout_plot(Axis(0, 10, name="size"), Axis(0, 7), *SIZE)
    text = Text(area.cell_to_value(area.width - len("bestsize →"), area.height - 1), "best", StyleId.BEST)
    buffer = CellBuffer.create_blank(*SIZE, BRAILLE)
    draw_figures([(FigureRenderer(), buffer, Figure("Fit", Plot(area, [text])))])
    assert " best " in buffer.to_text() and " size → " in buffer.to_text()
