"""Parsing of the log formats that training scripts print."""

import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gdtui.check.log_parser.log import parse_log
from gdtui.errors import UserError

STEPS, WEIGHTS, BIASES, LOSSES = [0, 10, 20], [0.5, 0.75, 0.875], [-1.25, -1.5, -1.625], [9.5, 4.25, 2.125]


def parse_text(text, parameter_names=("w", "b")):
    return parse_log(text, parameter_names, has_data=True, report_progress=lambda _: None)


def format_log(line_template, header=""):
    rows = zip(STEPS, WEIGHTS, BIASES, LOSSES, strict=True)
    return header + "".join(line_template.format(i=step, w=w, b=b, loss=loss) + "\n" for step, w, b, loss in rows)


@pytest.mark.parametrize(
    ("line_template", "header"),
    [
        ("epoch {i}: loss = {loss}, w = {w}, b = {b}", "Loading 97 rows...\n"),
        ("Iteration {i:4}: Cost {loss:.3e}  dj_dw: -6.5e+02, dj_db: -4.0e+02  w: {w}, b:{b}", ""),
        ("i={i} m={w} c={b} J={loss}", ""),
        ("After {i} iterations slope = {w}, intercept = {b}, error = {loss}", ""),
        ("Epoch [{i}/100], Loss: {loss}, val_loss: 77.5, weight: {w}, bias: {b}, lr: 0.01", ""),
        ("epoch {i}\nloss: tensor({loss}, grad_fn=<MseLossBackward0>)\nw: tensor([[{w}]])\nb: tensor([{b}])", ""),
        ("step {i} w array([{w}]) b np.float64({b}) cost np.float32({loss})", ""),
        ("\x1b[32mstep {i}\x1b[0m loss {loss} w {w} b {b}\r", ""),
        ('{{"step": {i}, "loss": {loss}, "w": {w}, "b": {b}}}', ""),
        ('[1] "iter {i} cost {loss} w {w} b {b}"', ""),
        ("epoch={i} currentWeight={w} currentBias={b} MSELoss={loss}", ""),
        ('{{\n  "b": {b},\n  "loss": {loss},\n  "step": {i},\n  "w": {w}\n}}', ""),
        ("step {i} w: 0    {w}\ndtype: float64 b: {b} cost: {loss}", ""),
        ("step {i} loss {loss}, y = {w}x + {b}", ""),
        ("m{w}, b{b}, cost{loss}, iteration{i}", ""),
        ("step {i} loss {loss} w {w} b {b}\n0.1\n0.2\n0.3", ""),
        ("step {i} w {w} b {b} loss tensor(1.00000e+00 *\n    {loss})", ""),
        (
            "step {i} loss {loss}\nParameter containing:\ntensor([[{w}]])\nParameter containing:\ntensor([{b}])",
            "",
        ),
        ("i: {i} w: {w} b: {b} J: {loss}", "Now I fit a line to the data\n"),
        ("12:00:01 step {i} loss {loss} w {w} b {b}", ""),
        (
            "Epoch {i} loss {loss}\n[Parameter containing:\ntensor([[{w}]], requires_grad=True), "
            "Parameter containing:\ntensor([{b}], requires_grad=True)]",
            "",
        ),
        ("{i},{w},{b},{loss}", "step,w,b,loss\n"),
        ("{i}\t{loss}\t{b}\t{w}", "epoch\tcost\tintercept\tslope\n"),
        ("| {i} | {w} | {b} | {loss} |", "| iteration | m | c | MSE |\n|---|---|---|---|\n"),
        ("{i:>6} {w:>9} {b:>9} {loss:>9}", "  step         w         b      loss\n"),
    ],
)
def test_step_parameters_and_loss_are_parsed(line_template, header):
    (log,) = parse_text(format_log(line_template, header))
    assert log.steps.tolist() == STEPS
    assert log.values.T.tolist() == [WEIGHTS, BIASES, LOSSES]


@pytest.mark.parametrize(
    ("text", "expected_steps"),
    [
        (format_log("{loss}"), None),
        (format_log("Loss : {loss}") + "Final loss: 2.0\n", None),
        (format_log("Cost after iteration {i}: {loss}"), STEPS),
        (format_log("{i} {loss}"), STEPS),
        (format_log("Kosten: 1; loss: {loss}").replace(".", ","), None),
        (f"losses: {LOSSES}", None),
        (format_log("Epoch-{i} Loss-{loss}"), STEPS),
        (format_log("tensor({loss}, device='cuda:0')"), None),
        (format_log("iter {i}, cost {loss}").replace(".", ","), STEPS),
        ("costs:\n[[9.5]\n [4.25]\n [2.125]]", None),
        ("cost: [9.5 4.25 2.125 ... 0.5 0.5\n 0.5]", None),
        (format_log("Epoch {i}/30\n\r1/2 [=>.] - ETA: 0s - loss: 77\b\r2/2 [===] - 0s 1ms/step - loss: {loss}"), STEPS),
        (format_log("\r 5%|█ | {i}/30 [00:00<00:01, 9.1it/s, loss={loss}]").replace("\n", ""), STEPS),
    ],
)
def test_loss_only_log_is_parsed(text, expected_steps):
    (log,) = parse_text(text)
    assert log.values[:, -1].tolist() == LOSSES
    assert not log.has_parameters
    assert expected_steps == (None if log.steps is None else log.steps.tolist())


