"""The activation functions of hidden units. A subclass of `Activation` registers itself."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from gdtui.engine.vectors import Array

ACTIVATIONS: dict[str, Activation] = {}
ZERO, ONE, MINUS_TWO = map(np.array, (0.0, 1.0, -2.0))  # numpy converts a Python float at every call
# 1 − 2 / (exp(2z) + 1) takes half the time of np.tanh. Its error of 3e-16 is absolute, so tiny values avoid it.
MIN_EXPONENTIAL_TANH_SIZE, MIN_EXPONENTIAL_TANH_VALUE = 400, 1e-4


class Activation(ABC):
    name: ClassVar[str]  # for --activation
    summary: ClassVar[str]
    derivative_text: ClassVar[str]  # in terms of the unit's value a
    output_range: ClassVar[tuple[float, float] | None] = None  # if it is bounded on both sides, and so can saturate
    default_init: ClassVar[str] = "xavier"

    def __init_subclass__(cls) -> None:
        ACTIVATIONS[cls.name] = cls()

    @abstractmethod
    def apply_in_place(self, values: Array) -> None:
        """Replace each of `values` with its activation."""

    @abstractmethod
    def compute_derivatives(self, activations: Array, out: Array) -> None:
        """Write to `out` the derivative at the input that gave each of `activations`."""


class Tanh(Activation):
    name = "tanh"
    summary = "an S from −1 to 1"
    derivative_text = "1 − a²"
    output_range = (-1.0, 1.0)

    def apply_in_place(self, values: Array) -> None:
        if values.size < MIN_EXPONENTIAL_TANH_SIZE or abs(values.item(0)) < MIN_EXPONENTIAL_TANH_VALUE:
            np.tanh(values, values)
            return
        values += values
        np.exp(values, values)
        values += ONE
        np.divide(MINUS_TWO, values, values)
        values += ONE

    def compute_derivatives(self, activations: Array, out: Array) -> None:
        np.square(activations, out)
        np.subtract(ONE, out, out)


class ReLU(Activation):
    name = "relu"
    summary = "0 below zero, and unchanged above"
    derivative_text = "1 if a > 0, else 0"
    default_init = "he"

    def apply_in_place(self, values: Array) -> None:
        np.maximum(values, ZERO, out=values)

    def compute_derivatives(self, activations: Array, out: Array) -> None:
        np.sign(activations, out)


class Sigmoid(Activation):
    name = "sigmoid"
    summary = "an S from 0 to 1"
    derivative_text = "a × (1 − a)"
    output_range = (0.0, 1.0)

    def apply_in_place(self, values: Array) -> None:
        np.negative(values, values)
        np.exp(values, values)
        values += ONE
        np.reciprocal(values, values)

    def compute_derivatives(self, activations: Array, out: Array) -> None:
        np.subtract(ONE, activations, out)
        out *= activations


class Identity(Activation):
    name = "linear"
    summary = "no bend, so the whole network is linear"
    derivative_text = "1"

    def apply_in_place(self, values: Array) -> None:
        pass

    def compute_derivatives(self, activations: Array, out: Array) -> None:
        out.fill(1.0)
