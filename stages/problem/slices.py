"""How a region of three or more dimensions is cut up to be seen."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Slices:
    """Coordinates are given by their index; None means "choose to suit the region".

    A volume spans `axes`. From four dimensions up there is one for each of `values` of the
    coordinate `along` (or for `count` even steps), with the others at `fixed` or in the middle.
    Each of `planes` fixes (axis, value) pairs and leaves a 2D section.
    """

    axes: tuple[int, ...]
    along: int | None = None
    count: int = 21
    values: tuple[float, ...] | None = None
    fixed: tuple[tuple[int, float], ...] = ()
    resolution: int | None = None
    planes: tuple[tuple[tuple[int, float], ...], ...] | None = None
