# From a condensed sample to its estimates and standard errors, or to the reason it has none.

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from fastem._core.family cimport MAX_JET, MAX_PARAMS, Condensed, Family, Given, Verdict
from fastem._core.fitter cimport (
    BOUNDARY, CONVERGED, INTERRUPTED, MAX_REPORTED, NO_MEMORY, NO_MLE, NOT_CONVERGED,
    PANEL_TOLERANCE, Estimate, Fitter, add_to_trace, em_step, evaluate_for_solver, fail,
    step_length, step_reach, write_params,
)
from fastem._core.frame cimport log_unit
from fastem._core.linear cimport dot, restrict_basis
from fastem._core.reader cimport ZEROS_SEPARATE
from fastem._core.rows cimport EXACT, INTERVAL
from fastem._core.solver cimport (
    ABANDONED, AT_MAXIMUM, LEVELS_OFF, NEWTON, OUT_OF_ITERATIONS, PLAIN_EM, Ending, Objective,
    Settings, Solver, climb, resume_from, set_up, solve_free,
)
from fastem._core.zeros cimport Binomial, count_zeros, zero_loglik

cdef extern from *:
    # Under truncation the likelihood can level off towards an edge. A gain below this for
    # each observation, over a long step, counts as level.
    const double LEVEL "1e-11"

cdef enum:
    LONG_CLIMB = 200
    SOLVER_ROOM = 4 * MAX_PARAMS + 2 * MAX_JET + MAX_PARAMS * MAX_PARAMS  # as `set_up` needs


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
    Fitter* self, const Solver* solver, Ending ending, double travelled, Estimate* out,
) noexcept nogil:
    """`travelled` is the greatest relative change of a parameter since the start."""
    cdef double sizes[MAX_PARAMS]
    cdef bint gave_up = self.settings.method == NEWTON and (
        ending != OUT_OF_ITERATIONS or solver.n_iter >= LONG_CLIMB)
    cdef bint all_but_certain = self.model.data.weight[<int>EXACT] == 0.0 and (
        solver.jet[0] > -1e-9 * self.model.data.total_weight)
    cdef int j
    write_params(self, solver.point, self.model.given.fixed, out.params, sizes)
    out.loglik = solver.jet[0] + self.constant
    out.n_iter = solver.n_iter
    if ending == AT_MAXIMUM:
        out.status = CONVERGED
        write_errors(self, solver, sizes, out)
    elif ending == LEVELS_OFF and not self.model.data.truncated:
        fail(out, NO_MLE, "flat")
    elif ending == LEVELS_OFF or (gave_up and self.model.data.truncated and (
            travelled > 3.0 or self.likelihood.left_the_windows or all_but_certain)):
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


cdef inline bint is_doubtful(
    const Fitter* self, const Solver* solver, Ending ending,
) noexcept nogil:
    """Whether a climb found no maximum, or one too weakly marked to rule out others."""
    cdef double ones[MAX_PARAMS]
    cdef Estimate relative
    cdef int j
    if ending != AT_MAXIMUM:
        return ending != ABANDONED and solver.n_iter < self.settings.max_iter
    for j in range(MAX_PARAMS):
        ones[j] = 1.0
    write_errors(self, solver, ones, &relative)
    for j in range(self.reader.family.n_params):
        if relative.se[j] > 0.15:
            return True
    return False


cdef inline Ending look_elsewhere(
    Fitter* self, Solver* solver, Ending ending, const double* start,
) noexcept nogil:
    """Truncation can leave several peaks, or a peak below an edge: climb from either side too."""
    cdef double room[SOLVER_ROOM]
    cdef double point[MAX_PARAMS]
    cdef double step[MAX_PARAMS]
    cdef double reach
    cdef Objective quiet = solver.objective[0]
    cdef Solver scout
    cdef Ending other
    cdef double panel_error = self.panel_error
    cdef int n = quiet.n_params, side, j
    quiet.observe = NULL
    quiet.em_step = NULL
    set_up(&scout, &quiet, room)
    for side in range(2):
        for j in range(n):
            point[j] = start[j]
        for _ in range(2):  # strides along the first free direction
            for j in range(n):
                step[j] = <double>(j == 0) if quiet.n_free == n else quiet.basis[j]
                step[j] *= 1.0 if side else -1.0
            reach = self.reader.family.reach(point, step)
            for j in range(n):
                point[j] += 2.0 * step[j] / reach
        other = climb(&scout, Settings(NEWTON, 1e-6, LONG_CLIMB), point, NULL)
        if other == ABANDONED:
            return other
        if scout.jet[0] > solver.jet[0] + 1e-7 * quiet.weight:
            ending = resume_from(solver, self.settings, scout.point)
            if other != AT_MAXIMUM and self.settings.method != NEWTON and ending != ABANDONED:
                ending = LEVELS_OFF
            panel_error = self.panel_error
    self.panel_error = panel_error
    return ending


