"""The forward and backward pass of a network over a fixed number of rows, in reused arrays."""

from itertools import accumulate, pairwise

import numpy as np

from gdtui.engine.vectors import Array
from gdtui.models.network.activations import Activation
from gdtui.models.network.architecture import Architecture


class Propagation:
    """Every array has a column for each row. Inputs end in a row of ones, which the biases multiply.

    A small network's step is bound by the number of numpy calls, so all views are made once.
    """

    def __init__(self, architecture: Architecture, activation: Activation, row_count: int) -> None:
        self._activation = activation
        self.parameters, self._gradient = np.zeros((2, architecture.parameter_count))
        self._layers, self._layer_gradients = map(architecture.split_layers, (self.parameters, self._gradient))
        bounds = list(pairwise(accumulate((size + 1 for size in architecture.sizes[1:-1]), initial=0)))
        height = bounds[-1][1] if bounds else 0
        self._all_activations, self._all_derivatives, all_errors = np.ones((3, height, row_count))
        # For each hidden layer:
        self.activations = [self._all_activations[start : end - 1] for start, end in bounds]
        self.derivatives = [self._all_derivatives[start : end - 1] for start, end in bounds]  # of the activation
        self.errors = [all_errors[start : end - 1] for start, end in bounds]  # the row loss's derivative in z
        self._outputs = np.zeros((architecture.sizes[-1], row_count))

        next_inputs = [self._all_activations[start:end] for start, end in bounds]
        self._forward_steps = list(zip(self._layers, self.activations, next_inputs, strict=False))
        self._backward_steps = list(
            zip(
                self._layer_gradients[1:],
                [inputs.T for inputs in next_inputs],
                [layer.T for layer in self._layers[1:]],
                [all_errors[start:end] for start, end in bounds],
                self.errors,
                self.derivatives,
                strict=True,
            )
        )[::-1]

    def run_forward(self, inputs: Array) -> Array:
        """Return the outputs under `parameters`."""
        apply_activation = self._activation.apply_in_place
        for layer, activations, next_inputs in self._forward_steps:
            layer.dot(inputs, activations)
            apply_activation(activations)
            inputs = next_inputs
        return self._layers[-1].dot(inputs, self._outputs)

    def run_backward(self, inputs: Array, errors: Array) -> Array:
        """Return the sum of the rows' gradients for the outputs' `errors`. The next call overwrites it."""
        self._activation.compute_derivatives(self._all_activations, self._all_derivatives)
        for gradient, layer_inputs, transposed_layer, input_errors, unit_errors, derivatives in self._backward_steps:
            errors.dot(layer_inputs, gradient)
            transposed_layer.dot(errors, input_errors)
            unit_errors *= derivatives
            errors = unit_errors
        errors.dot(inputs.T, self._layer_gradients[0])
        return self._gradient
