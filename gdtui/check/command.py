"""The `gdtui check` command: validate the options, read the log, print the report and return the exit code."""

import shutil
import sys
from dataclasses import replace

import numpy as np

from gdtui.check.checker import check_log
from gdtui.check.finding import Outcome
from gdtui.check.log_parser.log import TrainingLog, parse_log
from gdtui.check.replay.conventions import KnownSettings
from gdtui.check.report import format_finding_json, format_finding_lines
from gdtui.config.experiment import Experiment
from gdtui.config.frontend_settings import resolve_step_count
from gdtui.config.setting import Options
from gdtui.data.readers.files import decode_blocks, read_bytes
from gdtui.errors import UserError, print_to_stderr, sanitize_text
from gdtui.messages.notices import describe_experiment, get_notices
from gdtui.plots.terminal.glyphs import GlyphSet
from gdtui.report.headless import show_progress
lazy from gdtui.check.plot import render_comparison_plot

MIN_PLOT_WIDTH, MAX_PLOT_WIDTH = 60, 160


def prepare_check(experiment: Experiment, options: Options) -> tuple[Experiment, KnownSettings]:
    """Return the unscaled experiment of one run, and the settings that `options` give."""
    _validate_options(options)
    experiment = experiment.with_run_configs(experiment.run_configs[:1]).with_scaling()
    is_start_known = options.get("start") is not None and options["start"].strip().lower() != "random"
    if not is_start_known and experiment.model:
        experiment = experiment.with_default_start()
    known = KnownSettings(
        learning_rate=options["lr"][0] if options.get("lr") else None,
        start=experiment.config.start if is_start_known else None,
        loss_name=options.get("loss"),
        is_summed=bool(options.get("sum")),
        standardize=options.get("standardize"),
        stride=options.get("every"),
        step_count=_resolve_final_step(experiment, options),
    )
    return experiment, known


def run_check(experiment: Experiment, options: Options, glyphs: GlyphSet) -> int:
    """Check the log that `options` names against `experiment`. Return 0 if the loop is correct, and 1 otherwise."""
    experiment, known = prepare_check(experiment, options)
    logs = _read_log(options["log"], experiment, known.step_count)
    with show_progress("Checking") as report_progress, np.errstate(all="ignore"):
        finding, log, match = check_log(experiment, logs, known, report_progress)

    def transliterate(text: str) -> str:
        return glyphs.transliterate(text.replace("−", "-"))

    notices = [transliterate(notice) for notice in get_notices(experiment)]
    if options.get("format") == "json":
        for notice in notices:
            print_to_stderr(notice)
        sys.stdout.write(format_finding_json(finding))
    else:
        source_name, *details = describe_experiment(experiment)
        title = transliterate(" · ".join([source_name, *details[1:]]))
        print(title, *notices, *format_finding_lines(finding, transliterate), sep="\n")
    if options.get("plot"):
        width = min(max(shutil.get_terminal_size((100, 30)).columns, MIN_PLOT_WIDTH), MAX_PLOT_WIDTH)
        plot_text = render_comparison_plot(log, match, experiment.objective.parameter_names, width, glyphs)
        print("\n" + (plot_text if plot_text.strip() else "The log has no finite value to plot."))
    return 0 if finding.outcome is Outcome.CORRECT else 1


def _resolve_final_step(experiment: Experiment, options: Options) -> int | None:
    if "epochs" not in options:  # which spares the search for a default rate
        return options.get("steps")
    if experiment.config.batch_size:  # a replay's step is an epoch
        return int(options["epochs"])
    return resolve_step_count(options, experiment.create_trainers()[0])


def _validate_options(options: Options) -> None:
    for name in ("lr", "optimizer"):
        if (value_count := len(options.get(name) or ())) > 1:
            raise UserError(f"--{name} has {value_count} values, but one log is one run: give one value")
    if "race" in options:
        raise UserError("--race gives several runs, but one log is one run: leave it out")
    if options.get("precondition"):
        raise UserError("--precondition is not supported by a check: use --standardize, or omit it")


def _drop_parameters(log: TrainingLog, parameter_count: int) -> TrainingLog:
    """Return the losses of `log`, after `parameter_count` empty columns."""
    if not log.has_losses:
        raise UserError("the log has no losses, and the printed parameters of softmax or a network are not read")
    padding = np.full((len(log), parameter_count), np.nan)
    values, precisions = (np.column_stack((padding, array[:, -1])) for array in (log.values, log.precisions))
    ignored_labels = (*log.ignored_labels, "the parameters") if log.has_parameters else log.ignored_labels
    return TrainingLog(log.line_numbers, log.steps, values, precisions, ignored_labels=ignored_labels)


def _read_log(path: str, experiment: Experiment, step_count: int | None) -> list[TrainingLog]:
    """Parse the log at `path`. A single row with no step number is assigned the final step, `step_count`."""
    objective = experiment.objective
    # The order of a network's printed parameters is unknown. With one name, the parser accepts any number of them.
    parameter_names = objective.parameter_names[: 1 if experiment.network else None]
    try:
        with show_progress("Reading") as report_progress:
            text = "".join(decode_blocks(read_bytes(path, report_progress)))
            logs = parse_log(text, parameter_names, objective.data is not None, report_progress)
    except UserError as error:
        raise UserError(f"{'standard input' if path == '-' else sanitize_text(path, 80)}: {error}") from None
    if experiment.network:
        logs = [_drop_parameters(logs[0], 1 if experiment.config.hidden else len(objective.parameter_names))]
    if step_count is not None and len(logs[0]) == 1 and logs[0].steps is None:
        return [replace(log, steps=np.array([step_count])) for log in logs]
    return logs
