"""A counting sort of rows by their group."""

import numpy as np


def sort_rows(const Py_ssize_t[::1] places, const Py_ssize_t[::1] ranks, Py_ssize_t count):
    """Return the rows in order, and where each of `count` groups begins and the last ends.

    Row i is in group ranks[places[i]], as Python indexes; it is left out if that is negative.
    """
    cdef Py_ssize_t[::1] offsets = np.zeros(count + 2, np.intp), order
    cdef Py_ssize_t size = ranks.shape[0], place, rank, i
    for i in range(places.shape[0]):
        place = places[i] + size * (places[i] < 0)
        if not (0 <= place < size and ranks[place] < count):
            raise ValueError("the places and the ranks do not describe groups")
        if ranks[place] >= 0:
            offsets[ranks[place] + 2] += 1
    for i in range(count):
        offsets[i + 2] += offsets[i + 1]
    order = np.empty(offsets[count + 1], np.intp)
    for i in range(places.shape[0]):  # each group's start moves up, and ends as the next one's
        rank = ranks[places[i] + size * (places[i] < 0)]
        if rank >= 0:
            order[offsets[rank + 1]] = i
            offsets[rank + 1] += 1
    return order.base, offsets.base[:count + 1]
