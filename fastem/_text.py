"""Reads the cells of a column that a laboratory has typed."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastem._arrays import Floats, as_array, as_floats, describe_position, masked_view
from fastem._core.cells import read_plain
from fastem._errors import DataError

BELOW, AT_MOST, EQUAL, AT_LEAST, ABOVE = range(-2, 3)  # as in src_pyx/fastem/_core/cells.pyx
_SIGNS = {
    **dict.fromkeys(("", "="), EQUAL),
    **dict.fromkeys(("<", "\N{FULLWIDTH LESS-THAN SIGN}"), BELOW),
    **dict.fromkeys((">", "\N{FULLWIDTH GREATER-THAN SIGN}"), ABOVE),
    **dict.fromkeys(("<=", "=<", "≤", "≦", "⩽"), AT_MOST),
    **dict.fromkeys((">=", "=>", "≥", "≧", "⩾"), AT_LEAST),
}
_MISSING = ("", "na", "n/a", "#n/a", "nan", "<na>")
_NOT_DETECTED = r"(?i)(?:n\.?d\.?|bdl|bql)\s*(?:\((.*)\)|(.*))"
_CELL = r"([^\d.,+-]*)([+-]?)([\d.,]+)([eE][+-]?\d+)?"
_THOUSANDS = r"[1-9]\d{0,2}"
_GROUPED = rf",|(?<![\d.]){_THOUSANDS}\.\d{{3}}\s*$"  # may have a separator of thousands
_LONGEST = 100  # characters, without the spaces around them


class _UnreadableError(Exception):
    """Its text completes the sentence "The cell ..."."""


def read_cells(cells: Any) -> tuple[Floats, NDArray[np.int8]]:
    """Return each cell's number, NaN if it is missing, and its sign."""
    masked = masked_view(cells)
    if masked is not None:
        cells = np.where(np.ma.getmaskarray(masked), np.array(None), masked.data.astype(object))
    # As objects, since NumPy would turn a list's numbers into text.
    array = np.array(cells, object) if isinstance(cells, list | tuple) else as_array(cells, "cells")
    array = np.atleast_1d(array)
    if array.dtype.kind not in "OSUT":
        return as_floats(array, "cells"), np.zeros(array.shape, np.int8)
    items = array.ravel().tolist()
    values, signs, others = read_plain(items)
    readings: dict[Any, tuple[float, int, bool]] = {}  # a column repeats itself: read each once

    def refusal(place: int, problem: object) -> DataError:
        index = tuple(map(int, np.unravel_index(place, array.shape)))
        return DataError(
            f"The cell at {describe_position(index)}, {items[place]!r:.60}, {problem}."
        )

    for place in others:
        cell = items[place]
        key = cell if isinstance(cell, str) else id(cell)
        if key not in readings:
            try:
                readings[key] = _read(cell)
            except _UnreadableError as problem:
                raise refusal(place, problem) from None
        values[place], signs[place], _ = readings[key]
    if with_commas := {key for key, (*_, decimal_comma) in readings.items() if decimal_comma}:
        for cell in dict.fromkeys(item for item in items if isinstance(item, str)):
            if cell not in with_commas and re.search(_GROUPED, cell):
                place = next(i for i, item in enumerate(items) if item is cell)
                raise refusal(
                    place, "is ambiguous beside cells with a decimal comma. Use one style"
                )
    return values.reshape(array.shape), signs.reshape(array.shape)


def _read(cell: Any) -> tuple[float, int, bool]:
    """Return the number, the sign, and whether it has a decimal comma."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if not isinstance(cell, str):
        return _as_number(cell), EQUAL, False
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if text.lower() in _MISSING:
        return math.nan, EQUAL, False
    if len(text) > _LONGEST:
        raise _UnreadableError("is too long to be a number")
    if undetected := re.fullmatch(_NOT_DETECTED, text):
        text = (undetected[1] or undetected[2] or "").strip()
    parts = re.fullmatch(_CELL, text)
    sign = _SIGNS.get("".join(parts[1].split())) if parts else None
    if not any(map(str.isdigit, text)):
        raise _UnreadableError(
            'has no number or limit. Write a value beyond a limit as "<0.5" or ">300", and leave '
            "a missing value blank"
        )
    if undetected and sign == EQUAL:  # the number is its detection limit
        sign = BELOW
    if parts is None or sign is None or (undetected and (sign > EQUAL or parts[2])):
        raise _UnreadableError("is not a number, with at most one of <, <=, > and >= before it")
    digits, decimal_comma = _without_separators(parts[3])
    value = float(parts[2] + digits + (parts[4] or ""))
    if math.isinf(value):
        raise _UnreadableError("is too large for a floating-point number")
    return value, sign, decimal_comma


def _without_separators(digits: str) -> tuple[str, bool]:
    if re.fullmatch(rf"{_THOUSANDS},\d{{3}}", digits):
        raise _UnreadableError(
            f"is ambiguous: its comma may separate thousands or decimals. Write it as "
            f"{digits.replace(',', '')} or {digits.replace(',', '.')}"
        )
    if re.fullmatch(rf"\d+\.?\d*|\.\d+|{_THOUSANDS}(,\d{{3}})+(\.\d*)?", digits):
        return digits.replace(",", ""), False
    if re.fullmatch(rf"(\d+|{_THOUSANDS}(\.\d{{3}})+),\d+", digits):
        return digits.replace(".", "").replace(",", "."), True
    raise _UnreadableError("has commas or points where no number has them")


def _as_number(cell: Any) -> float:
    try:
        if not isinstance(cell, bool | np.bool_ | list | tuple | np.ndarray):
            return as_floats(np.array([cell], object), "cell").item()
    except DataError:
        pass
    raise _UnreadableError("is neither text nor a number")
