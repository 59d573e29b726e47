"""Results as text, and as HTML for a notebook."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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


class Report(NamedTuple):
    title: str
    rows: list[list[str]]
    notes: list[str]
    headers: int = 1  # the first rows
    left: int = 1  # the first columns, which are flush left

    def as_text(self) -> str:
        return "\n".join([self.title, *table(self.rows, self.left), *self.notes])

    def as_html(self) -> str:
        from html import escape  # slow to import

        def line(row: list[str], tag: str) -> str:
            sides = ["left"] * self.left + ["right"] * len(row)
            cells = (
                f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>'
                for cell, side in zip(row, sides, strict=False)
            )
            return f"<tr>{''.join(cells)}</tr>"

        head = "".join(line(row, "th") for row in self.rows[: self.headers])
        body = "".join(line(row, "td") for row in self.rows[self.headers :])
        return (
            f"<div><p><b>{escape(self.title)}</b></p>"
            f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
            f"<p>{'<br/>'.join(map(escape, self.notes))}</p></div>"
        )


def report_on(fit: "Fit") -> Report:
    return _batch(fit) if fit._job.shape else _single(fit)


def count_statuses(statuses: NDArray[Any]) -> str:
    """Such as "98 CONVERGED, 2 NO_MLE"."""
    counts = np.bincount(statuses.ravel().astype(np.intp))
    return ", ".join(f"{n:,} {Status(code).name}" for code, n in enumerate(counts) if n)


def observations(fit: "Fit") -> str:
    counts = {kind: float(np.sum(count)) for kind, count in fit.counts.items()}
    kinds = ", ".join(
        f"{count:,.12g} {kind if kind == 'exact' else kind + '-censored'}"
        for kind, count in counts.items()
        if count
    )
    return f"{sum(counts.values()):,.12g} observations" + (f": {kinds}" if kinds else "")


def _single(fit: "Fit") -> Report:
    errors = fit._rows(PARAMS + len(fit._job.names), fit._job.names)
    rows = [["", "estimate", "std. error"]]
    for name, value in fit._rows(PARAMS, fit._job.names).items():
        error = "fixed" if name in fit.fixed else f"{errors[name]:.4g}"
        rows.append([str(name), f"{value:.6g}", error])
    notes = []
    if np.isnan(errors.get("loc", 0)) and fit._job.request.fit_location and fit.converged:
        notes.append("loc is at an edge or a kink; the other errors treat it as known")
        if np.isnan(fit.loglik):
            notes.append("the likelihood is unbounded there, so the smallest value is left out")
    notes += [
        f"log-likelihood {fit.loglik:.8g}, AIC {fit.aic:.8g}",
        f"{fit.status.name} after {fit.n_iter:,} iteration{'' if fit.n_iter == 1 else 's'}",
    ]
    return Report(f"{fit.family} fit to {observations(fit)}", rows, notes)


def _batch(fit: "Fit") -> Report:
    fitted, errors = fit.converged, fit._rows(PARAMS + len(fit._job.names), fit._job.names)
    title = f"{fit.family} fits to a batch of shape {fitted.shape}, {observations(fit)}"
    rows = []
    if fitted.any():
        rows.append(["", "minimum", "median", "maximum", "median std. error"])
        for name, values in fit._rows(PARAMS, fit._job.names).items():
            spread = [f"{value:.6g}" for value in np.quantile(values[fitted], [0, 0.5, 1])]
            error = "fixed" if name in fit.fixed else f"{np.median(errors[name][fitted]):.4g}"
            rows.append([str(name), *spread, error])
    return Report(title, rows, [count_statuses(fit.status) or "no samples"])
