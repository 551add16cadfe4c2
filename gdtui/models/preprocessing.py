"""Polynomial features, the hold-out split, and summary statistics of the training data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, groupby

import numpy as np
from numpy.typing import NDArray

from gdtui.engine.vectors import Array, Indices
from gdtui.errors import UserError

MAX_WEIGHT_COUNT = 200
MAX_MATRIX_ELEMENTS = 60_000_000
BLOCK_ELEMENTS = 300_000  # a block of rows this large stays in the processor's cache
SPLIT_NAMES = ("random", "last", "sklearn")
MAX_SKLEARN_SEED = 2**32 - 1


def validate_feature_count(input_count: int, degree: int, row_count: int = 0) -> None:
    weight_count = math.comb(input_count + degree, degree) - 1
    setting = "degree" if degree > 1 else "x"
    if weight_count > MAX_WEIGHT_COUNT:
        raise UserError(
            f"degree {degree} on {input_count:,} inputs gives {weight_count:,} weights; "
            f"the maximum is {MAX_WEIGHT_COUNT}",
            setting=setting,
        )
    if degree > 1 and weight_count * row_count > MAX_MATRIX_ELEMENTS:
        raise UserError(
            f"degree {degree} gives {weight_count} features on {row_count:,} rows; "
            f"the maximum is {MAX_MATRIX_ELEMENTS:,} values",
            setting=setting,
        )


def _list_monomials(input_count: int, degree: int) -> list[tuple[int, ...]]:
    """Return the indices of the inputs that each feature multiplies, in scikit-learn's order."""
    inputs = range(input_count)
    return [monomial for order in range(1, degree + 1) for monomial in combinations_with_replacement(inputs, order)]


def get_feature_names(input_names: Sequence[str], degree: int) -> tuple[str, ...]:
    def format_power(index: int, exponent: int) -> str:
        return input_names[index] + (f"^{exponent}" if exponent > 1 else "")

    return tuple(
        " ".join(format_power(index, len(list(repeats))) for index, repeats in groupby(monomial))
        for monomial in _list_monomials(len(input_names), degree)
    )


@np.errstate(all="ignore")
def expand_features(inputs: Array, degree: int) -> Array:
    """Return all powers and products of `inputs` up to `degree`. Each input and each feature is a row."""
    if degree == 1:
        return inputs
    monomials = _list_monomials(len(inputs), degree)
    features = np.empty((len(monomials), *inputs.shape[1:]))
    for index, monomial in enumerate(monomials):
        prefix = monomial[:-1]
        features[index] = inputs[monomial[-1]] * (features[monomials.index(prefix)] if prefix else 1)
    return features


def select_holdout_rows(row_count: int, fraction: float, seed: int, split: str = "random") -> NDArray[np.bool]:
    """Return a mask of `fraction` of the rows, and at least one. `split` is one of SPLIT_NAMES."""
    if split == "sklearn" and seed > MAX_SKLEARN_SEED:
        raise UserError(f"--split sklearn needs a seed up to {MAX_SKLEARN_SEED}, not {seed}", setting="seed")
    holdout_count = max(1, (math.ceil if split == "sklearn" else round)(fraction * row_count))
    if row_count - holdout_count < 2:
        message = f"holding out {holdout_count:,} of {row_count:,} rows leaves too few to fit: 2 are required"
        raise UserError(message, setting="holdout")
    if split == "last":
        return np.arange(row_count) >= row_count - holdout_count
    if split == "sklearn":  # the test rows of train_test_split(test_size=fraction, random_state=seed)
        return np.isin(np.arange(row_count), np.random.RandomState(seed).permutation(row_count)[:holdout_count])
    return np.random.default_rng([seed, row_count]).permutation(row_count) < holdout_count


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A feature matrix and its targets, with cached statistics."""

    features: Array  # a row for each feature, and a column for each row of the table
    targets: Array

    @property
    def row_count(self) -> int:
        return len(self.targets)

    def sample_rows(self, max_count: int) -> TrainingData:
        """Return a fixed random sample of at most `max_count` rows, in their original order."""
        if self.row_count <= max_count:
            return self
        row_indices: Indices = np.sort(np.random.default_rng(0).choice(self.row_count, max_count, replace=False))
        return TrainingData(self.features[:, row_indices], self.targets[row_indices])

    def get_row_blocks(self) -> list[slice]:
        block_size = max(BLOCK_ELEMENTS // max(len(self.features), 10), 4 * len(self.features))
        return [slice(start, start + block_size) for start in range(0, self.row_count, block_size)]

    @cached_property
    def _moments(self) -> Array:
        return np.array([_compute_moments(values) for values in (*self.features, self.targets)]).T

    @property
    def means(self) -> Array:
        """The mean of each feature, and then of the targets."""
        return np.asarray(self._moments[0])

    @property
    def standard_deviations(self) -> Array:
        """In the order of `means`."""
        return np.asarray(self._moments[1])

    def iterate_z_scores(self) -> Iterator[Array]:
        """Yield the z-scores of the features and the targets, for each block of rows."""
        divisors = np.where(self.standard_deviations, self.standard_deviations, 1)[:, None]
        for block in self.get_row_blocks():
            yield (np.vstack((self.features[:, block], self.targets[block])) - self.means[:, None]) / divisors

    @cached_property
    def correlation_factor(self) -> Array:
        """The triangular QR factor R of the z-scores, where RᵀR is their correlation matrix.

        Forming the correlation matrix itself would lose twice as many digits.
        """
        factor: Array = np.zeros((len(self.means), len(self.means)))
        for z_scores in self.iterate_z_scores():
            factor = np.asarray(np.linalg.qr(np.vstack((factor, z_scores.T)), mode="r"))
        return factor / math.sqrt(self.row_count)


def _compute_moments(values: Array) -> tuple[float, float]:
    """Return the mean and the standard deviation of `values`."""
    value_range = float(values.max() - values.min())
    if not value_range:  # the mean of equal values can round, which would give a nonzero deviation
        return float(values[0]), 0.0
    mean = float(values.mean())
    normalized = (values - mean) / value_range  # before squaring, which could overflow or underflow
    return mean, math.sqrt(float(normalized @ normalized) / len(normalized)) * value_range
