"""Data as users hold it gives the clean data's fit; bad data gets an error that says why."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from support import CONTINUOUS, GAMMA, among, assert_identical, assert_same_fit, mixed_rows

import fastem
from fastem import DataError, NoMLEError, Sample

X = np.array([3.0, 5, 8, 13, 21, 9, 4])
MASK = X > 10
NAN, INF = np.nan, np.inf


@among(CONTINUOUS)
def test_every_description_of_the_same_data_agrees(model):
    x, (low, high) = model.draw(300), model.dist.ppf([0.2, 0.7])
    left, right = x <= low, x >= high
    clipped = np.clip(x, low, high)
    expected = fastem.fit(Sample(clipped, left_censored=left, right_censored=right), model.name)
    for data in (
        Sample.from_limits(x, left=low, right=high),
        Sample.from_limits(clipped, left=np.full(300, low), right=[high]),
        Sample.from_limits(np.where(right, INF, np.where(left, -INF, x)), left=low, right=high),
        Sample.from_intervals(np.where(left, NAN, clipped), np.where(right, NAN, clipped)),
        Sample.from_intervals(np.where(left, -INF, clipped), np.where(right, INF, clipped)),
        scipy.stats.CensoredData(x[~left & ~right], left=clipped[left], right=clipped[right]),
    ):
        fit = fastem.fit(data, model.name)
        assert_same_fit(fit, expected)
        assert fit.counts == expected.counts


def test_censored_data_with_intervals():
    rows = mixed_rows(GAMMA, 50)
    data = scipy.stats.CensoredData(interval=np.transpose(rows))
    assert_same_fit(fastem.fit(data), fastem.fit(Sample.from_intervals(*rows)))


def packed(array):
    records = np.zeros(len(array), dtype=[("flag", "i1"), ("value", "f8")])
    records["value"] = array
    return records["value"]


@pytest.mark.parametrize(
    "hold",
    [
        list,
        tuple,
        packed,
        pd.Series,
        np.ma.array,
        lambda x: np.frombuffer(b"." + x.astype(float).tobytes(), offset=1),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.longdouble),
        lambda x: x.astype(">f8"),
        lambda x: x.astype(np.uint8),
        lambda x: x.astype(object),
        lambda x: [Decimal(int(value)) for value in x],
        lambda x: pd.array(x.astype(int), dtype="Int64"),
    ],
)
def test_containers_and_dtypes(hold):
    expected = fastem.fit(Sample(X, right_censored=MASK, weights=X))
    assert_identical(
        fastem.fit(Sample(hold(X), right_censored=hold(MASK), weights=hold(X))), expected
    )


def test_float32_values_clipped_at_a_limit_are_censored():
    x = GAMMA.draw(100).astype(np.float32)
    assert float(np.float32(4.35)) < 4.35
    clipped = fastem.fit(Sample.from_limits(np.minimum(x, 4.35), right=4.35))
    assert_identical(clipped, fastem.fit(Sample.from_limits(x.astype(float), right=4.35)))


def test_input_is_not_modified():
    x, weights = GAMMA.draw(64), np.arange(64.0)
    fastem.fit(Sample.from_limits(x, left=2, right=6, weights=weights))
    assert np.array_equal([x, weights], [GAMMA.draw(64), np.arange(64.0)])


@pytest.mark.parametrize(
    "gappy",
    [
        Sample([*X, NAN], right_censored=[*MASK, True]),
        Sample([*X, None], right_censored=[*MASK, None]),
        Sample(np.ma.masked_less([*X, -999], 0), right_censored=np.ma.masked_less([*MASK, -1], 0)),
        Sample(pd.array([*X, None]), right_censored=pd.array([*X, None]) > 10),
        Sample([*X, 1], right_censored=[*MASK, 0], weights=[1] * 7 + [NAN]),
        Sample.from_limits([*X, NAN], right=[*np.where(MASK, X, INF), NAN]),
        Sample.from_intervals([*X, NAN], [*np.where(MASK, NAN, X), NAN]),
    ],
)
def test_missing_rows(gappy):
    with pytest.raises(DataError, match=r"position 7 is missing.*nan_policy"):
        fastem.fit(gappy)
    assert_same_fit(
        fastem.fit(gappy, nan_policy="omit"), fastem.fit(Sample(X, right_censored=MASK))
    )


def test_masks_survive_in_a_list_of_rows():
    rows = [[*X, 5], np.ma.masked_greater([*X, 1e6], 100)]
    assert fastem.fit(rows, axis=1, nan_policy="omit").counts["exact"].tolist() == [8, 7]


def test_rows_that_say_nothing_change_nothing():
    expected = fastem.fit(X)
    assert_same_fit(fastem.fit(Sample([*X, -1, NAN, INF], weights=[1] * 7 + [0] * 3)), expected)
    assert_same_fit(fastem.fit(Sample([*X, 0], right_censored=[0] * 7 + [1])), expected)
    assert_same_fit(fastem.fit(Sample.from_intervals([*X, -INF, 0], [*X, INF, NAN])), expected)
    assert_same_fit(fastem.fit(Sample([*X, 1e300], left_censored=[0] * 7 + [1])), expected)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: [], "empty"),
        (lambda: Sample([1, 2], weights=0), "empty"),
        (lambda: [1, -2, -3], "position 1 is -2.0, which is negative"),
        (lambda: [1] * 5000 + [0], "position 5000 is exactly 0.*detection limit"),
        (lambda: [1, 2, INF], "position 2 is inf"),
        (lambda: [1, -INF, INF], "position 1 is -inf"),
        (lambda: Sample([1, INF], right_censored=[0, 1]), "1 is right-censored at inf"),
        (lambda: Sample([1, -2], right_censored=[0, 1]), "1 is right-censored at -2.0"),
        (lambda: Sample([1, 0], left_censored=[0, 1]), "left-censored at 0"),
        (lambda: Sample([1, 2], left_censored=[0, 1], right_censored=[0, 1]), "1 is marked both"),
        (lambda: Sample([1, 2], weights=[1, -1]), "position 1 has weight -1"),
        (lambda: Sample([1, 2], weights=[1, INF]), "position 1 has weight inf"),
        (lambda: Sample.from_limits([1, 2], right=[3, NAN]), "position 1 has a NaN limit"),
        (lambda: Sample.from_limits([1, 2], left=3, right=2), "left limit, 3.0, at or above"),
        (lambda: Sample.from_limits([1, 2], right=-1), "0 is right-censored at -1.0"),
        (lambda: Sample.from_intervals([1, 4], [2, 3]), "lower end, 4.0, above"),
        (lambda: Sample.from_intervals([1, -1], [2, 3]), "1 has lower end -1.0"),
        (lambda: Sample.from_intervals([1, NAN], [2, 0]), "left-censored at 0"),
        (lambda: Sample.from_intervals([1, INF], [2, INF]), "position 1 is inf"),
        (lambda: Sample.from_intervals([1, 2, 3], [2, 3]), "upper has shape"),
        (lambda: Sample([1, 2, 3], right_censored=[0, 1]), "right_censored has shape"),
        (lambda: Sample([1, 2], weights=[[1], [2]]), "weights has shape"),
        (lambda: Sample([1, 2], right_censored=[1, 2]), "0/1.*it is 2 at position 1"),
        (lambda: Sample([1, 2], left_censored=[0.5, 1]), "0/1"),
        (lambda: Sample([1, 2], left_censored=[0, NAN]), "0/1"),
        (lambda: Sample([1, 2], left_censored=["no", "yes"]), "left_censored"),
        (lambda: ["1", "<2"], "must be an array of numbers"),
        (lambda: [[1, 2], [3]], "rectangular"),
        (lambda: [1j, 2], "real numbers"),
        (lambda: np.array([1, 2], dtype="m8[D]"), "durations"),
        (lambda: [np.timedelta64(1, "D"), None, np.timedelta64(5, "h")], "durations"),
        (lambda: scipy.stats.CensoredData([1, 2], right=[-3]), "row of the CensoredData"),
        (lambda: np.ones((3, 4)), "axis="),
    ],
)
def test_bad_data(build, message):
    with pytest.raises(DataError, match=message):
        fastem.fit(build())


def test_a_bad_row_among_many_limits_is_found():
    x, limits = GAMMA.draw(5000), GAMMA.draw(5000, seed=1)
    x[4321] = -1
    with pytest.raises(DataError, match=r"position 4321 is -1\.0"):
        fastem.fit(Sample.from_limits(x, right=limits))


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (Sample(X, right_censored=True), "every row is right-censored"),
        (Sample(GAMMA.draw(999), left_censored=True), "every row is left-censored"),
        (Sample([3.0]), "one value agrees"),
        (Sample([1, 2, 3], right_censored=[1, 1, 0]), "one value agrees"),
        (Sample.from_intervals([1, 2], [2, 3]), "one value agrees"),
        (Sample.from_intervals([0, 0, 2, 10], [2, 10, INF, INF]), "later limits"),
        (Sample([1e-300, 1e-100, 1e300], right_censored=[0, 0, 1]), "outside the range"),
    ],
)
def test_no_maximum(sample, message):
    with pytest.raises(NoMLEError, match=message):
        fastem.fit(sample)


def test_a_fixed_parameter_changes_what_has_a_maximum():
    assert fastem.fit([3.0, 3.0], fixed={"shape": 2}).params["scale"] == pytest.approx(1.5)
    with pytest.raises(NoMLEError):
        fastem.fit(Sample(X, right_censored=True), fixed={"scale": 2})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "gama"}, "family"),
        ({"method": "newton"}, "method"),
        ({"nan_policy": "propagate"}, "nan_policy"),
        ({"tol": 0}, "tol"),
        ({"tol": NAN}, "tol"),
        ({"tol": "small"}, "tol"),
        ({"zeros": "drop"}, "zeros"),
        ({"loc": "free"}, "loc"),
        ({"loc": NAN}, "loc"),
        ({"family": "normal", "loc": 1}, "positive families"),
        ({"family": "poisson", "zeros": "separate"}, "positive families"),
        ({"loc": "fit", "fixed": {"loc": 1}}, "as `loc=`"),
        ({"max_iter": 0}, "max_iter"),
        ({"workers": 0}, "workers"),
        ({"axis": 1}, "axis"),
        ({"fixed": {"rate": 1}}, "rate"),
        ({"fixed": {"shape": -1}}, "positive"),
        ({"start": {"scale": NAN}}, "positive"),
        ({"fixed": {"shape": [1, 2]}}, "batch has shape"),
    ],
)
def test_wrong_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        fastem.fit(X, **options)


@pytest.mark.parametrize("dtype", ["f4", "i4", "i8", ">f4", "u8", "i2"])
@pytest.mark.parametrize("layout", ["rows", "columns", "strided", "unaligned", "broadcast"])
def test_every_type_and_layout_is_read_as_float64(dtype, layout):
    x = np.random.default_rng(0).integers(-999 * (dtype != "u8"), 999, (40, 1500)).astype(dtype)
    if dtype == "i8":
        x[::2, 1200] = 2**60 + 12345
    if layout == "unaligned":
        x = np.frombuffer(b"." + x.tobytes(), dtype, offset=1).reshape(x.shape)
    x = {"columns": x.T.copy().T, "strided": x[:, ::-3], "broadcast": x[:, :1]}.get(layout, x)
    x = np.broadcast_to(x, (40, 9)) if layout == "broadcast" else x
    fits = (fastem.fit(y, "normal", axis=1, fixed={"mu": 0.5}) for y in (x, x.astype(float)))
    assert_identical(*fits)


def test_a_float32_value_on_its_truncation_point_is_valid():
    sample = Sample(np.float32([0.7, 1.1, 0.9, 1.2]), truncated_below=0.7, truncated_above=1.2)
    clean = Sample([0.7, 1.1, 0.9, 1.2], truncated_below=0.7, truncated_above=1.2)
    fits = (fastem.fit(s, "normal", fixed={"sigma": 0.3}).params for s in (sample, clean))
    assert next(fits) == pytest.approx(next(fits))
