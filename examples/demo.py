"""Fit a real censored sample, then a large batch."""

import time

import numpy as np
from fans import FANS

import fastem

fit = fastem.fit(FANS, "gamma")
print(fit)
life = fit.quantile(0.1)
print(
    f"A tenth of the fans fail within {life.value:.0f} hours ({life.low:.0f} to {life.high:.0f}).\n"
)

lifetimes = np.random.default_rng(0).gamma(2.5, 2.0, size=(100_000, 100))
began = time.perf_counter()
batch = fastem.fit(fastem.Sample.from_limits(lifetimes, right=4.35), axis=1)
seconds = time.perf_counter() - began
print(batch)
print(f"{len(lifetimes):,} fits took {seconds:.2f} s.")
