# Profile limits for one fitted sample. A free zero fraction, and around that a free location,
# each add a search over the values that the likelihood admits for it.

from libc.math cimport INFINITY, NAN, exp, log, sqrt

from fastem._core.condense cimport USE_PANELS, Condenser
from fastem._core.estimate cimport fit_finer, read_and_fit
from fastem._core.family cimport MAX_JET, MAX_PARAMS, Given
from fastem._core.fitter cimport (
    BOUNDARY, INTERRUPTED, MISSING_DATA, Estimate, Fitter, evaluate_for_solver, fail,
)
from fastem._core.inquiry cimport LIKELIHOOD, PARAMETER, SURVIVAL, Inquiry, Topic
from fastem._core.line cimport Edge, Line, Reading, Secant, Span, by_secant, find_edge, highest
from fastem._core.location cimport read_at_lowest
from fastem._core.reader cimport ZEROS_SEPARATE, Zeros
from fastem._core.region cimport Region, extreme, set_region
from fastem._core.rows cimport Rows
from fastem._core.solver cimport NEWTON, Settings
from fastem._core.summary cimport Question, compose, in_units, is_signed
from fastem._core.zeros cimport Binomial, count_zeros, zero_edge, zero_loglik

cdef extern from *:
    # In logs, from the estimate's gap. Wider, adding the gap rounds the data away.
    const double GAP_WIDENING "11.0"
    const double GAP_NARROWING "60.0"

cdef struct Surveyor:
    Fitter* fitter
    Condenser* condenser
    Rows rows
    Estimate last  # at a known location
    Region region
    Binomial binomial
    double loc
    # If the location is free, and not at the lowest value:
    bint shifts
    double log_gap
    double top
    Secant secant
    Edge gaps[2]
    bint reaches_ceiling
    # At work on:
    Question question
    double side
    double drop       # in all
    double drop_here  # what the location has left of that
    double drop_left  # ... and the zero fraction


cdef inline bint has_fit(Surveyor* self) noexcept nogil:
    """Centre the region on the last fit, if that succeeded."""
    if self.last.status <= BOUNDARY:
        set_region(&self.region, self.fitter, self.last.point)
    return self.last.status <= BOUNDARY


cdef inline double part_limit(void* context, Question question) noexcept nogil:
    cdef Surveyor* self = <Surveyor*>context
    cdef double limit
    while self.last.status <= BOUNDARY:
        limit = extreme(&self.region, question, self.side, self.drop_left)
        if not (self.region.too_coarse and self.condenser.mode == USE_PANELS):
            return in_units(self.condenser.data.frame, question, limit)
        fit_finer(self.fitter, self.condenser, &self.rows, &self.last)
        has_fit(self)
    return self.side * INFINITY


cdef inline double limit_at_fraction(void* context, double fraction) noexcept nogil:
    """Times the side, as in all the searches."""
    cdef Surveyor* self = <Surveyor*>context
    cdef const Binomial* binomial = &self.binomial
    self.drop_left = self.drop_here
    fraction = min(max(fraction, 0.0), 1.0 - 1e-16)
    if fraction != binomial.fraction:
        self.drop_left -= zero_loglik(binomial, binomial.fraction) - zero_loglik(binomial, fraction)
    return self.side * compose(
        part_limit, self, self.fitter.reader.family, self.question, self.loc, fraction)


cdef inline double limit_at_location(Surveyor* self, double drop) noexcept nogil:
    cdef Binomial* binomial = &self.binomial
    cdef Edge ends[2]
    self.drop_here = drop
    if binomial.is_fixed or self.question.topic == PARAMETER:
        return limit_at_fraction(self, binomial.fraction)
    ends[0] = zero_edge(binomial, -1.0, drop)
    ends[1] = zero_edge(binomial, 1.0, drop)
    return highest(Span(limit_at_fraction, self, &ends[0]), binomial.fraction)


