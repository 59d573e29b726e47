"""What a study draws: blocks of samples from seeded streams, and their censoring."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastem._arrays import Floats
from fastem._families import Family
from fastem._sample import Sample
from fastem._seeds import generator

SCHEMES = ("type1", "type2", "percentile", "random")
SMALLEST = float(np.finfo(np.float64).smallest_normal)
LARGEST = float(np.finfo(np.float64).max)


class Setting(NamedTuple):
    side: str
    fraction: float
    level: float  # "type1": the limit; "random": how far the limits are moved from the values


@dataclass(frozen=True)
class Design:
    """All that a worker needs, besides a range of replicates."""

    family: Family
    truth: tuple[float, ...]
    scheme: str
    settings: tuple[Setting, ...]
    method: str
    seed: Any  # the entropy of a SeedSequence


def block_size(n: int) -> int:
    """The replicates that share a stream. Changing this changes the results of every seed."""
    return max(1, min(2**17 // n, 2048))


def move(family: Family, values: Any, level: float, dither: Any) -> Any:
    """Move copies of the variable up or down, to serve as limits. Counts stay whole."""
    if family.support == "counts":
        return np.maximum(values + np.floor(level + dither), -1)
    if family.support == "real":
        return values + level
    with np.errstate(over="ignore"):
        return np.clip(values * np.exp(level), SMALLEST, LARGEST)


@np.errstate(all="ignore")
def make_setting(
    family: Family, truth: tuple[float, ...], scheme: str, side: str, fraction: float
) -> Setting:
    level = 0.0
    if fraction and scheme == "type1":
        dist = family.freeze(*truth)
        level = float(dist.isf(fraction) if side == "right" else dist.ppf(fraction))
        if family.support == "positive":
            level = min(max(level, SMALLEST), LARGEST)
    elif fraction and scheme == "random":
        level = _calibrate(family, truth, side, fraction)
    if not np.isfinite(level):
        raise ValueError("These parameters put the limits beyond the floating-point numbers.")
    return Setting(side, fraction, level)


def _calibrate(family: Family, truth: tuple[float, ...], side: str, fraction: float) -> float:
    """Find the level at which random limits censor the wanted share, by quadrature."""
    from scipy import optimize, special

    dist = family.freeze(*truth)
    scores = np.linspace(-7, 7, 1401)
    points, weights = dist.ppf(special.ndtr(scores)), np.exp(-0.5 * scores**2)
    dithers = np.array([[0.0], [1.0]])  # the two whole shifts on either side of the level
    if family.support == "counts":
        points = np.unique(points)
        weights = np.diff(dist.cdf(points), prepend=0)
    if family.support == "positive":
        points, reach = np.clip(points, SMALLEST, LARGEST), 700.0
    else:
        reach = 2 * (points[-1] - points[0]) + 2 * (family.support == "counts")

    def surplus(level: float) -> float:
        limits = move(family, points, level, dithers)
        shares = dist.sf(limits) if side == "right" else dist.cdf(limits)
        if family.support == "counts":
            shares = shares[0] + level % 1 * (shares[1] - shares[0])
        return float(np.average(shares, weights=weights)) - fraction

    if not surplus(-reach) * surplus(reach) < 0:
        raise ValueError(f"No random limits censor a fraction of {fraction} of this distribution.")
    return float(optimize.brentq(surplus, -reach, reach, xtol=max(1e-14 * reach, 5e-324)))


class Block:
    """The first `count` replicates of one stream. Every setting censors the same draws."""

    def __init__(self, design: Design, n: int, index: int, count: int) -> None:
        self._design, self._n, self._index, self._size = design, n, index, (count, n)
        self._values = self._draw(0)
        if design.scheme in ("type2", "percentile"):
            self._values.sort()
        self._underflows = None
        if design.family.support == "positive" and self._values.min() < SMALLEST:
            self._underflows = self._values < SMALLEST
            self._values[self._underflows] = SMALLEST

    def _generator(self, stream: int) -> "np.random.Generator":
        return generator(self._design.seed, self._n, self._index, stream)

    def _draw(self, stream: int) -> Floats:
        with np.errstate(over="ignore"):
            values = self._design.family.draw(
                self._generator(stream), self._size, *self._design.truth
            )
        return np.asarray(values, dtype=np.float64)

    @cached_property
    def _copies(self) -> tuple[Floats, Any]:
        """Independent copies of the variable for random limits and, for counts, a dither."""
        if self._design.family.support == "counts":
            return self._draw(1), self._generator(2).random(self._size)
        copies = self._draw(1)
        positive = self._design.family.support == "positive"
        return np.maximum(copies, SMALLEST) if positive else copies, 0.0

    def sample(self, setting: Setting, rows: int | slice = slice(None)) -> Sample:
        """Censor all the replicates, or one."""
        design, x, right = self._design, self._values[rows], setting.side == "right"
        underflows = None if self._underflows is None else self._underflows[rows]
        by_rank = design.scheme in ("type2", "percentile")
        censored = round(self._n * setting.fraction)
        if not (censored if by_rank else setting.fraction):
            return Sample(x, left_censored=underflows)

        limits: Any = setting.level
        if by_rank:
            cut = self._n - censored if right else censored
            below, above = x[..., cut - 1 : cut], x[..., cut : cut + 1]
            limits = below if right else above
            if design.scheme == "percentile":
                limits = 0.5 * below + 0.5 * above
            mask = (np.arange(self._n) >= cut) == right
        else:
            if design.scheme == "random":
                copies, dither = self._copies
                limits = move(design.family, copies, setting.level, dither)[rows]
            if underflows is None and design.family.support != "counts":  # spares two passes
                return Sample.from_limits(x, **{setting.side: limits})
            mask = x > limits if right else x <= limits

        x = np.minimum(x, limits) if right else np.maximum(x, limits)
        if not right:
            return Sample(x, left_censored=mask if underflows is None else mask | underflows)
        if underflows is not None:
            mask = mask & ~underflows
        return Sample(x, right_censored=mask, left_censored=underflows)
