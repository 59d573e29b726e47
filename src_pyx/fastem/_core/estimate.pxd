# The fit of one sample, from its first pass to its estimates and standard errors.

from libc.math cimport INFINITY, NAN, fabs, sqrt

from fastem._core.condense cimport (
    CROWDED, HAS_BAD_ROW, HAS_MISSING_ROW, OUT_OF_MEMORY, READING, TALLY_ALL, TALLY_FEW,
    USE_PANELS, Condenser, begin, feed, finish,
)
from fastem._core.family cimport (
    MAX_JET, MAX_PARAMS, Bend, Condensed, Family, Given, Model, Verdict, hessian_at,
)
from fastem._core.frame cimport log_unit
from fastem._core.likelihood cimport Likelihood, evaluate
from fastem._core.linear cimport dot, restrict_basis
from fastem._core.memory cimport Buffer, reserve
from fastem._core.panels cimport FINEST, make_grid
from fastem._core.pulse cimport interrupted
from fastem._core.reader cimport Reader
from fastem._core.rows cimport COLUMNS, EXACT, INTERVAL, LEFT, RIGHT, Rows
from fastem._core.solver cimport (
    ABANDONED, AT_MAXIMUM, LEVELS_OFF, OUT_OF_ITERATIONS, Ending, Objective, Settings, Solver,
    climb, set_up, solve_free,
)

cdef extern from *:
    # Accuracy: how far the panels' estimated error may move a parameter, relatively.
    # The estimate is pessimistic by two digits or more.
    const double PANEL_TOLERANCE "2e-12"
    # Under truncation the likelihood can level off towards an edge. A gain below this for
    # each observation, over a long step, counts as level.
    const double LEVEL "1e-11"

cdef enum:
    PILOT_ROWS = 96
    LONG_CLIMB = 200
    MAX_REPORTED = MAX_PARAMS + 1  # with a free location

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
    const char* cause  # of a failure, by the name that fastem/_explain.py knows
    Py_ssize_t row     # the first offending one, or -1
    Py_ssize_t n_iter
    int passes         # over the data that were completed
    double loglik
    double params[MAX_REPORTED]
    double se[MAX_REPORTED]
    double correlation[MAX_REPORTED * MAX_REPORTED]

cdef struct Fitter:  # one thread's
    # Set by the caller, who also sets `model.given` and releases `trace`:
    Reader reader
    Settings settings
    bint tracing
    Buffer trace  # for each iterate, the parameters and the log-likelihood
    # Set for each sample:
    Py_ssize_t traced
    Model model
    Likelihood likelihood
    double constant  # that the likelihood leaves out
    bint resolved    # whether the panels were fine enough at the last point
    bint trace_is_exact


cdef inline double step_length(
    void* context, const double* point, const double* step,
) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    cdef double jacobian[MAX_PARAMS * MAX_PARAMS]
    cdef double length = 0.0, change
    cdef int n = self.reader.family.n_params, j
    self.reader.family.jacobian(&self.model, point, jacobian)
    for j in range(n):
        change = fabs(dot(n, jacobian + j * n, step))
        length = length if change <= length else change
    return length


cdef inline double step_reach(
    void* context, const double* point, const double* step,
) noexcept nogil:
    return (<Fitter*>context).reader.family.reach(point, step)


cdef inline bint evaluate_for_solver(
    void* context, const double* point, double* jet,
) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    cdef double* errors = self.likelihood.errors
    cdef int n = self.reader.family.n_params, j
    evaluate(&self.likelihood, point, jet)
    if self.likelihood.condenser.mode == USE_PANELS:
        for j in range(n):
            errors[j] = errors[j] / jet[hessian_at(n, j, j)] if errors[j] else 0.0
        self.resolved = step_length(self, point, errors) <= PANEL_TOLERANCE
    return not interrupted(self.reader.pulse, 200)


cdef inline void em_step(
    void* context, const double* point, const double* score, double* next_point,
) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    cdef double weight = self.model.data.total_weight + max(self.likelihood.unseen, 0.0)
    self.reader.family.em_step(&self.model, point, score, weight, next_point)


cdef inline void write_params(
    Fitter* self, const double* point, int verbatim, double* params, double* sizes,
) noexcept nogil:
    """The parameters whose bits are set in `verbatim` are written as they were given."""
    cdef int j
    self.reader.family.to_params(&self.model, point, params, sizes)
    for j in range(self.reader.family.n_params):
        if verbatim >> j & 1:
            params[j] = self.model.given.values[j]


