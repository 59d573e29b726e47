import multiprocessing
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import GAMMA, assert_identical, mixed_rows, numbers

import fastem
from fastem import Sample, Status, _threads

LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array[::-1], 2, axis=-1)[::-1, ..., ::2],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("size", [37, 2300])
def test_a_batch_equals_a_loop(model, axis, layout, size):
    x, limits = model.draw((3, 13, size)), model.draw((3, 13, size), seed=1)
    limits[0] = model.dist.median()
    columns = [np.minimum(x, limits), x > limits, 1 + np.arange(x.size).reshape(x.shape) % 3.0]
    values, mask, weights = (LAYOUTS[layout](np.moveaxis(c, -1, axis)) for c in columns)
    batch = fastem.fit(Sample(values, right_censored=mask, weights=weights), model.name, axis=axis)
    assert batch.loglik.shape == batch.cov.shape[:2] == (3, 13)
    for index in np.ndindex(3, 13):
        values, mask, weights = (column[index] for column in columns)
        single = fastem.fit(Sample(values, right_censored=mask, weights=weights), model.name)
        assert_array_equal(numbers(batch)[:, *index], numbers(single))
        assert_array_equal(batch.cov[index], single.cov)
        assert batch.n_iter[index] == single.n_iter


def test_limits_and_given_parameters_broadcast():
    x, limits, shapes = GAMMA.draw((50, 4)), np.array([3.0, 4, 5, 6]), np.array([1.0, 2, 3, 4])
    batch = fastem.fit(Sample.from_limits(x, right=limits), axis=0, fixed={"shape": shapes})
    for i in range(4):
        single = fastem.fit(Sample.from_limits(x[:, i], right=limits[i]), fixed={"shape": i + 1})
        assert_array_equal(numbers(batch)[:, i], numbers(single))


@pytest.mark.parametrize("axis", [0, 1])
def test_results_do_not_depend_on_workers(model, axis):
    sample = Sample.from_intervals(*mixed_rows(model, (400, 400)))
    one = fastem.fit(sample, model.name, axis=axis, workers=1)
    for workers in (2, 7, None):
        assert_identical(fastem.fit(sample, model.name, axis=axis, workers=workers), one)


def test_failed_samples_get_nan_a_status_and_one_warning():
    x = GAMMA.draw((5, 20))
    x[1], x[3, 7] = 2.0, -1.0
    with pytest.warns(fastem.FitWarning, match="2 of 5.*1 NO_MLE, 1 INVALID_DATA") as caught:
        batch = fastem.fit(x, axis=1)
    assert [warning.filename for warning in caught] == [__file__]
    assert batch.status.tolist() == [0, Status.NO_MLE, 0, Status.INVALID_DATA, 0]
    assert np.isnan(numbers(batch)[:, ~batch.converged]).all()
    assert np.isnan(batch.cov[~batch.converged]).all()
    assert_array_equal(numbers(batch)[:, 4], numbers(fastem.fit(x[4])))


def test_an_unfinished_sample_shows_no_last_iterate():
    with pytest.warns(fastem.FitWarning, match="3 NOT_CONVERGED"):
        batch = fastem.fit(Sample.from_limits(GAMMA.draw((3, 50)), right=4), axis=1, max_iter=1)
    assert np.isnan(numbers(batch)).all()


@pytest.mark.parametrize("workers", [1, 3])
def test_a_missing_value_raises_in_a_batch_too(workers):
    x = GAMMA.draw((3000, 2000))
    x[3, 1500], x[2500, 1500], x[1, 1900] = -1.0, np.nan, np.nan
    with pytest.raises(fastem.DataError, match=r"position \(2500, 1500\)"):
        fastem.fit(x, axis=0, workers=workers)


def test_empty_batches_and_empty_samples():
    assert fastem.fit(np.ones((0, 5)), axis=1).cov.shape == (0, 2, 2)
    with pytest.warns(fastem.FitWarning, match="empty"):
        assert fastem.fit(np.ones((2, 0)), axis=1).status.tolist() == [Status.INVALID_DATA] * 2


def test_traces_of_a_batch_are_padded():
    x = GAMMA.draw((2, 100))
    limits = np.array([[9.0], [2.0]])
    batch = fastem.fit(Sample.from_limits(x, right=limits), axis=1, method="em", trace=True)
    short = fastem.fit(Sample.from_limits(x[0], right=9.0), method="em", trace=True).trace.loglik
    assert batch.trace.loglik.shape == (2, batch.n_iter[1] + 1)
    assert_array_equal(batch.trace.loglik[0, : len(short)], short)
    assert np.isnan(batch.trace.params["shape"][0, len(short) :]).all()


def threaded_loglik():
    return fastem.fit(GAMMA.draw((5000, 50)), axis=1, workers=2).loglik


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_after_fork():
    expected = threaded_loglik()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(threaded_loglik).get(timeout=60), expected)


ENDLESS = {
    "one long pass": lambda: fastem.fit(np.broadcast_to(2.0, 10**13)),
    "one slow iteration": lambda: fastem.fit(
        Sample([1, 4, 7, 10], right_censored=[0, 0, 0, 1], weights=[1, 1, 1, 1e12]),
        method="em",
        max_iter=10**12,
    ),
    "a batch": lambda: fastem.fit(
        np.broadcast_to(np.arange(1.0, 1e6), (10**6, 10**6 - 1)), axis=1, workers=1
    ),
    "threads": lambda: fastem.fit(np.broadcast_to(2.0, (64, 10**12)), axis=1, workers=2),
}


@pytest.mark.parametrize("work", ENDLESS)
def test_ctrl_c_stops_endless_work(work, ctrl_c):
    began = time.process_time()  # unlike the clock, this does not count a busy machine's delays
    with ctrl_c:
        ENDLESS[work]()
    assert time.process_time() - began < 1.0


def test_omp_num_threads_caps_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert _threads.usable_cores() == 1
