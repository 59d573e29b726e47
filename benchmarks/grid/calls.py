"""The cells of the grid for the entry points other than `fastem.fit`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import iminuit
import numpy as np
import pandas as pd
import scipy.optimize
import scipy.special
import scipy.stats
import surpyval
from cells import CLOSED_FORMS, SMALL, Cell, Data, Work

import fastem
import fastem.stats
from fastem._families import FAMILIES

Contest = tuple[Work, dict[str, Work], float]  # fastem's call, the peers', and the target


def draw(n: int, shape: float = 1.7) -> Any:
    return np.random.default_rng(n).gamma(shape, 40, n)


def drop_in(cell: Cell, free_location: bool) -> Contest:
    family, columns = FAMILIES[cell.family], Data(cell).columns
    known = {} if free_location or family.support == "real" else {"floc": 0}
    data = columns["values"]
    if cell.kind == "right":
        data = scipy.stats.CensoredData.right_censored(data, columns["right_censored"])
    ours, theirs = (getattr(module, family.scipy_name) for module in (fastem.stats, scipy.stats))
    target = 1 if cell.family in CLOSED_FORMS and cell.kind == "complete" and cell.n < SMALL else 2
    return lambda: ours.fit(data, **known), {"SciPy": lambda: theirs.fit(data, **known)}, target


def tail(name: str, n: int, shape: float, varied: bool) -> Contest:
    x = np.maximum(draw(n, shape) / 40, 1e-300)
    a = shape * np.linspace(0.9, 1.1, n) if varied else shape
    ours, theirs = getattr(fastem.special, f"log_{name}"), getattr(scipy.special, name)
    return lambda: ours(a, x), {"SciPy": lambda: np.log(theirs(a, x))}, 1 if n < SMALL else 2


def moments(n: int) -> Contest:
    x, q = draw(n), scipy.special.gammaincc

    def by_differences() -> Any:
        z = x / 40
        tail, slope = q(1.7, z), (q(1.7 + 1e-5, z) - q(1.7 - 1e-5, z)) / 2e-5
        return 68 * q(2.7, z) / tail, np.log(40) + scipy.special.digamma(1.7) + slope / tail

    return lambda: fastem.special.gamma_tail_moments(1.7, 40, x), {"SciPy": by_differences}, 2


def own_density(n: int) -> Contest:
    x = np.random.default_rng(n).gumbel(3, 2, n)

    def gumbel(x: Any, params: Any) -> Any:
        z = (x - params[0]) / params[1]
        return -z - np.exp(-z) - np.log(params[1])

    def minuit() -> Any:
        solver = iminuit.Minuit(lambda params: -gumbel(x, params).sum(), (1.0, 1.0))
        solver.errordef, solver.limits[1] = 0.5, (1e-9, None)
        return solver.migrad().hesse()

    def bfgs() -> Any:
        return scipy.optimize.minimize(lambda params: -gumbel(x, params).sum(), (1.0, 1.0))

    return lambda: fastem.maximize(gumbel, (1.0, 1.0), x), {"iminuit": minuit, "SciPy": bfgs}, 2


def own_em(n: int) -> Contest:
    """A mixture of two exponentials, beside SciPy's fixed-point iteration."""
    x = np.random.default_rng(n).exponential(np.where(np.arange(n) % 3, 1.0, 4.0))

    def e_step(p: Any) -> Any:
        first, second = p[0] / p[1] * np.exp(-x / p[1]), (1 - p[0]) / p[2] * np.exp(-x / p[2])
        return first / (first + second)

    def m_step(share: Any) -> Any:
        return np.array(
            [share.mean(), share @ x / share.sum(), (1 - share) @ x / (1 - share).sum()]
        )

    def plain() -> Any:
        options = {"xtol": 1e-10, "maxiter": 10**5, "method": "iteration"}
        return scipy.optimize.fixed_point(lambda p: m_step(e_step(p)), [0.5, 0.5, 3], **options)

    return lambda: fastem.run_em(e_step, m_step, [0.5, 0.5, 3]), {"SciPy": plain}, 2


def after_a_fit(n: int, ours: Callable[[Any], Any], theirs: Callable[[Any], Any]) -> Contest:
    columns = Data(Cell("weibull", "right", n)).columns
    fit = fastem.fit(fastem.Sample(**columns), "weibull", workers=1)
    model = surpyval.Weibull.fit(x=columns["values"], c=columns["right_censored"].astype(int))
    return lambda: ours(fit), {"surpyval": lambda: theirs(model)}, 2


