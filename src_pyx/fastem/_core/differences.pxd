# The log-likelihood of a user's density as a surface, and its derivatives by differences.
#
# Differences are taken row by row, so that they do not drown in the rounding of a large sum,
# and so that the rows' scores can tell each coordinate's natural scale, its span.

from libc.math cimport INFINITY, NAN, fabs, sqrt

from fastem._core.density cimport (
    MOST_PARAMS, RUN, Cursor, Density, advance, call, row_terms,
)
from fastem._core.linear cimport dot
from fastem._core.rows cimport EXACT, LISTS
from fastem._core.stripes cimport weighted_sum

cdef struct Axis:  # what is known along one coordinate
    double span       # over which the rows' terms change character
    double notable    # the span, or less if a shorter move changes the terms by 1
    double step       # of the differences
    double near       # the two offsets of the differences: step and -step,
    double far        # or one and two steps away from a side that is blocked
    int blocked       # 1 or -1 if the surface does not exist a step to that side
    # Sums over the rows:
    double near_change
    double far_change
    double gradient
    double second
    double square_first   # the last three with the weights' sizes
    double size_second
    double square_second

cdef struct Surface:
    Density density
    int n
    const double* low  # open bounds on the parameters
    const double* high
    const double* given_steps  # NaN where the step is automatic
    # If `is_rotated`, the parameters are origin + rotation @ point; otherwise the point itself.
    int is_rotated  # how many times
    double origin[MOST_PARAMS]
    double rotation[MOST_PARAMS * MOST_PARAMS]
    double* base    # each row's term at the point where `set_base` was last called
    double* scores  # room for (n + 2) * RUN values
    double size     # the mean size of those terms
    double noise    # their mean rounding error, once it has been measured
    double total_weight  # of rows and windows alike
    Axis axes[MOST_PARAMS]
    double products[MOST_PARAMS * MOST_PARAMS]  # of the rows' scores; the lower triangle
    int disputed  # a parameter whose partial derivative disagrees with the density, or -1


cdef inline bint to_params(const Surface* self, const double* point, double* params) noexcept nogil:
    """Return whether they are inside the bounds."""
    cdef bint inside = True
    cdef int j
    for j in range(self.n):
        params[j] = point[j]
        if self.is_rotated:
            params[j] = self.origin[j] + dot(self.n, self.rotation + j * self.n, point)
        inside &= self.low[j] < params[j] < self.high[j]
    return inside


cdef inline double set_base(Surface* self, const double* point) noexcept nogil:
    """Return the log-likelihood, or -inf where it does not exist."""
    cdef double params[MOST_PARAMS]
    cdef Cursor cursor = Cursor(0, 0, 0, 0, NULL)
    cdef double* terms
    cdef double total = 0.0, size = 0.0, weight = 0.0
    cdef int i
    if not to_params(self, point, params):
        return -INFINITY
    while advance(&self.density, &cursor):
        terms = self.base + cursor.offset
        row_terms(&self.density, params, cursor.which, cursor.start, cursor.count, terms)
        total += weighted_sum(cursor.count, cursor.weights, terms)
        for i in range(cursor.count):
            size += fabs(cursor.weights[i] * terms[i])
            weight += fabs(cursor.weights[i])
    self.size, self.total_weight = size / weight, weight
    return total if fabs(total) < INFINITY else -INFINITY


cdef inline double run_changes(
    Surface* self, const double* point, const Cursor* cursor, double* out,
) noexcept nogil:
    """Each term of one run at `point`, less its base; returns their sum, or NaN."""
    cdef double params[MOST_PARAMS]
    cdef const double* base = self.base + cursor.offset
    cdef int i
    if not to_params(self, point, params):
        return NAN
    row_terms(&self.density, params, cursor.which, cursor.start, cursor.count, out)
    for i in range(cursor.count):
        out[i] -= base[i]
    return weighted_sum(cursor.count, cursor.weights, out)


cdef inline double change_at(Surface* self, const double* point) noexcept nogil:
    """The log-likelihood less that at the base, or -inf where it does not exist."""
    cdef Cursor cursor = Cursor(0, 0, 0, 0, NULL)
    cdef double total = 0.0
    while advance(&self.density, &cursor):
        total += run_changes(self, point, &cursor, self.scores)
    return total if fabs(total) < INFINITY else -INFINITY


