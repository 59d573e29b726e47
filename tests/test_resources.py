"""Memory, threads and stacks."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import GAMMA, MODELS, mixed_sample, numbers, python

import fastem

PRELUDE = """
import contextlib, resource, numpy as np, fastem, fastem.stats
from fastem import Sample

def used(field):  # bytes: 0 for the address space, 1 for what is resident
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[field]) * resource.getpagesize()

def gaussian(x, p):
    return -0.5 * ((x - p[0]) / p[1]) ** 2 - np.log(p[1])

rng = np.random.default_rng(0)
"""


def run(code):
    done = python(PRELUDE + code, OPENBLAS_NUM_THREADS="1")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.measures_memory
@pytest.mark.parametrize("sample", ["from_limits(x, right=limits)", "from_intervals(x, limits)"])
def test_a_large_fit_copies_nothing(sample):
    code = f"""
x, limits = rng.gamma(2.5, 2.0, (2, 10**7))
if "intervals" in {sample!r}:
    limits += x
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
fastem.fit(Sample.{sample})
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / x.nbytes)
"""
    assert float(run(code)) < 0.05


@pytest.mark.measures_memory
def test_a_million_calls_do_not_grow_memory():
    code = """
x = rng.gamma(2.5, 2.0, 400)
few, fit, own = x[:8], fastem.fit(x[:8]), fastem.maximize(gaussian, [1, 1], x[:8])
calls = [
    (1_000_000, lambda: fastem.fit(Sample.from_limits(few, right=6.0)).params),
    (100_000, lambda: fastem.stats.gamma.fit(few, floc=0)),
    (100_000, lambda: fastem.special.log_gammaincc(2.0, few, 2)),
    (20_000, lambda: fastem.fit([1.0, 1.0])),
    (20_000, lambda: fastem.fit(x, "weibull", trace=True)),
    (5_000, lambda: fastem.fit(x.reshape(100, 4), axis=0)),
    (5_000, lambda: fastem.fit(Sample.from_intervals(few, few + 1), loc=-1.0)),
    (5_000, lambda: fit.quantile(0.1)),
    (5_000, lambda: fastem.run_em(np.cos, np.abs, 1.0, trace=True)),
    (5_000, lambda: fastem.maximize(lambda x, p: 1 / 0, [1], few)),
    (1_000, lambda: fastem.maximize(gaussian, [1, 1], few, trace=True)),
    (200, lambda: own.confint()),
]
for count, call in calls:
    for times in (200, count):
        before = used(1)
        for _ in range(times):
            with contextlib.suppress(fastem.NoMLEError, ZeroDivisionError):
                call()
    print(used(1) - before)
"""
    assert max(map(int, run(code).split())) < 1_000_000


@pytest.mark.measures_memory
@pytest.mark.parametrize(
    "call",
    [
        "fastem.maximize(gaussian, [1, 1], x)",  # the kernel's lists of rows
        "fastem.fit(x.reshape(-1, 2), axis=1, workers=1)",  # the table of results
        "fastem.fit(Sample.from_intervals(x, upper))",  # the hash table
        "fastem.fit(Sample.from_limits(x[:10**5], right=0.3), method='em', trace=True)",
        "fastem.fit_multivariate_normal(x.reshape(-1, 2))",
    ],
)
def test_a_failed_allocation_is_a_memory_error(call):
    code = f"""
x = rng.gamma(2.5, 2.0, 4 * 10**6)
upper = x + 1
fastem.fit_multivariate_normal(x[:100].reshape(-1, 2))
resource.setrlimit(resource.RLIMIT_AS, (used(0) + 2**19, -1))
try:
    {call}
except MemoryError:
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    print(f"{{fastem.fit([1, 3], 'normal').params['mu']:g}}")
"""
    assert run(code) == "2\n"


@pytest.mark.measures_memory
def test_a_thread_with_a_small_stack_is_enough():
    code = """
import threading
x = rng.gamma(2.5, 2.0, 40_000)
sample = Sample.from_intervals(x, x + (x > 2), truncated_below=x / 2, truncated_above=99)

def work():
    fastem.fit(sample).quantile(0.5)
    fastem.fit(x[:500], "weibull", loc="fit").mean()
    print(fastem.maximize(gaussian, [1, 1], x).confint().shape)

threading.stack_size(768 * 1024)
thread = threading.Thread(target=work)
thread.start()
thread.join()
"""
    assert run(code) == "(2, 2)\n"


def test_calls_from_many_threads_give_the_answers_of_one():
    x, shared = GAMMA.draw((40, 300)), fastem.fit(mixed_sample(GAMMA, 50))
    samples = {model.name: mixed_sample(model, 900) for model in MODELS}
    table = np.where(x[:, :3] < 1, np.nan, x[:, :3])

    def gaussian(x, p):
        return -0.5 * ((x - p[0]) / p[1]) ** 2 - np.log(p[1])

    jobs = [
        *(lambda m=m: numbers(fastem.fit(samples[m.name], m.name)) for m in MODELS),
        lambda: numbers(fastem.fit(x.T, "weibull", axis=0, loc="fit", workers=2)),
        lambda: shared.quantile([0.1, 0.9]),
        lambda: shared.mean(method="bootstrap", resamples=50),
        lambda: fastem.maximize(gaussian, [1, 1], x[0]).params,
        lambda: fastem.fit_multivariate_normal(table).cov,
        lambda: fastem.special.log_gammainc(x[0], x[1], 2),
        lambda: fastem.simulate("gamma", GAMMA.truth, n=20, replicates=99).rows[0]["mse"],
    ]
    expected = [job() for job in jobs]
    with ThreadPoolExecutor(8) as pool:
        for found, wanted in zip(pool.map(lambda job: job(), jobs * 8), expected * 8, strict=True):
            np.testing.assert_array_equal(found, wanted)
