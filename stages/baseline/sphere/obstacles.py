"""The walls, singularities and narrow features that the front meets, between the scouts too."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from stages.baseline.rays.results import Status, Traces
from stages.baseline.sphere.directions import around
from stages.baseline.sphere.exponential import ExponentialMap
from stages.baseline.sphere.kinks import is_rough, kinks_between
from stages.baseline.sphere.pursuit import ACCURACY, Find, Pursuit, heights, pursue
from stages.baseline.sphere.results import TIE, Event, Fault
from stages.baseline.sphere.scouts import Scouts
from stages.baseline.sphere.spots import Spot, spot_at
from stages.baseline.sphere.witnesses import CELL_BUDGET, Witness, witnesses
from stages.numerics.features import partition
from stages.problem.arrays import Array, Indices

# Beside a zero, log|witness| differs by more than this between neighbouring samples.
UNRESOLVED = 0.3
# Basins are pursued in batches: first this many, and then twice as many each time.
FIRST_BATCH = 6
# Far from a zero as a pursuit's accuracy goes, and close to it as the metric goes.
NEARBY = 1e-3
# Around a small patch of a piecewise metric, lengths are judged against this many of its widths.
CHORDS = 10
# Around the first ray to stop, rays are tried at these shares of an angle, which shrinks so.
PATTERN, ZOOMS = np.linspace(0.1, 1, 32), 0.25 ** np.arange(10)
# A zero is located well within this share of its radius.
UNSEEN = 100 * ACCURACY
STOPS: dict[int, Fault] = {
    Status.LEFT_DOMAIN: "left_domain",
    Status.SINGULAR: "singular",
    Status.UNRESOLVED: "unresolved",
}


def find_obstacles(rays: ExponentialMap, scouts: Scouts) -> tuple[list[Event], list[Spot]]:
    """The nearest walls and singularities, and the dips of the witnesses before them."""
    horizon = scouts.radii[-1]
    events, spots = _stops(rays, scouts), []

    def limit() -> float:
        return min([horizon, *(event.radius * (1 + TIE) for event in events)])

    for witness in witnesses(rays, horizon, scouts.points):
        if witness.kind == "switch":
            events += _first_kink(rays, witness, scouts)
        for find in _finds(rays, witness, scouts, limit):
            direction, radius, width = find.direction, find.radius, find.width
            if not width:
                chord = _chord(rays, witness, direction, radius, horizon)
                scale = min(radius or horizon, CHORDS * chord or horizon)
                if fault := _fault(rays, witness, direction, radius, scale):
                    events.append(rays.event(fault, direction, radius))
                    continue
                radius, width = radius + chord / 2, chord / 2
            # Only a part of the metric's own formula can make a bump.
            if width and witness.kind in ("switch", "pole", "layer"):
                spots.append(spot_at(rays, witness.function, direction, radius, width))
    return [*events, *_earlier_stops(rays, events, float(scouts.reach.max()))], spots


def _stops(rays: ExponentialMap, scouts: Scouts) -> list[Event]:
    """The first stop of each kind among the scouts."""
    stopped = np.flatnonzero(np.isnan(scouts.points[:, -1, 0]))
    if not len(stopped):
        return []
    traces = rays.trace(scouts.directions[stopped], scouts.radii)
    firsts = [_first(traces, status) for status in np.unique(traces.status[traces.status > 0])]
    return [_stop(scouts.directions[stopped], traces, ray) for ray in firsts]


def _first(traces: Traces, status: int) -> int:
    return int(np.where(traces.status == status, traces.reached, np.inf).argmin())


def _stop(directions: Array, traces: Traces, ray: int) -> Event:
    fault = STOPS[traces.status[ray]]
    return Event(fault, float(traces.reached[ray]), directions[ray], traces.ends[ray])


def _earlier_stops(rays: ExponentialMap, events: list[Event], angle: float) -> Iterator[Event]:
    """Pattern search from the first stop of each kind. It needs no slope, and so finds a corner."""
    for status in (Status.LEFT_DOMAIN, Status.SINGULAR):
        alike = [event for event in events if event.fault == STOPS[status] and event.radius]
        for event in sorted(alike, key=lambda event: event.radius)[:1]:
            for zoom in ZOOMS:
                directions = around(event.direction, angle * zoom * PATTERN)
                traces = rays.trace(directions, np.array([event.radius]))
                if traces.status[ray := _first(traces, status)] == status:
                    event = _stop(directions, traces, ray)
            yield event


def _first_kink(rays: ExponentialMap, switch: Witness, scouts: Scouts) -> list[Event]:
    """The nearest kink at which any scout crosses the switch, which may be smooth elsewhere."""
    signs = np.sign(switch.function(scouts.points))
    ray, front = np.nonzero(signs[:, :-1] * signs[:, 1:] < 0)
    ends = scouts.points[ray, front], scouts.points[ray, front + 1]
    shares = kinks_between(rays, switch.function, *ends, scouts.radii[-1])
    if np.isnan(shares).all():
        return []
    # A chord strays from its ray, so the radius is an upper bound, which a pursuit may improve.
    first = np.nanargmin(scouts.radii[front] + shares * np.diff(scouts.radii)[front])
    radii = np.linspace(scouts.radii[front[first]], scouts.radii[front[first] + 1], 2**10)
    beyond = np.sign(switch.function(rays.points(scouts.directions[ray[first], None], radii)[0]))
    radius = radii[np.argmax(beyond != beyond[0])]
    return [rays.event("singular", scouts.directions[ray[first]], float(radius))]


def _finds(
    rays: ExponentialMap, witness: Witness, scouts: Scouts, limit: Callable[[], float]
) -> Iterator[Find]:
    """The nearest come first, so that the `limit` which they set spares the search for the rest."""
    if witness.function(rays.center) == 0:
        yield Find(scouts.directions[0], 0.0)
        return
    starts = _starts(scouts, heights(rays, witness.function, scouts.points))
    gaps, reach = np.diff(scouts.radii), scouts.reach
    for batch in np.split(starts, FIRST_BATCH * 2 ** np.arange(len(starts).bit_length())):
        pursuits = [
            Pursuit(scouts.directions[ray], scouts.radii[k], gaps[k], reach[ray] / gaps[k])
            for ray, k in batch - [0, 1]
            if scouts.radii[k] < limit()
        ]
        yield from pursue(rays, witness.function, pursuits, limit())


def _starts(scouts: Scouts, levels: Array) -> Indices:
    """(ray, front) of the basins that the scouts don't resolve: the nearest and lowest first."""
    highest = scouts.highest_around(levels)
    highest[:, 1:] = np.maximum(highest[:, 1:], levels[:, :-1])
    highest[:, :-1] = np.maximum(highest[:, :-1], levels[:, 1:])
    steep = highest > levels + UNRESOLVED
    steep[:, :-1] |= np.isneginf(scouts.lowest_around(levels))[:, 1:]
    ray, front = np.nonzero(scouts.basins(levels) & steep)
    return np.column_stack([ray, front])[np.lexsort([levels[ray, front], front])]


