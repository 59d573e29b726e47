"""Fits every sample of a batch, without the GIL. One fit is a batch of one."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastem._core.chebyshev cimport Chebyshev, set_chebyshev
from fastem._core.condense cimport TALLY_FEW, Condenser, begin, feed, release_condenser
from fastem._core.estimate cimport add_zero_fraction, fit_sample
from fastem._core.families cimport Families, family_of, set_families
from fastem._core.family cimport Given
from fastem._core.fitter cimport (
    BOUNDARY, INTERRUPTED, MAX_REPORTED, MISSING_DATA, NO_MEMORY, NO_MLE, Estimate, Fitter,
)
from fastem._core.inquiry cimport for_sample
from fastem._core.layout cimport (
    PITCH, TILE, Layout, copy_tile, is_interleaved, locate, set_layout,
)
from fastem._core.limits cimport answer
from fastem._core.location cimport fit_with_location
from fastem._core.memory cimport Buffer, release
from fastem._core.pulse cimport Pulse
from fastem._core.reader cimport ZEROS_SEPARATE, Reader, Zeros
from fastem._core.rows cimport (
    BLOCK, COLUMNS, FLOAT64, KINDS, Block, Column, Encoding, Rows, read_block,
)
from fastem._core.solver cimport Method, Settings
from fastem._core.stripes cimport Moments, moments_about
from fastem._core.table cimport CEILING, COUNTS, LOGLIK, N_ITER, PARAMS, PASSES, STATUS
from fastem._core.work cimport Work

cnp.import_array()

cdef Chebyshev chebyshev
set_chebyshev(&chebyshev)

cdef Families families
set_families(&families)

cdef struct Tile:
    Condenser condensers[TILE]
    char room[<int>COLUMNS * TILE * PITCH]

cdef struct Failure:
    Py_ssize_t sample  # -1 if there is none
    Estimate estimate


cdef class Batch(Work):
    """The work of fitting and, after `ask`, of finding profile limits."""

    cdef tuple columns
    cdef cnp.ndarray given_values, offsets
    cdef Reader reader
    cdef Layout layout
    cdef Settings settings
    cdef Given given
    cdef Py_ssize_t given_stride
    cdef bint fit_location, is_single
    cdef int n_reported

    def __cinit__(self, int encoding, tuple columns not None, int axis, offsets, request):
        """`request` is a fastem._request.Request."""
        cdef int family, method, zeros
        (family, method, self.settings.tol, self.settings.max_iter,
         self.reader.omit_missing, trace, zeros, self.fit_location, self.given.fixed,
         self.given.known, values) = request
        self.settings.method = <Method>method
        self.reader.family = family_of(&families, family)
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
        self.n_reported += zeros == ZEROS_SEPARATE
        self.set_results(PARAMS + self.n_reported * (2 + self.n_reported))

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
        """`values` has a row as the request describes, for each sample or once for all."""
        cdef int width = self.reader.family.n_params + 2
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
        values[self.reader.family.n_params + 1] = 0.0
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
        self.check_range(start, stop)
        if self.given.known and self.given.values == NULL:
            raise ValueError("the given parameters have no values")
        with nogil:
            self.fit_range(start, stop, &failure)
        if failure.sample < 0:
            return None
        if failure.estimate.status > MISSING_DATA:
            self.raise_stop(failure.estimate.status == INTERRUPTED)
        return failure.sample, failure.estimate.row, failure.estimate.cause.decode("ascii")

    cdef void fit_range(self, Py_ssize_t start, Py_ssize_t stop, Failure* failure) noexcept nogil:
        cdef Pulse pulse = self.new_pulse()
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
                self.finish_sample(start + s, &fitter, &condensers[s], &samples[s], &estimate)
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

    cdef void finish_sample(
        self, Py_ssize_t sample, Fitter* fitter, Condenser* condenser, const Rows* rows,
        Estimate* estimate,
    ) noexcept nogil:
        cdef int n = self.reader.family.n_params
        if self.given.values != NULL:
            fitter.model.given.values = self.given.values + sample * self.given_stride
            fitter.model.given.zero_fraction = fitter.model.given.values[n + 1]
        if self.fit_location:
            fit_with_location(fitter, condenser, rows, estimate)
        else:
            fit_sample(fitter, condenser, rows, estimate)
        if self.reader.zeros == ZEROS_SEPARATE:
            add_zero_fraction(fitter, condenser, self.n_reported - 1, estimate)
        self.store(sample, estimate, condenser)
        if fitter.tracing and not self.store_trace(
                sample, fitter.trace.data, fitter.traced * (n + 1)):
            estimate.status = NO_MEMORY
        if self.inquiry.count and estimate.status <= BOUNDARY:
            answer(fitter, condenser, rows, estimate, self.fit_location,
                   for_sample(self.inquiry, sample))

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
        out[CEILING * size] = estimate.ceiling
        for j in range(<int>KINDS):
            out[(COUNTS + j) * size] = min(fabs(condenser.counts[j]), 1e290)  # of bad weights
        for j in range(n):
            out[(PARAMS + j) * size] = estimate.params[j]
            out[(PARAMS + n + j) * size] = estimate.se[j]
            for k in range(n):
                out[(PARAMS + (2 + j) * n + k) * size] = estimate.correlation[j * MAX_REPORTED + k]
        if estimate.status > BOUNDARY and not self.is_single:  # a batch shows no last iterate
            out[LOGLIK * size] = NAN
            for j in range(n * (n + 2)):
                out[(PARAMS + j) * size] = NAN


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
    rows.columns[0] = Column(cnp.PyArray_BYTES(values), values.strides[0], FLOAT64)
    while start < rows.count:
        read_block(&block, &rows, start, 0.0)
        pivot = pivot if start else block.ends[0][0]
        sums = moments_about(block.ends[0], block.padded, pivot)
        least = min(least, sums.extent.low)
        total += sums.total
        count += sums.extent.weight
        start += BLOCK
    return least, (total / count + (pivot - least) if count == rows.count else NAN)
