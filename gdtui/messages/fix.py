"""The second clause of a verdict: the changes that fix the run."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from gdtui.config.experiment import Experiment
from gdtui.diagnosis.fixes import FixSearchResult
from gdtui.diagnosis.fixes.validation import Fix
from gdtui.diagnosis.forecast import HORIZON_STEPS
from gdtui.diagnosis.round_rates import round_rate_down
from gdtui.diagnosis.verdict import Cause, Diagnosis, Verdict
from gdtui.engine.optimizers import Optimizer
from gdtui.messages.controls import ControlLabels
from gdtui.messages.formatting import format_list, format_parameters, format_rate, format_step_estimate
from gdtui.models.losses import HalfMeanSquaredError, MeanSquaredError
from gdtui.simulation.run import SimulatedRun
lazy from gdtui.messages.network_verdict import (
    describe_missing_network_fix,
    describe_network_fix_result,
    list_layer_changes,
)

# Every frame of a failing run asks for this text, and building the fixed experiment is half of the verdict's cost.
_changes_by_run = WeakKeyDictionary[SimulatedRun, tuple[object, str]]()


def describe_fix_search(run: SimulatedRun, experiment: Experiment, labels: ControlLabels) -> str:
    """Return the fix for `run` with its rationale, or the search's status if there is none."""
    diagnosis, result = run.diagnosis, run.fix_search_result
    if diagnosis.is_successful:
        return ""
    if result is None:
        return "looking for a cure"
    if experiment.config.hidden:
        return describe_fix(run, experiment, labels) if result.fix else describe_missing_network_fix(run)
    if result.fix is None:
        return "" if diagnosis.will_recover else _describe_missing_fix(diagnosis, result, labels)
    return _describe_rationale(run, result.fix) + describe_fix(run, experiment, labels)


def describe_fix(run: SimulatedRun, experiment: Experiment, labels: ControlLabels) -> str:
    """Return every change that `run.fix` makes to `experiment`, and its step count."""
    assert run.fix
    qualifier = ", slowly," if run.fix.steps > HORIZON_STEPS else ""
    changes = describe_fix_changes(run, experiment, labels)
    if experiment.config.hidden:
        return f"{changes} {describe_network_fix_result(run)}"
    return f"{changes} to arrive{qualifier} in {format_step_estimate(run.fix.steps)}"


def describe_fix_changes(run: SimulatedRun, experiment: Experiment, labels: ControlLabels) -> str:
    cache_key = run.trainer, run.fix, experiment, labels
    cached_key, text = _changes_by_run.get(run, (None, ""))
    if cached_key != cache_key:
        fixed_experiment = run.get_fixed_experiment(experiment)
        assert fixed_experiment
        text = format_list(_list_changes(run.get_experiment(experiment), fixed_experiment, labels))
        _changes_by_run[run] = cache_key, text
    return text


def get_half_mse_hint(run: SimulatedRun, experiment: Experiment) -> str:
    """Mention half-MSE if it would converge. Courses differ by that factor of 2, so the default may not be meant."""
    result = run.fix_search_result
    is_default_mse = type(experiment.loss) is MeanSquaredError and not experiment.is_loss_explicit
    if not is_default_mse or not result or result.half_rate_steps is None:
        return ""
    return f"With {HalfMeanSquaredError.display_name}, which some courses use, this rate would converge."


def _describe_rationale(run: SimulatedRun, fix: Fix) -> str:
    """Return a prefix that says whether another learning rate alone would fix `run`."""
    trainer, diagnosis, new_rate = run.trainer, run.diagnosis, fix.trainer.learning_rate
    changes_only_rate = fix.trainer == replace(trainer, learning_rate=new_rate) and fix.start == run.start
    if diagnosis.is_slow and changes_only_rate:
        return "the rate is too low: " if new_rate > trainer.learning_rate else "another rate does better: "
    if diagnosis.is_slow and trainer.is_vanilla_gd and fix.trainer.objective is not trainer.objective:
        features_text = "this x" if len(trainer.objective.standardizer.scale) == 1 else "these features"
        return f"any safe rate is slow on {features_text}, so "
    if not changes_only_rate and (rate_text := _format_monotone_rate(diagnosis)):
        return f"rate {rate_text} is calm but slow, so "
    is_only_zigzag = diagnosis.verdict is Verdict.ZIGZAGGING and not (diagnosis.loss_range or diagnosis.loss_increase)
    return "for a calmer path, " if is_only_zigzag else ""


