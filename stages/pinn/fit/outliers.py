"""Observations that disagree with the rest by far more than the noise.

The model is linearised, so that fitting it again costs next to nothing. Least trimmed squares finds
the better half of each column, whatever the other half holds. A forward search then takes in every
observation that those predict within Student's t, and what it never takes in is an outlier.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import betaln, fdtrc, ndtri, stdtr

from stages.problem.arrays import Array, Mask

FALSE_OUTLIERS = 1e-4
"""The chance that any row of a fit is called an outlier, when all have Gaussian noise."""
# With a quarter of the observations bad, one of these many small subsets is almost surely clean.
_SUBSETS, _CONCENTRATIONS = 12, 3
_REACH = 10  # Until observations say otherwise, an unknown may move by this many times its size.
_GROSS = 15  # In median deviations: ten standard deviations of Gaussian noise.
_LEAST_FREEDOM = 0.9  # A column is judged by one spare observation or more, to rounding.
_MOST_DIGITS = 7  # Rounding to more significant digits is below any floor of a fit.


def find_outliers(
    misses: Array, derivatives: Array, observed: Array, floor: Array, sizes: Array
) -> Mask:
    """The rows (m,) with an outlying miss, or with none where something was `observed`.

    No column's noise is taken to be below its `floor` (c,). `sizes` (k,) are the unknowns'.
    """
    seen = np.isfinite(misses) & np.isfinite(derivatives).all(axis=2)
    residuals = np.where(seen, misses, 0.0)
    slopes = np.where(seen[..., None], derivatives * _REACH * sizes, 0.0)
    kept, noise = _trimmed(residuals, slopes, seen, floor)
    rounding = _rounding(observed)
    while (admitted := _predicted(residuals, slopes, kept, seen, noise, floor, rounding)).any():
        kept |= admitted
    return np.any(np.isfinite(observed) & ~kept, axis=1)


def gross(deviations: Array) -> Mask:
    """The entries of (m, c) that are many times the size of most in their column."""
    return abs(deviations) > _GROSS * medians(abs(deviations))


def far_from_the_rest(values: Array) -> Mask:
    """The rows that look like a placeholder, such as −999, even without a model."""
    return np.any(gross(values - medians(values)), axis=1)


def beyond_the_noise(misses: Array, observed: Array, noise: Array, count: int) -> Mask:
    """The outlying rows, where the fit and its `noise` (c,) are already known well.

    `count` is the number of observations of which these are a part.
    """
    allowed = np.maximum(-ndtri(FALSE_OUTLIERS / 2 / count) * noise, _rounding(observed))
    return (np.isfinite(observed) & (np.isnan(misses) | (abs(misses) > allowed))).any(axis=1)


def medians(values: Array) -> Array:
    """Of each column's numbers, or 0 where it has none."""
    columns = [column[~np.isnan(column)] for column in values.T]
    return np.array([np.median(column) if len(column) else 0.0 for column in columns])


def _trimmed(residuals: Array, slopes: Array, seen: Mask, floor: Array) -> tuple[Mask, Array]:
    """The better half of each column, by least trimmed squares, and the noise (c,) in it."""
    (m, c, k), counts = slopes.shape, seen.sum(axis=0)

    def typical(misses: Array) -> Array:
        return medians(np.where(seen, abs(misses), np.nan)) + floor

    first = typical(residuals)
    absorbed = (_least_squares(residuals, slopes, seen, first)[1] / first**2 * seen).sum(axis=0)
    half = np.maximum((counts + absorbed.round() + 1) // 2, absorbed.round() + 2)
    generator, few = np.random.default_rng(0), min(m, -(-k // c) + 1)
    subsets = [seen & (generator.permutation(m) < few)[:, None] for _ in range(_SUBSETS)]
    starts = [_least_squares(residuals, slopes, kept, first)[0] for kept in (seen, *subsets)]
    results = []
    for misses in (residuals, *starts):
        for _ in range(_CONCENTRATIONS):
            ranks = np.where(seen, abs(misses), np.inf).argsort(axis=0).argsort(axis=0)
            kept = seen & (ranks < half)
            noise = np.sqrt((misses**2).sum(axis=0, where=kept) / half) + floor
            misses = _least_squares(residuals, slopes, kept, noise)[0]
        noise = np.sqrt((misses**2).sum(axis=0, where=kept) / half) + floor
        results.append((kept, noise))
    return min(results, key=lambda result: counts @ np.log(result[1]))


def _predicted(
    residuals: Array,
    slopes: Array,
    kept: Mask,
    seen: Mask,
    noise: Array,
    floor: Array,
    rounding: Array,
) -> Mask:
    """The observations outside `kept` that a fit to those inside could be expected to miss so."""
    for _ in range(2):  # The weights need the noise, and the noise needs a fit.
        misses, variance = _least_squares(residuals, slopes, kept, noise)
        freedom = (1 - variance / noise**2).sum(axis=0, where=kept)
        judged = freedom >= _LEAST_FREEDOM
        squares = (misses**2).sum(axis=0, where=kept)
        noise = np.where(judged, np.sqrt(squares / freedom) + floor, noise)
    outside = seen & ~kept
    t = abs(misses) / np.sqrt(noise**2 + variance)
    counts, left = seen.sum(axis=0), outside.sum(axis=0)
    level = FALSE_OUTLIERS / len(noise)
    alone = 2 * stdtr(freedom, -t) * counts < level
    # The kept observations were chosen for agreeing. So all those left out must be too far off
    # together, even allowing for the number of ways in which they could have been chosen.
    log_choices = -np.log(counts + 1) - betaln(left + 1, counts - left + 1)
    together = np.log(fdtrc(left, freedom, t**2)) + log_choices < np.log(level)
    return outside & ~(judged & alone & together & (abs(misses) > rounding))


def _least_squares(
    residuals: Array, slopes: Array, kept: Mask, noise: Array
) -> tuple[Array, Array]:
    """Every miss (m, c) after a fit to the `kept` ones, and the variance that the fit gives it.

    Each unknown has a unit Gaussian prior, so what the kept ones leave open has a large variance.
    """
    k = slopes.shape[2]
    rows = (np.dstack([slopes, residuals]) / noise[:, None])[kept]
    triangle = np.asarray(np.linalg.qr(np.vstack([rows, np.eye(k, k + 1)]), mode="r"))
    whitened = slopes @ solve_triangular(triangle[:k, :k], np.eye(k), check_finite=False)
    return residuals - whitened @ triangle[:k, k], (whitened**2).sum(axis=2)


def _rounding(observed: Array) -> Array:
    """One unit of the last digit of each number, if its column was written with few digits."""
    leading = 10 ** np.floor(np.log10(abs(np.where(observed == 0, np.nan, observed))))
    unit = np.zeros(observed.shape[1])
    for digits in range(_MOST_DIGITS, 0, -1):
        scaled = observed / leading * 10 ** (digits - 1)
        whole = ~(abs(scaled - scaled.round()) > 1e-6).any(axis=0)
        unit[whole] = 10.0 ** (1 - digits)
    return np.nan_to_num(leading * unit)
