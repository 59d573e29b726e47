"""The cells of the grid for `fastem.fit`: a case of data, fastem's call, and its peers' calls."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats
import surpyval
from survival import regression

import fastem
from fastem._families import FAMILIES

Work = Callable[[], Any]

SMALL = 1000  # values: below this, fastem need only match a closed form
TRUTH = {"normal": (-3.0, 7.0), "lognormal": (0.4, 1.1), "exponential": (13.0,), "poisson": (21.0,)}
KINDS = ("complete", "one limit", "right", "left", "binned", "intervals", "truncated")
SURPYVAL = {
    "gamma": "Gamma",
    "weibull": "Weibull",
    "loglogistic": "LogLogistic",
    "normal": "Normal",
    "lognormal": "LogNormal",
    "exponential": "Exponential",
    "poisson": "Poisson",
}
SURVREG = {
    "normal": "gaussian",
    **{f: f for f in ("weibull", "loglogistic", "lognormal", "exponential")},
}
CLOSED_FORMS = ("gamma", "normal", "lognormal", "exponential")  # in SciPy, for complete data


@dataclasses.dataclass(frozen=True)
class Cell:
    family: str
    kind: str
    n: int
    shape: float = 1.7
    censored: float = 0.35
    weighted: bool = False
    form: str = "float64"  # or float32, integer, strided, NaN gaps
    batch: str = ""  # axis 0, axis 1, sorted groups, shuffled groups, named groups
    samples: int = 1

    def __str__(self) -> str:
        plain = Cell(self.family, self.kind, self.n)
        notes = [f"shape {self.shape:g}"] * (self.shape != plain.shape)
        notes += [f"{self.censored:.0%} censored"] * (self.censored != plain.censored)
        notes += ["weighted"] * self.weighted + [self.form] * (self.form != plain.form)
        notes += [f"{self.samples:,} by {self.batch}"] * bool(self.batch)
        return ", ".join([self.family, self.kind, f"n = {self.n:,}", *notes])

    @property
    def values(self) -> int:
        return self.n * self.samples

    @property
    def is_closed_form(self) -> bool:
        return self.family in CLOSED_FORMS and self.kind == "complete" and not self.weighted

    def for_peers(self, most: int) -> "Cell":
        """What peers are timed on. Their time is then scaled by the number of values."""
        if self.is_closed_form:
            return dataclasses.replace(self, samples=min(self.samples, 1500))
        return dataclasses.replace(self, n=min(self.n, most), batch="", samples=1)


class Data:
    def __init__(self, cell: Cell) -> None:
        self.cell, family, size = cell, FAMILIES[cell.family], cell.values
        self.rng = rng = np.random.default_rng(size)
        truth = TRUTH.get(cell.family, (cell.shape, 40.0))
        x, other = np.asarray(family.draw(rng, (2, size), *truth), float)
        if family.support == "positive":
            x, other = np.clip(x, 1e-300, 1e300), np.clip(other, 1e-300, 1e300)
        if cell.form == "integer":
            x, other = np.ceil(x), np.ceil(other)
        self.columns: dict[str, Any] = self._censor(x, other)
        if cell.weighted:
            self.columns["weights"] = rng.integers(1, 5, size).astype(float)
        if cell.form == "NaN gaps":
            x = self.columns["values"]
            x[rng.random(size) < 0.1] = np.nan
        elif cell.form != "float64":
            x = self.columns["values"]
            dtype = {"float32": np.float32, "integer": np.int64}.get(cell.form)
            self.columns["values"] = x.astype(dtype) if dtype else x.repeat(3)[::3]

    def _censor(self, x: Any, other: Any) -> dict[str, Any]:
        kind, share, few = self.cell.kind, self.cell.censored, x[:5000]
        low, high = np.minimum(x, other), np.maximum(x, other)
        if kind == "one limit":
            limit = np.quantile(few, 1 - share, method="lower")
            return {"values": np.minimum(x, limit), "right_censored": x > limit}
        if kind in ("right", "left"):
            chosen = self.rng.random(len(x)) < share
            chosen[:3] = False
            values = np.where(chosen, low if kind == "right" else high, x)
            return {"values": values, f"{kind}_censored": chosen}
        if kind == "binned":
            inner = np.unique(np.quantile(few, np.linspace(0.05, 0.95, 12), method="lower"))
            edges = np.concatenate(([-np.inf], inner, [np.inf]))
            places = np.searchsorted(edges, x)
            return {"lower": edges[places - 1], "upper": edges[places]}
        if kind == "intervals":
            return {
                "lower": low + 0.7 * (x - low) - (self.cell.family == "poisson"),
                "upper": x + 0.3 * (high - x),
            }
        if kind == "truncated":
            return {"values": high, "truncated_below": low - (self.cell.family == "poisson")}
        return {"values": x}

    def _arranged(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The columns, and the options that go with them."""
        cell, columns, options = self.cell, self.columns, dict[str, Any](workers=1)
        if cell.form == "NaN gaps":
            options["nan_policy"] = "omit"
        if cell.batch.startswith("axis"):
            options["axis"] = axis = int(cell.batch[-1])
            shape = (cell.samples, cell.n) if axis else (cell.n, cell.samples)
            columns = {name: column.reshape(shape) for name, column in columns.items()}
        elif cell.batch:
            labels = np.arange(cell.values) // cell.n
            labels = labels if cell.batch == "sorted groups" else self.rng.permutation(labels)
            is_named = cell.batch == "named groups"
            options["groups"] = pd.Series(labels).map("site {}".format) if is_named else labels
        return columns, options

    def ours(self) -> Work:
        cell, (columns, options) = self.cell, self._arranged()
        make: Any = fastem.Sample.from_intervals if "lower" in columns else fastem.Sample
        if list(columns) == ["values"]:
            return lambda: fastem.fit(columns["values"], cell.family, **options).params
        return lambda: fastem.fit(make(**columns), cell.family, **options).params

    @cached_property
    def _ends(self) -> tuple[Any, Any]:
        columns = self.columns
        if "lower" in columns:
            return columns["lower"], columns["upper"]
        lower = np.where(columns.get("left_censored", False), -np.inf, columns["values"])
        upper = np.where(columns.get("right_censored", False), np.inf, columns["values"])
        return lower.astype(float), upper.astype(float)

    def peers(self) -> dict[str, Work]:
        """Their input is prepared beforehand, but a closed form drops NaN and splits a batch."""
        cell, family, columns = self.cell, FAMILIES[self.cell.family], self.columns
        known = {"floc": 0} if family.support == "positive" else {}
        theirs = getattr(scipy.stats, family.scipy_name)
        if cell.is_closed_form:
            columns, options = self._arranged()
            x, fit = columns["values"], partial(theirs.fit, **known)
            if "axis" in options:
                return {"SciPy": lambda: [fit(row) for row in (x if options["axis"] else x.T)]}
            if cell.batch:
                rows = pd.Series(x).groupby
                return {
                    "SciPy": lambda: [fit(x[i]) for i in rows(options["groups"]).indices.values()]
                }
            if cell.form == "NaN gaps":
                return {"SciPy": lambda: theirs.fit(x[~np.isnan(x)], **known)}
            return {"SciPy": lambda: theirs.fit(x, **known)}
        kept = ~np.isnan(self._ends[0]) & ~np.isnan(self._ends[1])
        lower, upper = (end[kept] for end in self._ends)
        weights, below = (columns.get(name) for name in ("weights", "truncated_below"))
        flags = np.select([lower == upper, upper == np.inf, lower == -np.inf], [0, 1, -1], 2)
        ends = np.where(flags == -1, upper, lower), np.where(flags == 1, lower, upper)
        x = np.column_stack(ends) if (flags == 2).any() else ends[0]
        model = getattr(surpyval, SURPYVAL[cell.family])
        peers: dict[str, Work] = {"surpyval": lambda: model.fit(x=x, c=flags, n=weights, tl=below)}
        if weights is None and below is None and family.support != "counts":
            data = scipy.stats.CensoredData.interval_censored(lower, upper) if flags.any() else x
            peers["SciPy"] = lambda: theirs.fit(data, **known)
        if below is None and cell.family in SURVREG:
            status, ones = np.array([1, 0, 3, 2], np.int32)[flags], np.ones((len(flags), 1))
            extra = {"weights": weights, "time2": ends[1] if (flags == 2).any() else None}

            def survreg() -> Any:
                data = regression.SurvregData(ends[0], status, ones, **extra)
                return regression.survreg_fit(
                    data, regression.SurvregDistribution(SURVREG[cell.family])
                )

            # It can give up early, and is then quick for no merit.
            with contextlib.suppress(Exception):
                found, params = np.ravel(survreg().scale)[0], self.ours()()
                if np.isclose(found, params.get("sigma", 1 / params.get("shape", 1)), 0.01, 0):
                    peers["survival"] = survreg
        return peers


