import csv
import os
import pickle
import re
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import DATA, GAMMA

import fastem

SCHEMES = ["type1", "type2", "percentile", "random"]
GRID = {"n": [20, 3000], "side": ["right", "left"], "fraction": [0, 0.6], "replicates": 1500}


def simulate(**options):
    return fastem.simulate("gamma", GAMMA.truth, **options)


@pytest.mark.parametrize("method", ["auto", "em"])
def test_the_published_study_is_reproduced(method):
    study = simulate(
        n=[100, 10_000],
        side=["right", "left"],
        fraction=[0.1, 0.5, 0.8],
        scheme="percentile",
        method=method,
    )
    keys = ["n", "side", "fraction", "parameter"]
    published = pd.read_csv(DATA / "published_study.csv")
    both = published.merge(pd.DataFrame(study.rows), on=keys, suffixes=("_published", ""))
    error = np.sqrt(both.variance_published / 10_000 + both.mc_error**2)
    assert (len(both), both.failed.sum()) == (36, 0)
    assert np.all(np.abs(both["mean"] - both.mean_published) < 4 * error)
    assert np.all(np.abs(both.variance / both.variance_published - 1) < 0.15)


def test_the_docs_quote_the_published_study():
    page = (Path(__file__).parents[1] / "docs/published-study.md").read_text()
    with (DATA / "published_study.csv").open() as file:
        for row in csv.DictReader(file):
            assert re.search(rf"\| {row['mean']} \|.*\| {row['variance']} \|", page)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_schemes_censor_the_stated_share_and_estimate_the_truth(model, scheme, side):
    options = {"n": 400, "side": side, "fraction": 0.3, "scheme": scheme, "replicates": 2000}
    if model.discrete and scheme in ("type2", "percentile"):
        with pytest.raises(ValueError, match="Counts tie"):
            fastem.simulate(model.name, model.truth, **options)
        return
    study = fastem.simulate(model.name, model.truth, **options)
    fits = [fastem.fit(study.sample(400, side, 0.3, i), model.name) for i in range(600, 700)]
    censored = np.array([fit.counts[side] for fit in fits])
    if scheme in ("type2", "percentile"):
        assert set(censored) == {120}
    elif model.discrete and scheme == "type1":
        limit = model.dist.isf(0.3) if side == "right" else model.dist.ppf(0.3)
        share = model.dist.sf(limit) if side == "right" else model.dist.cdf(limit)
        assert censored.mean() == pytest.approx(400 * share, abs=4)
    else:
        assert censored.mean() == pytest.approx(120, abs=4)
    for row in study.rows:
        estimates = study.estimates(400, side, 0.3)[row["parameter"]]
        assert_array_equal(estimates[600:700], [fit.params[row["parameter"]] for fit in fits])
        assert abs(row["bias"]) < 0.25 * np.sqrt(row["variance"])
        assert row["coverage"] == pytest.approx(0.95, abs=0.02)


def test_where_the_ranked_schemes_put_the_limit():
    def values(scheme, side, fraction):
        study = simulate(n=10, side=side, fraction=fraction, scheme=scheme, replicates=1)
        return study.sample(10, side, fraction, 0)._columns[0]

    x = np.sort(values("type1", "right", 0))
    assert_array_equal(values("type2", "right", 0.3), np.minimum(x, x[6]))
    assert_array_equal(values("type2", "left", 0.3), np.maximum(x, x[3]))
    assert_array_equal(values("percentile", "right", 0.3), np.minimum(x, (x[6] + x[7]) / 2))
    assert_array_equal(values("percentile", "left", 0.3), np.maximum(x, (x[2] + x[3]) / 2))


def test_rows_summarise_the_estimates_and_count_failures():
    study = simulate(n=4, fraction=0.7, replicates=300)
    shapes = study.estimates(4, "right", 0.7)["shape"]
    good = np.flatnonzero(~np.isnan(shapes))
    errors = np.array([fastem.fit(study.sample(4, "right", 0.7, i)).se["shape"] for i in good])
    x = shapes[good]
    assert 0 < len(x) < 300
    assert study.rows[0] == {
        "n": 4,
        "side": "right",
        "fraction": 0.7,
        "parameter": "shape",
        "truth": 2.5,
        "mean": pytest.approx(x.mean()),
        "bias": pytest.approx(x.mean() - 2.5),
        "variance": pytest.approx(x.var(ddof=1)),
        "mse": pytest.approx(np.mean((x - 2.5) ** 2)),
        "mc_error": pytest.approx(x.std(ddof=1) / np.sqrt(len(x))),
        "coverage": np.mean(np.abs(np.log(x / 2.5)) <= 1.959964 * errors / x),
        "failed": 300 - len(x),
    }
    assert f"{300 - len(x)} NO_MLE" in str(study)
    assert np.isnan(simulate(n=1, replicates=5).rows[0]["mean"])


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_draws_that_underflow_are_left_censored(scheme, side):
    truth = {"shape": 0.004, "scale": 1.0}
    options = {"n": 500, "side": side, "fraction": [0, 0.1], "scheme": scheme, "replicates": 200}
    study = fastem.simulate("gamma", truth, **options)
    assert fastem.fit(study.sample(500, side, 0, 0)).counts["left"] > 10
    for row in study.rows[::2]:
        assert (row["failed"], row["mean"]) == (0, pytest.approx(0.004, rel=0.02))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_cell_depends_on_the_seed_alone(scheme):
    whole = simulate(**GRID, scheme=scheme, workers=1)
    assert simulate(**GRID, scheme=scheme, workers=3).rows == whole.rows
    cell = {"n": 3000, "side": "left", "fraction": 0.6}
    alone = simulate(**cell, scheme=scheme, replicates=100).estimates(**cell)["shape"]
    assert_array_equal(alone, whole.estimates(**cell)["shape"][:100])
    other = simulate(**cell, scheme=scheme, replicates=100, seed=1).estimates(**cell)["shape"]
    assert not np.isin(other, alone).any()


