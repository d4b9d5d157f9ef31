"""A minimal surface problem: a domain, boundary data and an area density."""

from dataclasses import dataclass
from typing import Literal

import sympy

from stages.problem.continuation import continued
from stages.problem.density import AreaDensity
from stages.problem.domains import Domain, Face


@dataclass(frozen=True)
class Piece:
    """Data on the part of the boundary where all of `faces` meet, which the user calls `key`."""

    key: str
    faces: tuple[Face, ...]
    formula: sympy.Expr


@dataclass(frozen=True)
class Boundary:
    """The heights on the boundary: on its faces, or on the edges of a box (a wire frame).

    `default` holds wherever no piece does.
    """

    pieces: tuple[Piece, ...]
    default: sympy.Expr | None
    on: Literal["faces", "edges"] = "faces"

    @property
    def everywhere(self) -> sympy.Expr | None:
        """The one formula g, if the data was given as one."""
        return None if self.pieces else self.formula_on(())

    def written_on(self, faces: tuple[Face, ...]) -> sympy.Expr | None:
        """The data where `faces` meet: that of the smallest piece which covers the place."""
        covering = [piece for piece in self.pieces if set(piece.faces) <= set(faces)]
        smallest = max(covering, key=lambda piece: len(piece.faces), default=None)
        return smallest.formula if smallest else self.default

    def formula_on(self, faces: tuple[Face, ...]) -> sympy.Expr | None:
        """`written_on`, `continued` to its limits: for evaluating, not for showing or storing."""
        formula = self.written_on(faces)
        return None if formula is None else continued(formula)


@dataclass(frozen=True)
class SurfaceProblem:
    """What a solver may know. An exact solution and the probes are deliberately not here."""

    domain: Domain
    boundary: Boundary
    density: AreaDensity
    source: sympy.Expr  # f(x)

    @property
    def coordinates(self) -> tuple[sympy.Symbol, ...]:
        return self.density.coordinates

    @property
    def dimension(self) -> int:
        return self.domain.dimension

    @property
    def data_codimension(self) -> int:
        """How many faces meet in each cell that has data."""
        return 1 if self.boundary.on == "faces" else max(self.dimension - 1, 1)
