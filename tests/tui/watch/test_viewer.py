"""The viewer's history, verdict, keys and screen, without a terminal."""

import math
import os
import shlex
import time
from types import SimpleNamespace

import numpy as np
import pytest

from gdtui.api.watching import create_watch_session
from gdtui.config.arguments import ArgumentParser
from gdtui.config.frontend_settings import CheckConfig
from gdtui.config.setting import get_settings
from gdtui.config.settings import SETTINGS
from gdtui.errors import UserError
from gdtui.plots.description import Curve
from gdtui.plots.layout import create_pane
from gdtui.plots.terminal.styles import StyleId
from gdtui.tui.watch import commands, pipe
from gdtui.tui.watch.history import History, LoggedPoint
from gdtui.tui.watch.screen import ViewerRenderer
from gdtui.tui.watch.series import LossSeries
from gdtui.tui.watch.smoothing import compute_moving_average
from gdtui.tui.watch.verdict import format_closing_text

X, Y = np.array([0.5, 1, 2, 3, 4]), np.array([3.9, 4.4, 6.2, 7.3, 9.1])


@pytest.fixture
def open_session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True)))

    def create_session(log, arguments="train.log"):
        (tmp_path / "train.log").write_text(log)
        parser = ArgumentParser("gdtui")
        parser.add_settings(SETTINGS | {"log": get_settings(CheckConfig)["log"]})
        session = create_watch_session(parser.parse_options(shlex.split(arguments)), SimpleNamespace(source=None))
        session.host = SimpleNamespace(run_in_background=lambda function: function()())
        session.read_input(math.inf)
        session.run_due_work(time.monotonic())
        return session

    return create_session


def draw_text(session, size=(120, 40)):
    return " ".join(ViewerRenderer(session).draw(*size).to_text().split())


def format_log(losses):
    return "".join(f"step {step} loss {loss}\n" for step, loss in enumerate(losses))


def create_history(losses, validation_losses=None):
    history, validation_losses = History(), [None] * len(losses) if validation_losses is None else validation_losses
    history.add_points(
        [LoggedPoint(step, *pair) for step, pair in enumerate(zip(losses, validation_losses, strict=True))]
    )
    return history


def format_descent(interval=1, template="w {0}, b {1}", updates_b=True):
    w, b, lines = 0.0, 0.0, []
    for step in range(12 * interval):
        errors = w * X + b - Y
        lines.append(f"step {step}: loss {np.mean(errors**2)}, {template.format(w, b)}\n")
        w, b = w - 0.02 * 2 * np.mean(errors * X), b - updates_b * 0.02 * 2 * np.mean(errors)
    return "".join(lines[::interval])


def test_a_million_points_keep_their_extremes_in_few_rows():
    series, losses = LossSeries(), np.ones(1_000_000)
    losses[[123_456, 500_001, 700_000]] = 1e30, 0.01, math.nan
    for chunk in np.split(np.arange(len(losses)), 20):
        series.append_points(chunk, chunk, losses[chunk])
    rows = series.rows
    assert len(rows) < 20_000
    assert (rows["max"].max(), rows["min"].min(), rows["count"].sum()) == (1e30, 0.01, len(losses) - 1)
    assert series.first_nonfinite["step"] == 700_000
    assert compute_moving_average(series, np.array([len(rows) - 1]), 1_000) == 1


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        (1 + np.random.default_rng(0).normal(0, 0.1, 30_000), "Stuck."),
        (1 + np.arange(30_000) % 2, "Zigzagging."),
        ([9, 5, 1, 4, 9, 6, 1, 3, 9, 7, 1, 2, 8, 8], "No clear trend. The loss varies between 1 and 9."),
        ([1e4, *np.geomspace(2, 1, 50)], "Descending."),
        ([3, 2, 5, math.inf, math.nan], "The loss is NaN. It was first inf at step 3. It was 5 at step 2"),
        ([3, math.nan, *np.geomspace(2, 1, 20)], "It was first NaN at step 1."),
    ],
)
def test_verdict_is_of_the_raw_losses(losses, expected):
    assert expected in format_closing_text(create_history(list(losses)))


@pytest.mark.parametrize(("slope", "expected_count"), [(0, 0), (0.01, 20)])
def test_validation_rise_is_reported_only_beyond_noise(slope, expected_count):
    steps, generator = np.arange(40), np.random.default_rng(0)
    losses = np.exp(-steps / 5)
    curves = [losses + 0.3 + slope * steps + generator.normal(0, 0.02, 40) for _ in range(20)]
    assert (
        sum("rises beyond" in format_closing_text(create_history(losses, curve)) for curve in curves) == expected_count
    )


