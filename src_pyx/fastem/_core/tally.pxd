# Collapses tied rows into one entry with their total weight: an open-addressed hash table
# that keeps its entries in order of arrival.

from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastem._core.elementary cimport to_bits
from fastem._core.memory cimport Buffer, release, reserve

cdef struct Entry:
    double end    # the value, the limit, or an interval's lower end
    double upper  # an interval's upper end, else 0
    double weight

cdef struct Tally:
    Py_ssize_t count
    int bits  # the table has 2**bits slots; 0 until it has been cleared for this sample
    Buffer entries
    Buffer slots  # 1 + an entry's index, or 0


cdef inline void clear_tally(Tally* tally) noexcept nogil:
    tally.count = tally.bits = 0


cdef inline void release_tally(Tally* tally) noexcept nogil:
    release(&tally.entries)
    release(&tally.slots)


cdef inline Py_ssize_t* find_slot(const Tally* tally, double end, double upper) noexcept nogil:
    cdef Py_ssize_t* slots = <Py_ssize_t*>tally.slots.data
    cdef const Entry* entries = <Entry*>tally.entries.data
    cdef uint64_t key = to_bits(end) + to_bits(upper) * 0xD1342543DE82EF95ULL
    cdef size_t slot = ((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL) >> (64 - tally.bits)
    while slots[slot] and not (
            entries[slots[slot] - 1].end == end and entries[slots[slot] - 1].upper == upper):
        slot = (slot + 1) & ((<size_t>1 << tally.bits) - 1)
    return &slots[slot]


cdef inline bint make_room(Tally* tally, Py_ssize_t extra) noexcept nogil:
    """Prepare for `extra` calls of `add_to_tally`. False if memory has run out."""
    cdef Py_ssize_t count = tally.count + extra, i
    cdef int bits = max(tally.bits, 2)
    cdef const Entry* entries
    while (<Py_ssize_t>1 << bits) < 3 * count:
        bits += 1
    entries = <Entry*>reserve(&tally.entries, count * sizeof(Entry))
    if entries == NULL or reserve(&tally.slots, sizeof(Py_ssize_t) << bits) == NULL:
        return False
    if bits != tally.bits:
        tally.bits = bits
        memset(tally.slots.data, 0, sizeof(Py_ssize_t) << bits)
        for i in range(tally.count):
            find_slot(tally, entries[i].end, entries[i].upper)[0] = i + 1
    return True


cdef inline void add_to_tally(Tally* tally, double end, double upper, double weight) noexcept nogil:
    cdef Py_ssize_t* slot = find_slot(tally, end, upper)
    cdef Entry* entries = <Entry*>tally.entries.data
    if slot[0]:
        entries[slot[0] - 1].weight += weight
    else:
        entries[tally.count] = Entry(end, upper, weight)
        tally.count += 1
        slot[0] = tally.count


cdef inline double heaviest(const Tally* tally) noexcept nogil:
    """The end of the entry with the most weight."""
    cdef const Entry* entries = <Entry*>tally.entries.data
    cdef Py_ssize_t best = 0, i
    for i in range(1, tally.count):
        if entries[i].weight > entries[best].weight:
            best = i
    return entries[best].end
