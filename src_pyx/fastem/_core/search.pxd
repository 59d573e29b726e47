# The maximum of a user's likelihood. Newton's steps do the work where the surface is smooth;
# line searches take over at kinks, edges and saddles.

from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.string cimport memcpy, memset

from fastem._core.density cimport MOST_PARAMS
from fastem._core.differences cimport Axis, Surface, change_at, set_base, to_params
from fastem._core.family cimport hessian_at
from fastem._core.linear cimport dot, factor, solve
from fastem._core.solver cimport (
    ABANDONED, AT_MAXIMUM, LEVELS_OFF, NEWTON, OUT_OF_ITERATIONS, Ending, Objective, Settings,
    Solver, climb, set_up,
)
from fastem._core.terrain cimport (
    Terrain, evaluate, find_kinks, has_new_noise, is_made_by_rounding, length, reach, record,
    room_for, search_line, sweep_wider,
)

cdef enum:
    BOUT = 20  # Newton steps between looks at the terrain
    SQUARE = MOST_PARAMS * MOST_PARAMS

cdef enum Finding:  # fastem/_maximize.py has words for each
    SMOOTH_PEAK
    KINKED_PEAK
    EDGE
    # No estimate:
    BAD_START
    WRONG_PARTIAL
    WRONG_TAIL
    RUNS_AWAY
    NOT_A_PEAK
    OUT_OF_STEPS
    DIVERGED
    STALLED_FAR
    STOPPED

cdef struct Summit:
    double point[MOST_PARAMS]  # the parameters, once the search has ended
    double value
    double distance  # from the top, by Newton's estimate
    double covariance[SQUARE]
    double jet[SQUARE]  # of the last Newton step


