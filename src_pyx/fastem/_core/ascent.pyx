"""Maximises a user's likelihood for every sample of a batch; without the GIL if it is compiled."""

import numpy as np

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from fastem._core.condense cimport (
    HAS_BAD_ROW, HAS_MISSING_ROW, READING, TALLY_ALL, Condenser, begin, feed, release_condenser,
    total_count,
)
from fastem._core.density cimport (
    MOST_PARAMS, RUN, Compiled, Function, Functions, List, has_sound_tails, is_given,
)
from fastem._core.differences cimport check_partials, set_base
from fastem._core.family cimport Family
from fastem._core.fixed_step cimport ascend
from fastem._core.frame cimport REAL
from fastem._core.holding cimport hold_each
from fastem._core.inquiry cimport LIKELIHOOD, PARAMETER, Inquiry, for_sample
from fastem._core.layout cimport Layout, locate, set_layout
from fastem._core.listing cimport Listing, checksum, list_rows, release_listing
from fastem._core.location_scale cimport Standard
from fastem._core.memory cimport Buffer, release, reserve
from fastem._core.normal cimport normal_family
from fastem._core.pulse cimport Pulse
from fastem._core.reader cimport ZEROS_INVALID, Reader
from fastem._core.rows cimport INTERVAL, KINDS, LEFT, LISTS, RIGHT, Encoding, Rows, kind_of
from fastem._core.search cimport (
    BAD_START, EDGE, STOPPED, WRONG_PARTIAL, WRONG_TAIL, Finding, Summit, begin_at, search,
)
from fastem._core.table cimport CEILING, COUNTS, LOGLIK, N_ITER, PARAMS, PASSES, STATUS
from fastem._core.terrain cimport Terrain, record
from fastem._core.work cimport Work

cnp.import_array()

MAX_PARAMS = MOST_PARAMS

cdef Standard normal
cdef Family any_real = normal_family(&normal, REAL)  # checks rows, and refuses no finite number

cdef enum:
    MANY_ROWS = 6000  # with more in a list, the search begins on representatives
    STRATA = 700
    KEPT_TAIL = 150

cdef enum Fault:  # follows Finding, in fastem/_density.py too
    BAD_ROW = <int>STOPPED + 1
    MISSING_ROW
    EMPTY
    NEEDS_CDF
    NEEDS_SF

cdef struct Worker:
    Terrain terrain
    Summit summit
    Condenser condenser
    Listing listing
    Buffer room
    Pulse pulse
    Reader reader
    Py_ssize_t detail  # the offending row or parameter


def capsule_address(capsule):
    return <size_t>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef Function as_function(function) except *:
    """From None, the address of a compiled function, or a callable that the caller keeps alive."""
    if function is None:
        return Function(NULL, NULL)
    if isinstance(function, int):
        return Function(<Compiled><size_t>function, NULL)
    return Function(NULL, <void*>function)


