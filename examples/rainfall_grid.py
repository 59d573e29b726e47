"""A gamma with a mass at zero for every cell of a grid of daily rainfall that has gaps."""

import warnings

import numpy as np

import fastem

# Made-up rain in mm: ten years on a 40 x 50 grid that gets wetter to the east.
rng = np.random.default_rng(0)
shape = (3650, 40, 50)
rain = rng.gamma(0.8, np.linspace(4, 12, 50), shape) * (rng.random(shape) < 0.4)
rain[rng.random(shape) < 0.05] = np.nan  # days without a reading
rain[:, 0, :2] = np.nan  # sea
rain[:, 0, 2] = 0  # desert

with warnings.catch_warnings(action="ignore", category=fastem.FitWarning):  # counted below
    fit = fastem.fit(rain, "gamma", axis=0, zeros="separate", nan_policy="omit")
print(fit)
print(f"\n{np.count_nonzero(~fit.converged)} cells have no estimate, and hold NaN.")

heavy = fit.quantile(0.99)  # of all days, dry ones included
for name, cell in (("west", (20, 0)), ("east", (20, -1))):
    print(
        f"In the {name}, one day in 100 has over {heavy.value[cell]:.1f} mm "
        f"(95% interval {heavy.low[cell]:.1f} to {heavy.high[cell]:.1f})."
    )
