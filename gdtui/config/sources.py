"""Where an objective comes from: a dataset to fit, or a formula."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from gdtui.config.presets import PARABOLA, PRESETS
from gdtui.config.setting import Options
from gdtui.data.dataset import MAX_LABEL_COUNT, ColumnSelection, Dataset
from gdtui.data.options import ReadOptions
from gdtui.engine.objective import Objective
from gdtui.engine.vectors import Array
from gdtui.errors import UserError, sanitize_text
from gdtui.models.data_model import DataModel, LossSpec
from gdtui.models.factory import create_model
from gdtui.models.network.architecture import NetworkSpec
from gdtui.models.parabola import Parabola
from gdtui.models.preprocessing import TrainingData, expand_features, select_holdout_rows, validate_feature_count
lazy from gdtui.data.table import Table, read_table
lazy from gdtui.models.formula.objective import FormulaObjective  # loads sympy

type ProgressCallback = Callable[[float], None]
type DataSplit = tuple[TrainingData, TrainingData | None]  # the training rows and the held-out rows


class PreprocessingConfig(NamedTuple):
    """The settings that determine the features, the targets and the training rows."""

    degree: int = 1
    holdout: float = 0.0
    seed: int = 0
    is_classification: bool = False
    split: str = "random"


class DataEdit(NamedTuple):
    """The rows in which a dataset differs from that of `original_source`. No flag reproduces such a dataset."""

    original_source: ProblemSource
    row_indices: tuple[int, ...]
    original_start: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class ProblemSource:
    """Exactly one of `dataset` and `formula_objective` is set."""

    name: str
    options: Options  # the options that select it; empty for data that exists only in memory
    dataset: Dataset | None = None
    formula_objective: Objective | None = None
    formula: str = ""
    table: Table | None = None
    selection: ColumnSelection | None = None
    edit: DataEdit | None = None
    _splits: dict[PreprocessingConfig, DataSplit] = field(default_factory=dict, init=False)
    _models: dict[tuple[LossSpec, NetworkSpec], DataModel] = field(default_factory=dict, init=False)
    # The runs of a race can each have their own split.
    _live_models: WeakValueDictionary[object, DataModel] = field(default_factory=WeakValueDictionary, init=False)

    @property
    def preset(self) -> str:
        return str(self.options.get("preset", ""))

    @property
    def unused_columns(self) -> list[int]:
        """The indices of the table's numeric columns that are neither x nor y."""
        if self.table is None or self.selection is None:
            return []
        return [index for index in self.table.usable_indices if index not in (*self.selection.x, self.selection.y)]

    @property
    def default_loss_name(self) -> str:
        return "log" if self.dataset and self.dataset.target.labels else "mse"

    @property
    def default_options(self) -> Options:
        """The defaults that differ from the settings table's."""
        return {"loss": self.default_loss_name, **(PRESETS[self.preset].options if self.preset else {})}

    def get_objective(self, preprocessing: PreprocessingConfig, spec: LossSpec, network_spec: NetworkSpec) -> Objective:
        """Return the unscaled objective. Models of the latest split are cached, since creating one reads all rows."""
        if self.dataset is None:
            assert self.formula_objective
            return self.formula_objective
        if model := self._live_models.get((preprocessing, spec, network_spec)):
            return model
        if preprocessing not in self._splits:
            split = _split_dataset(self.dataset, preprocessing)
            self._splits.clear()
            self._models.clear()
            self._splits[preprocessing] = split
        if (spec, network_spec) not in self._models:
            training_data, validation_data = self._splits[preprocessing]
            self._models[spec, network_spec] = create_model(training_data, spec, network_spec, validation_data)
        return self._live_models.setdefault((preprocessing, spec, network_spec), self._models[spec, network_spec])


@lru_cache(maxsize=1)
def get_class_values(dataset: Dataset) -> tuple[float, ...] | None:
    """Return y's values in ascending order, if it has from 2 to MAX_LABEL_COUNT."""
    values: list[float] = []
    remaining = dataset.y
    while len(remaining) and len(values) < MAX_LABEL_COUNT:  # faster than sorting all rows
        if len(np.unique(remaining[:1_000])) > MAX_LABEL_COUNT:
            return None
        values.append(float(remaining[0]))
        remaining = remaining[remaining != values[-1]]
    return tuple(sorted(values)) if len(values) > 1 and not len(remaining) else None


