"""Results as text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastem._table import PARAMS, Status

if TYPE_CHECKING:
    from fastem._result import Fit


def table(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """Lay out cells in columns: the first `left` flush left, the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if j < left else cell.rjust(width)
            for j, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def report(fit: "Fit") -> str:
    return "\n".join(_batch(fit) if np.ndim(fit.loglik) else _single(fit))


def count_statuses(fit: "Fit") -> str:
    """Such as "98 CONVERGED, 2 NO_MLE"."""
    counts = np.bincount(fit.status.ravel())
    return ", ".join(f"{n:,} {Status(code).name}" for code, n in enumerate(counts) if n)


def _observations(fit: "Fit") -> str:
    counts = {kind: float(np.sum(count)) for kind, count in fit.counts.items()}
    kinds = ", ".join(
        f"{count:,.12g} {kind if kind == 'exact' else kind + '-censored'}"
        for kind, count in counts.items()
        if count
    )
    return f"{sum(counts.values()):,.12g} observations" + (f": {kinds}" if kinds else "")


def _single(fit: "Fit") -> list[str]:
    errors = fit._rows(PARAMS + len(fit._names), fit._names)
    rows = [["", "estimate", "std. error"]]
    for name, value in fit._rows(PARAMS, fit._names).items():
        rows.append([name, f"{value:.6g}", "fixed" if name in fit.fixed else f"{errors[name]:.4g}"])
    notes = []
    if np.isnan(errors.get("loc", 0)) and fit._request.fit_location and fit.converged:
        notes.append("loc is at an edge or a kink; the other errors treat it as known")
        if np.isnan(fit.loglik):
            notes.append("the likelihood is unbounded there, so the smallest value is left out")
    return [
        f"{fit.family} fit to {_observations(fit)}",
        *table(rows),
        *notes,
        f"log-likelihood {fit.loglik:.8g}, AIC {fit.aic:.8g}",
        f"{fit.status.name} after {fit.n_iter:,} iteration{'' if fit.n_iter == 1 else 's'}",
    ]


def _batch(fit: "Fit") -> list[str]:
    fitted, errors = fit.converged, fit._rows(PARAMS + len(fit._names), fit._names)
    lines = [f"{fit.family} fits to a batch of shape {fitted.shape}, {_observations(fit)}"]
    if fitted.any():
        rows = [["", "minimum", "median", "maximum", "median std. error"]]
        for name, values in fit._rows(PARAMS, fit._names).items():
            spread = [f"{value:.6g}" for value in np.quantile(values[fitted], [0, 0.5, 1])]
            error = "fixed" if name in fit.fixed else f"{np.median(errors[name][fitted]):.4g}"
            rows.append([name, *spread, error])
        lines += table(rows)
    return [*lines, count_statuses(fit) or "no samples"]
