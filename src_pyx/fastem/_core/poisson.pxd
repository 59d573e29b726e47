# The Poisson family. Its tails are incomplete gamma functions: P(X > c) = P(c + 1, mean).

from libc.math cimport exp, log

from fastem._core.elementary cimport deviance, greater, lesser, log_ratio
from fastem._core.existence cimport judge_position
from fastem._core.family cimport Bend, Condensed, Curve, Family, Model, Points, Verdict
from fastem._core.frame cimport COUNTS
from fastem._core.incomplete_gamma cimport (
    FOR_FIT, Arguments, IncompleteGamma, LogTails, log_tails, set_shape,
)
from fastem._core.log_gamma cimport LogGamma, set_log_gamma
from fastem._core.mean_only cimport jacobian, log_growth, move_to, reach, to_params
from fastem._core.rows cimport EXACT, INTERVAL, KINDS, LEFT, RIGHT, WINDOW
from fastem._core.starts cimport Range, stand_in, telling_range


cdef inline double mean_of(const Model* model) noexcept nogil:
    return exp(lesser(greater(model.state[0], -700.0), 600.0))


cdef inline void log_density(Model* model, const double* y, int count, double* out) noexcept nogil:
    cdef Curve* terms = <Curve*>out
    cdef double mean = mean_of(model), x
    cdef LogGamma gamma
    cdef int i
    for i in range(count):
        x = y[i]
        terms.value[i] = terms.second[i] = -mean
        terms.first[i] = x - mean
        if x > 0.0:
            set_log_gamma(&gamma, x, log(x))
            terms.value[i] = gamma.offset - x * deviance((mean - x) / x, log_ratio(mean, x))


cdef inline void log_tail(
    Model* model, bint upper, const double* y, int count, double* out,
) noexcept nogil:
    cdef Curve* terms = <Curve*>out
    cdef double mean = mean_of(model), a
    cdef IncompleteGamma function
    cdef Arguments arguments
    cdef LogTails tails
    cdef int i
    arguments.x[0] = mean
    for i in range(count):
        a = y[i] + 1.0
        set_shape(&function, a, log(a), FOR_FIT)
        arguments.log_x[0] = log_ratio(mean, a)
        arguments.excess[0] = (mean - a) / a
        log_tails(&function, not upper, &arguments, 1, &tails)
        terms.value[i] = tails.value[0]
        terms.first[i] = tails.d_t[0]
        terms.second[i] = tails.d_tt[0]


cdef inline Verdict judge(const Model* model) noexcept nogil:
    cdef const Condensed* data = model.data
    cdef double low = data.weight[<int>EXACT] + data.weight[<int>LEFT]
    cdef double high = (data.weight[<int>RIGHT] + data.weight[<int>INTERVAL]
                        + data.weight[WINDOW + <int>RIGHT] + data.weight[WINDOW + <int>INTERVAL])
    if low > 0.0 and high == 0.0 and data.highest_lower <= 0.0:  # every row allows 0
        return Verdict(NULL, True)
    return judge_position(model)


cdef inline void start(const Model* model, double* point) noexcept nogil:
    cdef const Condensed* data = model.data
    cdef const Points* points
    cdef Range telling = telling_range(data)
    cdef double total = 0.0, weight = 0.0, y
    cdef Py_ssize_t i
    cdef int kind
    if model.given.known:
        point[0] = log(model.given.values[0])
        return
    for kind in range(<int>KINDS):
        points = &data.points[kind]
        for i in range(points.count):
            y = stand_in(points, i, telling)
            if kind == RIGHT:
                y += 1.0 + 0.5 * greater(y, 0.0) ** 0.5
            total += points.weight[i] * (y + 0.5 if kind == INTERVAL else y)
            weight += points.weight[i]
    point[0] = log(total / weight if total > 0.0 else 0.5)


cdef inline void em_step(
    const Model* _model, const double* point, const double* score, double weight,
    double* next_point,
) noexcept nogil:
    next_point[0] = point[0] + log_growth(score[0] / weight / exp(point[0]))


cdef inline Bend bend(const Model* _model, const double* point) noexcept nogil:
    """With no width, so that no interval of counts is taken by quadrature."""
    return Bend(exp(point[0]) - 1.0, 0.0)


cdef inline double mean_at(const Model* _model, const double* point) noexcept nogil:
    return exp(point[0])


cdef inline Family poisson_family() noexcept nogil:
    return Family(
        n_params=1, support=COUNTS, finite_at_zero=False, has_mu=False, logs_shape=False,
        detail=NULL, absorb=NULL, judge=judge, start=start, move_to=move_to, exact_jet=NULL,
        log_density=log_density, log_tail=log_tail, em_step=em_step, bend=bend, mean=mean_at,
        reach=reach, to_params=to_params, jacobian=jacobian, upper_reach=0.0,
    )
