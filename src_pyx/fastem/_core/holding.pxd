# Profile limits for a user's density: one parameter is held, and the search refits the others.

from libc.math cimport INFINITY, NAN, asinh, exp, fabs, log1p, sinh, sqrt

from fastem._core.density cimport MOST_PARAMS
from fastem._core.differences cimport Surface, set_base
from fastem._core.line cimport Edge, Line, Reading, Secant, by_secant, find_edge
from fastem._core.search cimport EDGE, OUT_OF_STEPS, Finding, Summit, begin_at, search
from fastem._core.terrain cimport Terrain

cdef struct Foothold:  # a maximum over the other parameters
    double held
    double others[MOST_PARAMS]
    double slopes[MOST_PARAMS]  # of the others, in the held one

cdef struct Hold:
    Terrain* terrain
    Summit* summit
    Py_ssize_t max_iter
    double low[MOST_PARAMS]  # of the other parameters
    double high[MOST_PARAMS]
    double steps[MOST_PARAMS]
    double errors[MOST_PARAMS]
    Foothold first
    Foothold last  # that was above the level
    bint is_lost   # whether the last value may be far below the profile
    # The parameter leaves the estimate as t grows from 0: ever faster, or towards a bound.
    double scale  # signed
    double bound
    double level
    Secant secant
    bint levels_off


cdef inline double value_at(const Hold* self, double t) noexcept nogil:
    if fabs(self.bound) < INFINITY:
        return self.bound + (self.first.held - self.bound) * exp(-t)
    return self.first.held + self.scale * sinh(t)


cdef inline bint find_start(Hold* self, const Foothold* near, double held) noexcept nogil:
    """If the support moves with the parameters, the others must make way for the held one."""
    cdef Surface* surface = &self.terrain.surface
    cdef double* point = self.summit.point
    cdef int n = surface.n, attempt, j
    surface.density.held_value = held
    for attempt in range(2 + 8 * n if n else 1):
        for j in range(n):
            point[j] = near.others[j] + (held - near.held) * near.slopes[j] * (attempt == 0)
        if attempt >= 2:
            j = attempt // 2 % n
            point[j] += (self.errors[j] * (1.0 if attempt % 2 else -1.0)
                         * 0.1 * 5.0 ** ((attempt - 2) // (2 * n)))
        begin_at(self.terrain, point)
        self.summit.value = set_base(surface, point)
        if self.summit.value > -INFINITY:
            return True
    return False


cdef inline double refit(Hold* self, const Foothold* near, double held) noexcept nogil:
    """The profile log-likelihood, or -inf if no start is possible."""
    cdef Finding finding = EDGE
    cdef const double* point = self.summit.point
    cdef int n = self.terrain.surface.n, j
    if not find_start(self, near, held):
        return -INFINITY
    if n:
        finding = search(self.terrain, self.summit, 1e-6, self.max_iter)
    self.is_lost = finding == OUT_OF_STEPS
    if self.summit.value >= self.level and finding <= EDGE:
        for j in range(n):
            if self.low[j] < point[j] < self.high[j]:
                if fabs(held - near.held) > 1e-3 * fabs(self.scale):
                    self.last.slopes[j] = (point[j] - near.others[j]) / (held - near.held)
                self.last.others[j] = point[j]
        self.last.held = held
    return self.summit.value


cdef inline Reading probe_held(void* context, double t) noexcept nogil:
    cdef Hold* self = <Hold*>context
    cdef double value, before = self.secant.top - 0.5 * self.secant.depth ** 2
    if self.levels_off or self.terrain.surface.density.pulse.stopped:
        return Reading(NAN, NAN, NAN)
    value = refit(self, &self.last, value_at(self, t))
    # Far out, a density's own rounding would give a false limit.
    self.levels_off = t > max(6.0, self.secant.x + 1.0) and (
        fabs(value - before) < 1e-3 * (value - self.level))
    return by_secant(&self.secant, t, value)


cdef inline double held_limit(Hold* self, double top, double drop) noexcept nogil:
    """NaN if the search for the other parameters did not settle."""
    cdef bint is_bounded = fabs(self.bound) < INFINITY
    cdef Line line = Line(
        probe_held, self, 1e-6 * min(drop, 1.0), 1.5, 1.0, 30.0 if is_bounded else 100.0)
    cdef double inside = 0.0, stride = asinh(sqrt(2.0 * drop)), limit, beyond
    cdef Edge edge
    self.last, self.level = self.first, top - drop
    self.levels_off = self.is_lost = False
    if self.first.held == self.bound:
        return self.bound
    if is_bounded:
        stride = log1p(sqrt(2.0 * drop) * fabs(self.scale / (self.first.held - self.bound)))
    stride = min(stride, 1.5)
    self.secant = Secant(top, 0.0, 0.0)
    for _ in range(30):
        edge = find_edge(line, 1.0, self.level, inside, inside + stride)
        if edge.is_open:
            return self.bound
        # A poor start can pass for a fall. Look just beyond, from the nearest and the first.
        limit, inside = value_at(self, edge.x), edge.x + 1e-3 * stride
        beyond = value_at(self, inside)
        if not (refit(self, &self.last, beyond) >= self.level
                or (not self.is_lost and refit(self, &self.first, beyond) >= self.level)):
            if edge.value > self.level + 1e-3 and fabs(limit) < 1e-12 * fabs(self.first.held):
                return 0.0  # where the domain ends, though no bound says so
            return NAN if self.is_lost else limit
    return NAN


cdef inline void hold_each(
    Terrain* terrain, Summit* summit, Py_ssize_t max_iter, const double* start, const double* fit,
    double drop, const bint* wants, double* out,
) noexcept nogil:
    """`fit` holds the estimates, their errors and the log-likelihood. Write pairs of limits."""
    cdef Surface* surface = &terrain.surface
    cdef const double* low = surface.low
    cdef const double* high = surface.high
    cdef const double* steps = surface.given_steps
    cdef double errors[MOST_PARAMS]
    cdef Hold self
    cdef int n = surface.n, j, k, side
    self.terrain, self.summit, self.max_iter = terrain, summit, max_iter
    surface.low, surface.high, surface.given_steps = self.low, self.high, self.steps
    surface.n, terrain.recording = n - 1, False
    for j in range(n):
        errors[j] = fit[n + j] if fit[n + j] > 0.0 else 0.01 * (fabs(start[j]) or 1.0)
    for j in range(n):
        for k in range(n - 1):
            self.low[k], self.high[k] = low[k + (k >= j)], high[k + (k >= j)]
            self.steps[k], self.errors[k] = steps[k + (k >= j)], errors[k + (k >= j)]
            self.first.others[k], self.first.slopes[k] = start[k + (k >= j)], 0.0
        surface.density.held, self.first.held = j, fit[j]
        for side in range(2):
            self.scale = errors[j] if side else -errors[j]
            self.bound = high[j] if side else low[j]
            if wants[side]:
                out[2 * j + side] = held_limit(&self, fit[2 * n], drop)
    surface.low, surface.high, surface.given_steps = low, high, steps
    surface.n, surface.density.held = n, -1
