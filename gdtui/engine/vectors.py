"""Type aliases and helpers for parameter vectors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Parameters = tuple[float, ...]  # one value for each of an objective's parameter names
type Batch = Any  # an objective's own representation of a mini-batch


def to_parameters(values: ArrayLike) -> Parameters:
    return tuple(np.asarray(values, np.float64).tolist())


def vary_parameters(parameters: Parameters, values_by_index: Mapping[int, ArrayLike]) -> Array:
    """Return copies of `parameters` in which each index of `values_by_index` takes those values, broadcast."""
    points = np.empty((*np.broadcast(0, *values_by_index.values()).shape, len(parameters)))
    points[...] = parameters
    for index, values in values_by_index.items():
        points[..., index] = values
    return points


def compute_norms(vectors: ArrayLike) -> Array:
    """Return Euclidean norms along the last axis, with no intermediate overflow or underflow."""
    return np.asarray(np.hypot.reduce(np.abs(np.asarray(vectors)), axis=-1))


def get_search_radii(start: Parameters) -> Parameters:
    """Return the distance from 0, for each parameter, within which a nonconvex loss is searched and drawn."""
    return tuple(max(2.0, 1.3 * abs(value)) for value in start)
