"""Ragged samples: the rows of 1-D data, sorted by their labels."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastem._arrays import describe_position, on_axes
from fastem._core.sorting import sort_rows
from fastem._errors import DataError
from fastem._sample import Sample


class Groups(NamedTuple):
    labels: NDArray[Any]  # sorted
    order: NDArray[np.intp] | None  # of the rows; None if they are in order already
    offsets: NDArray[np.intp]  # where each group begins in that order, and where the last ends

    def arrange(self, columns: tuple[NDArray[Any] | None, ...]) -> tuple[NDArray[Any] | None, ...]:
        if self.order is None:
            return columns
        return tuple(c if c is None or c.size == 1 else c.take(self.order) for c in columns)

    def align(self, values: Any) -> Any:
        """Put a dict, or a pandas Series that is indexed by the labels, in the groups' order."""
        if not hasattr(values, "keys"):
            return values
        labels: Any = self.labels
        if labels.dtype.kind in "mM":  # nanoseconds would become integers
            labels = labels.astype(f"{labels.dtype.kind}8[us]")
        labels, keys = labels.tolist(), dict(values.items())
        if absent := [label for label in labels if label not in keys]:
            if type(getattr(values, "index", None)).__name__ == "RangeIndex":  # it has no labels
                return values
            raise ValueError(f"No value is given for the group {absent[0]!r}.")
        return [keys[label] for label in labels]

    def position(self, group: int, row: int) -> int:
        """Where a group's row stands in the data."""
        place = int(self.offsets[group]) + row
        return place if self.order is None else int(self.order[place])


def align_to_batch(values: Any, sample: Sample, axis: int, groups: Groups | None) -> Any:
    """Put values that have labels, or named dimensions, in the order of the batch's samples."""
    if groups is not None:
        return groups.align(values)
    axes = enumerate((sample._axes or {}).items())
    return on_axes(values, {name: known for j, (name, known) in axes if j != axis})


def find_groups(groups: Any, shape: tuple[int, ...], omit_missing: bool) -> Groups:
    if hasattr(groups, "factorize") and groups.dtype.kind == "O":  # spares pandas making objects
        places, labels = map(np.asarray, groups.factorize())
        _check_shape(places, shape)
        return _sort(labels, places, omit_missing)
    rows = _as_labels(groups)
    _check_shape(rows, shape)
    is_masked = isinstance(groups, np.ndarray) and hasattr(groups, "mask")
    is_plain = rows.size and rows.dtype.kind in "iuf" and not is_masked
    if is_plain and rows[0] == rows[0] and np.all(rows[1:] >= rows[:-1]):  # and so has no NaN
        starts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
        return Groups(rows[starts], None, np.append(starts, len(rows)))
    labels, places = _distinct(rows)
    return _sort(labels, np.where(groups.mask, -1, places) if is_masked else places, omit_missing)


def _as_labels(groups: Any) -> NDArray[Any]:
    """As objects, where NumPy would make a gap the text "nan", or integers inexact floats."""
    labels = np.asarray(groups)
    kind, is_sequence = labels.dtype.kind, isinstance(groups, list | tuple)
    if kind == "T" or (kind == "U" and is_sequence):
        return np.array(groups, dtype=object)
    was_converted = is_sequence or not isinstance(getattr(groups, "dtype", None), np.dtype)
    if kind == "f" and was_converted and not np.all(np.abs(labels) < 2**53):
        return np.array(list(groups), dtype=object)
    return labels


def _check_shape(labels: NDArray[Any], shape: tuple[int, ...]) -> None:
    if len(shape) != 1 or labels.shape != shape:
        raise DataError(
            f"groups needs one label for each row of 1-D data, but it has shape {labels.shape} "
            f"and the data has shape {shape}."
        )


def _sort(labels: NDArray[Any], places: NDArray[np.intp], omit_missing: bool) -> Groups:
    """From distinct labels, and each row's place among them or -1."""
    present = np.flatnonzero(~_missing(labels))
    try:
        present = present[np.argsort(labels[present], kind="stable")]
    except TypeError as error:
        raise DataError(f"The group labels must be of one sortable type: {error}.") from None
    ranks = np.full(len(labels) + 1, -1, np.intp)  # the last is for place -1
    ranks[present] = np.arange(len(present))
    order, offsets = sort_rows(np.ascontiguousarray(places, np.intp), ranks, len(present))
    if offsets[-1] < len(places) and not omit_missing:
        raise DataError(
            f"The group label at {describe_position((int(ranks[places].argmin()),))} is missing. "
            "Pass nan_policy='omit' to leave such rows out."
        )
    is_used = np.diff(offsets) > 0
    return Groups(labels[present[is_used]], order, offsets[np.append(True, is_used)])


def _distinct(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return distinct labels, of which some may be unused, and each row's place among them."""
    if labels.dtype.kind in "iu" and labels.size:
        low, high = int(labels.min()), int(labels.max())
        if high - low < 2 * labels.size and high < 2**62:
            places = labels.astype(np.intp, copy=False)
            return np.arange(low, high + 1).astype(labels.dtype), places - low if low else places
    if labels.dtype.kind not in "OSU":
        return np.unique(labels, return_inverse=True)
    items = labels.tolist()
    try:
        numbers = {label: place for place, label in enumerate(set(items))}
    except TypeError as error:
        raise DataError(f"The group labels must be of one sortable type: {error}.") from None
    distinct = np.fromiter(numbers, object, len(numbers)).astype(labels.dtype)
    return distinct, np.fromiter(map(numbers.__getitem__, items), np.intp, len(items))


def _missing(labels: NDArray[Any]) -> NDArray[np.bool_]:
    if labels.dtype.kind == "O" and "pandas" in sys.modules:  # whose NA cannot be compared
        return np.asarray(sys.modules["pandas"].isna(labels))
    if labels.dtype.kind == "O":
        return np.asarray((labels != labels) | np.equal(labels, np.array(None)))
    return np.asarray(labels != labels)
