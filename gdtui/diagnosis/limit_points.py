"""Classifies a stationary point by sampling the loss along rays from it."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations

import numpy as np

from gdtui.engine.objective import Objective
from gdtui.engine.quadratic import QuadraticModel
from gdtui.engine.trainer import Trainer
from gdtui.engine.vectors import Array, Parameters, to_parameters

RELATIVE_ROUNDING_ERROR = 64 * np.finfo(float).eps
RADII_PER_DECADE = 8
RELATIVE_RADII = np.logspace(-12, 3, 15 * RADII_PER_DECADE + 1)  # times the point's magnitude
RESOLUTION_RADII = np.logspace(-16, -1, 16)  # likewise
MIN_PLATEAU_RADIUS = 0.01  # likewise; a loss that is constant up to this radius is a plateau
# At a hinge, the loss increases by at least MIN_HINGE_INCREASE within HINGE_PROBE_DISTANCE.
HINGE_PROBE_DISTANCE, MIN_HINGE_INCREASE = 0.01, 1e-12
MAX_NEIGHBOR_LOSS_RATIO = 1e4  # above it, a rounding error that is inferred from neighbors is also measured
MAX_FAN_STEP_US = 2_000  # a costlier objective is sampled only along its eigenvectors


class LimitPointType(Enum):
    """The possible outcomes of a monotone descent."""

    MINIMUM = auto()
    MAXIMUM = auto()
    SADDLE = auto()
    INFLECTION = auto()
    PLATEAU = auto()
    DOMAIN_EDGE = auto()
    ASYMPTOTE = auto()  # the loss approaches its infimum as the parameters tend to infinity
    UNBOUNDED = auto()


class GrowthOrder(Enum):
    """How the loss increases with the distance d from a limit point."""

    SINGULAR = auto()  # with an exponent near 0, as at a pole
    LINEAR = auto()  # as d, like |w|
    QUADRATIC = auto()
    HIGHER = auto()  # like w⁴, or not at all


@dataclass(frozen=True)
class LimitPoint:
    type: LimitPointType
    parameters: Parameters
    loss: float
    growth_order: GrowthOrder = GrowthOrder.QUADRATIC
    loss_tolerance: float = 0.0  # smaller differences of the loss are numerical error
    min_unit_increase: float = 0.0  # the smallest increase of the loss at distance 1; 0 if there is none
    quadratic_model: QuadraticModel | None = None  # if the objective has a `curvature`

    @classmethod
    def from_quadratic(cls, quadratic: QuadraticModel) -> LimitPoint:
        return cls(LimitPointType.MINIMUM, quadratic.minimizer, quadratic.min_loss, quadratic_model=quadratic)


def get_magnitude(point: Array) -> float:
    """Return the infinity norm of `point`, and at least 1."""
    return max(1.0, float(np.abs(point).max()))


def estimate_loss_tolerance(trainer: Trainer, point: Array, loss: float) -> float:
    """Estimate the rounding error of `loss` at `point`. Terms may cancel there, so neighboring losses count too."""
    unit_vectors = np.eye(len(point))[trainer.trainable_indices]
    directions = np.concatenate((unit_vectors, -unit_vectors))
    neighbor_losses = np.abs(trainer.objective.compute_loss(point + directions))
    term_magnitude = min(neighbor_losses[np.isfinite(neighbor_losses)].tolist(), default=0.0)
    max_plausible_magnitude = MAX_NEIGHBOR_LOSS_RATIO * max(1.0, abs(loss))
    if term_magnitude > max_plausible_magnitude:  # the loss may vary on a scale far below 1
        resolution = _measure_loss_resolution(trainer.objective, point, directions)
        term_magnitude = min(term_magnitude, max(max_plausible_magnitude, resolution / np.finfo(float).eps))
    return float(RELATIVE_ROUNDING_ERROR * (abs(loss) + term_magnitude))


@np.errstate(all="ignore")
def _measure_loss_resolution(objective: Objective, point: Array, directions: Array) -> float:
    """Return the largest first change of the loss along `directions`, which bounds its quantization at `point`."""
    offsets = get_magnitude(point) * RESOLUTION_RADII[:, None] * directions[:, None, :]
    changes = np.nan_to_num(np.abs(objective.compute_loss(point + offsets) - objective.compute_loss(point)))
    return float(changes[np.arange(len(directions)), (changes > 0).argmax(axis=1)].max())


@np.errstate(all="ignore")
def classify_stationary_point(trainer: Trainer, parameters: Parameters) -> LimitPoint:
    """Classify `parameters`, at which the gradient gives no descent direction."""
    objective, center = trainer.objective, np.array(parameters)
    loss = float(objective.compute_loss(center))
    tolerance = 10 * estimate_loss_tolerance(trainer, center, loss)
    rays = _create_rays(trainer, parameters)
    magnitude = get_magnitude(center)
    radii = magnitude * RELATIVE_RADII
    increases = objective.compute_loss(center + radii[:, None] * rays[:, None, :]) - loss  # a row for each ray

    # Each ray is classified by its first loss that differs from the center's.
    is_different = ~(np.abs(increases) <= tolerance)
    is_constant = ~is_different.any(axis=1)
    first_indices = is_different.argmax(axis=1)
    first_increases = increases[np.arange(len(rays)), first_indices]
    is_ascending = ~is_constant & (first_increases > 0)
    is_descending = ~is_constant & (first_increases < 0)
    is_local = radii[first_indices] < MIN_PLATEAU_RADIUS * magnitude
    ascends_locally, descends_locally = (is_ascending & is_local).any(), (is_descending & is_local).any()
    is_multivariate = len(rays) > 2

    order = GrowthOrder.HIGHER if is_constant.any() else _estimate_growth_order(increases[is_ascending], tolerance)
    if descends_locally and not ascends_locally:
        point_type = LimitPointType.MAXIMUM
    elif descends_locally or (is_descending.any() and ascends_locally and is_multivariate):
        point_type = LimitPointType.SADDLE if is_multivariate else LimitPointType.INFLECTION
        curvatures = np.abs(trainer.compute_spectrum(parameters).eigenvalues)
        if is_multivariate and curvatures.min() > 1e-6 * curvatures.max():
            order = GrowthOrder.QUADRATIC  # although constant rays separate the ascending from the descending ones
    elif is_descending.any() or is_constant.all():
        point_type = LimitPointType.PLATEAU
    elif (np.isnan(first_increases) & is_local).any():
        point_type = LimitPointType.DOMAIN_EDGE
    elif order is GrowthOrder.SINGULAR:
        point_type = LimitPointType.UNBOUNDED
    else:
        is_one_sided = np.roll(is_constant, len(rays) // 2) & is_ascending  # the opposite ray is constant
        one_sided_rays = zip(rays[is_one_sided], radii[first_indices[is_one_sided]], strict=True)
        is_asymptote = any(_is_underflow(objective, center, ray, radius, tolerance) for ray, radius in one_sided_rays)
        point_type = LimitPointType.ASYMPTOTE if is_asymptote else LimitPointType.MINIMUM

    unit_increases = objective.compute_loss(center + rays) - loss
    min_unit_increase = min(unit_increases[unit_increases > tolerance].tolist(), default=0.0)
    return LimitPoint(point_type, to_parameters(center), loss, order, tolerance, min_unit_increase)


def _create_rays(trainer: Trainer, parameters: Parameters) -> Array:
    """Return the Hessian's eigenvectors and rotations between pairs of them, followed by all their negatives."""
    eigenvectors = trainer.compute_spectrum(parameters).eigenvectors
    if trainer.objective.step_microseconds > MAX_FAN_STEP_US:
        return np.concatenate((eigenvectors, -eigenvectors))
    angles = np.linspace(0, np.pi, 16, endpoint=False)[1:, None]
    sampled_indices = np.unique([0, len(eigenvectors) // 2, len(eigenvectors) - 1])  # a few planes suffice
    rotations = [
        np.cos(angles) * eigenvectors[i] + np.sin(angles) * eigenvectors[j] for i, j in combinations(sampled_indices, 2)
    ]
    directions = np.concatenate((eigenvectors, *rotations))
    return np.concatenate((directions, -directions))


def _estimate_growth_order(increases: Array, tolerance: float) -> GrowthOrder:
    """Fit a power law to each row of `increases`, at the smallest radius where it is well above `tolerance`."""
    exponents = []
    for ray_increases in increases:
        inner_index = int(np.argmax(ray_increases > 100 * tolerance))
        outer_index = min(inner_index + RADII_PER_DECADE, len(ray_increases) - 1)
        exponents.append(np.log10(ray_increases[outer_index] / ray_increases[inner_index]))
    finite_exponents = [exponent for exponent in exponents if np.isfinite(exponent)] or [2.0]
    if max(finite_exponents) < 0.15:
        return GrowthOrder.SINGULAR
    if max(finite_exponents) > 2.5:
        return GrowthOrder.HIGHER
    return GrowthOrder.LINEAR if min(finite_exponents) < 1.5 else GrowthOrder.QUADRATIC


def _is_underflow(objective: Objective, center: Array, ray: Array, radius: float, tolerance: float) -> bool:
    """Return True if the loss along `ray` underflows like exp(−w), and False if it has a hinge like max(0, −w)."""
    loss = objective.compute_loss(center)
    inner_radius, outer_radius = 0.0, radius
    for _ in range(4):  # bracket the radius at which the increase first exceeds `tolerance`
        radii = np.linspace(inner_radius, outer_radius, 101)
        is_increased = objective.compute_loss(center + radii[:, None] * ray) - loss > tolerance
        index = max(1, int(is_increased.argmax()))
        inner_radius, outer_radius = radii[index - 1], radii[index]
    increase = objective.compute_loss(center + (outer_radius + HINGE_PROBE_DISTANCE) * ray) - loss
    return bool(increase < max(MIN_HINGE_INCREASE, 10 * tolerance))
