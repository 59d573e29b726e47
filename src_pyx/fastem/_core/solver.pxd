# Climbs to a maximum, by safeguarded Newton steps, plain EM or gradient ascent.
# It knows its objective only through function pointers, and takes any number of parameters.

from libc.math cimport INFINITY, fabs, sqrt

from fastem._core.family cimport hessian_at, jet_size
from fastem._core.linear cimport dot, factor, solve

cdef extern from *:
    # Accuracy: within this distance, steps that no longer shrink are rounding noise.
    const double NOISE_DISTANCE "1e-5"
    # Within this distance a Newton step is trusted: its gain may be lost in rounding.
    const double TRUSTED_DISTANCE "1e-4"
    const double VALUE_ROUNDING "1e-14"
    const double NOTHING "1e-150"  # of value or information, for each observation
    const double GREATEST_REACH "2.0"

cdef enum Ending:
    AT_MAXIMUM
    OUT_OF_ITERATIONS
    STALLED
    LEVELS_OFF  # the value has stopped changing, but the point has not
    ABANDONED  # `evaluate` or `observe` asked to stop

cdef struct Objective:
    int n_params
    int n_free
    const double* basis  # n_free directions in which the point may move; unused if all are free
    double weight        # the number of observations
    double level         # a gain that counts as none, if there may be a plateau; else 0
    int patience         # steps without any gain, after which the objective is level
    void* context
    # May leave the derivatives out of a jet whose value is below `least`. False stops the climb.
    bint (*evaluate)(void* context, const double* point, double least, double* jet) noexcept nogil
    # The largest relative change of a parameter that a step makes.
    double (*length)(void* context, const double* point, const double* step) noexcept nogil
    # How bold a step is: at 1, the terrain may have changed.
    double (*reach)(void* context, const double* point, const double* step) noexcept nogil
    # NULL where there is no EM.
    void (*em_step)(void* context, const double* point, const double* score,
                    double* next_point) noexcept nogil
    # Sees each iterate, the start first. May be NULL.
    bint (*observe)(void* context, const double* point, double value) noexcept nogil

cdef enum Method:  # as in fastem/_request.py
    NEWTON
    PLAIN_EM
    GRADIENT

cdef struct Settings:
    Method method
    double tol
    Py_ssize_t max_iter

cdef struct Stride:  # what Newton's steps have learnt about the terrain
    double radius
    double stretch
    double reach  # of the last step that was proposed

cdef struct Patience:
    double closest  # of the distances so far
    int idle        # steps since then

cdef struct Solver:
    const Objective* objective
    Py_ssize_t n_iter
    bint abandoned
    double* point
    double* jet
    double* trial
    double* trial_jet
    # Set by `aim`:
    double* step     # Newton's
    double* factors  # of the information in the free directions
    double* reduced  # scratch
    bint definite
    double length    # of the step
    double distance  # to the maximum, as estimated; inf where the objective is not concave


cdef inline void set_up(Solver* self, const Objective* objective, double* room) noexcept nogil:
    """For n parameters, `room` holds 4 n + 2 jet_size(n) + n**2 doubles."""
    cdef int n = objective.n_params
    self.objective = objective
    self.point = room
    self.trial = room + n
    self.step = room + 2 * n
    self.reduced = room + 3 * n
    self.jet = room + 4 * n
    self.trial_jet = self.jet + jet_size(n)
    self.factors = self.trial_jet + jet_size(n)


cdef inline void solve_free(const Solver* self, const double* vector, double* out) noexcept nogil:
    """Multiply by the inverse information, with no movement in the fixed directions."""
    cdef const Objective* objective = self.objective
    cdef int n = objective.n_params, i, j
    if objective.n_free == n:
        for j in range(n):
            out[j] = vector[j]
        if n == 2:  # speed: the usual size, unrolled
            solve(2, self.factors, out)
        else:
            solve(n, self.factors, out)
        return
    for i in range(objective.n_free):
        self.reduced[i] = dot(n, objective.basis + i * n, vector)
    solve(objective.n_free, self.factors, self.reduced)
    for j in range(n):
        out[j] = 0.0
        for i in range(objective.n_free):
            out[j] += self.reduced[i] * objective.basis[i * n + j]


cdef inline double information(const Solver* self, int first, int second) noexcept nogil:
    """Between two free directions."""
    cdef int n = self.objective.n_params, j, k
    cdef const double* basis = self.objective.basis
    cdef double total = 0.0
    if self.objective.n_free == n:
        return -self.jet[hessian_at(n, first, second)]
    for j in range(n):
        for k in range(n):
            total -= (basis[first * n + j] * basis[second * n + k]
                      * self.jet[hessian_at(n, max(j, k), min(j, k))])
    return total