cdef inline double fit_at_gap(Surveyor* self, double log_gap) noexcept nogil:
    """The location's profile log-likelihood, as in location.pxd."""
    if self.last.status >= MISSING_DATA:
        return NAN
    self.rows.gap = exp(log_gap)
    self.loc = self.rows.loc - self.rows.gap
    read_and_fit(self.fitter, self.condenser, &self.rows, &self.last)
    return self.last.loglik


cdef inline Reading probe_gap(void* context, double log_gap) noexcept nogil:
    cdef Surveyor* self = <Surveyor*>context
    return by_secant(&self.secant, log_gap, fit_at_gap(self, log_gap))


cdef inline double limit_at_gap(void* context, double log_gap) noexcept nogil:
    cdef Surveyor* self = <Surveyor*>context
    cdef double drop = fit_at_gap(self, log_gap) - (self.top - self.drop)
    if not has_fit(self):  # the likelihood runs to an edge here
        return NAN if drop < 0.0 else INFINITY
    return limit_at_location(self, drop)


cdef inline double find_dip(Surveyor* self, double low, double high) noexcept nogil:
    """Where the profile is lowest between two log gaps, by bisection on its slope."""
    cdef double middle = high
    for _ in range(14):
        middle = 0.5 * (low + high)
        if fit_at_gap(self, middle + 1e-3) > fit_at_gap(self, middle - 1e-3):
            high = middle
        else:
            low = middle
    return middle


cdef inline void find_gaps(Surveyor* self, double error) noexcept nogil:
    """`error` is that of the log gap.

    The estimate is an interior maximum, so its region ends where the profile turns up again
    towards the lowest value. Beyond that dip the likelihood is unbounded, and admits anything.
    """
    cdef double first = sqrt(2.0 * self.drop) * error, at = self.log_gap, level, value, last, step
    cdef Line line = Line(probe_gap, self, 1e-6, 0.7, 1.0, GAP_WIDENING)
    first = step = max(first, 1e-9) if first < 0.5 else 0.5
    self.top = last = fit_at_gap(self, at)
    level = self.top - self.drop
    self.secant = Secant(self.top, at, 0.0)
    self.gaps[1] = find_edge(line, 1.0, level, at, at + first)
    while True:
        at -= step
        value = fit_at_gap(self, at)
        if value > last:
            at = find_dip(self, at, min(at + 2.0 * step, self.log_gap))
            value = fit_at_gap(self, at)
            break
        if not value >= level or at < max(self.log_gap - GAP_NARROWING, -690.0):
            break
        last, step = value, 1.2 * step
    self.gaps[0] = Edge(at, value, False)
    self.reaches_ceiling = value >= level
    if not self.reaches_ceiling:
        self.secant = Secant(self.top, self.log_gap, 0.0)
        self.gaps[0] = find_edge(line, -1.0, level, self.log_gap, at)


cdef inline double parameter_limit(Surveyor* self, int j, bint has_location) noexcept nogil:
    """Of the location or the zero fraction, which follow the family's parameters."""
    cdef const Edge* gap = &self.gaps[self.side < 0.0]
    if not has_location or j > self.fitter.reader.family.n_params:
        return zero_edge(&self.binomial, self.side, self.drop).x
    if self.shifts and not (gap.is_open or (self.side > 0.0 and self.reaches_ceiling)):
        return self.rows.loc - exp(gap.x)
    return self.rows.loc if self.side > 0.0 else -INFINITY


cdef inline double find_limit(Surveyor* self, bint has_location) noexcept nogil:
    cdef Topic topic = self.question.topic
    cdef int j = <int>self.question.argument if topic == PARAMETER else 0
    cdef double limit
    if j >= self.fitter.reader.family.n_params:
        return parameter_limit(self, j, has_location)
    if self.shifts:
        limit = highest(Span(limit_at_gap, self, &self.gaps[0]), self.log_gap)
    else:
        limit = limit_at_location(self, self.drop)
    limit = self.side * (limit if limit == limit else INFINITY)
    if topic == SURVIVAL:
        return exp(min(limit, 0.0))
    if topic == PARAMETER and not is_signed(self.fitter.reader.family, j):
        return exp(limit)
    return limit


