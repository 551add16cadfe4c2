"""The settings of `gdtui run`, `gdtui check` and the screen, which do not affect an experiment."""

from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

from gdtui.config.experiment import PANE_NAMES
from gdtui.config.setting import Arity, Options, SettingGroup, define_setting
from gdtui.config.value_parsers import parse_bounded_float, parse_choice, parse_int
from gdtui.engine.sampler import BatchSampler
from gdtui.engine.trainer import Trainer
from gdtui.errors import UserError, sanitize_text

MAX_STEPS = 1_000_000
FIGURE_FORMATS = ("png", "svg", "pdf", "gif")

parse_step_count = partial(parse_int, description="the steps", minimum=0, maximum=MAX_STEPS)
parse_epoch_count = partial(parse_step_count, description="the epochs")
parse_step_interval = partial(parse_step_count, minimum=1)


def count_epoch_steps(epoch_count: int, sampler: BatchSampler | None) -> int:
    """Return the updates in `epoch_count` passes over the rows. Without a `sampler`, each pass is one update."""
    step_count = epoch_count * (sampler.batches_per_epoch if sampler else 1)
    if step_count > MAX_STEPS:
        message = f"{epoch_count:,} epochs are {step_count:,} steps; the maximum is {MAX_STEPS:,}"
        raise UserError(message, setting="epochs")
    return step_count


def resolve_step_count(options: Options, trainer: Trainer) -> int | None:
    """Return the updates of `trainer` that the option `steps` or `epochs` requests; None if neither is given."""
    if "epochs" not in options:
        return options.get("steps")
    if "steps" in options:
        raise UserError("give only one of --steps and --epochs", setting="epochs")
    if trainer.objective.data is None:
        raise UserError("--epochs needs data, and a formula has none: give --steps", setting="epochs")
    return count_epoch_steps(options["epochs"], trainer.sampler)


def validate_plot_format(has_plot: bool, output_format: str) -> None:
    if has_plot and output_format != "table":
        raise UserError("--plot goes with --format table", setting="plot")


def parse_figure_format(file_name: str) -> str:
    """Return the one of FIGURE_FORMATS that the extension of `file_name` selects."""
    file_format = PurePath(file_name).suffix.lower().removeprefix(".")
    if file_format not in FIGURE_FORMATS:
        raise UserError(f"the file name '{sanitize_text(file_name, 60)}' must end in .png, .svg, .pdf or .gif")
    return file_format


def parse_figure_name(text: str) -> str:
    parse_figure_format(text)
    return text


def parse_pane_names(text: str) -> tuple[str, ...]:
    return tuple(parse_choice(name, PANE_NAMES) for name in text.split(","))


@dataclass(frozen=True, kw_only=True)
class HeadlessConfig:
    steps: int | None = define_setting(
        None,
        SettingGroup.OUTPUT,
        "make exactly N updates (default: until the verdict is settled)",
        parse=parse_step_count,
        metavar="N",
    )
    epochs: int | None = define_setting(
        None,
        SettingGroup.OUTPUT,
        "in place of --steps, make N passes over the training rows",
        parse=parse_epoch_count,
        metavar="N",
        requires_data=True,
    )
    every: int | None = define_setting(
        None, SettingGroup.OUTPUT, "print every Nth step", parse=parse_step_interval, metavar="N"
    )
    format: str = define_setting(
        "table",
        SettingGroup.OUTPUT,
        "(default: table)",
        parse=partial(parse_choice, choices=("table", "csv", "json")),
        metavar="table|csv|json",
    )
    plot: bool = define_setting(False, SettingGroup.OUTPUT, "add the panes, as text, to the table", arity=Arity.SWITCH)

    def __post_init__(self) -> None:
        validate_plot_format(self.plot, self.format)
        if self.every and self.format == "json":
            message = "--every does nothing with --format json, which holds only the last step: leave it out"
            raise UserError(message, setting="every")


@dataclass(frozen=True, kw_only=True)
class FigureConfig:
    figure: str | None = define_setting(
        None,
        SettingGroup.OUTPUT,
        "also save the panes as a .png, .svg or .pdf, or animate the run as a .gif",
        parse=parse_figure_name,
        metavar="FILE",
    )
    panes: tuple[str, ...] | None = define_setting(
        None,
        SettingGroup.OUTPUT,
        f"the figure's panes, from {', '.join(PANE_NAMES)} (default: network if there is one, fit,loss,slope)",
        parse=parse_pane_names,
        metavar="NAME,...",
        arity=Arity.LIST,
    )

    def __post_init__(self) -> None:
        if self.panes and not self.figure:
            raise UserError("--panes does nothing without --figure: add that, or leave it out", setting="panes")


@dataclass(frozen=True, kw_only=True)
class CheckConfig:
    log: str | None = define_setting(
        None, SettingGroup.LOG, "what your loop printed; - is standard input", metavar="LOG", arity=Arity.POSITIONAL
    )
    every: int | None = define_setting(
        None,
        SettingGroup.LOG,
        "the steps between rows, if they are not printed",
        parse=parse_step_interval,
        metavar="N",
    )
    steps: int | None = define_setting(
        None,
        SettingGroup.LOG,
        "the updates that it made in all, if they are not printed",
        parse=parse_step_count,
        metavar="N",
    )
    epochs: int | None = define_setting(
        None, SettingGroup.LOG, "in place of --steps, its passes over the rows", parse=parse_epoch_count, metavar="N"
    )
    format: str = define_setting(
        "table",
        SettingGroup.OUTPUT,
        "(default: table)",
        parse=partial(parse_choice, choices=("table", "json")),
        metavar="table|json",
    )
    plot: bool = define_setting(False, SettingGroup.OUTPUT, "draw your run, and a right one", arity=Arity.SWITCH)


@dataclass(frozen=True, kw_only=True)
class ScreenConfig:
    glyphs: str = define_setting(
        "auto",
        SettingGroup.SCREEN,
        "auto (default), braille, blocks or ascii",
        parse=partial(parse_choice, choices=("auto", "braille", "blocks", "ascii")),
        metavar="SET",
    )
    speed: float | None = define_setting(
        None,
        SettingGroup.SCREEN,
        "from 1 to 10,000 (default: slow at first, then faster)",
        parse=partial(parse_bounded_float, description="the speed", minimum=1, maximum=10_000),
        metavar="STEPS_PER_SECOND",
    )
    hide_answers: bool = define_setting(
        False,
        SettingGroup.SCREEN,
        "hide the best line, the minimum, the limit and the verdict, so that a class can predict",
        arity=Arity.SWITCH,
    )
