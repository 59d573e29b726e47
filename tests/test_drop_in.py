"""`fastem.stats` against SciPy itself."""

import pickle
from itertools import combinations

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from scipy.stats import CensoredData, FitError

import fastem
import fastem.stats

SHAPES = {
    "gamma": (3.0,),
    "weibull_min": (2.5,),
    "fisk": (4.0,),
    "lognorm": (0.5,),
    "norm": (),
    "expon": (),
}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")


@pytest.fixture(params=SHAPES)
def name(request):
    return request.param


def both(name):
    return getattr(fastem.stats, name), getattr(scipy.stats, name)


def draw(name, size=200):
    return getattr(scipy.stats, name).rvs(*SHAPES[name], 1.0, 2.0, size=size, random_state=0)


@pytest.mark.parametrize("censored", [False, True])
def test_every_way_of_fixing_is_as_good_as_scipy(name, censored):
    ours, theirs = both(name)
    x = draw(name)
    limit = np.quantile(x, 0.8) if censored else np.inf
    exact, beyond = x[x < limit], np.count_nonzero(x >= limit)
    data = CensoredData(exact, right=[limit] * beyond) if censored else x
    truth = dict(
        zip(["f0"] * len(SHAPES[name]) + ["floc", "fscale"], [*SHAPES[name], 1.0, 2.0], strict=True)
    )

    def loglik(params):
        tail = beyond * theirs.logsf(limit, *params) if beyond else 0
        return theirs.logpdf(exact, *params).sum() + tail

    for count in range(len(truth)):
        for keys in combinations(truth, count):
            options = {key: truth[key] for key in keys}
            found, expected = ours.fit(data, **options), theirs.fit(data, **options)
            assert type(found) is tuple
            assert loglik(found) >= loglik(expected) - 1e-9
            if loglik(found) < loglik(expected) + 1e-6:
                assert_allclose(found, expected, rtol=2e-3)
            assert all(found[list(truth).index(key)] == truth[key] for key in keys)


def test_keywords_and_starts():
    x, fit = draw("gamma"), fastem.stats.gamma.fit
    assert fit(x, fa=2) == fit(x, f0=2) == fit(x, fix_a=np.float32(2))
    assert fit(x, 9.0, loc=-1, scale=7, method="MLE", floc=None) == fit(x)
    assert fastem.stats.lognorm.fit(x, fs=1, floc=0)[0] == fastem.stats.fisk.fit(x, fc=1)[0] == 1


def test_data_is_flattened_and_computed_in_float64(name):
    ours, _ = both(name)
    x = (1000 + draw(name)).astype(np.float32)
    expected = ours.fit(x.astype(float))
    for data in (x, x.reshape(10, 20), x.tolist(), np.ma.masked_less([*x, -999], 0)):
        assert_allclose(ours.fit(data), expected, rtol=1e-12)


@pytest.mark.parametrize("options", [{"method": "MM"}, {"optimizer": scipy.optimize.fmin_powell}])
def test_other_methods_are_scipys(name, options):
    ours, theirs = both(name)
    options = options | {"floc": 0} | ({"f0": 9.0} if name == "fisk" else {})  # for its moments
    assert ours.fit(draw(name), **options) == theirs.fit(draw(name), **options)


def test_wrong_calls_raise_what_scipy_raises(name):
    x = draw(name)
    everything = {"floc": 0, "fscale": 1} | ({"f0": 1} if SHAPES[name] else {})
    calls = [((x, 1, 2), {}), ((x,), {"flock": 0}), ((x,), everything), (([1, np.nan, 2],), {})]
    calls += [(([1, np.inf, 2],), {}), ((x,), {"f0": 1, f"f{both(name)[1].shapes}": 1})]
    for args, options in calls:
        errors = []
        for distribution in both(name):
            with pytest.raises((TypeError, ValueError, RuntimeError)) as caught:
                distribution.fit(*args, **options)
            errors.append(caught.type)
        assert issubclass(*errors)


def test_scipys_faults_are_not_copied(name):
    ours, _ = both(name)
    with pytest.raises(FitError):
        ours.fit([2.0, 2.0, 2.0])
    with pytest.raises(FitError):
        ours.fit(CensoredData(right=[1, 2, 3]), **({} if name == "norm" else {"floc": 0}))
    with pytest.raises(ValueError, match="empty"):
        ours.fit(np.array([]))
    with pytest.raises(ValueError, match="fscale"):
        ours.fit([1, 2], fscale=-1)
    if name != "norm":
        with pytest.raises(ValueError, match="negative"):
            ours.fit([-1, 1, 2, 3], floc=0)


def test_the_exponential_takes_values_at_its_location():
    assert fastem.stats.expon.fit([0, 1, 5], floc=0) == pytest.approx((0, 2))
    assert (
        fastem.stats.expon.fit(np.array([3.0, 4, 8])) == fastem.stats.expon.fit([3, 4, 8]) == (3, 2)
    )


@pytest.mark.parametrize("name", ["gamma", "weibull_min", "fisk", "lognorm"])
def test_a_location_that_runs_away_still_fits_as_well_as_scipy(name):
    ours, theirs = both(name)
    x = 10 - np.random.default_rng(1).exponential(size=100)
    with pytest.warns(fastem.FitWarning, match="-inf") as caught:
        found = ours.fit(x)
    assert caught[0].filename == __file__
    assert theirs.nnlf(found, x) <= theirs.nnlf(theirs.fit(x), x) + 1e-4


def test_the_objects_behave_as_scipys(name):
    ours, theirs = both(name)
    assert isinstance(ours, type(theirs))
    assert (ours.name, ours.shapes, ours.__doc__) == (theirs.name, theirs.shapes, theirs.__doc__)
    copy, frozen = pickle.loads(pickle.dumps((ours, ours(*SHAPES[name], scale=2))))
    assert copy.fit(draw(name)) == frozen.dist.fit(draw(name)) == ours.fit(draw(name))
    assert frozen.ppf(0.3) == theirs.ppf(0.3, *SHAPES[name], scale=2)


def test_inside_scipys_bootstrap():
    x = draw("gamma")

    def interval(distribution):
        return scipy.stats.bootstrap(
            (x,), lambda data: distribution.fit(data, floc=0)[0], n_resamples=200, random_state=0
        ).confidence_interval

    assert_allclose(*map(interval, both("gamma")), rtol=1e-8)


@pytest.mark.filterwarnings("ignore::fastem.FitWarning")
@pytest.mark.parametrize(("shape", "size"), [(0.5, 60), (3.0, 300)])
def test_scipys_goodness_of_fit_holds_its_size(shape, size):
    samples = scipy.stats.gamma.rvs(shape, 1.0, 2.0, size=(300, size), random_state=0)
    pvalues = [
        scipy.stats.goodness_of_fit(fastem.stats.gamma, x, n_mc_samples=39, random_state=i).pvalue
        for i, x in enumerate(samples)
    ]
    assert np.mean(np.array(pvalues) <= 0.1) == pytest.approx(0.1, abs=0.05)
