import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import BY_NAME, GAMMA, as_sample, mixed_rows, truncated_rows

import fastem
from fastem import Sample


def test_limits_are_the_bias_corrected_percentiles_of_a_closed_form():
    x = stats.expon.ppf((np.arange(25) + 0.5) / 25)
    sigmas = np.random.default_rng(1).choice(x, (200_000, 25)).std(axis=1)
    bias = stats.norm.ppf(np.mean(sigmas < x.std()))
    expected = np.quantile(sigmas, stats.norm.cdf(2 * bias + stats.norm.ppf([0.05, 0.95])))
    fit, options = fastem.fit(x, "normal"), {"method": "bootstrap", "resamples": 40_000}
    assert_allclose(fit.confint(0.9, **options)["sigma"], expected, rtol=0.01)
    assert not np.allclose(np.quantile(sigmas, [0.05, 0.95]), expected, rtol=0.03)
    assert fit.mean(**options).se == pytest.approx(x.std() / 5, rel=0.02)


@pytest.mark.parametrize("make", [mixed_rows, truncated_rows])
def test_a_large_sample_has_about_its_profile_limits(model, make):
    lower, upper, *rest = make(model, 1500)
    if make is mixed_rows:  # whose intervals depend on the values, so that the model is wrong
        x, limit = model.draw(1500), model.draw(1500, 1)
        lower, upper = np.minimum(x, limit), np.where(x > limit, np.inf, x)
    fit = fastem.fit(as_sample(lower, upper, None, *rest[1:]), model.name)
    for ask in (fit.mean, lambda **options: fit.sf(4, **options)):
        profile, resampled = ask(), ask(method="bootstrap", resamples=300)
        assert_allclose(resampled, profile, atol=0.8 * profile.se)


def test_the_seed_alone_decides():
    x, options = GAMMA.draw(200), {"method": "bootstrap", "resamples": 2000}
    one, two = (fastem.fit(x, workers=workers) for workers in (1, 2))
    assert one.confint(**options) == two.confint(**options) != one.confint(**options, seed=1)
    drawn = [one.mean(**options, seed=np.random.default_rng(5)) for _ in range(2)]
    assert drawn[0] == drawn[1] != one.mean(**options, seed=None)


@pytest.mark.parametrize("times", [3, 10**6])
def test_weights_are_frequencies(times):
    x = GAMMA.draw(20)
    sample = Sample(np.append(x, [np.nan, 1e9]), weights=[times] * 21 + [0])
    mean = fastem.fit(sample, nan_policy="omit").mean(method="bootstrap", resamples=4000)
    assert mean.se == pytest.approx(x.std() / np.sqrt(20 * times), rel=0.04)


def test_missing_rows_are_not_drawn():
    x, options = GAMMA.draw(20), {"method": "bootstrap", "resamples": 100}
    gaps = fastem.fit(np.insert(x, [3, 9], np.nan), nan_policy="omit")
    assert_allclose(gaps.mean(**options), fastem.fit(x).mean(**options))


def test_what_was_fixed_stays_fixed():
    fit = fastem.fit(GAMMA.draw(30) + 3, fixed={"shape": 2}, loc=3)
    limits, mean = fit.confint(method="bootstrap"), fit.mean(method="bootstrap")
    assert limits["shape"] == (2, 2)
    assert_allclose(mean[2:], 3 + 2 * np.array(limits["scale"]))
    assert fit.bias_corrected()["shape"] == 2


def test_failed_resamples_are_reported_and_widen_the_limits():
    def limits(failures):
        sample = Sample(np.arange(1, 61), right_censored=np.arange(60) >= failures)
        with pytest.warns(fastem.FitWarning, match=r"of 10,000 resamples .* NO_MLE") as caught:
            found = fastem.fit(sample, "exponential").confint(method="bootstrap")["scale"]
        assert caught[0].filename == __file__
        return found, int(str(caught[0].message).split()[0].replace(",", ""))

    found, failed = limits(2)
    assert found == (0, np.inf)
    assert failed == pytest.approx(10_000 * (58 / 60) ** 60, rel=0.1)
    assert 0 < limits(7)[0][0] < limits(7)[0][1] < np.inf


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        (Sample([1, 2, 4], weights=[1, 0.5, 2]), {}, "must be whole, and 0.5 is not"),
        (Sample([1, 2, 4], weights=1e30), {}, r"at most 2\*\*53"),
        (Sample([1]), {}, "One row"),
        (Sample([1, 2, 4]), {"resamples": 20}, "at least 39 resamples"),
        (Sample([1, 2, 4]), {"resamples": 10**9}, "at most"),
        (Sample([1, 2, 4]), {"seed": -1}, "seed must be"),
    ],
)
def test_refusals(sample, options, message):
    with pytest.raises(ValueError, match=message):
        fastem.fit(sample, "exponential").confint(method="bootstrap", **options)


def test_the_correction_removes_most_of_the_bias():
    fits = [fastem.fit(x) for x in GAMMA.draw((600, 25))]
    plain = np.mean([fit.params["shape"] for fit in fits])
    corrected = np.mean([fit.bias_corrected(resamples=100)["shape"] for fit in fits])
    assert plain > 2.7
    assert corrected == pytest.approx(2.5, abs=0.08)


def test_the_correction_of_a_sigma():
    x = BY_NAME["normal"].dist.ppf((np.arange(40) + 0.5) / 40)
    corrected = fastem.fit(x, "normal").bias_corrected(resamples=100_000)
    assert corrected["sigma"] == pytest.approx(x.std() * (1 + 0.75 / 40), rel=2e-3)
    assert corrected["mu"] == pytest.approx(x.mean(), abs=5e-3)


@pytest.mark.filterwarnings("ignore::fastem.FitWarning")
def test_a_correction_that_wild_resamples_would_swamp_is_refused():
    with pytest.raises(fastem.DataError, match="too wild"):
        fastem.fit([1, 1.001, 3]).bias_corrected()


def test_the_correction_does_not_depend_on_the_units():
    x = GAMMA.draw(30)
    plain, huge = (fastem.fit(x * unit).bias_corrected() for unit in (1, 2.0**1017))
    assert huge["scale"] / 2.0**1017 == pytest.approx(plain["scale"])


def test_ctrl_c_stops_the_bootstrap(ctrl_c):
    fit = fastem.fit(GAMMA.draw(100_000))
    with ctrl_c:
        fit.bias_corrected(resamples=100_000)
