from itertools import product

import numpy as np
import pytest
import scipy.optimize
from support import (
    CONTINUOUS,
    among,
    as_sample,
    assert_same_fit,
    each_method,
    truncated_rows,
)

import fastem
from fastem import DataError, NoMLEError, Sample, Status

INF = np.inf


@each_method
@pytest.mark.parametrize("size", [80, 3000])
def test_the_fit_is_the_maximum(model, method, size):
    columns = truncated_rows(model, size)
    fit = fastem.fit(as_sample(*columns), model.name, method=method, trace=True)
    assert fit.loglik == pytest.approx(model.loglik(fit.params.values(), *columns), rel=1e-11)
    assert model.improvement(fit, *columns) < 1e-9
    assert np.all(np.diff(fit.trace.loglik) >= -1e-13 * abs(fit.loglik))


def test_the_exponential_forgets_its_entry_times():
    entry, exit_ = np.array([1.0, 50, 300, 7]), np.array([3.0, 51, 309, 7])
    fit = fastem.fit(
        Sample(exit_, right_censored=[0, 1, 0, 0], truncated_below=entry), "exponential"
    )
    assert fit.params["scale"] == pytest.approx(12 / 3, rel=1e-12)


@among(CONTINUOUS)
def test_rows_are_cut_down_to_their_windows(model):
    x = list(1 + np.abs(model.draw(30)))
    sample = Sample(
        [*x, 2, 1, 3],
        left_censored=[0] * 30 + [1, 0, 0],
        right_censored=[0] * 30 + [0, 1, 1],
        truncated_below=[-INF] * 30 + [1, 1, -INF],
        truncated_above=[INF] * 32 + [4],
    )
    expected = as_sample([*x, 1, 3], [*x, 2, 4], None, [-INF] * 30 + [1, -INF], [INF] * 31 + [4])
    fit = fastem.fit(sample, model.name)
    assert_same_fit(fit, fastem.fit(expected, model.name))
    assert fit.counts == {"exact": 30, "right": 2, "left": 1, "interval": 0}


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (Sample([3, 1], truncated_below=2), r"position 1 \(1.0\).*window \(2.0, inf\]"),
        (Sample([3, 1], truncated_above=2), "position 0.*window"),
        (Sample([3, 2], left_censored=[0, 1], truncated_below=2), "position 1.*window"),
        (Sample([1, 2], right_censored=[0, 1], truncated_above=2), "position 1.*window"),
        (Sample([2, 2], truncated_below=2, truncated_above=2), "position 0.*window"),
        (Sample([3, 4], truncated_below=[1, np.nan]), "position 1 has a NaN limit"),
        (Sample([3, 4], truncated_above=[9, np.nan]), "position 1 has a NaN limit"),
        (Sample([3, -4], right_censored=[0, 1], truncated_below=1), "position 1.*negative"),
    ],
)
def test_rows_outside_their_windows(sample, message):
    with pytest.raises(DataError, match=message):
        fastem.fit(sample)


@pytest.mark.parametrize(
    ("family", "sample"),
    [
        # Heavier-tailed than the family allows: the fit runs to a Pareto or an exponential.
        *(
            (family, Sample([1.01, 1.02, 1.05, 1.1, 1.3, 90], truncated_below=1))
            for family in ("gamma", "weibull", "loglogistic", "normal", "lognormal")
        ),
        ("exponential", Sample([0.5, 0.7, 0.9], truncated_above=1)),
        ("poisson", Sample([1, 1, 1], truncated_below=0)),
        # A local peak, with the edge above it.
        (
            "weibull",
            as_sample(
                [1.254, 1.176, 1.726],
                [INF, 1.176, INF],
                None,
                [0.73, 0.645, 1.721],
                [6.038, 1.744, 1.967],
            ),
        ),
    ],
)
def test_a_supremum_at_the_edge(family, sample):
    with pytest.raises(NoMLEError, match="edge"):
        fastem.fit(sample, family)


@pytest.mark.filterwarnings("ignore::fastem.FitWarning")
@pytest.mark.parametrize("size", [3, 8])
def test_small_samples_end_at_a_maximum_or_have_none(model, size):
    columns = truncated_rows(model, (1000, size), seed=size)
    batch = fastem.fit(as_sample(*columns), model.name, axis=1)
    assert batch.status.max() <= Status.NO_MLE
    for i in np.flatnonzero(batch.status == Status.CONVERGED)[:8]:
        one = [column[i] for column in columns]
        assert model.improvement(fastem.fit(as_sample(*one), model.name), *one) < 1e-7

    # Where there is said to be none, a search of a wide box ends far out, or at certainty.
    truth = np.array(list(model.truth.values()))
    logged = np.array([name != "mu" for name in model.truth])
    for i in np.flatnonzero(batch.status == Status.NO_MLE)[:3]:

        def loss(z, i=i):
            params = np.where(logged, truth * np.exp(z), truth + np.sinh(z))
            value = -model.loglik(params, *(column[i] for column in columns))
            return value if np.isfinite(value) else 1e9

        start = min(
            product(np.linspace(-4, 4, 9), repeat=len(truth)), key=lambda z: loss(np.array(z))
        )
        found = scipy.optimize.minimize(
            loss, start, method="Nelder-Mead", bounds=[(-5, 5)] * len(truth)
        )
        assert np.abs(found.x).max() > 2.5 or found.fun < 1e-9


def test_zero_truncated_counts():
    counts = np.array([1, 1, 1, 2, 2, 3, 5])
    mean = fastem.fit(Sample(counts, truncated_below=0), "poisson").params["mean"]
    assert mean / -np.expm1(-mean) == pytest.approx(counts.mean(), rel=1e-12)
    with pytest.raises(DataError, match="window"):
        fastem.fit(Sample(counts, truncated_below=1), "poisson")