def cells() -> Iterator[Cell]:
    for family, kind, n in product(FAMILIES, KINDS, (5, 70, 3000, 200_000, 10**7)):
        yield Cell(family, kind, n)
        if n in (70, 200_000):
            yield Cell(family, kind, n, weighted=True)
    sizes = (70, 200_000)
    for family, kind, n in product(
        ("gamma", "weibull", "loglogistic"), ("complete", "right", "intervals"), sizes
    ):
        yield from (Cell(family, kind, n, shape) for shape in (0.01, 0.3, 45, 1e6))
    for family, kind, n in product(FAMILIES, ("one limit", "right", "left"), (3000, 200_000)):
        yield Cell(family, kind, n, censored=0.99)
    for family, n, form in product(
        FAMILIES, (*sizes, 10**7), ("float32", "integer", "strided", "NaN gaps")
    ):
        yield Cell(family, "complete", n, form=form)
        if n in sizes:
            yield Cell(family, "right", n, form=form)
    batches = ("axis 0", "axis 1", "sorted groups", "shuffled groups", "named groups")
    for family, kind, batch, (n, samples) in product(
        ("gamma", "weibull", "normal"),
        ("complete", "right"),
        batches,
        ((12, 80_000), (700, 1500), (250_000, 4)),
    ):
        yield Cell(family, kind, n, batch=batch, samples=samples)
