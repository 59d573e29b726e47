"""Extreme and malformed input: every call gives a sound answer, or a documented error."""

import contextlib
import os
import re
import warnings
from functools import partial

import numpy as np
import pytest
import scipy.stats
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import BY_NAME

import fastem
import fastem.stats
from fastem import Sample, special

# FASTEM_FUZZ=100 makes a hundred times as many examples, and new ones each time.
EFFORT = int(os.environ.get("FASTEM_FUZZ", "0"))
NUMPYS = "truth value of an|could not be broadcast together"  # messages that name the cause


def fuzz(examples):
    return settings(
        max_examples=examples * (EFFORT or 1),
        derandomize=not EFFORT,
        database=None,
        deadline=30_000,
        suppress_health_check=list(HealthCheck),
    )


@contextlib.contextmanager
def documented_errors():
    """A ValueError counts only if fastem chose its words, and a warning only as a FitWarning."""
    with warnings.catch_warnings(action="ignore", category=fastem.FitWarning):
        warnings.filterwarnings("ignore", ".*NumPy timedelta")  # on comparing one with an option
        try:
            yield
        except (fastem.DataError, fastem.NoMLEError, fastem.ConvergenceError, scipy.stats.FitError):
            pass
        except (np.exceptions.AxisError, OverflowError, TypeError):  # an option of the wrong kind
            pass
        except (ValueError, DeprecationWarning) as error:  # NumPy 2.0 only warns of a truth value
            source = pytest.ExceptionInfo.from_exception(error).traceback[-1]
            is_own = source.frame.f_globals.get("__name__", "").startswith("fastem.")
            if not ((is_own and str(error).endswith(".")) or re.search(NUMPYS, str(error))):
                raise


EDGES = [0.0, -0.0, 5e-324, 1e-310, 1e-300, 1e-154, 1e154, 1e300, 1e308, 1.797e308, -1e308, -1.0]
ordinary = st.floats(0.1, 10) | st.integers(1, 9).map(float)
extreme = st.sampled_from([*EDGES, 1 + 2**-52, 2.0**53]) | st.floats(0, 1e308, exclude_min=True)
number = st.one_of(ordinary, ordinary, extreme, st.floats())
junk = st.sampled_from(
    [None, "", "a", "1", b"1", 1j, True, [], [[]], [1, [2]], {}, {1.0}, 10**400, object()]
)
anything = st.one_of(
    junk,
    number,
    st.lists(number | junk, max_size=4),
    arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0, max_side=3)),
)
family = st.sampled_from(list(BY_NAME))


def rarely(usual, odd=anything):
    return st.integers(0, 24).flatmap(lambda k: odd if k == 24 else usual)


@st.composite
def samples(draw, shapes=((1,), (2,), (3,), (5,), (9,), (0,))):
    """A function that makes the sample, since that may raise too."""
    shape = draw(st.sampled_from(shapes))
    element = draw(st.sampled_from([ordinary, ordinary, ordinary | extreme, number]))
    unit = draw(st.sampled_from([1, 1, 1, 1e-320, 1e-300, 1e300, 1e307]))

    def column(elements=element, unit=unit):
        with np.errstate(all="ignore"):
            return draw(arrays.arrays(float, shape, elements=elements, fill=st.nothing())) * unit

    x, other, kinds = column(), column(), column(st.integers(0, 3), 1)
    low, high = np.minimum(x, other), np.maximum(x, other)
    make, arguments = draw(
        st.sampled_from(
            [
                (Sample, {"values": x}),
                (Sample, {"values": x, "right_censored": kinds == 1, "left_censored": kinds == 2}),
                (Sample.from_limits, {"values": x, "right": other}),
                (Sample.from_limits, {"values": x, "left": other}),
                (Sample.from_intervals, {"lower": low, "upper": np.where(kinds < 2, low, high)}),
            ]
        )
    )
    if draw(st.booleans()):
        arguments["weights"] = column(draw(st.sampled_from([ordinary, number])), 1)
    if draw(st.integers(0, 5)) == 5:
        arguments["truncated_below"] = np.minimum(column(), low)
    if draw(st.integers(0, 5)) == 5:
        arguments["truncated_above"] = np.maximum(column(), high)
    return partial(
        make, **{name: draw(rarely(st.just(given))) for name, given in arguments.items()}
    )


