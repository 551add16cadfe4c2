"""The minimum of a smooth convex loss with an L1 penalty, from the loss's gradient and Hessian."""

from collections.abc import Callable

import numpy as np

from gdtui.engine.quadratic import PiecewiseModel
from gdtui.engine.tasks import Computation
from gdtui.engine.vectors import Array
from gdtui.models.data_model import DataModel
from gdtui.models.optimum.coordinates import ZERO_TOLERANCE, Coordinates
from gdtui.models.optimum.interior_point import PiecewiseProblem, solve_piecewise_problem

MAX_ITERATIONS = 100
MIN_DECREMENT = 1e-13  # relative to the loss; the last step then leaves an error of about this size
MAX_HALVINGS = 60

type DerivativeFunction = Callable[[DataModel, Array], Computation[tuple[Array, Array]]]


def run_proximal_newton(
    model: DataModel, start: Array, trainable_indices: list[int], compute_derivatives: DerivativeFunction
) -> Computation[PiecewiseModel | None]:
    """Minimize the penalized quadratic model at each iterate. `compute_derivatives` is unpenalized and on z-scores."""
    coordinates = Coordinates(model, trainable_indices)
    basis, l1_indices = coordinates.basis, coordinates.l1_indices
    z_score_basis = coordinates.transform @ basis
    l2_hessian = basis.T @ (model.l2_coefficients[:, None] * basis)
    spread = 1.0 if model.is_classification else float(model.training_data.standard_deviations[-1]) or 1.0
    parameters, loss = start, float(model.compute_loss(start))
    for _ in range(MAX_ITERATIONS):
        gradient, hessian = yield from compute_derivatives(model, coordinates.transform @ parameters)
        problem = PiecewiseProblem(
            hessian=z_score_basis.T @ hessian @ z_score_basis + l2_hessian,
            gradient=gradient @ z_score_basis + (model.l2_coefficients * parameters) @ basis,
            rows=np.empty((0, len(trainable_indices))),
            indices=l1_indices,
            targets=-(parameters[trainable_indices] / coordinates.scales)[l1_indices],
            bounds=coordinates.l1_bounds,
            smoothings=np.zeros(len(l1_indices)),
        )
        x_step = yield from solve_piecewise_problem(problem, loss or 1.0, ZERO_TOLERANCE * spread)
        if x_step is None:
            return None
        step = basis @ x_step
        if model.loss.output_count > 1:  # a shift of every bias changes nothing, and a descent makes none
            biases = list(model.parameter_groups.biases)
            step[biases] -= step[biases].mean()
        if x_step @ problem.hessian @ x_step > MIN_DECREMENT * loss:
            new_parameters, new_loss = _search_line(model, parameters, step, loss)
            if new_loss < loss:
                parameters, loss = new_parameters, new_loss
                continue
        return coordinates.create_optimum(coordinates.snap_to_zero(parameters + step, spread), hessian, hessian)
    return None


def _search_line(model: DataModel, parameters: Array, step: Array, loss: float) -> tuple[Array, float]:
    """Halve `step` until it lowers `loss`; return `parameters` if no length does."""
    for halvings in range(MAX_HALVINGS):
        candidate = parameters + step / 2**halvings
        if (new_loss := float(model.compute_loss(candidate))) < loss:
            return candidate, new_loss
    return parameters, loss
