# A summary of a fitted distribution from its parameters alone, with the delta method's error.

from libc.math cimport INFINITY, NAN, exp, fabs, log, sqrt
from libc.string cimport memset

from fastem._core.family cimport (
    CHUNK, MAX_JET, MAX_PARAMS, Condensed, Family, Given, Model, position_parameter,
)
from fastem._core.fitter cimport MAX_REPORTED, Estimate
from fastem._core.frame cimport COUNTS, REAL, Frame, all_to_y, floor_of
from fastem._core.inquiry cimport QUANTILE, SURVIVAL
from fastem._core.summary cimport (
    Gauge, Question, compose, in_units, is_signed, measure, own_limit,
)

cdef struct Distribution:
    Gauge gauge
    Model model
    Condensed frame_only
    double point[MAX_PARAMS]
    double loc
    double zero
    int loc_at   # among the parameters, or -1
    int zero_at


cdef inline void set_distribution(
    Distribution* self, const Family* family, bint has_location, bint has_zeros,
) noexcept nogil:
    memset(self, 0, sizeof(Distribution))
    self.gauge = Gauge(family, &self.model, False, 0.0)
    self.model.detail, self.model.data = family.detail, &self.frame_only
    self.loc_at = family.n_params if has_location else -1
    self.zero_at = family.n_params + has_location if has_zeros else -1


cdef inline void set_params(Distribution* self, const double* params, double loc) noexcept nogil:
    """The frame is put at the distribution itself, so that no digits are lost far from 0."""
    cdef const Family* family = self.gauge.family
    cdef Frame frame = Frame(family.support, params[position_parameter(family)], 1.0)
    if family.support == REAL:
        frame.span = params[1]
    elif family.support == COUNTS:
        frame.unit = 1.0
    elif family.has_mu:
        frame.unit = exp(min(max(frame.unit, -700.0), 700.0))
    self.frame_only.frame = frame
    self.model.given = Given(0, (1 << MAX_PARAMS) - 1, params, 0.0)
    family.start(&self.model, self.point)
    self.loc = loc if self.loc_at < 0 else params[self.loc_at]
    self.zero = 0.0 if self.zero_at < 0 else params[self.zero_at]


cdef inline double part_value(void* context, Question question) noexcept nogil:
    cdef Distribution* self = <Distribution*>context
    return in_units(self.frame_only.frame, question, measure(&self.gauge, self.point, question))


cdef inline double summarise(Distribution* self, Question question) noexcept nogil:
    return compose(part_value, self, self.gauge.family, question, self.loc, self.zero)


cdef inline double look_up(void* context, Question _question) noexcept nogil:
    return min((<double*>context)[0], 0.0)


cdef inline void survivals(Distribution* self, double* limits, int count) noexcept nogil:
    """As `summarise`, in place, with the family's tails at up to CHUNK limits in one call."""
    cdef const Family* family = self.gauge.family
    cdef Frame frame = self.frame_only.frame
    cdef double terms[MAX_JET * CHUNK]
    cdef double y[CHUNK]
    cdef int i
    y[0] = 0.0
    for i in range(count):
        y[i] = own_limit(family, limits[i], self.loc)
        y[i] = y[i] if floor_of(family.support) < y[i] < INFINITY else frame.unit  # or unused
    all_to_y(frame, y, y, count)
    family.move_to(&self.model, self.point)
    family.log_tail(&self.model, True, y, count, terms)
    for i in range(count):
        terms[i] = terms[i] if self.point[0] > -INFINITY else -INFINITY  # a mean count of 0
        limits[i] = compose(
            look_up, &terms[i], family, Question(SURVIVAL, limits[i], NAN), self.loc, self.zero)


cdef inline double smooth_summary(
    Distribution* self, const double* params, double loc, Question question,
) noexcept nogil:
    """For a survival probability, log(-log) of it."""
    set_params(self, params, loc)
    return log(-summarise(self, question)) if question.topic == SURVIVAL else summarise(
        self, question)


cdef inline double wald_limit(double value, double step, double low, double high) noexcept nogil:
    """A step from `value` on the scale that stretches the range over all numbers."""
    cdef double below = value - low, above = high - value, limit = value + step
    if step == 0.0:
        return value
    if low > -INFINITY and high < INFINITY:
        limit = low + (high - low) / (1.0 + above / below * exp(-step / below - step / above))
    elif low > -INFINITY:
        limit = low + below * exp(step / below)
    elif high < INFINITY:
        limit = high - above * exp(-step / above)
    return limit


cdef inline double delta_error(
    Distribution* self, const Estimate* fit, int n, double loc, double weight, Question question,
) noexcept nogil:
    """The error of `smooth_summary`, by differences along the covariance's Cholesky factor.

    Differences along the axes would cancel on a ridge. A parameter at an edge counts as known.
    """
    cdef const Family* family = self.gauge.family
    cdef double factor[MAX_REPORTED][MAX_REPORTED]
    cdef double centre[MAX_REPORTED]
    cdef double moved[MAX_REPORTED]
    cdef double sizes[MAX_REPORTED]
    cdef double changes[MAX_REPORTED]
    cdef double error = 0.0, largest = 0.0, entry, step, change, sign
    cdef bint in_logs, is_whole = family.support == COUNTS and question.topic == QUANTILE
    cdef int j, k, i
    for j in range(n):
        centre[j] = sizes[j] = fit.params[j]
        if j < family.n_params and fit.se[j] != fit.se[j]:
            return NAN
        if j == self.zero_at:
            sizes[j] = min(centre[j], 1.0 - centre[j])
        elif j == self.loc_at:
            sizes[j] = fit.ceiling - centre[j]
        elif is_signed(family, j):
            sizes[j] = fit.params[1]
    if family.support == REAL or (self.loc_at < 0 and self.zero_at < 0):  # spare a shift's rounding
        question.argument -= (centre[0] if family.support == REAL else loc) * (
            question.topic == SURVIVAL)
        loc = 0.0
        centre[0] *= family.support != REAL
    for k in range(n):
        step, changes[k] = 1e-3 * sqrt(weight), 0.0
        for j in range(n):
            entry = 0.0
            if j >= k and fit.se[j] > 0.0 and fit.se[k] > 0.0:
                entry = fit.correlation[j * MAX_REPORTED + k]
                for i in range(k):
                    entry -= factor[j][i] * factor[k][i]
                if j == k and not entry > 1e-13:  # the correlation has been rounded to 1
                    return NAN
                entry = sqrt(entry) if j == k else entry / factor[k][k]
                step = min(step, 1e-5 * sizes[j] / fabs(entry * fit.se[j]))
            factor[j][k] = entry
        if not fit.se[k] > 0.0:
            continue
        step = 1.0 if is_whole else step  # a whole quantile moves only in jumps
        change = 0.0
        for i in range(2):
            sign = 2.0 * i - 1.0
            for j in range(n):
                entry = sign * step * factor[j][k] * fit.se[j] if factor[j][k] else 0.0
                in_logs = j < family.n_params and not is_signed(family, j)
                moved[j] = centre[j] * exp(entry / centre[j]) if in_logs else centre[j] + entry
            change += sign * smooth_summary(self, moved, loc, question)
        changes[k] = change / (2.0 * step)
        largest = max(largest, fabs(changes[k]))
    for k in range(n):  # in units that keep the squares in range
        error += (changes[k] / largest) ** 2 if changes[k] else 0.0
    error = largest * sqrt(error)
    return error if error < INFINITY else NAN
