# The gamma family. Its working coordinates are log(mean / unit) and log(shape): they are
# orthogonal for exact data, where shape and scale would lie along a thin ridge.

from libc.math cimport exp, fabs, log, log1p, sqrt

from fastem._core.elementary cimport (
    Exponential, deviance, exponential, lesser, log_ratio,
)
from fastem._core.existence cimport judge_position_and_shape
from fastem._core.family cimport (
    Bend, Condensed, Exact, Family, Given, Jet, Model, Points, Terms, set_terms,
)
from fastem._core.frame cimport POSITIVE, from_y
from fastem._core.gamma_statistics cimport absorb, recentred, sum_of_y
from fastem._core.incomplete_gamma cimport (
    AT_FIXED_X, FOR_FIT, Arguments, IncompleteGamma, LogTails, log_tails, set_shape,
)
from fastem._core.log_gamma cimport LogGamma, set_log_gamma
from fastem._core.mean_only cimport log_growth
from fastem._core.rows cimport KINDS, LEFT, RIGHT
from fastem._core.starts cimport (
    Allowance, Range, allow_for, growing_reach, stand_in, telling_range,
)

cdef enum:  # the working coordinates
    LOG_MEAN
    LOG_SHAPE

cdef enum:  # the parameters
    SHAPE
    SCALE

cdef struct State:
    double log_mean
    # At a fixed scale the coordinates move together, and a far outlier's derivatives in them
    # would cancel. So all of the change is then reported under the shape, and `by_mean` is 0.
    double by_mean
    IncompleteGamma function

cdef struct Pool:  # all rows, with each censored one taken as exact at its limit
    double log_mean
    double spread  # log(mean) - mean(log)
    double lead[<int>KINDS]  # the covariance of y with being of that kind


cdef inline void move_to(Model* model, const double* point) noexcept nogil:
    cdef State* state = <State*>model.state
    state.log_mean = point[LOG_MEAN]
    state.by_mean = not model.given.fixed & 1 << SCALE
    set_shape(&state.function, exp(point[LOG_SHAPE]), point[LOG_SHAPE],
              FOR_FIT if state.by_mean else AT_FIXED_X)


cdef inline Jet density_jet(
    LogGamma gamma, double by_mean, Exact about_mean, double ratios, double logs,
) noexcept nogil:
    """The density of y is exp(norm - shape * deviance(x / mean)).

    The sums of x / mean and of its log are given apart, since forming them here could cancel.
    """
    cdef double weight = about_mean.weight, spread = gamma.a * about_mean.spread
    cdef double shift = by_mean * gamma.a * about_mean.shift
    cdef double loss = spread if by_mean else -gamma.a * logs
    return Jet(
        value=weight * gamma.norm - spread,
        by_position=shift,
        by_shape=weight * gamma.norm_first - loss,
        by_position_position=-by_mean * gamma.a * ratios,
        by_shape_position=shift,
        by_shape_shape=weight * (gamma.norm_second - (1.0 - by_mean) * gamma.a) - loss,
    )


cdef inline void exact_jet(Model* model, double* out) noexcept nogil:
    cdef State* state = <State*>model.state
    cdef const Exact* exact = &model.data.exact
    cdef double distance = exact.y - state.log_mean
    cdef Exponential ratio = exponential(distance)
    cdef Jet* jet = <Jet*>out
    jet[0] = density_jet(
        state.function.gamma, state.by_mean, recentred(exact[0], ratio.minus_one, distance),
        ratio.value * (exact.weight + exact.shift), sum_of_y(exact) - exact.weight * state.log_mean)
    jet.value -= sum_of_y(exact)


