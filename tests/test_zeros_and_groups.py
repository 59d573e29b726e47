import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy.stats import CensoredData
from support import GAMMA, POSITIVE, among, as_sample, numbers, truncated_rows

import fastem
from fastem import DataError, Sample, Status


@among(POSITIVE)
@pytest.mark.parametrize("options", [{}, {"loc": 0.5}, {"loc": "fit"}])
def test_separate_zeros_add_a_binomial(model, options):
    x = 1 + model.draw(300)
    part = fastem.fit(Sample.from_limits(x, right=5), model.name, **options)
    sample = Sample.from_limits([0, *x, 0], right=5, weights=[40] + [1] * 300 + [60])
    fit = fastem.fit(sample, model.name, zeros="separate", trace=True, **options)
    assert fit.params == pytest.approx(part.params | {"zero_fraction": 0.25}, rel=1e-8)
    assert fit.se["zero_fraction"] == pytest.approx(np.sqrt(0.25 * 0.75 / 400))
    assert fit.loglik == pytest.approx(part.loglik + 100 * np.log(0.25) + 300 * np.log(0.75))
    assert fit.trace.loglik[-1] == pytest.approx(fit.loglik)
    assert fit.aic == pytest.approx(2 * len(fit.params) - 2 * fit.loglik)
    assert fit.cov[0, -1] == 0
    assert fit.dist.median() == pytest.approx(part.dist.median())


def test_zeros_in_a_batch():
    x = GAMMA.draw((4, 20))
    x[0, :5], x[2], x[3, 0] = 0, 0, -1
    with pytest.warns(fastem.FitWarning, match="only zeros"):
        batch = fastem.fit(x, axis=1, zeros="separate")
    assert batch.status.tolist() == [0, Status.BOUNDARY, Status.NO_MLE, Status.INVALID_DATA]
    assert_array_equal(batch.params["zero_fraction"], [0.25, 0, np.nan, np.nan])
    assert batch.loglik[1] == fastem.fit(x[1]).loglik
    assert np.isnan(batch.se["zero_fraction"][1])


def test_a_fixed_zero_fraction():
    fit = fastem.fit([0, 1, 2, 4], zeros="separate", fixed={"zero_fraction": 0.5})
    assert (fit.fixed, fit.se["zero_fraction"]) == (("zero_fraction",), 0)
    assert fit.loglik == pytest.approx(fastem.fit([1, 2, 4]).loglik + 4 * np.log(0.5))


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        ([0, 1, 2], {}, "detection limit.*zeros='separate'"),
        (Sample([0, 1, 2, 3], left_censored=[0, 1, 0, 0]), {"zeros": "separate"}, "1 is left-"),
        (Sample([0, 1, 2], truncated_above=5), {"zeros": "separate"}, "truncation"),
    ],
)
def test_zeros_that_cannot_be_taken(sample, options, message):
    with pytest.raises(DataError, match=message):
        fastem.fit(sample, **options)


CODES = np.random.default_rng(0).choice(4, 4000, p=[0.02, 0.08, 0.2, 0.7])
NAMES = np.array(["pump", "fan", "valve", "belt"])


@pytest.mark.parametrize(
    "labels",
    [
        CODES - 2,
        np.sort(CODES),
        CODES * 10**12,
        (CODES * 80 - 120).astype(np.int8),
        CODES / 4,
        CODES > 2,
        NAMES[CODES],
        list(NAMES[CODES]),
        pd.Series(NAMES[CODES], dtype="category"),
        np.datetime64("2020-01-01") + CODES,
    ],
)
def test_groups_equal_a_loop(model, labels):
    columns = truncated_rows(model, 4000)
    batch = fastem.fit(as_sample(*columns), model.name, groups=labels)
    assert_array_equal(batch.groups, np.unique(labels))
    for i, label in enumerate(batch.groups):
        rows = np.asarray(labels) == label
        single = fastem.fit(as_sample(*(column[rows] for column in columns)), model.name)
        assert_array_equal(numbers(batch)[:, i], numbers(single))


def test_given_values_go_by_group_and_workers_change_nothing():
    x, labels = GAMMA.draw(60_000), np.arange(60_000) % 5000
    options = {"groups": labels, "fixed": {"shape": 1 + np.arange(5000)}}
    batch = fastem.fit(Sample.from_limits(x, right=1e9), workers=2, **options)
    assert_array_equal(numbers(batch), numbers(fastem.fit(x, workers=1, **options)))
    assert batch.params["scale"][9] == pytest.approx(x[labels == 9].mean() / 10)