cdef inline bint add_to_trace(void* context, const double* point, double value) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    cdef double sizes[MAX_PARAMS]
    cdef int n = self.reader.family.n_params
    cdef double* entry = <double*>reserve(&self.trace, (self.traced + 1) * (n + 1) * sizeof(double))
    if entry == NULL:
        return False
    entry += self.traced * (n + 1)
    write_params(
        self, point, self.model.given.fixed if self.traced else self.model.given.known, entry, sizes)
    entry[n] = value + self.constant
    self.traced += 1
    self.trace_is_exact &= self.resolved
    return True


cdef inline void fail(Estimate* out, Status status, const char* cause) noexcept nogil:
    out.status = status
    out.cause = cause


cdef inline int set_basis(const Fitter* self, const double* point, double* basis) noexcept nogil:
    """Write the directions that leave the fixed parameters alone, and count them."""
    cdef double jacobian[MAX_PARAMS * MAX_PARAMS]
    cdef int n = self.reader.family.n_params, n_free = n, j
    if self.model.given.fixed:
        self.reader.family.jacobian(&self.model, point, jacobian)
        for j in range(n * n):
            basis[j] = j % (n + 1) == 0
        for j in range(n):
            if self.model.given.fixed >> j & 1:
                n_free = restrict_basis(n, n_free, basis, jacobian + j * n)
    return n_free


cdef inline void write_errors(
    const Fitter* self, const Solver* solver, const double* sizes, Estimate* out,
) noexcept nogil:
    """Standard errors and correlations. A covariance could overflow where these do not."""
    cdef double jacobian[MAX_PARAMS * MAX_PARAMS]
    cdef double column[MAX_PARAMS]
    cdef double relative[MAX_PARAMS]
    cdef double entry
    cdef int n = self.reader.family.n_params, j, k
    self.reader.family.jacobian(&self.model, solver.point, jacobian)
    for j in range(n):
        solve_free(solver, jacobian + j * n, column)
        relative[j] = out.se[j] = 0.0
        if not self.model.given.fixed >> j & 1:
            relative[j] = sqrt(dot(n, jacobian + j * n, column))
            out.se[j] = relative[j] * sizes[j]
        for k in range(j + 1):
            entry = 0.0
            if relative[j] > 0.0 and relative[k] > 0.0:
                entry = dot(n, jacobian + k * n, column) / relative[j] / relative[k]
            out.correlation[j * MAX_REPORTED + k] = out.correlation[k * MAX_REPORTED + j] = entry


cdef inline void conclude(
    Fitter* self, const Solver* solver, Ending ending, Estimate* out,
) noexcept nogil:
    cdef double sizes[MAX_PARAMS]
    cdef bint gave_up = not self.settings.plain_em and (
        ending != OUT_OF_ITERATIONS or solver.n_iter >= LONG_CLIMB)
    cdef int j
    write_params(self, solver.point, self.model.given.fixed, out.params, sizes)
    out.loglik = solver.jet[0] + self.constant
    out.n_iter = solver.n_iter
    if ending == AT_MAXIMUM:
        out.status = CONVERGED
        write_errors(self, solver, sizes, out)
    elif ending == LEVELS_OFF and not self.model.data.truncated:
        fail(out, NO_MLE, "flat")
    elif ending == LEVELS_OFF or (gave_up and self.model.data.truncated and solver.n_iter > 0):
        fail(out, NO_MLE, "runs_away")
        return
    elif ending == OUT_OF_ITERATIONS:
        fail(out, NOT_CONVERGED, "out_of_iterations")
    else:
        fail(out, NOT_CONVERGED, "stalled")
    # Far out of range, rounding can keep a long climb from ever settling.
    if ending == AT_MAXIMUM or (gave_up and solver.n_iter > 0):
        for j in range(self.reader.family.n_params):
            # Below 1e-313 a double has fewer than ten digits.
            if not (self.model.given.fixed >> j & 1
                    or (sizes[j] > 1e-313 and fabs(out.params[j]) < INFINITY)):
                fail(out, NO_MLE, "out_of_range")


