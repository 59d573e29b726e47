"""Fits against answers that were worked out in 50 digits or more."""

import json

import pytest
from support import BY_NAME, HARD_CASES, SHARED, real_sample

import fastem
from fastem import Sample

REAL = json.loads((SHARED / "expected_fits.json").read_text()) if SHARED.exists() else []


def sample_of(case):
    options = {key: case[key] for key in ("weights", "truncated_below") if key in case}
    return Sample.from_intervals(case["lower"], case["upper"], **options)


def check(fit, expected, rel, se_rel):
    assert fit.status == fastem.Status.CONVERGED
    assert fit.params == pytest.approx(expected["params"], rel=rel, abs=0)
    assert fit.loglik == pytest.approx(expected["loglik"], rel=rel, abs=0)
    assert fit.se == pytest.approx(expected["se"], rel=se_rel, abs=0)


@pytest.mark.parametrize("case", HARD_CASES, ids=lambda case: case["name"])
def test_hard_case(case):
    if "refuse" in case:
        with pytest.raises(fastem.NoMLEError if case["refuse"] == "no_mle" else fastem.DataError):
            fastem.fit(sample_of(case), case["family"])
    else:
        check(fastem.fit(sample_of(case), case["family"]), case["expect"], 1e-9, 1e-7)


@pytest.mark.parametrize(
    ("expected", "method"),
    [
        pytest.param(fit, method, id=f"{fit['set']}-{fit['family']}-{method}")
        for fit in REAL
        for method in BY_NAME[fit["family"]].methods
    ],
)
def test_real_data(expected, method):
    sample = real_sample(expected["set"])
    check(fastem.fit(sample, expected["family"], method=method), expected, 1e-9, 1e-6)
