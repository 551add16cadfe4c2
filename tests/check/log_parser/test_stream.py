"""Incremental parsing of the output of training loops."""

import math
import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdtui.check.log_parser.stream import MAX_LINE_LENGTH, LogStream


def read_chunks(*chunks):
    """Return the points and the other lines of a complete log."""
    stream = LogStream()
    updates = [*map(stream.feed, chunks), stream.close()]
    points = [point for update in updates for point in update.points]
    return points, [line for update in updates for line in update.other_lines]


def read_curve(text):
    return [(point.step, point.loss, point.validation_loss) for point in read_chunks(text)[0]]


def format_tqdm_bar(count, postfix="", description=""):
    return f"\r{description} 50%|███▌ | {count}/4 [00:01<00:01, 3.5it/s{postfix}]"


def format_keras_bar(count, metrics):
    return f"\b\b\r\x1b[1m{count}/2\x1b[0m \x1b[32m━━━━\x1b[0m \x1b[1m0s\x1b[0m 20ms/step - accuracy: 0.1 - {metrics}"


@pytest.mark.parametrize(
    ("template", "header"),
    [
        ("Epoch {i}/9 - loss: {loss} - val_loss: {val}", ""),
        ("epoch {i} | valid loss {val} | train loss {loss} | lr 0.1", ""),
        ("Epoch {i}\ntrain Loss: {loss} Acc: 0.9\nval Loss: {val} Acc: 0.8", ""),
        ("epoch {i} loss {loss}\nTest set: Average loss: {val}, Accuracy: 98/100 (98%)", ""),
        ("Epoch {i}\nloss: {loss}\nTest Error: \n Accuracy: 45.1%, Avg loss: {val}", ""),
        ("epoch {i} | ms/batch 15 | loss {loss} | t 0.5\nval epoch {i} batch 7 loss {val}", ""),
        ("epoch {i} loss {loss}\nCUDA error: 2\nval loss {val}", "steps: 1000\nTotal params: 1,234\n"),
        ("[train] epoch {i} loss {loss}\n[valid] epoch {i} loss {val}", ""),
        ("step {i}: train loss {loss}\nstep {i}: val loss {val}", ""),
        ("step {i} Loss/train {loss} Loss/test {val}", ""),
        ("step {i} trainLoss={loss} valLoss={val}", ""),
        ("step {i} cls_loss 7.5 loss {loss} best_val_loss 0.1 val_loss {val}", ""),
        ("2026-03-01 10:00:0{i},123 INFO \x1b[32mstep {i}\x1b[0m loss {loss} val loss {val}\r", ""),
        ("{{'loss': {loss}, 'grad_norm': 1.5, 'epoch': {i}.0}}\n{{'eval_loss': {val}, 'epoch': {i}.0}}", ""),
        ('{{"step": {i}, "train/loss": {loss}, "eval/loss": {val}}}', ""),
        ("{i},0.9,{loss},{val}", "gpus: 0,1\nepoch,accuracy,loss,val_loss\n"),
        ("{i},{loss},\n{i},,{val}", "step,train_loss,val_loss\n"),
        ("{i}    {loss}    {val}    00:03", "epoch    train_loss    valid_loss    time\n"),
    ],
)
def test_training_and_validation_loss_are_one_point(template, header):
    curve = [(1, 2.5, 2.75), (2, 1.5, 1.75), (3, 0.5, 0.75)]
    text = header + "".join(template.format(i=i, loss=loss, val=val) + "\n" for i, loss, val in curve)
    assert read_curve(text) == curve


@pytest.mark.parametrize(
    ("template", "expected_steps"),
    [
        ("Epoch [{epoch}/2], Step [{batch}/20], Loss: 0.5", [10, 20, 30, 40]),
        ("Train Epoch: {epoch} [{batch}/20 (5%)]\tLoss: 0.5", [1, 1, 2, 2]),
        ("[{epoch},  {batch}] loss: 0.5", [10, 20, 30, 40]),
        ("loss: 0.5  [{batch}/20]", [None] * 4),
    ],
)
def test_restarting_batch_counter_is_accumulated(template, expected_steps):
    text = "".join(template.format(epoch=epoch, batch=batch) + "\n" for epoch in (1, 2) for batch in (10, 20))
    assert read_curve(text) == [(step, 0.5, None) for step in expected_steps]


def test_tqdm_redraws_with_a_stale_counter_or_postfix_are_counted_once():
    redraws = [(0, ""), (0, ", loss=3"), (0, ", loss=2"), (2, ", loss=2"), (2, ", loss=1"), (4, ", loss=1")]
    text = "".join(format_tqdm_bar(*redraw) for redraw in [*redraws, redraws[-1]])
    assert read_curve(text) == [(0, 3, None), (1, 2, None), (2, 1, None)]


def test_unterminated_redraw_is_pending():
    stream = LogStream()
    assert stream.feed(format_tqdm_bar(0, ", loss=3")).pending_points[-1].loss == 3
    assert [point.loss for point in stream.feed(format_tqdm_bar(1, ", loss=2")).pending_points] == [3, 2]


