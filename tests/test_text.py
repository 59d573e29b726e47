from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from support import assert_identical

import fastem
from fastem import Sample

REST = [0.7, 1.9, 3.1, 2500.0]


def fit_with(cell):
    return fastem.fit(Sample.from_text([*REST, cell]), nan_policy="omit")


@pytest.mark.parametrize(
    ("cells", "value", "kind"),
    [
        (
            ["<0.5", "< 0.5", "<=0.5", "≤0.5", " <= .5 ", "<\xa00.5", "=<5e-1", "\uff1c0.5"],
            0.5,
            "left",
        ),
        (["<0,5", "ND (<0.5)", "nd<0.5", "ND (0.5)", "< = 0.5", b"<0.5"], 0.5, "left"),
        ([">1E3", "> 1000", ">=1e+3", "≥1,000.0", ">1.000,0", "\t>1000\n"], 1000, "right"),
        (["0.006", "0,006", "=6E\u22123", "+.006", 0.006, Decimal("0.006")], 0.006, None),
        (["1,234,567", "1234567.", 1234567, np.int32(1234567)], 1234567, None),
        (["", "  ", None, np.nan, pd.NA, "NA", "n/a", "nan", "<NA>"], np.nan, None),
    ],
)
def test_every_spelling_gives_the_clean_result(cells, value, kind):
    mask = {f"{kind}_censored": [0, 0, 0, 0, 1]} if kind else {}
    expected = fastem.fit(Sample([*REST, value], **mask), nan_policy="omit")
    for cell in cells:
        assert_identical(fit_with(cell), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["ND", "n.d.", "<LOD", "BDL", "<", "-", "inf", "trace"], "no number or limit"),
        (["1,234", "<12,500"], "may separate thousands or decimals"),
        (
            [
                "0.5 mg/L",
                "1-2",
                "<<3",
                "1_000",
                "1 000",
                "10³",
                "~5",
                "5%",
                "ND >5",
                "ND-0.5",
                "5<",
            ],
            "is not a number",
        ),
        (["1,23,4", "1.2.3", ",5"], "commas or points"),
        (["1e999"], "too large"),
        (["1" * 5000 + "x"], "too long"),
        ([True, 1j, object()], "neither text nor a number"),
    ],
)
def test_a_doubtful_cell_is_named(cells, message):
    for cell in cells:
        with pytest.raises(fastem.DataError, match=f"position 4, .*{message}"):
            fit_with(cell)


def test_mixed_decimal_marks_are_ambiguous():
    with pytest.raises(fastem.DataError, match=r"position 1, '1\.250', is ambiguous"):
        Sample.from_text(["0,5", "1.250", "3"])
    with pytest.raises(fastem.DataError, match=r"position 0, .* is ambiguous"):
        Sample.from_text(["1,200.5", "12,50"])


def test_blanks_are_missing_only_on_request():
    with pytest.raises(fastem.DataError, match="position 1 is missing"):
        fastem.fit(Sample.from_text(["1", "", "2"]))


CELLS = ["<0.5", "0.7", None, "1.9", ">3", "0.7"]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(CELLS),
        pd.Series(CELLS, dtype="string"),
        pd.Series(CELLS, dtype="category"),
        pl.Series(CELLS),
        np.array([cell or "" for cell in CELLS]),
        np.ma.array([cell or "9" for cell in CELLS], mask=[not cell for cell in CELLS]),
    ],
)
def test_columns(column):
    options = {"weights": [1, 2, 1, 1, 1, 3], "truncated_below": 0.1}
    masks = {"left_censored": np.arange(6) == 0, "right_censored": np.arange(6) == 4}
    clean = Sample([0.5, 0.7, np.nan, 1.9, 3, 0.7], **masks, **options)
    fits = (fastem.fit(s, nan_policy="omit") for s in (Sample.from_text(column, **options), clean))
    assert_identical(*fits)


def test_a_table_is_a_batch():
    table = pd.DataFrame({"a": ["<1", "2", "4"], "b": [1.5, 2.5, 7]})
    batch = fastem.fit(Sample.from_text(table), axis=0)
    assert batch.params["shape"][0] == fastem.fit(Sample.from_text(table.a)).params["shape"]
    with pytest.raises(fastem.DataError, match=r"position \(1, 0\)"):
        Sample.from_text(table.replace("2", "ND"))


def test_for_counts_text_means_what_it_says():
    fit = fastem.fit(Sample.from_text(["<5", "<=5", ">5", ">=5", "5", "<2.5"]), "poisson")
    d = fit.dist
    assert fit.loglik == pytest.approx(np.log([*d.cdf([4, 5, 2]), *d.sf([5, 4]), d.pmf(5)]).sum())
    own = fastem.maximize(
        lambda x, p: stats.poisson.logpmf(x, *p),
        [3.0],
        fit.sample,
        logcdf=lambda x, p: stats.poisson.logcdf(x, *p),
        logsf=lambda x, p: stats.poisson.logsf(x, *p),
    )
    assert own.loglik == pytest.approx(fit.loglik)


def test_a_limit_that_ties_with_the_only_value_has_no_maximum():
    with pytest.raises(fastem.NoMLEError):
        fastem.fit(Sample.from_text(["<0.5", "0.5", "0.5"]))


def test_a_plain_sample_points_to_from_text():
    with pytest.raises(fastem.DataError, match="from_text"):
        fastem.fit(["<0.5", "1", "2"])


def test_decimals_are_correctly_rounded():
    rng = np.random.default_rng(0)
    numbers = zip(10 ** rng.uniform(-6, 17, 5000), rng.integers(0, 19, 5000), strict=True)
    cells = [f"{number:.{digits}f}" for number, digits in numbers]
    assert Sample.from_text(cells)._columns[0].tolist() == [float(cell) for cell in cells]
