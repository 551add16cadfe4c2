"""The settings table: one field of `ExperimentConfig` for each option, in the order of a printed command."""

from dataclasses import dataclass
from functools import partial

from gdtui.config import unused_settings
from gdtui.config import value_parsers as parsers
from gdtui.config.presets import PRESETS
from gdtui.config.setting import Arity, PromptText, SettingGroup, define_setting, get_settings
from gdtui.engine.optimizers import OPTIMIZERS, Optimizer
from gdtui.models.losses import LOSSES
from gdtui.models.network.activations import ACTIVATIONS
from gdtui.models.preprocessing import SPLIT_NAMES
lazy from gdtui.config import race_spec


@dataclass(frozen=True, kw_only=True)
class ExperimentConfig:
    """Plain data. In an `Experiment`, `optimizer` and `lr` have an item for each run, and `start` is complete."""

    file: str | None = define_setting(
        None,
        SettingGroup.SOURCE,
        "a CSV, TSV or text table, or a workbook; - is standard input",
        metavar="FILE",
        arity=Arity.POSITIONAL,
    )
    preset: str | None = define_setting(
        None,
        SettingGroup.SOURCE,
        ", ".join(PRESETS),
        parse=partial(parsers.parse_choice, choices=PRESETS),
        metavar="NAME",
    )
    cost: str | None = define_setting(
        None, SettingGroup.SOURCE, "a cost in one or two variables, such as '0.1w^2+2b^2'", metavar="FORMULA"
    )
    x: tuple[str, ...] | None = define_setting(
        None,
        SettingGroup.TABLE,
        "names or numbers from 1, or all (default: the first numeric column)",
        parse=lambda text: (text,),  # only the table knows whether a comma is part of a name
        metavar="COLUMNS",
        arity=Arity.REPEATED,
    )
    y: str | None = define_setting(None, SettingGroup.TABLE, "(default: the last numeric column)", metavar="COLUMN")
    sheet: str | None = define_setting(
        None,
        SettingGroup.TABLE,
        "the sheet of a workbook, by name or number",
        metavar="SHEET",
        prompt=PromptText("Sheet", "another sheet of the workbook, by name or number"),
    )
    decimal: str | None = define_setting(
        None,
        SettingGroup.TABLE,
        "the decimal mark, if it is unclear",
        parse=partial(parsers.parse_choice, choices=("point", "comma")),
        metavar="point|comma",
    )
    dates: str | None = define_setting(
        None,
        SettingGroup.TABLE,
        "day-first or month-first, if unclear",
        parse=partial(parsers.parse_choice, choices=("day-first", "month-first")),
        metavar="ORDER",
    )
    header: str | None = define_setting(
        None,
        SettingGroup.TABLE,
        "the line that names the columns",
        parse=parsers.parse_header_line,
        metavar="LINE|none",
        prompt=PromptText("Header line", "the line of the file that names the columns, or none"),
    )
    rows: str | None = define_setting(
        None,
        SettingGroup.TABLE,
        "the lines of data; LAST may be left out",
        parse=parsers.parse_line_range,
        metavar="FIRST-LAST",
        prompt=PromptText("Rows", "the lines of the file that are data, as 8-20 or 8-"),
    )
    loss: str = define_setting(
        "mse",
        SettingGroup.MODEL,
        "mse (default) has the gradient factor 2/N, and half-mse 1/N; log classifies; mae and huber resist outliers",
        parse=partial(parsers.parse_choice, choices=LOSSES),
        metavar="|".join(LOSSES),
        describe_no_effect=unused_settings.describe_unused_loss,
    )
    delta: float = define_setting(
        1.0,
        SettingGroup.MODEL,
        "the residual at which huber turns from squared to linear (default: 1)",
        parse=partial(parsers.parse_bounded_float, description="delta", minimum=1e-15, maximum=1e15),
        metavar="D",
        prompt=PromptText("Delta", "the residual at which Huber loss turns linear"),
        requires_data=True,
        describe_no_effect=unused_settings.describe_unused_delta,
    )
    degree: int = define_setting(
        1,
        SettingGroup.MODEL,
        "add all powers and products up to N",
        parse=partial(parsers.parse_int, description="the degree", minimum=1, maximum=200),
        metavar="N",
        prompt=PromptText("Degree", "add all powers and products up to this"),
        requires_data=True,
    )
    hidden: tuple[int, ...] = define_setting(
        (),
        SettingGroup.MODEL,
        "a network: the units of each hidden layer",
        parse=parsers.parse_hidden_sizes,
        metavar="N,...",
        prompt=PromptText("Hidden layers", "the units of each layer, such as 4,2; or none"),
        allows_empty=True,
        requires_data=True,
    )
    activation: str = define_setting(
        "tanh",
        SettingGroup.MODEL,
        "of the hidden units (default: tanh)",
        parse=partial(parsers.parse_choice, choices=ACTIVATIONS),
        metavar="|".join(ACTIVATIONS),
        prompt=PromptText("Activation", "of the hidden units: " + ", ".join(ACTIVATIONS)),
        requires_data=True,
        describe_no_effect=unused_settings.describe_missing_layers,
    )
    init: str | float | None = define_setting(
        None,
        SettingGroup.MODEL,
        "the initial weights; a number is their standard deviation (default: he for relu, or else xavier)",
        parse=parsers.parse_init,
        metavar="xavier|he|zeros|NUMBER",
        prompt=PromptText("Init", "xavier, he, zeros, or the weights' standard deviation"),
        requires_data=True,
        describe_no_effect=unused_settings.describe_unused_init,
    )
    holdout: float = define_setting(
        0.0,
        SettingGroup.MODEL,
        "keep this fraction of the rows out, and track their loss",
        parse=parsers.parse_fraction,
        metavar="FRACTION",
        prompt=PromptText("Holdout", "the fraction of the rows to keep out of the fit, such as 0.2"),
        requires_data=True,
    )
    split: str = define_setting(
        "random",
        SettingGroup.MODEL,
        "the rows of --holdout: random (default), the last, or those of train_test_split(random_state=SEED)",
        parse=partial(parsers.parse_choice, choices=SPLIT_NAMES),
        metavar="|".join(SPLIT_NAMES),
        prompt=PromptText("Split", "which rows are held out: random, last or sklearn"),
        requires_data=True,
        describe_no_effect=unused_settings.describe_unused_split,
    )
    l2: float = define_setting(
        0.0,
        SettingGroup.MODEL,
        "a penalty on the weights, as Ridge(alpha=L)",
        parse=partial(parsers.parse_bounded_float, description="L", minimum=0, maximum=1e15),
        metavar="L",
        prompt=PromptText("L2", "a penalty on large weights; 0 for none"),
        requires_data=True,
    )
    l1: float = define_setting(
        0.0,
        SettingGroup.MODEL,
        "a penalty that takes weights to 0; with half-mse, Lasso(alpha=L/N)",
        parse=partial(parsers.parse_bounded_float, description="L", minimum=0, maximum=1e15),
        metavar="L",
        prompt=PromptText("L1", "a penalty that takes weights to exactly 0; 0 for none"),
        requires_data=True,
    )
    sum: bool = define_setting(
        False, SettingGroup.MODEL, "add the rows' losses, instead of averaging", arity=Arity.SWITCH, requires_data=True
    )
    predict: str | None = define_setting(
        None,
        SettingGroup.MODEL,
        "inputs to predict y for, in the data's own units",
        metavar="X1,...",
        prompt=PromptText("Predict", "a value for each input, in the data's own units"),
        requires_data=True,
    )
    optimizer: tuple[str, ...] = define_setting(
        ("gd",),
        SettingGroup.TRAINING,
        f"{', '.join(OPTIMIZERS)}; a comma list races",
        parse=parsers.parse_optimizers,
        metavar="NAME",
        arity=Arity.LIST,
    )
    lr: tuple[float | None, ...] = define_setting(
        (None,),
        SettingGroup.TRAINING,
        "the learning rate; a comma list races (default: one that suits)",
        parse=parsers.parse_learning_rates,
        metavar="RATE",
        arity=Arity.LIST,
    )
    # Its text is parsed once the parameters' names are known.
    start: tuple[float, ...] = define_setting(
        (), SettingGroup.TRAINING, "where step 0 is, in the data's own units", metavar="W1,...[,B]|random"
    )
    standardize: bool = define_setting(
        False,
        SettingGroup.TRAINING,
        "descend on (x - mean) / std; a penalty then acts on the scaled weights",
        arity=Arity.NEGATABLE_SWITCH,
        requires_data=True,
    )
    precondition: bool = define_setting(
        False,
        SettingGroup.TRAINING,
        "scale the features, keeping a penalty on the raw weights (default: for a file that needs it, unless --lr)",
        arity=Arity.SWITCH,
        requires_data=True,
    )
    hold_b: bool = define_setting(
        False,
        SettingGroup.TRAINING,
        "keep b fixed, so that only w moves",
        arity=Arity.SWITCH,
        describe_no_effect=unused_settings.describe_unused_hold_b,
    )
    beta: float = define_setting(
        Optimizer.beta,
        SettingGroup.TRAINING,
        "for momentum, nesterov, rmsprop and Adam's mean (default: 0.9)",
        parse=parsers.parse_beta,
        metavar="B",
        prompt=PromptText("Beta", "how much momentum, rmsprop and adam remember"),
        describe_no_effect=partial(unused_settings.describe_unused_beta, "beta"),
    )
    beta2: float = define_setting(
        Optimizer.beta2,
        SettingGroup.TRAINING,
        "for Adam's mean square (default: 0.999)",
        parse=parsers.parse_beta,
        metavar="B",
        prompt=PromptText("Beta2", "how long adam remembers squared slopes"),
        describe_no_effect=partial(unused_settings.describe_unused_beta, "beta2"),
    )
    batch_size: int | None = define_setting(
        None,
        SettingGroup.TRAINING,
        "rows in each update, shuffled every epoch (default: all)",
        parse=parsers.parse_batch_size,
        metavar="N",
        prompt=PromptText("Batch size", "rows in each update; empty for all"),
    )
    seed: int = define_setting(
        0,
        SettingGroup.TRAINING,
        "for shuffles, --holdout, --init and --start random",
        parse=partial(parsers.parse_int, description="the seed", minimum=0, maximum=2**53),
        metavar="N",
        prompt=PromptText("Seed", "for shuffles, held-out rows and a network's initial weights"),
        describe_no_effect=unused_settings.describe_unused_seed,
    )
    decay: float = define_setting(
        0.0,
        SettingGroup.TRAINING,
        "decay the rate to RATE / (1 + K * step)",
        parse=partial(parsers.parse_bounded_float, description="the decay", minimum=0, maximum=1_000_000),
        metavar="K",
        prompt=PromptText("Decay", "K in rate / (1 + K × step); 0 for none"),
    )
    # The option is a `RaceSpec`. It is None in an `Experiment`, whose `run_experiments` have the values.
    race: object = define_setting(
        None,
        SettingGroup.TRAINING,
        "a run for each value of batch-size, l2, degree, beta, activation, init, seed or another setting",
        parse=lambda text: race_spec.parse_race_text(text),
        parse_mapping=lambda mapping: race_spec.parse_race_mapping(mapping),
        metavar="SETTING=A,B,C",
    )

    @property
    def has_seeded_split(self) -> bool:
        return bool(self.holdout) and self.split != "last"


SETTINGS = get_settings(ExperimentConfig)
SOURCE_SETTING_NAMES = tuple(
    name for name, item in SETTINGS.items() if item.group in (SettingGroup.SOURCE, SettingGroup.TABLE)
)


def get_prompt_settings(group: SettingGroup) -> dict[str, PromptText]:
    """Return the prompt of each setting in `group` that has one, by setting name."""
    return {name: setting.prompt for name, setting in SETTINGS.items() if setting.prompt and setting.group is group}
