# The fit of one sample, from its first pass to its estimates and standard errors.

from libc.math cimport INFINITY, NAN, fabs, sqrt

from fastem._core.condense cimport (
    CROWDED, HAS_BAD_ROW, HAS_MISSING_ROW, OUT_OF_MEMORY, READING, TALLY_ALL, USE_PANELS,
    Condenser, Reader, begin, begin_with_panels, feed, finish,
)
from fastem._core.existence cimport why_no_maximum
from fastem._core.family cimport MAX_JET, MAX_PARAMS, Bend, Condensed, Family, Given
from fastem._core.likelihood cimport Likelihood, evaluate
from fastem._core.linear cimport dot, restrict_basis
from fastem._core.memory cimport Buffer, reserve
from fastem._core.panels cimport FINEST, make_grid
from fastem._core.pulse cimport interrupted
from fastem._core.rows cimport COLUMNS, EXACT, INTERVAL, KINDS, LEFT, RIGHT, Rows
from fastem._core.solver cimport (
    ABANDONED, AT_MAXIMUM, OUT_OF_ITERATIONS, Ending, Objective, Settings, Solver, climb, set_up,
    solve_free,
)

cdef enum:
    PILOT_ROWS = 96
    LONG_CLIMB = 200

cdef enum Status:  # fastem.Status, then what ends a whole batch
    CONVERGED
    BOUNDARY
    NO_MLE
    INVALID_DATA
    NOT_CONVERGED
    MISSING_DATA
    NO_MEMORY
    INTERRUPTED

cdef struct Estimate:
    Status status
    const char* cause  # of a failure, by the name that fastem/_errors.py knows
    Py_ssize_t row     # the first offending one, or -1
    Py_ssize_t n_iter
    int passes         # over the data that were completed
    double loglik
    double params[MAX_PARAMS]
    double se[MAX_PARAMS]
    double correlation[MAX_PARAMS * MAX_PARAMS]

cdef struct Fitter:  # one thread's; all zeros but for `reader`, `settings` and `tracing`
    Reader reader
    Settings settings
    bint tracing
    Buffer trace  # for each iterate, the parameters and the log-likelihood
    Py_ssize_t traced
    Given given
    Likelihood likelihood
    bint trace_is_exact
    double constant


cdef inline bint evaluate_for_solver(
    void* context, const double* point, double* jet,
) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    evaluate(&self.likelihood, point, jet)
    return not interrupted(self.reader.pulse, 200)


cdef inline double step_length(
    void* context, const double* point, const double* step,
) noexcept nogil:
    cdef const Family* family = (<Fitter*>context).reader.family
    cdef double jacobian[MAX_PARAMS * MAX_PARAMS]
    cdef double length = 0.0, change
    cdef int n = family.n_params, j
    family.jacobian(point, jacobian)
    for j in range(n):
        change = fabs(dot(n, jacobian + j * n, step))
        length = length if change <= length else change
    return length


cdef inline void em_step(
    void* context, const double* point, const double* score, double* next_point,
) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    self.reader.family.em_step(
        point, score, self.likelihood.data.total_weight, self.given.fixed, next_point)


cdef inline void write_params(Fitter* self, const double* point, double* params) noexcept nogil:
    cdef int j
    self.reader.family.to_params(point, self.likelihood.data.unit, params)
    for j in range(self.reader.family.n_params):
        if self.given.fixed >> j & 1:
            params[j] = self.given.values[j]


cdef inline bint add_to_trace(void* context, const double* point, double value) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    cdef int n = self.reader.family.n_params, j
    cdef double* entry = <double*>reserve(&self.trace, (self.traced + 1) * (n + 1) * sizeof(double))
    if entry == NULL:
        return False
    entry += self.traced * (n + 1)
    write_params(self, point, entry)
    for j in range(n):
        if self.traced == 0 and self.given.known >> j & 1:
            entry[j] = self.given.values[j]
    entry[n] = value + self.constant
    self.traced += 1
    self.trace_is_exact &= self.likelihood.resolved
    return True


