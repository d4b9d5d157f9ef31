"""The Euler–Lagrange operator of an area density, applied to a network.

With n = (−p, 1) and A = √(nᵀ F n), the flux is A_p = −(F n)/A and A_pp = (F − A_p A_pᵀ)/A, where F
is cut down to the coordinates. So A_pp : ∇²u needs no Hessian, and one channel carries it through
the layers. The code runs on NumPy arrays and on torch tensors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import sympy

from stages.numerics.compiled import compile_formulas
from stages.pinn.activations import Values
from stages.pinn.network import Forward
from stages.pinn.surface.inputs import Inputs
from stages.problem.surfaces import SurfaceProblem

Compiler = Callable[[Sequence[sympy.Symbol], Any], Callable[[Values], Values]]


@dataclass(frozen=True)
class Contact:
    """The area density at m points of a graph.

    `area` (m, 1) is A and `flux` (d, m, 1) is A_p. `diagonal` (d, m, 1) is F's, and `raised` takes
    vectors (d, m, w) to F times them. `forcing` (m, 1) is the equation without its ∇²u.
    """

    area: Values
    flux: Values
    diagonal: Values
    raised: Callable[[Values], Values]
    forcing: Values

    def form(self, vectors: Values) -> Values:
        """vᵀ (A A_pp) v, from (d, m, w) to (m, w)."""
        return (vectors * self.raised(vectors)).sum(0) - (vectors * self.flux).sum(0) ** 2

    def upright(self, normals: Values) -> Values:
        """The area (m, 1) of a vertical wall with these normals, for each unit of its height."""
        return (normals * self.raised(normals)).sum(0) ** 0.5


class Equation:
    """`library` is numpy or torch, and `compiler` makes functions of its arrays from formulas.

    Values (m, len(unknowns)) of symbols left in the problem are passed to the methods as `extra`.
    """

    def __init__(
        self,
        problem: SurfaceProblem,
        library: ModuleType = np,
        compiler: Compiler = compile_formulas,
        unknowns: Sequence[sympy.Symbol] = (),
    ) -> None:
        density = problem.density
        symbols = (*density.coordinates, density.height, *density.slopes, *unknowns)
        form = density.form
        self._library, self._size = library, form.rows
        self._euclidean, self._diagonal = form == sympy.eye(form.rows), form.is_diagonal()
        self._form = compiler(symbols, list(form.diagonal() if self._diagonal else form))
        self._forcing = compiler(symbols, [density.lower_order - problem.source * density.volume])

    def contact(
        self, points: Values, height: Values, slopes: Values, extra: Values = None
    ) -> Contact:
        """At points (m, d) where the graph has this height (m, 1) and these slopes (d, m, 1)."""
        columns = [points, height, slopes[..., 0].T, *([] if extra is None else [extra])]
        arguments = self._library.concatenate(columns, axis=1)
        forcing = self._forcing(arguments)
        if self._euclidean:
            area = (1 + (slopes * slopes).sum(0)) ** 0.5
            return Contact(area, slopes / area, 1.0, lambda vectors: vectors, forcing)
        entries = self._form(arguments).T[..., None]
        if self._diagonal:
            diagonal, mixed = entries[:-1], 0.0

            def raised(vectors: Values) -> Values:
                return diagonal * vectors
        else:
            matrix = entries.reshape(self._size, self._size, len(points), 1)
            diagonal, mixed = entries[:: self._size + 1][:-1], matrix[:-1, -1]

            def raised(vectors: Values) -> Values:
                return self._library.einsum("ijm,jmw->imw", matrix[:-1, :-1, :, 0], vectors)

        tilt = raised(slopes) - mixed
        area = (entries[-1] + (slopes * (tilt - mixed)).sum(0)) ** 0.5
        return Contact(area, tilt / area, diagonal, raised, forcing)

    def residual(self, contact: Contact, forward: Forward, inputs: Inputs, scale: float) -> Values:
        """The area's first variation (m,), for a graph that is `scale` times the network's output.

        In Euclidean space it is −div(∇u / √(1 + |∇u|²)) − f.
        """
        second = forward.second(contact.form, self._of_inputs(contact, inputs))
        return (contact.forcing - scale * second / contact.area)[:, 0]

    def _of_inputs(self, contact: Contact, inputs: Inputs) -> Values:
        if inputs.bend is None:
            return None
        along_axes = contact.diagonal - contact.flux**2
        if inputs.radial is None:
            curved = inputs.bend * along_axes[..., 0].T
        else:
            curved = inputs.bend * contact.form(inputs.radial) + inputs.spread * along_axes.sum(0)
        return self._library.concatenate([self._library.zeros_like(inputs.points), curved], axis=1)
