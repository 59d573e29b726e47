"""The nonparametric estimate of a distribution function: Kaplan and Meier's, or Turnbull's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastem._arrays import Floats
from fastem._core import em
from fastem._inference.rows import Ranges

# EM is slow to decide between neighbouring cells, but that moves the curve less than its noise.
_TOL = 1e-8
_LEAST_STEPS, _MOST_WORK = 2000, 2 * 10**7


class Steps(NamedTuple):
    """The function rises to `cdf[j]` somewhere between `starts[j]` and `ends[j]`.

    Under truncation it is conditional on the range that the windows span.
    """

    name: str
    starts: Floats
    ends: Floats
    cdf: Floats


def estimate(rows: Ranges, is_continuous: bool) -> Steps:
    """If continuous, a censored row is taken to lie below an exact value at its upper end."""
    lower, upper, weights, below, above = rows
    exact = lower == upper
    informative = exact | (lower > below) | (upper < above)
    lower, upper, weights, below, above = (column[informative] for column in rows)
    exact = exact[informative]
    # An exact value on the edge of its window was seen, so rows that enter there are at risk.
    below = np.where(
        np.isin(below, lower[exact & (lower == below)]), np.nextafter(below, -np.inf), below
    )
    if np.all(exact | (upper == np.inf)) and np.all(above == np.inf):
        times, survival = product_limit(lower, exact, weights, below)
        return Steps("Kaplan-Meier", times, times, 1 - survival)
    if np.all(exact | (lower == -np.inf)) and np.all(below == -np.inf):
        # Mirrored, (-inf, u] becomes [-u, inf): a count is at risk only until just before -u.
        ends = np.where(exact | is_continuous, -upper, np.nextafter(-upper, -np.inf))
        times, rest = product_limit(ends, exact, weights, np.nextafter(-above, -np.inf))
        ends, cdf = -times[::-1], np.append(rest[::-1], 1.0)
        lowest = min(upper.min(), ends.min(initial=np.inf))
        first = int(cdf[0] == 0)
        starts, ends = np.append(-np.inf, ends), np.append(lowest, ends)
        return Steps("Kaplan-Meier", starts[first:], ends[first:], cdf[first:])
    if is_continuous:
        just_below = np.nextafter(upper, -np.inf)
        upper = np.where(
            ~exact & np.isin(upper, upper[exact]) & (just_below > lower), just_below, upper
        )
    lower = np.where(exact, np.nextafter(lower, -np.inf), lower)
    return _turnbull(Ranges(lower, upper, weights, below, above))


def product_limit(
    ends: Floats, exact: NDArray[np.bool_], weights: Floats, entries: Floats
) -> tuple[Floats, Floats]:
    """Return the distinct exact values and the survival after each. At risk is (entry, end]."""
    times, places = np.unique(ends[exact], return_inverse=True)
    events = np.bincount(places, weights[exact], len(times))

    def weight_from(points: Floats) -> Floats:
        """Of the points at or above each time."""
        passed = np.bincount(np.searchsorted(times, points, "right"), weights, len(times) + 1)
        return np.cumsum(passed[::-1], dtype=np.float64)[::-1][1:]

    at_risk = np.maximum(weight_from(ends) - weight_from(entries), events)
    return times, np.cumprod(1 - events / at_risk, dtype=np.float64)


def _turnbull(rows: Ranges) -> Steps:
    """Mass can lie only in cells where an opening end is followed by a closing one.

    The edges of the windows count as ends of the opposite kind (Frydman 1994).
    """
    openings = np.unique(np.append(rows.lower, rows.above[rows.above < np.inf]))
    closings = np.unique(np.append(rows.upper, rows.below[rows.below > -np.inf]))
    following = np.searchsorted(closings, openings, "right")
    is_last = np.diff(following, append=len(closings)) > 0
    starts, ends = openings[is_last], closings[following[is_last]]
    covering = np.searchsorted(np.sort(rows.lower), starts, "right")
    covered = covering > np.searchsorted(np.sort(rows.upper), ends)
    starts, ends = starts[covered], ends[covered]

    cells = len(starts)
    firsts = np.searchsorted(starts, np.append(rows.lower, rows.below))
    stops = np.searchsorted(ends, np.append(rows.upper, rows.above), "right")
    is_window = np.arange(len(firsts)) >= len(rows.lower)
    keys, places = np.unique((firsts * (cells + 1) + stops) * 2 + is_window, return_inverse=True)
    counts = np.bincount(places, np.tile(rows.weights / rows.weights.mean(), 2))
    firsts, stops = np.divmod(keys // 2, cells + 1)
    mass = np.full(cells, 1 / cells)
    steps = _LEAST_STEPS + _MOST_WORK // (len(keys) + cells + 100)
    em.run_on_runs(np.where(keys % 2, -counts, counts), firsts, stops, mass, _TOL, steps)
    return Steps("Turnbull", starts, ends, np.cumsum(mass) / mass.sum())
