# A user's surface as the solver's objective, and the moves that need no derivatives.

from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.string cimport memcpy

from fastem._core.density cimport MOST_PARAMS
from fastem._core.differences cimport (
    Axis, Surface, Whole, change_at, choose_step, cross_derivative, keep_few_rows, measure,
    restore_rows, set_base, sweep, to_params,
)
from fastem._core.family cimport hessian_at
from fastem._core.memory cimport Buffer, reserve

cdef struct Terrain:
    Surface surface
    bint kinked[MOST_PARAMS]
    bint pinned[MOST_PARAMS]  # kinked, or pressed against an edge: Newton's steps leave it alone
    bint is_near    # whether the last jet was taken near a stationary point
    bint recording  # whether iterates count
    bint tracing
    Py_ssize_t iterates
    Buffer trace    # for each iterate, the parameters and the log-likelihood
    double last[MOST_PARAMS]  # iterate


cdef inline void write_jet(Terrain* self, double* point, double* jet) noexcept nogil:
    """Far from the top, the rows' scores stand in for the costly cross derivatives."""
    cdef Surface* surface = &self.surface
    cdef const Axis* axis
    cdef double curvatures[MOST_PARAMS]
    cdef double gain = 0.0, cross
    cdef int n = surface.n, j, k
    for j in range(n):
        axis = &surface.axes[j]
        self.pinned[j] = self.kinked[j] or axis.blocked * axis.gradient > 0.0
        curvatures[j] = max(fabs(axis.second), 1e-290, 0.3 * sqrt(
            axis.square_first * surface.total_weight) / axis.span)
        jet[1 + j] = 0.0 if self.pinned[j] else axis.gradient
        gain += jet[1 + j] * jet[1 + j] / curvatures[j] / surface.density.weight
    self.is_near = gain < 3e-3
    for j in range(n):
        jet[hessian_at(n, j, j)] = (
            surface.axes[j].second if self.is_near and not self.pinned[j] else -curvatures[j])
        for k in range(j):
            cross = 0.0
            if self.is_near and not (self.pinned[j] or self.pinned[k]):
                cross = cross_derivative(surface, point, j, k, gain < 1e-8)
            elif not (self.pinned[j] or self.pinned[k]):
                cross = -0.95 * surface.products[j * n + k] * sqrt(
                    curvatures[j] / surface.axes[j].square_first) * sqrt(
                    curvatures[k] / surface.axes[k].square_first)
            jet[hessian_at(n, j, k)] = cross if fabs(cross) < INFINITY else 0.0


cdef inline bint evaluate(
    void* context, const double* point, double least, double* jet,
) noexcept nogil:
    cdef Terrain* self = <Terrain*>context
    cdef Surface* surface = &self.surface
    cdef double centre[MOST_PARAMS]
    cdef bint with_partials = (
        self.is_near and surface.density.functions.has_partials and not surface.is_rotated)
    memcpy(centre, point, surface.n * sizeof(double))
    jet[0] = set_base(surface, centre)
    if jet[0] >= least and jet[0] > -INFINITY and measure(surface, centre, with_partials):
        write_jet(self, centre, jet)
    else:
        jet[0] = NAN
    return not surface.density.pulse.stopped and surface.disputed < 0


cdef inline double length(void* context, const double* _point, const double* step) noexcept nogil:
    cdef const Surface* surface = &(<Terrain*>context).surface
    cdef double longest = 0.0, own
    cdef int j
    for j in range(surface.n):
        own = fabs(step[j]) / surface.axes[j].span
        longest = longest if own <= longest else own
    return longest


cdef inline double room_for(
    const Surface* self, const double* point, int j, double step,
) noexcept nogil:
    """How far a coordinate may go: short of a bound, and of a zero that may end its domain."""
    cdef double room
    if self.is_rotated:
        return INFINITY
    room = 0.99 * (self.high[j] - point[j] if step > 0.0 else point[j] - self.low[j])
    if point[j] * step < 0.0 and fabs(point[j]) > 0.3 * self.axes[j].notable:
        room = min(room, 0.9 * fabs(point[j]))
    return room


cdef inline double reach(void* context, const double* point, const double* step) noexcept nogil:
    cdef const Surface* surface = &(<Terrain*>context).surface
    cdef double boldest = 0.5 * length(context, point, step)
    cdef int j
    for j in range(surface.n):
        if not (<Terrain*>context).pinned[j]:  # at a bound, any step at all would seem bold
            boldest = max(boldest, 2.0 * fabs(step[j]) / room_for(surface, point, j, step[j]))
    return boldest


cdef inline bint record(void* context, const double* point, double value) noexcept nogil:
    """Count an iterate, unless it repeats the last. False if memory has run out."""
    cdef Terrain* self = <Terrain*>context
    cdef double params[MOST_PARAMS]
    cdef double* entry
    cdef bint moved = self.iterates == 0
    cdef int n = self.surface.n, j
    if not self.recording:
        return True
    to_params(&self.surface, point, params)
    for j in range(n):
        moved |= params[j] != self.last[j]
        self.last[j] = params[j]
    if moved and self.tracing:
        entry = <double*>reserve(&self.trace, (self.iterates + 1) * (n + 1) * sizeof(double))
        if entry == NULL:
            return False
        memcpy(entry + self.iterates * (n + 1), params, n * sizeof(double))
        entry[self.iterates * (n + 1) + n] = value
    self.iterates += moved
    return True


cdef inline bint sweep_wider(Surface* self, double* point, double factor) noexcept nogil:
    """Sweep at the base with steps longer than the last. False if they leave the surface."""
    cdef int j
    for j in range(self.n):
        self.axes[j].step = factor * fabs(self.axes[j].near)
    return sweep(self, point, False) < 0


