# One pass over a sample: checks its rows, and condenses them so that the cost of an
# iteration no longer depends on their number.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from fastem._core.elementary cimport greater, lesser, log_ratio
from fastem._core.family cimport Condensed, Exact, Family, Points
from fastem._core.memory cimport Buffer, release, reserve
from fastem._core.panels cimport (
    NODES, Chebyshev, Grid, Panels, add_to_panels, clear_panels, release_panels, write_nodes,
    write_strays,
)
from fastem._core.pulse cimport Pulse, interrupted
from fastem._core.rows cimport (
    BLOCK, EXACT, INTERVAL, KINDS, LEFT, RIGHT, Block, Rows, first_missing, read_block,
)
from fastem._core.stripes cimport Extent, survey
from fastem._core.tally cimport Entry, Tally, add_to_tally, clear_tally, make_room, release_tally

cdef enum:
    CROWD = 256  # speed: with more distinct limits than this on one side, panels are quicker

cdef enum Mode:
    TALLY_FEW   # collapse ties, and give up when there is a crowd of distinct limits
    TALLY_ALL
    USE_PANELS  # for one-sided rows; intervals are always tallied

cdef enum Progress:  # of a pass; anything after HAS_BAD_ROW ends it
    READING
    HAS_BAD_ROW
    HAS_MISSING_ROW
    CROWDED
    OUT_OF_MEMORY
    STOPPED

cdef struct Reader:  # what every pass of one thread shares
    const Family* family
    const Chebyshev* chebyshev
    Pulse* pulse
    bint omit_missing

cdef struct Condenser:  # all zeros is ready for `begin`
    Mode mode
    Progress progress
    Py_ssize_t rows_read
    Py_ssize_t offending_row
    double counts[<int>KINDS]  # the weight of all rows, informative or not
    Condensed data
    Tally tallies[<int>KINDS]
    Panels panels[<int>KINDS]
    Buffer storage[<int>KINDS]


cdef inline void release_condenser(Condenser* self) noexcept nogil:
    cdef int kind
    for kind in range(<int>KINDS):
        release_tally(&self.tallies[kind])
        release_panels(&self.panels[kind])
        release(&self.storage[kind])


cdef inline void begin(Condenser* self, Mode mode) noexcept nogil:
    cdef int kind
    self.mode = mode
    self.progress = READING
    self.rows_read = 0
    self.data.exact = Exact(0.0, 1.0, 0.0, 0.0, 0.0)
    self.data.highest_lower = -INFINITY
    self.data.lowest_upper = INFINITY
    for kind in range(<int>KINDS):
        self.counts[kind] = 0.0
        clear_tally(&self.tallies[kind])


cdef inline void begin_with_panels(Condenser* self, Grid grid) noexcept nogil:
    """Keeps the unit of the last pass, in which the grid is measured."""
    begin(self, USE_PANELS)
    if not (clear_panels(&self.panels[<int>RIGHT], grid)
            and clear_panels(&self.panels[<int>LEFT], grid)):
        self.progress = OUT_OF_MEMORY


cdef inline bint is_valid(int kind, double low, double high) noexcept nogil:
    return (low >= 0.0 if kind == RIGHT else low > 0.0) and high < INFINITY


cdef inline int first_invalid(const Block* block) noexcept nogil:
    cdef double end
    cdef int kind, i
    for i in range(block.count):
        for kind in range(<int>KINDS):
            if block.ends[kind] != NULL:
                end = block.ends[kind][i]
                if end == end and not is_valid(kind, end, end):
                    return i
    return -1


cdef inline Progress collect(
    Condenser* self, const Block* block, int kind, Extent extent,
) noexcept nogil:
    """Take the block's rows of one kind. Being above 0 says nothing, so such rows are left."""
    cdef const double* ends = block.ends[kind]
    cdef Tally* tally = &self.tallies[kind]
    cdef double values[BLOCK]
    cdef double weights[BLOCK]
    cdef double uppers[BLOCK]
    cdef uint64_t scratch[BLOCK]
    cdef double unit = self.data.unit
    cdef int count = 0, i
    if extent.low == extent.high and kind != INTERVAL:
        values[0] = extent.low
        weights[0] = extent.weight
        count = extent.low > 0.0
    elif block.weights == NULL and kind != INTERVAL:
        for i in range(block.count):
            values[count] = ends[i]
            count += ends[i] > 0.0
        for i in range(count):
            weights[i] = 1.0
    else:
        for i in range(block.count):
            values[count] = ends[i]
            weights[count] = 1.0 if block.weights == NULL else block.weights[i]
            uppers[count] = block.upper[i] if kind == INTERVAL else 0.0
            count += ends[i] > 0.0
    if self.mode == USE_PANELS and kind != INTERVAL:
        for i in range(count):
            values[i] = log_ratio(values[i], unit)
        if not add_to_panels(&self.panels[kind], values, weights, scratch, count):
            return OUT_OF_MEMORY
        return READING
    if not make_room(tally, count):
        return OUT_OF_MEMORY
    for i in range(count):
        if kind == INTERVAL:
            add_to_tally(tally, values[i], uppers[i], weights[i])
            self.data.lowest_upper = lesser(uppers[i], self.data.lowest_upper)
        else:
            add_to_tally(tally, values[i], 0.0, weights[i])
            if tally.count > CROWD and self.mode == TALLY_FEW:
                return CROWDED
    return READING


