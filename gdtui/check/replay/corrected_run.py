"""A simulation of the matched loop with its bugs removed, from which the verdict and the fix are computed."""

import math
from dataclasses import dataclass, replace

from gdtui.check.replay.conventions import KnownSettings, LossScaling
from gdtui.check.replay.match import Match
from gdtui.check.replay.rate_search import find_shortest_decimal
from gdtui.config.experiment import Experiment
from gdtui.config.frontend_settings import MAX_STEPS
from gdtui.engine.vectors import to_parameters
from gdtui.models.data_model import DataModel
from gdtui.simulation.run import SimulatedRun
from gdtui.simulation.simulation import Simulation

SIMULATION_BUDGET_US = 200_000  # for the steps before the verdict


@dataclass(frozen=True)
class CorrectedRun:
    simulation: Simulation
    gradient_scaling: LossScaling
    learning_rate: float
    start_step: int  # the checked loop's step at which the simulation starts; nonzero if it starts from a log row

    @classmethod
    def from_match(cls, match: Match, experiment: Experiment, known: KnownSettings) -> CorrectedRun | None:
        """Simulate the settings of `match`; return None if the loss or the gradient is undefined at its start."""
        model = match.model
        scaling, learning_rate = resolve_scaling_and_rate(match, known)
        start, start_step = to_parameters(match.compute_start()), match.skipped_step_count
        if not model.objective.is_defined(start):
            return None
        run_config = experiment.run_configs[0]._replace(learning_rate=learning_rate)
        experiment = experiment.with_run_configs([run_config]).with_options(
            standardize=model.ddof is not None,
            start=to_parameters(model.objective.standardizer.to_original_scale(start)),
            **({"loss": scaling.loss_name, "sum": scaling.is_summed} if model.row_count else {}),
        )
        simulation = Simulation(experiment)
        trainer = simulation.run.trainer
        if model.ddof and isinstance(objective := trainer.objective, DataModel):  # --standardize uses ddof 0
            rescaled = objective.create_similar(objective.training_data, objective.spec, model.objective.standardizer)
            simulation.runs = [SimulatedRun(replace(trainer, objective=rescaled), start)]
        last_step = int(match.conventions.step_mapping.get_steps(match.log, match.rows[-1:])[0]) - start_step
        simulation.seek(min(last_step, trainer.count_steps_within(SIMULATION_BUDGET_US), MAX_STEPS))
        return cls(simulation, scaling, learning_rate, start_step)


def resolve_scaling_and_rate(match: Match, known: KnownSettings) -> tuple[LossScaling, float]:
    """Return the gradient's scaling and the learning rate of `match`.

    Only the product of an inferred rate and the gradient factor is identifiable, so the factor is taken from the
    `known` settings, or else from the logged loss.
    """
    row_count, matched_scaling = match.model.rows_per_gradient, match.conventions.gradient_scaling
    if match.rate_uncertainty is None or match.loop.trainer.optimizer.is_adaptive:
        return matched_scaling, match.learning_rate
    logged_scaling = match.conventions.logged_loss.scaling
    scaling = LossScaling(known.loss_name or logged_scaling.loss_name, known.is_summed or logged_scaling.is_summed)
    learning_rate = match.learning_rate * matched_scaling.get_factor(row_count) / scaling.get_factor(row_count)
    margin = max(match.rate_uncertainty / 2, 4 * math.ulp(1.0))
    return scaling, find_shortest_decimal(learning_rate * (1 - margin), learning_rate * (1 + margin))
