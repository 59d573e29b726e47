# A free location, by its profile likelihood. Each point of the profile is an ordinary fit at
# a known location, so every family, kind of row and fast path serves here too.
#
# The profile is taken in the log of the gap between the location and the lowest upper end of
# any row. It is analytic there within pi of the real axis, so steps of 1 miss little and
# Chebyshev interpolation finds a maximum, its curvature and the other parameters' slopes.

from libc.math cimport INFINITY, NAN, exp, fabs, log, nextafter, sqrt

from fastem._core.chebyshev cimport NODES, Series, differentiate, interpolate, value_at
from fastem._core.condense cimport SURVEY, Condenser, begin, feed, total_count
from fastem._core.estimate cimport read_and_fit
from fastem._core.family cimport MAX_PARAMS
from fastem._core.fitter cimport (
    BOUNDARY, CONVERGED, INVALID_DATA, MAX_REPORTED, NO_MLE, NOT_CONVERGED, Estimate, Fitter, fail,
)
from fastem._core.reader cimport ZEROS_KEPT, ZEROS_SEPARATE, Zeros
from fastem._core.rows cimport INTERVAL, LEFT, Rows
from fastem._core.solver cimport NEWTON, Settings

cdef extern from *:
    # The log of the widest gap over the data's range. Beyond it, a family is its limit.
    const double WIDEST "6.5"
    const double FAR_STEP "2.5"  # out there, the profile is nearly quadratic in 1 / gap
    const double KINK "1e-3"  # a profile that is not smooth over this distance has a kink

cdef struct Profile:
    Fitter* fitter
    Condenser* condenser
    Rows rows
    double spread   # the data's range
    double nearest  # from the lowest upper end to the next
    double weight
    double tied     # the weight of the exact values at the lowest upper end
    bint rough      # whether a fit has run to an edge since this was last cleared
    Estimate* last

cdef struct Peak:
    double log_gap
    double value      # -inf if there is no peak
    double curvature  # NaN at a kink
    double slopes[MAX_PARAMS]  # of the other parameters

cdef struct Scan:
    Peak best
    int first_move  # the first clear change of the profile as the gap closes: 1 up, -1 down
    int last_move
    double far_value   # at the widest gap
    double near_value  # where the gap is small beside `nearest`


cdef inline bint is_hopeless(const Profile* self) noexcept nogil:
    """Whether the last fit failed in a way that no other location can mend."""
    return self.last.status == INVALID_DATA or self.last.status > NOT_CONVERGED


cdef inline double profile_at(Profile* self, double log_gap) noexcept nogil:
    if is_hopeless(self):
        return NAN
    self.rows.gap = exp(log_gap)
    read_and_fit(self.fitter, self.condenser, &self.rows, self.last)
    self.rough |= self.last.status != CONVERGED
    return self.last.loglik  # of a fit that ran to an edge, its supremum; or NaN


cdef inline double noise(const Profile* self, double log_gap, double value) noexcept nogil:
    """How much of the profile may be rounding. Adding a wide gap rounds the data itself."""
    return 1e-6 * self.weight * self.rough + 1e-12 * (
        fabs(value) + self.weight * (1.0 + 0.01 * exp(log_gap) / self.spread))


cdef inline double highest_crest(const Series* series, const Series* slope) noexcept nogil:
    """Where in (-1, 1) the series has its highest local maximum, or NaN."""
    cdef double best = NAN, low, high, middle, before = value_at(slope, -1.0), after
    cdef int cell
    for cell in range(32):
        low, high = cell / 16.0 - 1.0, (cell + 1) / 16.0 - 1.0
        after = value_at(slope, high)
        if before > 0.0 >= after:
            for _ in range(40):
                middle = 0.5 * (low + high)
                low, high = (middle, high) if value_at(slope, middle) > 0.0 else (low, middle)
            if not value_at(series, low) <= value_at(series, best):
                best = low
        before = after
    return best


cdef inline void refine(Profile* self, double low, double high, Peak* best) noexcept nogil:
    """Look for a local maximum between two log gaps, and keep it if it is the best so far."""
    cdef const double* nodes = &self.fitter.reader.chebyshev.at_node[1][0]  # descending
    cdef double values[NODES]
    cdef double params[MAX_PARAMS][NODES]
    cdef Series series, slope, curvature
    cdef double middle, half, crest
    cdef int n = self.fitter.reader.family.n_params, node, top, j
    while True:
        middle, half = 0.5 * (low + high), 0.5 * (high - low)
        self.rough = False
        for node in range(NODES):
            values[node] = profile_at(self, middle + half * nodes[node])
            for j in range(n):
                params[j][node] = self.last.params[j]
        interpolate(self.fitter.reader.chebyshev, values, &series)
        if not self.rough and (half < 1e-9 or (
                fabs(series.at[NODES - 1]) + fabs(series.at[NODES - 2])
                <= noise(self, high, values[0]))):
            break
        # The location passes a row's end here, a fit fails, or the span is too wide: close in.
        top = 0
        for node in range(1, NODES - 1):
            if values[node - 1] <= values[node] >= values[node + 1] and (
                    top == 0 or values[node] > values[top]):
                top = node
        if top == 0 or half < (KINK if self.rough else 0.0):
            return
        low, high = middle + half * nodes[top + 1], middle + half * nodes[top - 1]
    differentiate(&series, &slope)
    differentiate(&slope, &curvature)
    crest = 0.0 if half < KINK else highest_crest(&series, &slope)
    if not value_at(&series, crest) > best.value:
        return
    best.log_gap = middle + half * crest
    best.value = value_at(&series, crest)
    best.curvature = NAN if half < KINK else value_at(&curvature, crest) / (half * half)
    for j in range(n):
        interpolate(self.fitter.reader.chebyshev, params[j], &series)
        differentiate(&series, &slope)
        best.slopes[j] = value_at(&slope, crest) / half


