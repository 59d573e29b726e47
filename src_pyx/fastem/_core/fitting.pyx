"""Fits every sample of a batch, without the GIL. One fit is a batch of one."""

import threading

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastem._core.chebyshev cimport Chebyshev, set_chebyshev
from fastem._core.condense cimport TALLY_FEW, Condenser, begin, feed, release_condenser
from fastem._core.estimate cimport fit_sample
from fastem._core.exponential cimport exponential_family
from fastem._core.family cimport Family, Given
from fastem._core.fitter cimport (
    BOUNDARY, INTERRUPTED, MAX_REPORTED, MISSING_DATA, NO_MEMORY, NO_MLE, Estimate, Fitter,
)
from fastem._core.frame cimport POSITIVE, REAL
from fastem._core.gamma cimport gamma_family
from fastem._core.layout cimport (
    PITCH, TILE, Layout, copy_tile, is_interleaved, locate, set_layout,
)
from fastem._core.location cimport fit_with_location
from fastem._core.location_scale cimport Standard
from fastem._core.loglogistic cimport loglogistic_family
from fastem._core.memory cimport Buffer, release
from fastem._core.normal cimport normal_family
from fastem._core.poisson cimport poisson_family
from fastem._core.pulse cimport Pulse
from fastem._core.reader cimport Reader, Zeros
from fastem._core.rows cimport BLOCK, COLUMNS, KINDS, Block, Column, Encoding, Rows, read_block
from fastem._core.solver cimport Method, Settings
from fastem._core.stripes cimport Moments, moments_about
from fastem._core.table cimport COUNTS, LOGLIK, N_ITER, PARAMS, PASSES, STATUS, ZEROS
from fastem._core.weibull cimport weibull_family

cnp.import_array()

# Only the main thread hears Ctrl-C. Another is stopped through the Event in `this_thread.stop`.
this_thread = threading.local()

cdef Chebyshev chebyshev
set_chebyshev(&chebyshev)

cdef enum:
    FAMILIES = 7

cdef Standard extreme, logistic, normal
cdef Family families[FAMILIES]  # in the order of fastem/_families.py
families[0] = gamma_family()
families[1] = weibull_family(&extreme)
families[2] = loglogistic_family(&logistic)
families[3] = normal_family(&normal, REAL)
families[4] = normal_family(&normal, POSITIVE)
families[5] = exponential_family()
families[6] = poisson_family()

cdef struct Tile:
    Condenser condensers[TILE]
    char room[<int>COLUMNS * TILE * PITCH]

cdef struct Failure:
    Py_ssize_t sample  # -1 if there is none
    Estimate estimate


