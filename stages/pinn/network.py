"""A multilayer perceptron, with the derivatives of its output pushed forward through the layers.

All weights live in one flat vector. A layer is an (outputs, inputs + 1) matrix, biases last.
The code runs on torch tensors in training, and on NumPy arrays for a saved network.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from stages.pinn.activations import ACTIVATIONS, Values
from stages.problem.arrays import Array
from stages.problem.training import Activation


def glorot(sizes: Sequence[int], generator: np.random.Generator) -> Array:
    """Glorot-uniform weights and zero biases. `sizes` is (inputs, hidden widths…, outputs)."""
    parameters = np.zeros(parameter_count(sizes))
    for layer, (inputs, outputs) in zip(layers(sizes, parameters), pairwise(sizes)):
        limit = math.sqrt(6 / (inputs + outputs))
        layer[:, :-1] = generator.uniform(-limit, limit, (outputs, inputs))
    return parameters


def parameter_count(sizes: Sequence[int]) -> int:
    return sum(outputs * (inputs + 1) for inputs, outputs in pairwise(sizes))


def layers(sizes: Sequence[int], parameters: Values) -> list[Values]:
    """A view of each layer's matrix. Entries after the last layer are ignored."""
    matrices, start = [], 0
    for inputs, outputs in pairwise(sizes):
        end = start + outputs * (inputs + 1)
        matrices.append(parameters[start:end].reshape(outputs, inputs + 1))
        start = end
    return matrices


class Forward:
    """One pass of m points through the layers.

    `inputs` is (m, k). `tangents` (d, m, k), if given, holds their derivatives along d directions.
    Then `value` is (m, outputs) and `gradient` is (d, m, outputs).
    """

    def __init__(
        self, matrices: Sequence[Values], activation: Activation, inputs: Values, tangents: Values
    ) -> None:
        self.matrices = matrices
        # For each layer, what went into its matrix and what came out, channel by channel.
        self.channels: list[list[tuple[Values, Values]]] = [[] for _ in matrices]
        self._hidden: list[tuple[Values, Values, Values]] = []
        self.value, self.gradient = inputs, tangents
        for index in range(len(matrices)):
            self.value = self._through(index, self.value, biased=True)
            if tangents is not None:
                self.gradient = self._through(index, self.gradient)
            if index < len(matrices) - 1:
                self._activate(activation)

    def second(self, form: Callable[[Values], Values], of_inputs: Values = None) -> Values:
        """A : ∇²(output), of shape (m, outputs), at a cost linear in d.

        `form` takes gradients (d, m, width) to ∇ᵀ A ∇ (m, width); A may differ from point to point
        and depend on `value` and `gradient`. `of_inputs` (m, k) is A : ∇²(inputs), if not zero.
        """
        channel = None if of_inputs is None else self._through(0, of_inputs)
        for index, (slope, bend, gradient) in enumerate(self._hidden, 1):
            curved = bend * form(gradient)
            channel = self._through(index, curved if channel is None else curved + slope * channel)
        return channel

    def _through(self, index: int, channel: Values, biased: bool = False) -> Values:
        matrix = self.matrices[index]
        result = channel @ matrix[:, :-1].T
        if biased:
            result = result + matrix[:, -1]
        self.channels[index].append((channel, result))
        return result

    def _activate(self, activation: Activation) -> None:
        derivatives = ACTIVATIONS[activation](self.value)
        self.value = next(derivatives)
        if self.gradient is not None:
            slope, bend = derivatives
            self._hidden.append((slope, bend, self.gradient))
            self.gradient = slope * self.gradient
