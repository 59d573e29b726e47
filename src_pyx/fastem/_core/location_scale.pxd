# What the families share whose y is a shifted and scaled standard variable, z = k y - a.
# The working coordinates are a and k: without truncation the log-likelihood is concave in them.

from libc.math cimport NAN, fabs, log, sqrt

from fastem._core.elementary cimport greater, lesser
from fastem._core.existence cimport is_one_sided, judge_position_and_shape, mean_y
from fastem._core.family cimport (
    CHUNK, Bend, Condensed, Curve, Family, Jet, Model, Points, Terms, Verdict, set_terms,
)
from fastem._core.frame cimport POSITIVE, Support, from_y, to_y
from fastem._core.rows cimport KINDS, LEFT, RIGHT
from fastem._core.starts cimport (
    Allowance, Range, allow_for, growing_reach, stand_in, telling_range,
)

cdef enum:  # the working coordinates
    OFFSET     # a
    SHARPNESS  # k

cdef struct Standard:
    # Logs of the density and of a tail, with their derivatives in z.
    void (*log_density)(const double* z, int count, Curve* out) noexcept nogil
    void (*log_tail)(bint upper, const double* z, int count, Curve* out) noexcept nogil
    void (*log_moment)(double t, double* out) noexcept nogil  # log E[exp(t z)], for t > 0
    double mean
    double deviation
    double width     # over which the log tails bend
    bint steep       # whether the upper log tail falls exponentially
    bint has_shape   # the parameters are (k, scale); if not, (mu, sigma)


cdef inline int position_index(const Model* model) noexcept nogil:
    """Its index; that of the other parameter is 1 less this."""
    return (<const Standard*>model.detail).has_shape


cdef inline double given_position(const Model* model) noexcept nogil:
    """The y at which z is 0."""
    cdef double value = model.given.values[position_index(model)]
    if model.data.frame.support == POSITIVE and not (<const Standard*>model.detail).has_shape:
        return value - log(model.data.frame.unit)
    return to_y(model.data.frame, value)


cdef inline void move_to(Model* model, const double* point) noexcept nogil:
    model.state[OFFSET] = point[OFFSET]
    model.state[SHARPNESS] = point[SHARPNESS] if point[SHARPNESS] > 0.0 else NAN


cdef inline void chain_rule(
    Model* model, bint density, bint upper, const double* y, int count, Terms* terms,
) noexcept nogil:
    cdef const Standard* standard = <const Standard*>model.detail
    cdef double a = model.state[OFFSET], k = model.state[SHARPNESS]
    cdef double log_k = log(k) if density else 0.0 * k, inverse = 1.0 / k if density else 0.0
    cdef double z[CHUNK]
    cdef Curve curve
    cdef int i
    z[0] = 0.0
    for i in range(count):
        z[i] = lesser(1e120, greater(-1e120, k * y[i] - a))
    if density:
        standard.log_density(z, count, &curve)
    else:
        standard.log_tail(upper, z, count, &curve)
    for i in range(count):
        set_terms(terms, i, Jet(
            value=curve.value[i] + log_k,
            by_position=-curve.first[i],
            by_shape=curve.first[i] * y[i] + inverse,
            by_position_position=curve.second[i],
            by_shape_position=-curve.second[i] * y[i],
            by_shape_shape=curve.second[i] * y[i] * y[i] - inverse * inverse,
        ))


cdef inline void log_density(Model* model, const double* y, int count, double* out) noexcept nogil:
    chain_rule(model, True, False, y, count, <Terms*>out)


cdef inline void log_tail(
    Model* model, bint upper, const double* y, int count, double* out,
) noexcept nogil:
    chain_rule(model, False, upper, y, count, <Terms*>out)


cdef inline Verdict judge(const Model* model) noexcept nogil:
    """At a fixed position, the spread can still run to 0 or to infinity."""
    cdef const Condensed* data = model.data
    cdef const Standard* standard = <const Standard*>model.detail
    cdef double position, slack = 0.0, zero = 0.0, slope = 0.0, size = 0.0, part
    cdef Curve curve
    cdef int side
    if model.given.fixed != 1 << position_index(model):
        return judge_position_and_shape(model)
    position = given_position(model)
    if data.frame.support == POSITIVE and not standard.has_shape:
        slack = 4e-16 * fabs(log(data.frame.unit))  # what taking the log of the unit lost
    if is_one_sided(data) and not data.truncated:
        for side in range(<int>RIGHT, <int>LEFT + 1):  # the slope in k at k = 0
            standard.log_tail(side == RIGHT, &zero, 1, &curve)
            part = curve.first[0] * data.weight[side]
            slope += part * (mean_y(data, side) - position)
            size += fabs(part) * (fabs(mean_y(data, side)) + fabs(position))
        if slope <= 1e-14 * size:
            return Verdict("ever_wider", False)
    if ((data.weight[<int>LEFT] == data.total_weight
         or to_y(data.frame, data.highest_lower) <= position + slack)
            and (data.weight[<int>RIGHT] == data.total_weight
                 or to_y(data.frame, data.lowest_upper) >= position - slack)):
        return Verdict("ever_narrower", False)
    return Verdict(NULL, False)