@st.composite
def fit_options(draw):
    name = draw(family)
    values = st.dictionaries(st.sampled_from(list(BY_NAME[name].truth)), rarely(number), max_size=2)
    choices = {
        "fixed": values,
        "start": values,
        "loc": st.just("fit") | number,
        "zeros": st.just("separate"),
        "nan_policy": st.just("omit"),
        "method": st.sampled_from(["em", "gradient"]),
        "tol": st.sampled_from([1e-300, 0.5]),
        "trace": st.booleans(),
        "workers": st.integers(0, 3),
    }
    keys = draw(st.sets(st.sampled_from(list(choices)), max_size=2))
    return {"family": name, "max_iter": 500, **{key: draw(rarely(choices[key])) for key in keys}}


def check(fit):
    repr(fit), fit._repr_html_(), fit.to_dict(), fit.cov, fit.trace
    estimates = np.array(list(fit.params.values()))
    assert np.array_equal(np.isfinite(estimates).all(axis=0), fit.converged)
    is_interior = np.equal(fit.status, fastem.Status.CONVERGED)
    assert np.all(np.array(list(fit.se.values()))[:, is_interior] >= 0)
    assert not np.any(np.isnan(fit.loglik) & is_interior)


@fuzz(1500)
@given(samples(), fit_options())
def test_fit(make, options):
    with documented_errors():
        fit = fastem.fit(make(), **options)
        check(fit)
        if fit.status == fastem.Status.CONVERGED and set(options) <= {
            "family",
            "max_iter",
            "start",
        }:
            for name, value in fit.params.items():  # no neighbour is higher
                for sign in (-1, 1):
                    with documented_errors():
                        moved = fit.params | {
                            name: value + sign * min(fit.se[name], 0.1 * abs(value))
                        }
                        there = fastem.fit(fit.sample, fit.family, fixed=moved).loglik
                        assert there <= fit.loglik + 1e-7 * (
                            abs(fit.loglik) + sum(fit.counts.values())
                        )


@fuzz(400)
@given(samples([(3, 4), (0, 3), (3, 0), (2, 1, 3)]), fit_options(), rarely(st.integers(-1, 1)))
def test_batches(make, options, axis):
    with documented_errors():
        fit = fastem.fit(make(), axis=axis, **options)
        check(fit)
        for low, high in fit.confint().values():
            assert np.array_equal(low <= high, fit.converged)


@fuzz(200)
@given(
    samples([(5,)]), rarely(st.lists(rarely(st.sampled_from("ab"), junk), min_size=5, max_size=5))
)
def test_groups(make, groups):
    with documented_errors():
        check(fastem.fit(make(), groups=groups, nan_policy="omit"))


@fuzz(800)
@given(
    samples(),
    fit_options(),
    rarely(st.floats(0, 1)),
    rarely(number),
    rarely(st.just(0.9) | st.floats(0, 1)),
    rarely(st.sampled_from(["profile", "profile", "wald", "bootstrap"])),
)
def test_limits(make, options, p, t, level, method):
    with documented_errors():
        fit = fastem.fit(make(), **options)
        how = {"level": level, "method": method, "resamples": 30}
        found = [(fit.params[name], *pair) for name, pair in fit.confint(**how).items()]
        for estimate in (fit.mean(**how), fit.sf(t, **how), fit.quantile(p, **how)):
            found.append((estimate.value, estimate.low, estimate.high))
        for value, low, high in found:
            assert np.all(low <= high)
            if method != "bootstrap" and "tol" not in options:
                assert np.all((low <= value) & (value <= high))


@fuzz(300)
@given(samples(), fit_options(), rarely(st.just(12)), rarely(st.integers(0)))
def test_resampling(make, options, resamples, seed):
    with documented_errors():
        fit = fastem.fit(make(), **options)
        if sum(fit.counts.values()) < 1e4 and not (
            isinstance(resamples, np.ndarray) and resamples.size
        ):
            with documented_errors():
                assert np.isfinite(
                    [*fit.bias_corrected(resamples=resamples, seed=seed).values()]
                ).all()
            statistic, pvalue = fit.goodness_of_fit(resamples=resamples, seed=seed)
            assert 0 <= statistic <= 1
            assert 0 < pvalue <= 1


@fuzz(200)
@given(samples(), rarely(st.none() | st.lists(family)))
def test_compare(make, families):
    with documented_errors():
        comparison = fastem.compare(make(), families)
        assert comparison.best.aic == min(fit.aic for fit in comparison.values())
        assert comparison.best.family in repr(comparison)


