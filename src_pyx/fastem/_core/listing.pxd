# A sample's rows as plain lists, for a density that cannot be condensed.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from fastem._core.density cimport List
from fastem._core.elementary cimport to_bits
from fastem._core.memory cimport Buffer, release, reserve
from fastem._core.pulse cimport interrupted
from fastem._core.reader cimport Gathered, Reader, adjust, gather, read
from fastem._core.rows cimport BLOCK, INTERVAL, KINDS, LISTS, Block, Rows, kind_of
from fastem._core.tally cimport Entry, Tally, add_to_tally, clear_tally, make_room, release_tally

cdef enum:
    FEW = 2000  # ties are collapsed until a list has this many entries

cdef struct Listing:  # all zeros is ready for use
    Tally tallies[LISTS]
    Buffer columns[LISTS]


cdef inline void release_listing(Listing* self) noexcept nogil:
    cdef int which
    for which in range(LISTS):
        release_tally(&self.tallies[which])
        release(&self.columns[which])


cdef inline bint append(Tally* tally, const Gathered* rows, bint bounded) noexcept nogil:
    cdef bint collapse = tally.count < FEW
    cdef Entry* entries
    cdef double upper
    cdef int i
    if collapse and not make_room(tally, rows.count):
        return False
    entries = <Entry*>reserve(&tally.entries, (tally.count + rows.count) * sizeof(Entry))
    if entries == NULL:
        return False
    for i in range(rows.count):
        upper = rows.uppers[i] if bounded else 0.0
        if collapse:
            add_to_tally(tally, rows.ends[i], upper, rows.weights[i])
        else:
            entries[tally.count] = Entry(rows.ends[i], upper, rows.weights[i])
            tally.count += 1
    return True


cdef inline bint list_rows(
    Listing* self, const Reader* reader, const Rows* rows, List* lists,
) noexcept nogil:
    """For rows that have been checked. False if memory has run out, or after an interrupt."""
    cdef Block block
    cdef Gathered gathered
    cdef const Entry* entries
    cdef double* room
    cdef Py_ssize_t start = 0, count, i
    cdef int which
    for which in range(LISTS):
        clear_tally(&self.tallies[which])
    while start < rows.count:
        read(reader, rows, start, &block)
        adjust(reader, rows, start, &block)
        for which in range(LISTS):
            if block.ends[which] != NULL:
                gather(&block, which, -INFINITY, &gathered)
                if not append(&self.tallies[which], &gathered, kind_of(which) == INTERVAL):
                    return False
        start += BLOCK
        if interrupted(reader.pulse, 20 * block.count):
            return False
    for which in range(LISTS):
        count, entries = self.tallies[which].count, <Entry*>self.tallies[which].entries.data
        room = <double*>reserve(&self.columns[which], 3 * count * sizeof(double))
        if room == NULL:
            return False
        lists[which] = List(count, room, room + count, room + 2 * count)
        for i in range(count):
            lists[which].ends[i], lists[which].uppers[i] = entries[i].end, entries[i].upper
            lists[which].weights[i] = entries[i].weight if which < KINDS else -entries[i].weight
    return True


cdef inline double checksum(const List* lists) noexcept nogil:
    cdef uint64_t total = 0, key
    cdef Py_ssize_t i
    cdef int which
    for which in range(LISTS):
        for i in range(lists[which].count):
            key = (to_bits(lists[which].ends[i]) + 3 * to_bits(lists[which].uppers[i])
                   + 5 * to_bits(lists[which].weights[i]) + which)
            key = (key ^ key >> 32) * 0x9E3779B97F4A7C15ULL
            total += (key ^ key >> 32) * 0xD1342543DE82EF95ULL
    return total >> 12