cdef inline void log_density(Model* model, const double* y, int count, double* out) noexcept nogil:
    cdef State* state = <State*>model.state
    cdef LogGamma gamma = state.function.gamma
    cdef double log_mean = state.log_mean, by_mean = state.by_mean, distance
    cdef Exponential ratio
    cdef Exact one = Exact(1.0, 0.0, 0.0, 0.0, 0.0)
    cdef int i
    for i in range(count):
        distance = y[i] - log_mean
        ratio = exponential(distance)
        one.shift, one.spread = ratio.minus_one, deviance(ratio.minus_one, distance)
        set_terms(<Terms*>out, i, density_jet(gamma, by_mean, one, ratio.value, distance))


cdef inline void log_tail(
    Model* model, bint upper, const double* y, int count, double* out,
) noexcept nogil:
    cdef State* state = <State*>model.state
    cdef double shape = state.function.gamma.a, log_mean = state.log_mean, distance
    cdef double to_pivot = state.function.gamma.log_a - state.function.gamma.log_pivot
    cdef double farthest = max(600.0 - state.function.gamma.log_pivot, 1e-20)  # there P is 1
    cdef double by_mean = state.by_mean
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
        set_terms(<Terms*>out, i, Jet(
            value=tails.value[i],
            by_position=-by_mean * tails.d_t[i],
            by_shape=shape * tails.d_a[i],
            by_position_position=by_mean * tails.d_tt[i],
            by_shape_position=-by_mean * shape * tails.d_at[i],
            by_shape_shape=shape * (shape * tails.d_aa[i] + tails.d_a[i]),
        ))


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
    const Model* model, const double* point, const double* score, double weight,
    double* next_point,
) noexcept nogil:
    cdef int fixed = model.given.fixed
    cdef LogGamma gamma
    set_log_gamma(&gamma, exp(point[LOG_SHAPE]), point[LOG_SHAPE])
    # E-step: the completed means of x / mean - 1 and of its deviance.
    cdef double excess = score[LOG_MEAN] * gamma.inverse / weight
    cdef double spread = (gamma.norm_first - score[LOG_SHAPE] / weight) * gamma.inverse
    cdef double log_scale = point[LOG_MEAN] - point[LOG_SHAPE], move, remaining
    if fixed & 1 << SCALE:
        next_point[LOG_SHAPE] = solve_shape(&gamma, point[LOG_SHAPE] - spread, True)
        next_point[LOG_MEAN] = log_scale + next_point[LOG_SHAPE]
        return
    move = log_growth(excess)
    remaining = spread - deviance(excess, move)
    next_point[LOG_MEAN] = point[LOG_MEAN] + move
    next_point[LOG_SHAPE] = point[LOG_SHAPE]
    # From a mean that is off by many decades, rounding leaves nothing of the spread.
    # Moving the mean alone is still uphill.
    if not fixed & 1 << SHAPE and remaining > 1e-8 * spread and excess > 1e-8 - 1.0:
        next_point[LOG_SHAPE] = solve_shape(&gamma, remaining, False)


cdef inline Pool pooled(const Condensed* data) noexcept nogil:
    cdef Exact exact = data.exact
    cdef Range telling = telling_range(data)
    cdef double weight = exact.weight, mean_y = sum_of_y(&exact), total = 0.0, y
    cdef double weights[<int>KINDS]
    cdef const Points* points
    cdef Exponential ratio
    cdef Pool pool
    cdef Py_ssize_t i
    cdef int kind
    if weight > 0.0:
        ratio = exponential(exact.y)
        total = ratio.value * (weight + exact.shift)
        exact = recentred(exact, ratio.minus_one, exact.y)
    for kind in range(<int>RIGHT, <int>KINDS):
        points = &data.points[kind]
        pool.lead[kind] = weights[kind] = 0.0
        for i in range(points.count):
            y = lesser(stand_in(points, i, telling), 600.0)
            ratio = exponential(y)
            total += points.weight[i] * ratio.value
            weights[kind] += points.weight[i]
            pool.lead[kind] += points.weight[i] * y
            exact.shift += points.weight[i] * ratio.minus_one
            exact.spread += points.weight[i] * deviance(ratio.minus_one, y)
        weight += weights[kind]
        mean_y += pool.lead[kind]
    mean_y /= weight
    if fabs(exact.shift) < 0.5 * weight:
        pool.log_mean = log1p(exact.shift / weight)
        pool.spread = exact.spread / weight - deviance(exact.shift / weight, pool.log_mean)
    else:
        pool.log_mean = log(total / weight)
        pool.spread = pool.log_mean - mean_y
    for kind in range(<int>RIGHT, <int>LEFT + 1):
        pool.lead[kind] = (pool.lead[kind] - weights[kind] * mean_y) / weight
    return pool


