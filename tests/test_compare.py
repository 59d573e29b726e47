import numpy as np
import pandas as pd
import pytest
from support import CONTINUOUS, GAMMA, among, assert_identical, real_sample

import fastem


@among(CONTINUOUS)
def test_the_true_family_wins_on_a_large_sample(model):
    x = model.dist.ppf((np.arange(3000) + 0.5) / 3000)
    comparison = fastem.compare(x)
    assert comparison.best.family == next(iter(comparison)) == model.name
    assert_identical(comparison[model.name], fastem.fit(x, model.name))
    table = pd.DataFrame(comparison.rows)
    assert set(table.family) == {other.name for other in CONTINUOUS}
    assert table.delta_aic.dropna().is_monotonic_increasing


def test_fan_failures():
    best = fastem.compare(real_sample("genfan")).best
    assert (best.family, round(best.aic, 2)) == ("exponential", 272.35)


def test_a_family_that_fails_has_its_reason_beside_it():
    comparison = fastem.compare([-1, 2, 3.5])
    assert list(comparison) == ["normal"]
    assert "gamma: The row at position 0 is -1.0, which is negative" in str(comparison)
    assert "gamma" not in comparison
    with pytest.raises(KeyError, match="negative"):
        comparison["gamma"]
    with pytest.raises(fastem.DataError, match="missing"):
        fastem.compare([1, 2, np.nan])


def test_masses_and_densities_are_never_ranked_together():
    counts = [0, 1, 2, 2, 4, 7]
    with pytest.raises(ValueError, match="cannot rank them together"):
        fastem.compare(counts, ["normal", "poisson"])
    assert "poisson" not in str(fastem.compare(counts))
    assert list(fastem.compare(counts, "poisson")) == ["poisson"]
    assert list(fastem.compare(counts, zeros="separate").failures) == ["normal"]


def test_an_unbounded_likelihood_is_not_ranked():
    comparison = fastem.compare(GAMMA.freeze(0.5, 1).rvs(100, random_state=0), loc="fit")
    assert "unbounded" in comparison.failures["gamma"]
    assert "normal" in comparison


def test_wrong_arguments():
    with pytest.raises(TypeError, match="not axis"):
        fastem.compare(np.ones((2, 3)), axis=1)
    with pytest.raises(fastem.DataError, match="one sample"):
        fastem.compare(np.ones((2, 3)))
    with pytest.raises(ValueError, match="family must be one of"):
        fastem.compare([1, 2], ["gama"])