cdef inline bint maximise(Fitter* self, Estimate* out, double* point) noexcept nogil:
    """Fill `out`, and leave the last iterate in `point`. False if the panels were too coarse."""
    cdef const Family* family = self.reader.family
    cdef const Condensed* data = self.model.data
    cdef Given given = self.model.given
    cdef double room[4 * MAX_PARAMS + 2 * MAX_JET + MAX_PARAMS * MAX_PARAMS]
    cdef double basis[MAX_PARAMS * MAX_PARAMS]
    cdef double own_start[MAX_PARAMS]
    cdef const double* refuge = NULL
    cdef Verdict verdict = Verdict(NULL, False)
    cdef Objective objective
    cdef Solver solver
    cdef Ending ending
    cdef double located = data.weight[<int>EXACT] + data.weight[<int>INTERVAL]
    cdef int n = family.n_params, j
    if given.fixed != (1 << n) - 1:
        verdict = family.judge(&self.model)
    if verdict.cause != NULL:
        fail(out, NO_MLE, verdict.cause)
        return True
    if verdict.at_zero:
        out.status = BOUNDARY
        out.params[0] = out.loglik = 0.0
        return True
    family.start(&self.model, point)
    objective = Objective(
        n_params=n, n_free=set_basis(self, point, basis), basis=&basis[0],
        weight=data.total_weight or 1.0,
        level=(LEVEL * (located or data.total_weight) if data.truncated
               else 1e-290 * data.total_weight),
        may_level_off=data.truncated, context=self, evaluate=evaluate_for_solver,
        length=step_length, reach=step_reach, em_step=NULL, observe=NULL)
    if family.em_step != NULL and (self.settings.plain_em or not data.truncated):
        objective.em_step = em_step
    if self.tracing:
        objective.observe = add_to_trace
    if given.known != given.fixed and not self.settings.plain_em:
        self.model.given.known = given.fixed
        family.start(&self.model, own_start)
        self.model.given = given
        refuge = own_start
    self.constant = -data.weight[<int>EXACT] * log_unit(data.frame)
    self.resolved = self.trace_is_exact = True
    set_up(&solver, &objective, room)
    ending = climb(&solver, self.settings, point, refuge)
    if ending == ABANDONED:
        fail(out, INTERRUPTED if self.reader.pulse.stopped else NO_MEMORY, NULL)
        return True
    for j in range(n):
        point[j] = solver.point[j]
    conclude(self, &solver, ending, out)
    return self.resolved and self.trace_is_exact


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
    out.loglik = NAN
    for j in range(MAX_REPORTED):
        out.params[j] = out.se[j] = NAN
    for j in range(MAX_REPORTED * MAX_REPORTED):
        out.correlation[j] = NAN


cdef inline void fit_sample(
    Fitter* self, Condenser* condenser, const Rows* rows, Estimate* out,
) noexcept nogil:
    """`condenser` has been fed the rows in mode TALLY_FEW; they are read again if need be."""
    cdef const double* counts = condenser.counts
    cdef double point[MAX_PARAMS]
    cdef Bend bend = Bend(0.0, 1.0)
    cdef int fineness = 0
    cdef bint read_again = condenser.progress == CROWDED
    self.model.detail = self.reader.family.detail
    self.model.data = &condenser.data
    self.likelihood.reader = &self.reader
    self.likelihood.rows = rows
    self.likelihood.condenser = condenser
    self.likelihood.model = &self.model
    self.likelihood.counts_unseen = self.settings.plain_em
    out.passes = not read_again
    finish(condenser, &self.reader)
    if read_again:
        bend = run_pilot(self, condenser, rows)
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
        if counts[<int>EXACT] + counts[<int>RIGHT] + counts[<int>LEFT] + counts[<int>INTERVAL] == 0:
            fail(out, INVALID_DATA, "empty")
            return
        if condenser.data.total_weight == 0.0 and condenser.zeros > 0.0:
            fail(out, NO_MLE, "only_zeros")
            return
        if condenser.off_grid:
            fineness = FINEST
        elif maximise(self, out, point):
            return
        else:
            bend = self.reader.family.bend(&self.model, point)
        read_again = True
    out.row = condenser.offending_row
    if condenser.progress == HAS_BAD_ROW:
        fail(out, INVALID_DATA, "bad_row")
    elif condenser.progress == HAS_MISSING_ROW:
        fail(out, MISSING_DATA, "missing_row")
    else:
        fail(out, NO_MEMORY if condenser.progress == OUT_OF_MEMORY else INTERRUPTED, NULL)


cdef inline void read_and_fit(
    Fitter* self, Condenser* condenser, const Rows* rows, Estimate* out,
) noexcept nogil:
    begin(condenser, TALLY_FEW)
    feed(condenser, &self.reader, rows)
    fit_sample(self, condenser, rows, out)
