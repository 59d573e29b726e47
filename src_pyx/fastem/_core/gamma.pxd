# The gamma family. Its working coordinates are log(mean / unit) and log(shape): they are
# orthogonal for exact data, where shape and scale would lie along a thin ridge.

from libc.math cimport exp, fabs, log, log1p, sqrt

from fastem._core.elementary cimport (
    Exponential, deviance, exponential, greater, lesser, log_ratio,
)
from fastem._core.family cimport CHUNK, Bend, Condensed, Exact, Family, Given, Points, State
from fastem._core.gamma_statistics cimport absorb, recentred, sum_of_logs
from fastem._core.incomplete_gamma cimport (
    FOR_FIT, Arguments, IncompleteGamma, LogTails, log_tails, set_shape,
)
from fastem._core.log_gamma cimport LogGamma, set_log_gamma
from fastem._core.rows cimport EXACT, INTERVAL, KINDS, LEFT, RIGHT

cdef enum:  # the working coordinates
    LOG_MEAN
    LOG_SHAPE

cdef enum:  # the parameters
    SHAPE
    SCALE

cdef struct GammaState:
    double log_mean
    IncompleteGamma function

cdef struct Pool:  # all rows, with each censored one taken as exact at its limit
    double log_mean
    double spread  # log(mean) - mean(log)
    double lead[<int>KINDS]  # the covariance of y with being censored on that side

cdef struct Jet:
    double value
    double by_mean
    double by_shape
    double by_mean_mean
    double by_shape_mean
    double by_shape_shape

cdef struct Terms:
    double value[CHUNK]
    double by_mean[CHUNK]
    double by_shape[CHUNK]
    double by_mean_mean[CHUNK]
    double by_shape_mean[CHUNK]
    double by_shape_shape[CHUNK]


cdef inline void move_to(State* room, const double* point) noexcept nogil:
    cdef GammaState* state = <GammaState*>room
    state.log_mean = point[LOG_MEAN]
    set_shape(&state.function, exp(point[LOG_SHAPE]), point[LOG_SHAPE], FOR_FIT)


cdef inline Jet density_jet(const LogGamma* gamma, Exact about_mean) noexcept nogil:
    """The density of log x is exp(norm - shape * deviance(x / mean))."""
    cdef double weight = about_mean.weight
    cdef double shift = gamma.a * about_mean.shift, spread = gamma.a * about_mean.spread
    return Jet(
        value=weight * gamma.norm - spread,
        by_mean=shift,
        by_shape=weight * gamma.norm_first - spread,
        by_mean_mean=-shift - gamma.a * weight,
        by_shape_mean=shift,
        by_shape_shape=weight * gamma.norm_second - spread,
    )


cdef inline void exact_jet(State* room, const Exact* exact, double* out) noexcept nogil:
    cdef GammaState* state = <GammaState*>room
    cdef double distance = exact.y - state.log_mean
    cdef Exponential ratio = exponential(distance)
    cdef Jet* jet = <Jet*>out
    jet[0] = density_jet(&state.function.gamma, recentred(exact[0], ratio.minus_one, distance))
    # The same, but still exact when the mean is far above the values.
    jet.by_mean_mean = -state.function.gamma.a * ratio.value * (exact.weight + exact.shift)


cdef inline void log_density(State* room, const double* y, int count, double* out) noexcept nogil:
    cdef GammaState* state = <GammaState*>room
    cdef LogGamma gamma = state.function.gamma
    cdef Terms* terms = <Terms*>out
    cdef double log_mean = state.log_mean, excess
    cdef Jet jet
    cdef int i
    for i in range(count):
        excess = exponential(y[i] - log_mean).minus_one
        jet = density_jet(&gamma, Exact(1.0, 0.0, excess, deviance(excess, y[i] - log_mean), 0.0))
        terms.value[i] = jet.value
        terms.by_mean[i] = jet.by_mean
        terms.by_shape[i] = jet.by_shape
        terms.by_mean_mean[i] = jet.by_mean_mean
        terms.by_shape_mean[i] = jet.by_shape_mean
        terms.by_shape_shape[i] = jet.by_shape_shape


cdef inline void log_tail(
    State* room, bint upper, const double* y, int count, double* out,
) noexcept nogil:
    cdef GammaState* state = <GammaState*>room
    cdef Terms* terms = <Terms*>out
    cdef double shape = state.function.gamma.a, log_mean = state.log_mean, distance
    cdef double to_pivot = state.function.gamma.log_a - state.function.gamma.log_pivot
    cdef double farthest = 600.0 - state.function.gamma.log_pivot  # beyond it, P is 1 anyway
    cdef Exponential ratio
    cdef Arguments arguments
    cdef LogTails tails
    cdef int i
    for i in range(count):
        distance = lesser(y[i] - log_mean, farthest)
        ratio = exponential(distance)
        arguments.x[i] = shape * ratio.value
        arguments.log_x[i] = distance + to_pivot
        arguments.excess[i] = ratio.minus_one
    log_tails(&state.function, upper, &arguments, count, &tails)
    for i in range(count):
        terms.value[i] = tails.value[i]
        terms.by_mean[i] = -tails.d_t[i]
        terms.by_shape[i] = shape * tails.d_a[i]
        terms.by_mean_mean[i] = tails.d_tt[i]
        terms.by_shape_mean[i] = -shape * tails.d_at[i]
        terms.by_shape_shape[i] = shape * (shape * tails.d_aa[i] + tails.d_a[i])