def comparison(n: int) -> Contest:
    x, names = draw(n), [f.scipy_name for f in FAMILIES.values() if f.support == "positive"]

    def loop() -> Any:
        return scipy.stats.norm.fit(x), [
            getattr(scipy.stats, name).fit(x, floc=0) for name in names
        ]

    return lambda: fastem.compare(x), {"SciPy": loop}, 2


def text(n: int, digits: int) -> Contest:
    cells = pd.Series(["<20" if x < 20 else str(x) for x in draw(n).round(digits)], dtype=object)

    def by_pandas() -> Any:
        return cells.str.startswith("<"), pd.to_numeric(cells.str.lstrip("<"))

    return lambda: fastem.Sample.from_text(cells), {"pandas": by_pandas}, 2


def unrivalled(work: Callable[..., Any], make: Callable[[], tuple[Any, ...]]) -> Contest:
    return partial(work, *make()), {}, 2


def gappy_table(n: int) -> tuple[Any]:
    x = draw(n).reshape(-1, 5).cumsum(axis=1)
    return (np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, x),)


def partly_classified(n: int) -> tuple[Any, Any]:
    cells = np.random.default_rng(n).random((n // 10, 10)) < 0.3
    cells[np.arange(len(cells)), np.arange(len(cells)) % 10] = True
    return np.ones(len(cells) + 10), np.vstack([cells, np.eye(10, dtype=bool)])


def study(n: int) -> Contest:
    options: Any = {"n": n, "fraction": 0.6, "scheme": "random", "replicates": 200, "workers": 1}
    return lambda: fastem.simulate("weibull", {"shape": 0.8, "scale": 5}, **options), {}, 2


LIMITS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "profile confint": (
        lambda fit: fit.confint(),
        lambda model: [model.param_cb(name, method="lr") for name in ("alpha", "beta")],
    ),
    "Wald confint": (
        lambda fit: fit.confint(method="wald"),
        lambda model: [model.param_cb(name, method="wald") for name in ("alpha", "beta")],
    ),
    "profile sf": (lambda fit: fit.sf(30), lambda model: model.cb(30, method="lr")),
    "Wald sf": (lambda fit: fit.sf(30, method="wald"), lambda model: model.cb(30, method="wald")),
}


def calls() -> Iterator[tuple[str, int, Callable[[], Contest]]]:
    continuous = [name for name in FAMILIES if name != "poisson"]
    for family, n in product(continuous, (8, 70, 3000, 200_000)):
        cell = Cell(family, "complete", n)
        yield f"drop-in {cell}", n, partial(drop_in, cell, False)
        if family != "normal":
            yield f"drop-in {cell}, free location", n, partial(drop_in, cell, True)
        yield (
            f"drop-in {family}, right, n = {n:,}",
            n,
            partial(drop_in, Cell(family, "right", n), False),
        )
    for name, n, shape, varied in product(
        ("gammainc", "gammaincc"), (5, 200_000), (0.01, 1.7, 45, 1e6), (False, True)
    ):
        label = f"log_{name}, n = {n:,}, shape {shape:g}" + ", varied" * varied
        yield label, n, partial(tail, name, n, shape, varied)
    for n in (70, 3000, 200_000):
        size = f"n = {n:,}"
        yield f"gamma_tail_moments, {size}", n, partial(moments, n)
        yield f"maximize, {size}", n, partial(own_density, n)
        yield f"run_em, {size}", n, partial(own_em, n)
        yield f"compare, {size}", n, partial(comparison, n)
        yield f"from_text, rounded, {size}", n, partial(text, n, 1)
        yield f"from_text, distinct, {size}", n, partial(text, n, 9)
        yield f"simulate, 200 of {size}", 200 * n, partial(study, n)
        for name, make in (
            ("fit_multivariate_normal", gappy_table),
            ("fit_multinomial", partly_classified),
        ):
            yield f"{name}, {size}", n, partial(unrivalled, getattr(fastem, name), partial(make, n))
        for name, pair in LIMITS.items():
            if n < 10_000 or "Wald" in name:  # surpyval's profile would take minutes
                yield f"{name}, {size}", n, partial(after_a_fit, n, *pair)