cdef inline void find_step(Solver* self, double damping) noexcept nogil:
    """Newton's step; with damping, Marquardt's, which leans towards the gradient."""
    cdef int n_free = self.objective.n_free, i, j
    cdef double least = max(NOTHING * self.objective.weight, 1e-307)
    for i in range(n_free):
        for j in range(i + 1):
            self.factors[i * n_free + j] = information(self, i, j)
        self.factors[i * n_free + i] *= 1.0 + damping
    if n_free == 2:  # speed: the usual size, unrolled
        self.definite = factor(2, self.factors, least)
    else:
        self.definite = factor(n_free, self.factors, least)
    solve_free(self, self.jet + 1, self.step)


cdef inline void aim(Solver* self) noexcept nogil:
    """Find Newton's step from the current point, and from it the distance to the maximum."""
    cdef const Objective* objective = self.objective
    find_step(self, 0.0)
    self.length = objective.length(objective.context, self.point, self.step)
    self.distance = INFINITY
    if self.definite and self.length < INFINITY:
        # A sharp distribution also needs its position right in units of its own spread.
        self.distance = max(self.length, sqrt(
            fabs(dot(objective.n_params, self.jet + 1, self.step)) / objective.weight))


cdef inline bint try_point(Solver* self, double least) noexcept nogil:
    """Move to `self.trial` if all is finite there and the value is at least `least`."""
    cdef const Objective* objective = self.objective
    cdef double zero = 0.0
    cdef int r
    if self.abandoned or not objective.evaluate(
            objective.context, self.trial, least, self.trial_jet):
        self.abandoned = True
        return False
    for r in range(jet_size(objective.n_params)):
        zero += 0.0 * self.trial_jet[r]
    if not (zero == 0.0 and self.trial_jet[0] >= least):
        return False
    self.point, self.trial = self.trial, self.point
    self.jet, self.trial_jet = self.trial_jet, self.jet
    record(self)
    aim(self)
    return True


cdef inline void record(Solver* self) noexcept nogil:
    cdef const Objective* objective = self.objective
    self.n_iter += 1
    if objective.observe != NULL:
        self.abandoned = not objective.observe(objective.context, self.point, self.jet[0])


cdef inline bint try_given(Solver* self, const double* point, double least) noexcept nogil:
    cdef int j
    for j in range(self.objective.n_params):
        self.trial[j] = point[j]
    return try_point(self, least)


cdef inline bint try_em_step(Solver* self, double least) noexcept nogil:
    cdef const Objective* objective = self.objective
    if objective.em_step == NULL:
        return False
    objective.em_step(objective.context, self.point, self.jet + 1, self.trial)
    return try_point(self, least)


cdef inline bint try_step(Solver* self, Stride* stride) noexcept nogil:
    """Step no farther than the radius, and shorten the step until it is uphill."""
    cdef const Objective* objective = self.objective
    cdef double least = self.jet[0] - VALUE_ROUNDING * fabs(self.jet[0])
    cdef double reach = 0.0, share = 1.0, damping = 1e-10
    cdef int attempt, j
    if self.distance < TRUSTED_DISTANCE:
        least = -INFINITY
    else:
        # Down a steep wall, Newton's steps are all alike: take several at once.
        reach = objective.reach(objective.context, self.point, self.step)
        while not reach < 100.0 and damping < 1.0:  # one row may so dominate as to hide the rest
            find_step(self, damping)
            reach = objective.reach(objective.context, self.point, self.step)
            damping *= 100.0
        stride.stretch = 2.0 * stride.stretch if fabs(reach - stride.reach) < 0.2 * reach else 1.0
        stride.reach = reach
        share = stride.radius / reach if stride.stretch * reach > stride.radius else stride.stretch
    for attempt in range(30):
        for j in range(objective.n_params):
            self.trial[j] = self.point[j] + share * self.step[j]
        if try_point(self, least):
            if attempt > 0:
                stride[0] = Stride(min(2.0 * share * reach, GREATEST_REACH), 1.0, 0.0)
            else:
                stride.radius = min(2.0 * stride.radius, GREATEST_REACH)
            return True
        share *= 0.3
    return False


cdef inline bint has_settled(
    const Solver* self, Patience* patience, double tol, int limit, double progress,
) noexcept nogil:
    """Whether the maximum is within `tol`, or as near as rounding lets `limit` steps come.

    A step makes progress if it brings the distance below that share of the least so far.
    """
    patience.idle = 0 if self.distance < progress * patience.closest else patience.idle + 1
    patience.closest = min(patience.closest, self.distance)
    return self.distance <= tol or (patience.idle >= limit and self.distance <= NOISE_DISTANCE)


cdef inline bint is_level(const Solver* self) noexcept nogil:
    """Whether some step that is not short would change the value by next to nothing."""
    cdef const Objective* objective = self.objective
    cdef int n = objective.n_params, j, k
    cdef double reach
    for j in range(n):
        for k in range(n):
            self.trial_jet[k] = j == k
        solve_free(self, self.trial_jet, self.trial)
        reach = objective.reach(objective.context, self.point, self.trial)
        if reach > 0.0 and not (self.trial[j] / reach) / reach > objective.level:
            return True
    return False