cdef class Batch:
    """The work of fitting, which any number of threads may share by calling `run`."""

    cdef readonly cnp.ndarray results
    cdef readonly Py_ssize_t size
    cdef readonly dict traces
    cdef object error
    cdef tuple columns
    cdef cnp.ndarray given_values, offsets
    cdef Reader reader
    cdef Layout layout
    cdef Settings settings
    cdef Given given
    cdef Py_ssize_t given_stride
    cdef bint fit_location, is_single
    cdef int n_reported
    cdef double* out

    def __cinit__(self, int encoding, tuple columns not None, int axis, offsets, request):
        """`request` is a fastem._request.Request."""
        cdef cnp.npy_intp[2] shape
        cdef int family, method, zeros
        (family, method, self.settings.tol, self.settings.max_iter,
         self.reader.omit_missing, trace, zeros, self.fit_location, self.given.fixed,
         self.given.known, values) = request
        if not 0 <= family < FAMILIES:
            raise ValueError("no such family")
        self.settings.method = <Method>method
        self.reader.family = &families[family]
        self.reader.chebyshev = &chebyshev
        self.reader.zeros = <Zeros>zeros
        self.traces = {} if trace else None
        self.columns = columns
        self.size = set_layout(&self.layout, <Encoding>encoding, columns, axis)
        if offsets is not None:
            self.set_offsets(offsets)
        self.is_single = self.layout.dimensions == 0 and offsets is None
        if values is not None:
            self.set_given(values)
        self.n_reported = self.reader.family.n_params + self.fit_location
        shape[0] = PARAMS + self.n_reported * (2 + self.n_reported)
        shape[1] = self.size
        self.results = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, False)
        self.out = <double*>cnp.PyArray_DATA(self.results)

    cdef set_offsets(self, cnp.ndarray offsets):
        if (self.layout.dimensions or cnp.PyArray_TYPE(offsets) != cnp.NPY_INTP
                or not cnp.PyArray_ISCARRAY_RO(offsets) or offsets.ndim != 1 or offsets[0] < 0
                or offsets[len(offsets) - 1] > self.layout.first.count
                or (offsets[1:] < offsets[:len(offsets) - 1]).any()):
            raise ValueError("the offsets do not divide the rows into samples")
        self.offsets = offsets
        self.layout.offsets = <Py_ssize_t*>cnp.PyArray_DATA(offsets)
        self.size = len(offsets) - 1

    cdef set_given(self, cnp.ndarray values):
        """`values` has the parameters and the location, for each sample or once for all."""
        cdef int width = self.reader.family.n_params + 1
        if (cnp.PyArray_TYPE(values) != cnp.NPY_DOUBLE or not cnp.PyArray_ISCARRAY_RO(values)
                or cnp.PyArray_SIZE(values) not in (width, width * self.size)):
            raise ValueError("the given parameters do not match the batch")
        self.given_values = values
        self.given.values = <double*>cnp.PyArray_DATA(values)
        self.given_stride = 0 if cnp.PyArray_SIZE(values) == width else width

    def estimate(self, given):
        """Fit the only sample, with `given` for the request's values; return its parameters.

        A shortcut for callers that want nothing else. None if the fit fails.
        """
        cdef double values[MAX_REPORTED]
        cdef int j
        for j in range(self.reader.family.n_params + 1):
            values[j] = given[j]
        self.given.values = values
        try:
            if self.run(0, 1) is not None:
                return None
        finally:
            self.given.values = NULL
        return [self.out[PARAMS + j] for j in range(self.n_reported)]

    cpdef run(self, Py_ssize_t start, Py_ssize_t stop):
        """Fit a range of samples. Return None, or (sample, row, cause) for its first failure.

        A missing value ends the work, and is then the failure returned.
        """
        cdef Failure failure
        if not 0 <= start <= stop <= self.size:
            raise ValueError("no such range of samples")
        if self.given.known and self.given.values == NULL:
            raise ValueError("the given parameters have no values")
        with nogil:
            self.fit_range(start, stop, &failure)
        if failure.sample < 0:
            return None
        if failure.estimate.status == NO_MEMORY:
            raise MemoryError("not enough memory to fit the sample")
        if failure.estimate.status == INTERRUPTED:
            error, self.error = self.error, None
            raise error or KeyboardInterrupt
        return failure.sample, failure.estimate.row, failure.estimate.cause.decode("ascii")

    cdef void fit_range(self, Py_ssize_t start, Py_ssize_t stop, Failure* failure) noexcept nogil:
        cdef Pulse pulse = Pulse(should_stop, <void*>self, 0, False)
        cdef Fitter fitter
        cdef Condenser single
        cdef Condenser* condensers = &single
        cdef Tile* tile = NULL
        cdef Rows samples[TILE]
        cdef Estimate estimate
        cdef int size, s
        memset(&single, 0, sizeof(Condenser))
        fitter.reader = self.reader
        fitter.reader.pulse = &pulse
        fitter.settings = self.settings
        fitter.tracing = self.traces is not None
        fitter.trace = Buffer(NULL, 0)
        fitter.model.given = self.given
        failure.sample = -1
        if stop - start > 1 and is_interleaved(&self.layout) and not self.fit_location:
            tile = <Tile*>malloc(sizeof(Tile))  # without it, the work is only slower
        if tile != NULL:
            condensers = tile.condensers
            memset(condensers, 0, TILE * sizeof(Condenser))
        while start < stop:
            size = 1 if tile == NULL else <int>min(stop - start, <Py_ssize_t>TILE)
            for s in range(size):
                self.find_rows(start + s, &samples[s])
                begin(&condensers[s], TALLY_FEW)
            if tile != NULL:
                feed_tile(tile, &fitter.reader, samples, size)
            elif not self.fit_location:
                feed(&single, &fitter.reader, &samples[0])
            for s in range(size):
                if self.given.known:
                    fitter.model.given.values = self.given.values + (start + s) * self.given_stride
                if self.fit_location:
                    fit_with_location(&fitter, &single, &samples[s], &estimate)
                else:
                    fit_sample(&fitter, &condensers[s], &samples[s], &estimate)
                self.store(start + s, &estimate, &condensers[s])
                if fitter.tracing and not self.store_trace(start + s, &fitter):
                    estimate.status = NO_MEMORY
                if estimate.status >= (MISSING_DATA if failure.sample >= 0 else NO_MLE):
                    failure.sample = start + s
                    failure.estimate = estimate
                if estimate.status >= MISSING_DATA:
                    stop = start
                    break
            start += size
        for s in range(1 if tile == NULL else TILE):
            release_condenser(&condensers[s])
        release(&fitter.trace)
        free(tile)

    cdef void find_rows(self, Py_ssize_t sample, Rows* rows) noexcept nogil:
        locate(&self.layout, sample, rows)
        if self.given.values != NULL:
            rows.loc = self.given.values[sample * self.given_stride + self.reader.family.n_params]
            rows.has_location = rows.loc != 0.0

    cdef void store(
        self, Py_ssize_t sample, const Estimate* estimate, const Condenser* condenser,
    ) noexcept nogil:
        cdef double* out = self.out + sample
        cdef Py_ssize_t size = self.size
        cdef int n = self.n_reported, j, k
        out[STATUS * size] = <int>estimate.status
        out[N_ITER * size] = estimate.n_iter
        out[PASSES * size] = estimate.passes
        out[LOGLIK * size] = estimate.loglik
        out[ZEROS * size] = condenser.zeros
        for j in range(<int>KINDS):
            out[(COUNTS + j) * size] = condenser.counts[j]
        for j in range(n):
            out[(PARAMS + j) * size] = estimate.params[j]
            out[(PARAMS + n + j) * size] = estimate.se[j]
            for k in range(n):
                out[(PARAMS + (2 + j) * n + k) * size] = estimate.correlation[j * MAX_REPORTED + k]
        if estimate.status > BOUNDARY and not self.is_single:  # a batch shows no last iterate
            out[LOGLIK * size] = NAN
            for j in range(n * (n + 2)):
                out[(PARAMS + j) * size] = NAN

    cdef bint store_trace(self, Py_ssize_t sample, const Fitter* fitter) noexcept with gil:
        cdef size_t size = fitter.traced * (self.reader.family.n_params + 1) * sizeof(double)
        try:
            self.traces[sample] = (<char*>fitter.trace.data)[:size] if size else b""
        except MemoryError:
            return False
        return True