cdef inline void start(const Model* model, double* point) noexcept nogil:
    cdef const Condensed* data = model.data
    cdef Given given = model.given
    cdef Pool pool = pooled(data)
    cdef double spread = pool.spread if 0.0 < pool.spread < 1e4 else 0.5
    cdef double deviation = sqrt(spread * (2.0 + spread)), shape, log_scale
    cdef Allowance right = allow_for(data, RIGHT, pool.lead[<int>RIGHT], deviation)
    cdef Allowance left = allow_for(data, LEFT, pool.lead[<int>LEFT], deviation)
    if given.known & 1 << SHAPE:
        shape = given.values[SHAPE]
    else:
        shape = rough_shape(spread * right.inflation * left.inflation)
    point[LOG_SHAPE] = log(shape)
    point[LOG_MEAN] = ((pool.log_mean if fabs(pool.log_mean) < 1500.0 else 0.0)
                       + right.pull * sqrt(right.reach * (shape - 1.0) + 1.0) / shape
                       - left.pull * sqrt(left.reach / (shape + 2.5)))
    if given.known & 1 << SCALE:
        log_scale = log_ratio(given.values[SCALE], data.frame.unit)
        if not given.known & 1 << SHAPE:
            point[LOG_SHAPE] = rough_log_shape(pool.log_mean - pool.spread - log_scale)
        point[LOG_MEAN] = log_scale + point[LOG_SHAPE]


cdef inline Bend bend(const Model* _model, const double* point) noexcept nogil:
    """The tails bend at the mean within a standard deviation or, below shape 1, at the scale."""
    return Bend(point[LOG_MEAN] - lesser(point[LOG_SHAPE], 0.0),
                lesser(exp(-0.5 * point[LOG_SHAPE]), 0.7))


cdef inline double mean(const Model* _model, const double* point) noexcept nogil:
    return point[LOG_MEAN]


cdef inline double reach(const double* point, const double* step) noexcept nogil:
    return max(growing_reach(point[LOG_MEAN], step[LOG_MEAN]), fabs(step[LOG_SHAPE]))


cdef inline void to_params(
    const Model* model, const double* point, double* params, double* sizes,
) noexcept nogil:
    sizes[SHAPE] = params[SHAPE] = exp(point[LOG_SHAPE])
    sizes[SCALE] = params[SCALE] = from_y(model.data.frame, point[LOG_MEAN] - point[LOG_SHAPE])


cdef inline void jacobian(const Model* _model, const double* _point, double* rows) noexcept nogil:
    rows[2 * SHAPE + LOG_MEAN] = 0.0
    rows[2 * SHAPE + LOG_SHAPE] = 1.0
    rows[2 * SCALE + LOG_MEAN] = 1.0
    rows[2 * SCALE + LOG_SHAPE] = -1.0


cdef inline Family gamma_family() noexcept nogil:
    return Family(
        n_params=2, support=POSITIVE, finite_at_zero=False, has_mu=False, logs_shape=True,
        upper_reach=0.0, detail=NULL, absorb=absorb, judge=judge_position_and_shape, start=start,
        move_to=move_to, exact_jet=exact_jet, log_density=log_density, log_tail=log_tail,
        em_step=em_step, bend=bend, mean=mean, reach=reach, to_params=to_params, jacobian=jacobian,
    )