@pytest.mark.parametrize(
    "line_template",
    [
        "it {i} theta [[{b}]\n [{w}]]",
        "it {i} theta {b} {w}",
        "[Parameter containing:\ntensor([{b}]), Parameter containing:\ntensor([{w}])]",
        "it = {i}\ntheta =\n\n   {b}\n   {w}\n",
        "it {i}\ntheta:\n     [,1]\n[1,] {b}\n[2,] {w}",
        "theta at the end of descent: {b} {w}",
    ],
)
def test_parameter_array_has_bias_first_and_bias_last_interpretations(line_template):
    bias_first, bias_last = parse_text(format_log(line_template))
    assert bias_first.values[:, :2].T.tolist() == [WEIGHTS, BIASES]
    assert bias_last.values[:, :2].T.tolist() == [BIASES, WEIGHTS]


def test_precision_follows_the_printed_digits():
    (log,) = parse_text("loss 12\nloss 1.50\nloss 1.5e-3\nloss nan\nloss -inf")
    assert log.precisions[:3, -1].tolist() == [0.5, 0.005, 0.00005]
    assert math.isnan(log.values[3, -1])
    assert log.values[4, -1] == -math.inf


def test_wrapped_r_vector_is_one_loss_history():
    (log,) = parse_text(" [1] 9.5 8.5 7.5\n [4] 6.5 5.5 4.5\n [7] 3.5\n")
    assert log.values[:, -1].tolist() == [9.5, 8.5, 7.5, 6.5, 5.5, 4.5, 3.5]


def test_padding_zeros_of_a_rounded_array_are_not_significant():
    (log,) = parse_text("w [3.125e+01 2.000e-02] b 1\nw [62.51  0.05] b 2", ("w1", "w2", "b"))
    assert log.precisions[0, :2].tolist() == [0.005, 0.005]


def test_elided_weight_array_is_ignored():
    (log,) = parse_text(format_log("step {i} loss {loss} w [{w} ... {b}]"))
    assert (log.has_parameters, log.ignored_labels) == (False, ("w",))


def test_ignored_labels_are_those_inside_the_loop():
    (log,) = parse_text(format_log("step {i} loss {loss} val_loss 1\naccuracy: 0.5", "rows: 97\n"))
    assert log.ignored_labels == ("val loss", "accuracy")


def test_negative_unlabeled_column_is_not_a_loss():
    assert parse_text(format_log("{loss} {w} {b}"))[0].values.T.tolist() == [WEIGHTS, BIASES, LOSSES]
    logs = parse_text(format_log("{w} {loss} {b}"))
    assert [log.has_losses for log in logs] == [False, False, True, True]
    assert logs[0].values[:, :2].T.tolist() == [WEIGHTS, LOSSES]


def test_every_batch_of_an_epoch_is_a_row():
    (log,) = parse_text("".join(f"epoch {epoch} batch {batch} loss 0.5\n" for epoch in (1, 2) for batch in (1, 2, 3)))
    assert (len(log), log.steps) == (6, None)


def test_initial_parameters_are_not_a_row():
    (log,) = parse_text(format_log("step {i} loss {loss}", "initial w = 0.3, b = 0.7\n"))
    assert (log.initial_parameters.values.tolist(), len(log)) == ([0.3, 0.7], 3)


def test_second_run_is_dropped():
    (log,) = parse_text(2 * format_log("step {i} loss {loss}"))
    assert len(log) == 3
    assert "line 4" in log.notes[0]


@pytest.mark.parametrize(
    ("text", "message_pattern"),
    [
        ("", "print\\(f"),
        ("Training done in 3.5 s", "print\\(f"),
        ("\nstep 1 score 0.5 0.7\nstep 2 score 0.4 0.6", 'line 2 has only "score"'),
        ("\n" + "1.5 2 3 4 5\n" * 3, "line 2 has 5 unlabeled numbers"),
        ("0.5\n-0.25\n0.5\n0.5\n", "line 2 has a negative number"),
        ("Parameter containing:\ntensor([0.5])\n" * 3, 'line 1 has only "unnamed"'),
        ("errors: [0.5 0.25]\n" * 3, "no loss or parameter"),
        ("step 1 w [1 2 3 4] b 5", "4 weights"),
        ("step 1.5 loss 2", "step must be an integer .* not 1.5"),
        ("1\n" * 1_100_000, "over 1,000,000 lines"),
    ],
    ids=lambda text: text[:20],
)
def test_error_message_names_the_cause(text, message_pattern):
    with pytest.raises(UserError, match=message_pattern):
        parse_text(text)


KEYWORDS = (
    "step epoch i loss J w w1 w[0] b theta final start tensor( [ ] ) , ; | : = / nan inf 0 1 2 -3.5 1e999 1,5 . "
    "... { } [1] [,1] val batch rmse dtype: x + * 5%| 1/1 [=] [00:00<?,?it/s, ━"
)
LOG_TOKENS = st.sampled_from(
    [*KEYWORDS.split(), " ", " ", "\n", "\n", "\t", "\r", "Parameter containing:\n", "9" * 400, "٣", "\x00"]
)


@given(
    st.lists(LOG_TOKENS, max_size=40).map(" ".join) | st.lists(LOG_TOKENS).map("".join) | st.text(), st.integers(1, 4)
)
@example("w[0] [ nan nan", 2)
@example("loss [1 2]\nstep 1", 1)
@example("rmse -3.5", 2)
def test_arbitrary_text_is_parsed_or_raises_user_error(text, parameter_count):
    try:
        logs = parse_text(text, [f"p{index}" for index in range(parameter_count)])
    except UserError:
        return
    for log in logs:
        assert log.values.shape == log.precisions.shape == (len(log), parameter_count + 1)
        assert not (log.precisions < 0).any()
        assert log.steps is None or (np.diff(log.steps) > 0).all()
