"""`fastem.run_em`: EM for a model whose steps the user writes."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastem._arrays import Floats, as_floats
from fastem._core import em
from fastem._errors import ConvergenceError
from fastem._request import DEFAULT_TOL, MAX_ITER, check_options
from fastem._result import Trace

# The driver's outcomes, as in src_pyx/fastem/_core/driver.pxd.
SETTLED, EXHAUSTED, WENT_DOWNHILL, BROKE_DOWN = range(4)
_PROBLEMS = {
    EXHAUSTED: "EM reached max_iter short of its fixed point. Raise max_iter, or loosen tol.",
    WENT_DOWNHILL: "A plain EM step lowered the log-likelihood, so the E or M step is wrong.",
    BROKE_DOWN: "A plain EM step gave parameters that are not finite. Check the steps and start.",
}


@dataclass(frozen=True, eq=False)
class EMResult:
    """The result of `fastem.run_em`. `loglik` is None unless its function was given."""

    params: Floats
    loglik: float | None
    n_iter: int
    trace: Trace | None


def em_limits(tol: float | None, max_iter: int | None) -> tuple[float, int]:
    max_iter = check_options("raise", tol, max_iter)
    return tol or DEFAULT_TOL, max_iter or MAX_ITER["em"]


def check_outcome(outcome: int, last: Any) -> None:
    if outcome != SETTLED:
        raise ConvergenceError(_PROBLEMS[outcome], last)


def run_em(
    e_step: Callable[[Floats], Any],
    m_step: Callable[[Any], ArrayLike],
    start: ArrayLike,
    *,
    loglik: Callable[[Floats], float] | None = None,
    accelerate: bool = True,
    tol: float | None = None,
    max_iter: int | None = None,
    trace: bool = False,
) -> EMResult:
    """Iterate an E-step and an M-step to their fixed point.

    Parameters
    ----------
    e_step : callable
        From the parameters, an array of the start's shape, to the expected statistics.
    m_step : callable
        From those statistics to the parameters that maximise the completed likelihood.
    start : array_like
    loglik : callable, optional
        The observed log-likelihood. It guards the acceleration, and catches a wrong step.
    accelerate : bool
        Extrapolate by SQUAREM. An extrapolation is dropped if it goes downhill, gives a result
        that is not finite, or makes a function raise `ValueError` or `ArithmeticError`.
    tol : float, optional
        The estimated relative distance to the fixed point at which to stop (default 1e-10).
    max_iter : int, optional
        The most E-steps (default 100,000); ``result.n_iter`` counts them.
    trace : bool
        Keep the iterates, along the last axis of ``result.trace.params``.

    Examples
    --------
    The genetic linkage counts (125, 18, 20, 34) of Dempster, Laird and Rubin (1977):

    >>> import fastem
    >>> result = fastem.run_em(
    ...     lambda p: 125 * p / (2 + p), lambda hidden: (hidden + 34) / (hidden + 72), 0.5
    ... )
    >>> print(f"{result.params:.9f}")
    0.626821498
    """
    first = as_floats(start, "start")
    if not (first.size and np.isfinite(first).all()):
        raise ValueError("start must hold finite numbers.")
    shape, point = first.shape, first.flatten()

    def step(params: Floats, risky: bool) -> Floats:
        with np.errstate(all="ignore") if risky else nullcontext():
            image = as_floats(m_step(e_step(params.reshape(shape)[()])), "The result of m_step")
        if image.size != first.size:
            raise ValueError(f"m_step returned shape {image.shape}, but start has shape {shape}.")
        return np.ascontiguousarray(image.ravel())

    def value(params: Floats) -> float:
        assert loglik is not None
        with np.errstate(all="ignore"):
            return float(np.asarray(loglik(params.reshape(shape)[()])).item())

    path: list[tuple[Floats, float]] | None = [] if trace else None
    outcome, last_value, n_iter = em.run_callbacks(
        step, None if loglik is None else value, point, accelerate, *em_limits(tol, max_iter), path
    )
    record = None
    if path:
        points, values = zip(*path, strict=True)
        record = Trace(np.stack(points, axis=-1).reshape(*shape, -1), np.array(values))
    result = EMResult(
        point.reshape(shape)[()], None if loglik is None else last_value, n_iter, record
    )
    check_outcome(outcome, result)
    if loglik is not None and np.isnan(last_value):
        raise ValueError("loglik is NaN at the fixed point.")
    return result