cdef class Ascent(Work):
    """The work of `fastem.maximize` or, after `ask`, of answering about its results.

    In `results`, STATUS holds a Finding or a Fault, PASSES the offending row or parameter, and
    CEILING a checksum of the rows. For limits, the arguments are as in `hold_each`.
    """

    cdef object kept
    cdef const double[:, ::1] starts
    cdef const double[:, ::1] limits
    cdef Functions functions
    cdef Layout layout
    cdef double step, tol
    cdef Py_ssize_t max_iter
    cdef bint omit_missing

    def __cinit__(self, int encoding, tuple columns not None, int axis, starts, plan):
        """`starts` has a row for each sample, and `plan` is a fastem._density.Plan."""
        cdef int n, j
        self.kept = columns, plan
        self.size = set_layout(&self.layout, <Encoding>encoding, columns, axis)
        self.starts, self.limits = starts, plan.limits
        n = self.functions.n_params = self.starts.shape[1]
        if not (0 < n <= MOST_PARAMS and self.starts.shape[0] == self.size
                and plan.limits.shape == (3, n) and len(plan.partials) in (0, n)):
            raise ValueError("the starts and the plan do not match the batch")
        self.functions.log_density = as_function(plan.logpdf)
        self.functions.log_cdf = as_function(plan.logcdf)
        self.functions.log_sf = as_function(plan.logsf)
        for j in range(len(plan.partials)):
            self.functions.partials[j] = as_function(plan.partials[j])
        self.functions.has_partials = len(plan.partials) > 0
        self.functions.vectorized = plan.vectorized
        self.step, self.tol, self.max_iter = plan.step, plan.tol, plan.max_iter
        self.omit_missing = plan.omit_missing
        self.traces = {} if plan.trace else None
        self.set_results(PARAMS + n * (2 + n))

    def run(self, Py_ssize_t start, Py_ssize_t stop):
        """Maximise for a range of samples. Whatever a user's function raises is raised here."""
        cdef Worker* worker
        cdef bint completed
        self.check_range(start, stop)
        if self.inquiry.count and self.inquiry.topic == PARAMETER and (
                self.inquiry.count != 2 * self.functions.n_params + 1):
            raise ValueError("the arguments do not describe a fit")
        worker = <Worker*>calloc(1, sizeof(Worker))
        if worker == NULL:
            raise MemoryError
        with nogil:
            completed = self.work(worker, start, stop)
        interrupted = worker.pulse.stopped
        release_condenser(&worker.condenser)
        release_listing(&worker.listing)
        release(&worker.room)
        release(&worker.terrain.trace)
        free(worker)
        if not completed:
            self.raise_stop(interrupted)

    cdef bint work(self, Worker* worker, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Terrain* terrain = &worker.terrain
        cdef Py_ssize_t sample
        cdef int outcome
        worker.pulse = self.new_pulse()
        worker.reader = Reader(&any_real, NULL, &worker.pulse, self.omit_missing, ZEROS_INVALID)
        terrain.tracing = self.traces is not None
        terrain.surface.n = self.functions.n_params
        terrain.surface.low, terrain.surface.high = &self.limits[0, 0], &self.limits[1, 0]
        terrain.surface.given_steps = &self.limits[2, 0]
        terrain.surface.density.functions = &self.functions
        terrain.surface.density.pulse = &worker.pulse
        terrain.surface.density.errors = <void*>self.errors
        terrain.surface.density.held = -1
        for sample in range(start, stop):
            terrain.iterates = 0
            worker.summit.value = NAN
            memcpy(worker.summit.point, &self.starts[sample, 0], terrain.surface.n * sizeof(double))
            outcome = self.read(worker, sample)
            self.out[CEILING * self.size + sample] = (
                checksum(terrain.surface.density.lists) if outcome < 0 else NAN)
            if outcome < 0 and self.inquiry.count:
                outcome = self.answer(worker, sample)
            elif outcome < 0:
                outcome = self.maximise(worker)
            if outcome == STOPPED or (terrain.tracing and not self.store_trace(
                    sample, terrain.trace.data, terrain.iterates * (terrain.surface.n + 1))):
                return False
            self.store(sample, outcome, worker)
        return True

    cdef int read(self, Worker* worker, Py_ssize_t sample) noexcept nogil:
        """List a sample's rows. Return a Fault, STOPPED, or -1 if all is well."""
        cdef Condenser* condenser = &worker.condenser
        cdef Terrain* terrain = &worker.terrain
        cdef List* lists = terrain.surface.density.lists
        cdef bint has_cdf = is_given(self.functions.log_cdf)
        cdef bint has_sf = is_given(self.functions.log_sf)
        cdef Py_ssize_t count = 0
        cdef Rows rows
        cdef int which
        locate(&self.layout, sample, &rows)
        begin(condenser, TALLY_ALL)
        feed(condenser, &worker.reader, &rows)
        worker.detail = condenser.offending_row
        if condenser.progress == HAS_BAD_ROW or condenser.progress == HAS_MISSING_ROW:
            return <int>BAD_ROW if condenser.progress == HAS_BAD_ROW else <int>MISSING_ROW
        if condenser.progress != READING or not list_rows(
                &worker.listing, &worker.reader, &rows, lists):
            return STOPPED
        for which in range(LISTS):
            count += lists[which].count
            if lists[which].count and kind_of(which) == RIGHT and not has_sf:
                return NEEDS_SF
            if lists[which].count and not has_cdf and (
                    kind_of(which) == LEFT or (kind_of(which) == INTERVAL and not has_sf)):
                return NEEDS_CDF
        if count == 0:
            return EMPTY
        terrain.surface.density.weight = total_count(condenser)
        terrain.surface.base = <double*>reserve(
            &worker.room, (count + (terrain.surface.n + 4) * RUN) * sizeof(double))
        if terrain.surface.base == NULL:
            return STOPPED
        terrain.surface.density.spare = terrain.surface.base + count
        terrain.surface.scores = terrain.surface.density.spare + 2 * RUN
        return -1

    cdef Finding maximise(self, Worker* worker) noexcept nogil:
        cdef Terrain* terrain = &worker.terrain
        cdef Summit* summit = &worker.summit
        cdef Finding finding
        cdef bint many = False
        cdef int which
        for which in range(LISTS):
            many |= terrain.surface.density.lists[which].count > MANY_ROWS
        begin_at(terrain, summit.point)
        terrain.recording = True
        if self.functions.has_partials:
            check_partials(&terrain.surface, summit.point)
        summit.value = set_base(&terrain.surface, summit.point)
        if worker.pulse.stopped or not record(terrain, summit.point, summit.value):
            return STOPPED
        if terrain.surface.disputed >= 0:
            finding = WRONG_PARTIAL
        elif not has_sound_tails(&terrain.surface.density, summit.point):
            finding = WRONG_TAIL
        elif summit.value == -INFINITY:
            finding = BAD_START
        elif self.step > 0.0:
            finding = ascend(terrain, summit, self.step, self.tol, self.max_iter)
        else:
            if many:
                self.approach(worker)
            finding = search(terrain, summit, self.tol, self.max_iter)
        worker.detail = terrain.surface.disputed
        return STOPPED if worker.pulse.stopped else finding

    cdef Finding answer(self, Worker* worker, Py_ssize_t sample) noexcept nogil:
        cdef Inquiry inquiry = for_sample(self.inquiry, sample)
        cdef Terrain* terrain = &worker.terrain
        cdef Py_ssize_t i
        cdef int n = self.functions.n_params
        if inquiry.topic == LIKELIHOOD:
            begin_at(terrain, worker.summit.point)
            for i in range(inquiry.count // n):
                inquiry.answers[2 * i * n] = set_base(&terrain.surface, inquiry.arguments + i * n)
        elif inquiry.arguments[2 * n] == inquiry.arguments[2 * n]:  # the sample has a fit
            hold_each(terrain, &worker.summit, self.max_iter, &self.starts[sample, 0],
                      inquiry.arguments, inquiry.drop, inquiry.wants, inquiry.answers)
        return STOPPED if worker.pulse.stopped else BAD_START  # no estimate is stored

    cdef void approach(self, Worker* worker) noexcept with gil:
        """Move the start to the maximum for a few weighted rows that stand for all."""
        cdef Terrain* terrain = &worker.terrain
        cdef List* lists = terrain.surface.density.lists
        cdef List whole[LISTS]
        cdef double start[MOST_PARAMS]
        cdef double[:, ::1] chosen
        cdef Finding finding
        cdef int which
        memcpy(whole, lists, sizeof(whole))
        memcpy(start, worker.summit.point, sizeof(start))
        try:
            kept = []
            for which in range(LISTS):
                if lists[which].count > MANY_ROWS:
                    chosen = representatives(lists[which])
                    kept.append(chosen)
                    lists[which] = List(
                        chosen.shape[1], &chosen[0, 0], &chosen[1, 0], &chosen[2, 0])
            terrain.recording = False
            with nogil:
                finding = search(terrain, &worker.summit, 1e-3, 300)
            terrain.recording = True
            memcpy(lists, whole, sizeof(whole))
            if finding >= EDGE or set_base(&terrain.surface, worker.summit.point) == -INFINITY:
                memcpy(worker.summit.point, start, sizeof(start))
                begin_at(terrain, start)
        except BaseException as error:
            memcpy(lists, whole, sizeof(whole))
            self.errors.append(error)
            worker.pulse.stopped = True

    cdef void store(self, Py_ssize_t sample, int outcome, const Worker* worker) noexcept nogil:
        cdef const double* covariance = &worker.summit.covariance[0]
        cdef double* out = self.out + sample
        cdef Py_ssize_t size = self.size
        cdef int n = self.functions.n_params, j, k
        out[STATUS * size] = outcome
        out[N_ITER * size] = max(worker.terrain.iterates - 1, 0)
        out[PASSES * size] = worker.detail
        out[LOGLIK * size] = worker.summit.value
        for j in range(<int>KINDS):
            out[(COUNTS + j) * size] = worker.condenser.counts[j]
        for j in range(n):
            out[(PARAMS + j) * size] = worker.summit.point[j]
            out[(PARAMS + n + j) * size] = sqrt(covariance[j * n + j]) if outcome <= EDGE else NAN
        for j in range(n):
            for k in range(n):
                out[(PARAMS + (2 + j) * n + k) * size] = covariance[j * n + k] / (
                    out[(PARAMS + n + j) * size] * out[(PARAMS + n + k) * size])


cdef representatives(List rows):
    """The most extreme rows, and the middle row of each stratum between with its whole weight.

    They are observed rows, since a user's density may exist only there.
    """
    ends = np.asarray(<double[:rows.count]>rows.ends)
    order = np.argsort(ends)
    # Strata narrow towards the tails, where the rows differ most.
    shares = 0.5 - 0.5 * np.cos(np.linspace(0, np.pi, STRATA))
    inner = KEPT_TAIL + (shares * (rows.count - 2 * KEPT_TAIL)).astype(np.intp)
    tail = np.arange(KEPT_TAIL + 1)
    cuts = np.unique(np.concatenate((tail, inner, rows.count - tail)))
    firsts = cuts[:len(cuts) - 1]
    middles = order[(firsts + cuts[1:] - 1 + np.arange(len(firsts)) % 2) // 2]
    weights = np.add.reduceat(np.asarray(<double[:rows.count]>rows.weights)[order], firsts)
    return np.array([ends[middles], np.asarray(<double[:rows.count]>rows.uppers)[middles], weights])
