# One pass over a sample: checks its rows, and condenses them so that the cost of an
# iteration no longer depends on their number.

from libc.math cimport INFINITY, NAN, fabs

from fastem._core.chebyshev cimport NODES
from fastem._core.elementary cimport greater, lesser
from fastem._core.family cimport Condensed, Exact, Points
from fastem._core.frame cimport (
    COUNTS, POSITIVE, REAL, Frame, all_to_y, floor_of, nearly_to_y, to_y, width_in_y,
)
from fastem._core.memory cimport Buffer, release, reserve
from fastem._core.panels cimport (
    Grid, Panels, add_to_panels, clear_panels, release_panels, write_nodes, write_strays,
)
from fastem._core.pulse cimport interrupted
from fastem._core.reader cimport (
    ZEROS_KEPT, Gathered, Reader, adjust, gather, needs_adjusting, read, remove_dropped,
    remove_zeros,
)
from fastem._core.rows cimport (
    BLOCK, EXACT, INTERVAL, KINDS, LEFT, LISTS, RIGHT, Block, Rows, first_missing, kind_of,
    writable,
)
from fastem._core.stripes cimport Extent, survey
from fastem._core.tally cimport (
    Entry, Tally, add_to_tally, clear_tally, heaviest, make_room, release_tally,
)

cdef enum:
    CROWD = 256  # speed: with more distinct values than this in one list, panels are quicker
    SPILL = 30_000  # memory: past this many, a list's later rows are read at each iteration

cdef enum Mode:
    TALLY_FEW   # collapse ties, and give up when panels would be better
    TALLY_ALL
    USE_PANELS  # intervals and counts are tallied even so
    SURVEY      # only find the extremes of the rows, whatever their sign

cdef enum Progress:  # of a pass; anything after HAS_BAD_ROW ends it
    READING
    HAS_BAD_ROW
    HAS_MISSING_ROW
    CROWDED
    OUT_OF_MEMORY
    STOPPED

cdef struct Store:  # for one list
    Tally tally
    Panels panels
    Buffer points
    Py_ssize_t spilled_from  # the first row that is not in the store, or -1
    double kept_weight       # of the rows before that

cdef struct Condenser:  # all zeros is ready for `begin`
    Mode mode
    Progress progress
    Py_ssize_t rows_read
    Py_ssize_t offending_row
    double counts[<int>KINDS]  # the weight of all rows as they were given
    double zeros               # ... and of the exact ones that were set aside as zeros
    double lowest_exact
    Grid grid
    bint spilled
    bint off_grid  # some point lies beyond the panels
    Condensed data
    Store stores[<int>LISTS]


cdef inline void release_condenser(Condenser* self) noexcept nogil:
    cdef int which
    for which in range(<int>LISTS):
        release_tally(&self.stores[which].tally)
        release_panels(&self.stores[which].panels)
        release(&self.stores[which].points)


cdef inline void begin(Condenser* self, Mode mode) noexcept nogil:
    """USE_PANELS needs `grid`, and keeps the last pass's frame, in which that is measured."""
    cdef int which
    self.mode = mode
    self.progress = READING
    self.rows_read = 0
    self.zeros = 0.0
    self.spilled = self.off_grid = False
    self.data.exact = Exact(0.0, 1.0, 0.0, 0.0, 0.0)
    self.data.highest_lower = -INFINITY
    self.data.lowest_upper = self.lowest_exact = INFINITY
    for which in range(<int>KINDS):
        self.counts[which] = 0.0
    for which in range(<int>LISTS):
        self.data.weight[which] = 0.0
        self.stores[which].panels.count = 0
        self.stores[which].spilled_from = -1
        clear_tally(&self.stores[which].tally)


cdef inline bint is_valid(const Reader* reader, int which, double low, double high) noexcept nogil:
    cdef double least = floor_of(reader.family.support)
    if which == RIGHT or (which == EXACT and reader.zeros == ZEROS_KEPT):
        return low >= least and high < INFINITY
    return low > least and high < INFINITY


cdef inline int first_invalid(const Reader* reader, const Block* block) noexcept nogil:
    cdef double end
    cdef int which, i
    for i in range(block.count):
        for which in range(<int>LISTS):
            if block.ends[which] != NULL:
                end = block.ends[which][i]
                if end == end and not is_valid(reader, which, end, end):
                    return i
    return -1


cdef inline bint suits_panels(const Reader* reader, int which) noexcept nogil:
    return kind_of(which) != INTERVAL and reader.family.support != COUNTS


