import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal
from support import (
    BY_NAME,
    GAMMA,
    POSITIVE,
    among,
    as_sample,
    assert_same_fit,
    mixed_rows,
    numbers,
    truncated_rows,
)

import fastem
from fastem import DataError, NoMLEError, Sample, Status

SHAPED = [model for model in POSITIVE if len(model.truth) == 2]


@among(POSITIVE)
@pytest.mark.parametrize("loc", [-3.0, 5.0])
def test_a_known_location_shifts_everything(model, loc):
    lower, upper, weights, below, above = truncated_rows(model, 100)
    expected = fastem.fit(as_sample(lower, upper, weights, below, above), model.name)
    sample = as_sample(lower + loc, upper + loc, weights, below + loc, above + loc)
    fit = fastem.fit(sample, model.name, loc=loc)
    assert_same_fit(fit, expected)
    assert fit.dist.median() == pytest.approx(expected.dist.median() + loc)


def test_ends_below_a_known_location_are_open():
    x = [6, 7, 9, 12]
    fit = fastem.fit(Sample.from_intervals([*x, 2, 3], [*x, 8, np.inf]), loc=5)
    assert_same_fit(fit, fastem.fit(Sample.from_intervals([1, 2, 4, 7, 0], [1, 2, 4, 7, 3])))
    with pytest.raises(DataError, match=r"position 1 is 7.0, which is not above loc=7"):
        fastem.fit([8, 7], loc=7)


@among(SHAPED)
@pytest.mark.parametrize("rows", ["exact", "mixed", "truncated"])
def test_a_free_location_is_a_maximum_with_the_right_covariance(model, rows):
    x = model.draw(400)
    columns = {
        "exact": (x, x),
        "mixed": mixed_rows(model, 400),
        "truncated": truncated_rows(model, 400),
    }[rows]
    fit = fastem.fit(as_sample(*columns), model.name, loc="fit")
    params, steps = np.array(list(fit.params.values())), 1e-4 * np.diag(list(fit.se.values()))

    def loglik(at):
        return model.loglik(at[:2], *columns, loc=at[2])

    def second(u, v):
        corners = [(a * b, params + 5 * (a * u + b * v)) for a in (1, -1) for b in (1, -1)]
        return sum(sign * loglik(at) for sign, at in corners) / (100 * u.sum() * v.sum())

    assert (list(fit.params)[2], fit.status) == ("loc", Status.CONVERGED)
    assert fit.loglik == pytest.approx(loglik(params), rel=1e-11)
    assert model.improvement(fit, *columns) < 1e-9
    assert_allclose(
        np.linalg.inv(fit.cov), [[-second(u, v) for u in steps] for v in steps], 2e-3, 1e-3
    )


@pytest.mark.parametrize("offset", [0, -50, 1e6])
def test_the_gammas_location_solves_its_equation(offset):
    x = GAMMA.draw(1000) + offset
    fit = fastem.fit(x, loc="fit")

    def score(loc):
        shape, scale = fastem.fit(x, loc=loc).params.values()
        return 1 / scale - (shape - 1) * np.mean(1 / (x - loc))

    root = scipy.optimize.brentq(score, x.min() - 2, x.min() - 1e-3, xtol=1e-13)
    assert fit.params["loc"] == pytest.approx(root, abs=1e-9)


@pytest.mark.parametrize("family", ["gamma", "weibull", "loglogistic"])
def test_an_unbounded_likelihood_puts_the_location_at_the_smallest_value(family):
    x = 3 + BY_NAME[family].freeze(0.5, 2.0).rvs(200, random_state=0)
    fit = fastem.fit(x, family, loc="fit")
    loc = np.nextafter(x.min(), -np.inf)
    rest = fastem.fit(np.sort(x)[1:], family, loc=loc)
    assert (fit.status, fit.counts["exact"]) == (Status.BOUNDARY, 200)
    assert fit.params == pytest.approx(rest.params | {"loc": loc}, rel=1e-12)
    assert fit.params["loc"] == loc
    assert np.isnan([fit.loglik, fit.se["loc"]]).all()


@pytest.mark.parametrize("options", [{"family": "exponential"}, {"fixed": {"shape": 1}}])
def test_a_bounded_likelihood_keeps_every_row(options):
    x = np.array([4.0, 5, 7, 12, 9])
    fit = fastem.fit(Sample(x, right_censored=x > 10), loc="fit", **options)
    assert (fit.params["loc"], fit.params["scale"]) == pytest.approx((4, 17 / 4))
    assert (fit.status, fit.loglik) == (Status.BOUNDARY, pytest.approx(-4 * np.log(17 / 4) - 4))