cdef void feed_tile(Tile* tile, const Reader* reader, const Rows* samples, int size) noexcept nogil:
    cdef Rows copies[TILE]
    cdef Py_ssize_t start = 0
    cdef bint reading = True
    cdef int s
    while reading and start < samples[0].count:
        copy_tile(samples, size, start, tile.room, copies)
        reading = False
        for s in range(size):
            reading |= feed(&tile.condensers[s], reader, &copies[s])
        start += BLOCK


def lowest_and_excess(cnp.ndarray values not None):
    """The least of 1-D float64 values, and their mean above it; NaN unless all are finite.

    This is the exponential's whole fit with a free location, in one pass instead of two.
    """
    cdef Rows rows
    cdef Block block
    cdef Moments sums
    cdef double least = INFINITY, pivot = NAN, total = 0.0, count = 0.0
    cdef Py_ssize_t start = 0
    if values.ndim != 1 or cnp.PyArray_TYPE(values) != cnp.NPY_DOUBLE:
        raise ValueError("the values must be a 1-D array of float64")
    memset(&rows, 0, sizeof(Rows))
    rows.count = values.shape[0]
    rows.columns[0] = Column(cnp.PyArray_BYTES(values), values.strides[0])
    while start < rows.count:
        read_block(&block, &rows, start, 0.0)
        pivot = pivot if start else block.ends[0][0]
        sums = moments_about(block.ends[0], block.padded, pivot)
        least = min(least, sums.extent.low)
        total += sums.total
        count += sums.extent.weight
        start += BLOCK
    return least, (total / count + (pivot - least) if count == rows.count else NAN)


def cancelled():
    """Whether this thread has been asked to stop."""
    return hasattr(this_thread, "stop") and this_thread.stop.is_set()


cdef bint should_stop(void* owner) noexcept with gil:
    cdef Batch batch = <Batch>owner
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        batch.error = error
        return True
    return cancelled()
