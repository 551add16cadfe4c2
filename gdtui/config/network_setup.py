"""The size limit and the random start of an experiment with hidden layers."""

import random

from gdtui.engine.vectors import to_parameters
from gdtui.errors import UserError
from gdtui.models.network.architecture import Architecture
lazy from gdtui.config.experiment import Experiment

RANDOM_SEED_COUNT = 1_000_000  # short enough to read and to type


def validate_network_size(experiment: Experiment) -> None:
    """Raise UserError if the network has too many parameters. No model is built."""
    if hidden_sizes := experiment.config.hidden:
        try:
            Architecture((len(experiment.feature_names), *hidden_sizes, experiment.loss.output_count))
        except UserError as error:
            raise UserError(f"--hidden: {error}", setting="hidden") from None


def choose_random_seed() -> int:
    return random.SystemRandom().randrange(RANDOM_SEED_COUNT)


def has_random_init(experiment: Experiment) -> bool:
    return bool(experiment.config.hidden) and experiment.config.init not in ("zeros", 0)


def randomize_initial_weights(experiment: Experiment, seed: int) -> Experiment:
    """Return `experiment` with the initial weights of `seed`. The held-out rows stay the same."""
    config = experiment.config
    if not has_random_init(experiment):
        raise UserError("--init sets every weight to 0, so no start is random: choose another", setting="start")
    if not config.has_seeded_split or seed == config.seed:
        return experiment.with_options(seed=seed, start=())
    network = experiment.network
    assert network
    start = network.architecture.create_initial_parameters(network.network_spec.effective_init, seed)
    return experiment.with_options(start=to_parameters(network.standardizer.to_original_scale(start)))
