# One thread's means of fitting, and how the solver sees a family's likelihood through them.

from libc.math cimport fabs

from fastem._core.condense cimport USE_PANELS
from fastem._core.family cimport MAX_PARAMS, Model, hessian_at
from fastem._core.likelihood cimport Likelihood, evaluate
from fastem._core.linear cimport dot
from fastem._core.memory cimport Buffer, reserve
from fastem._core.pulse cimport interrupted
from fastem._core.reader cimport Reader
from fastem._core.solver cimport Settings

cdef extern from *:
    # Accuracy: how far the panels' estimated error may move a parameter, relatively.
    # The estimate is pessimistic by two digits or more.
    const double PANEL_TOLERANCE "2e-12"

cdef enum:
    MAX_REPORTED = MAX_PARAMS + 2  # with a free location and a zero fraction

cdef enum Status:  # fastem.Status, then what ends a whole batch
    CONVERGED
    BOUNDARY
    NO_MLE
    INVALID_DATA
    NOT_CONVERGED
    MISSING_DATA
    NO_MEMORY
    INTERRUPTED

cdef struct Estimate:
    Status status
    const char* cause  # of a failure, by the name that fastem/_explain.py knows
    Py_ssize_t row     # the first offending one, or -1
    Py_ssize_t n_iter
    int passes         # over the data that were completed
    double loglik
    double ceiling     # of a free location: the lowest upper end of any row
    bint at_ceiling
    double point[MAX_PARAMS]  # in working coordinates
    double params[MAX_REPORTED]
    double se[MAX_REPORTED]
    double correlation[MAX_REPORTED * MAX_REPORTED]

cdef struct Fitter:  # one thread's
    # Set by the caller, who also sets `model.given` and releases `trace`:
    Reader reader
    Settings settings
    bint tracing
    Buffer trace  # for each iterate, the parameters and the log-likelihood
    # Set for each sample:
    Py_ssize_t traced
    Model model
    Likelihood likelihood
    double constant  # that the likelihood leaves out
    double panel_error  # how far the panels may move a parameter, as seen from the last point
    bint trace_is_exact


cdef inline double step_length(
    void* context, const double* point, const double* step,
) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    cdef double jacobian[MAX_PARAMS * MAX_PARAMS]
    cdef double length = 0.0, change
    cdef int n = self.reader.family.n_params, j
    self.reader.family.jacobian(&self.model, point, jacobian)
    for j in range(n):
        change = fabs(dot(n, jacobian + j * n, step))
        length = length if change <= length else change
    return length


cdef inline double step_reach(
    void* context, const double* point, const double* step,
) noexcept nogil:
    return (<Fitter*>context).reader.family.reach(point, step)


cdef inline bint evaluate_for_solver(
    void* context, const double* point, double _least, double* jet,
) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    cdef double* errors = self.likelihood.errors
    cdef int n = self.reader.family.n_params, j
    evaluate(&self.likelihood, point, jet)
    self.panel_error = 0.0
    if self.likelihood.condenser.mode == USE_PANELS:
        for j in range(n):
            errors[j] = errors[j] / jet[hessian_at(n, j, j)] if errors[j] else 0.0
        self.panel_error = step_length(self, point, errors)
    return not interrupted(self.reader.pulse, 200)


cdef inline void em_step(
    void* context, const double* point, const double* score, double* next_point,
) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    cdef double weight = self.model.data.total_weight + max(self.likelihood.unseen, 0.0)
    self.reader.family.em_step(&self.model, point, score, weight, next_point)


cdef inline void write_params(
    Fitter* self, const double* point, int verbatim, double* params, double* sizes,
) noexcept nogil:
    """The parameters whose bits are set in `verbatim` are written as they were given."""
    cdef int j
    self.reader.family.to_params(&self.model, point, params, sizes)
    for j in range(self.reader.family.n_params):
        if verbatim >> j & 1:
            params[j] = self.model.given.values[j]


cdef inline bint add_to_trace(void* context, const double* point, double value) noexcept nogil:
    cdef Fitter* self = <Fitter*>context
    cdef double sizes[MAX_PARAMS]
    cdef int n = self.reader.family.n_params
    cdef double* entry = <double*>reserve(&self.trace, (self.traced + 1) * (n + 1) * sizeof(double))
    if entry == NULL:
        return False
    entry += self.traced * (n + 1)
    write_params(self, point, self.model.given.fixed if self.traced else self.model.given.known,
                 entry, sizes)
    entry[n] = value + self.constant
    self.traced += 1
    self.trace_is_exact &= self.panel_error <= PANEL_TOLERANCE
    return True


cdef inline void fail(Estimate* out, Status status, const char* cause) noexcept nogil:
    out.status = status
    out.cause = cause
