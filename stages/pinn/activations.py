"""Each activation with its first two derivatives, on NumPy arrays and torch tensors alike."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stages.problem.training import Activation

Values = Any
"""A NumPy array or a torch tensor. Saved networks are evaluated without importing torch."""

Derivatives = tuple[Values, Values, Values]


def _apply(function: str, z: Values) -> Values:
    if not isinstance(z, np.ndarray):
        return getattr(z, function)()
    if function == "erf":
        from scipy.special import erf  # Slow to import, and rarely needed.

        return erf(z)
    return getattr(np, function)(z)


def _tanh(z: Values) -> Derivatives:
    value = _apply("tanh", z)
    slope = 1 - value * value
    return value, slope, -2 * value * slope


def _sin(z: Values) -> Derivatives:
    value = _apply("sin", z)
    return value, _apply("cos", z), -value


def _sigmoid(z: Values) -> Derivatives:
    value, slope, bend = _tanh(z / 2)
    return (1 + value) / 2, slope / 4, bend / 8


def _softplus(z: Values) -> Derivatives:
    slope, bend, _ = _sigmoid(z)
    return (z + abs(z)) / 2 + _apply("log1p", _apply("exp", -abs(z))), slope, bend


def _silu(z: Values) -> Derivatives:
    gate, slope, bend = _sigmoid(z)
    return z * gate, gate + z * slope, 2 * slope + z * bend


def _gelu(z: Values) -> Derivatives:
    gate = (1 + _apply("erf", z / math.sqrt(2))) / 2
    density = _apply("exp", -z * z / 2) / math.sqrt(2 * math.pi)
    return z * gate, gate + z * density, (2 - z * z) * density


ACTIVATIONS: dict[Activation, Callable[[Values], Derivatives]] = {
    "tanh": _tanh,
    "sin": _sin,
    "sigmoid": _sigmoid,
    "softplus": _softplus,
    "silu": _silu,
    "gelu": _gelu,
}
