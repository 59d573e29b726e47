# The exponential family: a Weibull of shape 1, whose sufficient statistic is the mean (`centre`).

from libc.math cimport exp, log

from fastem._core.elementary cimport log_ratio
from fastem._core.existence cimport judge_position
from fastem._core.family cimport (
    CHUNK, Bend, Condensed, Curve, Exact, Family, Model, Points, Verdict,
)
from fastem._core.frame cimport POSITIVE
from fastem._core.mean_only cimport jacobian, log_growth, move_to, reach, to_params
from fastem._core.rows cimport BLOCK, KINDS, RIGHT
from fastem._core.starts cimport Range, stand_in, telling_range
from fastem._core.stripes cimport Extent, Moments, moments_about, sum_where, survey
from fastem._core.weibull cimport STEEP_REACH, extreme_log_density, extreme_log_tail, hazard


cdef inline Extent absorb(
    Exact* total, const double* x, const double* weights, int padded,
) noexcept nogil:
    cdef Moments sums = moments_about(x, padded, 0.0)
    cdef Extent extent = sums.extent if weights == NULL else survey(x, weights, padded)
    cdef double shares[BLOCK]
    cdef double weight = total.weight + extent.weight, scale = 1.0 / weight, part
    cdef int i
    if not extent.weight > 0.0:
        return extent
    if weights == NULL and extent.high < 1e300:
        part = sums.total * scale
    else:
        for i in range(padded):
            shares[i] = x[i] * (scale if weights == NULL else weights[i] * scale)
        part = sum_where(shares, x, padded)
    total.centre = total.centre * (total.weight / weight) + part
    total.weight = weight
    return extent


cdef inline void exact_jet(Model* model, double* jet) noexcept nogil:
    cdef const Exact* exact = &model.data.exact
    cdef double ratio = hazard(exact.y - model.state[0]) if exact.centre > 0.0 else 0.0
    jet[0] = -exact.weight * (model.state[0] + ratio)
    jet[1] = exact.weight * (ratio - 1.0)
    jet[2] = -exact.weight * ratio


cdef inline void chain_rule(
    Model* model, bint density, bint upper, const double* y, int count, Curve* terms,
) noexcept nogil:
    cdef double z[CHUNK]
    cdef int i
    z[0] = 0.0
    for i in range(count):
        z[i] = y[i] - model.state[0]
    if density:
        extreme_log_density(z, count, terms)
    else:
        extreme_log_tail(upper, z, count, terms)
    for i in range(count):
        terms.first[i] = -terms.first[i]


cdef inline void log_density(Model* model, const double* y, int count, double* out) noexcept nogil:
    chain_rule(model, True, False, y, count, <Curve*>out)


cdef inline void log_tail(
    Model* model, bint upper, const double* y, int count, double* out,
) noexcept nogil:
    chain_rule(model, False, upper, y, count, <Curve*>out)


cdef inline Verdict judge(const Model* model) noexcept nogil:
    if model.data.exact.weight > 0.0 and model.data.highest_lower <= 0.0:  # all at the location
        return Verdict("common_point", False)
    return judge_position(model)


cdef inline void start(const Model* model, double* point) noexcept nogil:
    """The time at risk over the failures: the answer itself, if all censoring is on the right."""
    cdef const Condensed* data = model.data
    cdef const Points* points
    cdef Range telling = telling_range(data)
    cdef double top = telling.high if 500.0 < telling.high < 1e4 else 0.0  # keeps the sum finite
    cdef double exposure = data.exact.weight * exp(data.exact.y - top), scale
    cdef Py_ssize_t i
    cdef int kind
    if model.given.known:
        point[0] = log_ratio(model.given.values[0], data.frame.unit)
        return
    for kind in range(<int>RIGHT, <int>KINDS):
        points = &data.points[kind]
        for i in range(points.count):
            exposure += points.weight[i] * hazard(stand_in(points, i, telling) - top)
    scale = exposure / (data.total_weight - data.weight[<int>RIGHT])
    point[0] = top + log(scale) if 0.0 < scale < 1e308 else 0.0


cdef inline void em_step(
    const Model* _model, const double* point, const double* score, double weight,
    double* next_point,
) noexcept nogil:
    next_point[0] = point[0] + log_growth(score[0] / weight)


cdef inline Bend bend(const Model* _model, const double* point) noexcept nogil:
    return Bend(point[0], 0.7)


cdef inline double mean(const Model* _model, const double* point) noexcept nogil:
    return point[0]


cdef inline Family exponential_family() noexcept nogil:
    return Family(
        n_params=1, support=POSITIVE, finite_at_zero=True, has_mu=False, logs_shape=False,
        detail=NULL, absorb=absorb, judge=judge, start=start, move_to=move_to, exact_jet=exact_jet,
        log_density=log_density, log_tail=log_tail, em_step=em_step, bend=bend, mean=mean,
        reach=reach, to_params=to_params, jacobian=jacobian, upper_reach=STEEP_REACH,
    )