cdef inline void take_block(
    Condenser* self, const Reader* reader, const Block* block,
) noexcept nogil:
    cdef Condensed* data = &self.data
    cdef Extent extent
    cdef double weight = 0.0
    cdef int kind, row
    for kind in range(<int>KINDS):
        if block.ends[kind] == NULL:
            continue
        if kind == EXACT:
            extent = reader.family.absorb(
                &data.exact, block.ends[kind], block.weights, block.padded)
        else:
            extent = survey(block.ends[kind], block.weights, block.padded)
        if extent.low > extent.high:
            continue
        weight += extent.weight
        self.counts[kind] += extent.weight
        if self.progress == READING and not is_valid(kind, extent.low, extent.high):
            self.progress = HAS_BAD_ROW  # read on: a missing value would be the graver fault
            self.offending_row = self.rows_read + first_invalid(block)
        if kind != LEFT:
            data.highest_lower = greater(extent.high, data.highest_lower)
        if kind == EXACT or kind == LEFT:
            data.lowest_upper = lesser(extent.low, data.lowest_upper)
        if self.progress == READING and kind != EXACT:
            self.progress = collect(self, block, kind, extent)
    if self.progress > HAS_BAD_ROW or reader.omit_missing:
        return
    if block.weights != NULL or weight != block.count:
        row = first_missing(block)
        if row >= 0:
            self.progress = HAS_MISSING_ROW
            self.offending_row = self.rows_read + row


cdef inline bint feed(Condenser* self, const Reader* reader, const Rows* rows) noexcept nogil:
    """Take a sample's next rows: all, or a multiple of BLOCK. False once it wants no more."""
    cdef Block block
    cdef Py_ssize_t start = 0
    while start < rows.count and self.progress <= HAS_BAD_ROW:
        read_block(&block, rows, start, 0.0)
        take_block(self, reader, &block)
        start += block.count
        self.rows_read += block.count
        if interrupted(reader.pulse, 4 * block.count):
            self.progress = STOPPED
    return self.progress <= HAS_BAD_ROW


cdef inline bint write_points(Condenser* self, const Reader* reader, int kind) noexcept nogil:
    cdef Points* points = &self.data.points[kind]
    cdef Panels* panels = &self.panels[kind]
    cdef const Entry* entries = <Entry*>self.tallies[kind].entries.data
    cdef bint condensed = self.mode == USE_PANELS and kind != INTERVAL
    cdef Py_ssize_t room = NODES * panels.count if condensed else self.tallies[kind].count, i
    cdef double unit = self.data.unit, weight = 0.0
    points.count = points.nodes = 0
    self.data.weight[kind] = 0.0
    if room == 0:
        return True
    points.y = <double*>reserve(
        &self.storage[kind], (4 if kind == INTERVAL else 2) * room * sizeof(double))
    if points.y == NULL:
        return False
    points.weight = points.y + room
    if condensed:
        points.nodes = write_nodes(panels, reader.chebyshev, points.y, points.weight)
        points.count = points.nodes + write_strays(
            panels, points.y + points.nodes, points.weight + points.nodes)
    else:
        points.count = room
        for i in range(room):
            points.y[i] = log_ratio(entries[i].end, unit)
            points.weight[i] = entries[i].weight
    if kind == INTERVAL:
        points.y_upper = points.y + 2 * room
        points.width = points.y + 3 * room
        for i in range(room):
            points.y_upper[i] = log_ratio(entries[i].upper, unit)
            points.width[i] = log_ratio(entries[i].upper, entries[i].end)
    for i in range(points.count):
        weight += points.weight[i]
    self.data.weight[kind] = weight
    self.data.total_weight += weight
    return True


cdef inline void finish(Condenser* self, const Reader* reader) noexcept nogil:
    """Complete `self.data`, if the pass went well."""
    cdef Condensed* data = &self.data
    cdef int kind
    if self.progress != READING:
        return
    data.exact.y = 0.0
    if self.mode == USE_PANELS:
        data.exact.y = log_ratio(data.exact.centre, data.unit)
    elif data.exact.weight > 0.0:
        data.unit = data.exact.centre
    elif data.highest_lower > 0.0:
        data.unit = data.highest_lower
    else:
        data.unit = data.lowest_upper if data.lowest_upper < INFINITY else 1.0
    data.total_weight = data.weight[<int>EXACT] = data.exact.weight
    for kind in range(<int>RIGHT, <int>KINDS):
        if not write_points(self, reader, kind):
            self.progress = OUT_OF_MEMORY
