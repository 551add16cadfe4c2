"""The closed form of a linear loop's loss from any start: L* + Σ cᵢ p(αλᵢ, t)², with every cᵢ ≥ 0.

λᵢ are the Hessian's eigenvalues, and p is the loop's response on a parabola: (1 − αλᵢ)ᵗ for plain gradient descent.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gdtui.check.bug_catalog import GradientAccumulation, LoopBehavior, ParameterSubset
from gdtui.check.replay.execution import estimate_replay_microseconds, replay_loop
from gdtui.check.replay.loop import HyperparameterBatch, TrainingLoop
from gdtui.check.replay.model import ReplayModel
from gdtui.engine.quadratic import MIN_RELATIVE_EIGENVALUE, HessianSpectrum, QuadraticModel
from gdtui.engine.vectors import Array, Indices
from gdtui.models.parabola import Parabola

PARABOLA_MODEL = ReplayModel(Parabola())
MIN_COUPLING = 0.01  # the correlation in the Hessian between the bias and a weight, below which features are centred
# The behaviors that act on each eigenvector separately.
MODAL_BEHAVIORS = (
    LoopBehavior(),
    LoopBehavior(ascending_parameters=ParameterSubset.ALL),
    LoopBehavior(accumulation=GradientAccumulation.FULL),
    LoopBehavior(has_stale_gradient=True),
    LoopBehavior(updates_bias=False),
    LoopBehavior(multiplies_loss_by_count=True),
)


@dataclass(frozen=True, eq=False)
class LoopModes:
    """The directions along which the offset of `loop` from the minimizer evolves independently."""

    loop: TrainingLoop
    quadratic: QuadraticModel
    directions: Array  # a row for each mode
    eigenvalues: Array  # 0 for a mode that the loop never updates

    @classmethod
    def from_loop(cls, loop: TrainingLoop) -> LoopModes | None:
        """Return None if `loop` has no such closed form."""
        model = loop.model
        if not (model.row_count and model.is_quadratic) or model.batch_size or loop.trainer.optimizer.is_adaptive:
            return None
        if loop.behavior not in MODAL_BEHAVIORS or not (quadratic := model.penalized_objective.quadratic):
            return None
        if loop.behavior.updates_bias and not loop.trainer.frozen_indices:
            eigenvalues, directions = quadratic.spectrum
            is_curved = eigenvalues > MIN_RELATIVE_EIGENVALUE**2 * eigenvalues[0]
            return cls(loop, quadratic, directions[is_curved], eigenvalues[is_curved])
        hessian = quadratic.hessian
        is_coupled = np.abs(hessian[-1, :-1]) > MIN_COUPLING * np.sqrt(hessian[-1, -1] * hessian.diagonal()[:-1])
        if not (loop.behavior.updates_bias or is_coupled.any()):
            return None  # a fixed bias then only raises the final loss, as a correct loop on other rows would
        eigenvalues, weight_directions = HessianSpectrum.from_squares(
            quadratic.coefficients, quadratic.directions[:, :-1]
        )
        bias_direction = np.append(-np.linalg.lstsq(hessian[:-1, :-1], hessian[:-1, -1])[0], 1.0)
        directions = np.vstack((np.pad(weight_directions, ((0, 0), (0, 1))), bias_direction))
        return cls(loop, quadratic, directions, np.append(eigenvalues, 0.0))

    def compute_bases(self, learning_rates: Array, steps: Indices) -> Array:
        """Return p² with the axes (`learning_rates`, `steps`, modes). `steps` are sorted."""
        rates = np.outer(learning_rates, self.eigenvalues).reshape(-1, 1)
        batch = HyperparameterBatch(rates, np.full_like(rates, 0.5))  # the parabola's curvature is 2
        responses = replay_loop(self._parabola_loop, batch, np.ones((1, len(rates), 1)), steps)
        return np.square(responses.reshape(len(learning_rates), -1, len(steps)).swapaxes(1, 2))

    def estimate_microseconds(self, rate_count: int, steps: Indices) -> float:
        """Return the nominal cost of `compute_bases`."""
        run_count, last_step = rate_count * len(self.eigenvalues), int(steps[-1])
        return estimate_replay_microseconds(self._parabola_loop, run_count, last_step) + run_count * len(steps) / 10

    def compute_start(self, coefficients: Array) -> Array:
        """Return the start nearest to the origin, of those with the loss terms `coefficients`; their signs are free."""
        minimizer = np.array(self.quadratic.minimizer)
        curvatures = np.square(self.directions @ self.quadratic.directions.T) @ self.quadratic.coefficients
        offsets = np.sqrt(np.divide(2 * coefficients, curvatures, out=np.zeros_like(curvatures), where=curvatures > 0))
        return np.asarray(minimizer - np.copysign(offsets, self.directions @ minimizer) @ self.directions)

    @cached_property
    def _parabola_loop(self) -> TrainingLoop:
        trainer = replace(self.loop.trainer, objective=PARABOLA_MODEL.objective, frozen_indices=frozenset())
        return TrainingLoop(PARABOLA_MODEL, trainer, self.loop.variants if self.loop.behavior.updates_bias else ())
