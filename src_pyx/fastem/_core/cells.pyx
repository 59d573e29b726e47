"""Reads the usual cells of a laboratory's column. fastem/_text.py reads or refuses the others."""

import numpy as np

from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport INFINITY, NAN, fabs

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL

cdef enum:  # the signs, as in fastem/_text.py
    BELOW = -2
    ABOVE = 2


cdef double read_decimal(const char* text, Py_ssize_t size) except? -1.0:
    """The number in digits with at most one point, or NaN for any other text."""
    cdef double whole = 0.0, divisor = 1.0
    cdef int points = 0
    cdef Py_ssize_t i
    for i in range(size):
        if c'0' <= text[i] <= c'9':
            whole = 10.0 * whole + (text[i] - c'0')
            divisor *= 10.0 if points else 1.0
        elif text[i] == c'.' and not points:
            points = 1
        else:
            return NAN
    if size == points:
        return NAN
    if size <= 15:  # both are exact, so the quotient is correctly rounded
        return whole / divisor
    return PyOS_string_to_double(text, NULL, NULL)


def read_plain(list cells not None):
    """Return the values and signs of numbers and of texts like "<0.5", and the others' places."""
    cdef double[::1] values = np.empty(len(cells))
    cdef signed char[::1] signs = np.zeros(len(cells), np.int8)
    cdef const char* text
    cdef Py_ssize_t size, i
    cdef bint has_sign
    others = []
    for i in range(values.shape[0]):
        cell = cells[i]
        if isinstance(cell, float) or (type(cell) is int and cell.bit_length() < 1000):
            values[i] = cell
            continue
        values[i] = NAN
        if type(cell) is str:
            try:
                text = PyUnicode_AsUTF8AndSize(cell, &size)
            except UnicodeError:
                text, size = "", 0
            signs[i] = BELOW if text[0] == c'<' else ABOVE if text[0] == c'>' else 0
            has_sign = signs[i] != 0
            values[i] = read_decimal(text + has_sign, size - has_sign)
        if not fabs(values[i]) < INFINITY:
            others.append(i)
    return values.base, signs.base, others
