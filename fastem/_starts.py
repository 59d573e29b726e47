"""Further starting points, to find the highest of several maxima."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastem._arrays import Floats
from fastem._sample import Sample


def explore(
    sample: Sample,
    axis: int,
    start: Floats,
    limits: Floats,
    count: int,
    seed: Any,
    climb_briefly: Callable[[Sample, Floats], Floats],
) -> Iterator[Floats]:
    """Yield `count` starts, each with a row for each sample.

    Two in three are fitted to a run of neighbouring values, and so land on the data's clusters,
    whatever the parameters mean. The others are scattered around `start`.
    """
    rng = np.random.default_rng(0 if seed is None else seed)
    values, upper, *marks, weights, below, above = sample._columns
    keys = values if upper is None else np.where(np.isfinite(values), values, upper)
    keys = np.where(weights == 0, np.nan, keys) if weights is not None else keys
    ranks = np.argsort(np.argsort(keys, axis), axis)
    present = np.sum(~np.isnan(keys), axis, keepdims=True)
    guided = count - count // 3
    for i in range(guided):
        centre = (i + rng.random()) / guided * present
        near = np.abs(ranks + 0.5 - centre) <= np.maximum(
            present / (2 * guided), start.shape[1] - 0.5
        )
        chosen = near * (1.0 if weights is None else weights)
        yield climb_briefly(
            sample._with_columns(values, upper, *marks, chosen, below, above), start
        )

    low, high = limits[:2]
    for _ in range(count - guided):
        jump = rng.normal(size=start.shape)
        # Scaling keeps the sign, which may be all that keeps a parameter in its domain.
        point = np.where(start == 0, jump, start * np.exp(jump))
        point = np.where(np.isfinite(low), low + (start - low) * np.exp(jump), point)
        point = np.where(np.isfinite(high), high - (high - start) * np.exp(jump), point)
        yield np.where(np.isfinite(high - low), low + (high - low) * rng.random(start.shape), point)
