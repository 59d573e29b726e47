"""A user's density and the options of `fastem.maximize`, checked for the kernel."""

import ctypes
import math
import sys
from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastem._arrays import Floats, as_floats, broadcast_into
from fastem._core import ascent

Function: TypeAlias = Callable[..., Any] | int  # an int is the address of compiled code

_DOUBLES = ctypes.POINTER(ctypes.c_double)


class Finding(IntEnum):
    """How a search ended: Finding in src_pyx/fastem/_core/search.pxd, then Fault in ascent.pyx."""

    SMOOTH_PEAK = 0
    KINKED_PEAK = 1
    EDGE = 2
    BAD_START = 3
    WRONG_PARTIAL = 4
    WRONG_TAIL = 5
    RUNS_AWAY = 6
    NOT_A_PEAK = 7
    OUT_OF_STEPS = 8
    DIVERGED = 9
    STALLED_FAR = 10
    STOPPED = 11
    BAD_ROW = 12
    MISSING_ROW = 13
    EMPTY = 14
    NEEDS_CDF = 15
    NEEDS_SF = 16


class Plan(NamedTuple):
    logpdf: Function
    logcdf: Function | None
    logsf: Function | None
    partials: tuple[Function, ...]
    vectorized: bool
    limits: Floats  # the rows are the lower bounds, the upper bounds and diff_step (or NaN)
    step: float  # 0 unless the method is "fixed_step"
    tol: float
    max_iter: int
    omit_missing: bool
    trace: bool

    @property
    def is_compiled(self) -> bool:
        return not any(map(callable, (self.logpdf, self.logcdf, self.logsf, *self.partials)))


def as_function(function: Any, name: str) -> Function:
    """Return the address of a compiled function, or a Python callable as it is."""
    scipy = sys.modules.get("scipy")  # whoever holds its class has imported it
    if scipy is not None and isinstance(function, scipy.LowLevelCallable):
        found = function.signature
        if found.replace("const", "").replace(" ", "") == "double(double,double*)":
            return ascent.capsule_address(tuple.__getitem__(function, 0))
    else:
        pointer = function.ctypes if hasattr(function, "native_name") else function  # of a cfunc
        if not isinstance(pointer, ctypes._CFuncPtr):  # type: ignore[attr-defined]
            if not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}.")
            return function  # type: ignore[no-any-return]
        found = f"{pointer.restype} {pointer.argtypes}"
        address = ctypes.cast(pointer, ctypes.c_void_p).value
        types = (pointer.restype, *(pointer.argtypes or ()))
        if address and types == (ctypes.c_double, ctypes.c_double, _DOUBLES):
            return address
    raise TypeError(
        f"A compiled {name} must have the signature double f(double x, double *params), "
        f"but this one has {found}."
    )


def per_parameter(values: Any, names: tuple[str, ...], option: str, partial: bool) -> list[Any]:
    """Order a dict by the parameters (None fills a partial one), or check a sequence's length."""
    if isinstance(values, Mapping):
        if not (set(values) <= set(names) if partial else set(values) == set(names)):
            raise ValueError(f"{option} has the keys {list(values)}; the parameters are {names}.")
        return [values.get(name) for name in names]
    if not hasattr(values, "__len__") or len(values) != len(names):
        raise ValueError(f"{option} needs one entry for each of the parameters {names}.")
    return list(values)


def make_limits(names: tuple[str, ...], bounds: Any, diff_step: Any) -> Floats:
    limits = np.empty((3, len(names)))
    limits.T[:] = -math.inf, math.inf, math.nan
    for j, pair in enumerate(
        [] if bounds is None else per_parameter(bounds, names, "bounds", True)
    ):
        if pair is None:
            continue
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"The bounds of {names[j]} must be a pair (low, high), not {pair!r}.")
        low, high = (
            -math.inf if pair[0] is None else pair[0],
            math.inf if pair[1] is None else pair[1],
        )
        if not low < high:
            raise ValueError(f"The bounds of {names[j]} leave no room: {pair!r}.")
        limits[:2, j] = low, high
    if diff_step is not None:
        if hasattr(diff_step, "__len__"):
            diff_step = per_parameter(diff_step, names, "diff_step", True)
        limits[2] = as_floats(diff_step, "diff_step")
        if np.any((limits[2] <= 0) | (limits[2] == math.inf)):
            raise ValueError("diff_step must be positive and finite.")
    return limits


def as_start(start: Any, names: tuple[str, ...], shape: tuple[int, ...], limits: Floats) -> Floats:
    """Return a row for each sample. A start on a bound is moved just inside it."""
    points = np.empty((*shape, len(names)))
    for j, value in enumerate(per_parameter(start, names, "start", False)):
        if type(value) is float:
            points[..., j] = value
        else:
            name = f"The start of {names[j]}"
            broadcast_into(points[..., j], as_floats(value, name), name)
    points = points.reshape(-1, len(names))
    low, high = limits[0], limits[1]
    if ((low < points) & (points < high)).all():
        return points
    valid = (low <= points) & (points <= high) & np.isfinite(points)
    if not valid.all():
        name = names[int(np.argmin(valid.all(axis=0)))]
        raise ValueError(f"The start of {name} must be finite and within its bounds.")
    inset = 1e-3 * np.minimum(high - low, np.where(points == 0, 1, np.abs(points)))
    return np.where(points == low, points + inset, np.where(points == high, points - inset, points))
