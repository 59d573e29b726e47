import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from support import GAMMA, assert_identical

import fastem
from fastem import Sample

VALUES, FLAGS = [1, 4, None, 2, 9, 5], [False, True, None, False, False, True]


@pytest.mark.parametrize(
    ("values", "flags"),
    [
        (pd.Series(VALUES, dtype="Int64"), pd.Series(FLAGS, dtype="boolean")),
        (pd.Series(VALUES, dtype="Float32"), pd.Series(FLAGS, dtype="Int8")),
        (pd.Series(VALUES, dtype="category"), pd.Series(FLAGS, dtype=object)),
        (pl.Series(VALUES), pl.Series(FLAGS)),
        (pl.Series(VALUES).cast(pl.Decimal(5, 2)), pl.Series(FLAGS).cast(pl.UInt8)),
        (xr.DataArray(np.array(VALUES, float)), xr.DataArray(np.array(FLAGS, float))),
    ],
)
def test_columns_with_gaps(values, flags):
    clean = Sample([1, 4, np.nan, 2, 9, 5], right_censored=[0, 1, 0, 0, 0, 1])
    fits = (fastem.fit(s, nan_policy="omit") for s in (Sample(values, right_censored=flags), clean))
    assert_identical(*fits)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_in_and_out(library):
    frame = library.DataFrame({"x": GAMMA.draw(6), "y": GAMMA.draw(6, 1), "site": list("bababa")})
    by_column = library.DataFrame(fastem.fit(frame[["x", "y"]], axis=0).to_dict())
    alone = library.DataFrame(fastem.fit(frame["y"]).to_dict())
    assert_array_equal(by_column[1:].to_numpy(), alone.to_numpy())
    by_site = library.DataFrame(fastem.fit(frame["x"], groups=frame["site"]).to_dict())
    assert list(by_site["group"]) == ["a", "b"]
    assert list(by_site["status"]) == ["CONVERGED"] * 2
    assert by_site["shape_se"][1] == fastem.fit(GAMMA.draw(6)[::2]).se["shape"]


def test_the_rows_of_a_grid_have_their_indices():
    fit = fastem.fit(GAMMA.draw((2, 9, 3)), axis=1)
    table = pd.DataFrame(fit.to_dict()).set_index(["index_0", "index_1"])
    assert_array_equal(table["scale"].unstack(), fit.params["scale"])


def test_xarray_dimensions_match_by_name():
    """Every axis has the same length, so matching by position would go unnoticed."""
    x, limits = GAMMA.draw((6, 6, 6)), np.linspace(6, 9, 6)
    grid = xr.DataArray(x, dims=("lat", "time", "lon"))
    by_lat = xr.DataArray(limits, dims="lat")
    expected = fastem.fit(
        Sample.from_limits(x, right=limits[:, None, None] + 3), "exponential", axis=1
    )
    censored = (grid >= by_lat + 3).transpose()
    clipped = np.minimum(grid, by_lat + 3)
    for sample in (
        Sample.from_limits(grid.chunk(lat=2), right=by_lat + 3),
        Sample(clipped, right_censored=censored),
        Sample.from_intervals(clipped, xr.where(censored, np.inf, grid)),
    ):
        fit = fastem.fit(sample, "exponential", axis="time")
        np.testing.assert_allclose(fit.params["scale"], expected.params["scale"], rtol=1e-13)
    assert_array_equal(fit.sf(by_lat).low, fit.sf(limits[:, None]).low)
    held = fastem.fit(grid, axis="time", fixed={"shape": by_lat})
    assert_array_equal(held.params["shape"][:, 0], limits)
    with pytest.raises(fastem.DataError, match="coordinate 'lat'"):
        Sample.from_limits(grid.assign_coords(lat=limits), right=by_lat.assign_coords(lat=-limits))
    with pytest.raises(ValueError, match="named axes are"):
        fastem.fit(grid, axis="day")
