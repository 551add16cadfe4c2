"""A fix as lines of numpy code, to paste around a user's gradient-descent loop."""

from gdtui.config.experiment import Experiment
from gdtui.simulation.run import SimulatedRun

ERROR_EXPRESSIONS = {"mae": "np.sign(error)", "huber": "np.clip(error, -{delta:.15g}, {delta:.15g})"}


def format_numpy_snippet(run: SimulatedRun, fixed_experiment: Experiment) -> list[str]:
    """Return no lines if the fix needs more than vanilla gradient descent: momentum, batches, decay or a penalty.

    The lines assume one unit, so a network gets none.
    """
    assert run.fix
    if fixed_experiment.model and not fixed_experiment.linear_model:
        return []
    data = run.trainer.objective.data
    changes_penalty = fixed_experiment.config.l2 != (data.penalty_strength if data else 0)
    if not run.fix.trainer.is_vanilla_gd or changes_penalty:
        return []
    is_scaled, start = fixed_experiment.is_scaled, fixed_experiment.initial_parameters
    lines = _format_scaling(fixed_experiment) if is_scaled else []
    if start != run.start or (is_scaled and any(start)):
        lines.append(_format_start(fixed_experiment))
    assignment = f"lr = {run.fix.trainer.learning_rate!r}"
    assumptions = _list_loop_assumptions(run, fixed_experiment)
    lines.append(f"{assignment}  # {'; '.join(assumptions)}" if assumptions else assignment)
    if is_scaled:
        bias_offset = "np.sum(w * shift / scale)" if _is_multivariate(fixed_experiment) else "w * shift / scale"
        lines += ["# after your loop, back to your own units:", f"w, b = w / scale, b - {bias_offset}"]
    return lines


def format_weight_gradient(experiment: Experiment) -> str:
    """Return a numpy expression for the gradient of the weights, in terms of `error`."""
    config, factor = experiment.config, experiment.loss.gradient_factor
    error = ERROR_EXPRESSIONS.get(config.loss, "error").format(delta=config.delta)
    if len(experiment.feature_names) == 1 and not (config.sum or config.l2):
        expression = f"np.mean({error} * x)"
    else:
        expression = f"X.T @ {error}" if _is_multivariate(experiment) else f"x @ {error}"
        if config.l2:
            penalty_divisor = " / scale**2" if experiment.is_scaled and config.precondition else ""
            expression = f"({expression} + {config.l2:.15g} * w{penalty_divisor})"
        if not config.sum:
            expression += " / len(y)"
    return expression if factor == 1 else f"{factor:g} * {expression}"


def _format_soft_threshold(experiment: Experiment) -> str:
    """Return the statement that applies the L1 penalty after a gradient-descent step without it."""
    config = experiment.config
    threshold = f"lr * {config.l1 * experiment.loss.gradient_factor:.15g}{'' if config.sum else ' / len(y)'}"
    divisor = " / scale" if experiment.is_scaled and config.precondition else ""
    return f"w = np.sign(w) * np.maximum(abs(w) - {threshold}{divisor}, 0)"


def _is_multivariate(experiment: Experiment) -> bool:
    return len(experiment.feature_names) > 1


def _format_scaling(experiment: Experiment) -> list[str]:
    assert experiment.model
    config, is_multivariate = experiment.config, _is_multivariate(experiment)
    name, axis_argument = ("X", "axis=0") if is_multivariate else ("x", "")
    if experiment.frozen_indices:  # a shift would change the frozen bias
        mean_arguments = ", ".join(filter(None, (f"{name}**2", axis_argument)))
        shift, scale = "0", f"np.sqrt(np.mean({mean_arguments}))"
    else:
        shift, scale = f"{name}.mean({axis_argument})", f"{name}.std({axis_argument})"
    if config.precondition and config.l2:
        scale = f"np.hypot({scale}, np.sqrt({config.l2:.15g} / len(y)))"
    lines = ["# before any column of ones is added:"] if is_multivariate else []
    lines.append(f"shift, scale = {shift}, {scale}")
    if not experiment.model.training_data.standard_deviations[:-1].all():  # the last is that of the targets
        lines.append("scale[scale == 0] = 1")
    return [*lines, f"{name} = ({name} - shift) / scale"]


def _format_start(experiment: Experiment) -> str:
    objective, start = experiment.objective, experiment.initial_parameters
    if _is_multivariate(experiment):
        weight_indices, (bias_index,) = objective.parameter_groups
        return f"w, b = np.array({[start[index] for index in weight_indices]!r}), {start[bias_index]!r}"
    names = objective.symbolic_form.code_names if objective.symbolic_form else objective.parameter_names
    return f"{', '.join(names)} = {', '.join(map(repr, start))}"


def _list_loop_assumptions(run: SimulatedRun, fixed_experiment: Experiment) -> list[str]:
    """Return what the user's loop must do for the fix's learning rate to apply."""
    trainer, assumptions = run.trainer, []
    if fixed_experiment.source.dataset:
        assumptions.append(f"with dw = {format_weight_gradient(fixed_experiment)}")
    if fixed_experiment.config.l1:
        assumptions.append(f"after each step {_format_soft_threshold(fixed_experiment)}")
    if trainer.sampler:
        assumptions.append("over all the rows")
    if trainer.decay:
        assumptions.append("no decay")
    if trainer.optimizer.state_names:
        assumptions.append(f"plain descent, not {trainer.optimizer.name}")
    return assumptions