cdef inline Ending run_newton(Solver* self, Settings settings) noexcept nogil:
    cdef const Objective* objective = self.objective
    cdef Stride stride = Stride(GREATEST_REACH, 1.0, 0.0)
    cdef Patience patience = Patience(INFINITY, 0)
    cdef double highest = self.jet[0]
    cdef Py_ssize_t first = self.n_iter, last_gain = first
    cdef bint after_em = False
    cdef int n = objective.n_params, j
    # The information is that of the point before the last step, so that step must be small.
    while not has_settled(
            self, &patience, 0.1 * settings.tol, 1 if self.distance < 1e-8 else 8, 0.9):
        if self.n_iter >= settings.max_iter:
            return OUT_OF_ITERATIONS
        if self.distance < (TRUSTED_DISTANCE if patience.idle == 0 else NOISE_DISTANCE):
            last_gain = self.n_iter
        if self.jet[0] > highest + max(VALUE_ROUNDING * fabs(highest), NOTHING * objective.weight):
            highest, last_gain = self.jet[0], self.n_iter
        if self.n_iter - last_gain > objective.patience:
            return LEVELS_OFF
        if objective.level > 0.0:
            if (self.definite and dot(n, self.jet + 1, self.step) < objective.level
                    and is_level(self)):
                return LEVELS_OFF
            if self.n_iter - first > 450:  # crawling along a ridge
                return STALLED
        # Where the objective is not concave, EM takes every other step. Alone it could crawl.
        after_em = not self.definite and not after_em and try_em_step(self, self.jet[0])
        if not (after_em or try_step(self, &stride) or try_em_step(self, self.jet[0])):
            return STALLED
    if objective.level > 0.0 and is_level(self):
        return LEVELS_OFF
    if self.n_iter < settings.max_iter and objective.n_free:  # the last step is free
        self.jet[0] += 0.5 * dot(n, self.jet + 1, self.step)
        for j in range(n):
            self.point[j] += self.step[j]
        record(self)
    return AT_MAXIMUM


cdef inline bint try_gradient_step(Solver* self) noexcept nogil:
    """Along the gradient, each coordinate in units of its own curvature, with a line search."""
    cdef Stride stride = Stride(GREATEST_REACH, 1.0, 0.0)
    cdef int n = self.objective.n_params, j, k
    cdef double curvature = 0.0, slope
    find_step(self, 1e12)
    slope = dot(n, self.jet + 1, self.step)
    for j in range(n):
        for k in range(n):
            curvature -= self.step[j] * self.step[k] * self.jet[hessian_at(n, max(j, k), min(j, k))]
    for j in range(n):  # begin the search at the top of the parabola
        self.step[j] *= slope / curvature if curvature > 0.0 else 1e12
    return try_step(self, &stride)


cdef inline Ending run_slowly(Solver* self, Settings settings) noexcept nogil:
    """Plain EM, or gradient ascent."""
    cdef Patience patience = Patience(INFINITY, 0)
    while not has_settled(
            self, &patience, settings.tol, 50 if self.distance < 1e-8 else 5000, 1.0):
        if self.n_iter >= settings.max_iter:
            return OUT_OF_ITERATIONS
        if not (try_em_step(self, -INFINITY) if settings.method == PLAIN_EM
                else try_gradient_step(self)):
            return STALLED
    return LEVELS_OFF if self.objective.level > 0.0 and is_level(self) else AT_MAXIMUM


cdef inline Ending run(Solver* self, Settings settings) noexcept nogil:
    return run_newton(self, settings) if settings.method == NEWTON else run_slowly(self, settings)


cdef inline Ending resume_from(Solver* self, Settings settings, const double* point) noexcept nogil:
    """After `climb`, take one step to a better point and climb on."""
    cdef Ending ending = run(self, settings) if try_given(self, point, -INFINITY) else STALLED
    return ABANDONED if self.abandoned else ending


cdef inline Ending climb(
    Solver* self, Settings settings, const double* start, const double* refuge,
) noexcept nogil:
    """Climb from `start`. Far from the top, the first step is to `refuge` if that is higher."""
    cdef Ending ending = STALLED
    cdef bint started
    cdef int j
    self.n_iter = -1
    self.abandoned = False
    for j in range(self.objective.n_params):
        self.point[j] = start[j]
    self.jet[0] = -INFINITY
    started = try_given(self, start, -INFINITY)
    if not started and not self.abandoned:
        record(self)
    if refuge != NULL and not (started and self.distance < 1.0):
        started |= try_given(self, refuge, self.jet[0])
    if started:
        ending = run(self, settings)
    return ABANDONED if self.abandoned else ending
