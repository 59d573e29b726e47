"""Fits against answers that were worked out in 50 digits or more."""

import json

import pandas as pd
import pytest
from support import HARD_CASES, MODELS, SHARED

import fastem
from fastem import Sample

NAMES = {model.name for model in MODELS}
CASES = [case for case in HARD_CASES if case["family"] in NAMES and "truncated_below" not in case]
REAL = json.loads((SHARED / "expected_fits.json").read_text()) if SHARED.exists() else []


def sample_of(case):
    options = {key: case[key] for key in ("weights", "truncated_below") if key in case}
    return Sample.from_intervals(case["lower"], case["upper"], **options)


def check(fit, expected, rel, se_rel):
    assert fit.status == fastem.Status.CONVERGED
    assert fit.params == pytest.approx(expected["params"], rel=rel, abs=0)
    assert fit.loglik == pytest.approx(expected["loglik"], rel=rel, abs=0)
    assert fit.se == pytest.approx(expected["se"], rel=se_rel, abs=0)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_hard_case(case):
    if "refuse" in case:
        with pytest.raises(fastem.NoMLEError if case["refuse"] == "no_mle" else fastem.DataError):
            fastem.fit(sample_of(case), case["family"])
    else:
        check(fastem.fit(sample_of(case), case["family"]), case["expect"], 1e-9, 1e-7)


@pytest.mark.parametrize("method", ["auto", "em"])
@pytest.mark.parametrize(
    "expected",
    [fit for fit in REAL if fit["family"] in NAMES and fit["set"] != "channing"],
    ids=lambda fit: f"{fit['set']}-{fit['family']}",
)
def test_real_data(expected, method):
    table = pd.read_csv(SHARED / "sets" / f"{expected['set']}.csv")
    sample = sample_of(table.rename(columns={"weight": "weights"}))
    check(fastem.fit(sample, expected["family"], method=method), expected, 1e-9, 1e-6)