def _describe_missing_fix(diagnosis: Diagnosis, result: FixSearchResult, labels: ControlLabels) -> str:
    if diagnosis.cause is Cause.SEPARABLE:
        return f"a penalty gives it one, but no {labels.l2} was found that converges and keeps the accuracy"
    if not result.has_minimum_downhill:
        return "downhill from the start leads to no minimum"
    if rate_text := _format_monotone_rate(diagnosis):
        return f"rate {rate_text} is calmer"
    is_overshooting = diagnosis.cause in (Cause.EXPLODING, Cause.RECOVERING, Cause.OSCILLATING, Cause.NOISE)
    if not diagnosis.is_slow and (is_overshooting or diagnosis.verdict is Verdict.ZIGZAGGING):
        return "a lower rate is calmer"
    return "no faster settings were found" if diagnosis.is_slow else "no cure was found"


def _format_monotone_rate(diagnosis: Diagnosis) -> str:
    """Return half the stability limit, at which no step overshoots; an empty string if that does not apply."""
    is_overshooting = diagnosis.verdict is Verdict.ZIGZAGGING or diagnosis.cause in (
        Cause.ABOVE_STABILITY_LIMIT,
        Cause.AT_LIMIT,
    )
    if is_overshooting and diagnosis.stability_limit and not diagnosis.is_limit_local:
        return format_rate(round_rate_down(diagnosis.stability_limit / 2))
    return ""


def _list_changes(old: Experiment, new: Experiment, labels: ControlLabels) -> list[str]:
    (old_run,), (new_run,) = old.run_configs, new.run_configs
    changes = list_layer_changes(old, new, labels.uses_flags) if old.config.hidden else []
    for name, old_strength, strength in (("l2", old.config.l2, new.config.l2), ("l1", old.config.l1, new.config.l1)):
        if strength != old_strength:
            flag_text = f"lower --{name} to" if strength < old_strength else f"add --{name}"
            changes.append(f"{flag_text if labels.uses_flags else f'set {name.upper()} to'} {format_rate(strength)}")
    if new.is_scaled and not old.is_scaled:
        changes.append(_describe_scaling(new, labels))
    if new.config.start != old.config.start and not old.config.hidden:
        changes.append(f"start at {format_parameters(old.objective.parameter_names, new.config.start)}")
    uses_batches = old.model and (old.config.batch_size or 0) < old.model.row_count
    if new.config.batch_size != old.config.batch_size and uses_batches:
        changes.append(f"take batches of {new.config.batch_size:,}" if new.config.batch_size else "take all the rows")
    if new_run.optimizer != old_run.optimizer:
        changes.append(f"switch to {new_run.optimizer}")
    if new.config.beta != old.config.beta and "beta" in new.active_beta_names:
        changes.append(f"set beta to {format_rate(new.config.beta)}")
    if labels.uses_flags:
        changes += [f"drop {flag}" for flag in _list_unused_flags(old, new)]
    # Each change so far makes gdtui choose another learning rate, unless one is given.
    needs_explicit_rate = bool(changes) or new_run.learning_rate != old_run.learning_rate
    if new.config.decay != old.config.decay:
        changes.append(f"set the decay to {format_rate(new.config.decay)}" if new.config.decay else "drop the decay")
    if needs_explicit_rate or not changes:
        assert new_run.learning_rate
        if labels.uses_flags and old.is_scaled and old.is_scaling_automatic:  # --lr disables automatic scaling
            changes.append(f"keep the scaling with {new.scaling_flag}")
        changes.append(f"use rate {format_rate(new_run.learning_rate)}")
    return changes


def _describe_scaling(experiment: Experiment, labels: ControlLabels) -> str:
    features_text = "x" if len(experiment.feature_names) == 1 else "every feature"
    if not experiment.config.precondition:
        return f"standardize {features_text}"
    return f"scale {features_text} with --precondition" if labels.uses_flags else f"precondition {features_text}"


def _list_unused_flags(old: Experiment, new: Experiment) -> list[str]:
    """Return the flags of `old` that have no effect in `new`, which the command line would reject."""
    unused_betas = sorted(old.active_beta_names - new.active_beta_names)
    flags = [f"--{beta}" for beta in unused_betas if getattr(old.config, beta) != getattr(Optimizer, beta)]
    uses_seed = new.config.batch_size or new.config.has_seeded_split or new.config.hidden or new.is_start_random
    if old.config.seed and old.config.batch_size and not uses_seed:
        flags.append("--seed")
    return flags