def test_keras_bars_give_batch_losses_and_one_validation_loss():
    redraws = [(1, "loss: 3.0"), (2, "loss: 2.5"), (2, "loss: 2.0 - val_loss: 2.25")]
    epoch_text = "".join(format_keras_bar(*redraw) for redraw in redraws)
    curve = read_curve(f"Epoch 1/2\n{epoch_text}\nEpoch 2/2\n{epoch_text}\n")
    assert curve == [(1, 3, None), (2, 2, 2.25), (3, 3, None), (4, 2, 2.25)]


def test_lightning_validation_loss_is_read_once():
    redraws = [(1, 3, 9), (2, 2, 9), (3, 1, 8)]
    postfixes = [(count, f", v_num=0, train_loss_step={loss}, val_loss={val}") for count, loss, val in redraws]
    text = "".join(format_tqdm_bar(count, postfix, "Epoch 0:") for count, postfix in postfixes)
    assert read_curve(text) == [(1, 3, 9), (2, 2, None), (3, 1, 8)]


def test_summary_lines_are_not_points():
    summary_lines = ["{'train_runtime': 9.5, 'train_loss': 1.5, 'epoch': 1.0}", "Final loss: 0.25"]
    points, other_lines = read_chunks("\n".join(["{'loss': 0.5, 'epoch': 0.5}", *summary_lines]))
    assert ([point[:2] for point in points], other_lines) == ([(0.5, 0.5)], summary_lines)


def test_non_finite_losses_and_parameters_are_read():
    first, second = read_chunks("loss inf\nw: tensor([1.5,\n  2.5])\nb: 3\nloss NaN\n")[0]
    assert (first.loss, first.parameters) == (math.inf, {"w0": 1.5, "w1": 2.5, "b": 3})
    assert math.isnan(second.loss)


def test_bare_numbers_are_losses_only_if_repeated_and_no_loss_is_labeled():
    assert read_curve("0 2.5\n5 1.5\n10 0.5\n") == [(0, 2.5, None), (5, 1.5, None), (10, 0.5, None)]
    assert read_curve("0.25\nloss 2.5\n0.1\n0.2\n0.3\n") == [(None, 2.5, None)]
    assert read_curve("0.5 seconds\n" * 5) == []


def test_other_lines_keep_their_text():
    text = "\x1b[1mLoading 97 Rows\x1b[0m\r\nloss 1\nTraceback:\n  File x\n\n" + format_tqdm_bar(1) + "\rDone"
    assert read_chunks(text)[1] == ["Loading 97 Rows", "Traceback:", "  File x", "", "Done"]


@pytest.mark.parametrize(
    ("opening", "chunk"), [("", "7" * 20_000), ("w: [", " " * 5_000 + "\n")], ids=["line", "array"]
)
def test_memory_is_bounded(opening, chunk):
    stream = LogStream()
    stream.feed(opening)
    tracemalloc.start()
    for index in range(200):
        stream.feed(f"{index}{chunk}")
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained_bytes < 30 * MAX_LINE_LENGTH
    assert stream.feed("\nloss 0.5\n").pending_points[-1].loss == 0.5


LOG_FRAGMENTS = st.sampled_from(
    [
        *["epoch ", "batch ", "step ", "loss ", "val_loss ", "w ", "b ", "...", "\x1b[1m"],
        *["nan", "inf", "-3.5 ", "1e999", "0,5", *"[]{}:,017 "],
        *["\n", "\n", "\r", "\r\n", "step,loss\n", "x" * (MAX_LINE_LENGTH - 1), "0    1.5\ndtype: float64"],
        format_tqdm_bar(1, ", loss=3"),
        format_keras_bar(2, "loss: 2.0"),
    ]
)


@given(st.lists(LOG_FRAGMENTS, min_size=10, max_size=60).map("".join), st.lists(st.floats(0, 1), max_size=12))
def test_result_is_independent_of_chunk_boundaries(text, boundary_fractions):
    boundaries = {int(fraction * len(text)) for fraction in boundary_fractions}
    boundaries |= {index + 1 for index, character in enumerate(text) if character == "\r"}
    chunks = [text[start:end] for start, end in pairwise([0, *sorted(boundaries), len(text)])]
    points, other_lines = read_chunks(text)
    assert repr(read_chunks(*chunks)) == repr((points, other_lines))
    steps = [point.step for point in points if point.step is not None]
    assert steps == sorted(steps)


HISTORY = [round(0.5 + 20 * 0.7**step, 4) for step in range(12)]


@pytest.mark.parametrize(
    ("text", "expected_losses"),
    [
        ("[[" + "]\n [".join(map(str, HISTORY)) + "]]\n", HISTORY),
        (" [1] {} {} {} {} {} {}\n [7] {} {} {} {} {} {}\n".format(*HISTORY), HISTORY),
        ("rate 0.1\ncost history: [9.5 4.5 2.5 ... 0.5 0.5\n 0.5]\ntime 3\n", [9.5, 4.5, 2.5]),
        (f"{HISTORY[::-1]}\n", []),
        (f"{HISTORY}\nrate 0.1\n", []),
        (f"targets {HISTORY}\n", []),
        (f"{HISTORY}\nstep 0 loss 3.5\n", [3.5]),
    ],
)
def test_history_array_is_read_if_the_log_has_no_other_losses(text, expected_losses):
    assert [point.loss for point in LogStream().feed(text).pending_points] == expected_losses
    assert [point.loss for point in read_chunks(*text)[0]] == expected_losses
