"""The standard Monte Carlo study of the censored gamma estimate: 180,000 fits."""

import fastem

study = fastem.simulate(
    "gamma",
    {"shape": 2.5, "scale": 2.0},
    n=[100, 1000, 10_000],
    side=["right", "left"],
    fraction=[0.1, 0.5, 0.8],
    scheme="percentile",
    replicates=10_000,
)
print(study)