def get_class_names(dataset: Dataset) -> tuple[str, ...]:
    """Return y's labels, or else its `get_class_values` as the shortest text that identifies each."""
    values = get_class_values(dataset) or ()
    return dataset.target.labels or tuple(repr(value + 0.0).removesuffix(".0") for value in values)


def _split_dataset(dataset: Dataset, config: PreprocessingConfig) -> DataSplit:
    validate_feature_count(len(dataset.inputs), config.degree, len(dataset.y))
    features, targets = expand_features(dataset.inputs, config.degree), dataset.y
    with np.errstate(all="ignore"):
        if config.degree > 1 and not np.isfinite(4 * np.einsum("ij,ij", features, features)):
            message = f"powers up to degree {config.degree} of these values overflow: rescale them, or lower the degree"
            raise UserError(message, setting="degree")
    if config.is_classification:
        if not (class_values := get_class_values(dataset)):
            value_count = len(np.unique(targets))
            message = (
                f'log loss needs a y with 2 to {MAX_LABEL_COUNT} values, and "{dataset.y_name}" has {value_count:,}'
            )
            raise UserError(message, setting="loss")
        targets = np.searchsorted(class_values, targets).astype(np.float64)
    if not config.holdout:
        return TrainingData(features, targets), None
    is_held_out = select_holdout_rows(len(targets), config.holdout, config.seed, config.split)
    if config.is_classification:
        _validate_training_classes(targets[~is_held_out], get_class_names(dataset), config.split)
    training_data = TrainingData(features.compress(~is_held_out, axis=1), targets[~is_held_out])
    return training_data, TrainingData(features.compress(is_held_out, axis=1), targets[is_held_out])


def _validate_training_classes(class_indices: Array, class_names: Sequence[str], split: str) -> None:
    row_counts = np.bincount(class_indices.astype(np.intp), minlength=len(class_names))
    if not row_counts.all():
        alternative = "use --split random" if split == "last" else "try another seed"
        cause = f'every row of class "{class_names[int(row_counts.argmin())]}" is held out'
        raise UserError(f"{cause}: hold out fewer, or {alternative}", setting="holdout")


def create_formula_source(text: str) -> ProblemSource:
    objective = FormulaObjective(text)
    formula = sanitize_text(objective.display_text)
    options = {"cost": sanitize_text(text.strip())}
    return ProblemSource(f"J = {formula}", options, formula_objective=objective, formula=formula)


def create_preset_source(name: str) -> ProblemSource:
    source, options = PRESETS[name].source, {"preset": name}
    if not isinstance(source, str):
        return ProblemSource(name, options, dataset=source())
    if source == PARABOLA:
        return ProblemSource(name, options, formula_objective=Parabola(), formula=source)
    return replace(create_formula_source(source), name=name, options=options)


def create_table_source(
    table: Table, selection: ColumnSelection, report_progress: ProgressCallback | None = None
) -> ProblemSource:
    validate_feature_count(len(selection.x), 1)
    options = {name: value for name, value in asdict(table.options).items() if value}
    path = options["file"] = options.pop("path")
    if len(table.names) > 2 or selection != ((0,), 1) or table.default_indices != [0, 1]:
        options["x"] = tuple(map(table.get_column_selector, selection.x))
        options["y"] = table.get_column_selector(selection.y)
    name = "standard input" if path == "-" else sanitize_text(PurePath(path).name, 60)
    dataset = table.create_dataset(*selection, report_progress)
    return ProblemSource(name, options, dataset, table=table, selection=selection)


class TableCache:
    """Reads each file once, however many experiments use it."""

    def __init__(self, report_progress: ProgressCallback | None = None) -> None:
        self._report_progress = report_progress
        self._tables: dict[ReadOptions, Table] = {}
        self._sources: dict[tuple[ReadOptions, ColumnSelection], ProblemSource] = {}

    def get_source(
        self, options: ReadOptions, x: Sequence[str] | None, y: str | None, is_classification: bool
    ) -> ProblemSource:
        if options not in self._tables:
            self._tables[options] = read_table(options, self._report_progress)
        table = self._tables[options]
        selection = table.select_columns(x, y, is_classification)
        if (options, selection) not in self._sources:
            self._sources[options, selection] = create_table_source(table, selection, self._report_progress)
        return self._sources[options, selection]