cdef inline double exact_constant(const Exact* exact) noexcept nogil:
    return -sum_of_logs(exact)


cdef inline double rough_shape(double spread) noexcept nogil:
    """Solve log k - psi(k) = spread to within a few percent."""
    if spread > 17.0:
        return 1.0 / (spread + log(spread))
    return (3.0 - spread + sqrt((spread - 3.0) * (spread - 3.0) + 24.0 * spread)) / (12.0 * spread)


cdef inline double rough_log_shape(double digamma) noexcept nogil:
    """Solve psi(k) = digamma roughly, for log k."""
    if digamma < -2.22:
        return -log(-digamma - 0.5772156649015329)
    return digamma + log1p(0.5 * exp(-digamma))


cdef inline double shape_step(
    const LogGamma* gamma, double target, bint scale_is_fixed,
) noexcept nogil:
    """A Newton-Raphson step in log k on log k - psi(k) = target; at a fixed scale, on psi(k)."""
    cdef double gap = gamma.norm_first * gamma.inverse
    cdef double slope = gamma.norm_second * gamma.inverse - gap
    if scale_is_fixed:
        return (target - gamma.log_a + gap) / (1.0 - slope)
    return (target - gap) / slope


cdef inline double solve_shape(LogGamma* gamma, double target, bint scale_is_fixed) noexcept nogil:
    """Return log k, starting from `gamma` if that is near."""
    cdef double step = shape_step(gamma, target, scale_is_fixed)
    cdef double log_shape = gamma.log_a + step
    if not fabs(step) < 0.1:
        log_shape = rough_log_shape(target) if scale_is_fixed else log(rough_shape(target))
    while fabs(step) > 1e-8:  # the error after a step is below its square
        set_log_gamma(gamma, exp(log_shape), log_shape)
        step = shape_step(gamma, target, scale_is_fixed)
        log_shape += step
    return log_shape


cdef inline void em_step(
    const double* point, const double* score, double weight, int fixed, double* next_point,
) noexcept nogil:
    cdef LogGamma gamma
    set_log_gamma(&gamma, exp(point[LOG_SHAPE]), point[LOG_SHAPE])
    # E-step: the completed means of x / mean - 1 and of its deviance.
    cdef double excess = score[LOG_MEAN] * gamma.inverse / weight
    cdef double spread = (gamma.norm_first - score[LOG_SHAPE] / weight) * gamma.inverse
    cdef double log_scale = point[LOG_MEAN] - point[LOG_SHAPE], move, remaining
    if fixed & 1 << SCALE:
        next_point[LOG_SHAPE] = solve_shape(&gamma, point[LOG_SHAPE] + excess - spread, True)
        next_point[LOG_MEAN] = log_scale + next_point[LOG_SHAPE]
        return
    move = log1p(greater(excess, 1e-8 - 1.0))
    remaining = spread - deviance(excess, move)
    next_point[LOG_MEAN] = point[LOG_MEAN] + move
    next_point[LOG_SHAPE] = point[LOG_SHAPE]
    # From a mean that is off by many decades, rounding leaves nothing of the spread.
    # Moving the mean alone is still uphill.
    if not fixed & 1 << SHAPE and remaining > 1e-8 * spread and excess > 1e-8 - 1.0:
        next_point[LOG_SHAPE] = solve_shape(&gamma, remaining, False)