cdef inline Ending take_bout(
    Terrain* terrain, Summit* summit, double tol, Py_ssize_t steps,
) noexcept nogil:
    """Newton's steps from the summit's point."""
    cdef double room[3 * SQUARE]
    cdef int n = terrain.surface.n
    cdef double weight = terrain.surface.density.weight
    cdef Objective objective = Objective(
        n_params=n, n_free=n, basis=NULL, weight=weight, level=1e-13 * weight, patience=3,
        context=terrain, evaluate=evaluate, length=length, reach=reach, em_step=NULL,
        observe=record)
    cdef Solver solver
    cdef Ending ending
    memset(room, 0, (2 * n * n + 10 * n + 4) * sizeof(double))
    set_up(&solver, &objective, room)
    ending = climb(&solver, Settings(NEWTON, tol, steps), summit.point, NULL)
    memcpy(summit.point, solver.point, n * sizeof(double))
    memcpy(summit.jet, solver.jet, (n + 1) * (n + 2) // 2 * sizeof(double))
    summit.distance = solver.distance
    summit.value = max(solver.jet[0], -INFINITY)
    return ending


cdef inline bint invert(int n, double* information, double* out) noexcept nogil:
    """From the lower triangle, which is left factored. False unless it is positive definite."""
    cdef bint definite = factor(n, information, 1e-300)
    cdef int j, k
    for j in range(n):
        for k in range(n):
            out[j * n + k] = j == k
        solve(n, information, out + j * n)
    return definite


cdef inline bint set_covariance(Terrain* terrain, Summit* summit, double* factors) noexcept nogil:
    """In the surface's coordinates; at a kink, from the outer product of the rows' scores."""
    cdef Surface* surface = &terrain.surface
    cdef Axis axes[MOST_PARAMS]
    cdef bint kinked = is_kinked(terrain)
    cdef int n = surface.n, j, k
    if kinked:
        memcpy(axes, surface.axes, n * sizeof(Axis))
        set_base(surface, summit.point)
        if not sweep_wider(surface, summit.point, 3.0):
            sweep_wider(surface, summit.point, 1.0 / 3.0)
        memcpy(surface.axes, axes, n * sizeof(Axis))
    for j in range(n):
        for k in range(j + 1):
            if kinked and not (is_at_edge(terrain, j) or is_at_edge(terrain, k)):
                factors[j * n + k] = surface.products[j * n + k]
            else:
                factors[j * n + k] = -summit.jet[hessian_at(n, j, k)]
    return invert(n, factors, summit.covariance)


cdef inline bint is_at_edge(const Terrain* terrain, int j) noexcept nogil:
    return terrain.surface.axes[j].blocked * terrain.surface.axes[j].gradient > 0.0


cdef inline bint is_kinked(const Terrain* terrain) noexcept nogil:
    cdef int j
    for j in range(terrain.surface.n):
        if terrain.kinked[j] and not is_at_edge(terrain, j):
            return True
    return False


cdef inline double search_lines(Terrain* terrain, double* point, bint everywhere) noexcept nogil:
    """Along the pinned axes; or along all, and then diagonally, to get off a saddle."""
    cdef Surface* surface = &terrain.surface
    cdef double direction[MOST_PARAMS]
    cdef double gain = 0.0
    cdef int n = surface.n, j, k, side
    memset(direction, 0, n * sizeof(double))
    for j in range(n):
        if everywhere or terrain.pinned[j] or terrain.kinked[j]:
            direction[j] = surface.axes[j].span
            gain += search_line(surface, point, direction)
            direction[j] = 0.0
    for j in range(n):
        for k in range(j):
            for side in range(2 if everywhere and gain <= rounding(surface) else 0):
                direction[j] = surface.axes[j].span
                direction[k] = surface.axes[k].span * (1.0 if side else -1.0)
                gain += search_line(surface, point, direction)
                direction[j] = direction[k] = 0.0
    return gain


cdef inline double search_ridges(Surface* surface, Summit* summit) noexcept nogil:
    """Along each column of the covariance."""
    cdef double direction[MOST_PARAMS]
    cdef double gain = 0.0
    cdef int n = surface.n, j, k
    for j in range(n):
        for k in range(n):
            direction[k] = summit.covariance[j * n + k] / sqrt(summit.covariance[j * n + j])
        gain += search_line(surface, summit.point, direction)
    return gain


cdef inline void hop(Terrain* terrain, Summit* summit, double tol) noexcept nogil:
    """Each row can make a peak of its own: move to a higher one nearby, refitting the rest."""
    cdef Summit trial
    cdef double centre[MOST_PARAMS]
    cdef double move
    cdef bint recording = terrain.recording
    cdef int n = terrain.surface.n, j, k
    terrain.recording = False
    memcpy(centre, summit.point, n * sizeof(double))
    for j in range(n):
        for k in range(20 if terrain.kinked[j] and n > 1 else 0):
            move = sqrt(summit.covariance[j * n + j] * 3.0 ** (k // 2)) * (0.25 if k & 1 else -0.25)
            if fabs(move) < 3.0 * terrain.surface.axes[j].span:
                memcpy(trial.point, centre, n * sizeof(double))
                trial.point[j] += move
                if take_bout(terrain, &trial, tol, BOUT) == AT_MAXIMUM and (
                        trial.value > summit.value + 1e-6):
                    memcpy(summit.point, trial.point, n * sizeof(double))
                    summit.value = trial.value
    terrain.recording = recording


cdef inline double rounding(const Surface* surface) noexcept nogil:
    return surface.total_weight * (1e-13 * (1.0 + surface.size) + 3.0 * surface.noise)


cdef inline int look_far(Terrain* terrain, Summit* summit) noexcept nogil:
    """Try well beyond the errors on each doubtful axis: 1 after moving up, -1 if it is level."""
    cdef Surface* surface = &terrain.surface
    cdef double* point = summit.point
    cdef double error, centre, wanted, far, change
    cdef bint has_base = False
    cdef int n = surface.n, j, side
    for j in range(n):
        error, centre = sqrt(summit.covariance[j * n + j]), point[j]
        if is_at_edge(terrain, j) or not (terrain.kinked[j] or error > 3.0 * surface.axes[j].span):
            continue
        if not has_base:
            has_base = set_base(surface, point) > -INFINITY
        wanted = max(3.0 * error, 0.5 * fabs(centre))
        for side in range(-1, 2, 2):
            far = min(wanted, room_for(surface, point, j, side))
            point[j] = centre + side * far
            change = change_at(surface, point)
            if change > 1e-7 * surface.density.weight:
                return 1
            point[j] = centre
            # Rounding on a plateau can look like a kink.
            if (terrain.kinked[j] or surface.noise > 1e-10) and far == wanted and (
                    change > -0.01):
                return -1
    return 0


cdef inline void rotate(Terrain* terrain, Summit* summit, const double* factors) noexcept nogil:
    """Go over to coordinates that the information makes independent, each with a span of 1."""
    cdef Surface* surface = &terrain.surface
    cdef double old[SQUARE]
    cdef double column[MOST_PARAMS]
    cdef int n = surface.n, j, k, i
    to_params(surface, summit.point, column)
    memcpy(surface.origin, column, n * sizeof(double))
    for j in range(n * n):
        old[j] = surface.rotation[j] if surface.is_rotated else j % (n + 1) == 0
    for k in range(n):
        for j in range(n - 1, -1, -1):
            column[j] = sqrt(factors[k * n + k] * surface.density.weight) if j == k else 0.0
            for i in range(j + 1, n):
                column[j] -= factors[i * n + j] * column[i]
        for j in range(n):
            surface.rotation[j * n + k] = dot(n, old + j * n, column)
        summit.point[k] = 0.0
        surface.axes[k].span, surface.axes[k].step = 1.0, 2e-4
    surface.is_rotated += 1


cdef inline bint is_a_ridge(const Terrain* terrain, const Summit* summit) noexcept nogil:
    """Whether differences along the axes are too coarse for so strong a correlation."""
    cdef const Surface* surface = &terrain.surface
    cdef int n = surface.n, j
    cdef bint ridge = False
    cdef double variance
    for j in range(n):
        variance = summit.covariance[j * n + j]
        if terrain.pinned[j]:
            return False
        if surface.is_rotated:  # by an information that was itself too coarse
            ridge |= not 0.5 < variance * surface.density.weight < 2.0
        else:
            ridge |= variance * fabs(summit.jet[hessian_at(n, j, j)]) > 100.0
    return ridge and surface.is_rotated < 4


cdef inline bint is_well_measured(Terrain* terrain, Summit* summit) noexcept nogil:
    """On a ridge: whether the rows depend on every axis, and the curvature not on the step."""
    cdef Surface* surface = &terrain.surface
    cdef const Axis* axis
    cdef int n = surface.n, j
    if set_base(surface, summit.point) == -INFINITY or not sweep_wider(surface, summit.point, 2.0):
        return False
    for j in range(n):
        axis = &surface.axes[j]
        if (terrain.pinned[j] or axis.square_first < 1e-6 * axis.size_second
                or not fabs(axis.second / summit.jet[hessian_at(n, j, j)] - 1.0) < 0.02):
            return False
    return True


cdef inline bint is_a_fit_step(const Surface* surface, const Axis* axis) noexcept nogil:
    """Whether the user's step is short enough for the curvature, and long enough for rounding."""
    cdef double noise = surface.total_weight * max(surface.noise, 2e-16 * (1.0 + surface.size))
    return fabs(axis.near) < 0.1 * axis.span and noise < 1e-3 * axis.near ** 2 * max(
        axis.size_second, axis.square_first)


cdef inline Finding conclude(Terrain* terrain, Summit* summit) noexcept nogil:
    """Turn the covariance into that of the parameters."""
    cdef Surface* surface = &terrain.surface
    cdef Finding finding = KINKED_PEAK if is_kinked(terrain) else SMOOTH_PEAK
    cdef const Axis* axis
    cdef double half[SQUARE]
    cdef double bound
    cdef int n = surface.n, j, k
    if surface.is_rotated and not is_well_measured(terrain, summit):
        return NOT_A_PEAK
    for j in range(n):
        axis = &surface.axes[j]
        if axis.span < 1e-13 * fabs(summit.point[j]):  # a spike as sharp as doubles allow
            return RUNS_AWAY
        if surface.given_steps[j] > 0.0 and not is_a_fit_step(surface, axis):
            return NOT_A_PEAK
        if is_at_edge(terrain, j):
            finding = EDGE
            bound = surface.high[j] if axis.blocked > 0 else surface.low[j]
            if fabs(summit.point[j] - bound) < 1e-9 * axis.span:
                summit.point[j] = bound
            summit.covariance[j * n + j] = NAN
    if surface.is_rotated:
        for j in range(n):
            for k in range(n):
                half[j * n + k] = dot(n, surface.rotation + j * n, summit.covariance + k * n)
        for j in range(n):
            for k in range(n):
                summit.covariance[j * n + k] = dot(n, half + j * n, surface.rotation + k * n)
    return finding


cdef inline Finding explore(
    Terrain* terrain, Summit* summit, double tol, Py_ssize_t max_iter,
) noexcept nogil:
    cdef Surface* surface = &terrain.surface
    cdef double factors[SQUARE]
    cdef Py_ssize_t limit = terrain.iterates + max_iter, steps
    cdef Ending ending
    cdef bint changed, definite
    cdef double hopped_from = -INFINITY
    cdef int outlook, j
    for _ in range(max_iter):
        steps = min(limit - max(terrain.iterates, 1), BOUT)
        if steps <= 0:
            break
        ending = take_bout(terrain, summit, tol, steps)
        if ending == ABANDONED:
            return WRONG_PARTIAL if surface.disputed >= 0 else STOPPED
        if summit.value == -INFINITY:
            return RUNS_AWAY if terrain.iterates > 1 else BAD_START
        if ending != AT_MAXIMUM and terrain.iterates >= limit:
            break
        changed = has_new_noise(surface, summit.point) or find_kinks(terrain, summit.point)
        if search_lines(terrain, summit.point, ending != AT_MAXIMUM) > rounding(surface) or changed:
            continue
        definite = set_covariance(terrain, summit, factors)
        if is_a_ridge(terrain, summit):
            rotate(terrain, summit, factors)
            continue
        # The long steps that a noisy density needs leave a bias, which can stall the last step.
        if not (definite and (ending == AT_MAXIMUM
                              or (surface.noise > 1e-10 and summit.distance < 2e-3))):
            if ending == OUT_OF_ITERATIONS and summit.distance < 2e-3:  # the bout was just short
                continue
            return RUNS_AWAY if definite and ending == LEVELS_OFF else NOT_A_PEAK
        if is_kinked(terrain):  # the axes alone could be stuck on the side of a ridge
            if search_ridges(surface, summit) > 1e3 * rounding(surface):
                continue
            if surface.noise > 1e-11 * (1.0 + surface.size):
                return NOT_A_PEAK
            if not summit.value < hopped_from + 1e-6:
                hopped_from = summit.value
                hop(terrain, summit, tol)
                continue
        outlook = look_far(terrain, summit)
        if outlook <= 0:
            return RUNS_AWAY if outlook else conclude(terrain, summit)
    for j in range(surface.n):
        if fabs(summit.point[j]) > 1e100:
            return RUNS_AWAY
    return OUT_OF_STEPS


cdef inline void begin_at(Terrain* terrain, const double* start) noexcept nogil:
    cdef int j
    terrain.surface.is_rotated = terrain.is_near = False
    terrain.surface.disputed = -1
    terrain.surface.noise = 0.0
    for j in range(terrain.surface.n):
        terrain.surface.axes[j].span = terrain.surface.axes[j].notable = fabs(start[j]) or 1.0
        terrain.surface.axes[j].step = 1e-4 * terrain.surface.axes[j].span
        terrain.kinked[j] = terrain.pinned[j] = False


cdef inline Finding search(
    Terrain* terrain, Summit* summit, double tol, Py_ssize_t max_iter,
) noexcept nogil:
    """Climb from the summit's point, after `begin_at`."""
    cdef double params[MOST_PARAMS]
    cdef double start[MOST_PARAMS]
    cdef Finding finding
    cdef int j
    memcpy(start, summit.point, terrain.surface.n * sizeof(double))
    finding = explore(terrain, summit, tol, max_iter)
    to_params(&terrain.surface, summit.point, params)
    memcpy(summit.point, params, terrain.surface.n * sizeof(double))
    terrain.surface.is_rotated = False
    for j in range(terrain.surface.n):
        if finding <= EDGE and fabs(params[j]) > 1e3 * (fabs(start[j]) or 1.0) and (
                is_made_by_rounding(&terrain.surface, params, j)):
            finding = RUNS_AWAY
    return STOPPED if terrain.surface.density.pulse.stopped else finding
