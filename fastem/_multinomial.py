"""The multinomial with partly classified counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastem._arrays import Floats, as_floats
from fastem._core import em
from fastem._em import check_outcome, em_limits
from fastem._errors import DataError

_MOST_ENTANGLED = 5000  # categories, for the dense check that they can be told apart


@dataclass(frozen=True, eq=False)
class MultinomialFit:
    """The result of `fastem.fit_multinomial`. `loglik` has no multinomial coefficient."""

    probabilities: Floats
    loglik: float
    n_iter: int


def fit_multinomial(
    counts: ArrayLike, cells: Any, *, tol: float | None = None, max_iter: int | None = None
) -> MultinomialFit:
    """Estimate the probabilities of categories by EM, from counts that are partly classified.

    Parameters
    ----------
    counts : array_like of shape (rows,)
    cells : array_like or SciPy sparse array of bool, of shape (rows, categories)
        ``cells[i, j]`` is true if count i may lie in category j.
    tol, max_iter : optional
        As in `fastem.run_em`.

    Examples
    --------
    >>> import fastem
    >>> cells = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]]
    >>> fastem.fit_multinomial([10, 30, 20, 40], cells).probabilities.round(6)
    array([0.2, 0.6, 0.2])
    """
    from scipy import sparse  # slow to import

    weights = as_floats(counts, "counts")
    table: Any = cells if sparse.issparse(cells) else as_floats(cells, "cells")
    if table.ndim != 2 or weights.shape != table.shape[:1]:
        raise DataError(
            f"cells has shape {table.shape}, and needs a row for each of {weights.shape}."
        )
    matrix: Any = sparse.csr_array(table, dtype=np.float64, copy=True)
    matrix.check_format()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if np.any(matrix.data != 1):
        raise DataError("cells must be boolean or 0/1.")
    if (bad := ~((weights >= 0) & (weights <= 1e200))).any():
        raise DataError(f"Count {bad.argmax()} is {weights[bad][0]}; counts run from 0 to 1e200.")
    if (homeless := (weights > 0) & (np.diff(matrix.indptr) == 0)).any():
        raise DataError(f"Count {homeless.argmax()} may lie in no category.")
    if not weights.any():
        raise DataError("The sample is empty: there is no count above 0.")

    matrix, weights = matrix[weights > 0], weights[weights > 0]
    point = np.full(matrix.shape[1], 1 / matrix.shape[1])
    outcome, loglik, n_iter = em.run_multinomial(
        weights,
        matrix.indptr.astype(np.intp),
        matrix.indices.astype(np.intp),
        point,
        *em_limits(tol, max_iter),
    )
    result = MultinomialFit(point, loglik, n_iter)
    check_outcome(outcome, result)
    support = np.flatnonzero(point > 1e-3 * min(1e-5, weights.min() / weights.sum()))
    if len(entangled := support[_entangled(matrix[:, support])]):
        labels = [getattr(cells, "columns", range(len(point)))[j] for j in entangled[:20]]
        raise DataError(
            f"The data cannot tell the categories {labels}{' and more' * (len(entangled) > 20)} "
            "apart: many splits between them fit equally well. Merge them."
        )
    return result


def _entangled(matrix: Any) -> NDArray[np.intp]:
    """Return the columns whose probabilities can change without changing any row's, or the sum."""
    unknown = np.ones(matrix.shape[1])
    # A row with one unknown category settles it. That leaves few for the dense test, if any.
    for _ in range(100):
        settled = unknown * (matrix.T @ (matrix @ unknown == 1) > 0)
        if not settled.any():
            break
        unknown -= settled
    columns = np.flatnonzero(unknown)
    if len(columns) > _MOST_ENTANGLED:
        raise DataError(
            f"{len(columns):,} categories are seen only together with others, and fastem can check "
            f"that at most {_MOST_ENTANGLED:,} such can be told apart. Merge some."
        )
    part = matrix[:, columns]
    spectrum, directions = np.linalg.eigh((part.T @ part).toarray() + 1)
    free = directions[:, spectrum < 1e-13 * spectrum.max(initial=0)]
    return columns.compress(np.sum(free**2, axis=1) > 1e-10)
