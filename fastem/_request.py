"""What the kernel is asked to do, apart from the data."""

import sys
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastem._arrays import Floats, as_floats, broadcast_into
from fastem._families import FAMILIES, Family
from fastem._threads import positive_integer

DEFAULT_TOL = 1e-10
MAX_ITER = {"auto": 1_000, "em": 100_000, "gradient": 100_000}
METHODS = list(MAX_ITER)  # in the order of src_pyx/fastem/_core/solver.pxd

# What an exact 0 is to a positive family, as in src_pyx/fastem/_core/reader.pxd.
ZEROS_INVALID, ZEROS_SEPARATE, ZEROS_KEPT = range(3)


class Request(NamedTuple):
    """The kernel unpacks the fields in this order."""

    family: int
    method: int = 0
    tol: float = DEFAULT_TOL
    max_iter: int = MAX_ITER["auto"]
    omit_missing: bool = False
    trace: bool = False
    zeros: int = ZEROS_INVALID
    fit_location: bool = False
    fixed: int = 0  # bit j is set if the family's parameter j is fixed
    known: int = 0  # ... if it is fixed or has a start
    values: Floats | None = None  # (batch..., p + 2): those, a known location, a zero fraction or 0


_USUAL = [Request(family.code) for family in FAMILIES.values()]


def check_options(nan_policy: str, tol: float | None, max_iter: int | None) -> int | None:
    """Check what all fitters share, and return a `max_iter` that the kernel can hold."""
    if nan_policy not in ("raise", "omit"):
        raise ValueError(f"nan_policy must be 'raise' or 'omit', not {nan_policy!r}.")
    if tol is not None and not (isinstance(tol, Real) and 0 < tol < 1):
        raise ValueError(f"tol must be a number between 0 and 1, not {tol!r}.")
    if max_iter is None:
        return None
    return min(positive_integer(max_iter, "max_iter"), sys.maxsize // 2)


def make_request(
    family: Family,
    shape: tuple[int, ...],
    method: str,
    fixed: Mapping[str, ArrayLike] | None,
    start: Mapping[str, ArrayLike] | None,
    loc: Any,
    zeros: str,
    nan_policy: str,
    tol: float | None,
    max_iter: int | None,
    trace: bool,
) -> Request:
    """Check the options of `fastem.fit` for a batch of the given shape."""
    usual = method == "auto" and nan_policy == zeros == "raise" and type(loc) is float and not loc
    if usual and fixed is start is None and tol is max_iter is None and not trace:
        return _USUAL[family.code]  # the checks below would take a third of a small fit's time
    family.check_method(method)
    max_iter = check_options(nan_policy, tol, max_iter)
    if zeros not in ("raise", "separate"):
        raise ValueError(f"zeros must be 'raise' or 'separate', not {zeros!r}.")
    fit_location = isinstance(loc, str)
    if fit_location and loc != "fit":
        raise ValueError(f"loc must be a number or 'fit', not {loc!r}.")
    shifted = not (fit_location or (isinstance(loc, float | int) and loc == 0))
    if family.support != "positive" and (
        fit_location or zeros != "raise" or (shifted and as_floats(loc, "loc").any())
    ):
        raise ValueError(f"`loc` and `zeros` are for positive families, not the {family.name}.")

    held, known, values = 0, 0, None
    if shifted or fixed is not None or start is not None:
        values = np.zeros((*shape, len(family.parameters) + 2))
        if shifted:
            shift = as_floats(loc, "loc")
            if not np.isfinite(shift).all():
                raise ValueError("loc must be finite.")
            broadcast_into(values[..., -2], shift, "loc")
        optional = ("loc",) * fit_location + ("zero_fraction",) * (zeros == "separate")
        known = _set_given(family, values, "start", start, optional)  # which need no start
        held = _set_given(family, values, "fixed", fixed, optional[fit_location:])
        if fixed is not None and "zero_fraction" in fixed:
            fraction = as_floats(fixed["zero_fraction"], "fixed['zero_fraction']")
            if not np.all((fraction > 0) & (fraction < 1)):
                raise ValueError("fixed['zero_fraction'] must lie between 0 and 1.")
            broadcast_into(values[..., -1], fraction, "fixed['zero_fraction']")
    return Request(
        family.code,
        METHODS.index(method),
        tol or DEFAULT_TOL,
        max_iter or MAX_ITER[method],
        nan_policy == "omit",
        trace,
        ZEROS_SEPARATE if zeros == "separate" else ZEROS_INVALID,
        fit_location,
        held,
        held | known,
        values,
    )


def _set_given(
    family: Family,
    values: Floats,
    option: str,
    mapping: Mapping[str, ArrayLike] | None,
    passed_over: tuple[str, ...],
) -> int:
    """Write the mapping's parameters into `values`, and return their bits."""
    if mapping is None:
        return 0
    if not hasattr(mapping, "items"):
        raise TypeError(f"{option} must be a dict with keys among {family.parameters}.")
    bits = 0
    for name, value in mapping.items():
        if name not in passed_over:
            array = family.as_parameter(option, name, value)
            index = family.parameters.index(name)
            broadcast_into(values[..., index], array, f"{option}[{name!r}]")
            bits |= 1 << index
    return bits