def test_waiting_screen_shows_neutralized_output(open_session):
    text = draw_text(open_session("\x1b[2J\x1b]0;title\x07Loading \x9b[bold]data\nno newline"))
    assert "Waiting for a line with a loss" in text
    assert "Loading ?[bold]data" in text
    assert "no newline" in text


def test_file_is_followed_through_growth_rewriting_and_replacement(open_session, tmp_path):
    session, path = open_session(format_log([5, 4])), tmp_path / "train.log"

    def read_losses():
        session.read_input(math.inf)
        return session.history.training.rows["loss"].tolist()

    with path.open("a") as file:
        file.write("step 2 loss 3\nstep 3 loss 2.")
    assert read_losses() == [5, 4, 3]
    path.write_text(format_log([9, 8, 7, 6, 5]))
    assert read_losses() == [9, 8, 7, 6, 5]
    path.rename(tmp_path / "old.log")
    assert read_losses() == [9, 8, 7, 6, 5]
    path.write_text(format_log([1]))
    assert read_losses() == [1]
    assert "truncated or replaced" in draw_text(session)


def test_cursor_rewinds_the_verdict_and_returns_to_the_end(open_session):
    session = open_session(format_log([*np.geomspace(9, 1, 50), math.nan]))
    renderer = ViewerRenderer(session)
    assert "NaN at step 50" in renderer.draw(80, 24).to_text()
    renderer.handle_click(40, 10)
    assert 20 < session.cursor_x < 35
    commands.handle_key(session, "up")
    assert all(text in draw_text(session) for text in ("rewound", "Descending.", "smoothed over 5 points"))
    commands.handle_key(session, " ")
    assert "The loss is NaN." in draw_text(session)


@pytest.mark.parametrize("losses", [[0], [math.nan], [-1, 0, 1e308, -math.inf], [1e-320, 1e308]])
def test_every_key_draws_on_extreme_losses(open_session, losses):
    session = open_session(format_log(losses))
    for key in ("left", "up", "y", "home", "pagedown", "tab", "4", "v", "o", "up", "escape", "end"):
        commands.handle_key(session, key)
        assert "train.log" in draw_text(session, (60, 16))


@pytest.mark.parametrize(
    ("interval", "template"), [(1, "w {0}, b {1}"), (5, "theta [{0} {1}]"), (1, "theta [{1} {0}]")]
)
def test_correct_run_at_the_inferred_rate_coincides_with_a_correct_log(open_session, interval, template):
    session = open_session(format_descent(interval, template), "data.csv train.log")
    runs = session.seek_runs()
    assert runs.runs[0].parameters == pytest.approx(runs.runs[1].parameters)
    assert "● yours ◆ correct (gd, rate 0.02, MSE, inferred)" in draw_text(session)
    layers = create_pane("map").describe(runs, session.view, 60, 20).plot.layers
    assert any(isinstance(layer, Curve) and layer.style is StyleId.RUN_A for layer in layers) == (interval == 1)


def test_mistake_is_named_and_its_correct_run_differs(open_session):
    session = open_session(format_descent(updates_b=False), "data.csv train.log --lr 0.02")
    logged, correct = session.seek_runs().runs
    assert logged.parameters[1] == 0 < correct.parameters[1]
    assert "Mistake: b-not-updated" in draw_text(session)


def test_correct_run_is_absent_without_a_rate(open_session):
    session = open_session("step 0: loss 3.25, w 1e300, b 0.5\n", "data.csv train.log")
    assert "No correct run: the learning rate is not inferred yet" in draw_text(session)


def test_model_flag_needs_data(open_session):
    with pytest.raises(UserError, match="--lr needs the data"):
        open_session("", "train.log --lr 0.1")


def test_unread_pipe_never_blocks_its_writer_and_its_backlog_is_bounded(monkeypatch):
    monkeypatch.setattr(pipe, "MAX_BACKLOG_BYTES", 100_000)
    read_descriptor, write_descriptor = os.pipe()
    source = pipe.PipeSource(read_descriptor)
    os.close(read_descriptor)
    with open(write_descriptor, "wb") as file:
        file.write(b"." * 1_000_000 + b"end")
    while source.has_writer:
        time.sleep(0.001)
    data = source.read_bytes(2_000_000)
    assert data.endswith(b"end")
    assert len(data) == 1_000_003 - source.skipped_byte_count <= 100_000


def test_traceback_of_the_training_is_named(open_session):
    traceback = "Traceback (most recent call last):\n  File \"train.py\", line 9\n    step()\nKeyError: 'x'\nbye\n"
    text = draw_text(open_session(format_log([9, 8, 7]) + traceback))
    assert "traceback, which o shows: KeyError: 'x'" in text
    assert "traceback" not in draw_text(open_session(format_log([9, 8, 7]) + "bye\n"))
