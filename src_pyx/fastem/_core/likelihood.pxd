# The log-likelihood of a condensed sample, with its gradient and Hessian.
# A truncated row is its own term, less the term of its window.

from libc.math cimport NAN, expm1, fabs

from fastem._core.censoring cimport (
    GAUSS_NODES, NARROW, add_terms, gauss_node, integrate_terms, subtract_tails,
)
from fastem._core.chebyshev cimport NODES
from fastem._core.condense cimport Condenser, into_frame
from fastem._core.family cimport (
    CHUNK, MAX_JET, MAX_PARAMS, Bend, Family, Model, Points, jet_size,
)
from fastem._core.frame cimport POSITIVE, floor_of
from fastem._core.panels cimport panel_error
from fastem._core.pulse cimport interrupted
from fastem._core.reader cimport Gathered, Reader, adjust, gather, read, remove_zeros
from fastem._core.rows cimport (
    BLOCK, EXACT, INTERVAL, KINDS, LISTS, RIGHT, Block, Rows, kind_of,
)

cdef enum:
    WORK_PER_TERM = 40

cdef struct Likelihood:
    const Reader* reader
    const Rows* rows
    const Condenser* condenser
    Model* model
    bint counts_unseen
    bint sketches  # lets the rows that were kept stand for those that were spilled
    # Set by `evaluate`:
    double errors[MAX_PARAMS]  # that the panels may have left in the score
    double unseen              # the rows that truncation has hidden, in expectation
    bint left_the_windows      # set, and never cleared, at a point that they all but exclude

cdef struct Sum:  # over one list
    double jet[MAX_JET]
    bint is_window


cdef inline void add_chunk(
    Likelihood* self, const double* terms, const double* weights, int count, Sum* total,
) noexcept nogil:
    cdef int i
    add_terms(self.reader.family.n_params, terms, weights, count, total.jet)
    if total.is_window and self.counts_unseen:
        for i in range(count):
            self.unseen += weights[i] * expm1(-terms[i]) if weights[i] else 0.0


