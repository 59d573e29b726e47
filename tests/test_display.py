"""Plots, and tables in a notebook."""

import io
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from support import GAMMA, as_sample, mixed_sample, truncated_rows

import fastem
from fastem import Sample

KINDS = ("cdf", "probability", "likelihood", "trace")


def drawn(plot, *arguments):
    ax = Figure(figsize=(4, 3), dpi=40).subplots()
    assert plot(*arguments, ax=ax) is ax
    ax.figure.savefig(io.BytesIO(), format="raw")
    return ax


def curve(ax, label):
    return next(line for line in ax.lines if label in line.get_label()).get_data()


@pytest.mark.parametrize("kind", KINDS[:2])
def test_the_fit_and_the_estimate_follow_the_truth(model, kind):
    lower, upper, weights, below, above = truncated_rows(model, 2500)
    exact = lower == upper
    fit = fastem.fit(
        as_sample(*(c[exact] for c in (lower, upper, weights, below, above))), model.name
    )
    ax = drawn(fit.plot, kind)
    x, y = curve(ax, "fit")
    assert_allclose(y, fit.dist.cdf(x), atol=1e-12)
    x, y = curve(ax, "Turnbull")
    before = model.dist.cdf(x - 1e-9)
    assert np.nanmax(np.minimum(np.abs(y - model.dist.cdf(x)), np.abs(y - before))) < 0.06


@pytest.mark.parametrize("size", [40, 2500])
def test_the_band_is_the_profile_one(size):
    fit = fastem.fit(mixed_sample(GAMMA, size))
    x, y = drawn(fit.plot, "cdf").collections[0].get_paths()[0].vertices[5:80:15].T
    limits = 1 - np.array(fit.sf(x)[2:])
    assert np.abs(limits - y).min(axis=0).max() < 2e-4


@pytest.mark.parametrize("size", [30, 2500])
def test_contours_are_confidence_regions_and_the_path_is_the_trace(size):
    sample = mixed_sample(GAMMA, size)
    fit = fastem.fit(sample, method="em")
    ax = drawn(fit.plot, "likelihood")
    path = fastem.fit(sample, method="em", trace=True).trace.params
    assert_allclose(curve(ax, "iterates"), list(path.values()))
    for shape, scale in ax.collections[0].get_paths()[2].vertices[:60:10]:
        there = fastem.fit(sample, fixed={"shape": shape, "scale": scale})
        assert 2 * (fit.loglik - there.loglik) == pytest.approx(stats.chi2.ppf(0.95, 2), rel=0.02)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "fit",
    [
        fastem.fit(np.zeros(5), "poisson"),
        fastem.fit([2.0], "exponential"),
        fastem.fit(Sample([0, 0, 1, 2.5, 7], right_censored=[0, 0, 0, 1, 0]), zeros="separate"),
        fastem.fit(GAMMA.draw(80) - 20, "weibull", loc="fit"),
        fastem.fit(GAMMA.draw(9), fixed={"scale": 2}),
        fastem.fit(
            Sample([1, 2, 3, 4], left_censored=[0, 1, 0, 1], right_censored=[1, 0, 1, 0]), "normal"
        ),
    ],
)
def test_odd_fits_can_be_drawn(fit, kind):
    ax = drawn(fit.plot, kind)
    assert np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all()
    assert ax.lines or ax.texts


def test_a_plot_makes_its_own_axes():
    pyplot.switch_backend("agg")
    ax = fastem.fit(GAMMA.draw(9)).plot()
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_what_cannot_be_drawn():
    with pytest.raises(ValueError, match="kind must be one of"):
        fastem.fit([1, 2]).plot("pdf")
    with pytest.raises(ValueError, match="for one sample"):
        fastem.fit(GAMMA.draw((2, 5)), axis=1).plot()


@pytest.mark.parametrize(("n", "fraction"), [([20, 80], 0.3), (30, [0.1, 0.5])])
def test_a_study(n, fraction):
    study = fastem.simulate("gamma", GAMMA.truth, n=n, fraction=fraction, replicates=50)
    rows = [row for row in study.rows if row["parameter"] == "shape"]
    x, y = drawn(study.plot).lines[0].get_data()
    assert list(x) == (n if isinstance(n, list) else fraction)
    assert_allclose(y, [np.sqrt(row["mse"]) / 2.5 for row in rows])


def test_notebook_tables_hold_the_printed_text():
    study = fastem.simulate("gamma", GAMMA.truth, n=20, replicates=20)
    batch = fastem.fit(GAMMA.draw((2, 5)), axis=1)
    for result in (fastem.fit([1, 2, 4]), batch, fastem.compare([-1, 2, 4]), study):
        words = " ".join(ElementTree.fromstring(result._repr_html_()).itertext()).split()
        assert words == str(result).split()


def test_a_users_names_stay_text():
    names = ("<script>alert(1)</script>", r"_cost in $\nonsense$")
    start = dict(zip(names, (1.0, 2.0), strict=True))
    fit = fastem.maximize(lambda x, p: stats.norm.logpdf(x, *p), start, GAMMA.draw(9), trace=True)
    html = ElementTree.fromstring(fit._repr_html_())
    assert names[0] in html.itertext()
    assert html.find(".//script") is None
    assert len(drawn(fit.plot, "trace").get_legend().texts) == 3
    assert "nonsense" in drawn(fit.plot, "likelihood").get_ylabel()
