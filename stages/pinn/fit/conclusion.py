"""The result of a fit: a minimum corrected by all the observations, and judged by them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stages.pinn.fit.calibration import DEPENDENT
from stages.pinn.fit.lack_of_fit import Summary, like_their_neighbours, systematic
from stages.pinn.fit.outliers import beyond_the_noise
from stages.pinn.fit.regression import Minimum, Regression
from stages.pinn.fit.results import FitStatus, Fitted
from stages.pinn.fit.uncertainty import COVERED, Linearisation, linearisation, undetermined
from stages.pinn.matching import Prediction
from stages.pinn.results import History, join
from stages.problem.arrays import Array, Mask
from stages.problem.fitting import Observations

_CHUNK_ROWS = 50_000  # Rows evaluated at once: some tens of megabytes.
_MOST_OUTLIERS = 1 / 3  # Beyond this share of the rows, it is in doubt which rows are the bad ones.


def conclude(
    regression: Regression,
    minimum: Minimum,
    observations: Observations,
    seed: int,
    earlier: Sequence[History] = (),
    rival: Array | None = None,
    cause: str | None = None,
) -> Fitted:
    """`observations` are all of them, and `earlier` the trainings that led up to the `minimum`.

    `rival` holds other values that fit as well. `cause` is a reason, if one is already known, to
    call the fit poor.
    """
    scope, estimate = minimum.scope, minimum.estimate
    summary, misses, outliers = _survey(regression, minimum, observations)
    model = summary.linear_model(estimate.prediction.response[1])
    found = linearisation(model, estimate, scope, minimum.units, minimum.found.uneven)
    values, names = estimate.values + found.step, [u.symbol.name for u in scope.unknowns]
    reasons = undetermined(found, values, scope)
    if rival is not None:
        for name, other, apart in zip(names, rival, abs(rival - values) > COVERED * found.std):
            if apart:
                reasons.setdefault(name, f"{other:.4g} fits the observations about as well")
    cause = cause or _why_poor(minimum, summary, found, outliers)
    status: FitStatus = "ok"
    # Where no solution exists the solver's error hides any misfit, and every step looks settled.
    unsolved = (scope.floor(model.error) > scope.spreads).all()
    if unsolved or not estimate.settled:
        status = "not_converged"
    elif cause:
        status = "poor_fit"
    elif reasons:
        status = "undetermined"
    elif not np.isfinite(found.std).all():
        status = "unverified"
    history = join([*earlier, *minimum.histories])
    return Fitted(
        status=status,
        values=dict(zip(names, values.tolist())),
        std={
            name: float(std)
            for name, std in zip(names, found.std)
            if name not in reasons and np.isfinite(std)
        },
        undetermined=reasons,
        at_bounds=tuple(name for name, bounded in zip(names, found.bounded) if bounded),
        misfit=np.negative(misses, out=misses),
        noise=found.noise,
        seed=seed,
        steps=int(history.steps[-1]),
        history=history,
        outliers=np.flatnonzero(outliers),
        cause=cause,
    )


def _survey(
    regression: Regression, minimum: Minimum, observations: Observations
) -> tuple[Summary, Array, Mask]:
    """A summary of the rows that count, every miss (m, c), and the outliers (m,)."""
    summary = Summary.empty(observations.values.shape[1], len(minimum.values))
    misses, outliers = np.empty(observations.values.shape), np.empty(len(observations.values), bool)
    kept = minimum.observations.inputs[~minimum.outliers]
    middle, width = (kept.max(axis=0) + kept.min(axis=0)) / 2, np.ptp(kept, axis=0)
    for rows, prediction, bad in _chunks(regression, minimum, observations):
        part, derivatives = observations.take(rows), prediction.response[0]
        misses[rows], outliers[rows] = prediction.misses + derivatives @ minimum.found.step, bad
        places = 2 * (part.inputs - middle) / np.where(width > 0, width, 1)
        used = np.isfinite(part.values) & ~bad[:, None]
        summary.add(places, part.values + prediction.misses, prediction.misses, derivatives, used)
    return summary, misses, outliers


def _chunks(
    regression: Regression, minimum: Minimum, observations: Observations
) -> Iterator[tuple[slice, Prediction[Any], Mask]]:
    """Some rows at a time, with the solution's misses of them and which are outliers."""
    estimate, (m, c) = minimum.estimate, observations.values.shape
    if m == len(minimum.outliers):
        yield slice(None), estimate.prediction, minimum.outliers
        return
    noise = minimum.found.noise + minimum.scope.floor(estimate.prediction.response[1])
    for first in range(0, m, _CHUNK_ROWS):
        rows = slice(first, first + _CHUNK_ROWS)
        part = observations.take(rows)
        prediction = regression.toward(part)(tuple(estimate.values.tolist()))
        yield rows, prediction, beyond_the_noise(prediction.misses, part.values, noise, m * c)


def _why_poor(
    minimum: Minimum, summary: Summary, found: Linearisation, outliers: Mask
) -> str | None:
    scope, used, misses = minimum.scope, minimum.used, minimum.misses
    derivatives, error = minimum.estimate.prediction.response
    observed = np.where(used, minimum.observations.values, np.nan)
    # A constant that was written with a few digits is off by the same in every row.
    constant = np.fmax.reduce(observed) == np.fmin.reduce(observed)
    floor = scope.floor(error) + constant * scope.spreads
    if outliers.mean() > _MOST_OUTLIERS:
        return f"{outliers.sum():,} of the {len(outliers):,} rows disagree with the others"
    # `std` includes the way beyond the bound, which is taken out again here.
    clear = found.beyond**2 > COVERED**2 * (found.std**2 - found.beyond**2)
    if (clear & found.bounded).any() and (abs(derivatives @ found.beyond) > floor)[used].any():
        return "values beyond the bounds would fit clearly better"
    negligible = DEPENDENT * scope.spreads[:, None] / scope.sizes
    inputs = minimum.observations.inputs
    smooth = (
        like_their_neighbours(inputs[r], misses[r, c], floor[c]) for c, r in enumerate(used.T)
    )
    if systematic(summary, found, floor, negligible).any() or any(smooth):
        return "the misfit is systematic, not noise"
    return None
