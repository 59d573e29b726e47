"""What must hold for every family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import CONTINUOUS, among, assert_same_fit, each_method, mixed_rows, mixed_sample

import fastem
from fastem import Sample, Status


def test_loglik_is_scipys_and_cannot_be_improved(model):
    rows = mixed_rows(model, 60)
    fit = fastem.fit(Sample.from_intervals(*rows), model.name)
    assert fit.loglik == pytest.approx(model.loglik(fit.params.values(), *rows), rel=1e-11)
    assert model.improvement(fit, *rows) < 1e-9


def test_covariance_is_the_inverse_of_the_curvature(model):
    rows = mixed_rows(model, 200)
    fit = fastem.fit(Sample.from_intervals(*rows), model.name)
    params, steps = np.array(list(fit.params.values())), 1e-3 * np.diag(list(fit.se.values()))

    def second(u, v):
        corners = [(a * b, params + a * u + b * v) for a in (1, -1) for b in (1, -1)]
        return sum(sign * model.loglik(at, *rows) for sign, at in corners) / (4 * u.sum() * v.sum())

    hessian = np.array([[second(u, v) for u in steps] for v in steps])
    assert_allclose(np.linalg.inv(fit.cov), -hessian, rtol=1e-4, atol=1e-6)
    assert_allclose(np.sqrt(np.diag(fit.cov)), list(fit.se.values()))


@pytest.mark.parametrize("size", [30, 5000])
@pytest.mark.parametrize("unit", [1e-100, 1e100, 1e-290, 1e290])
@among(CONTINUOUS)
def test_units_change_nothing(model, unit, size):
    lower, upper = mixed_rows(model, size)
    plain = fastem.fit(Sample.from_intervals(lower, upper), model.name)
    scaled = fastem.fit(Sample.from_intervals(lower * unit, upper * unit), model.name)
    for name, value in plain.params.items():
        factor = unit if name == "scale" or model.name == "normal" else 1
        offset = np.log(unit) if (model.name, name) == ("lognormal", "mu") else 0
        assert scaled.params[name] == pytest.approx(value * factor + offset, 1e-11, 0)
        assert scaled.se[name] == pytest.approx(plain.se[name] * factor, 1e-10, 0)
    assert scaled.loglik == pytest.approx(plain.loglik - plain.counts["exact"] * np.log(unit))


@pytest.mark.parametrize("size", [30, 5000])
def test_order_changes_nothing(model, size):
    lower, upper = mixed_rows(model, size)
    plain = fastem.fit(Sample.from_intervals(lower, upper), model.name)
    for order in (np.argsort(lower), np.argsort(-upper), np.arange(size)[::-1]):
        shuffled = Sample.from_intervals(lower[order], upper[order])
        assert_same_fit(fastem.fit(shuffled, model.name), plain)


@pytest.mark.parametrize("size", [30, 5000])
def test_weights_equal_repeated_rows(model, size):
    lower, upper = mixed_rows(model, size)
    counts = np.random.default_rng(1).integers(4, size=size)
    weighted = fastem.fit(Sample.from_intervals(lower, upper, weights=counts), model.name)
    repeated = fastem.fit(
        Sample.from_intervals(lower.repeat(counts), upper.repeat(counts)), model.name
    )
    assert_same_fit(weighted, repeated)
    assert weighted.counts == repeated.counts
    assert weighted.bic == pytest.approx(repeated.bic)


@pytest.mark.parametrize("weight", [1e-100, 0.25, 1e100])
def test_a_common_weight_scales_only_the_errors(model, weight):
    rows = mixed_rows(model, 40)
    plain = fastem.fit(Sample.from_intervals(*rows), model.name)
    weighted = fastem.fit(Sample.from_intervals(*rows, weights=weight), model.name)
    assert weighted.params == pytest.approx(plain.params, rel=1e-11)
    assert_allclose(weighted.cov * weight, plain.cov, rtol=1e-9)


@pytest.mark.parametrize("width", [1e-15, 1e-9, 1e-3, 0.02, 0.05, 0.3])
@among(CONTINUOUS)
def test_intervals_of_every_width(model, width):
    lower = model.draw(25)
    upper = np.maximum(lower + width * np.abs(lower), np.nextafter(lower, np.inf))
    fit = fastem.fit(Sample.from_intervals(lower, upper), model.name)
    if width < 1e-6:
        exact = fastem.fit(lower, model.name)
        assert fit.params == pytest.approx(exact.params, rel=1e-8)
        assert fit.loglik == pytest.approx(exact.loglik + np.log(upper - lower).sum(), rel=1e-8)
    else:
        assert fit.loglik == pytest.approx(model.loglik(fit.params.values(), lower, upper), 1e-11)
        assert model.improvement(fit, lower, upper) < 1e-9


@each_method
def test_fixed_parameters(model, method):
    rows = mixed_rows(model, 80)
    for name, value in model.truth.items():
        fit = fastem.fit(
            Sample.from_intervals(*rows), model.name, fixed={name: value}, method=method
        )
        assert (fit.params[name], fit.se[name], fit.fixed) == (value, 0, (name,))
        assert fit.loglik == pytest.approx(model.loglik(fit.params.values(), *rows), rel=1e-11)
        assert model.improvement(fit, *rows) < 1e-9
        assert fit.aic == pytest.approx(2 * (len(model.truth) - 1) - 2 * fit.loglik)


def test_fixing_everything_evaluates_the_likelihood(model):
    rows = mixed_rows(model, 20)
    fit = fastem.fit(Sample.from_intervals(*rows), model.name, fixed=model.truth)
    assert (fit.params, fit.n_iter, np.count_nonzero(fit.cov)) == (model.truth, 0, 0)
    assert fit.loglik == pytest.approx(model.loglik(model.truth.values(), *rows), rel=1e-12)


@pytest.mark.parametrize("factor", [1e-300, 1e-20, 0.01, 3.0, 1e20, 1e300])
def test_any_start_reaches_the_same_maximum(model, factor):
    sample = mixed_sample(model, 50)
    best = fastem.fit(sample, model.name)
    for name, value in model.truth.items():
        fit = fastem.fit(sample, model.name, start={name: value * factor}, trace=True)
        assert_same_fit(fit, best, rtol=1e-9)
        assert fit.trace.params[name][0] == value * factor


@pytest.mark.filterwarnings("ignore::fastem.FitWarning")
@pytest.mark.parametrize("size", [2, 3, 5, 12])
def test_small_samples_end_at_a_maximum_or_have_none(model, size):
    lower, upper = mixed_rows(model, (1000, size), seed=size)
    batch = fastem.fit(Sample.from_intervals(lower, upper), model.name, axis=1)
    assert batch.status.max() <= Status.NO_MLE
    for i in np.flatnonzero(batch.status == Status.CONVERGED)[:10]:
        fit = fastem.fit(Sample.from_intervals(lower[i], upper[i]), model.name)
        assert model.improvement(fit, lower[i], upper[i]) < 1e-8
    # Wherever two rows exclude each other and one is bounded, there is a maximum.
    bounded = np.isfinite(upper - lower).any(axis=1)
    assert batch.converged[bounded & (lower.max(axis=1) > upper.min(axis=1))].all()
