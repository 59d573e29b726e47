"""The multivariate normal with values missing at random."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastem._arrays import Floats, as_floats, describe_position, first_position
from fastem._em import BROKE_DOWN, WENT_DOWNHILL, check_outcome, em_limits
from fastem._errors import DataError, NoMLEError


@dataclass(frozen=True, eq=False)
class MultivariateNormalFit:
    """The result of `fastem.fit_multivariate_normal`. `columns` are a data frame's names."""

    mean: Floats
    cov: Floats
    loglik: float
    n_iter: int
    columns: tuple[Any, ...] | None

    def impute(self, X: Any) -> Floats:
        """Return the rows as an array, with each missing value replaced by its conditional mean."""
        from fastem._core.multivariate import Patterns, standardise

        values, names = _as_table(X)
        if values.shape[1] != len(self.mean) or (names and self.columns and names != self.columns):
            raise DataError(f"X must have the fitted columns: {self.columns or len(self.mean)}.")
        missing, scale = np.isnan(values), np.sqrt(np.diag(self.cov))
        order, starts, patterns = _sort_by_pattern(missing)
        rows = standardise(values, order, self.mean, scale)
        point = np.append(np.zeros_like(scale), self.cov / scale / scale[:, None])
        Patterns(rows, starts, patterns, np.zeros(len(patterns))).fill(point)
        filled = np.empty(values.shape)
        filled[order] = self.mean + scale * rows[:, :-1]
        return np.where(missing, filled, values)


@np.errstate(over="ignore", invalid="ignore")
def fit_multivariate_normal(
    X: Any, *, tol: float | None = None, max_iter: int | None = None
) -> MultivariateNormalFit:
    """Fit a multivariate normal by EM, to rows whose values are missing at random.

    Parameters
    ----------
    X : array_like or data frame, of shape (rows, columns)
        NaN is missing.
    tol, max_iter : optional
        As in `fastem.run_em`; `tol` is in units of the columns' standard deviations.

    Examples
    --------
    >>> import fastem
    >>> X = [[1, 2], [2, 3], [3, 7], [4, 8], [5, None]]
    >>> print(f"{fastem.fit_multivariate_normal(X).impute(X)[-1, 1]:.4f}")
    10.5000
    """
    from fastem._core.multivariate import Patterns, standardise  # loads SciPy's BLAS and LAPACK

    values, names = _as_table(X)
    d = values.shape[1]
    labels = names or range(d)
    missing = np.isnan(values)
    order, starts, patterns = _sort_by_pattern(missing)
    counts = np.diff(starts).astype(np.float64)
    seen = 1.0 - patterns
    together = (seen.T * counts) @ seen
    if not together.diagonal().all():
        raise DataError(f"Column {labels[int(together.diagonal().argmin())]!r} has no values.")
    if not together.all():
        j, k = first_position(together == 0)
        raise DataError(
            f"Columns {labels[j]!r} and {labels[k]!r} are never observed in the same row, so "
            "their covariance cannot be estimated. Leave one out."
        )
    # Any centre and scale of the right size will do, and a few rows give them.
    few = values[:: max(1, len(values) // 500)] if together.min() > 0.2 * len(values) else values
    few = values if np.isnan(few).all(axis=0).any() else few
    centre = np.nanmean(few, axis=0)
    scale = np.nanmax(np.abs(few - centre), axis=0) / 2
    if not scale.all():
        scale = np.nanmax(np.abs(values - centre), axis=0) / 2
    if (extreme := ~(scale < 1e150) | ((scale > 0) & (scale < 1e-140))).any():
        raise DataError(
            f"The variance of column {labels[int(extreme.argmax())]!r} is beyond the range of "
            "floating-point numbers. Change its units."
        )
    if (constant := ~(scale > 1e-15 * np.abs(centre))).any():
        raise _singular(labels[int(constant.argmax())])

    rows = standardise(values, order, centre, scale)
    parts: list[Any] = [rows[low:high] for low, high in pairwise(starts.tolist())]
    # A pattern counts only through its cross products, which a triangle of d + 1 rows keeps.
    parts = [np.linalg.qr(part, mode="r") if len(part) > 4 * (d + 1) else part for part in parts]
    counts[patterns.all(axis=1)] = 0
    parts = [part[: len(part) * bool(count)] for part, count in zip(parts, counts, strict=True)]
    starts = np.cumsum([0, *map(len, parts)], dtype=np.intp)
    point = np.append(np.zeros(d), np.eye(d))
    outcome, loglik, n_iter = Patterns(np.concatenate(parts), starts, patterns, counts).run(
        point, *em_limits(tol, max_iter)
    )

    cov = point[d:].reshape(d, d)
    deviations = np.sqrt(np.abs(cov.diagonal()))
    spectrum, directions = np.linalg.eigh(cov / deviations / deviations[:, None])
    if outcome in (BROKE_DOWN, WENT_DOWNHILL) or spectrum[0] < 1e-9:
        raise _singular(labels[int(np.abs(directions[:, 0]).argmax())])
    loglik -= float(together.diagonal() @ np.log(scale))
    result = MultivariateNormalFit(
        centre + scale * point[:d], cov * scale * scale[:, None], loglik, n_iter, names
    )
    check_outcome(outcome, result)
    return result


def _singular(label: Any) -> NoMLEError:
    return NoMLEError(
        f"The covariance becomes singular: where column {label!r} is observed, it is constant or "
        "a linear function of the others. Leave it out, or add rows."
    )


def _as_table(X: Any) -> tuple[Floats, tuple[Any, ...] | None]:
    values = as_floats(X, "X")
    if values.ndim != 2 or not values.shape[1]:
        raise DataError(f"X must have rows and columns, but its shape is {values.shape}.")
    if (infinite := np.isinf(values)).any():
        raise DataError(f"X is infinite at {describe_position(first_position(infinite))}.")
    return values, tuple(X.columns) if hasattr(X, "columns") else None


def _sort_by_pattern(
    missing: NDArray[np.bool_],
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.uint8]]:
    """Return the rows' order, where each pattern starts in it, and the patterns."""
    keys = np.packbits(missing, axis=1)
    order = np.lexsort(keys.T)
    keys = keys.take(order, axis=0)
    firsts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1))[: len(keys)])
    patterns = np.ascontiguousarray(missing[order[firsts]], np.uint8)
    return order, np.append(firsts, len(keys)), patterns