cdef inline bint place_in_panels(
    Condenser* self, Panels* panels, const Gathered* rows, Extent extent,
) noexcept nogil:
    cdef Frame frame = self.data.frame
    cdef double y[BLOCK]
    cdef double farthest = max(-to_y(frame, extent.low), to_y(frame, extent.high))
    if panels.count == 0 and not clear_panels(panels, self.grid):
        return False
    self.off_grid |= farthest + fabs(self.grid.centre) > 1e23 * self.grid.span
    if (frame.support == POSITIVE and farthest < 690.0 and self.grid.span > 1e-3
            and 1e-300 < frame.unit < 1e300):
        nearly_to_y(frame, rows.ends, y, rows.count)
    else:
        all_to_y(frame, rows.ends, y, rows.count)
    return add_to_panels(panels, y, rows.weights, rows.count)


cdef inline Progress collect(
    Condenser* self, const Reader* reader, const Block* block, int which, Extent extent,
) noexcept nogil:
    cdef Store* store = &self.stores[which]
    cdef bint bounded = kind_of(which) == INTERVAL
    cdef bint may_crowd = self.mode == TALLY_FEW and suits_panels(reader, which)
    cdef Gathered rows
    cdef int i
    if store.tally.count > SPILL:
        self.spilled = True
        if store.spilled_from < 0:
            store.spilled_from = self.rows_read
            store.kept_weight = self.data.weight[which] - extent.weight
        return READING
    if extent.low == extent.high and not bounded:
        rows.count = 1
        rows.ends[0], rows.weights[0] = extent.low, extent.weight
    elif extent.weight == block.count and block.weights == NULL and not bounded:
        rows.count = block.count  # speed: all rows are of this kind
        for i in range(rows.count):
            rows.ends[i], rows.weights[i] = block.ends[which][i], 1.0
    else:
        gather(block, which, -INFINITY, &rows)
    if self.mode == USE_PANELS and suits_panels(reader, which):
        return READING if place_in_panels(self, &store.panels, &rows, extent) else OUT_OF_MEMORY
    if not make_room(&store.tally, min(rows.count, CROWD + 1) if may_crowd else rows.count):
        return OUT_OF_MEMORY
    for i in range(rows.count):
        add_to_tally(
            &store.tally, rows.ends[i], rows.uppers[i] if bounded else 0.0, rows.weights[i])
        if may_crowd and store.tally.count > CROWD:
            return CROWDED
    return READING


cdef inline Extent drop_vacuous(Block* block, double least) noexcept nogil:
    """Being above the lower end of the support says nothing."""
    cdef double* right = writable(block, RIGHT)
    cdef int i
    for i in range(block.padded):
        right[i] = NAN if right[i] == least else right[i]
    return survey(right, block.weights, block.padded)


cdef inline void note_extremes(
    Condenser* self, const Block* block, int kind, Extent extent,
) noexcept nogil:
    cdef Condensed* data = &self.data
    cdef int i
    if kind != LEFT:
        data.highest_lower = greater(extent.high, data.highest_lower)
    if kind == EXACT:
        self.lowest_exact = lesser(extent.low, self.lowest_exact)
    if kind == EXACT or kind == LEFT:
        data.lowest_upper = lesser(extent.low, data.lowest_upper)
    elif kind == INTERVAL and extent.low < data.lowest_upper:
        for i in range(block.count):  # adding 0 * NaN passes over the other rows
            data.lowest_upper = lesser(
                block.upper[i] + 0.0 * block.ends[kind][i], data.lowest_upper)


cdef inline double take_block(
    Condenser* self, const Reader* reader, Block* block, double* counts,
) noexcept nogil:
    """Condense an adjusted block. Add its rows to `counts`, if given, and return their weight."""
    cdef Extent extent
    cdef double weight = 0.0
    cdef bint absorbed
    cdef int which
    for which in range(<int>LISTS):
        if block.ends[which] == NULL:
            continue
        absorbed = which == EXACT and reader.family.absorb != NULL
        if absorbed:
            extent = reader.family.absorb(
                &self.data.exact, block.ends[which], block.weights, block.padded)
        else:
            extent = survey(block.ends[which], block.weights, block.padded)
        if counts != NULL:
            counts[which] += extent.weight
            weight += extent.weight
        if which == RIGHT and extent.low == floor_of(reader.family.support):
            extent = drop_vacuous(block, extent.low)
        if extent.low > extent.high or self.progress != READING:
            continue
        if not is_valid(reader, which, extent.low, extent.high):
            self.progress = HAS_BAD_ROW  # read on: a missing value would be the graver fault
            self.offending_row = self.rows_read + first_invalid(reader, block)
            continue
        self.data.weight[which] += extent.weight
        if which < KINDS:
            note_extremes(self, block, which, extent)
        if not absorbed:
            self.progress = collect(self, reader, block, which, extent)
    return weight


cdef inline double count_rows(Condenser* self, const Block* block) noexcept nogil:
    cdef double weight = 0.0, part
    cdef int kind
    for kind in range(<int>KINDS):
        if block.ends[kind] != NULL:
            part = survey(block.ends[kind], block.weights, block.padded).weight
            self.counts[kind] += part
            weight += part
    return weight