cdef inline void scan(Profile* self, double narrowest, Scan* out) noexcept nogil:
    """Close the gap step by step, and refine wherever the profile turns down or nearly does."""
    cdef double at = log(self.spread) + WIDEST, step = FAR_STEP, value, rose_from = 0.0
    cdef double next_value, slope, last_slope = NAN, slope_before = NAN
    cdef int move, steps = 0, even_steps = 0
    value = profile_at(self, at)
    while self.fitter.model.given.fixed and at < log(self.spread) + 30.0:
        next_value = profile_at(self, at + 2.0)  # a fixed parameter can put the maximum far out
        at += 2.0
        value, slope = next_value, next_value - value
        if not slope > 0.0:
            break
    out.far_value = out.near_value = value
    while at > narrowest and not is_hopeless(self):
        step = min(step, at - narrowest + 1e-9)
        self.rough = self.last.status != CONVERGED
        next_value = profile_at(self, at - step)
        slope = (next_value - value) / step
        move = 0
        if fabs(next_value - value) > noise(self, at, value):
            move = 1 if slope > 0.0 else -1
        even_steps = even_steps + 1 if step == 1.0 else 0
        if move < 0 < out.last_move:
            refine(self, at - step, rose_from, &out.best)
        elif even_steps >= 3 and move and hides_a_turn(slope_before, last_slope, slope):
            refine(self, at - 1.0, at + 2.0, &out.best)
        if move:
            out.first_move = out.first_move or move
            out.last_move = move
            rose_from = at
        at -= step
        value = next_value
        steps += 1
        if at > log(self.nearest) - 2.0:
            out.near_value = value
        # Once only the lowest rows still matter, a steady slope stays steady.
        if steps > 60 or (at < log(self.nearest) - 1.0 and (
                not move or fabs(slope - last_slope) < 0.1 * fabs(slope))):
            step *= 2.0
        else:
            step = FAR_STEP if at > log(self.spread) + 2.0 else 1.0
        slope_before, last_slope = last_slope, slope


cdef inline bint hides_a_turn(double first, double second, double third) noexcept nogil:
    """Whether three mean slopes of one sign may conceal a stretch of the other sign."""
    return (first * second > 0.0 and second * third > 0.0
            and fabs(second) < min(fabs(first), fabs(third))
            and fabs(second) < 0.25 * fabs(first - 2.0 * second + third))


cdef inline void add_location(Estimate* out, int n, double loc, const Peak* peak) noexcept nogil:
    """Append the location to a fit made there, and widen the errors by its uncertainty."""
    cdef double deviation = NAN if peak == NULL else sqrt(-1.0 / peak.curvature)  # of the log gap
    cdef double own[MAX_PARAMS]
    cdef double shared[MAX_PARAMS]
    cdef double part, old
    cdef int j, k
    out.params[n] = loc
    if out.status > BOUNDARY:
        return
    if deviation != deviation:  # the others' errors are then those at a known location
        out.status = BOUNDARY
        return
    out.se[n] = exp(peak.log_gap) * deviation
    out.correlation[n * MAX_REPORTED + n] = 1.0
    for j in range(n):
        own[j] = shared[j] = 0.0
        if out.se[j] > 0.0:
            part = peak.slopes[j] * deviation / out.se[j]
            own[j] = 1.0 / sqrt(1.0 + part * part)
            shared[j] = part * own[j]
            out.se[j] /= own[j]
        out.correlation[n * MAX_REPORTED + j] = out.correlation[j * MAX_REPORTED + n] = -shared[j]
    for j in range(n):
        for k in range(n):
            old = out.correlation[j * MAX_REPORTED + k]
            out.correlation[j * MAX_REPORTED + k] = old * own[j] * own[k] + shared[j] * shared[k]


