import pickle

import numpy as np
import pytest
from support import GAMMA, assert_identical, mixed_sample

import fastem
from fastem import Sample

SAMPLE = Sample(
    [1.3, 2.2, 2.9, 3.4, 4.6, 5.1, 6.8, 8.3, 4, 7, 9, 9], right_censored=[0] * 8 + [1] * 4
)


def test_print():
    assert str(fastem.fit(SAMPLE)).splitlines()[:5] == [
        "gamma fit to 12 observations: 8 exact, 4 right-censored",
        "       estimate  std. error",
        "shape   2.32036       1.076",
        "scale    2.8674       1.657",
        "log-likelihood -23.225491, AIC 50.450982",
    ]
    assert "fixed" in str(fastem.fit(SAMPLE, fixed={"shape": 1}))
    assert str(fastem.fit(GAMMA.draw((4, 9)), axis=1)).endswith("\n4 CONVERGED")


def test_one_sample_gives_plain_numbers():
    fit = fastem.fit(SAMPLE)
    assert {type(x) for x in (*fit.params.values(), *fit.se.values(), fit.aic, fit.bic)} == {float}
    assert (type(fit.n_iter), fit.converged, fit.trace) == (int, True, None)
    assert fit.status is fastem.Status.CONVERGED
    assert fit.bic == pytest.approx(2 * np.log(12) - 2 * fit.loglik)


def test_dist_is_the_fitted_distribution(model):
    batch = fastem.fit(model.draw((3, 50)), model.name, axis=1)
    assert np.array_equal(batch.dist.cdf(3.0), model.freeze(*batch.params.values()).cdf(3.0))


def test_a_fit_is_immutable():
    fit = fastem.fit(GAMMA.draw((2, 9)), axis=1)
    with pytest.raises(AttributeError):
        fit.loglik = 0
    with pytest.raises(ValueError, match="read-only"):
        fit.params["shape"][0] = 1
    fit.params.clear()
    assert list(fit.params) == ["shape", "scale"]


def test_fits_and_errors_pickle(model):
    fit = fastem.fit(mixed_sample(model, (2, 30)), model.name, axis=1, trace=True)
    copy = pickle.loads(pickle.dumps(fastem.ConvergenceError("message", fit))).fit
    assert_identical(copy, fit)
    assert_identical(fastem.fit(copy.sample, model.name, axis=1), fit)
    assert np.array_equal(copy.trace.loglik, fit.trace.loglik, equal_nan=True)