cdef inline double total_count(const Condenser* self) noexcept nogil:
    cdef const double* counts = &self.counts[0]
    return counts[<int>EXACT] + counts[<int>RIGHT] + counts[<int>LEFT] + counts[<int>INTERVAL]


cdef inline void survey_block(
    Condenser* self, const Reader* reader, const Rows* rows, Block* block,
) noexcept nogil:
    cdef Extent extent
    cdef int kind
    remove_zeros(reader, block)
    remove_dropped(rows, block)
    for kind in range(<int>KINDS):
        if block.ends[kind] != NULL:
            extent = survey(block.ends[kind], block.weights, block.padded)
            self.counts[kind] += extent.weight
            note_extremes(self, block, kind, extent)


cdef inline void check_missing(
    Condenser* self, const Reader* reader, const Block* block, double weight,
) noexcept nogil:
    cdef int row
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
        read(reader, rows, start, &block)
        if self.mode == SURVEY:
            survey_block(self, reader, rows, &block)
        elif needs_adjusting(reader, rows):  # count the rows first, as they were given
            check_missing(self, reader, &block, count_rows(self, &block))
            self.zeros += remove_zeros(reader, &block)
            adjust(reader, rows, start, &block)
            take_block(self, reader, &block, NULL)
        else:
            adjust(reader, rows, start, &block)
            check_missing(self, reader, &block, take_block(self, reader, &block, self.counts))
        start += block.count
        self.rows_read += block.count
        if interrupted(reader.pulse, 4 * block.count):
            self.progress = STOPPED
    return self.progress <= HAS_BAD_ROW


cdef inline void into_frame(Frame frame, Points* points) noexcept nogil:
    """Turn the ends that `points` holds from x into y, and fill in the widths of intervals."""
    cdef Py_ssize_t i
    if points.y_upper != NULL:
        for i in range(points.count):
            points.width[i] = width_in_y(frame, points.y[i], points.y_upper[i])
        all_to_y(frame, points.y_upper, points.y_upper, points.count)
    all_to_y(frame, points.y, points.y, points.count)


cdef inline bint write_points(Condenser* self, const Reader* reader, int which) noexcept nogil:
    cdef Points* points = &self.data.points[which]
    cdef Store* store = &self.stores[which]
    cdef const Entry* entries = <Entry*>store.tally.entries.data
    cdef bint bounded = kind_of(which) == INTERVAL
    cdef Py_ssize_t room = NODES * store.panels.count + store.tally.count, i
    points.count = points.nodes = 0
    if room == 0:
        return True
    points.y = <double*>reserve(&store.points, (4 if bounded else 2) * room * sizeof(double))
    if points.y == NULL:
        return False
    points.weight = points.y + room
    points.y_upper = points.width = NULL
    if store.panels.count:
        points.nodes = write_nodes(&store.panels, reader.chebyshev, points.y, points.weight)
        points.count = points.nodes + write_strays(
            &store.panels, points.y + points.nodes, points.weight + points.nodes)
        return True
    points.count = room
    for i in range(room):
        points.y[i], points.weight[i] = entries[i].end, entries[i].weight
    if bounded:
        points.y_upper = points.y + 2 * room
        points.width = points.y + 3 * room
        for i in range(room):
            points.y_upper[i] = entries[i].upper
    into_frame(self.data.frame, points)
    return True


cdef inline Frame choose_frame(const Condenser* self, const Reader* reader) noexcept nogil:
    cdef const Condensed* data = &self.data
    cdef const Tally* values = &self.stores[<int>EXACT].tally
    cdef Frame frame = Frame(reader.family.support, 1.0, 1.0)
    cdef double least = floor_of(frame.support)
    if frame.support == COUNTS:
        return frame
    if data.exact.weight > 0.0 and data.exact.centre > least:
        frame.unit = data.exact.centre
    elif values.count:
        frame.unit = heaviest(values)
    elif data.highest_lower > least:
        frame.unit = data.highest_lower
    elif least < data.lowest_upper < INFINITY:
        frame.unit = data.lowest_upper
    if frame.support == REAL:
        frame.span = 0.5 * data.highest_lower - 0.5 * data.lowest_upper
        if not frame.span > 0.0:
            frame.span = fabs(frame.unit) if frame.unit else 1.0
    return frame


cdef inline void finish(Condenser* self, const Reader* reader) noexcept nogil:
    """Complete `self.data`, if the pass went well."""
    cdef Condensed* data = &self.data
    cdef int which
    if self.progress != READING:
        return
    if self.mode != USE_PANELS:
        data.frame = choose_frame(self, reader)
    if data.exact.centre != data.frame.unit:
        data.exact.y = to_y(data.frame, data.exact.centre)
    data.total_weight = 0.0
    data.truncated = False
    for which in range(<int>LISTS):
        if which < KINDS:
            data.total_weight += data.weight[which]
        else:
            data.truncated |= data.weight[which] > 0.0
        if not write_points(self, reader, which):
            self.progress = OUT_OF_MEMORY