cdef inline void use_partial(
    Surface* self, double* point, int j, const Cursor* cursor, double* scores, const double* kinks,
) noexcept nogil:
    """Replace one run's numeric scores by the user's, unless they disagree."""
    cdef double* given = self.scores + (self.n + 1) * RUN
    cdef double gap = 0.0, size = 0.0
    cdef int i
    call(&self.density, self.density.functions.partials[j], point,
         self.density.lists[<int>EXACT].ends + cursor.start, cursor.count, given)
    for i in range(cursor.count):
        gap += fabs(given[i] - scores[i])
        size += (1e-3 * fabs(scores[i]) + fabs(kinks[i])
                 + 1e-13 * (1.0 + fabs(self.base[cursor.offset + i])) / self.axes[j].step)
        scores[i] = given[i]
    if not gap <= size and self.disputed < 0:
        self.disputed = j


cdef inline int sweep(Surface* self, double* point, bint with_partials) noexcept nogil:
    """Take differences along every axis at the base. Return an axis that is blocked, or -1."""
    cdef Cursor cursor = Cursor(0, 0, 0, 0, NULL)
    cdef double* bends = self.scores + self.n * RUN
    cdef double* scores
    cdef Axis* axis
    cdef Axis sums
    cdef double centre, near, far, weight, second, by_near, by_far, by_width
    cdef int n = self.n, j, k, i
    self.disputed = -1
    for j in range(n):
        axis = &self.axes[j]
        axis.near = -axis.step if axis.blocked > 0 else axis.step
        axis.far = 2.0 * axis.near if axis.blocked else -axis.near
        axis.near, axis.far = (point[j] + axis.near) - point[j], (point[j] + axis.far) - point[j]
        axis.near_change = axis.far_change = axis.gradient = axis.second = 0.0
        axis.square_first = axis.size_second = axis.square_second = 0.0
        for k in range(j + 1):
            self.products[j * n + k] = 0.0
    while advance(&self.density, &cursor):
        for j in range(n):
            sums, scores, centre = self.axes[j], self.scores + j * RUN, point[j]
            point[j] = centre + sums.near
            near = run_changes(self, point, &cursor, scores)
            point[j] = centre + sums.far
            far = run_changes(self, point, &cursor, bends)
            point[j] = centre
            if not fabs(near) + fabs(far) < INFINITY:
                self.axes[j].near_change, self.axes[j].far_change = near, far
                return j
            sums.near_change += near
            sums.far_change += far
            by_near, by_far = 1.0 / sums.near, 1.0 / sums.far
            by_width = 2.0 / (sums.near - sums.far)
            for i in range(cursor.count):
                second = (scores[i] * by_near - bends[i] * by_far) * by_width
                bends[i] = 0.5 * second * sums.near  # at a kink, half the jump in the slope
                scores[i] = scores[i] * by_near - bends[i]
                weight = cursor.weights[i]
                sums.second += weight * second
                sums.square_first += fabs(weight) * scores[i] * scores[i]
                sums.size_second += fabs(weight * second)
                sums.square_second += fabs(weight) * second * second
            if with_partials and cursor.which == EXACT:
                use_partial(self, point, j, &cursor, scores, bends)
            sums.gradient += weighted_sum(cursor.count, cursor.weights, scores)
            self.axes[j] = sums
            for k in range(j + 1):
                weight = 0.0
                for i in range(cursor.count):
                    weight += cursor.weights[i] * (scores[i] * self.scores[k * RUN + i]
                                                   + (bends[i] * bends[i] if k == j else 0.0))
                self.products[j * n + k] += weight
    return -1


