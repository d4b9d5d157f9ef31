"""One problem solved on finer and finer grids, until its error estimate meets the tolerance."""

import math
from dataclasses import dataclass, replace

import numpy as np

from stages.baseline.surface import estimates, local_errors
from stages.baseline.surface.basis import Axes, contract
from stages.baseline.surface.chart import pull_back, smallest_chart
from stages.baseline.surface.data import Data, faces, transfer
from stages.baseline.surface.detachment import Gap, lasting_gap, measure_gap, wall_shapes
from stages.baseline.surface.energy import Energy
from stages.baseline.surface.grids import first_grid, halve, next_grid
from stages.baseline.surface.hidden import VISIBLE_SHARE, resolve
from stages.baseline.surface.newton import Goal, Minimum, minimize
from stages.baseline.surface.patches import find_patches, folded
from stages.baseline.surface.results import Level, SplineSurface, Status, Stop
from stages.baseline.surface.stability import descend, unstable_mode
from stages.baseline.surface.survey import Survey
from stages.baseline.surface.wires import follow_wires
from stages.numerics.digits import error_text, rounded
from stages.numerics.walls import Walls
from stages.problem.arrays import Array, Mask
from stages.problem.domains import Face
from stages.problem.surfaces import SurfaceProblem

# A rate of convergence needs two differences, and means little if the first exceeds this share of
# the range.
_RESOLVED = 0.01
# A grid costs about this many times the one before; it is begun only if that fits the budget.
_WORK_GROWTH = 5
# An iterate that Newton's method would still move by this share of its range says nothing.
_MEANINGLESS_REMAINDER = 0.01
# A gap at a wall is followed up unless its mean is below this share of the range. No tolerance
# enters, so that whether a graph exists doesn't depend on how many of its digits are asked for.
_NEGLIGIBLE_GAP = 1e-5
# A gap is believed once it has outlasted this fall in depth, or the smaller if no grid is left.
_CONVINCING_SHRINKAGE, _LAST_SHRINKAGE = 12.0, 3.0
# A feature that the grid can't see must be resolved, whatever its RMS, if it exceeds this many
# times the error wanted: about the ratio of a smooth solution's largest error to its RMS.
_UNRESOLVED = 10
# Unseen features may hold this share of the last change, since the next is a tenth of it or so.
# Until there is a change, it is taken to be the second share of the range.
_HIDDEN_SHARE, _FIRST_CHANGE = 0.1, 0.1
# Places in messages are good to this share of the domain's width.
_PLACE_BLUR = 1e-3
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
    """Holds the latest grid and its solution, as heights above `offset`."""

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
        rim = self.data.with_walls(self.axes, self.offset, self.coefficients) + self.offset
        self.hidden = self.survey.hidden(self.axes, rim, solved=False)
        self.shapes = wall_shapes(problem, faces(self.axes))
        self.gaps: dict[Face, list[Gap]] = {face: [] for face in self.shapes}
        self.suspect: list[Face] = []
        self.levels: list[Level] = []
        self.stable = True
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
        least = _UNRESOLVED * self.accuracy.attainable
        beside_kinks = max(least, _RESOLVED * self.spread)
        return self.hidden.smooth_size > np.where(self.hidden.singular, beside_kinks, least)

    def run(self) -> SplineSurface:
        axes: Axes | None = self.axes
        while axes is not None:
            minimum = self._advance(self._following_wires(self._resolving(axes)))
            if minimum.ran_away or not np.isfinite(minimum.area + minimum.remainder):
                return self._without_minimum(minimum)
            self.hidden = self.survey.hidden(self.axes, self.coefficients + self.offset)
            self.suspect = self._inspect_walls()
            gap = lasting_gap(self.gaps.values(), _CONVINCING_SHRINKAGE, self.negligible_gap)
            if gap and gap.broad:
                return self._detached(gap)
            if self._is_accurate() and not (self.suspect or self.unresolved.any()):
                return self._delivered("stall", "the boundary heights are known no better")
            affordable = self.work + _WORK_GROWTH * minimum.work <= self.request.work
            axes = next_grid(self.axes, self.coefficients, self.suspect) if affordable else None
        return self._out_of_budget(minimum)

    def _resolving(self, axes: Axes) -> Axes:
        """The grid with knots at the features that would otherwise dominate its error."""
        change = self.levels[-1].change if self.levels else None
        if change is None:
            change = max(_FIRST_CHANGE * self.spread, self.hidden.rms)
        allowed = _HIDDEN_SHARE * max(self.accuracy.attainable, change)
        chosen = self.unresolved | self.hidden.weightiest(allowed)
        # What is large gets cells of its own width, so that it isn't merely seen.
        widths = self.hidden.widths * np.where(self.unresolved, VISIBLE_SHARE, 1)[:, None]
        wanted = replace(self.hidden, widths=widths)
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
            coarse, coefficients = axes, minimum.coefficients
            affordable = self.work < self.request.work
            if affordable and (finer := halve(axes, minimum.strained)):
                axes = finer
                continue
            if minimum.ran_away or not np.isfinite(minimum.area):
                return energy, minimum
            mode = unstable_mode(energy, coefficients)
            self.stable, descents = mode is None, descents + 1
            if mode is None or not affordable or descents > _MOST_DESCENTS:
                return energy, minimum
            if (lower := descend(energy, coefficients, mode)) is None:
                return energy, minimum
            coefficients = lower

    def _advance(self, grid: Axes) -> Minimum:
        energy, minimum = self._minimize(grid)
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
        return minimum

    def _is_accurate(self) -> bool:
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

    def _out_of_budget(self, minimum: Minimum) -> SplineSurface:
        gap = lasting_gap(self.gaps.values(), _LAST_SHRINKAGE, self.negligible_gap)
        if gap and gap.broad:
            return self._detached(gap)
        if self.remainder > _MEANINGLESS_REMAINDER * self.spread or not np.isfinite(self.error):
            return self._without_minimum(minimum)
        if gap:
            reason = f"No grid in the budget can tell whether the surface {self._leaves(gap)}."
            return replace(self._result("tolerance_not_met", "budget", reason), may_not_exist=True)
        return self._delivered("budget", "a finer grid would exceed the budget")

    def _detached(self, gap: Gap) -> SplineSurface:
        reason = f"No graph attains the data: the surface turns vertical and {self._leaves(gap)}."
        return self._result("no_solution", "stall", reason)

    def _leaves(self, gap: Gap) -> str:
        return f"leaves the boundary data near {self._place(gap.place)}, by about {gap.largest:.2g}"

    def _place(self, point: Array) -> str:
        domain = self.problem.domain
        blurs = _PLACE_BLUR * (domain.upper - domain.lower)
        names = self.problem.coordinates
        return ", ".join(f"{x} = {rounded(at, blur)}" for x, at, blur in zip(names, point, blurs))

    def _delivered(self, stop: Stop, cause: str) -> SplineSurface:
        """`stop` and `cause` apply if the tolerance is not met."""
        error, target = self.error, self.accuracy.target
        if not self.stable and not self.unresolved.any():
            reason = "The only surface found is a saddle of the area, and no film lies near it."
            return self._result("failed", "stall", reason)
        reason = f"The estimated RMS error is {error_text(error)}"
        if self.unresolved.any():
            worst = self.hidden.smooth_size.argmax()
            middle = (self.hidden.lower[worst] + self.hidden.upper[worst]) / 2
            place = self._place(self.pullback.points_at(list(middle)))
            reason += f", but no grid in the budget resolves a narrow feature near {place}."
        elif error <= target:
            return self._result("ok", "tolerance", f"{reason}.")
        else:
            reason += f", not {target:.1e}: {cause}."
        return self._result("tolerance_not_met", stop, reason)

    def _without_minimum(self, minimum: Minimum) -> SplineSurface:
        if minimum.ran_away and not self.pullback.depends_on_height:
            reason = "No surface carries this source: the heights grow without bound."
            return self._result("no_solution", "stall", reason)
        if not np.isfinite(minimum.area):
            reason = "The data, or the metric between the boundary's heights, is not finite."
            return self._result("failed", "stall", reason)
        return self._result(
            "failed", "budget", "No surface of least area was found within the budget."
        )

    def _cell_errors(self) -> Array:
        axes, request = self.axes, self.request
        heights = self.coefficients + self.offset
        misfits = local_errors.boundary_misfits(self.data, (axes, heights))
        unfinished = local_errors.spline_maxima((axes, self.rest))
        errors = local_errors.convergence_errors(self.splines).clip(max=np.ptp(heights))
        errors += self.accuracy.noise + self.hidden.rms
        errors += local_errors.widened(axes, misfits + unfinished + self.hidden.cell_errors(axes))
        if request.inherited:
            errors += local_errors.inherited_errors(
                axes, 2 * request.inherited, request.largest_inherited
            )
        return errors

    def _result(self, status: Status, stop: Stop, reason: str) -> SplineSurface:
        domain, found = self.problem.domain, status in ("ok", "tolerance_not_met")
        # Moving the boundary by δ changes the area by at most δ for each unit of boundary.
        inherited = (self.request.inherited + self.accuracy.noise) * sum(
            map(domain.face_area, domain.faces)
        )
        errors = self._cell_errors() if found else None
        return SplineSurface(
            chart=self.pullback.chart,
            degree=self.axes[0].degree,
            knots=tuple(axis.knots for axis in self.axes),
            coefficients=self.coefficients[np.ix_(*(a.wrapped for a in self.axes))] + self.offset,
            status=status,
            stop=stop,
            reason=reason,
            error_estimate=self.error if found else None,
            area=self.levels[-1].area if found else None,
            area_error=self.area_error + inherited if found else None,
            levels=tuple(self.levels),
            max_error_estimate=None if errors is None else max(float(errors.max()), self.error),
            cell_errors=errors,
            stable=self.stable if found or not self.stable else None,
        )