cdef inline void start(const Model* model, double* point) noexcept nogil:
    cdef const Condensed* data = model.data
    cdef const Standard* standard = <const Standard*>model.detail
    cdef const Points* points
    cdef Range telling = telling_range(data)
    cdef double weights[<int>KINDS]
    cdef double sums[<int>KINDS]
    cdef double weight = data.exact.weight, mean = 0.0, squares = 0.0, y, deviation, k, position
    cdef Allowance right, left
    cdef Py_ssize_t i
    cdef int kind, other = 1 - position_index(model)
    if weight > 0.0:  # the normal's statistics: the mean and the standard deviation
        y, deviation = data.exact.y + data.exact.shift / data.frame.span, data.exact.spread
        mean = weight * y
        squares = weight * (y * y + (deviation / data.frame.span) ** 2)
    for kind in range(<int>KINDS):
        points = &data.points[kind]
        weights[kind] = sums[kind] = 0.0
        for i in range(points.count):
            y = stand_in(points, i, telling)
            weights[kind] += points.weight[i]
            sums[kind] += points.weight[i] * y
            squares += points.weight[i] * y * y
        weight += weights[kind]
        mean += sums[kind]
    mean = mean / weight if weight > 0.0 else 0.0
    deviation = sqrt(greater(squares / weight - mean * mean, 1e-14 * mean * mean))
    deviation = deviation if deviation > 0.0 else 1.0
    right = allow_for(
        data, RIGHT, (sums[<int>RIGHT] - weights[<int>RIGHT] * mean) / weight, deviation)
    left = allow_for(data, LEFT, (sums[<int>LEFT] - weights[<int>LEFT] * mean) / weight, deviation)
    k = standard.deviation / (deviation * sqrt(right.inflation * left.inflation))
    if model.given.known >> other & 1:
        k = model.given.values[other]
        k = k if standard.has_shape else data.frame.span / k
    position = mean + (standard.deviation * (right.pull * sqrt(right.reach)
                                             - left.pull * sqrt(left.reach)) - standard.mean) / k
    if model.given.known >> position_index(model) & 1:
        position = given_position(model)
        if not model.given.known >> other & 1:
            k = 1.0 / sqrt(1.0 / (k * k) + (position - mean) * (position - mean))
    if standard.steep and data.highest_lower > 0.0:  # keep the highest row within reach
        y = to_y(data.frame, data.highest_lower)
        deviation = 3.0 + fabs(log(weight))
        if not model.given.known >> other & 1:
            k = deviation / (y - position) if k * (y - position) > deviation else k
        elif not model.given.known >> position_index(model) & 1:
            position = greater(y - deviation / k, position)
    point[OFFSET] = k * position
    point[SHARPNESS] = k


cdef inline Bend bend(const Model* model, const double* point) noexcept nogil:
    return Bend(point[OFFSET] / point[SHARPNESS],
                (<const Standard*>model.detail).width / point[SHARPNESS])


cdef inline double mean_at(const Model* model, const double* point) noexcept nogil:
    cdef const Standard* standard = <const Standard*>model.detail
    cdef double inverse = 1.0 / point[SHARPNESS], beyond = standard.mean * inverse
    if model.data.frame.support == POSITIVE:
        standard.log_moment(inverse, &beyond)
    return point[OFFSET] * inverse + beyond


cdef inline double reach(const double* point, const double* step) noexcept nogil:
    """At the greatest reach that the solver allows, k stays positive."""
    cdef double growth = step[SHARPNESS] / point[SHARPNESS]
    return max(growing_reach(point[OFFSET], step[OFFSET]), 0.3 * growth, -2.5 * growth)


cdef inline void to_params(
    const Model* model, const double* point, double* params, double* sizes,
) noexcept nogil:
    cdef double position = point[OFFSET] / point[SHARPNESS], unit = model.data.frame.unit
    if (<const Standard*>model.detail).has_shape:
        sizes[0] = params[0] = point[SHARPNESS]
        sizes[1] = params[1] = from_y(model.data.frame, position)
    else:
        params[0] = position * model.data.frame.span + (
            log(unit) if model.data.frame.support == POSITIVE else unit)
        sizes[0] = sizes[1] = params[1] = model.data.frame.span / point[SHARPNESS]


cdef inline void jacobian(const Model* model, const double* point, double* rows) noexcept nogil:
    cdef bint has_shape = (<const Standard*>model.detail).has_shape
    cdef double inverse = 1.0 / point[SHARPNESS]
    cdef double* position = rows + 2 * position_index(model)
    cdef double* other = rows + 2 * (1 - position_index(model))
    position[OFFSET] = inverse if has_shape else 1.0
    position[SHARPNESS] = -point[OFFSET] * inverse * position[OFFSET]
    other[OFFSET] = 0.0
    other[SHARPNESS] = inverse if has_shape else -inverse


cdef inline Family location_scale_family(const Standard* standard, Support support) noexcept nogil:
    return Family(
        n_params=2, support=support, finite_at_zero=False, has_mu=not standard.has_shape,
        logs_shape=False, detail=standard, absorb=NULL, judge=judge, start=start, move_to=move_to,
        exact_jet=NULL, log_density=log_density, log_tail=log_tail, em_step=NULL, bend=bend,
        mean=mean_at, reach=reach, to_params=to_params, jacobian=jacobian, upper_reach=0.0,
    )
