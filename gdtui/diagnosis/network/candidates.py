"""The changes to try for a network that does not learn, from the smallest to the largest."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from gdtui.diagnosis.network.learning_rate import FULL_RATE_BATCH_SIZE, suggest_network_rate
from gdtui.diagnosis.network.symptoms import MAX_AUTOMATIC_SCALE_ERROR, compute_scale_errors
from gdtui.diagnosis.network.trial import get_network
from gdtui.diagnosis.round_rates import round_rate_down
from gdtui.diagnosis.verdict import NetworkCause
from gdtui.engine.optimizers import Adam
from gdtui.engine.sampler import BatchSampler
from gdtui.engine.trainer import Trainer
from gdtui.errors import UserError
from gdtui.models.data_model import LossSpec
from gdtui.models.network.architecture import NetworkSpec
from gdtui.models.network.model import Network
from gdtui.models.regularizers import L1Regularizer, L2Regularizer

MIN_WIDENED_SIZES = (8, 16)
MAX_SHALLOW_DEPTH = 2
LOWER_RATE_DIVISOR = 4
PENALTY_DIVISORS = (10, 100, 1_000)
OTHER_SEED_COUNT = 5
MAX_BOUNDED_TARGET = 30  # larger targets saturate bounded units, so ReLU is tried


def generate_candidates(trainer: Trainer, causes: Collection[NetworkCause]) -> Iterator[Trainer]:
    """Yield trainers that start from their network's initial parameters. Other sizes come last."""
    network = get_network(trainer)
    spec = network.network_spec._replace(init=None) if causes else network.network_spec
    repaired = _create_candidate(trainer, spec, NetworkCause.UNSCALED_INPUTS in causes)
    yield repaired
    if {NetworkCause.EXPLODING_GRADIENT, NetworkCause.DEAD_UNITS} & set(causes):
        yield replace(repaired, learning_rate=round_rate_down(repaired.learning_rate / LOWER_RATE_DIVISOR, 1))

    is_scaled = bool(compute_scale_errors(network.training_data).max() > MAX_AUTOMATIC_SCALE_ERROR)
    has_small_batches = trainer.sampler and trainer.sampler.batch_size < FULL_RATE_BATCH_SIZE
    base = replace(trainer, decay=0.0, sampler=None if has_small_batches else trainer.sampler)
    adam = replace(base, optimizer=Adam(beta2=trainer.optimizer.beta2))
    spec = spec._replace(init=None)
    activation_name = _choose_activation(network, causes)
    if spec.activation_name == "linear" or activation_name == spec.activation_name:
        yield _create_candidate(base, spec, is_scaled)
        yield _create_candidate(adam, spec, is_scaled)
    spec = spec._replace(activation_name=activation_name)
    for hidden_sizes in _list_hidden_sizes(spec.hidden_sizes):
        try:
            yield _create_candidate(base, spec._replace(hidden_sizes=hidden_sizes), is_scaled)
            yield _create_candidate(adam, spec._replace(hidden_sizes=hidden_sizes), is_scaled)
        except UserError:  # over the maximum number of parameters
            continue
        if network.has_penalty and hidden_sizes == spec.hidden_sizes:
            yield from (_create_candidate(base, spec, is_scaled, divisor) for divisor in PENALTY_DIVISORS)


def generate_seed_candidates(trainer: Trainer) -> Iterator[Trainer]:
    """Yield `trainer` with other seeds, which also select the order of its batches."""
    old = get_network(trainer)
    seeds = [seed for seed in range(OTHER_SEED_COUNT + 1) if seed != old.network_spec.seed]
    for seed in seeds[:OTHER_SEED_COUNT]:
        network = Network(old.training_data, old.spec, old.network_spec._replace(seed=seed), old.standardizer)
        sampler = trainer.sampler and BatchSampler(old.row_count, trainer.sampler.batch_size, seed)
        yield replace(trainer, objective=network, sampler=sampler)


def has_large_targets(network: Network) -> bool:
    data = network.training_data
    return not network.is_classification and abs(data.means[-1]) + data.standard_deviations[-1] > MAX_BOUNDED_TARGET


def _choose_activation(network: Network, causes: Collection[NetworkCause]) -> str:
    name = network.network_spec.activation_name
    if has_large_targets(network):
        return "relu"
    is_vanishing_sigmoid = name == "sigmoid" and NetworkCause.VANISHING_GRADIENT in causes
    return "tanh" if name == "linear" or is_vanishing_sigmoid or NetworkCause.DEAD_UNITS in causes else name


def _list_hidden_sizes(sizes: tuple[int, ...]) -> list[tuple[int, ...]]:
    shallow_sizes = sizes[:MAX_SHALLOW_DEPTH]
    wider_sizes = [tuple(max(size, min_size) for size in shallow_sizes) for min_size in MIN_WIDENED_SIZES]
    two_layer_sizes = (*wider_sizes[-1], MIN_WIDENED_SIZES[-1])[:MAX_SHALLOW_DEPTH]
    return list(dict.fromkeys([sizes, shallow_sizes, wider_sizes[0], two_layer_sizes]))


def _divide_penalties(spec: LossSpec, divisor: int) -> LossSpec:
    """Return `spec` with lower penalties, rounded so that a printed command has the same values."""
    strengths = spec.l2.strength, spec.l1.strength
    l2, l1 = (strength and round_rate_down(strength / divisor, 1) for strength in strengths)
    return spec._replace(l2=L2Regularizer(l2), l1=L1Regularizer(l1))


def _create_candidate(trainer: Trainer, spec: NetworkSpec, is_scaled: bool, penalty_divisor: int = 1) -> Trainer:
    """Return `trainer` on a network of `spec`, at its default rate. Features that are scaled remain so."""
    old = get_network(trainer)
    standardizer = replace(old.standardizer, unit_count=spec.hidden_sizes[0])
    loss_spec = old.spec if penalty_divisor == 1 else _divide_penalties(old.spec, penalty_divisor)
    network = Network(old.training_data, loss_spec, spec, standardizer)
    frozen_indices = frozenset(network.parameter_groups.biases if trainer.frozen_indices else ())
    if is_scaled:
        network = network.create_standardized_objective(frozen_indices, bool(network.penalty_strength)) or network
    candidate = replace(trainer, objective=network, frozen_indices=frozen_indices)
    return replace(candidate, learning_rate=suggest_network_rate(candidate, network.create_initial_parameters()))
