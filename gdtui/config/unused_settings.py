"""Why a setting has no effect on an experiment. Each function returns an empty string if it has one."""

from gdtui.engine.optimizers import OPTIMIZERS
lazy from gdtui.config.experiment import Experiment


def describe_unused_loss(experiment: Experiment) -> str:
    return "" if experiment.source.dataset else "does nothing with a formula, which is its own loss: leave it out"


def describe_unused_delta(experiment: Experiment) -> str:
    name = experiment.config.loss
    return "" if name == "huber" else f"does nothing with --loss {name}: leave it out, or give --loss huber"


def describe_unused_hold_b(experiment: Experiment) -> str:
    return "" if experiment.freezable_indices else "does nothing with a cost that has no b: leave it out"


def describe_unused_beta(name: str, experiment: Experiment) -> str:
    if name in experiment.active_beta_names:
        return ""
    selected = " and ".join(dict.fromkeys(experiment.config.optimizer))
    alternatives = " or ".join(key for key, optimizer in OPTIMIZERS.items() if name in optimizer.beta_names)
    return f"does nothing with {selected}: leave it out, or give --optimizer {alternatives}"


def describe_unused_seed(experiment: Experiment) -> str:
    config = experiment.config
    unused_init_reason = describe_unused_init(experiment)
    if config.batch_size or config.has_seeded_split or not unused_init_reason or experiment.is_start_random:
        return ""
    if config.hidden:
        return unused_init_reason
    if config.holdout:
        return "does nothing with --split last: leave it out"
    return "does nothing without --batch-size, --holdout, --hidden or --start random: leave it out"


def describe_unused_split(experiment: Experiment) -> str:
    return "" if experiment.config.holdout else "does nothing without --holdout: leave it out, or give --holdout"


def describe_missing_layers(experiment: Experiment) -> str:
    return "" if experiment.config.hidden else "does nothing without hidden layers: leave it out, or give --hidden"


def describe_unused_init(experiment: Experiment) -> str:
    if experiment.config.hidden and experiment.config.start and not experiment.is_start_random:
        return "does nothing once --start gives the weights: leave one of them out"
    return describe_missing_layers(experiment)