cdef inline void fail(Estimate* out, Status status, const char* cause) noexcept nogil:
    out.status = status
    out.cause = cause


cdef inline int set_basis(const Fitter* self, const double* point, double* basis) noexcept nogil:
    """Write the directions that leave the fixed parameters alone, and count them."""
    cdef double jacobian[MAX_PARAMS * MAX_PARAMS]
    cdef int n = self.reader.family.n_params, n_free = n, j
    if self.given.fixed:
        self.reader.family.jacobian(point, jacobian)
        for j in range(n * n):
            basis[j] = j % (n + 1) == 0
        for j in range(n):
            if self.given.fixed >> j & 1:
                n_free = restrict_basis(n, n_free, basis, jacobian + j * n)
    return n_free


cdef inline void write_errors(
    const Fitter* self, const Solver* solver, Estimate* out,
) noexcept nogil:
    """Standard errors and correlations. A covariance could overflow where these do not."""
    cdef double jacobian[MAX_PARAMS * MAX_PARAMS]
    cdef double column[MAX_PARAMS]
    cdef double relative[MAX_PARAMS]
    cdef double entry
    cdef int n = self.reader.family.n_params, j, k
    self.reader.family.jacobian(solver.point, jacobian)
    for j in range(n):
        solve_free(solver, jacobian + j * n, column)
        relative[j] = 0.0 if self.given.fixed >> j & 1 else sqrt(dot(n, jacobian + j * n, column))
        out.se[j] = relative[j] * out.params[j]
        for k in range(j + 1):
            entry = 0.0
            if relative[j] > 0.0 and relative[k] > 0.0:
                entry = dot(n, jacobian + k * n, column) / relative[j] / relative[k]
            out.correlation[j * n + k] = out.correlation[k * n + j] = entry


cdef inline bint maximise(
    Fitter* self, const Condensed* data, Estimate* out, double* point,
) noexcept nogil:
    """Fill `out`, and leave the last iterate in `point`. False if the panels were too coarse."""
    cdef const Family* family = self.reader.family
    cdef double room[4 * MAX_PARAMS + 2 * MAX_JET + MAX_PARAMS * MAX_PARAMS]
    cdef double basis[MAX_PARAMS * MAX_PARAMS]
    cdef double own_start[MAX_PARAMS]
    cdef const double* refuge = NULL
    cdef Given only_fixed = Given(self.given.fixed, self.given.fixed, self.given.values)
    cdef Objective objective
    cdef Solver solver
    cdef Ending ending
    cdef int n = family.n_params, j
    family.start(data, &self.given, point)
    objective = Objective(
        n_params=n, n_free=set_basis(self, point, basis), basis=&basis[0],
        weight=data.total_weight if data.total_weight > 0.0 else 1.0, context=self,
        evaluate=evaluate_for_solver, length=step_length, em_step=em_step, observe=NULL)
    fail(out, NO_MLE, why_no_maximum(data, objective.n_free))
    if out.cause != NULL:
        return True
    if self.tracing:
        objective.observe = add_to_trace
    if self.given.known != self.given.fixed and not self.settings.plain_em:
        family.start(data, &only_fixed, own_start)
        refuge = own_start
    self.likelihood.data = data
    self.constant = family.exact_constant(&data.exact)
    self.trace_is_exact = True
    set_up(&solver, &objective, room)
    ending = climb(&solver, self.settings, point, refuge)
    if ending == ABANDONED:
        fail(out, INTERRUPTED if self.reader.pulse.stopped else NO_MEMORY, NULL)
        return True
    for j in range(n):
        point[j] = solver.point[j]
    write_params(self, point, out.params)
    out.loglik = solver.jet[0] + self.constant
    out.n_iter = solver.n_iter
    if ending == AT_MAXIMUM:
        out.status = CONVERGED
        write_errors(self, &solver, out)
    else:
        fail(out, NOT_CONVERGED, <const char*>"out_of_iterations" if ending == OUT_OF_ITERATIONS
             else <const char*>"stalled")
    # Far out of range, rounding can keep a long climb from ever settling.
    if ending == AT_MAXIMUM or (solver.n_iter >= LONG_CLIMB and not self.settings.plain_em):
        for j in range(n):
            # Below 1e-313 a double has fewer than ten digits.
            if not (1e-313 < out.params[j] < INFINITY or self.given.fixed >> j & 1):
                fail(out, NO_MLE, "out_of_range")
    return self.likelihood.resolved and self.trace_is_exact


