"""Figures of real runs: from the command line, the API and the app."""

import io
import re
import sys
import threading
import xml.etree.ElementTree as ElementTree
from pathlib import Path
from unittest.mock import Mock

import matplotlib
import numpy as np
import pytest
from PIL import Image

import gdtui
from gdtui.plots.matplotlib import encoding
from gdtui.plots.terminal import rasterizer
from gdtui.report import figure
from gdtui.report.figure import copy_simulation, select_frame_steps
from tests.harness import AppDriver, create_simulation


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_svg_text(name):
    return " ".join(ElementTree.parse(name).getroot().itertext())


@pytest.mark.parametrize(("name", "signature"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")])
def test_extension_selects_the_format_and_stdout_is_unchanged(run_gdtui, name, signature):
    Path(name).write_text("old")
    assert run_gdtui(f"run --steps 3 --panes loss --figure {name}") == run_gdtui("run --steps 3")
    assert Path(name).read_bytes().startswith(signature)
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--figure a.jpg", "must end in .png, .svg, .pdf or .gif"),
        ("--figure ''", "must end in .png"),
        ("--figure missing/a.png", "missing/a.png cannot be saved"),
        ("--panes loss", "--panes does nothing without --figure"),
        ("--figure a.png --panes loss,los", "is not one of fit, loss, slope, map, surface"),
        ("--figure a.png --preset ravine --panes fit", "no fit pane, since a formula has no data"),
        ("--figure a.png --preset parabola --panes map", "the panes are loss and slope"),
        ("--figure a.png", "pip install 'gdtui[figures]'"),
    ],
)
def test_invalid_request_is_refused_before_the_run(run_gdtui, monkeypatch, arguments, expected):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setattr("gdtui.api.pipeline.run_experiment", pytest.fail)
    exit_code, output, errors = run_gdtui(f"run {arguments}")
    assert (exit_code, output, list(Path().iterdir())) == (2, "", [])
    assert expected in errors


@pytest.mark.parametrize("last_step", [0, 1, 8, 9, 23, 24, 25, 300, 1_000_000])
def test_frames_are_bounded_and_show_the_first_and_last_steps(last_step):
    steps = select_frame_steps(last_step)
    assert steps == sorted(set(steps))
    assert (len(steps), steps[-1]) == (min(last_step + 1, figure.MAX_FRAME_COUNT), last_step)
    assert steps[:9] == list(range(min(last_step + 1, 9)))


def test_animation_has_a_frame_for_each_step_and_leaves_the_result_unchanged():
    result = gdtui.minimize("w^2", start=4, lr=0.25, steps=3, figure="a.gif", panes="loss")
    with Image.open("a.gif") as image:
        assert (image.n_frames, image.convert("RGB").getpixel((0, 0))) == (4, (255, 255, 255))
    assert result.history["loss"].tolist() == [16, 4, 1, 0.25]


def test_plot_draws_the_losses_of_the_run():
    result = gdtui.fit(steps=8)
    fit_axes, loss_axes, slope_axes = result.plot().axes
    (curve,) = (line for line in loss_axes.lines if len(line.get_xdata()) == 9)
    assert 10 ** curve.get_ydata() == pytest.approx(result.history["loss"])
    assert all(axes.get_xlabel() and axes.get_ylabel() for axes in (fit_axes, loss_axes, slope_axes))


@pytest.mark.parametrize(
    ("preset", "panes", "expected"),
    [
        ("parabola", None, ["Loss", "Slope"]),
        ("rates", "loss", ["Loss of run A"]),
        ("line", "surface, map", ["Surface", "Map"]),
        ("features", ["map", "fit", "map"], ["Weights", "Fit"]),
    ],
)
def test_plot_selects_the_panes(preset, panes, expected):
    assert [axes.get_label() for axes in gdtui.fit(preset=preset, steps=2).plot(panes).axes] == expected


def test_weights_are_bars_from_zero():
    result = gdtui.fit(preset="features", steps=3)
    bars = result.plot("map").axes[0].patches
    assert [(bar.get_x(), bar.get_width()) for bar in bars] == [(0, value) for value in (*result.weights, result.b)]


def test_plot_errors_name_the_argument_or_the_install_command(monkeypatch):
    result = gdtui.minimize("w^2", steps=1)
    with pytest.raises(ValueError, match=r"^panes='fit': there is no fit pane"):
        result.plot("fit")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ModuleNotFoundError, match=re.escape("gdtui[figures]")):
        result.plot()


def test_figures_ignore_and_keep_the_global_state_of_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with matplotlib.rc_context({"text.usetex": True, "figure.autolayout": True, "figure.facecolor": "black"}):
        expected_parameters = dict(dict.items(matplotlib.rcParams))
        result = gdtui.fit(steps=1, figure="a.svg", panes="loss")
        assert Image.open(io.BytesIO(result.plot("loss")._repr_png_())).getpixel((0, 0)) == (255,) * 4
        assert dict(dict.items(matplotlib.rcParams)) == expected_parameters