cdef inline Pool pooled(const Condensed* data) noexcept nogil:
    cdef Exact exact = data.exact
    cdef double low = -600.0, high = 600.0, total = 0.0, shift = 0.0, spread = 0.0
    cdef double y, weight, mean_y
    cdef double logs[<int>KINDS]
    cdef const Points* points
    cdef Exponential ratio
    cdef Pool pool
    cdef Py_ssize_t i
    cdef int kind
    if data.lowest_upper < data.highest_lower:  # a limit beyond these says next to nothing
        low = log_ratio(data.lowest_upper, data.unit)
        high = lesser(log_ratio(data.highest_lower, data.unit), high)
    logs[<int>EXACT] = exact.weight * exact.y + exact.shift - exact.spread
    if exact.weight > 0.0:
        ratio = exponential(exact.y)
        total = ratio.value * (exact.weight + exact.shift)
        exact = recentred(exact, ratio.minus_one, exact.y)
        shift, spread = exact.shift, exact.spread
    mean_y = logs[<int>EXACT]
    for kind in range(<int>RIGHT, <int>KINDS):
        points = &data.points[kind]
        logs[kind] = 0.0
        for i in range(points.count):
            y = lesser(greater(points.y[i], low), high)
            if kind == INTERVAL:
                y = 0.5 * (y + lesser(greater(points.y_upper[i], low), high))
            ratio = exponential(y)
            weight = points.weight[i]
            total += weight * ratio.value
            logs[kind] += weight * y
            shift += weight * ratio.minus_one
            spread += weight * deviance(ratio.minus_one, y)
        mean_y += logs[kind]
    weight = data.total_weight
    mean_y /= weight
    if fabs(shift) < 0.5 * weight:
        pool.log_mean = log1p(shift / weight)
        pool.spread = spread / weight - deviance(shift / weight, pool.log_mean)
    else:
        pool.log_mean = log(total / weight)
        pool.spread = pool.log_mean - mean_y
    for kind in range(<int>RIGHT, <int>LEFT + 1):
        pool.lead[kind] = (logs[kind] - data.weight[kind] * mean_y) / weight
    return pool


cdef inline void start(const Condensed* data, const Given* given, double* point) noexcept nogil:
    """Fit the limits as if they were exact, then allow roughly for the censoring.

    The allowances interpolate what is known for the exponential and the normal, between a
    common limit and limits that are mixed with the values. They matter only for speed.
    """
    cdef Pool pool = pooled(data)
    cdef double spread = pool.spread if 0.0 < pool.spread < 1e4 else 0.5
    cdef double deviation = sqrt(spread * (2.0 + spread)), share, apart, shape, log_scale
    cdef double pull[<int>KINDS]
    cdef double reach[<int>KINDS]
    cdef int kind
    for kind in range(<int>RIGHT, <int>LEFT + 1):
        share = data.weight[kind] / data.total_weight
        pull[kind] = reach[kind] = 0.0
        if 0.0 < share < 1.0:
            # From 0 for mixed limits to 1 for a common one.
            apart = pool.lead[kind] / (0.65 * deviation * sqrt(share * (1.0 - share)))
            apart = lesser(greater(apart if kind == RIGHT else -apart, 0.0), 1.0)
            pull[kind] = -log(1.0 - share)
            reach[kind] = 0.66 - 0.33 * apart
            spread *= exp((0.25 + 0.75 * apart) * pull[kind]) / (1.0 - 0.6 * share * apart)
    shape = given.values[SHAPE] if given.known & 1 << SHAPE else rough_shape(spread)
    point[LOG_SHAPE] = log(shape)
    point[LOG_MEAN] = (
        (pool.log_mean if fabs(pool.log_mean) < 1500.0 else 0.0)
        + pull[<int>RIGHT] * sqrt(reach[<int>RIGHT] * (shape - 1.0) + 1.0) / shape
        - pull[<int>LEFT] * sqrt(reach[<int>LEFT] / (shape + 2.5)))
    if given.known & 1 << SCALE:
        log_scale = log_ratio(given.values[SCALE], data.unit)
        if not given.known & 1 << SHAPE:
            point[LOG_SHAPE] = rough_log_shape(pool.log_mean - pool.spread - log_scale)
        point[LOG_MEAN] = log_scale + point[LOG_SHAPE]


cdef inline Bend bend(const double* point) noexcept nogil:
    """The tails bend at the mean within a standard deviation or, below shape 1, at the scale."""
    return Bend(point[LOG_MEAN] - lesser(point[LOG_SHAPE], 0.0),
                lesser(exp(-0.5 * point[LOG_SHAPE]), 0.7))


cdef inline void to_params(const double* point, double unit, double* params) noexcept nogil:
    cdef double root = exp(0.5 * (point[LOG_MEAN] - point[LOG_SHAPE]))
    params[SHAPE] = exp(point[LOG_SHAPE])
    params[SCALE] = unit * root * root


cdef inline void jacobian(const double* _point, double* rows) noexcept nogil:
    rows[2 * SHAPE + LOG_MEAN] = 0.0
    rows[2 * SHAPE + LOG_SHAPE] = 1.0
    rows[2 * SCALE + LOG_MEAN] = 1.0
    rows[2 * SCALE + LOG_SHAPE] = -1.0


cdef inline Family gamma_family() noexcept nogil:
    return Family(
        n_params=2, absorb=absorb, start=start, move_to=move_to, exact_jet=exact_jet,
        log_density=log_density, log_tail=log_tail, exact_constant=exact_constant,
        em_step=em_step, bend=bend, to_params=to_params, jacobian=jacobian,
    )
