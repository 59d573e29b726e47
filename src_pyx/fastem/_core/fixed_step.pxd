# The textbook gradient ascent: p <- p + step * gradient, until the changes sum to at most tol.

from libc.math cimport INFINITY, NAN, fabs, sqrt

from fastem._core.density cimport MOST_PARAMS, RUN, Cursor, advance, call, row_terms
from fastem._core.differences cimport Surface, set_base
from fastem._core.linear cimport dot
from fastem._core.rows cimport EXACT
from fastem._core.search cimport (
    DIVERGED, KINKED_PEAK, OUT_OF_STEPS, SMOOTH_PEAK, SQUARE, STALLED_FAR, STOPPED, Finding, Summit,
    begin_at, is_kinked, set_covariance,
)
from fastem._core.stripes cimport weighted_sum
from fastem._core.terrain cimport Terrain, evaluate, find_kinks, record

cdef extern from *:
    const double FORWARD_STEP "1e-4"
    const double FAR "0.02"  # from the maximum, in units of one observation's standard error


cdef inline void sum_gradient(Surface* surface, double* params, double* gradient) noexcept nogil:
    """From the partial derivatives where there are any, and else by forward differences."""
    cdef Cursor cursor = Cursor(0, 0, 0, 0, NULL)
    cdef double* base = surface.scores
    cdef double* terms = surface.scores + RUN
    cdef double centre, step
    cdef bint explicit
    cdef int j, i
    for j in range(surface.n):
        gradient[j] = 0.0
    while advance(&surface.density, &cursor):
        explicit = cursor.which == EXACT and surface.density.functions.has_partials
        if not explicit:
            row_terms(&surface.density, params, cursor.which, cursor.start, cursor.count, base)
        for j in range(surface.n):
            if explicit:
                call(&surface.density, surface.density.functions.partials[j], params,
                     surface.density.lists[<int>EXACT].ends + cursor.start, cursor.count, terms)
            else:
                step = surface.given_steps[j] if surface.given_steps[j] > 0.0 else FORWARD_STEP
                centre, params[j] = params[j], params[j] + step
                row_terms(&surface.density, params, cursor.which, cursor.start, cursor.count, terms)
                params[j] = centre
                for i in range(cursor.count):
                    terms[i] = (terms[i] - base[i]) / step
            gradient[j] += weighted_sum(cursor.count, cursor.weights, terms)


cdef inline Finding judge_the_end(Terrain* terrain, Summit* summit) noexcept nogil:
    """Small steps do not make a maximum: take the curvature, and see how far off one is."""
    cdef Surface* surface = &terrain.surface
    cdef double factors[SQUARE]
    cdef double gradient[MOST_PARAMS]
    cdef double gain = 0.0
    cdef int n = surface.n, j
    begin_at(terrain, summit.point)
    evaluate(terrain, summit.point, -INFINITY, summit.jet)
    if not (summit.jet[0] > -INFINITY and terrain.is_near):
        return STALLED_FAR
    for j in range(n):
        gradient[j] = surface.axes[j].gradient
    find_kinks(terrain, summit.point)
    if not set_covariance(terrain, summit, factors):
        return STALLED_FAR
    for j in range(n):
        gain += gradient[j] * dot(n, summit.covariance + j * n, gradient)
    if sqrt(gain / surface.density.weight) > FAR:
        return STALLED_FAR
    return KINKED_PEAK if is_kinked(terrain) else SMOOTH_PEAK


cdef inline Finding ascend(
    Terrain* terrain, Summit* summit, double step, double tol, Py_ssize_t max_iter,
) noexcept nogil:
    """From the summit's point and value."""
    cdef Surface* surface = &terrain.surface
    cdef double* params = summit.point
    cdef double gradient[MOST_PARAMS]
    cdef double first_value = summit.value, change = INFINITY
    cdef bint inside = True
    cdef Finding finding = OUT_OF_STEPS
    cdef int j
    for _ in range(max_iter):
        sum_gradient(surface, params, gradient)
        change = 0.0
        for j in range(surface.n):
            params[j] += step * gradient[j]
            change += fabs(step * gradient[j])
            inside &= surface.low[j] < params[j] < surface.high[j]
        if not record(terrain, params, set_base(surface, params) if terrain.tracing else NAN):
            return STOPPED
        if change <= tol or not inside:
            break
    summit.value = set_base(surface, params)
    if summit.value > -INFINITY and change <= tol:
        finding = judge_the_end(terrain, summit)
    if surface.density.pulse.stopped:
        return STOPPED
    return DIVERGED if finding > KINKED_PEAK and summit.value < first_value else finding
