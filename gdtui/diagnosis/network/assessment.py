"""Trains ahead of a run to see whether it learns; if not, finds the causes and a fix that does."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from gdtui.diagnosis.fixes.validation import Fix
from gdtui.diagnosis.network.candidates import generate_candidates, generate_seed_candidates, has_large_targets
from gdtui.diagnosis.network.learning_rate import TRIAL_BUDGET_US
from gdtui.diagnosis.network.reference import NEAR_PERFECT_FIT, FitCriteria, compute_fit_criteria
from gdtui.diagnosis.network.symptoms import Symptom, find_initial_symptoms, find_training_symptoms
from gdtui.diagnosis.network.trial import Checkpoint, FitCriterion, Trial, get_loss_scale, get_network
from gdtui.diagnosis.verdict import NetworkCause
from gdtui.engine.tasks import Computation, ComputeBudget
from gdtui.engine.trainer import Trainer, TrainingState

HORIZON_STEPS, HORIZON_BUDGET_US = 5_000, 1_200_000
SHORT_HORIZON_STEPS = 1_000  # before the reference is trained, and for a run with a severe initial symptom
CURE_STEPS, CURE_BUDGET_US, SEARCH_BUDGET_US = 3_000, 800_000, 4_000_000
SEED_BUDGET_US = 1_000_000  # for the other seeds of one optimizer
MIN_CAPACITY_TRIAL_STEPS = 1_000  # a shorter failure is no evidence that a network is too small
MAX_SEVERE_VANISHING_RATIO = 1e-3
MIN_RATE_INCREASE = 5  # if a rate this much higher learns, the rate was the fault


@dataclass(frozen=True)
class Assessment:
    end: Checkpoint  # of the run's trial
    max_relative_loss: float  # of a run that has learned
    learned_step: int | None = None  # None if the run does not learn by `end`
    symptoms: tuple[Symptom, ...] = ()  # those that are causes
    fix: Fix | None = None
    fix_end: Checkpoint | None = None
    is_conclusive: bool = True  # False if the budget ended the trial before SHORT_HORIZON_STEPS
    learning_seed: int | None = None  # another seed, with which the same settings learn
    has_large_targets: bool = False  # the targets are far beyond the range of the bounded units


class SearchResult(NamedTuple):
    fix: Fix | None = None
    fix_end: Checkpoint | None = None
    capacity_trainer: Trainer | None = None  # the one with Adam that failed at the original size


def assess_run(trainer: Trainer, state: TrainingState) -> Computation[Assessment]:
    trial = Trial(trainer, state)
    symptoms = find_initial_symptoms(trial.network, trial.checkpoints[0])
    is_symmetric = any(symptom.cause is NetworkCause.SYMMETRIC_INIT for symptom in symptoms)
    yield from trial.run_until(NEAR_PERFECT_FIT, SHORT_HORIZON_STEPS, HORIZON_BUDGET_US / 2)
    if trial.has_met(NEAR_PERFECT_FIT) and not is_symmetric:
        end = trial.checkpoints[-1]
        return Assessment(end, end.relative_loss, _find_learned_step(trial, NEAR_PERFECT_FIT))
    criteria = yield from compute_fit_criteria(get_network(trainer))
    max_steps = HORIZON_STEPS
    if any(map(_is_severe, symptoms)):
        max_steps, criteria = SHORT_HORIZON_STEPS, criteria._replace(health=criteria.cure)
    yield from trial.run_until(criteria.cure, max_steps, HORIZON_BUDGET_US)
    end, max_loss = trial.checkpoints[-1], criteria.health.max_relative_loss
    if (learned_step := _find_learned_step(trial, criteria.cure, criteria.health)) is not None and not is_symmetric:
        return Assessment(end, max_loss, learned_step)

    initial_causes = {symptom.cause for symptom in symptoms}
    if not is_symmetric:
        training_symptoms = yield from find_training_symptoms(trial)
        symptoms += [symptom for symptom in training_symptoms if symptom.cause not in initial_causes]
    fix, fix_end, capacity_trainer = yield from _find_fix(trainer, symptoms, criteria.cure)
    symptoms = _select_causes(trainer, symptoms, fix, capacity_trainer is not None, state.step)
    learning_seed = None
    if capacity_trainer and any(symptom.cause is NetworkCause.TOO_FEW_UNITS for symptom in symptoms):
        learning_seed = None if initial_causes else (yield from _find_learning_seed(trainer, criteria))
        if learning_seed is not None or (yield from _find_learning_seed(capacity_trainer, criteria)) is not None:
            symptoms = [symptom for symptom in symptoms if symptom.cause is not NetworkCause.TOO_FEW_UNITS]
    is_target_fault = not initial_causes and _is_target_scale_fault(trainer, symptoms, fix)
    is_conclusive = trial.step_count >= SHORT_HORIZON_STEPS or trial.has_overflowed or trial.is_stationary
    return Assessment(end, max_loss, None, tuple(symptoms), fix, fix_end, is_conclusive, learning_seed, is_target_fault)


def _is_target_scale_fault(trainer: Trainer, symptoms: list[Symptom], fix: Fix | None) -> bool:
    """Return True if bounded units fail on large targets at a stable rate, and saturate or must be replaced."""
    network, causes = get_network(trainer), {symptom.cause for symptom in symptoms}
    if not (network.activation.output_range and has_large_targets(network)):
        return False
    if NetworkCause.EXPLODING_GRADIENT in causes:
        return False
    return not get_network(fix.trainer).activation.output_range if fix else NetworkCause.SATURATED_UNITS in causes


def _is_severe(symptom: Symptom) -> bool:
    if symptom.cause is NetworkCause.VANISHING_GRADIENT:
        return symptom.values[0] < MAX_SEVERE_VANISHING_RATIO
    return symptom.cause in (NetworkCause.SYMMETRIC_INIT, NetworkCause.SATURATED_UNITS)


def _find_learned_step(trial: Trial, *criteria: FitCriterion) -> int | None:
    """Return the first step that meets the first of `criteria` that holds at the end of `trial`."""
    for criterion in criteria:
        last_checkpoints = trial.checkpoints[-5:]  # a majority, so that a passing spike does not decide
        is_usually_met = 2 * sum(map(criterion.is_met, last_checkpoints)) > len(last_checkpoints)
        if trial.has_met(criterion) or (is_usually_met and not trial.has_overflowed):
            return next(checkpoint.step for checkpoint in trial.checkpoints if criterion.is_met(checkpoint))
    return None


def _find_fix(trainer: Trainer, symptoms: list[Symptom], criterion: FitCriterion) -> Computation[SearchResult]:
    """Return the first candidate that learns."""
    budget, capacity_trainer = ComputeBudget(SEARCH_BUDGET_US), None
    tried_keys: set[Hashable] = set()
    for candidate in generate_candidates(trainer, [symptom.cause for symptom in symptoms]):
        yield TRIAL_BUDGET_US
        network = get_network(candidate)
        key = network.network_spec, network.standardizer.is_active, candidate.optimizer, candidate.learning_rate
        if (key, network.spec, candidate.sampler, candidate.decay) in tried_keys:
            continue
        tried_keys.add((key, network.spec, candidate.sampler, candidate.decay))
        start = network.create_initial_parameters()
        trial = Trial(candidate, candidate.create_initial_state(start))
        has_severe_symptom = any(map(_is_severe, find_initial_symptoms(trial.network, trial.checkpoints[0])))
        max_steps = SHORT_HORIZON_STEPS if has_severe_symptom else CURE_STEPS
        yield from budget.charge(trial.run_until(criterion, max_steps, CURE_BUDGET_US))
        if trial.has_met(criterion):
            end = trial.checkpoints[-1]
            fix = Fix(candidate, start, end.step, end.relative_loss * get_loss_scale(network))
            return SearchResult(fix, end, capacity_trainer)
        is_same_size = network.architecture == get_network(trainer).architecture
        is_conclusive = trial.step_count >= MIN_CAPACITY_TRIAL_STEPS or trial.is_stationary
        if candidate.optimizer.is_adaptive and is_same_size and is_conclusive:
            capacity_trainer = candidate
        if budget.remaining_us <= 0:
            break
    return SearchResult()


def _find_learning_seed(trainer: Trainer, criteria: FitCriteria) -> Computation[int | None]:
    """Return another seed with which `trainer` learns, judged as `assess_run` would judge that run."""
    budget = ComputeBudget(SEED_BUDGET_US)
    for candidate in generate_seed_candidates(trainer):
        network = get_network(candidate)
        trial = Trial(candidate, candidate.create_initial_state(network.create_initial_parameters()))
        yield from budget.charge(trial.run_until(criteria.cure, HORIZON_STEPS, HORIZON_BUDGET_US))
        if _find_learned_step(trial, *criteria) is not None:
            return network.network_spec.seed
        if budget.remaining_us <= 0:
            break
    return None


def _select_causes(
    trainer: Trainer, symptoms: list[Symptom], fix: Fix | None, has_tested_capacity: bool, first_step: int
) -> list[Symptom]:
    """Drop the symptoms that `fix` shows to be incidental, and add the causes that only a fix can show."""
    if fix is None:
        return symptoms
    old_spec, new_spec = get_network(trainer).network_spec, get_network(fix.trainer).network_spec
    if new_spec == old_spec and fix.trainer.learning_rate > MIN_RATE_INCREASE * trainer.learning_rate:
        symptoms = [symptom for symptom in symptoms if symptom.cause is not NetworkCause.VANISHING_GRADIENT]
    if old_spec.activation_name == "linear" != new_spec.activation_name and has_tested_capacity:
        symptoms = [*symptoms, Symptom(NetworkCause.LINEAR_ACTIVATION, first_step)]
    # Other candidates only drop layers.
    is_larger = new_spec.hidden_sizes != old_spec.hidden_sizes[: len(new_spec.hidden_sizes)]
    if is_larger and has_tested_capacity:
        # A network that is too small saturates its units as it trains.
        symptoms = [
            symptom
            for symptom in symptoms
            if symptom.cause is not NetworkCause.SATURATED_UNITS or symptom.onset_step == first_step
        ]
        symptoms.append(Symptom(NetworkCause.TOO_FEW_UNITS, first_step))
    return symptoms