def _fault(
    rays: ExponentialMap, witness: Witness, direction: Array, radius: float, scale: float
) -> Fault | None:
    """What a pursuit has ended at: the witness's zero, or a place where rays stop anyway."""
    traces = rays.trace(direction[None], radius * np.array([1 - NEARBY, 1, 1 + TIE]))
    before, there, _ = np.abs(witness.function(traces.points[0]))
    if traces.status[0] and there > before / 2:
        return STOPS[traces.status[0]]
    if witness.kind == "wall":
        return "left_domain"
    if witness.kind == "fatal":
        return "singular"
    taus = radius + NEARBY * scale * np.array([[-1], [0], [1]])
    start, middle, end = rays.points(np.where(taus < 0, -direction, direction), np.abs(taus))
    if witness.kind == "switch" and witness.function(start) * witness.function(end) < 0:
        rough = not np.isnan(kinks_between(rays, witness.function, start, end, scale)[0])
    else:
        rough = is_rough(rays, middle[0], (middle - start)[0], scale)
    if rough:
        return "singular"
    return "unresolved" if _is_too_small(rays, witness, middle[0], scale) else None


def _is_too_small(rays: ExponentialMap, witness: Witness, point: Array, scale: float) -> bool:
    """Whether what seemed a harmless zero is a dip or a patch too small for a pursuit."""
    if witness.kind == "layer":
        return True
    metric, reach = rays.metric, UNSEEN * scale * np.abs(rays.frame).sum(axis=1)
    box = point - reach, point + reach
    cells = partition(metric.coordinates, [*metric.matrix], *box, budget=CELL_BUDGET)
    side = np.sign(witness.function(rays.center))
    values = side * witness.function(cells.centers)
    corners = np.where(list(product((0, 1), repeat=rays.dimension)), *box)
    if len(values) == 1 or not np.all(side * witness.function(corners) > 0):
        return False  # Nothing is there, or the zero is a sheet that goes on.
    return bool(values.min() < 0 or not cells.sharp[values.argmin()])


def _chord(
    rays: ExponentialMap, witness: Witness, direction: Array, radius: float, horizon: float
) -> float:
    """How soon after a zero the witness regains its sign along the ray; 0 if it doesn't."""
    offsets = horizon * np.geomspace(10 * ACCURACY, 1, 48)
    points = rays.points(direction[None], radius + offsets)[0]
    outside = witness.function(points) * witness.function(rays.center) > 0
    return float(offsets[outside.argmax()]) if outside.any() and not outside[0] else 0.0
