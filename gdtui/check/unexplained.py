"""The findings for a log that no loop matched. They have no verdict, fix or expected value."""

from gdtui.check.finding import CODE_INDENT, Finding, Outcome
from gdtui.check.log_parser.log import SUGGESTED_PRINT_STATEMENT, TrainingLog
from gdtui.check.replay.conventions import KnownSettings
from gdtui.check.replay.corrected_run import resolve_scaling_and_rate
from gdtui.check.replay.formatting import format_loss_name
from gdtui.check.replay.match import Match
from gdtui.config.experiment import Experiment
from gdtui.messages.formatting import format_rate

UNKNOWN_AGREEMENT: dict[str, bool | None] = dict.fromkeys(("loss", "w", "b"))
MONITOR_ADVICE = (
    "A Monitor checks each step on its own, for any start, split, scaling, batches and schedule:",
    f"{CODE_INDENT}monitor = gdtui.Monitor(X_train, y_train)",
    f"{CODE_INDENT}monitor.record(w, b, loss=loss)    # in the loop; after it, print(monitor.check())",
)


def describe_network_log(log: TrainingLog) -> Finding:
    paragraphs = [
        "Unexplained: a network's losses depend on its initial weights, so only their curve is described.",
        "A Monitor checks each step against the gradient of your loss function:",
        f"{CODE_INDENT}monitor = gdtui.Monitor(loss_function)",
        f"{CODE_INDENT}monitor.record(W1, b1, W2, b2, loss=loss)    # in the loop; after it, print(monitor.check())",
    ]
    return Finding(Outcome.UNEXPLAINED, paragraphs, len(log), agrees={"loss": None})


def describe_unknown_loss(log: TrainingLog) -> Finding:
    text = "Unexplained: the parameters are those of a right loop, so look at how the loss is worked out."
    return Finding(Outcome.UNEXPLAINED, [text], len(log), agrees={"loss": False, "w": True, "b": True})


def describe_unexplained_log(
    log: TrainingLog, experiment: Experiment, known: KnownSettings, alternative: Match | None
) -> Finding:
    """Describe what to try next. `alternative` is a correct loop that matches if `known` is disregarded."""
    paragraphs = ["Unexplained: none of the loops that were tried prints these numbers. Yours may still be right."]
    if alternative:
        scaling, learning_rate = resolve_scaling_and_rate(alternative, KnownSettings())
        loss_text = f" on the {format_loss_name(scaling)}" if experiment.model else ""
        advice = "Check the flags, and the factor in your slopes."
        paragraphs.append(f"They would be right for rate {format_rate(learning_rate)}{loss_text}. {advice}")
    else:
        paragraphs += _list_advice(log, experiment, known)
    return Finding(Outcome.UNEXPLAINED, paragraphs, len(log), agrees=UNKNOWN_AGREEMENT)


def _list_advice(log: TrainingLog, experiment: Experiment, known: KnownSettings) -> list[str]:
    sentences = ["Check that the data, --x, --y, --loss, --start, --optimizer, --l2 and --decay are your loop's."]
    if not known.learning_rate:
        sentences.append("Give --lr if you know it.")
    if log.steps is None and not known.stride:
        sentences.append("Print the step too, or give --every.")
    if not experiment.model:
        return [" ".join([*sentences, "Print the first ten steps in full:"]), CODE_INDENT + SUGGESTED_PRINT_STATEMENT]
    sentences.append("If it trains on a part of the rows, give --holdout with --split last or --split sklearn.")
    if experiment.config.batch_size:
        sentences.append("Shuffled batches cannot be replayed: only those in file order, with a row for each epoch.")
    else:
        sentences.append("If it takes batches in file order, give --batch-size.")
    return [" ".join(sentences), *MONITOR_ADVICE]