cdef inline void add_single_points(
    Likelihood* self, const Points* points, int kind, Sum* total,
) noexcept nogil:
    """Exact values, or limits on one side."""
    cdef const Family* family = self.reader.family
    cdef double terms[MAX_JET * CHUNK]
    cdef const double* y
    cdef Py_ssize_t start = 0
    cdef int count, panel, first, i
    while start < points.count:
        count = <int>min(points.count - start, <Py_ssize_t>CHUNK)
        y = points.y + start
        if interrupted(self.reader.pulse, WORK_PER_TERM * count):
            return
        if kind != EXACT:
            family.log_tail(self.model, kind == RIGHT, y, count, terms)
        else:
            family.log_density(self.model, y, count, terms)
            if family.support == POSITIVE:  # from the density of y to that of x / unit
                for i in range(count):
                    terms[i] -= y[i]
        add_chunk(self, terms, points.weight + start, count, total)
        for panel in range(min(points.nodes - start, count) // NODES):  # NODES divides CHUNK
            first = panel * NODES
            for i in range(family.n_params):
                self.errors[i] += panel_error(
                    self.reader.chebyshev, terms + (1 + i) * CHUNK + first,
                    points.weight + start + first)
        start += count


cdef inline void add_by_quadrature(
    Likelihood* self, const Points* points, const Py_ssize_t* rows, int count, Sum* total,
) noexcept nogil:
    cdef double terms[MAX_JET * CHUNK]
    cdef double integrals[MAX_JET * CHUNK]
    cdef double y[CHUNK]
    cdef double widths[NARROW]
    cdef double weights[NARROW]
    cdef Py_ssize_t row
    cdef int first = 0, size, node, i
    while first < count:
        size = min(count - first, NARROW)
        for i in range(size):
            row = rows[first + i]
            widths[i], weights[i] = points.width[row], points.weight[row]
            for node in range(GAUSS_NODES):
                y[node * size + i] = points.y[row] + widths[i] * gauss_node(node)
        self.reader.family.log_density(self.model, y, GAUSS_NODES * size, terms)
        integrate_terms(self.reader.family.n_params, terms, widths, size, integrals)
        add_chunk(self, integrals, weights, size, total)
        first += size


cdef inline void add_intervals(
    Likelihood* self, const Points* points, Bend bend, bint upper, Sum* total,
) noexcept nogil:
    """Add the intervals on one side of the bend, as differences of the tail on that side."""
    cdef const Family* family = self.reader.family
    cdef double outer[MAX_JET * CHUNK]
    cdef double inner[MAX_JET * CHUNK]
    cdef double outer_y[CHUNK]
    cdef double inner_y[CHUNK]
    cdef double weights[CHUNK]
    cdef Py_ssize_t rows[CHUNK]
    cdef Py_ssize_t slim[CHUNK]
    cdef double split = bend.centre - family.upper_reach * bend.width, y
    cdef Py_ssize_t row = 0
    cdef bint is_mine, is_slim
    cdef int count, narrow, i
    while row < points.count:
        count = narrow = 0
        while row < points.count and count + narrow < CHUNK:
            y = points.y[row]
            is_mine = (y > split) == upper
            # Speed: near the bend, so short an interval is sure to need quadrature.
            is_slim = (points.width[row] < 0.01 * bend.width) & (
                fabs(y - bend.centre) < 3.0 * bend.width)
            rows[count] = slim[narrow] = row
            count += is_mine & (not is_slim)
            narrow += is_mine & is_slim
            row += 1
        if interrupted(self.reader.pulse, 3 * WORK_PER_TERM * (count + narrow)):
            return
        if count:
            for i in range(count):
                outer_y[i] = points.y[rows[i]] if upper else points.y_upper[rows[i]]
                inner_y[i] = points.y_upper[rows[i]] if upper else points.y[rows[i]]
                weights[i] = points.weight[rows[i]]
            family.log_tail(self.model, upper, outer_y, count, outer)
            family.log_tail(self.model, upper, inner_y, count, inner)
            for i in range(count):
                # Accuracy: the difference would cancel, and the density hardly changes.
                if (points.width[rows[i]] < 0.05 * bend.width) & (outer[i] - inner[i] < 0.1):
                    slim[narrow] = rows[i]
                    narrow += 1
                    weights[i] = 0.0
                    inner[i] = outer[i] - 1.0
            subtract_tails(family.n_params, outer, inner, count)
            add_chunk(self, outer, weights, count, total)
        add_by_quadrature(self, points, slim, narrow, total)


cdef inline void add_list(
    Likelihood* self, const double* point, const Points* points, int which, double* jet,
) noexcept nogil:
    cdef double scale = 1.0 if which < KINDS else -1.0
    cdef Sum total
    cdef Bend bend
    cdef int r
    total.is_window = which >= KINDS
    for r in range(MAX_JET):
        total.jet[r] = 0.0
    if kind_of(which) == INTERVAL:
        bend = self.reader.family.bend(self.model, point)
        add_intervals(self, points, bend, False, &total)
        add_intervals(self, points, bend, True, &total)
    else:
        add_single_points(self, points, kind_of(which), &total)
    if self.sketches and self.condenser.stores[which].spilled_from >= 0:
        scale *= self.condenser.data.weight[which] / self.condenser.stores[which].kept_weight
    for r in range(jet_size(self.reader.family.n_params)):
        jet[r] += scale * total.jet[r]
    if total.is_window and total.jet[0] < -1e8 * self.condenser.data.total_weight:
        jet[0] = NAN  # the windows are so improbable that their terms cancel the rows' to noise
        self.left_the_windows = True


cdef inline void add_spilled(Likelihood* self, const double* point, double* jet) noexcept nogil:
    """Read again the rows that were too many to keep."""
    cdef Block block
    cdef Gathered rows
    cdef double widths[BLOCK]
    cdef Points points = Points(0, 0, &rows.ends[0], &rows.weights[0], NULL, &widths[0])
    cdef Py_ssize_t start = 0
    cdef int which
    while start < self.rows.count and not interrupted(self.reader.pulse, 4 * BLOCK):
        read(self.reader, self.rows, start, &block)
        remove_zeros(self.reader, &block)
        adjust(self.reader, self.rows, start, &block)
        for which in range(<int>LISTS):
            if 0 <= self.condenser.stores[which].spilled_from <= start:
                gather(&block, which, floor_of(self.reader.family.support), &rows)
                points.count = rows.count
                points.y_upper = &rows.uppers[0] if kind_of(which) == INTERVAL else NULL
                into_frame(self.condenser.data.frame, &points)
                add_list(self, point, &points, which, jet)
        start += BLOCK


cdef inline void evaluate(Likelihood* self, const double* point, double* jet) noexcept nogil:
    """Densities are in the frame's unit. After an interrupt the jet is partial."""
    cdef const Family* family = self.reader.family
    cdef const Points* points = &self.condenser.data.points[0]
    cdef int j
    family.move_to(self.model, point)
    if self.condenser.data.exact.weight > 0.0:
        family.exact_jet(self.model, jet)
    else:
        for j in range(jet_size(family.n_params)):
            jet[j] = 0.0
    self.unseen = 0.0
    for j in range(MAX_PARAMS):
        self.errors[j] = 0.0
    for j in range(<int>LISTS if self.condenser.data.truncated else <int>KINDS):
        if points[j].count:
            add_list(self, point, &points[j], j, jet)
    if self.condenser.spilled and not self.sketches:
        add_spilled(self, point, jet)