cdef inline void read_all(Fitter* self, Condenser* condenser, const Rows* rows) noexcept nogil:
    feed(condenser, &self.reader, rows)
    finish(condenser, &self.reader)


cdef inline void run_pilot(
    Fitter* self, Condenser* condenser, const Rows* rows, double* point,
) noexcept nogil:
    """Guess the point from a few rows spread over the sample, which may be sorted."""
    cdef Rows thinned = rows[0]
    cdef Py_ssize_t gap = max(rows.count // PILOT_ROWS, 1) | 1
    cdef Given shape_only = Given(0, 0, NULL)
    cdef int name
    thinned.count = (rows.count + gap - 1) // gap
    for name in range(<int>COLUMNS):
        thinned.columns[name].stride *= gap
    begin(condenser, TALLY_ALL)
    read_all(self, condenser, &thinned)
    if condenser.progress != READING:  # the full pass will find the fault
        begin(condenser, TALLY_ALL)
        finish(condenser, &self.reader)
    self.reader.family.start(&condenser.data, &shape_only, point)


cdef inline void clear_estimate(Estimate* out) noexcept nogil:
    cdef int j
    out.row = -1
    out.n_iter = 0
    out.loglik = NAN
    for j in range(MAX_PARAMS):
        out.params[j] = out.se[j] = NAN
    for j in range(MAX_PARAMS * MAX_PARAMS):
        out.correlation[j] = NAN


cdef inline void fit_sample(
    Fitter* self, Condenser* condenser, const Rows* rows, Estimate* out,
) noexcept nogil:
    """`condenser` has been fed the rows in mode TALLY_FEW; they are read again if need be."""
    cdef const double* counts = condenser.counts
    cdef double point[MAX_PARAMS]
    cdef Bend bend
    cdef int fineness = 0
    cdef bint read_again = condenser.progress == CROWDED
    self.likelihood.family = self.reader.family
    self.likelihood.chebyshev = self.reader.chebyshev
    self.likelihood.pulse = self.reader.pulse
    out.passes = not read_again
    finish(condenser, &self.reader)
    if read_again:
        run_pilot(self, condenser, rows, point)
    while True:
        if read_again:  # with panels; then with finer ones around the solution; then with none
            fineness += 1
            if fineness <= FINEST:
                bend = self.reader.family.bend(point)
                begin_with_panels(condenser, make_grid(bend.centre, bend.width, fineness))
            else:
                begin(condenser, TALLY_ALL)
            read_all(self, condenser, rows)
            out.passes += 1
        clear_estimate(out)
        self.traced = 0
        if condenser.progress != READING:
            break
        if counts[<int>EXACT] + counts[<int>RIGHT] + counts[<int>LEFT] + counts[<int>INTERVAL] == 0:
            fail(out, INVALID_DATA, "empty")
            return
        if maximise(self, &condenser.data, out, point):
            return
        read_again = True
    out.row = condenser.offending_row
    if condenser.progress == HAS_BAD_ROW:
        fail(out, INVALID_DATA, "bad_row")
    elif condenser.progress == HAS_MISSING_ROW:
        fail(out, MISSING_DATA, "missing_row")
    else:
        fail(out, NO_MEMORY if condenser.progress == OUT_OF_MEMORY else INTERRUPTED, NULL)
