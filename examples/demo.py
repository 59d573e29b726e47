"""Fit a real censored sample, then a large batch."""

import time

import numpy as np

import fastem

# 167 turbine parts were inspected for cracks on eight days; 73 had none at the last inspection.
# From Meeker and Escobar (1998), Statistical Methods for Reliability Data.
days = [0, 186, 606, 902, 1077, 1209, 1377, 1592, 1932, np.inf]
parts = [5, 16, 12, 18, 18, 2, 6, 17, 73]
fit = fastem.fit(fastem.Sample.from_intervals(days[:-1], days[1:], weights=parts))
print(fit)
print(f"A tenth of the parts crack within {fit.dist.ppf(0.1):.0f} days.\n")

lifetimes = np.random.default_rng(0).gamma(2.5, 2.0, size=(100_000, 100))
began = time.perf_counter()
batch = fastem.fit(fastem.Sample.from_limits(lifetimes, right=4.35), axis=1)
seconds = time.perf_counter() - began
print(batch)
print(f"{len(lifetimes):,} fits took {seconds:.2f} s.")
