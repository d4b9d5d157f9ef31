"""One problem solved on finer and finer grids, until its error estimate meets the tolerance."""

import math
from dataclasses import dataclass

import numpy as np

from stages.baseline.surface import estimates
from stages.baseline.surface.basis import Axes, contract
from stages.baseline.surface.chart import pull_back, smallest_chart
from stages.baseline.surface.data import (
    faces,
    source_values,
    transfer,
    wall_heights,
    with_walls,
)
from stages.baseline.surface.detachment import Gap, has_persisted, measure_gap, wall_shapes
from stages.baseline.surface.energy import Energy
from stages.baseline.surface.grids import first_grid, halve, next_grid
from stages.baseline.surface.newton import Goal, Minimum, minimize
from stages.baseline.surface.results import Level, SplineSurface, Status, Stop
from stages.baseline.surface.wires import follow_wires
from stages.numerics.walls import Walls
from stages.problem.surfaces import SurfaceProblem

# What float64 resolves, as a share of the numbers that enter: heights, and coordinates.
_ROUNDING = 8 * np.finfo(float).eps
# Rounding in the linear algebra stops the convergence near this share of the range.
_BEST_ACCURACY = 1e-13
# A grid costs about this many times the one before; it is begun only if that fits the budget.
_WORK_GROWTH = 5
# An iterate whose Newton step is still this share of its range says nothing.
_MEANINGLESS_STEP = 0.01
# A gap at a wall is followed up unless its mean is below this share of the error wanted.
_NEGLIGIBLE_GAP = 0.01
# Refining ends when a surface's error is within this factor of what it inherits from its walls.
_INHERITED_MARGIN = 1.2
# A wire frame is followed this closely, as a share of the range: five times closer than the
# tolerance, since an RMS over the domain hardly sees the wires, but no closer than can be seen.
_WIRE_SHARE, _CLOSEST_WIRE = 0.2, 1e-3


@dataclass(frozen=True)
class Request:
    """`inherited` is the RMS error of the walls' heights, where they are solutions themselves."""

    tolerance: float
    work: float
    wire_frame: bool
    inherited: float


