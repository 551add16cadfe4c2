"""Initial parameters, for a user who gave none or asked for random ones."""

import numpy as np

from gdtui.engine.objective import Objective
from gdtui.engine.vectors import Parameters, to_parameters

CANDIDATE_STARTS = ((2.0, 1.0), (1.5, -1.5), (0.5, 0.25), (-2.0, -1.0), (-0.5, 0.5), (10.0, 5.0), (-10.0, 5.0))
MAX_RANDOM_ATTEMPTS = 100


def choose_default_start(objective: Objective) -> Parameters:
    """Return the first candidate with a nonzero gradient, or else the first at which `objective` is defined."""
    candidates = [to_parameters(np.resize(values, len(objective.parameter_names))) for values in CANDIDATE_STARTS]
    defined = [candidate for candidate in candidates if objective.is_defined(candidate)]
    nonstationary = [candidate for candidate in defined if any(objective.compute_batch_gradient(candidate))]
    return (nonstationary or defined or candidates)[0]


def choose_random_start(objective: Objective, seed: int | None) -> Parameters:
    """Return parameters in the original units: around the optimum if it is known, or else within ±2."""
    rng, optimum, standardizer = np.random.default_rng(seed), objective.optimum, objective.standardizer
    for _ in range(MAX_RANDOM_ATTEMPTS):
        parameters = rng.uniform(-2, 2, len(objective.parameter_names))
        if optimum:
            scales = [abs(value) * 0.75 or 2.0 for value in optimum.minimizer]
            parameters = optimum.minimizer + parameters * scales
        start = tuple(float(f"{value:.4g}") for value in standardizer.to_original_scale(parameters))
        if objective.is_defined(to_parameters(standardizer.to_standardized_scale(start))):
            break
    return start
