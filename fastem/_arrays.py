"""Turns what users hold into the arrays that the kernel reads."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastem._errors import DataError

Floats: TypeAlias = NDArray[np.float64]
Axes: TypeAlias = dict[Any, tuple[int, Any]]  # by name, the size and the labels or None

_FLOAT64 = np.dtype(np.float64)
_READ_IN_PLACE = frozenset(map(np.dtype, (np.float64, np.float32, np.int64, np.int32)))
_BOOL = np.dtype(np.bool_)


def describe_position(index: tuple[int, ...]) -> str:
    return f"position {index[0] if len(index) == 1 else index}"


def first_position(flags: NDArray[np.bool_]) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(np.argmax(flags), flags.shape))


def masked_view(data: Any) -> Any:
    """Return the data as a masked array if it is one, or a list that holds one; else None."""
    nested = isinstance(data, list | tuple) and data and not np.isscalar(data[0])
    for part in data if nested else (data,):
        if isinstance(part, np.ndarray) and hasattr(part, "mask"):
            return np.ma.asarray(data)
    return None


def as_array(data: Any, name: str) -> NDArray[Any]:
    """Return a plain array in the data's own dtype, with NaN for masked entries."""
    if type(data) is np.ndarray:
        return data
    try:
        masked = masked_view(data)
        if masked is not None and masked.mask.any() and masked.dtype.kind in "biufO":
            return np.where(masked.mask, np.nan, masked.data)
        return np.asarray(data)
    except ValueError as error:
        raise DataError(f"{name} must be a rectangular array of numbers: {error}") from None


def as_floats(data: Any, name: str) -> Floats:
    """Return float64 values: the caller's own array, if it is one already."""
    array = data if type(data) is np.ndarray else as_array(data, name)
    if array.dtype is _FLOAT64:
        return array
    if array.dtype.kind in "mM" or (
        array.dtype.kind == "O" and {np.timedelta64, np.datetime64} & set(map(type, array.flat))
    ):
        raise DataError(
            f"{name} holds dates or durations. Give durations as numbers, for example "
            "`durations / numpy.timedelta64(1, 'D')` for days."
        )
    if array.dtype.kind in "cV":
        raise DataError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.dtype.kind == "O" and "pandas" in sys.modules:  # whose NA is no float
        array = np.where(sys.modules["pandas"].isna(array), np.nan, array)
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        hint = ' Sample.from_text reads cells such as "<0.5".' * ("string" in str(error))
        raise DataError(f"{name} must be an array of numbers: {error}.{hint}") from None


def as_values(data: Any, name: str) -> NDArray[Any]:
    """As `as_floats`, but leave alone the other types that the kernel reads."""
    array = data if type(data) is np.ndarray else as_array(data, name)
    return array if array.dtype in _READ_IN_PLACE else as_floats(array, name)


def snapped(raw: NDArray[Any], values: NDArray[Any], *limits: Floats | None) -> NDArray[Any]:
    """A float32 value that lay on a limit has been rounded off it. Put it back, in float64."""
    if raw.dtype.kind == "f" and raw.itemsize < 8:
        for limit in limits:
            if limit is not None:
                with np.errstate(over="ignore"):
                    values = np.where(raw == limit.astype(raw.dtype), limit, values)
    return values


def named_axes(values: Any) -> Axes | None:
    """The dimensions of an xarray, or None for anything else."""
    if not (hasattr(values, "dims") and hasattr(values, "variable")):
        return None
    return {name: (size, values.indexes.get(name)) for name, size in values.sizes.items()}


def on_axes(column: Any, axes: Axes) -> Any:
    """Broadcast an xarray by the names of its dimensions. Any others that it has go in front."""
    own = named_axes(column)
    if own is None or own.keys().isdisjoint(axes):
        return column
    for name in own.keys() & axes.keys():
        (size, labels), (their_size, their_labels) = own[name], axes[name]
        if size != their_size or not (
            labels is None or their_labels is None or labels.equals(their_labels)
        ):
            raise DataError(f"The arrays differ in their coordinate {name!r}. Use xarray.align.")
    order = {name: own[name] for name in own if name not in axes} | axes
    return column.variable.set_dims({name: size for name, (size, _) in order.items()})


def check_broadcast(array: NDArray[Any], shape: tuple[int, ...], name: str) -> None:
    own = array.shape
    if own == shape or not own:
        return
    if len(own) > len(shape) or any(
        mine not in (1, theirs) for mine, theirs in zip(own[::-1], shape[::-1], strict=False)
    ):
        raise DataError(f"{name} has shape {own}, which does not match the values' shape {shape}.")


def broadcast_into(target: Floats, array: Floats, name: str) -> None:
    try:
        target[...] = array
    except ValueError:
        raise ValueError(
            f"{name} has shape {array.shape}, but the batch has shape {target.shape}."
        ) from None


def as_column(data: Any, shape: tuple[int, ...], name: str) -> Floats:
    """Return floats that broadcast to `shape`."""
    array = as_floats(data, name)
    check_broadcast(array, shape, name)
    return array


def as_mask(data: Any, values: Floats, name: str) -> NDArray[np.bool_]:
    """Return booleans that broadcast to the values. A missing value needs no flag."""
    if type(data) is np.ndarray and data.dtype is _BOOL and data.shape == values.shape:
        return data
    array = as_array(data, name)
    check_broadcast(array, values.shape, name)
    if array.dtype is _BOOL:
        return array
    if array.dtype.kind not in "biuf":
        array = as_floats(array, f"{name} (True or 1 for a censored value, else False or 0)")
    mask: NDArray[np.bool_] = np.asarray(array == 1)
    if np.count_nonzero(array) != np.count_nonzero(mask):
        wrong = (array != 0) & ~mask & ~(np.isnan(array) & np.isnan(values))
        if wrong.any():
            index = first_position(wrong)
            flag = np.broadcast_to(array, wrong.shape)[index]
            remedy = (
                "Fill in the missing flag, or make that row's value missing too"
                if np.isnan(flag)
                else "Turn status codes into a mask with a comparison, such as `status == 0`"
            )
            raise DataError(
                f"{name} must be boolean or 0/1, with True or 1 for a censored value, but it is "
                f"{flag} at {describe_position(index)}. {remedy}."
            )
    return mask
