"""The nonparametric estimate, and the test that rests on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from support import BY_NAME, CONTINUOUS, GAMMA, among, as_sample, censor, truncated_rows

import fastem
from fastem import Sample
from fastem._inference import nonparametric
from fastem._inference.rows import as_ranges, present_rows

POISSON = BY_NAME["poisson"]


def steps_of(sample, family="gamma"):
    job = fastem.fit(sample, family)._job
    return nonparametric.estimate(as_ranges(job, present_rows(job)), family != "poisson")


def at(steps, x):
    return np.append(0, steps.cdf)[np.searchsorted(steps.ends, x, "right")]


def test_weights_count_as_repeats_in_kaplan_meier():
    rng = np.random.default_rng(0)
    x, censored, weights = GAMMA.draw(40).round() + 1, rng.random(40) < 0.4, rng.integers(0, 4, 40)
    expected = stats.ecdf(
        stats.CensoredData.right_censored(x.repeat(weights), censored.repeat(weights))
    )
    steps = steps_of(Sample(x, right_censored=censored, weights=weights / 7))
    assert_allclose(at(steps, x), expected.cdf.evaluate(x), atol=1e-14)
    mirrored = steps_of(Sample(-x, left_censored=censored, weights=weights), "normal")
    seen = x[x < x[weights > 0].max()]
    assert_allclose(at(mirrored, -seen - 0.5), expected.sf.evaluate(seen), atol=1e-14)


def test_late_entries_are_not_at_risk():
    sample = Sample(
        [2, 3, 4, 6, 7], right_censored=[0, 0, 1, 0, 1], truncated_below=[0, 2, 1, 0, 3]
    )
    assert_allclose(1 - steps_of(sample).cdf, np.cumprod([2 / 3, 2 / 3, 1 / 2]))
    on_the_edge = steps_of(Sample([1, 1, 2, 3, 3, 4], truncated_below=1), "normal")
    assert_allclose(on_the_edge.cdf, [2 / 6, 3 / 6, 5 / 6, 1])


def test_turnbull_on_current_status_data_is_isotonic_regression():
    x, times = GAMMA.draw(300), np.sort(GAMMA.draw(300, 1))
    steps = steps_of(Sample(times, left_censored=x <= times, right_censored=x > times))
    assert_allclose(at(steps, times), optimize.isotonic_regression(x <= times).x, atol=1e-3)


def test_turnbull_honours_weights_and_windows():
    """On counts the likelihood is that of a few probabilities, which SciPy can maximise."""
    lower, upper, weights, below, above = truncated_rows(POISSON, 400)
    support = np.arange(0.0, 20)[:, None]
    seen = (below < support) & (support <= above)
    inside = seen & (
        ((lower < support) & (support <= upper)) | (support == lower) & (lower == upper)
    )

    def loss(mass):
        return -weights @ np.log((mass @ inside) / (mass @ seen))

    best = optimize.minimize(lambda z: loss(np.exp(z)), np.zeros(20), method="BFGS")
    steps = steps_of(as_sample(lower, upper, weights, below, above), "poisson")
    assert steps.name == "Turnbull"
    mass = np.diff(at(steps, np.append(support[:-1], np.inf)), prepend=0)
    assert loss(mass) < best.fun + 1e-3
    assert_allclose(np.cumsum(mass), np.cumsum(np.exp(best.x)) / np.exp(best.x).sum(), atol=2e-3)


@among(CONTINUOUS)
def test_a_complete_sample_has_scipys_statistic(model):
    x = model.draw(40).round(1) + 0.1
    fit = fastem.fit(x, model.name)
    assert fit.goodness_of_fit(resamples=9).statistic == pytest.approx(
        stats.kstest(x, fit.dist.cdf)[0]
    )


@pytest.mark.parametrize("design", ["none", "one limit", "known limits", "right", "left", "both"])
@among([GAMMA, POISSON])
@pytest.mark.parametrize("seed", range(4))
def test_the_statistic_is_the_greatest_gap(model, design, seed):
    sample = censor(model, design, 40, seed)
    fit, steps = fastem.fit(sample, model.name), steps_of(sample, model.name)
    rows = as_ranges(fit._job, present_rows(fit._job))
    ends = np.append(rows.lower, rows.upper)
    ends = ends[np.isfinite(ends)]
    x = np.append(ends, ends - 1e-11)
    if np.isinf(rows.lower[rows.upper == ends.min()]).any():
        x = x[x >= ends.min()]
    tolerance = 1e-3 if steps.name == "Turnbull" else 1e-9
    expected = np.abs(at(steps, x) - fit.dist.cdf(x)).max()
    assert fit.goodness_of_fit(resamples=9).statistic == pytest.approx(expected, abs=tolerance)


def test_the_p_value_of_a_known_distribution_is_kolmogorovs():
    x = GAMMA.draw(30, 3)
    result = fastem.fit(x, fixed=GAMMA.truth).goodness_of_fit(resamples=20_000)
    assert result.pvalue == pytest.approx(stats.kstest(x, GAMMA.dist.cdf).pvalue, abs=0.01)


@pytest.mark.filterwarnings("ignore::fastem.FitWarning")
@pytest.mark.parametrize("design", ["none", "one limit", "known limits", "right", "left", "both"])
@among([GAMMA, POISSON])
def test_the_test_holds_its_size(model, design):
    p = np.array(
        [
            fastem.fit(censor(model, design, 50, seed), model.name)
            .goodness_of_fit(resamples=39, seed=seed)
            .pvalue
            for seed in range(600)
        ]
    )
    for size in (0.05, 0.1):
        assert np.mean(p <= size) == pytest.approx(size, abs=3 * np.sqrt(size * (1 - size) / 600))


@pytest.mark.parametrize("design", ["none", "one limit", "right", "left", "both"])
def test_a_wrong_family_is_rejected(design):
    fit = fastem.fit(censor(GAMMA, design, 1000, 0), "exponential")
    assert fit.goodness_of_fit(resamples=199).pvalue <= 0.01


@pytest.mark.parametrize(
    ("draw", "options"),
    [
        (lambda rng: rng.normal(50, 5, 200).round(), {"family": "normal"}),
        (lambda rng: rng.gamma(0.8, 6, 365).round(1), {"zeros": "separate"}),
        (lambda rng: Sample.from_limits(5 * rng.gamma(9, 1, 99).round(), right=52), {}),
    ],
)
def test_rounding_is_not_held_against_the_family(draw, options):
    fits = [fastem.fit(draw(np.random.default_rng(seed)), **options) for seed in range(300)]
    p = np.array([fit.goodness_of_fit(resamples=39, seed=i).pvalue for i, fit in enumerate(fits)])
    assert 0.01 < np.mean(p <= 0.05) < 0.09


def test_weights_zeros_and_a_location():
    x = np.append(GAMMA.draw(30) + 2, 0)
    weights, options = np.append(np.ones(30, int), 12), {"zeros": "separate", "loc": 2}
    weighted = fastem.fit(Sample(x, weights=weights), **options).goodness_of_fit(resamples=200)
    repeated = fastem.fit(x.repeat(weights), **options).goodness_of_fit(resamples=200)
    positive = stats.kstest(x[:-1], fastem.fit(x[:-1], loc=2).dist.cdf).statistic
    assert weighted == pytest.approx(repeated)
    assert weighted.statistic == pytest.approx(positive * 30 / 42)
    assert 0.05 < weighted.pvalue < 1


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (Sample.from_intervals([1, 2, 4, 5], [2, 2, 4, 7]), "interval-censored"),
        (Sample([1, 2, 3, 4], left_censored=[0, 1, 0, 1], right_censored=[1, 0, 1, 0]), "interval"),
        (Sample([3, 4, 4.5, 6], truncated_below=1), "truncated"),
        (Sample.from_text(["<1", "<3", "2", ">4", "5", ">6", "7"]), "vary on both sides"),
        (Sample([1, np.e, np.pi, 7**0.5], weights=50), "not rounded to an even grid"),
        (Sample([1, 2, 4], weights=0.5), "must be whole"),
        (Sample([1, 2, 4], weights=1e9), "at most 100,000,000"),
    ],
)
def test_a_design_that_cannot_be_redrawn_is_refused(sample, message):
    with pytest.raises(fastem.DataError, match=message):
        fastem.fit(sample).goodness_of_fit()