cdef inline void read_at_lowest(Fitter* fitter, Rows* rows, bint bounded) noexcept nogil:
    """Prepare for a fit with the location at `rows.loc`, the smallest value (Smith 1985)."""
    rows.gap = 0.0
    if fitter.reader.family.finite_at_zero and fitter.reader.zeros != ZEROS_SEPARATE:
        fitter.reader.zeros = ZEROS_KEPT
    else:
        rows.dropped = NAN if bounded else rows.loc
        rows.loc = nextafter(rows.loc, -INFINITY)


cdef inline void fit_at_lowest(Profile* self, bint bounded) noexcept nogil:
    cdef Fitter* fitter = self.fitter
    cdef Rows rows = self.rows
    cdef Zeros zeros = fitter.reader.zeros
    read_at_lowest(fitter, &rows, bounded)
    read_and_fit(fitter, self.condenser, &rows, self.last)
    fitter.reader.zeros = zeros
    add_location(self.last, fitter.reader.family.n_params, rows.loc, NULL)
    self.last.ceiling, self.last.at_ceiling = self.rows.loc, True
    if bounded:
        return
    self.last.loglik = NAN
    # Leaving out the smallest value is harmless, but not leaving out a sizeable part of the data.
    if ((self.last.status == NO_MLE and not self.condenser.data.truncated)
            or (self.last.status == BOUNDARY and self.tied > max(5.0, 0.1 * self.weight))):
        fail(self.last, NO_MLE, "tied_minimum")


cdef inline void fit_with_location(
    Fitter* fitter, Condenser* condenser, const Rows* rows, Estimate* out,
) noexcept nogil:
    cdef Profile profile
    cdef Settings settings = fitter.settings
    cdef bint tracing = fitter.tracing, at_a_value, bounded = False
    cdef double lowest, narrowest, end_value = -INFINITY
    cdef Scan found
    cdef int n = fitter.reader.family.n_params
    profile.fitter, profile.condenser, profile.last = fitter, condenser, out
    profile.rough = False
    profile.rows = rows[0]
    profile.rows.has_location = True
    begin(condenser, SURVEY)
    feed(condenser, &fitter.reader, &profile.rows)
    lowest = condenser.data.lowest_upper
    at_a_value = condenser.lowest_exact == lowest
    profile.rows.loc = lowest if fabs(lowest) < INFINITY else 0.0
    profile.spread = condenser.data.highest_lower - lowest
    if not 0.0 < profile.spread < 1e304:
        profile.spread = min(fabs(profile.rows.loc), 1e304) or 1.0
    profile.weight = total_count(condenser)
    out.status = CONVERGED
    if fitter.reader.family.finite_at_zero and at_a_value and fabs(lowest) < INFINITY and not (
            condenser.counts[<int>LEFT] or condenser.counts[<int>INTERVAL]):
        fit_at_lowest(&profile, True)  # every row gains as the location rises
        return

    profile.rows.dropped = lowest
    begin(condenser, SURVEY)
    feed(condenser, &fitter.reader, &profile.rows)
    profile.rows.dropped = NAN
    profile.tied = profile.weight - total_count(condenser)
    profile.nearest = condenser.data.lowest_upper - lowest
    if not 0.0 < profile.nearest < profile.spread:
        profile.nearest = 1e-3 * profile.spread

    fitter.settings = Settings(NEWTON, 1e-5, 1000)  # the value errs by far less than the point
    fitter.tracing = False
    found.best.value = -INFINITY
    found.first_move = found.last_move = 0
    found.far_value = found.near_value = NAN
    narrowest = log(max(4e-16 * fabs(profile.rows.loc), 1e-320))
    if fabs(lowest) == INFINITY or not (condenser.data.highest_lower > lowest
                                        or fitter.model.given.fixed or n == 1):
        profile.rows.loc = -1e308 if lowest == INFINITY else profile.rows.loc
        profile_at(&profile, log(profile.spread))  # fails, and says why
    else:
        scan(&profile, narrowest, &found)
    if at_a_value and found.last_move > 0 and (fitter.model.given.fixed or n == 1):
        narrowest = max(min(narrowest, log(profile.spread) - 60.0), -720.0)
        end_value = profile_at(&profile, narrowest)
        bounded = fabs(profile_at(&profile, narrowest - 10.0) - end_value) < 1e-6 * fabs(end_value)
    fitter.settings = settings
    fitter.tracing = tracing

    if is_hopeless(&profile):
        return
    if found.best.value > (end_value if bounded else -INFINITY):
        profile.rows.loc -= exp(found.best.log_gap)
        profile.rows.gap = 0.0
        read_and_fit(fitter, condenser, &profile.rows, out)
        add_location(out, n, profile.rows.loc, &found.best)
        out.ceiling = lowest
    elif found.first_move < 0 and not found.near_value > found.far_value:
        fail(out, NO_MLE, "location_runs_away")
    elif at_a_value and found.last_move > 0:
        fit_at_lowest(&profile, bounded)
    elif found.first_move or out.status == CONVERGED:
        fail(out, NO_MLE, "runs_away")
