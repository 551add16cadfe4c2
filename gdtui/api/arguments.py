"""Converts the arguments of `fit` and `minimize` into parsed options and an in-memory source."""

from collections.abc import Mapping
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from gdtui.config.setting import Options, Setting, SettingGroup, parse_options
from gdtui.config.settings import SETTINGS, SOURCE_SETTING_NAMES
from gdtui.config.sources import ProblemSource
from gdtui.data import arrays
from gdtui.engine.vectors import Parameters, to_parameters
from gdtui.errors import UserError, sanitize_text
from gdtui.models.function import FunctionObjective
from gdtui.models.losses import LOSSES
from gdtui.models.preprocessing import validate_feature_count

DATA_SOURCE_NAME = "in-memory data"

type Arguments = Mapping[str, object]  # the caller's values, by parameter name
type ParsedArguments = tuple[Options, ProblemSource | None]  # with no source, the options select one


def parse_fit_arguments(arguments: Arguments, settings: Mapping[str, Setting]) -> ParsedArguments:
    keywords = dict(arguments)
    data, target = keywords.pop("X"), keywords["y"]
    has_target_data = target is not None and not isinstance(target, str | Integral)
    if data is None or isinstance(data, str | PathLike):
        if has_target_data:
            message = "must be the name or the number of a column, unless X is a list, an array or a data frame"
            raise UserError(message, setting="y")
        return _parse_with_source_option(keywords, settings, "file", data, "X"), None
    options = _parse_keywords(keywords | {"y": None} if has_target_data else keywords, settings)
    _validate_source_options(options, "X is in memory", allowed_names=("x", "y"))
    columns = arrays.split_columns(data, "X")
    if has_target_data:
        return options, _create_array_source(columns, target, options)
    if target is None and not arrays.has_column_names(data):
        raise UserError("y is required, unless X is a path or a table with column names", setting="X")
    return options, _create_frame_source(columns, options)


def parse_minimize_arguments(arguments: Arguments, settings: Mapping[str, Setting]) -> ParsedArguments:
    keywords = dict(arguments)
    function, gradient = keywords.pop("function"), keywords.pop("gradient")
    if function is None and all(keywords.get(name) is None for name in SOURCE_SETTING_NAMES):
        raise UserError("function is required: give a formula or a callable")
    if function is None or isinstance(function, str):
        if gradient is not None:
            raise UserError("needs a callable function; a formula is differentiated exactly", setting="gradient")
        return _parse_with_source_option(keywords, settings, "cost", function, "function"), None
    if not callable(function):
        raise UserError("must be a formula or a callable", setting="function")
    if not (gradient is None or callable(gradient)):
        raise UserError("must be a callable or None", setting="gradient")
    start = _parse_start_vector(keywords.pop("start", None))
    options = _parse_keywords(keywords, settings)
    _validate_source_options(options, "function is a callable")
    name = str(getattr(function, "__name__", ""))
    formula = f"{sanitize_text(name, 60) if name.isidentifier() else 'function'}(w)"
    objective = FunctionObjective(function, start, gradient)
    return options, ProblemSource(f"J = {formula}", {"start": start}, formula_objective=objective, formula=formula)


def _parse_keywords(keywords: Arguments, settings: Mapping[str, Setting]) -> dict[str, Any]:
    for name in keywords:
        if name not in settings and keywords[name] is not None:
            raise UserError(f"unknown option; the options are {', '.join(settings)}", setting=name)
    return parse_options({name: value for name, value in keywords.items() if name in settings}, settings)


def _parse_with_source_option(
    keywords: Arguments, settings: Mapping[str, Setting], name: str, value: object, parameter: str
) -> Options:
    """Parse `keywords`, with the `value` of the positional `parameter` as the option `name`."""
    options = _parse_keywords(keywords, settings)
    if value is None:
        return options
    for other_name in options:
        if other_name in SETTINGS and SETTINGS[other_name].group is SettingGroup.SOURCE:
            raise UserError(f"cannot be combined with {parameter}", setting=other_name)
    return options | _parse_keywords({name: value}, settings)


def _validate_source_options(options: Options, reason: str, allowed_names: tuple[str, ...] = ()) -> None:
    for name in options:
        if name in SOURCE_SETTING_NAMES and name not in allowed_names:
            raise UserError(f"does not apply, since {reason}", setting=name)


def _create_array_source(columns: list[arrays.ArrayColumn], target: object, options: Options) -> ProblemSource:
    """Fit `target` on the `columns` that the x option selects, or on all of them."""
    target_column, *extra_columns = arrays.split_columns(target, "y")
    if extra_columns:
        raise UserError(f"must have one column, not {len(extra_columns) + 1:,}", setting="y")
    arrays.validate_row_counts([*columns, target_column])
    if "x" not in options:
        return _create_data_source(columns, target_column, {})
    return _create_data_source(arrays.select_features(columns, options["x"]), target_column, {"x": options["x"]})


def _create_frame_source(columns: list[arrays.ArrayColumn], options: Options) -> ProblemSource:
    """Fit the `columns` that the x and y options select, with the same defaults as for a file."""
    arrays.validate_row_counts(columns)
    is_classification = "loss" in options and LOSSES[options["loss"]].is_classification
    selection, selectors = arrays.select_table_columns(columns, options.get("x"), options.get("y"), is_classification)
    source_options = {"x": tuple(selectors[:-1]), "y": selectors[-1]}
    return _create_data_source([columns[index] for index in selection.x], columns[selection.y], source_options)


def _create_data_source(
    features: list[arrays.ArrayColumn], target: arrays.ArrayColumn, source_options: Options
) -> ProblemSource:
    validate_feature_count(len(features), 1)
    return ProblemSource(DATA_SOURCE_NAME, source_options, arrays.create_dataset(features, target))


def _parse_start_vector(start: object) -> Parameters:
    if start is None:
        raise UserError("start is required with a callable, since it gives the number of parameters")
    error = UserError("must be a finite number, or a non-empty 1-D list or array of them", setting="start")
    try:
        vector = np.atleast_1d(np.asarray(start))
    except ValueError:  # ragged
        raise error from None
    if vector.dtype.kind not in "iuf" or vector.ndim != 1 or not vector.size or not np.isfinite(vector).all():
        raise error
    return to_parameters(vector)
