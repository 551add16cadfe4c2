"""The loss after a fixed number of steps, for a range of learning rates."""

import math
from dataclasses import replace

from gdtui.diagnosis.round_rates import MAX_RATE, MIN_RATE, round_rate_down
from gdtui.engine.tasks import CHUNK_BUDGET_US
from gdtui.engine.trainer import Trainer
from gdtui.engine.trajectory import Trajectory
from gdtui.engine.vectors import Parameters

RATE_MANTISSAS = ("1", "1.2", "1.5", "2", "2.5", "3", "4", "5", "6", "8")


class LearningRateSweep:
    """Computes `losses` in chunks, so that input can be handled between them."""

    def __init__(self, trainer: Trainer, start: Parameters, step_count: int, stability_limit: float | None) -> None:
        self.trainer, self.start, self.step_count, self.stability_limit = trainer, start, step_count, stability_limit
        max_exponent = math.ceil(math.log10(stability_limit * 2 if stability_limit else trainer.learning_rate * 30))
        rates = {
            float(f"{mantissa}e{exponent}")
            for exponent in range(max_exponent - 5, max_exponent)
            for mantissa in RATE_MANTISSAS
        }
        if stability_limit:  # the best rate is usually just below the stability limit
            rates |= {round_rate_down(stability_limit * fraction) for fraction in (0.5, 0.8, 0.9, 0.95, 0.99)}
        if min(rates) / 1e3 < trainer.learning_rate < max(rates) * 1e3:
            rates.add(trainer.learning_rate)
        self.learning_rates = sorted(rate for rate in rates if MIN_RATE <= rate <= MAX_RATE)
        self.losses: list[float] = []  # inf where the run overflowed or left the domain
        self._trajectory: Trajectory | None = None

    @property
    def is_done(self) -> bool:
        return len(self.losses) == len(self.learning_rates)

    @property
    def best_index(self) -> int | None:
        min_loss = min(self.losses, default=math.inf)
        return self.losses.index(min_loss) if min_loss < math.inf else None

    def run_chunk(self) -> None:
        """Run one chunk of steps at the first learning rate that has no loss yet."""
        if self._trajectory is None:
            trainer = replace(self.trainer, learning_rate=self.learning_rates[len(self.losses)])
            self._trajectory = Trajectory(trainer, trainer.create_initial_state(self.start))
        trajectory = self._trajectory
        chunk_step_count = trajectory.trainer.count_steps_within(CHUNK_BUDGET_US)
        trajectory.extend_to(min(self.step_count, trajectory.last_step + chunk_step_count))
        if trajectory.last_step >= self.step_count or trajectory.termination_reason:
            self.losses.append(
                trajectory.get_loss(self.step_count) if trajectory.last_step >= self.step_count else math.inf
            )
            self._trajectory = None
