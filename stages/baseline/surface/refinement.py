"""One problem's solutions on finer and finer grids, and how accurate the latest is."""

import math
from dataclasses import dataclass

import numpy as np

from stages.baseline.surface import estimates, local_errors
from stages.baseline.surface.basis import Axes, contract
from stages.baseline.surface.chart import pull_back, smallest_chart
from stages.baseline.surface.data import Data, faces, transfer
from stages.baseline.surface.detachment import Gap, measure_gap, wall_shapes
from stages.baseline.surface.energy import Energy
from stages.baseline.surface.grids import first_grid, halve, next_grid, rounding
from stages.baseline.surface.hidden import domain_width, resolve
from stages.baseline.surface.newton import Goal, Minimum, minimize
from stages.baseline.surface.patches import find_patches, folded
from stages.baseline.surface.results import Level
from stages.baseline.surface.stability import descend, leads_to_saddle, unstable_mode
from stages.baseline.surface.survey import GREEN, Survey
from stages.baseline.surface.wires import follow_wires
from stages.numerics.walls import Walls
from stages.problem.arrays import Mask
from stages.problem.domains import Face
from stages.problem.surfaces import SurfaceProblem

# A rate of convergence needs two differences, and means little if the first exceeds this share of
# the range.
_RESOLVED = 0.01
# A grid costs about this many times the one before; it is begun only if that fits the budget.
_WORK_GROWTH = 5
# A gap at a wall is followed up unless its mean is below this share of the range. No tolerance
# enters, so that whether a graph exists doesn't depend on how many of its digits are asked for.
_NEGLIGIBLE_GAP = 1e-5
# A feature that the grid can't see must be resolved, whatever its RMS, if it exceeds this many
# times the error wanted: about the ratio of a smooth solution's largest error to its RMS.
_UNRESOLVED = 10
# Unseen features may hold this share of the last change, since the next is a tenth of it or so.
# Until there is a change, it is taken to be the second share of the range.
_HIDDEN_SHARE, _FIRST_CHANGE = 0.1, 0.1
# Each step off a saddle lowers the energy, and one is usually enough.
_MOST_DESCENTS = 4
# Refining ends when a surface's error is within this factor of what it inherits from its walls.
_INHERITED_MARGIN = 1.2
# Wires are followed to this share of the error wanted, but no closer than can be seen in a plot.
_WIRE_SHARE, _CLOSEST_WIRE = 0.2, 1e-3


@dataclass(frozen=True)
class Request:
    """`inherited` is the RMS error due to walls whose heights are solutions themselves.

    `largest_inherited` is the largest error in those walls.
    """

    tolerance: float
    work: float
    wire_frame: bool
    inherited: float
    largest_inherited: float