@fuzz(500)
@given(rarely(st.lists(st.text("0123.,<>=≤ eE-+ND()٣", max_size=7) | st.text() | number | junk)))
def test_text(cells):
    with documented_errors():
        check(fastem.fit(Sample.from_text(cells), nan_policy="omit"))


@fuzz(500)
@given(
    st.sampled_from(fastem.stats.__all__),
    rarely(st.lists(number, max_size=6)),
    st.dictionaries(st.sampled_from(["floc", "fscale"]), rarely(number), max_size=1),
)
def test_drop_in(name, data, keywords):
    with documented_errors():
        found = getattr(fastem.stats, name).fit(data, **keywords)
        assert all(np.isfinite(np.asarray(value, float)).all() for value in found)
        assert found[-1] > 0


@fuzz(1000)
@given(rarely(number), rarely(number), rarely(number), rarely(st.integers(0, 2)))
def test_special(a, x, scale, derivatives):
    with documented_errors():
        special.log_gammainc(a, x, derivatives), special.gamma_tail_moments(a, scale, x, "left")
        lower, upper = special.log_gammainc(a, x), special.log_gammaincc(a, x)
        if all(type(value) is float and 0 < value < np.inf for value in (a, x, scale)):
            assert np.exp(lower) + np.exp(upper) == pytest.approx(1, abs=1e-13)
            assert special.gamma_tail_moments(a, scale, x)[0] >= x * (1 - 1e-6) - 1e-300


@fuzz(200)
@given(
    samples(),
    rarely(st.lists(rarely(number), min_size=2, max_size=2)),
    st.dictionaries(
        st.sampled_from(["bounds", "starts", "diff_step", "seed", "grad", "method"]),
        rarely(
            st.sampled_from([[None, (0, None)], 2, 1e-4, "fixed_step"]),
            junk.filter(lambda x: x != 10**400),
        ),
        max_size=1,
    ),
)
def test_maximize(make, start, options):
    def gaussian(x, params):
        return -0.5 * ((x - params[0]) / params[-1]) ** 2 - np.log(params[-1])

    def tail(sign):
        return lambda x, params: scipy.special.log_ndtr(sign * (x - params[0]) / params[-1])

    with documented_errors():
        tails = {"logcdf": tail(1), "logsf": tail(-1)}
        fit = fastem.maximize(gaussian, start, make(), max_iter=60, **tails, **options)
        assert np.isfinite([*fit.params, fit.loglik]).all()
        low, high = fit.confint().T
        assert np.all((low <= fit.params) & (fit.params <= high))


@fuzz(200)
@given(
    family,
    st.lists(rarely(number), min_size=2, max_size=2),
    rarely(st.integers(0, 9), junk),
    rarely(st.floats(0, 1)),
    rarely(st.sampled_from(["type1", "type2", "percentile", "random"])),
)
def test_simulate(name, values, n, fraction, scheme):
    with documented_errors():
        params = dict(zip(BY_NAME[name].truth, values, strict=False))
        study = fastem.simulate(name, params, n=n, fraction=fraction, scheme=scheme, replicates=5)
        assert all(np.isnan(row["mean"]) == (row["failed"] == 5) for row in study.rows)
        assert name in repr(study)


def tables(elements):
    shapes = arrays.array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=4)
    return rarely(arrays.arrays(float, shapes, elements=elements, fill=st.nothing()))


@fuzz(400)
@given(tables(st.one_of(ordinary, ordinary, st.just(np.nan), number)))
def test_multivariate_normal(table):
    with documented_errors():
        fit = fastem.fit_multivariate_normal(table, max_iter=200)
        assert np.isfinite(
            [fit.loglik, *fit.mean, *fit.cov.ravel(), *fit.impute(table).ravel()]
        ).all()


@fuzz(400)
@given(rarely(st.lists(number, max_size=3)), tables(st.sampled_from([0, 1, 1])))
def test_multinomial(counts, cells):
    with documented_errors():
        fit = fastem.fit_multinomial(counts, cells, max_iter=200)
        assert fit.probabilities.sum() == pytest.approx(1)


@fuzz(200)
@given(rarely(number), rarely(number), rarely(st.just(50)))
def test_run_em(start, target, max_iter):
    with documented_errors():
        result = fastem.run_em(lambda p: p, lambda _: target, start, max_iter=max_iter)
        assert np.array_equal(np.ravel(result.params), np.ravel(np.asarray(target, float)))