cdef inline double choose_step(Surface* self, int j, double position) noexcept nogil:
    """Revise the axis's span from its last differences, and return the step that suits it."""
    cdef Axis* axis = &self.axes[j]
    cdef double curvature = axis.size_second / self.total_weight
    cdef double first = sqrt(axis.square_first / self.total_weight)
    cdef double slope = max(first, sqrt(curvature)), least
    # Accuracy: second differences of 1e-8, or well above the noise, balance the two errors.
    cdef double root = max(1e-4, min(300.0 * sqrt(self.noise), 0.03))
    if not 0.0 < slope < INFINITY:
        return axis.step * (1e-4 if slope else 1e4)
    # The distance over which the slopes change; but a kink would make that 0, and a line inf.
    first = max(first, 0.003 * slope)
    least = 0.05 * min(1.0 / first, max(fabs(position), 1e-3 / first))
    axis.span = min(max(slope / curvature, least), (1.0 + self.size) / slope)
    axis.notable = min(axis.span, 1.0 / slope)
    if self.is_rotated:  # the information has set the scale already
        axis.span = 1.0
        return max(2e-4, 0.1 * root)
    return max(1e-4 * axis.span, min(root / slope, 10.0 * root * axis.span))


cdef inline bint measure(Surface* self, double* point, bint with_partials) noexcept nogil:
    """Sweep at the base until the steps suit the surface. False if no steps do."""
    cdef Axis* axis
    cdef double step
    cdef bint suits
    cdef int revisions = 0, j
    for j in range(self.n):
        self.axes[j].blocked = 0
    for _ in range(40 + 2 * self.n):
        for j in range(self.n):
            if self.given_steps[j] > 0.0 and not self.is_rotated:
                self.axes[j].step = self.given_steps[j]
            self.axes[j].step = max(self.axes[j].step, 1e-15 * fabs(point[j]), 1e-150)
        j = sweep(self, point, with_partials)
        if self.density.pulse.stopped:
            return False
        if j >= 0:  # go to the open side, and if that fails too, shorten the step
            axis = &self.axes[j]
            axis.step *= 0.01 if axis.blocked else 1.0
            axis.blocked = 0 if axis.blocked else -1 if fabs(axis.near_change) < INFINITY else 1
            continue
        suits = True
        for j in range(self.n):
            axis = &self.axes[j]
            step = max(choose_step(self, j, point[j]), 1e-15 * fabs(point[j]))
            if self.given_steps[j] > 0.0 and not self.is_rotated:
                continue
            if not 0.03 < step / axis.step < 30.0 and revisions < 4:
                suits = axis.blocked = False
            if axis.square_first > 0.0 or revisions < 4:
                axis.step = step
            else:  # the parameter has no effect here
                axis.step = 1e-4 * axis.span
        if suits:
            return True
        revisions += 1
    return False


cdef struct Whole:  # what `keep_few_rows` has put aside
    Py_ssize_t counts[LISTS]
    double size
    double total_weight


cdef inline Whole keep_few_rows(Surface* self, Py_ssize_t most) noexcept nogil:
    cdef Whole whole
    cdef int which
    whole.size, whole.total_weight = self.size, self.total_weight
    for which in range(LISTS):
        whole.counts[which] = self.density.lists[which].count
        self.density.lists[which].count = min(whole.counts[which], most)
    return whole


cdef inline void restore_rows(Surface* self, const Whole* whole) noexcept nogil:
    """The base must then be set again."""
    cdef int which
    self.size, self.total_weight = whole.size, whole.total_weight
    for which in range(LISTS):
        self.density.lists[which].count = whole.counts[which]


cdef inline void check_partials(Surface* self, double* point) noexcept nogil:
    """Set `disputed` from the first few rows."""
    cdef Whole whole = keep_few_rows(self, 100)
    if set_base(self, point) > -INFINITY:
        measure(self, point, True)
    restore_rows(self, &whole)


cdef inline double cross_derivative(
    Surface* self, double* point, int j, int k, bint central,
) noexcept nogil:
    """After `measure`. From one corner it is good to four digits; from two, to eight."""
    cdef const Axis* first = &self.axes[j]
    cdef const Axis* second = &self.axes[k]
    cdef double centre_j = point[j], centre_k = point[k], result
    point[j], point[k] = centre_j + first.near, centre_k + second.near
    result = (change_at(self, point) - first.near_change - second.near_change) / (
        first.near * second.near)
    if central:
        point[j], point[k] = centre_j + first.far, centre_k + second.far
        result = 0.5 * (result + (change_at(self, point) - first.far_change - second.far_change) / (
            first.far * second.far))
    point[j], point[k] = centre_j, centre_k
    return result
