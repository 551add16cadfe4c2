"""Turns a fix back into the settings that produce it."""

from gdtui.config.experiment import Experiment, RunConfig
from gdtui.diagnosis.fixes.validation import Fix
lazy from gdtui.diagnosis.network.trial import get_network


def create_fixed_experiment(experiment: Experiment, run_index: int, fix: Fix) -> Experiment:
    """Apply `fix`, which was found for the run at `run_index`."""
    trainer, data = fix.trainer, fix.trainer.objective.data
    fixed = experiment.with_run_config(
        run_index, RunConfig(trainer.optimizer.name, trainer.learning_rate)
    ).with_options(
        start=experiment.config.start if data else fix.start,
        batch_size=trainer.sampler.batch_size if trainer.sampler else None,
        beta=trainer.optimizer.beta,
        decay=trainer.decay,
        l2=data.penalty_strength if data else 0.0,
    )
    if experiment.config.hidden:
        network = get_network(trainer)
        spec = network.network_spec
        fixed = fixed.with_options(l1=network.spec.l1.strength)
        fixed = fixed.with_options(hidden=spec.hidden_sizes, activation=spec.activation_name, init=spec.init, start=())
    if trainer.objective.standardizer.is_active and not experiment.is_scaled:
        return fixed.with_scaling(standardize=not fixed.has_penalty, precondition=fixed.has_penalty)
    return fixed
