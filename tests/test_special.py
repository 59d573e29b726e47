import runpy
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from support import DATA

from fastem.special import gamma_tail_moments, log_gammainc, log_gammaincc

TABLE = np.genfromtxt(DATA / "incomplete_gamma.csv", delimiter=",", names=True)
TAILS = [(log_gammainc, "p", "q"), (log_gammaincc, "q", "p")]


@pytest.mark.parametrize("copies", [1, 5], ids=["one at a time", "in lanes"])
@pytest.mark.parametrize(("function", "tail", "other"), TAILS)
def test_correctly_rounded_table(function, tail, other, copies):
    a, x = np.repeat(TABLE["a"], copies), np.repeat(TABLE["x"], copies)
    results = [function(a, x), *function(a, x, derivatives=2)]
    columns = [f"log{tail}", f"log{tail}", f"dlog{tail}_da", f"d2log{tail}_da2"]
    slack = 2.0**-52 * np.clip(-TABLE[f"log{other}"], 1, 750)
    for result, column, ulps in zip(results, columns, [32, 32, 64, 256], strict=True):
        expected = TABLE[column]
        error = np.abs(result[::copies] - expected) / np.maximum(np.abs(expected), 2.2e-308)
        assert np.all(error <= ulps * slack), column


@pytest.mark.parametrize("a", [0.003, 0.7, 1.0, 2.0, 2.5, 19.99, 20.0, 300.0])
def test_many_points_at_one_shape_match_scipy(a):
    x = max(a, 1) * np.random.default_rng(0).uniform(0.3, 2.5, 1000) ** (3 if a < 20 else 1)
    assert_allclose(np.exp(log_gammainc(a, x)), scipy.special.gammainc(a, x), rtol=1e-12)
    assert_allclose(np.exp(log_gammaincc(a, x)), scipy.special.gammaincc(a, x), rtol=1e-12)
    singly = np.array([log_gammaincc(a, point, 2) for point in x]).T
    assert_allclose(log_gammaincc(a, x, 2), singly, rtol=1e-13)


@pytest.mark.parametrize("function", [log_gammainc, log_gammaincc])
def test_a_shape_for_each_point_gives_what_each_would_alone(function):
    rng = np.random.default_rng(0)
    a = 10 ** rng.uniform(-4, 7, 3000)
    x = np.maximum(a, 1) * np.exp(rng.normal(size=3000) * 10 ** rng.uniform(-3, 1, 3000))
    a[::97], x[::89], x[::101] = np.nan, 0, np.inf
    assert_allclose(function(a, x), [*map(function, a, x)], rtol=3e-13)


@pytest.mark.parametrize("a", [1e15, 1e100, 1e300])
def test_huge_shapes_reach_the_normal_limit(a):
    value, first, second = log_gammaincc(a, a, 2)
    hazard = np.sqrt(2 / np.pi)
    assert_allclose([value, first, second], [-np.log(2), hazard / a**0.5, -(hazard**2) / a], 1e-7)


def test_no_finite_argument_gives_nan():
    grid = np.array([5e-324, 1e-300, 1e-100, 1e-9, 0.5, 1, 2, 20, 1e9, 1e100, 1e300, 1.7e308])
    for function in (log_gammainc, log_gammaincc):
        assert np.all(function(grid[:, None], grid) <= 0)
        assert not np.isnan(function(grid[2:, None], grid, 2)).any()


def test_limits():
    a = 2.5
    trigamma = scipy.special.polygamma(1, [a, a + 1])
    assert log_gammainc(a, np.inf, 2) == log_gammaincc(a, 0.0, 2) == (0, 0, 0)
    assert_allclose(log_gammainc(a, 0.0, 2), [-np.inf, -np.inf, -trigamma[1]])
    assert_allclose(log_gammaincc(a, np.inf, 2), [-np.inf, np.inf, -trigamma[0]])


def test_edges_of_the_domain():
    grid = np.array([-1.0, 0.0, 1.0, np.inf, np.nan])
    a, x = grid[:, None], grid
    lower = np.full((5, 5), np.nan)
    lower[1:4, 1:4] = [[np.nan, 1, 1], [0, 1 - np.exp(-1), 1], [0, 0, np.nan]]
    assert_allclose(np.exp(log_gammainc(a, x)), lower)
    assert_allclose(np.exp(log_gammaincc(a, x)), 1 - lower)
    assert np.isnan(log_gammainc([-1.0, 1.0], [1.0, -1.0], 2)).all()


def test_broadcasting_and_types():
    a, x = np.array([[1], [3]]), np.array([0.5, 2, 4], dtype=np.float32)
    result = log_gammainc(a, x[::-1])
    assert result.dtype == np.float64
    assert_allclose(result, np.log(scipy.special.gammainc(a, [4, 2, 0.5])), rtol=1e-14)
    assert isinstance(log_gammainc(1, 2), float)
    assert len(log_gammainc(1, 2, derivatives=1)) == 2
    assert log_gammainc(1, []).shape == (0,)


def test_wrong_options_are_refused():
    with pytest.raises(ValueError, match="derivatives"):
        log_gammainc(1, 1, derivatives=3)
    with pytest.raises(ValueError, match="side"):
        gamma_tail_moments(1, 1, 1, side="upper")


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("shape", [0.01, 0.6, 2.5, 45.0, 3000.0])
def test_tail_moments_match_mpmath(shape, side):
    scale = 3.0
    limits = scale * max(shape, 1) * np.array([1e-200, 1e-5, 0.4, 0.97, 1.05, 2.0, 300.0])
    for limit, *actual in zip(limits, *gamma_tail_moments(shape, scale, limits, side), strict=True):
        with mp.workdps(40):
            z, k = mp.mpf(limit) / scale, mp.mpf(shape)
            ends = (z, mp.inf) if side == "right" else (0, z)
            mean = scale * mp.gammainc(k + 1, *ends) / mp.gammainc(k, *ends)
            slope = mp.diff(lambda a, ends=ends: mp.log(mp.gammainc(a, *ends)), k)
        assert_allclose(actual, [float(mean), float(mp.log(scale) + slope)], rtol=2e-13)


@pytest.mark.parametrize("shape", [1e-9, 1e-20, 1e-300])
def test_tail_moments_have_a_limit_as_the_shape_vanishes(shape):
    mean_log = mp.quad(lambda x: mp.log(x) * mp.exp(-x) / x, [1, mp.inf]) / mp.e1(1)
    expected = np.exp(-1) / scipy.special.exp1(1), float(mean_log)
    assert_allclose(gamma_tail_moments(shape, 1, 1), expected, rtol=1e-6)


def test_tail_moments_at_the_ends():
    whole = (5.0, np.log(2) + scipy.special.digamma(2.5))
    assert_allclose(gamma_tail_moments(2.5, 2, 0), whole)
    assert_allclose(gamma_tail_moments(2.5, 2, np.inf, "left"), whole)
    assert gamma_tail_moments(2.5, 2, 0, "left") == (0, -np.inf)
    assert gamma_tail_moments(2.5, 2, np.inf) == (np.inf, np.inf)
    assert_allclose(  # limit / scale underflows
        gamma_tail_moments(2.0, 1e200, 1e-200, "left"), (2e-200 / 3, np.log(1e-200) - 0.5)
    )
    assert_array_equal(gamma_tail_moments([0, 1, 1], [1, -1, 1], [1, 1, -1]), np.nan)


def test_tables_are_what_their_script_writes():
    script = runpy.run_path(str(Path(__file__).parents[1] / "tools/make_tables.py"))
    assert script["TARGET"].read_text() == script["render"]()
