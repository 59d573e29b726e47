# EM for any model: the iteration, its acceleration and its stopping rule.
#
# Acceleration is SQUAREM (Varadhan and Roland 2008), in the logs of parameters that have
# always been positive. The same step length, 1 / (1 - rate), turns a step into an estimate
# of the distance to the fixed point.

from libc.math cimport INFINITY, NAN, exp, fabs, log, sqrt
from libc.string cimport memcpy

cdef enum:
    REMEMBERED = 20  # step lengths; after an extrapolation the slowest mode may be hidden
    PATIENCE = 3     # plain steps in which an extrapolation must pay off
    VECTORS = 7      # of scratch space that `iterate` needs

cdef enum Outcome:  # fastem/_em.py has words for each
    SETTLED
    EXHAUSTED
    WENT_DOWNHILL
    BROKE_DOWN

cdef enum Landing:
    LANDED
    TOO_LOW
    FAILED
    BROKEN_OFF  # by an exception

cdef struct Iteration:
    Py_ssize_t n
    void* context
    # One E and M step. Writes the log-likelihood at `point` if `value` is not NULL (NaN if it
    # is unknown), and returns whether there is a result. A `risky` point is an extrapolated one.
    int (*advance)(void* context, const double* point, double* image, double* value,
                   bint risky) except -1
    int (*observe)(void* context, const double* point, double value) except -1  # may be NULL
    bint absolute  # the parameters are of order 1, and none need be positive
    double noise   # in the log-likelihood, if a model knows it to exceed ordinary rounding

cdef struct Run:
    bint accelerate
    double tol
    Py_ssize_t max_iter
    # The results:
    Py_ssize_t n_iter
    double value

cdef struct Gauge:
    double* peak  # each parameter's greatest size so far; negative unless it was always positive
    double lengths[REMEMBERED]
    int turn
    double smallest  # of the steps
    int idle         # steps since then


cdef inline bint take_step(
    const Iteration* model, Run* run, const double* point, double* image, double* value, bint risky,
) except -1:
    cdef Py_ssize_t j
    run.n_iter += 1
    if not model.advance(model.context, point, image, value, risky):
        return False
    for j in range(model.n):
        if not fabs(image[j]) < INFINITY:
            return False
    return True


cdef inline double size_of(
    const Iteration* model, const Gauge* gauge, Py_ssize_t j, double x, double change,
) noexcept:
    """The unit of a parameter's error: itself, unless it is on its way to 0."""
    if model.absolute:
        return 1.0
    if gauge.peak[j] > 0.0 and change > 0.0:
        return x
    return max(fabs(x), 1e-4 * fabs(gauge.peak[j]), 1e-300)


cdef inline double judge(
    const Iteration* model, Gauge* gauge, const double* old, const double* now, const double* new,
    double* length,
) noexcept:
    """From three plain iterates: SQUAREM's step length, and the distance of `now` from the end."""
    cdef double largest = 0.0, first = 0.0, second = 0.0, step = 0.0, gain = 1.0
    cdef double size, change, bend
    cdef Py_ssize_t j
    for j in range(model.n):
        size = max(fabs(gauge.peak[j]), fabs(now[j]), fabs(new[j]))
        gauge.peak[j] = size if gauge.peak[j] > 0.0 and now[j] > 0.0 and new[j] > 0.0 else -size
        largest = max(largest, fabs(now[j]))
    for j in range(model.n):
        change = new[j] - now[j]
        if gauge.peak[j] <= 0.0 and max(fabs(now[j]), fabs(new[j])) < 1e-14 * largest:
            continue  # 0, but for rounding
        size = size_of(model, gauge, j, now[j], change)
        bend = (change - (now[j] - old[j])) / size
        first += ((now[j] - old[j]) / size) ** 2
        second += bend * bend
        step = max(step, fabs(change) / size)
    length[0] = sqrt(first / second) if second > 0.0 else 1e8
    if second > 1e-28 or step > 1e-9:  # otherwise the bend is rounding
        gauge.lengths[gauge.turn % REMEMBERED] = length[0]
        gauge.turn += 1
    for j in range(REMEMBERED):
        gain = max(gain, gauge.lengths[j])
    gauge.idle = 0 if step < gauge.smallest else gauge.idle + 1
    gauge.smallest = min(gauge.smallest, step)
    if step < 1e-15 or (gauge.idle > 50 and step * gain < 1e-7):  # as near as rounding allows
        return 0.0
    return step * gain if gauge.turn else INFINITY


