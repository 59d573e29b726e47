# The passes over one sample: as few as leave no trace of condensing in its estimate.

from libc.math cimport NAN

from fastem._core.condense cimport (
    CROWDED, HAS_BAD_ROW, HAS_MISSING_ROW, OUT_OF_MEMORY, READING, TALLY_ALL, TALLY_FEW,
    USE_PANELS, Condenser, begin, feed, finish, total_count,
)
from fastem._core.family cimport MAX_PARAMS, Bend, Given
from fastem._core.fitter cimport (
    BOUNDARY, INTERRUPTED, INVALID_DATA, MAX_REPORTED, MISSING_DATA, NO_MEMORY, NO_MLE, Estimate,
    Fitter, fail,
)
from fastem._core.maximise cimport maximise
from fastem._core.panels cimport FINEST, make_grid
from fastem._core.rows cimport COLUMNS, Rows
from fastem._core.solver cimport PLAIN_EM
from fastem._core.zeros cimport Binomial, count_zeros, zero_error

cdef enum:
    PILOT_ROWS = 96


cdef inline void read_all(Fitter* self, Condenser* condenser, const Rows* rows) noexcept nogil:
    feed(condenser, &self.reader, rows)
    finish(condenser, &self.reader)


cdef inline Bend run_pilot(Fitter* self, Condenser* condenser, const Rows* rows) noexcept nogil:
    """Guess where the tails bend from a few rows spread over the sample, which may be sorted."""
    cdef Rows thinned = rows[0]
    cdef Py_ssize_t gap = max(rows.count // PILOT_ROWS, 1) | 1
    cdef Given given = self.model.given
    cdef double point[MAX_PARAMS]
    cdef int name
    thinned.count = (rows.count + gap - 1) // gap
    for name in range(<int>COLUMNS):
        thinned.columns[name].stride *= gap
    begin(condenser, TALLY_ALL)
    read_all(self, condenser, &thinned)
    if condenser.progress != READING:  # the full pass will find the fault
        begin(condenser, TALLY_ALL)
        finish(condenser, &self.reader)
    self.model.given.known = given.fixed
    self.reader.family.start(&self.model, point)
    self.model.given = given
    return self.reader.family.bend(&self.model, point)


cdef inline void clear_estimate(Estimate* out) noexcept nogil:
    cdef int j
    out.row = -1
    out.n_iter = 0
    out.loglik = out.ceiling = NAN
    out.at_ceiling = False
    for j in range(MAX_REPORTED):
        out.params[j] = out.se[j] = NAN
    for j in range(MAX_REPORTED * MAX_REPORTED):
        out.correlation[j] = NAN


cdef inline void fit_in_passes(
    Fitter* self, Condenser* condenser, const Rows* rows, Estimate* out, bint read_again,
    Bend bend, int fineness,
) noexcept nogil:
    while True:
        if read_again:  # with panels; then with finer ones around the solution; then with none
            fineness += 1
            condenser.grid = make_grid(bend.centre, bend.width, fineness)
            begin(condenser, USE_PANELS if fineness <= FINEST else TALLY_ALL)
            read_all(self, condenser, rows)
            out.passes += 1
        clear_estimate(out)
        self.traced = 0
        if condenser.progress != READING:
            break
        if total_count(condenser) == 0.0:
            fail(out, INVALID_DATA, "empty")
            return
        if condenser.data.total_weight == 0.0 and condenser.zeros > 0.0:
            fail(out, NO_MLE, "only_zeros")
            return
        if condenser.off_grid:
            fineness = FINEST
        elif maximise(self, out):
            return
        else:
            bend = self.reader.family.bend(&self.model, out.point)
        read_again = True
    out.row = condenser.offending_row
    if condenser.progress == HAS_BAD_ROW:
        fail(out, INVALID_DATA, "bad_row")
    elif condenser.progress == HAS_MISSING_ROW:
        fail(out, MISSING_DATA, "missing_row")
    else:
        fail(out, NO_MEMORY if condenser.progress == OUT_OF_MEMORY else INTERRUPTED, NULL)


cdef inline void fit_sample(
    Fitter* self, Condenser* condenser, const Rows* rows, Estimate* out,
) noexcept nogil:
    """`condenser` has been fed the rows in mode TALLY_FEW; they are read again if need be."""
    cdef bint crowded = condenser.progress == CROWDED
    self.model.detail = self.reader.family.detail
    self.model.data = &condenser.data
    self.likelihood.reader = &self.reader
    self.likelihood.rows = rows
    self.likelihood.condenser = condenser
    self.likelihood.model = &self.model
    self.likelihood.counts_unseen = self.settings.method == PLAIN_EM
    self.likelihood.sketches = False
    out.passes = not crowded
    finish(condenser, &self.reader)
    fit_in_passes(self, condenser, rows, out, crowded,
                  run_pilot(self, condenser, rows) if crowded else Bend(0.0, 1.0), 0)


cdef inline void fit_finer(
    Fitter* self, Condenser* condenser, const Rows* rows, Estimate* out,
) noexcept nogil:
    """After a fit on panels, repeat it on finer ones, or on none."""
    fit_in_passes(self, condenser, rows, out, True,
                  self.reader.family.bend(&self.model, out.point), condenser.grid.fineness)


cdef inline void add_zero_fraction(
    const Fitter* self, const Condenser* condenser, int n, Estimate* out,
) noexcept nogil:
    """Append it to the `n` other parameters."""
    cdef Binomial binomial = count_zeros(condenser, self.model.given.zero_fraction)
    cdef int j
    if out.status > BOUNDARY:
        return
    out.params[n], out.se[n] = binomial.fraction, zero_error(&binomial)
    for j in range(n + 1):
        out.correlation[n * MAX_REPORTED + j] = out.correlation[j * MAX_REPORTED + n] = j == n
    if binomial.fraction == 0.0:
        out.status = BOUNDARY


cdef inline void read_and_fit(
    Fitter* self, Condenser* condenser, const Rows* rows, Estimate* out,
) noexcept nogil:
    begin(condenser, TALLY_FEW)
    feed(condenser, &self.reader, rows)
    fit_sample(self, condenser, rows, out)
