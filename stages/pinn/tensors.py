"""Where networks train, and the user's formulas on torch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy
import torch
from torch import Tensor

from stages.numerics.compiled import interpreter, numpy_operation
from stages.numerics.program import Program, flatten
from stages.problem.arrays import Array
from stages.problem.errors import InputError
from stages.problem.training import Device

# Below this many floating-point operations a step, launching kernels costs a GPU more than it
# saves: a step is some hundreds of launches of 10 µs, in which time one core does about 10⁸.
_WORK_WORTH_A_GPU = 1e9
# On this few points the cost is all in the calls, and NumPy's are three times cheaper than torch's.
_SMALL = 2000
# NumPy's names that mean something else in torch, or nothing.
_TORCH_NAMES = {"power": "pow", "equal": "eq"}


def choose_device(requested: Device, work: float) -> torch.device:
    """`work` is the rough number of floating-point operations in one training step."""
    if requested == "cpu" or (requested == "auto" and work < _WORK_WORTH_A_GPU):
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if requested == "cuda":
        raise InputError("--device", "cuda was asked for, but torch finds no CUDA device")
    return torch.device("cpu")


def to_tensor(values: Any, device: torch.device) -> Tensor:
    return torch.from_numpy(np.array(values, dtype=np.float64)).to(device)


def to_array(values: Tensor) -> Array:
    return values.detach().cpu().numpy()


def compile_tensors(
    symbols: Sequence[sympy.Symbol], formulas: Any, device: torch.device
) -> Callable[[Tensor], Tensor]:
    """Formulas of shape S as a differentiable map from (…, len(symbols)) to (…, *S)."""
    table = np.array(formulas, dtype=object)
    program = flatten(symbols, [sympy.sympify(entry, strict=True) for entry in table.flat])
    run = tensor_function(program, device)
    return lambda points: run(points).reshape(points.shape[:-1] + table.shape)


def tensor_function(program: Program, device: torch.device) -> Callable[[Tensor], Tensor]:
    """The program as a differentiable map from (…, inputs) to (…, outputs)."""
    run = interpreter(
        program,
        lambda name: getattr(torch, _TORCH_NAMES.get(name, name)),
        lambda value: to_tensor(value, device),
    )
    run_small = interpreter(program, numpy_operation, np.float64)

    def evaluate(points: Tensor) -> Tensor:
        if points.is_cpu and not points.requires_grad and points[..., 0].numel() < _SMALL:
            result = np.empty((*points.shape[:-1], len(program.outputs)))
            with np.errstate(all="ignore"):
                for column, value in enumerate(run_small(*np.moveaxis(points.numpy(), -1, 0))):
                    result[..., column] = value
            return torch.from_numpy(result)
        columns = points.unbind(-1)
        return torch.stack(torch.broadcast_tensors(columns[0], *run(*columns))[1:], dim=-1)

    return evaluate