cdef inline double loglik_at(Fitter* fitter, const double* params) noexcept nogil:
    """Of the sample that was last fitted, at the family's parameters."""
    cdef Given given = fitter.model.given
    cdef double point[MAX_PARAMS]
    cdef double jet[MAX_JET]
    fitter.model.given = Given(given.fixed, (1 << MAX_PARAMS) - 1, params, given.zero_fraction)
    fitter.reader.family.start(&fitter.model, point)
    fitter.model.given = given
    evaluate_for_solver(fitter, point, 0.0, jet)
    return jet[0] + fitter.constant


cdef inline void set_up(Surveyor* self, const Estimate* fitted, bint has_location) noexcept nogil:
    """Return to the maximum, from wherever the fit has left the condenser."""
    cdef Fitter* fitter = self.fitter
    cdef Settings settings = fitter.settings
    cdef int n = fitter.reader.family.n_params
    cdef double gap = fitted.ceiling - fitted.params[n]
    self.last = fitted[0]
    self.loc = fitted.params[n] if has_location else self.rows.loc
    self.binomial = Binomial(0.0, 1.0, 0.0, True)
    if fitter.reader.zeros == ZEROS_SEPARATE:
        self.binomial = count_zeros(self.condenser, fitter.model.given.zero_fraction)
    fitter.tracing = False
    fitter.settings = Settings(NEWTON, 1e-10, 1000)
    self.shifts = has_location and not fitted.at_ceiling
    if has_location:
        self.rows.has_location, self.rows.loc = True, fitted.ceiling
    if self.shifts:
        self.log_gap = log(gap)
        if self.drop > 0.0:
            find_gaps(self, fitted.se[n] / gap)
        fit_at_gap(self, self.log_gap)
    elif has_location:  # fastem/_inference/edges.py allows for its doubt
        read_at_lowest(fitter, &self.rows, fitted.loglik == fitted.loglik)
        read_and_fit(fitter, self.condenser, &self.rows, &self.last)
    elif settings.method != NEWTON or settings.tol > 1e-7:
        read_and_fit(fitter, self.condenser, &self.rows, &self.last)
    has_fit(self)


cdef inline void answer(
    Fitter* fitter, Condenser* condenser, const Rows* rows, Estimate* fitted, bint has_location,
    Inquiry inquiry,
) noexcept nogil:
    """Write a lower and an upper limit for each argument, or the log-likelihood at each point."""
    cdef const double* arguments = inquiry.arguments
    cdef double* out = inquiry.answers
    cdef Surveyor self
    cdef Settings settings = fitter.settings
    cdef Zeros zeros = fitter.reader.zeros
    cdef bint tracing = fitter.tracing
    cdef Py_ssize_t i
    cdef int n = fitter.reader.family.n_params, side
    self.fitter, self.condenser, self.rows, self.drop = fitter, condenser, rows[0], inquiry.drop
    set_up(&self, fitted, has_location)
    for i in range(inquiry.count):
        if fitter.reader.pulse.stopped or self.last.status >= MISSING_DATA:
            break
        if inquiry.topic == LIKELIHOOD:
            if i % n == 0 and i + n <= inquiry.count:
                out[2 * i] = loglik_at(fitter, arguments + i)
            continue
        self.question = Question(inquiry.topic, arguments[i], 1.0 - arguments[i])
        for side in range(2):
            self.side = 2.0 * side - 1.0
            if inquiry.wants[side]:
                out[2 * i + side] = find_limit(&self, has_location)
    if fitter.reader.pulse.stopped or self.last.status >= MISSING_DATA:
        fail(fitted, INTERRUPTED if fitter.reader.pulse.stopped else self.last.status, NULL)
    fitter.settings, fitter.reader.zeros, fitter.tracing = settings, zeros, tracing