cdef inline void extrapolate(
    const Iteration* model, const Gauge* gauge, const double* old, const double* now,
    const double* new, double length, bint in_logs, double* out,
) noexcept:
    cdef double first, second
    cdef Py_ssize_t j
    for j in range(model.n):
        if in_logs and gauge.peak[j] > 0.0:
            first, second = log(now[j] / old[j]), log(new[j] / now[j])
            out[j] = old[j] * exp(
                min(max(length * (2.0 * first + length * (second - first)), -5.0), 5.0))
        else:
            first, second = now[j] - old[j], new[j] - now[j]
            out[j] = old[j] + length * (2.0 * first + length * (second - first))


cdef inline bint is_lower(const Iteration* model, double value, double than, double share) noexcept:
    """By more than that share of its size. Unknown values, which are NaN, are all alike."""
    return value < than - share * (fabs(than) + 1.0) - model.noise or (
        value != value and than == than)


cdef inline Landing land(
    const Iteration* model, Run* run, double* leap, double* landing, double* beyond, double* value,
) except BROKEN_OFF:
    """Take plain steps from an extrapolated point, until they are no lower than the last iterate.

    A leap along the slowest mode stirs up the fast ones, which a few steps calm again.
    """
    if not take_step(model, run, leap, landing, NULL, True):
        return FAILED
    for _ in range(PATIENCE):
        if run.n_iter >= run.max_iter:
            break
        if not take_step(model, run, landing, beyond, value, True):
            return FAILED
        if not is_lower(model, value[0], run.value, 1e-13):
            return LANDED
        memcpy(landing, beyond, model.n * sizeof(double))
    return TOO_LOW


cdef inline int iterate(const Iteration* model, Run* run, double* point, double* room) except -1:
    """Take `point` to the fixed point, and return an Outcome."""
    cdef Py_ssize_t n = model.n, j
    cdef double* old = room
    cdef double* now = room + n
    cdef double* new = room + 2 * n
    cdef double* leap = room + 3 * n
    cdef double* landing = room + 4 * n
    cdef double* beyond = room + 5 * n
    cdef double old_value = NAN, landing_value = NAN, longest = 16.0, length
    cdef bint in_logs = not model.absolute
    cdef Landing result
    cdef Gauge gauge
    gauge.peak, gauge.turn, gauge.smallest, gauge.idle = room + 6 * n, 0, INFINITY, 0
    for j in range(REMEMBERED):
        gauge.lengths[j] = 1.0
    for j in range(n):
        old[j], gauge.peak[j] = point[j], 1e-300 if point[j] > 0.0 else 0.0
    run.n_iter, run.value = 0, NAN
    if not take_step(model, run, old, now, &run.value, False):
        return BROKE_DOWN
    if model.observe != NULL:
        model.observe(model.context, old, run.value)
    while run.n_iter < run.max_iter:
        old_value = run.value
        memcpy(point, now, n * sizeof(double))
        if not take_step(model, run, now, new, &run.value, False):
            return BROKE_DOWN
        if model.observe != NULL:
            model.observe(model.context, now, run.value)
        if is_lower(model, run.value, old_value, 1e-11):
            return WENT_DOWNHILL
        if judge(model, &gauge, old, now, new, &length) <= run.tol:
            return SETTLED
        if run.accelerate and length > 1.0 and run.n_iter + 2 < run.max_iter:
            extrapolate(model, &gauge, old, now, new, min(length, longest), in_logs, leap)
            result = land(model, run, leap, landing, beyond, &landing_value)
            if result == FAILED:
                in_logs = not (in_logs or model.absolute)  # logs break a sum that must be 1
            elif result == LANDED:
                longest *= 4.0 if length > longest else 1.0
                old, now, landing, beyond = landing, beyond, old, now
                run.value = landing_value
                if model.observe != NULL:
                    model.observe(model.context, old, run.value)
                continue
            longest = max(0.5 * min(length, longest), 2.0)
        old, now, new = now, new, old
    return EXHAUSTED
