"""What is particular to one family or another."""

import mpmath as mp
import numpy as np
import pytest
from support import BY_NAME, MODELS, assert_same_fit

import fastem
from fastem import DataError, NoMLEError, Sample, Status
from fastem._families import FAMILIES


def test_the_tests_cover_every_family():
    assert [(m.name, tuple(m.truth), m.methods) for m in MODELS] == [
        (family.name, family.parameters, family.methods) for family in FAMILIES.values()
    ]


@pytest.mark.parametrize("size", [7, 5000])
@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (1e12, 1), (0, 1e307), (-1e-300, 1e-305)])
def test_normal_closed_form(size, offset, spread):
    x = offset + spread * np.random.default_rng(0).normal(size=size)
    with mp.workdps(50):
        mean = mp.fsum(x) / size
        deviation = mp.sqrt(mp.fsum((value - mean) ** 2 for value in map(mp.mpf, x)) / size)
    expected = {"mu": float(mean), "sigma": float(deviation)}
    assert fastem.fit(x, "normal").params == pytest.approx(expected, rel=1e-12, abs=0)


def test_on_counts_the_ends_matter():
    def fit(sample):
        return fastem.fit(sample, "poisson")

    x, inf = [0, 2, 3, 1, 4], np.inf
    at_least_five_and_at_most_one = fit(Sample.from_intervals([*x, 4, -inf], [*x, inf, 1]))
    for sample in (
        Sample([*x, 4, 1], right_censored=[0] * 5 + [1, 0], left_censored=[0] * 6 + [1]),
        Sample([*x, 4.5, 1.5], right_censored=[0] * 5 + [1, 0], left_censored=[0] * 6 + [1]),
        Sample.from_limits([*x, 5, 1], right=5, left=[-inf] * 6 + [1]),
        Sample.from_limits([*x, 9, 0], right=4.2, left=[-inf] * 6 + [1.9]),
        Sample.from_intervals([*x, 4.9, -0.5], [*x, inf, 1.2]),
    ):
        assert_same_fit(fit(sample), at_least_five_and_at_most_one)
    # A lower end of 0 excludes 0.
    assert_same_fit(fit(Sample.from_intervals([*x, 0], [*x, 1])), fit([*x, 1]))


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ([1, 2.5], "position 1 is 2.5.*whole"),
        ([1, -1], "negative"),
        ([1, 1e17], "2\\*\\*53"),
        (Sample.from_intervals([1, 2.2], [1, 2.7]), "no whole number"),
    ],
)
def test_impossible_counts(sample, message):
    with pytest.raises(DataError, match=message):
        fastem.fit(sample, "poisson")


@pytest.mark.parametrize("sample", [[0, 0, 0], Sample([0, 3], left_censored=[0, 1])])
def test_a_poisson_mean_of_zero_is_a_boundary_estimate(sample):
    fit = fastem.fit(sample, "poisson")
    assert (fit.status, fit.converged) == (Status.BOUNDARY, True)
    assert (fit.params["mean"], fit.loglik, np.isnan(fit.se["mean"])) == (0, 0, True)


def test_large_counts():
    x = np.random.default_rng(0).poisson(1e12, 50_000)
    fit = fastem.fit(x, "poisson")
    mean = mp.mpf(int(x.sum())) / len(x)
    assert fit.params["mean"] == pytest.approx(float(mean), rel=1e-14)
    with mp.workdps(40):
        exact = mp.fsum(int(k) * mp.log(mean) - mean - mp.loggamma(int(k) + 1) for k in x[:50])
    few = fastem.fit(x[:50], "poisson", fixed={"mean": float(mean)})
    assert few.loglik == pytest.approx(float(exact), rel=1e-9)


@pytest.mark.parametrize(
    ("family", "fixed"),
    [("normal", {"mu": 3}), ("lognormal", {"mu": np.log(3)}), ("weibull", {"scale": 3})],
)
def test_at_a_fixed_position_the_spread_may_have_no_maximum(family, fixed):
    with pytest.raises(NoMLEError, match="narrower"):
        fastem.fit([3, 3], family, fixed=fixed)
    with pytest.raises(NoMLEError, match="narrower"):
        fastem.fit(Sample([1, 2], right_censored=True), family, fixed=fixed)
    with pytest.raises(NoMLEError, match="wider"):
        fastem.fit(Sample([4, 5], right_censored=True), family, fixed=fixed)
    lower = np.array([0.5, 1, 3.5])  # all censored on one side, and yet there is a maximum
    fit = fastem.fit(Sample(lower, right_censored=True), family, fixed=fixed)
    assert BY_NAME[family].improvement(fit, lower, np.inf) < 1e-9


def test_a_likelihood_that_rounds_to_one_has_no_estimate():
    with pytest.raises(NoMLEError, match="equally well"):
        fastem.fit(Sample.from_intervals([1], [30]), fixed={"shape": 1000})
