"""Ragged samples: the rows of 1-D data, sorted by their labels."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastem._arrays import describe_position, on_axes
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
        labels, keys = self.labels.tolist(), set(values.keys())
        if isinstance(values, dict) or keys >= set(labels):
            if absent := [label for label in labels if label not in keys]:
                raise ValueError(f"No value is given for the group {absent[0]!r}.")
            return [values[label] for label in labels]
        return values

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
    labels = np.asarray(groups)
    if labels.dtype.kind == "U" and isinstance(groups, list | tuple):
        labels = np.array(groups, dtype=object)  # or NaN would have become the text "nan"
    elif labels.dtype.kind == "f" and hasattr(groups, "to_list") and np.isnan(labels).any():
        labels = np.array(groups.to_list(), dtype=object)  # integers with gaps stay integers
    if len(shape) != 1 or labels.shape != shape:
        raise DataError(
            f"groups needs one label for each row of 1-D data, but it has shape {labels.shape} "
            f"and the data has shape {shape}."
        )
    missing = _missing(groups, labels)
    if not missing.any():
        return _sort(labels)
    if not omit_missing:
        raise DataError(
            f"The group label at {describe_position((int(missing.argmax()),))} is missing. "
            "Pass nan_policy='omit' to leave such rows out."
        )
    kept = np.flatnonzero(~missing)
    found = _sort(labels[kept])
    return found._replace(order=kept if found.order is None else kept[found.order])


def _missing(groups: Any, labels: NDArray[Any]) -> NDArray[np.bool_]:
    missing: NDArray[np.bool_] = np.zeros(labels.shape, np.bool_)
    if labels.dtype.kind == "O" and "pandas" in sys.modules:  # whose NA cannot be compared
        missing = sys.modules["pandas"].isna(labels)
    elif labels.dtype.kind == "O":
        missing = (labels != labels) | np.equal(labels, np.array(None))
    elif labels.dtype.kind in "fmM":
        missing = np.isnan(labels)
    if isinstance(groups, np.ndarray) and hasattr(groups, "mask"):
        missing |= groups.mask
    return missing


def _sort(labels: NDArray[Any]) -> Groups:
    keys = _keys(labels) if labels.size else labels
    order = None
    if np.any(keys[1:] < keys[:-1]):
        order = _stable_order(keys)
        keys = keys[order]
    starts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1]))[: len(keys)])
    first_rows = starts if order is None else order[starts]
    return Groups(labels[first_rows], order, np.append(starts, len(keys)))


def _keys(labels: NDArray[Any]) -> NDArray[Any]:
    """Return an array that sorts as the labels do, but quickly."""
    if labels.dtype.kind not in "OT":
        return labels
    items = labels.tolist()
    try:
        ranks = {label: rank for rank, label in enumerate(sorted(set(items)))}
    except TypeError as error:
        raise DataError(f"The group labels must be of one sortable type: {error}.") from None
    return np.fromiter(map(ranks.__getitem__, items), np.intp, len(items))


def _stable_order(keys: NDArray[Any]) -> NDArray[np.intp]:
    if keys.dtype.kind == "i" and int(keys.max()) - int(keys.min()) < 2**16:
        keys = (keys - keys.min()).astype(np.uint16)  # which NumPy sorts in linear time
    return np.argsort(keys, kind="stable")
