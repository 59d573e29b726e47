"""The description of censored data."""

import sys
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, NDArray

from fastem._arrays import (
    Axes,
    Floats,
    as_array,
    as_column,
    as_floats,
    as_mask,
    as_values,
    check_broadcast,
    named_axes,
    on_axes,
    snapped,
)
from fastem._errors import DataError
from fastem._text import AT_LEAST, BELOW, read_cells

# How the columns encode the censoring, as in src_pyx/fastem/_core/rows.pxd.
MASKS, LIMITS, INTERVALS = range(3)

Column: TypeAlias = NDArray[Any] | None


class Sample:
    """Observations, some of which are only known to lie above or below their value.

    Every argument broadcasts to the shape of the values. NaN and masked values are missing.
    A sample may borrow its arrays, and never changes them. Its values are checked
    when it is fitted, since what is valid depends on the family.

    Parameters
    ----------
    values : array_like
        The observed value of each row, or the limit at which it was censored.
    right_censored, left_censored : array_like of bool or 0/1, optional
        True where the true value is above `values`, or at most `values`.
    weights : array_like, optional
        Frequencies. They may be fractional, and zero drops the row.
    truncated_below, truncated_above : array_like, optional
        The row was seen only because its value is above the first, and at most the second.
        A row that is not truncated has -inf or inf.

    Examples
    --------
    >>> import fastem
    >>> fastem.Sample([3.1, 4.5, 6.0], right_censored=[False, False, True])
    <fastem.Sample of shape (3,)>
    """

    __slots__ = ("_axes", "_columns", "_encoding")

    # Values or lower ends, upper ends, right marks, left marks, weights and the two
    # truncation points; None if absent.
    _columns: tuple[Floats, Column, Column, Column, Column, Column, Column]
    _encoding: int
    _axes: Axes | None  # if the values came from xarray
    _keeps_order: ClassVar[bool] = True

    def __init__(
        self,
        values: ArrayLike,
        *,
        right_censored: ArrayLike | None = None,
        left_censored: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        truncated_below: ArrayLike | None = None,
        truncated_above: ArrayLike | None = None,
    ) -> None:
        x = as_values(values, "values")
        self._axes = None
        if x is not values:
            right_censored, left_censored, weights, truncated_below, truncated_above = self._align(
                values, right_censored, left_censored, weights, truncated_below, truncated_above
            )
        right = None if right_censored is None else as_mask(right_censored, x, "right_censored")
        left = None if left_censored is None else as_mask(left_censored, x, "left_censored")
        self._set(MASKS, x, None, right, left, weights, truncated_below, truncated_above)

    @classmethod
    def from_limits(
        cls,
        values: ArrayLike,
        *,
        left: ArrayLike | None = None,
        right: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        truncated_below: ArrayLike | None = None,
        truncated_above: ArrayLike | None = None,
    ) -> Self:
        """Describe data whose values at or beyond a limit are censored at that limit.

        Parameters
        ----------
        values : array_like
        left, right : array_like, optional
            One limit, or one for each row. A row with no limit has -inf or inf.
        weights, truncated_below, truncated_above : array_like, optional

        Examples
        --------
        >>> import fastem
        >>> sample = fastem.Sample.from_limits([0.2, 1.7, 3.0, 9.9], left=0.5, right=5.0)
        >>> fastem.fit(sample).counts
        {'exact': 2.0, 'right': 1.0, 'left': 1.0, 'interval': 0.0}
        """
        raw = as_array(values, "values")
        x = as_floats(raw, "values")
        sample = cls.__new__(cls)
        sample._axes = None
        if x is not values:
            left, right, weights, truncated_below, truncated_above = sample._align(
                values, left, right, weights, truncated_below, truncated_above
            )
        low = None if left is None else as_column(left, x.shape, "left")
        high = None if right is None else as_column(right, x.shape, "right")
        if x is not raw:
            x = snapped(raw, x, low, high)
        sample._set(LIMITS, x, None, high, low, weights, truncated_below, truncated_above)
        return sample

    @classmethod
    def from_intervals(
        cls,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        truncated_below: ArrayLike | None = None,
        truncated_above: ArrayLike | None = None,
    ) -> Self:
        """Describe data whose values lie in the intervals (lower, upper].

        Equal ends mean an exact value. An infinite or NaN end is open, and a row with both ends
        NaN is missing. On a positive family, a lower end of 0 is open too.

        Examples
        --------
        >>> import fastem
        >>> sample = fastem.Sample.from_intervals([0, 2, 3, 5], [2, 2, 5, None])
        >>> fastem.fit(sample).counts
        {'exact': 1.0, 'right': 1.0, 'left': 1.0, 'interval': 1.0}
        """
        sample = cls.__new__(cls)
        sample._axes = None
        if type(lower) is not np.ndarray:
            widest = max(lower, upper, key=lambda end: len(getattr(end, "dims", ())))
            lower, upper, weights, truncated_below, truncated_above = sample._align(
                widest, lower, upper, weights, truncated_below, truncated_above
            )
        low, high = as_floats(lower, "lower"), as_floats(upper, "upper")
        if (low.ndim, low.size) < (high.ndim, high.size):
            check_broadcast(low, high.shape, "lower")
            low = np.broadcast_to(low, high.shape)
        check_broadcast(high, low.shape, "upper")
        sample._set(INTERVALS, low, high, None, None, weights, truncated_below, truncated_above)
        return sample

    @classmethod
    def from_text(
        cls,
        cells: Any,
        *,
        weights: ArrayLike | None = None,
        truncated_below: ArrayLike | None = None,
        truncated_above: ArrayLike | None = None,
    ) -> "Sample":
        """Describe a column as a laboratory reports it: "0.7", "<0.5", "≥ 1E3", or a number.

        A blank or "NA" is missing. For counts the signs mean what they say: "<5" is X ≤ 4.

        Raises
        ------
        DataError
            For a cell that has no limit, such as "ND", or an ambiguous comma, as in "1,234".

        Examples
        --------
        >>> import fastem
        >>> fastem.fit(fastem.Sample.from_text(["0.7", "<0.5", 1.9, " > 3"])).counts
        {'exact': 2.0, 'right': 1.0, 'left': 1.0, 'interval': 0.0}
        """
        values, signs = read_cells(cells)
        sample = _Reported.__new__(_Reported)
        sample._axes = None
        common = sample._align(cells, weights, truncated_below, truncated_above)
        right, left = (mask if mask.any() else None for mask in (signs > 0, signs < 0))
        sample._set(MASKS, values, None, right, left, *common)
        sample._excludes_limit = (signs == BELOW) | (signs == AT_LEAST)
        return sample

    def _align(self, values: Any, *columns: Any) -> tuple[Any, ...]:
        """Match xarray's dimensions by their names, not by their order."""
        self._axes = axes = named_axes(values)
        return columns if axes is None else tuple(on_axes(column, axes) for column in columns)

    def _set(
        self,
        encoding: int,
        values: Floats,
        upper: Floats | None,
        right: Column,
        left: Column,
        weights: ArrayLike | None,
        below: Any,
        above: Any,
    ) -> None:
        if below is not None or above is not None:
            below = None if below is None else as_column(below, values.shape, "truncated_below")
            above = None if above is None else as_column(above, values.shape, "truncated_above")
            values = snapped(values, values, below, above)
        self._encoding = encoding
        self._columns = (
            values if values.ndim else values.reshape(1),
            upper,
            right,
            left,
            None if weights is None else as_column(weights, values.shape, "weights"),
            below,
            above,
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the values."""
        return self._columns[0].shape

    @property
    def _is_truncated(self) -> bool:
        return self._columns[-2] is not None or self._columns[-1] is not None

    def _as_counts(self) -> "Sample":
        """The sample as a discrete distribution must read it."""
        return self

    def _with_columns(self, *columns: Any) -> "Sample":
        """A sample of the same encoding."""
        sample = Sample.__new__(Sample)
        sample._encoding, sample._columns, sample._axes = self._encoding, columns, None
        return sample

    def __repr__(self) -> str:
        return f"<fastem.Sample of shape {self.shape}>"


class _Reported(Sample):
    """From text, whose "<" and "≥" put the limit on the other side than the masks do."""

    __slots__ = ("_excludes_limit",)
    _excludes_limit: NDArray[np.bool_]

    def _as_counts(self) -> Sample:
        values, *others = self._columns
        lowered = np.where(self._excludes_limit, np.nextafter(values, -np.inf), values)
        return self._with_columns(lowered, *others)


def split_axes(sample: Sample, axis: int | str | None) -> tuple[int, tuple[int, ...]]:
    """Return the axis that holds each sample, and the shape of the batch."""
    shape = sample._columns[0].shape
    if axis is not None:
        if isinstance(axis, str):
            if axis not in (names := tuple(sample._axes or ())):
                raise ValueError(f"axis is {axis!r}, but the data's named axes are {names}.")
            axis = names.index(axis)
        axis = normalize_axis_index(axis, len(shape))
        return axis, shape[:axis] + shape[axis + 1 :]
    if len(shape) > 1:
        raise DataError(
            f"The data has shape {shape}. Say with `axis=` which axis holds each sample, "
            "or flatten the data to fit it as one."
        )
    return 0, ()


def as_sample(data: Any) -> Sample:
    """Accept a `Sample`, a `scipy.stats.CensoredData` or plain values."""
    if isinstance(data, Sample):
        return data
    stats = sys.modules.get("scipy.stats")  # whoever holds its class has imported it
    if stats is not None and isinstance(data, stats.CensoredData):
        return _from_censored_data(data)
    return Sample(data)


class _Regrouped(Sample):
    """The rows of a `CensoredData`, which keeps them by kind and has forgotten their order."""

    __slots__ = ()
    _keeps_order = False


def _from_censored_data(data: Any) -> Sample:
    """The one place that reads SciPy's private arrays; the class has no public reader."""
    exact, left, right, intervals = data._uncensored, data._left, data._right, data._interval
    if len(intervals):
        lower = np.concatenate((exact, np.full(len(left), -np.inf), right, intervals[:, 0]))
        upper = np.concatenate((exact, left, np.full(len(right), np.inf), intervals[:, 1]))
        return _Regrouped.from_intervals(lower, upper)
    values = np.concatenate((exact, left, right))
    masks = np.zeros((2, len(values)), np.bool_)
    masks[0, len(exact) : len(exact) + len(left)] = masks[1, len(exact) + len(left) :] = True
    return _Regrouped(
        values,
        left_censored=masks[0] if len(left) else None,
        right_censored=masks[1] if len(right) else None,
    )