class Refinement:
    """Holds the latest grid and its solution, as heights above `offset`.

    `convex` holds until the energy is seen to curve downward somewhere.
    """

    def __init__(self, problem: SurfaceProblem, walls: Walls, request: Request) -> None:
        self.problem, self.request = problem, request
        patches = find_patches(problem)
        chart = smallest_chart(problem, walls, [c.centers[~c.sharp] for c in patches.values()])
        self.pullback = pull_back(problem, chart)
        self.data = Data(self.pullback, walls, {k: folded(c, chart) for k, c in patches.items()})
        self.survey = Survey(problem, self.data)
        self.axes = first_grid(self.pullback.chart, self.pullback.depends_on_height)
        self.coefficients = np.zeros([axis.size for axis in self.axes])
        nodes = [axis.rule[0] for axis in self.axes]
        samples = [self.data.on_face(face, nodes) for face in faces(self.axes)]
        heights = np.concatenate(samples, axis=None)
        self.offset, self.spread = float(np.median(heights)), float(np.ptp(heights))
        # Until a grid is solved, the range that the source will add is a guess.
        usual_source = np.median(np.abs(self.pullback.source(np.ix_(*nodes))))
        self.spread += float(GREEN * usual_source * domain_width(self.pullback) ** 2)
        rim = self.data.with_walls(self.axes, self.offset, self.coefficients) + self.offset
        self.hidden = self.survey.hidden(self.axes, rim, solved=False)
        self.shapes = wall_shapes(problem, faces(self.axes))
        self.gaps: dict[Face, list[Gap]] = {face: [] for face in self.shapes}
        self.suspect: list[Face] = []
        self.levels: list[Level] = []
        self.stable = self.convex = True
        self.splines: list[local_errors.Spline] = []
        self.work, self.remainder, self.rest = 0.0, np.inf, self.coefficients

    @property
    def accuracy(self) -> estimates.Accuracy:
        domain, tolerance = self.problem.domain, self.request.tolerance
        return estimates.accuracy(domain, self.offset, self.spread, tolerance)

    @property
    def negligible_gap(self) -> float:
        return max(_NEGLIGIBLE_GAP * self.spread, self.accuracy.noise)

    @property
    def error(self) -> float:
        own = estimates.height_error(self.levels) + self.remainder
        return math.hypot(own, self.request.inherited, self.hidden.rms, self.accuracy.noise / 2)

    @property
    def area_error(self) -> float:
        return estimates.area_error(self.levels) + self.hidden.area.sum() * self.levels[-1].area

    @property
    def unresolved(self) -> Mask:
        """The hidden features that are too large to leave so, however little they weigh."""
        spread = max(self.spread, self.hidden.size.max(initial=0))
        least = _UNRESOLVED * max(self.accuracy.attainable, self.request.tolerance * spread)
        beside_kinks = max(least, _RESOLVED * spread)
        return self.hidden.smooth_size > np.where(self.hidden.singular, beside_kinks, least)

    def has_saddle(self) -> bool:
        """Whether the first grid has an unstable solution near the data's harmonic span."""
        if self.convex:
            return False
        axes = first_grid(self.pullback.chart, depends_on_height=True)
        energy = Energy(self.pullback, axes, self.offset, self.data.source_values(axes, 0))
        start = self.data.with_walls(axes, self.offset, np.zeros([axis.size for axis in axes]))
        return leads_to_saddle(energy, start)

    def solve_on(self, axes: Axes) -> Minimum | None:
        """Go on to this grid, with knots added at features and along wires.

        None if rounding decides whether the grid bears the source. The last grid then stands.
        """
        energy, minimum = self._minimize(self._following_wires(self._resolving(axes)))
        if self.levels and minimum.ran_away and abs(minimum.overload) < rounding(energy.axes):
            return None
        self._advance(energy, minimum)
        if minimum.is_sound:
            self.hidden = self.survey.hidden(self.axes, self.coefficients + self.offset)
            self.suspect = self._inspect_walls()
        return minimum

    def finer_grid(self, last: Minimum) -> Axes | None:
        """None if the budget has no room for one."""
        affordable = self.work + _WORK_GROWTH * last.work <= self.request.work
        return next_grid(self.axes, self.coefficients, self.suspect) if affordable else None

    def _resolving(self, axes: Axes) -> Axes:
        """The grid with knots at the features that would otherwise dominate its error."""
        change = self.levels[-1].change if self.levels else None
        if change is None:
            change = max(_FIRST_CHANGE * self.spread, self.hidden.rms)
        allowed = _HIDDEN_SHARE * max(self.accuracy.attainable, change)
        chosen = self.unresolved | self.hidden.weightiest(allowed)
        wanted = self.hidden.sharpened(self.unresolved & ~self.hidden.singular)
        return resolve(axes, wanted, chosen, grids_to_come=1 if self.levels else 2)

    def _following_wires(self, axes: Axes) -> Axes:
        if not self.request.wire_frame:
            return axes
        allowed = max(_WIRE_SHARE * self.accuracy.attainable, _CLOSEST_WIRE * self.spread)
        return follow_wires(self.data, axes, allowed)

    def _minimize(self, axes: Axes) -> tuple[Energy, Minimum]:
        """The minimum on the grid, or on one whose overstrained cells have been split."""
        coarse, coefficients, descents = self.axes, self.coefficients, 0
        while True:
            turn = len(self.levels) % 2
            energy = Energy(self.pullback, axes, self.offset, self.data.source_values(axes, turn))
            start = transfer(coarse, coefficients, axes)
            start = self.data.with_walls(axes, self.offset, start, turn)
            # A surface that Newton's method has not yet drawn to its wall shows a gap too.
            error = min(self.accuracy.attainable, self.negligible_gap if self.suspect else np.inf)
            goal = Goal(error, self.request.work - self.work)
            minimum = minimize(energy, start, goal)
            self.work += minimum.work
            self.convex &= minimum.convex or not self.pullback.depends_on_height
            coarse, coefficients = axes, minimum.coefficients
            affordable = self.work < self.request.work
            if affordable and (finer := halve(axes, minimum.strained)):
                axes = finer
                continue
            if minimum.ran_away or not np.isfinite(minimum.area):
                return energy, minimum
            mode = unstable_mode(energy, coefficients)
            self.stable, descents = mode is None, descents + 1
            self.convex &= self.stable
            if mode is None or not affordable or descents > _MOST_DESCENTS:
                return energy, minimum
            if (lower := descend(energy, coefficients, mode)) is None:
                return energy, minimum
            coefficients = lower

    def _advance(self, energy: Energy, minimum: Minimum) -> None:
        axes, values = energy.axes, energy.values(minimum.coefficients)
        coarse = [old.basis(new.rule[0]) for old, new in zip(self.axes, axes)]
        change = energy.rms(values - contract(coarse, self.coefficients))
        self.levels.append(
            Level(
                cells=tuple(axis.cells for axis in axes),
                unknowns=math.prod(axis.free.stop - axis.free.start for axis in axes),
                newton_steps=minimum.steps,
                area=minimum.area * self.pullback.chart.copies,
                change=change if self.levels else None,
            )
        )
        self.axes, self.coefficients, self.remainder = axes, minimum.coefficients, minimum.remainder
        self.splines = [*self.splines[-2:], (axes, minimum.coefficients)]
        self.spread, self.rest = float(np.ptp(values)), minimum.rest

    def is_accurate(self) -> bool:
        """Whether u meets the tolerance, or all that the data allows, and the area is as good."""
        wanted = max(self.accuracy.attainable, _INHERITED_MARGIN * self.request.inherited)
        before = self.levels[-2].change if len(self.levels) > 1 else None
        if before is None or before > max(_RESOLVED * self.spread, wanted):
            return False
        area_error = self.area_error / self.levels[-1].area
        return self.error <= wanted and area_error <= wanted / max(self.spread, wanted)

    def _inspect_walls(self) -> list[Face]:
        """Record each wall's gap, and return the walls that the surface may have left."""
        heights, level = self.coefficients + self.offset, len(self.levels)
        for face, shape in self.shapes.items():
            gap = measure_gap(self.pullback, self.axes, heights, face, shape, level)
            self.gaps[face].append(gap)
        return [face for face, gaps in self.gaps.items() if gaps[-1].possible > self.negligible_gap]
