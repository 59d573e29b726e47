"""A race: the same work done by fastem and by its rivals, timed side by side."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pytest


@dataclass(frozen=True)
class Runner:
    work: Callable[[], Any]  # what is timed
    answer: Callable[[Any], Any] = np.asarray  # turns its result into numbers to compare
    units: int = 1  # times are divided by this, where a slow rival does a part of the work


@dataclass(frozen=True)
class Race:
    name: str
    runners: Callable[[], dict[str, Runner]]  # makes the data; "fastem" and each rival
    rivals: tuple[str, ...]
    target: float  # the least ratio of the fastest rival's time to fastem's
    rtol: float | None = 2e-3  # what the peers' optimisers reach; None if the work differs


@cache
def _field(race: Race) -> dict[str, Runner]:
    _field.cache_clear()  # keep one race's data at a time
    return race.runners()


def as_benchmark(races: list[Race]) -> Callable[..., None]:
    """Return a pytest function that checks, then times, each runner of each race."""
    entries = [(race, name) for race in races for name in ("fastem", *race.rivals)]

    @pytest.mark.parametrize(("race", "name"), entries, ids=[f"{r.name}: {n}" for r, n in entries])
    def test(benchmark: Any, race: Race, name: str) -> None:
        ours, runner = _field(race)["fastem"], _field(race)[name]
        with warnings.catch_warnings():
            if name != "fastem":
                warnings.simplefilter("ignore")
            began = time.perf_counter()
            answer = np.ravel(runner.answer(runner.work()))
            seconds = time.perf_counter() - began
            assert np.isfinite(answer).all()
            if race.rtol is not None:
                expected = np.ravel(ours.answer(ours.work()))[: answer.size]
                np.testing.assert_allclose(answer, expected, rtol=race.rtol, atol=1e-15)
            benchmark.group = race.name
            benchmark.extra_info.update(runner=name, units=runner.units, target=race.target)
            if seconds > 0.2:
                benchmark.pedantic(runner.work, rounds=1 if seconds > 3 else 3)
            else:
                benchmark(runner.work)

    return test