def test_left_censoring_gives_the_exponential_an_interior_location():
    model = BY_NAME["exponential"]
    x = 3 + model.draw(200)
    rows = np.where(x < 4, -np.inf, x), np.maximum(x, 4)
    fit = fastem.fit(Sample.from_intervals(*rows), model.name, loc="fit")
    assert fit.status == Status.CONVERGED
    assert model.improvement(fit, *rows) < 1e-9


@pytest.mark.parametrize("fixed", [{"shape": 2.5}, {"scale": 2.0}, {"shape": 1e9}, GAMMA.truth])
def test_a_free_location_with_fixed_parameters(fixed):
    x = GAMMA.draw(100)
    fit = fastem.fit(x, loc="fit", fixed=fixed)
    assert all(fit.se[name] == 0 for name in fixed)
    for step in (-0.05, 0.05):
        near = fastem.fit(x, loc=fit.params["loc"] + step * fit.se["loc"], fixed=fixed)
        assert fit.loglik - near.loglik == pytest.approx(0.05**2 / 2, rel=0.1)


@among(SHAPED)
def test_data_skewed_to_the_left_has_no_location(model):
    with pytest.raises(NoMLEError, match="location runs to -inf"):
        fastem.fit(-np.random.default_rng(0).exponential(size=200), model.name, loc="fit")


@pytest.mark.parametrize(
    ("sample", "error"),
    [
        ([2, 2, 2], NoMLEError),
        (Sample([1, 2], right_censored=True), NoMLEError),
        (Sample([1, 2], left_censored=True), NoMLEError),
        ([1, 2, np.nan], DataError),
        ([1, 2, np.inf], DataError),
        ([1, 2, -np.inf], DataError),
        ([], DataError),
    ],
)
@pytest.mark.parametrize("family", ["gamma", "exponential"])
def test_a_free_location_on_hopeless_data(family, sample, error):
    with pytest.raises(error):
        fastem.fit(sample, family, loc="fit")


@pytest.mark.filterwarnings("ignore::fastem.FitWarning")
@among(POSITIVE)
@pytest.mark.parametrize("size", [6, 25])
def test_no_interior_maximum_is_missed(model, size):
    x = model.draw((150, size))
    batch = fastem.fit(x, model.name, axis=1, loc="fit")
    assert batch.status.max() <= Status.NO_MLE
    gaps = np.exp(np.linspace(-12, 5, 200))
    locs = x.min(axis=1, keepdims=True) - gaps * np.ptp(x, axis=1, keepdims=True)
    copies = np.broadcast_to(x[:, None], (*locs.shape, size))
    profile = fastem.fit(copies, model.name, axis=2, loc=locs).loglik
    inner = profile[:, 1:-1]
    peaks = np.where(inner > np.maximum(profile[:, :-2], profile[:, 2:]), inner, -np.inf).max(
        axis=1
    )
    found = np.isfinite(peaks)
    assert_array_equal(batch.status[found], Status.CONVERGED)
    assert np.all(batch.loglik[found] >= peaks[found] - 1e-9)


def test_a_batch_of_free_locations_equals_a_loop():
    x = GAMMA.draw((80, 3)) + np.arange(3)
    batch = fastem.fit(x, axis=0, loc="fit", trace=True)
    for i in range(3):
        assert_array_equal(numbers(batch)[:, i], numbers(fastem.fit(x[:, i], loc="fit")))
    assert_array_equal(batch.trace.params["loc"][:, 0], batch.params["loc"])


@pytest.mark.parametrize("seed", [1, 17, 18])
def test_a_peak_is_found_though_truncation_makes_other_locations_fail(seed):
    model = BY_NAME["loglogistic"]
    x = 10 + model.freeze(1.3, 2).rvs(150, random_state=seed)
    x = x[x > 10.8]
    fit = fastem.fit(Sample(x, truncated_below=10.8), model.name, loc="fit")
    assert fit.status == Status.CONVERGED
    assert model.improvement(fit, x, x, below=10.8) < 1e-8


def test_rounded_data_with_many_ties_at_the_smallest_value_is_refused():
    with pytest.raises(NoMLEError, match="rounded values as intervals"):
        fastem.fit(np.round(np.random.default_rng(1).gamma(0.5, 1, 1000)), loc="fit")


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_a_free_location_follows_the_units(unit):
    x = GAMMA.draw(200)
    expected = np.array(list(fastem.fit(x, loc="fit").params.values())) * [1, unit, unit]
    assert_allclose(list(fastem.fit(x * unit, loc="fit").params.values()), expected, rtol=1e-7)
