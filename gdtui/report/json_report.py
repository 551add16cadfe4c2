"""The result as strict JSON."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from gdtui.config.experiment import Experiment
from gdtui.config.settings import SETTINGS
from gdtui.engine.vectors import Parameters, to_parameters
from gdtui.messages.verdict import describe_termination, format_verdict
from gdtui.report.history import get_field_names
from gdtui.report.layers import split_into_layers
from gdtui.report.reproduction import format_run_command
from gdtui.simulation.data_loss import compute_data_loss
from gdtui.simulation.run import SimulatedRun
from gdtui.simulation.simulation import Simulation
lazy from gdtui.config.race_spec import format_race_value, get_race_value


def format_json(simulation: Simulation) -> str:
    experiment = simulation.initial_experiment
    dataset = experiment.source.dataset
    report = {
        "rows": len(dataset.y) if dataset else None,
        "rows_skipped": dataset.skipped_row_count if dataset else 0,
        "first_skipped_line": dataset.first_skipped_line if dataset else None,
        "columns": {"x": dataset.x_name, "y": dataset.y_name} if dataset else None,
        "features": experiment.feature_names if dataset else None,
        "classes": experiment.class_names,
        "cost": experiment.source.formula or None,
        "parameters": simulation.objective.parameter_names,
        "loss": experiment.loss.name if dataset else None,
        "standardized": experiment.is_scaled,
        "optimum": _serialize_optimum(simulation.run, experiment),
        "race": SETTINGS[experiment.raced_name].key if experiment.raced_name else None,
        "runs": [_serialize_run(simulation, run_index) for run_index in range(len(simulation.runs))],
    }
    return json.dumps(report, indent=2, allow_nan=False) + "\n"


def _serialize_optimum(run: SimulatedRun, experiment: Experiment) -> dict[str, Any] | None:
    objective, optimum = run.objective, run.optimum
    if optimum is None:
        return None
    minimizer = to_parameters(objective.standardizer.to_original_scale(optimum.minimizer))
    fields = _serialize_parameters(experiment, minimizer)
    return fields | {"loss": _serialize_float(optimum.min_loss)}


def _serialize_run(simulation: Simulation, run_index: int) -> dict[str, Any]:
    run = simulation.runs[run_index]
    experiment = simulation.get_experiment(run)
    diagnosis, model = run.diagnosis, experiment.model
    validation_model = model and model.validation_model
    holdout_loss = float(validation_model.compute_loss(run.parameters)) if validation_model else None
    return {
        "optimizer": run.trainer.optimizer.name,
        **_serialize_parameters(experiment, run.original_parameters),
        "loss": run.loss,
        "data_loss": compute_data_loss(run),
        "accuracy": model.compute_accuracy(run.parameters) if model else None,
        "holdout_loss": _serialize_float(holdout_loss),
        "prediction": _serialize_prediction(experiment.compute_prediction(run.parameters)),
        "steps": run.step,
        "lr": run.trainer.learning_rate,
        "lr_limit": _serialize_float(diagnosis.stability_limit),
        "lr_limit_is_local": diagnosis.is_limit_local,
        "verdict": diagnosis.verdict,
        "causes": diagnosis.causes,
        "advice": f"{format_verdict(run, experiment)} {describe_termination(run)}".strip(),
        "steps_to_go": _serialize_float(diagnosis.steps_to_go),
        "scaled": _serialize_parameters(experiment, run.parameters) if experiment.is_scaled else None,
        "cure": serialize_fix(simulation, run_index),
        **(_serialize_race_fields(run, experiment) if experiment.raced_name else {}),
    }


def _serialize_race_fields(run: SimulatedRun, experiment: Experiment) -> dict[str, Any]:
    """Return the raced value of `run`, and the fields of the report that can differ between the runs of a --race."""
    value = get_race_value(experiment)
    return {
        "race_value": format_race_value(experiment.raced_name, value) if value is None else value,
        "features": experiment.feature_names if experiment.model else None,
        "parameters": run.objective.parameter_names,
        "standardized": experiment.is_scaled,
        "optimum": _serialize_optimum(run, experiment),
    }


def serialize_fix(simulation: Simulation, index: int) -> dict[str, Any] | None:
    """Return the `cure` field of the run at `index`, or None if it has no fix."""
    fixed_experiment = simulation.get_fixed_experiment(index)
    fix = simulation.runs[index].fix
    if fixed_experiment is None or fix is None:
        return None
    return {
        "lr": fixed_experiment.run_configs[0].learning_rate,
        "standardize": fixed_experiment.scaling_flag == "--standardize",
        "precondition": fixed_experiment.scaling_flag == "--precondition",
        "steps": fix.steps,
        "command": format_run_command(fixed_experiment),
    }


def _serialize_parameters(experiment: Experiment, parameters: Parameters) -> dict[str, Any]:
    """Return `w`, `b`, `weights` and `layers`."""
    layers = split_into_layers(experiment, parameters)
    serialized_layers = [
        {"weights": list(map(_serialize_floats, weights.tolist())), "biases": _serialize_floats(biases.tolist())}
        for weights, biases in layers or ()
    ]
    return _serialize_single_unit(experiment, parameters) | {"layers": serialized_layers or None}


def _serialize_single_unit(experiment: Experiment, parameters: Parameters) -> dict[str, Any]:
    """Return `w`, `b` and `weights`. The parameters of a formula are separate variables, so it has no `weights`."""
    if experiment.network:
        return dict.fromkeys(("w", "b", "weights"))
    objective, values = experiment.objective, _serialize_floats(parameters)
    weight_indices, bias_indices = objective.parameter_groups
    if objective.symbolic_form or (bias_indices and not objective.data):
        names = get_field_names(objective)
        return dict.fromkeys(names) | dict(zip(names, values, strict=False)) | {"weights": None}
    weights = [values[index] for index in weight_indices]
    bias = values[bias_indices[0]] if bias_indices else None
    return {"w": weights[0] if len(weights) == 1 else None, "b": bias, "weights": weights}


def _serialize_prediction(prediction: float | Sequence[float] | None) -> float | list[float | None] | None:
    return _serialize_floats(prediction) if isinstance(prediction, Sequence) else _serialize_float(prediction)


def _serialize_floats(values: Iterable[float]) -> list[float | None]:
    return list(map(_serialize_float, values))


def _serialize_float(value: float | None) -> float | None:
    """Return None for inf and NaN, which strict JSON cannot hold."""
    return value if value is not None and math.isfinite(value) else None