def test_a_fresh_seed_is_kept_and_a_study_pickles():
    study = pickle.loads(pickle.dumps(simulate(n=9, replicates=9, seed=None)))
    assert simulate(n=9, replicates=9, seed=study.seed).rows == study.rows


def test_processes_give_the_same_table():
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        assert simulate(**GRID, executor=pool).rows == simulate(**GRID).rows


class Inline(Executor):
    """Runs each task at once, and notes the size of what is sent."""

    largest = 0

    def submit(self, function, *args):
        self.largest = max(self.largest, len(pickle.dumps((function, args))))
        future = Future()
        future.set_result(function(*args))
        return future


def test_workers_receive_no_samples():
    executor = Inline()
    assert simulate(**GRID, executor=executor).rows == simulate(**GRID).rows
    assert executor.largest < 1000


def test_dask_gives_the_same_table_even_if_a_worker_dies():
    from distributed import Client, LocalCluster

    options = GRID | {"replicates": 20_000}
    expected = simulate(**options).rows
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **place) as cluster,
        Client(cluster) as client,
    ):
        assert simulate(**GRID, executor=client.get_executor()).rows == simulate(**GRID).rows
        victim, first_result = cluster.workers[0].pid, threading.Event()
        executor, futures = client.get_executor(), []

        class Saboteur(Executor):
            def submit(self, function, *args):
                futures.append(executor.submit(function, *args))
                futures[-1].add_done_callback(lambda _: first_result.set())
                if len(futures) == 20:
                    assert first_result.wait(60)
                    assert not all(future.done() for future in futures)
                    os.kill(victim, signal.SIGKILL)
                return futures[-1]

        assert simulate(**options, executor=Saboteur()).rows == expected
        assert len(futures) > 20


@pytest.mark.parametrize("workers", [1, 2])
def test_memory_does_not_grow_with_the_replicates(workers):
    tracemalloc.start()
    simulate(n=[5, 50], fraction=0.2, replicates=300_000, workers=workers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - 2 * 2 * 8 * 300_000 < 15e6


@pytest.mark.parametrize("where", ["here", "threads", "executor"])
def test_ctrl_c_stops_and_cancels(where, ctrl_c):
    with ThreadPoolExecutor(1) as pool:
        options = {"executor": pool} if where == "executor" else {"method": "em", "fraction": 0.99}
        began = time.process_time()
        with ctrl_c:
            simulate(n=1000, replicates=10**7, workers=1 + (where == "threads"), **options)
    assert time.process_time() - began < 2


def test_progress(capsys, monkeypatch):
    simulate(n=10, replicates=10)
    assert capsys.readouterr().err == ""
    simulate(n=10, replicates=10, progress=True)
    assert "100%" in capsys.readouterr().err

    from tqdm import auto

    bars, real = [], auto.tqdm
    monkeypatch.setattr(auto, "tqdm", lambda **options: bars.append(options) or real(**options))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    simulate(n=10, replicates=10, progress=False)
    simulate(n=10, replicates=10)
    assert [bar["delay"] for bar in bars] == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fraction": [0.5, 1]}, "fraction"),
        ({"fraction": np.nan}, "fraction"),
        ({"fraction": 0.99, "scheme": "type2"}, "censors all"),
        ({"side": "both"}, "side"),
        ({"scheme": "type3"}, "scheme"),
        ({"method": "guess"}, "method"),
        ({"n": []}, "n is empty"),
        ({"n": 0}, "n must"),
        ({"replicates": 10**13}, "memory"),
        ({"n": 10**13}, "memory"),
        ({"params": {"shape": 1, "scale": -2}}, "positive"),
        ({"params": {"shape": 1}}, "keys"),
    ],
)
def test_impossible_requests(options, message):
    with pytest.raises(ValueError, match=message):
        fastem.simulate(**({"family": "gamma", "params": GAMMA.truth, "n": 10} | options))


def test_asking_for_what_is_not_in_the_study():
    study = simulate(n=10, replicates=5)
    with pytest.raises(ValueError, match="no cell"):
        study.estimates(11, "right", 0)
    with pytest.raises(IndexError):
        study.sample(10, "right", 0, 5)