class Refinement:
    def __init__(self, problem: SurfaceProblem, walls: Walls, request: Request) -> None:
        self.problem, self.walls, self.request = problem, walls, request
        self.pullback = pull_back(problem, smallest_chart(problem, walls))
        self.shapes = wall_shapes(problem)
        self.axes = first_grid(self.pullback.chart, self.pullback.depends_on_height)
        nodes = [axis.rule[0] for axis in self.axes]
        samples = [wall_heights(self.pullback, walls, face, nodes) for face in faces(self.axes)]
        heights = np.concatenate(samples, axis=None)
        self.offset, self.range = float(np.median(heights)), float(np.ptp(heights))
        self.coefficients = np.zeros([axis.size for axis in self.axes])
        self.levels: list[Level] = []
        self.gaps: list[Gap] = []
        self.work = 0.0
        self.remainder = np.inf

    def run(self) -> SplineSurface:
        axes: Axes | None = self.axes
        while axes is not None:
            minimum = self._solve_on(self._following_wires(axes))
            if minimum.ran_away or not np.isfinite(minimum.area + minimum.remainder):
                return self._without_minimum(minimum)
            gaps = self._measure_gaps()
            detached = [gap for gap in gaps if has_persisted(gap, self.gaps)]
            if detached and len(self.levels) >= estimates.FEWEST_LEVELS:
                return self._detached(max(detached, key=lambda gap: gap.largest))
            self.gaps += gaps
            suspect = [gap.face for gap in gaps if gap.mean > _NEGLIGIBLE_GAP * self.target]
            if self._is_accurate() and not suspect:
                return self._delivered("stall")
            affordable = self.work + _WORK_GROWTH * minimum.work <= self.request.work
            axes = next_grid(self.axes, self.coefficients, suspect) if affordable else None
        if self.remainder > _MEANINGLESS_STEP * self.range or not np.isfinite(self.error):
            return self._without_minimum(minimum)
        return self._delivered("budget")

    def _following_wires(self, axes: Axes) -> Axes:
        if not self.request.wire_frame:
            return axes
        allowed = max(_WIRE_SHARE * self.target, _CLOSEST_WIRE * self.range, self.noise)
        return follow_wires(self.pullback, self.walls, axes, allowed)

    def _minimize(self, axes: Axes) -> tuple[Energy, Minimum]:
        """The minimum on the grid, or on one whose overstrained cells have been split."""
        coarse, coefficients = self.axes, self.coefficients
        while True:
            energy = Energy(self.pullback, axes, self.offset, source_values(self.pullback, axes))
            start = transfer(coarse, coefficients, axes)
            start = with_walls(self.pullback, self.walls, axes, self.offset, start)
            goal = Goal(max(self.target, self.noise), self.request.work - self.work)
            minimum = minimize(energy, start, goal)
            self.work += minimum.work
            finer = halve(axes, minimum.strained)
            if finer is None or self.work >= self.request.work:
                return energy, minimum
            coarse, coefficients, axes = axes, minimum.coefficients, finer

    def _solve_on(self, grid: Axes) -> Minimum:
        energy, minimum = self._minimize(grid)
        axes = energy.axes
        values = energy.values(minimum.coefficients)
        coarse = [old.basis(new.rule[0]) for old, new in zip(self.axes, axes)]
        change = energy.rms(values - contract(coarse, self.coefficients)) if self.levels else None
        self.levels.append(
            Level(
                cells=tuple(axis.cells for axis in axes),
                unknowns=math.prod(axis.free.stop - axis.free.start for axis in axes),
                newton_steps=minimum.steps,
                area=minimum.area * self.pullback.chart.copies,
                change=change,
            )
        )
        self.axes, self.coefficients, self.remainder = axes, minimum.coefficients, minimum.remainder
        self.range = float(np.ptp(values))
        return minimum

    @property
    def target(self) -> float:
        """The RMS error wanted. Heights that differ only by rounding count as constant."""
        domain = self.problem.domain
        level = _ROUNDING * max(abs(self.offset), (domain.upper - domain.lower).min())
        return level if self.range <= level else self.request.tolerance * self.range

    @property
    def noise(self) -> float:
        """The RMS error below which refining is of no use."""
        domain = self.problem.domain
        distance = (np.abs(domain.lower) / (domain.upper - domain.lower)).max()
        return _BEST_ACCURACY * self.range + _ROUNDING * (abs(self.offset) + distance * self.range)

    @property
    def error(self) -> float:
        own = estimates.height_error(self.levels) + self.remainder
        return math.hypot(own, self.request.inherited, self.noise / 8)

    def _is_accurate(self) -> bool:
        """Whether u meets the tolerance, or all that the data allows, and the area is as good."""
        wanted = max(self.target, self.noise, _INHERITED_MARGIN * self.request.inherited)
        share = wanted / max(self.range, wanted)
        area_error = estimates.area_error(self.levels) / self.levels[-1].area
        return self.error <= wanted and area_error <= share

    def _measure_gaps(self) -> list[Gap]:
        """The gaps that exceed the tolerance."""
        heights = self.coefficients + self.offset
        gaps = (
            measure_gap(
                self.pullback, self.axes, heights, face, self.shapes[face], len(self.levels)
            )
            for face in faces(self.axes)
            if face in self.shapes
        )
        return [gap for gap in gaps if gap.largest > max(self.target, self.noise)]

    def _delivered(self, short: Stop) -> SplineSurface:
        error, target = self.error, self.target
        if error <= target:
            return self._result("ok", "tolerance", f"The estimated RMS error is {error:.1e}.")
        cause = {
            "budget": "a finer grid would exceed the budget",
            "stall": "the heights on the boundary are known no better",
        }[short]
        reason = f"The estimated RMS error is {error:.1e}, not {target:.1e}: {cause}."
        return self._result("tolerance_not_met", short, reason)

    def _detached(self, gap: Gap) -> SplineSurface:
        place = ", ".join(
            f"{x} = {value:.4g}" for x, value in zip(self.problem.coordinates, gap.place)
        )
        reason = (
            f"No graph attains the boundary data: near {place} the surface turns vertical and "
            f"leaves the data, by about {gap.largest:.2g}."
        )
        return self._result("no_solution", "stall", reason)

    def _without_minimum(self, minimum: Minimum) -> SplineSurface:
        if minimum.ran_away and not self.pullback.depends_on_height:
            reason = "No surface carries this source: the heights grow without bound."
            return self._result("no_solution", "stall", reason)
        reason = "Newton's method found no surface of least area."
        if not np.isfinite(minimum.area):
            reason = "The data, or the metric between the boundary's heights, is not finite."
        return self._result("failed", "stall", reason)

    def _result(self, status: Status, stop: Stop, reason: str) -> SplineSurface:
        domain, found = self.problem.domain, status in ("ok", "tolerance_not_met")
        area = self.levels[-1].area
        # Moving the boundary by δ changes the area by at most δ for each unit of boundary.
        inherited = self.request.inherited * sum(map(domain.face_area, domain.faces))
        area_error = estimates.area_error(self.levels) + inherited + _BEST_ACCURACY * area
        return SplineSurface(
            chart=self.pullback.chart,
            degree=self.axes[0].degree,
            knots=tuple(axis.knots for axis in self.axes),
            coefficients=self.coefficients[np.ix_(*(a.wrapped for a in self.axes))] + self.offset,
            status=status,
            stop=stop,
            reason=reason,
            error_estimate=self.error if found else None,
            area=area if found else None,
            area_error=area_error if found else None,
            levels=tuple(self.levels),
        )