cdef inline bint sketch(Fitter* self, Objective objective, double* point) noexcept nogil:
    """Move `point` to the maximum for the rows in memory, if there is one, to spare passes."""
    cdef double room[SOLVER_ROOM]
    cdef Solver solver
    cdef bint found
    cdef int j
    objective.observe = NULL
    set_up(&solver, &objective, room)
    self.likelihood.sketches = True
    found = climb(&solver, Settings(NEWTON, 0.3, 15), point, NULL) == AT_MAXIMUM
    self.likelihood.sketches = False
    for j in range(objective.n_params if found else 0):
        point[j] = solver.point[j]
    return found


cdef inline bint maximise(Fitter* self, Estimate* out) noexcept nogil:
    """Fill `out` from the last iterate. False if the panels were too coarse."""
    cdef double* point = &out.point[0]
    cdef Binomial binomial
    cdef const Family* family = self.reader.family
    cdef const Condensed* data = self.model.data
    cdef Given given = self.model.given
    cdef double room[SOLVER_ROOM]
    cdef double basis[MAX_PARAMS * MAX_PARAMS]
    cdef double own_start[MAX_PARAMS]
    cdef double journey[MAX_PARAMS]
    cdef double travelled = 0.0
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
        out.params[0] = out.loglik = self.constant = 0.0
        point[0] = -700.0  # as near as the coordinate comes
        return True
    family.start(&self.model, point)
    objective = Objective(
        n_params=n, n_free=set_basis(self, point, basis), basis=&basis[0],
        weight=data.total_weight or 1.0,
        level=LEVEL * (located or data.total_weight) if data.truncated else 0.0,
        patience=60, context=self, evaluate=evaluate_for_solver,
        length=step_length, reach=step_reach, em_step=NULL, observe=NULL)
    if family.em_step != NULL and (self.settings.method == PLAIN_EM or not data.truncated):
        objective.em_step = em_step
    if self.tracing:
        objective.observe = add_to_trace
    if given.known != given.fixed and self.settings.method == NEWTON:
        self.model.given.known = given.fixed
        family.start(&self.model, own_start)
        self.model.given = given
        refuge = own_start
    elif self.likelihood.condenser.spilled and self.settings.method == NEWTON:
        memcpy(own_start, point, sizeof(own_start))
        if sketch(self, objective, point):
            refuge = own_start  # sorted rows give a poor sketch
    self.constant = -data.weight[<int>EXACT] * log_unit(data.frame)
    if self.reader.zeros == ZEROS_SEPARATE:
        binomial = count_zeros(self.likelihood.condenser, given.zero_fraction)
        self.constant += zero_loglik(&binomial, binomial.fraction)
    self.trace_is_exact = True
    self.likelihood.left_the_windows = False
    set_up(&solver, &objective, room)
    ending = climb(&solver, self.settings, point, refuge)
    if data.truncated and objective.n_free and is_doubtful(self, &solver, ending):
        ending = look_elsewhere(self, &solver, ending, point)
    if ending == ABANDONED:
        fail(out, INTERRUPTED if self.reader.pulse.stopped else NO_MEMORY, NULL)
        return True
    for j in range(n):
        journey[j] = solver.point[j] - point[j]
    if ending != AT_MAXIMUM:  # measured from both ends, since a coordinate may have run to 0
        travelled = max(step_length(self, point, journey), step_length(self, solver.point, journey))
    for j in range(n):
        point[j] = solver.point[j]
    conclude(self, &solver, ending, travelled, out)
    return self.panel_error <= PANEL_TOLERANCE and self.trace_is_exact
