# Profile limits for a user's density: one parameter is held, and the search refits the others.

from libc.math cimport INFINITY, NAN, asinh, exp, fabs, log1p, sinh, sqrt
from libc.string cimport memcpy

from fastem._core.density cimport MOST_PARAMS
from fastem._core.differences cimport Surface, set_base
from fastem._core.line cimport Edge, Line, Reading, Secant, by_secant, find_edge
from fastem._core.search cimport BAD_START, EDGE, OUT_OF_STEPS, Finding, Summit, begin_at, search
from fastem._core.terrain cimport Terrain

cdef struct Hold:
    Terrain* terrain
    Summit* summit
    Py_ssize_t max_iter
    double low[MOST_PARAMS]  # of the other parameters
    double high[MOST_PARAMS]
    double steps[MOST_PARAMS]
    double others[MOST_PARAMS]  # at the last maximum that was found
    double held                 # ... and the held parameter there
    Finding finding
    # The parameter leaves the estimate as t grows from 0: ever faster, or towards a bound.
    double estimate
    double scale  # signed
    double bound
    double level
    Secant secant
    bint levels_off


cdef inline double value_at(const Hold* self, double t) noexcept nogil:
    if fabs(self.bound) < INFINITY:
        return self.bound + (self.estimate - self.bound) * exp(-t)
    return self.estimate + self.scale * sinh(t)


cdef inline double refit(Hold* self, double held) noexcept nogil:
    cdef Surface* surface = &self.terrain.surface
    cdef double* point = self.summit.point
    cdef int j
    surface.density.held_value = held
    memcpy(point, self.others, surface.n * sizeof(double))
    begin_at(self.terrain, point)
    self.summit.value = set_base(surface, point)
    self.finding = BAD_START if self.summit.value == -INFINITY else EDGE
    if surface.n and self.finding != BAD_START:
        self.finding = search(self.terrain, self.summit, 1e-6, self.max_iter)
    if self.finding != BAD_START:
        self.held = held
    for j in range(surface.n if self.finding <= EDGE else 0):
        if self.low[j] < point[j] < self.high[j]:
            self.others[j] = point[j]
    return self.summit.value


cdef inline Reading probe_held(void* context, double t) noexcept nogil:
    cdef Hold* self = <Hold*>context
    cdef double target = value_at(self, t), share = 1.0, value = -INFINITY, before
    if self.levels_off or self.terrain.surface.density.pulse.stopped:
        return Reading(NAN, NAN, NAN)
    # If the support moves with the parameters, the others can only follow by degrees.
    for _ in range(24 if self.terrain.surface.n else 1):
        value = refit(self, target if share == 1.0 else self.held + share * (target - self.held))
        if self.finding == BAD_START:
            share *= 0.5
        elif share == 1.0:
            break
        else:
            value, share = -INFINITY, 1.0
    # Far out, a density's own rounding would give a false limit.
    before = self.secant.top - 0.5 * self.secant.depth ** 2
    self.levels_off = t > max(6.0, self.secant.x + 1.0) and (
        fabs(value - before) < 1e-3 * (value - self.level))
    return by_secant(&self.secant, t, value)


cdef inline double held_limit(
    Hold* self, const double* start, double top, double drop, double error,
) noexcept nogil:
    """NaN if the search for the other parameters did not settle."""
    cdef double first = asinh(sqrt(2.0 * drop))
    cdef Edge edge
    memcpy(self.others, start, self.terrain.surface.n * sizeof(double))
    self.held, self.level, self.levels_off = self.estimate, top - drop, False
    if self.estimate == self.bound:
        return self.bound
    # A parameter that has no value of the other sign is bounded by 0, declared or not.
    if self.estimate * self.scale < 0.0 and not self.estimate * self.bound >= 0.0 and (
            refit(self, -1e-3 * self.estimate) == -INFINITY):
        self.bound = 0.0
    memcpy(self.others, start, self.terrain.surface.n * sizeof(double))
    self.held = self.estimate
    if fabs(self.bound) < INFINITY:
        first = log1p(sqrt(2.0 * drop) * error / fabs(self.estimate - self.bound))
    self.secant = Secant(top, 0.0, 0.0)
    edge = find_edge(Line(probe_held, self, 1e-6 * min(drop, 1.0), 1.5, 1.0,
                          30.0 if fabs(self.bound) < INFINITY else 100.0),
                     1.0, self.level, 0.0, min(first, 1.5))
    if edge.is_open:
        return self.bound
    return NAN if self.finding == OUT_OF_STEPS else value_at(self, edge.x)


cdef inline void hold_each(
    Terrain* terrain, Summit* summit, Py_ssize_t max_iter, const double* start, const double* fit,
    double drop, const bint* wants, double* out,
) noexcept nogil:
    """`fit` holds the estimates, their errors and the log-likelihood. Write pairs of limits."""
    cdef Surface* surface = &terrain.surface
    cdef const double* low = surface.low
    cdef const double* high = surface.high
    cdef const double* steps = surface.given_steps
    cdef double others[MOST_PARAMS]
    cdef double error
    cdef Hold self
    cdef int n = surface.n, j, k, side
    self.terrain, self.summit, self.max_iter = terrain, summit, max_iter
    surface.low, surface.high, surface.given_steps = self.low, self.high, self.steps
    surface.n, terrain.recording = n - 1, False
    for j in range(n):
        for k in range(n - 1):
            self.low[k], self.high[k] = low[k + (k >= j)], high[k + (k >= j)]
            self.steps[k], others[k] = steps[k + (k >= j)], start[k + (k >= j)]
        surface.density.held, self.estimate = j, fit[j]
        error = fit[n + j] if fit[n + j] > 0.0 else 0.01 * (fabs(start[j]) or 1.0)
        for side in range(2):
            self.scale = error if side else -error
            self.bound = high[j] if side else low[j]
            if wants[side]:
                out[2 * j + side] = held_limit(&self, others, fit[2 * n], drop, error)
    surface.low, surface.high, surface.given_steps = low, high, steps
    surface.n, surface.density.held = n, -1