def test_failures_name_the_group_and_the_row_as_given():
    with pytest.warns(fastem.FitWarning, match="group b. The row at position 2 is -1"):
        fastem.fit([1, 2, -1, 4], groups=["b", "a", "b", "a"])
    with pytest.raises(DataError, match="position 2 is missing"):
        fastem.fit([1, 2, np.nan, 4], groups=["b", "a", "b", "a"])


@pytest.mark.parametrize(
    "labels",
    [
        [1, np.nan, 1],
        ["a", None, "a"],
        ["a", np.nan, "a"],
        pd.array(["a", None, "a"]),
        np.ma.masked_equal([1, 0, 1], 0),
    ],
)
def test_missing_labels(labels):
    with pytest.raises(DataError, match="label at position 1 is missing"):
        fastem.fit([1, 50, 3], groups=labels)
    fit = fastem.fit([1, 50, 3], groups=labels, nan_policy="omit")
    assert fit.loglik.tolist() == [fastem.fit([1, 3]).loglik]


@pytest.mark.parametrize(
    ("values", "labels"), [([1, 2], [1]), (np.ones((2, 2)), [1, 2]), ([1, 2], ["a", 1])]
)
def test_labels_that_do_not_fit(values, labels):
    with pytest.raises(DataError, match="label"):
        fastem.fit(values, groups=labels)


@pytest.mark.parametrize("shapes", [{"b": 2, "a": 1}, pd.Series([2, 1], index=["b", "a"]), [1, 2]])
def test_given_values_may_be_labelled(shapes):
    fit = fastem.fit([1, 2, 3, 4], groups=list("abab"), fixed={"shape": shapes})
    assert fit.params["scale"] == pytest.approx([2, 1.5])


def test_large_labels_with_gaps_stay_apart():
    labels = pd.Series([2**60, 2**60 + 1, None], dtype="Int64")
    fit = fastem.fit([1, 2, 3], "exponential", groups=labels, nan_policy="omit")
    assert fit.groups.tolist() == [2**60, 2**60 + 1]


def test_censored_data_has_no_order_for_labels_to_follow():
    with pytest.raises(DataError, match="reorders"):
        fastem.fit(CensoredData.right_censored([9, 1, 2], [1, 0, 0]), groups=[0, 0, 1])


@pytest.mark.parametrize(
    "labels", [[7, -2, 3], [2**40, -5, 0], np.uint8([250, 3, 9]), np.int8([100, -100, 0])]
)
def test_integer_labels_need_not_be_dense(labels):
    x, labels = np.arange(1.0, 301), np.tile(labels, 100)
    fit = fastem.fit(x, "exponential", groups=labels)
    assert_array_equal(fit.groups, np.unique(labels))
    assert fit.params["scale"] == pytest.approx([x[labels == g].mean() for g in fit.groups])


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_series_matches_dates_by_label(unit):
    days = pd.to_datetime(["2020-01-01", "2021-01-01"]).as_unit(unit)
    shapes = pd.Series([2.0, 1.0], index=days[::-1])
    fit = fastem.fit([1, 2, 3, 5], groups=pd.Series(days.repeat(2)), fixed={"shape": shapes})
    assert_array_equal(fit.params["shape"], [1, 2])


def test_a_mistyped_label_is_not_matched_by_position():
    with pytest.raises(ValueError, match="No value is given for the group 'a'"):
        fastem.fit([1, 2, 3, 5], groups=list("aabb"), fixed={"shape": pd.Series({"b": 2, "A": 1})})


@pytest.mark.parametrize(
    "labels",
    [
        pd.array([2**60, None, 2**60 + 1], dtype="Int64"),
        [2**60, np.nan, 2**60 + 1],
        [-1, np.nan, 2**63],
        xr.DataArray([1.0, np.nan, 2.0]),
        np.array(["a", np.nan, "b"], np.dtypes.StringDType(na_object=np.nan)),
        np.array(["a", None, "b"], np.dtypes.StringDType(na_object=None)),
    ],
)
def test_a_gap_in_the_labels_merges_no_groups(labels):
    fit = fastem.fit([1, 50, 3], "exponential", groups=labels, nan_policy="omit")
    assert fit.params["scale"] == pytest.approx([1, 3])