def test_column_names_stay_text(run_gdtui, write_table):
    write_table([1, 2, 3], [2, 4, 7], header="$a_$,cost in $ or US$")
    assert run_gdtui("run data.csv --steps 2 --panes fit --figure a.svg")[::2] == (0, "")
    assert all(name in read_svg_text("a.svg") for name in ("$a_$", "cost in $ or US$"))


def test_heading_names_the_step_of_a_run_that_stopped_earlier():
    simulation = create_simulation("--lr 0.01,0.02")
    simulation.runs[0].seek(5)
    simulation.runs[1].seek(2)
    title, settings = figure.format_heading(simulation)
    assert title.endswith("step 5")
    assert re.split(" {2,}", settings) == ["A: gd, rate 0.01", "B: gd, rate 0.02, stopped at step 2"]


def test_copy_keeps_the_edits_and_is_independent_of_the_original():
    simulation = create_simulation("")
    simulation.seek(3)
    simulation.set_learning_rate(0.02)
    simulation.seek(6)
    expected_losses, run = simulation.run.get_losses(0, 6).copy(), copy_simulation(simulation).run
    simulation.seek(1)
    simulation.set_learning_rate(0.001)
    simulation.seek(9)
    assert (run.step, run.edit_steps, run.trainer.learning_rate) == (6, [3], 0.02)
    assert np.array_equal(run.get_losses(0, 6), expected_losses)


def test_app_saves_the_run_as_it_was_at_the_request():
    driver, jobs = AppDriver().press_keys("n n"), []
    driver.app.run_in_background = jobs.append
    driver.session.update_view(show_optimum=False)
    driver.press_keys("x figure enter only space loss enter a.svg enter left up n n n")
    assert "Saving" in driver.get_text()
    driver.call_in_app(jobs.pop()())
    assert "Saved" in driver.get_text() and driver.simulation.step == 4
    svg_text = read_svg_text("a.svg")
    assert "step 2" in svg_text and "rate 0.01 " in " ".join(svg_text.split()) + " "
    assert "best" not in svg_text and "Slope" not in svg_text


def test_app_refuses_an_unknown_extension_and_a_missing_extra(monkeypatch):
    driver = AppDriver().press_keys("x animation enter enter a.mp4 enter")
    assert "must end in .png" in driver.get_text()
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "gdtui[figures]" in driver.press_keys("escape x figure enter").get_text()
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("output_name", ["data.svg", "link.png"])
def test_input_file_is_not_replaced(run_gdtui, output_name):
    content = "x,y\n1,2\n2,4\n3,7\n"
    Path("data.svg").write_text(content)
    Path("link.png").symlink_to("data.svg")
    exit_code, _, errors = run_gdtui(f"run data.svg --figure {output_name}")
    assert (exit_code, Path("data.svg").read_text()) == (2, content)
    assert "data.svg is the input data file" in errors


def test_app_refuses_to_replace_the_input_file(write_table):
    write_table([1, 2, 3], [2, 4, 7])
    assert "is the input data file" in AppDriver("data.csv").press_keys("x enter data.csv enter").get_text()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--standardize", "scaled features · step"),
        ("--lr 1e200", "stopped at step 0 (the next overflows)"),
        ("--cost w*log(w) --start 2 --lr 2", "stopped at step 0 (the next leaves the domain)"),
        ("dates.csv --x day --y price", "day in days since 2020-03-01"),
    ],
)
def test_heading_states_what_the_panes_do_not_show(arguments, expected):
    Path("dates.csv").write_text("day,price\n2020-03-01,2\n2020-03-05,4\n2020-04-01,7\n")
    assert expected in " ".join(figure.format_heading(create_simulation(arguments)))


def test_export_of_a_race_names_the_run_and_avoids_the_shared_rasterizer(monkeypatch):
    # The event loop uses this cache and plotext's global figure without a lock.
    monkeypatch.setattr(rasterizer, "_dots_by_shape", None)
    rasterizer.get_patterns.cache_clear()
    names = [axes.get_label() for axes in gdtui.fit(lr=[0.01, 0.02], steps=3).plot("fit,loss,slope,map,surface").axes]
    assert names == ["Fit of run A", "Loss of run A", "Slope of run A", "Map", "Surface"]


def test_concurrent_exports_restore_the_rcparams(monkeypatch):
    second_started, first_finished = threading.Event(), threading.Event()

    def render_frame(frame):
        if frame == "first":
            second_thread.start()
            second_started.wait(timeout=0.1)  # expires unless the two exports overlap
        else:
            second_started.set()
            first_finished.wait()
        return Mock()

    monkeypatch.setattr(encoding, "render_frame", render_frame)
    second_thread = threading.Thread(target=encoding.encode_image, args=("second", "png"), daemon=True)
    with matplotlib.rc_context({"font.size": 33}):
        encoding.encode_image("first", "png")
        first_finished.set()
        second_thread.join()
        assert matplotlib.rcParams["font.size"] == 33
