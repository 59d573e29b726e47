"""The incomplete gamma function in logarithms, and the moments of a censored gamma.

The functions broadcast their arguments, compute in float64, give the limits at 0 and infinity,
and return NaN outside their domain.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fastem._arrays import as_floats
from fastem._core import special as _kernel

__all__ = ["gamma_tail_moments", "log_gammainc", "log_gammaincc"]


def _log_tail(value: np.ufunc, jet: np.ufunc, a: Any, x: Any, derivatives: int) -> Any:
    if derivatives not in (0, 1, 2):
        raise ValueError(f"derivatives must be 0, 1 or 2, not {derivatives!r}.")
    a, x = a if type(a) is float else as_floats(a, "a"), as_floats(x, "x")
    return jet(a, x)[: int(derivatives) + 1] if derivatives else value(a, x)


def log_gammainc(a: ArrayLike, x: ArrayLike, derivatives: int = 0) -> Any:
    """Return log P(a, x), the log of the regularised lower incomplete gamma function.

    Parameters
    ----------
    a, x : array_like
        The shape, above 0, and the limit, at least 0.
    derivatives : {0, 1, 2}
        With 1 or 2, return a tuple of the value and that many derivatives in `a`.

    Examples
    --------
    >>> from fastem.special import log_gammainc
    >>> print(f"{log_gammainc(500.0, 1.0):.6f}")  # P itself underflows
    -2612.328460
    """
    return _log_tail(_kernel.log_p, _kernel.log_p_derivatives, a, x, derivatives)


def log_gammaincc(a: ArrayLike, x: ArrayLike, derivatives: int = 0) -> Any:
    """Return log Q(a, x), the log of the regularised upper incomplete gamma function.

    The arguments are those of `log_gammainc`.

    Examples
    --------
    >>> from fastem.special import log_gammaincc
    >>> value, slope = log_gammaincc(1.0, 2.0, derivatives=1)
    >>> print(f"{value:.6f} {slope:.6f}")
    -2.000000 1.631691
    """
    return _log_tail(_kernel.log_q, _kernel.log_q_derivatives, a, x, derivatives)


def gamma_tail_moments(
    shape: ArrayLike,
    scale: ArrayLike,
    limit: ArrayLike,
    side: Literal["right", "left"] = "right",
) -> tuple[Any, Any]:
    """Return E[X] and E[log X] for a gamma variable that is censored at `limit`.

    This is the E-step of the EM fit. On the right, E[log X] has an absolute error of about
    1e-16 / shape; below a shape of 1e-8, both moments are good to about seven digits.

    Parameters
    ----------
    shape, scale, limit : array_like
    side : {"right", "left"}
        Whether X is known to be above the limit, or at most the limit.

    Examples
    --------
    >>> from fastem.special import gamma_tail_moments
    >>> mean, mean_log = gamma_tail_moments(1.0, 2.0, 3.0)  # an exponential has no memory
    >>> print(f"{mean:.6f}")
    5.000000
    """
    if side not in ("right", "left"):
        raise ValueError(f"side must be 'right' or 'left', not {side!r}.")
    moments = _kernel.right_moments if side == "right" else _kernel.left_moments
    mean, mean_log = moments(
        as_floats(shape, "shape"), as_floats(scale, "scale"), as_floats(limit, "limit")
    )
    return mean, mean_log