cdef inline double noise_on_side(
    Surface* self, double* point, const Axis* kept, double weight, int side,
) noexcept nogil:
    """Second differences, over steps so short that they show nothing but rounding."""
    cdef double share = 1e-12, noise = 0.0
    cdef bint moved = False
    cdef int j
    # Rounding can vanish at one step by chance, and a density of low precision may notice none.
    while share < 5e-11 or (not moved and share < 1e-5):
        for j in range(self.n):
            self.axes[j].step = share * max(kept[j].notable, fabs(point[j]))
            self.axes[j].blocked = kept[j].blocked or side
        if sweep(self, point, False) >= 0:
            break
        for j in range(self.n):
            moved |= self.axes[j].square_first > 0.0
            noise = max(noise, self.axes[j].step ** 2 * (
                self.axes[j].size_second / self.total_weight - 10.0 * kept[j].size_second / weight))
        share *= 6.18
    return noise


cdef inline bint has_new_noise(Surface* self, double* point) noexcept nogil:
    """Measure the terms' rounding on a few rows. A kink can spoil only one side."""
    cdef Axis kept[MOST_PARAMS]
    cdef Whole whole = keep_few_rows(self, 8)
    cdef double known = max(self.noise, 1e-13), noise = 0.0
    cdef int j
    memcpy(kept, self.axes, self.n * sizeof(Axis))
    if set_base(self, point) > -INFINITY:
        noise = noise_on_side(self, point, kept, whole.total_weight, 1)
    if noise > 1e-13:
        noise = min(noise, noise_on_side(self, point, kept, whole.total_weight, -1))
    memcpy(self.axes, kept, self.n * sizeof(Axis))
    restore_rows(self, &whole)
    if (0.03 if noise > 1e-13 else 0.99) * known < max(noise, 1e-13) < 10.0 * known:
        return False
    self.noise = noise
    for j in range(self.n):
        self.axes[j].step = choose_step(self, j, point[j])
    return True


cdef inline bint find_kinks(Terrain* self, double* point) noexcept nogil:
    """Mark the axes whose curvature depends on the step. Return whether any mark changed."""
    cdef Surface* surface = &self.surface
    cdef Axis narrow[MOST_PARAMS]
    cdef const Axis* axis
    cdef bint suspect = False, changed = False, kinked
    cdef int j
    for j in range(surface.n):
        # On a smooth surface the rows' curvatures are alike, and match their squared scores.
        axis = &surface.axes[j]
        narrow[j] = axis[0]
        suspect |= self.kinked[j] or not (
            0.03 * axis.square_first < axis.size_second < 30.0 * axis.square_first
            and axis.square_second * surface.total_weight < 100.0 * axis.size_second ** 2)
    if not suspect or set_base(surface, point) == -INFINITY:
        return False
    suspect = sweep_wider(surface, point, 30.0)
    for j in range(surface.n):
        axis = &surface.axes[j]
        kinked = suspect and not (0.25 < axis.square_second / narrow[j].square_second < 4.0
                                  and axis.size_second > 1e-4 * axis.square_first)
        changed |= kinked != self.kinked[j]
        self.kinked[j] = kinked
        surface.axes[j] = narrow[j]
    return changed


cdef inline double change_along(
    Surface* self, const double* point, const double* direction, double distance,
) noexcept nogil:
    cdef double trial[MOST_PARAMS]
    cdef int j
    for j in range(self.n):
        trial[j] = point[j] + distance * direction[j]
        if fabs(trial[j] - point[j]) > room_for(self, point, j, trial[j] - point[j]) / 0.99:
            return -INFINITY
    return change_at(self, trial)


cdef inline double search_line(
    Surface* self, double* point, const double* direction,
) noexcept nogil:
    """Move to the top of a line, by golden sections; the direction is in spans. Return the gain."""
    cdef double low = -0.01, middle = 0.0, high = 0.01, best = 0.0, trial, value
    cdef int side, j
    if set_base(self, point) == -INFINITY:
        return 0.0
    for side in range(2):  # widen the bracket while an end is the higher
        for _ in range(40):
            trial = high if side else low
            value = change_along(self, point, direction, trial)
            if not value > best:
                break
            low, high = (middle, 3.0 * trial) if side else (3.0 * trial, middle)
            middle, best = trial, value
    while high - low > 1e-12 * (1.0 + fabs(middle)):
        trial = middle + 0.382 * (high - middle if high - middle > middle - low else low - middle)
        value = change_along(self, point, direction, trial)
        if value > best:
            low, high = (middle, high) if trial > middle else (low, middle)
            middle, best = trial, value
        else:
            low, high = (low, trial) if trial > middle else (trial, high)
    for j in range(self.n):
        point[j] += middle * direction[j]
    return best


cdef inline bint is_made_by_rounding(Surface* self, double* point, int j) noexcept nogil:
    """Whether a peak far out on an axis stands no higher above the way there than its noise."""
    cdef double changes[8]
    cdef double centre = point[j], drop, noise = 0.0
    cdef int i
    if set_base(self, point) == -INFINITY:
        return False
    point[j] = 0.25 * centre
    drop = -change_at(self, point)
    for i in range(8 if drop < self.total_weight else 0):
        point[j] = centre * (1.0 - 1e-3 * i)
        changes[i] = change_at(self, point)
        if i >= 3:  # third differences, in which a smooth surface hardly shows
            noise = max(noise, fabs(
                changes[i] - changes[i - 3] - 3.0 * (changes[i - 1] - changes[i - 2])))
    point[j] = centre
    return noise > 1e-10 * self.total_weight and drop < 5.0 * noise < INFINITY
