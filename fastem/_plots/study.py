"""The errors of a Monte Carlo study."""

from typing import Any

from matplotlib.axes import Axes

from fastem._plots.common import DARK, axes, label_plainly


def plot_study(rows: list[dict[str, Any]], title: str, ax: Axes | None) -> Axes:
    """Against the censored fraction, or against n if the study has more of those."""
    ax = axes(ax)
    distinct = {key: list(dict.fromkeys(row[key] for row in rows)) for key in rows[0]}
    along, across = "n", "fraction"
    if len(distinct["fraction"]) >= len(distinct["n"]):
        along, across = across, along
    curves: dict[tuple[Any, ...], list[tuple[float, float]]] = {}
    truths = {row["parameter"]: row["truth"] for row in rows}
    for row in rows:
        error = (
            row["mse"] ** 0.5 / truths["sigma" if row["parameter"] == "mu" else row["parameter"]]
        )
        curves.setdefault((row[across], row["side"], row["parameter"]), []).append(
            (row[along], error)
        )
    for (level, side, name), points in curves.items():
        ax.plot(
            *zip(*sorted(points), strict=True),
            color=f"C{distinct[across].index(level)}",
            linestyle="-" if side == "right" else "--",
            marker="os"[distinct["parameter"].index(name)],
        )
    # The key explains each feature once, rather than each curve.
    for k, level in enumerate(distinct[across]):
        label = f"n = {level:,}" if across == "n" else f"{level:.0%} censored"
        ax.plot([], [], color=f"C{k}", label=label)
    for side in distinct["side"]:
        ax.plot([], [], "-" if side == "right" else "--", label=f"{side}-censored", **DARK)
    for name, marker in zip(distinct["parameter"], "os", strict=False):
        ax.plot([], [], marker, label=name, **DARK)
    ax.set(yscale="log", ylabel="relative root mean squared error", title=title)
    if along == "n":
        ax.set(xscale="log", xlabel="n")
    else:
        ax.set(xlabel="censored fraction")
    label_plainly(ax.yaxis)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax
