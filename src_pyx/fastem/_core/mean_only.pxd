# What the families share whose one parameter is their mean.
# The working coordinate is log(mean / unit).

from libc.math cimport exp, log1p

from fastem._core.elementary cimport greater
from fastem._core.family cimport Model
from fastem._core.starts cimport growing_reach


cdef inline void move_to(Model* model, const double* point) noexcept nogil:
    model.state[0] = point[0]


cdef inline double log_growth(double excess) noexcept nogil:
    """An M-step, given the completed mean over the current one, less 1.

    From a mean that is many decades too high, rounding leaves only a part of the step.
    """
    return log1p(greater(excess, 1e-8 - 1.0))


cdef inline double reach(const double* point, const double* step) noexcept nogil:
    return growing_reach(point[0], step[0])


cdef inline void to_params(
    const Model* model, const double* point, double* params, double* sizes,
) noexcept nogil:
    cdef double root = exp(0.5 * point[0])
    sizes[0] = params[0] = model.data.frame.unit * root * root


cdef inline void jacobian(const Model* _model, const double* _point, double* rows) noexcept nogil:
    rows[0] = 1.0
