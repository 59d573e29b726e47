"""The multivariate normal and the multinomial."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

from fastem import DataError, NoMLEError, fit_multinomial, fit_multivariate_normal

NAN = np.nan


def table(rows, columns, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = 5 + rng.normal(size=(rows, columns)) @ (
        np.eye(columns) + rng.random((columns, columns)) / 2
    )
    return np.where(rng.random(X.shape) < missing, NAN, X)


def loglik(X, mean, cov):
    seen = ~np.isnan(X)
    return sum(
        np.sum(
            stats.multivariate_normal.logpdf(
                X[(seen == o).all(axis=1)][:, o], mean[o], cov[np.ix_(o, o)]
            )
        )
        for o in np.unique(seen[seen.any(axis=1)], axis=0)
    )


@pytest.mark.parametrize("rows", [8, 3000])
def test_complete_data(rows):
    X = table(rows, 4) * [1, 1e-100, 1e100, 1] + [0, 0, 0, 1e6]
    fit = fit_multivariate_normal(X)
    assert_allclose(fit.mean, X.mean(axis=0), rtol=1e-12)
    assert_allclose(fit.cov, np.cov(X.T, ddof=0), rtol=1e-9)


def test_a_monotone_pattern_is_a_regression():
    X = table(200, 2)
    slope, intercept = np.polyfit(*X[:60].T, 1)
    residual = np.var(X[:60, 1] - slope * X[:60, 0])
    X[60:, 1] = NAN
    fit, mean, variance = fit_multivariate_normal(X), X[:, 0].mean(), X[:, 0].var()
    assert_allclose(fit.mean, [mean, intercept + slope * mean], rtol=1e-9)
    assert_allclose(fit.cov[1], [slope * variance, residual + slope**2 * variance], rtol=1e-8)
    assert_allclose(fit.impute(X)[60:, 1], intercept + slope * X[60:, 0], rtol=1e-8)
    assert np.array_equal(fit.impute(X)[:60], X[:60])
    assert_allclose(fit.impute([[NAN, NAN]]), [fit.mean])


@pytest.mark.parametrize("rows", [40, 2000])
def test_no_optimiser_improves_a_general_pattern(rows):
    X = table(rows, 3, 0.3)
    fit, lower = fit_multivariate_normal(X), np.tril_indices(3)

    def loss(z):
        root = np.zeros((3, 3))
        root[lower] = z[3:]
        return -loglik(X, z[:3], root @ root.T)

    start = np.append(fit.mean, np.linalg.cholesky(fit.cov)[lower])
    assert fit.loglik == pytest.approx(-loss(start), rel=1e-12)
    assert -optimize.minimize(loss, start, options={"maxiter": 3}).fun < fit.loglik + 1e-8


def test_many_columns():
    X = table(400, 70, 0.02)  # nearly singular, so both log-likelihoods lose digits
    fit = fit_multivariate_normal(X)
    assert fit.loglik == pytest.approx(loglik(X, fit.mean, fit.cov), rel=1e-9)
    assert_allclose(fit.impute(X).mean(axis=0), fit.mean, rtol=1e-8)


def test_data_frames():
    X = table(50, 3, 0.1)
    frame = pd.DataFrame(X, columns=list("abc")).convert_dtypes()
    fit = fit_multivariate_normal(frame)
    assert_allclose(fit.cov, fit_multivariate_normal(X).cov, rtol=1e-12)
    with pytest.raises(DataError, match="fitted columns"):
        fit.impute(frame[list("cba")])
    with pytest.raises(DataError, match="'d' has no values"):
        fit_multivariate_normal(frame.assign(d=NAN))


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.c_[table(30, 2), np.full(30, 0.1)], NoMLEError, "singular.*column 2"),
        (table(30, 2, 0.1) @ [[1, 0, 1], [0, 1, 1]], NoMLEError, "singular"),
        (table(3, 4), NoMLEError, "singular"),
        (np.c_[table(30, 2), [1, 2, 4] + [NAN] * 27], NoMLEError, "singular"),
        ([[1, NAN], [2, NAN], [NAN, 1], [NAN, 3]], DataError, "never observed in the same row"),
        ([[1, 2], [np.inf, 3]], DataError, r"infinite at position \(1, 0\)"),
        ([1, 2, 3], DataError, "rows and columns"),
        (np.empty((0, 2)), DataError, "no values"),
    ],
)
def test_tables_that_cannot_be_fitted(X, error, message):
    with pytest.raises(error, match=message):
        fit_multivariate_normal(X)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array, sparse.coo_matrix, pd.DataFrame])
def test_right_censored_counts_give_kaplan_meier(hold):
    rng = np.random.default_rng(0)
    deaths, losses = rng.integers(1, 9, 30), rng.integers(0, 30, 29)
    cells = np.vstack([np.eye(30, dtype=bool), ~np.tri(29, 30, dtype=bool)])
    at_risk = np.cumsum((deaths + np.append(losses, 0))[::-1])[::-1]
    survival = np.cumprod(1 - deaths / at_risk)
    counts = np.append(deaths, losses)
    fit = fit_multinomial(counts, hold(cells))
    assert_allclose(fit.probabilities, -np.diff(survival, prepend=1), rtol=1e-9)
    assert fit.loglik == pytest.approx(counts @ np.log(cells @ fit.probabilities))


@pytest.mark.parametrize("seed", range(10))
def test_overlapping_cells_meet_the_conditions_for_a_maximum(seed):
    rng = np.random.default_rng(seed)
    cells = rng.random((60, 25)) < 0.3
    counts = rng.integers(1, 50, 60) * cells.any(axis=1)
    p = fit_multinomial(counts, cells).probabilities
    growth = (counts / np.maximum(cells @ p, 1e-300)) @ cells / counts.sum()
    assert p.sum() == pytest.approx(1)
    assert growth.max() < 1 + 1e-8
    assert p.min() < 1e-9


def test_categories_that_no_count_needs_get_nothing():
    assert_allclose(fit_multinomial([3, 1, 0], np.eye(3, 4)).probabilities, [0.75, 0.25, 0, 0])


@pytest.mark.parametrize(
    ("counts", "cells", "message"),
    [
        ([5, 3], [[1, 0, 0], [0, 1, 1]], r"categories \[1, 2\] apart"),
        ([5, 3, 4, 4], [[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]], r"\[0, 1, 2, 3\]"),
        ([5, 3], [[1, 0], [0, 0]], "Count 1 may lie in no category"),
        ([5, -3], np.eye(2), "Count 1 is -3"),
        ([0, 0], np.eye(2), "empty"),
        ([5, 3], 2 * np.eye(2), "0/1"),
        ([5, 3, 1], np.eye(2), "a row for each"),
    ],
)
def test_counts_that_cannot_be_fitted(counts, cells, message):
    with pytest.raises(DataError, match=message):
        fit_multinomial(counts, cells)
