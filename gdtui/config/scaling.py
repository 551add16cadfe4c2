"""Decides whether a user's features are scaled, if no option does."""

from dataclasses import replace

from gdtui.config.experiment import Experiment, RunConfig
from gdtui.diagnosis.learning_rate import estimate_gd_steps
lazy from gdtui.diagnosis.network.symptoms import MAX_AUTOMATIC_SCALE_ERROR, compute_scale_errors

MAX_UNSCALED_STEPS = 300  # automatic scaling applies if gradient descent on the raw features would need more


def apply_automatic_scaling(experiment: Experiment) -> Experiment:
    """Precondition if gradient descent on the raw features would need over MAX_UNSCALED_STEPS."""
    if experiment.source.dataset is None:
        return experiment
    unscaled = experiment.with_scaling()
    preconditioned = replace(experiment.with_scaling(precondition=True), is_scaling_automatic=True)
    if experiment.config.hidden and unscaled.model:  # the initial weights assume a mean of 0 and a deviation of 1
        scale_error = compute_scale_errors(unscaled.model.training_data).max()
        return preconditioned if scale_error > MAX_AUTOMATIC_SCALE_ERROR else unscaled
    unscaled_steps = _estimate_vanilla_steps(unscaled)
    if unscaled_steps <= MAX_UNSCALED_STEPS:
        return unscaled
    # With a penalty, the unscaled objective can be the better conditioned.
    return (
        unscaled
        if experiment.config.l2 and _estimate_vanilla_steps(preconditioned) >= unscaled_steps
        else preconditioned
    )


def _estimate_vanilla_steps(experiment: Experiment) -> float:
    vanilla = experiment.with_run_configs([RunConfig()]).with_options(batch_size=None, decay=0.0)
    return estimate_gd_steps(vanilla.create_trainers()[0], vanilla.initial_parameters) or 0
