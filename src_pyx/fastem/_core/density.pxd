# A user's log density and log tails, of whatever kind, summed over the rows of a sample.

cimport numpy as cnp
from cpython.object cimport PyObject_CallFunctionObjArgs  # the limited API's quickest call
from libc.math cimport INFINITY, NAN, fabs, floor
from libc.string cimport memcpy

from fastem._core.censoring cimport GAUSS_NODES, NARROW, gauss_node, integrate_terms, subtract_tails
from fastem._core.family cimport CHUNK
from fastem._core.pulse cimport Pulse, interrupted
from fastem._core.rows cimport EXACT, INTERVAL, LISTS, RIGHT, kind_of

cdef enum:
    MOST_PARAMS = 32
    RUN = 8192  # rows in one call: NumPy's temporaries then stay in the cache

ctypedef double (*Compiled)(double x, double* params) noexcept nogil

cdef struct Function:  # both pointers are NULL if the user gave none
    Compiled compiled
    void* python

cdef struct Functions:
    Function log_density
    Function log_cdf
    Function log_sf
    Function partials[MOST_PARAMS]
    bint has_partials
    bint vectorized
    int n_params

cdef struct List:  # rows of one kind, or their windows, whose weights are then negative
    Py_ssize_t count
    double* ends
    double* uppers  # of intervals
    double* weights

cdef struct Density:  # one thread's
    const Functions* functions
    Pulse* pulse    # is stopped when a function raises
    void* errors    # a Python list that takes the exception
    List lists[LISTS]
    double weight   # of the rows
    double* spare   # room for 2 * RUN values
    int held        # a parameter that callers leave out of `params`, or -1
    double held_value


cdef inline bint is_given(Function function) noexcept nogil:
    return function.compiled != NULL or function.python != NULL


cdef inline int call_vectorized(
    function, tuple params, const double* x, int count, double* out, bint may_be_constant,
) except -1:
    cdef cnp.npy_intp size = count
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, False)
    cdef int i
    memcpy(cnp.PyArray_DATA(array), x, count * sizeof(double))  # the function may keep or change it
    result = PyObject_CallFunctionObjArgs(function, <void*>array, <void*>params, NULL)
    if result is None:
        raise TypeError(f"{function!r} returned None instead of an array.")
    array = cnp.PyArray_FROMANY(result, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_IN_ARRAY)
    if array.ndim == 0 and (may_be_constant or count == 1):
        for i in range(count):
            out[i] = (<double*>cnp.PyArray_DATA(array))[0]
    elif array.ndim == 1 and array.shape[0] == count:
        memcpy(out, cnp.PyArray_DATA(array), count * sizeof(double))
    else:
        raise ValueError(
            f"{function!r} must return one value for each element of x, not their sum: it got "
            f"{count} and returned shape {(<object>array).shape}."
        )
    return 0


cdef inline void call_python(
    Density* self, Function function, const double* params, const double* x, int count, double* out,
) noexcept with gil:
    cdef object value
    cdef int i
    try:
        arguments = tuple([params[i] for i in range(self.functions.n_params)])
        target = <object>function.python
        if self.functions.vectorized:
            call_vectorized(target, arguments, x, count, out,
                            function.python != self.functions.log_density.python)
        else:
            for i in range(count):
                value = x[i]
                out[i] = PyObject_CallFunctionObjArgs(target, <void*>value, <void*>arguments, NULL)
    except BaseException as error:
        (<list>self.errors).append(error)
        self.pulse.stopped = True


cdef inline void call(
    Density* self, Function function, const double* params, const double* x, int count, double* out,
) noexcept nogil:
    """Once the work is stopped, every value is NaN."""
    cdef double copy[MOST_PARAMS]
    cdef Compiled compiled = function.compiled
    cdef int i
    for i in range(self.functions.n_params):
        copy[i] = self.held_value if i == self.held else params[i - (0 <= self.held < i)]
    if not interrupted(self.pulse, 100 * count):
        if function.compiled == NULL:
            call_python(self, function, copy, x, count, out)
        else:
            for i in range(count):
                out[i] = compiled(x[i], copy)
    if self.pulse.stopped:
        for i in range(count):
            out[i] = NAN


cdef inline void integrate_narrow(
    Density* self, const double* params, const double* lower, const double* upper,
    const int* rows, int count, double* out,
) noexcept nogil:
    cdef double x[GAUSS_NODES * CHUNK]
    cdef double terms[GAUSS_NODES * CHUNK]
    cdef double widths[CHUNK]
    cdef double integrals[NARROW]
    cdef int first, size, node, i
    for i in range(count):  # in runs of NARROW, as `integrate_terms` takes them
        first = i - i % NARROW
        size, widths[i] = min(count - first, NARROW), upper[rows[i]] - lower[rows[i]]
        for node in range(GAUSS_NODES):
            x[GAUSS_NODES * first + node * size + i - first] = (
                lower[rows[i]] + widths[i] * gauss_node(node))
    call(self, self.functions.log_density, params, x, GAUSS_NODES * count, terms)
    for i in range(count):
        if i % NARROW == 0:
            integrate_terms(
                0, terms + GAUSS_NODES * i, widths + i, min(count - i, NARROW), integrals)
        out[rows[i]] = integrals[i % NARROW]


cdef inline void interval_terms(
    Density* self, const double* params, const double* lower, const double* upper, int count,
    double* out,
) noexcept nogil:
    """Differences of one tail: the smaller one, if the user gave both."""
    cdef const Functions* functions = self.functions
    cdef double* inner = self.spare
    cdef double* other = self.spare + RUN
    cdef bint by_cdf = is_given(functions.log_cdf)
    cdef Function tail = functions.log_cdf if by_cdf else functions.log_sf
    cdef int narrow[CHUNK]
    cdef int first = 0, size, found, i
    call(self, tail, params, upper if by_cdf else lower, count, out)
    call(self, tail, params, lower if by_cdf else upper, count, inner)
    if by_cdf and is_given(functions.log_sf):
        call(self, functions.log_sf, params, lower, count, other)
        for i in range(count):
            if other[i] < inner[i]:
                out[i], inner[i] = other[i], INFINITY  # to be filled from the upper tail
        call(self, functions.log_sf, params, upper, count, other)
        for i in range(count):
            inner[i] = other[i] if inner[i] == INFINITY else inner[i]
    while first < count:
        size, found = min(count - first, CHUNK), 0
        for i in range(first, first + size):
            # Whole ends may belong to a probability mass function, which has no integral.
            if out[i] - inner[i] < 1e-3 * min(1.0, fabs(out[i])) and not (
                    floor(lower[i]) == lower[i] and floor(upper[i]) == upper[i]):
                narrow[found] = i
                found += 1
            elif not inner[i] < out[i]:
                out[i] = NAN
        subtract_tails(0, out + first, inner + first, size)
        if found:
            integrate_narrow(self, params, lower, upper, narrow, found, out)
        first += size


cdef inline void row_terms(
    Density* self, const double* params, int which, Py_ssize_t start, int count, double* out,
) noexcept nogil:
    """The log-likelihood terms, unweighted, of up to RUN rows of one list."""
    cdef const Functions* functions = self.functions
    cdef const double* ends = self.lists[which].ends + start
    cdef int kind = kind_of(which)
    if kind == INTERVAL:
        interval_terms(self, params, ends, self.lists[which].uppers + start, count, out)
    elif kind == EXACT:
        call(self, functions.log_density, params, ends, count, out)
    else:
        call(self, functions.log_sf if kind == RIGHT else functions.log_cdf, params, ends, count,
             out)


cdef inline bint is_a_log_tail(
    Density* self, Function tail, double sign, const double* params,
) noexcept nogil:
    """Whether, at a few of the rows' ends, it is at most 0 and rises (sign 1) or falls (-1)."""
    cdef double x[4 * LISTS]
    cdef double values[4 * LISTS]
    cdef int count = 0, which, i, k
    for which in range(LISTS):
        for i in range(min(self.lists[which].count, 4)):
            x[count] = self.lists[which].ends[i]
            count += 1
    call(self, tail, params, x, count, values)
    for i in range(count):
        for k in range(count):
            if values[i] > 1e-6 or (x[i] > x[k] and sign * (values[i] - values[k]) < -1e-6):
                return False
    return True


cdef inline bint has_sound_tails(Density* self, const double* params) noexcept nogil:
    """Catches the usual slips, a missing log and the wrong tail, if the rows use any tail."""
    cdef const Functions* functions = self.functions
    cdef bint used = False
    cdef int which
    for which in range(<int>RIGHT, LISTS):
        used |= self.lists[which].count > 0
    return not used or (
        (not is_given(functions.log_cdf) or is_a_log_tail(self, functions.log_cdf, 1.0, params))
        and (not is_given(functions.log_sf) or is_a_log_tail(self, functions.log_sf, -1.0, params)))


cdef struct Cursor:  # over the runs of rows in all lists; all zeros is before the first
    int which
    Py_ssize_t start   # in the list
    Py_ssize_t offset  # among all rows
    int count
    const double* weights


cdef inline bint advance(const Density* self, Cursor* cursor) noexcept nogil:
    cursor.start += cursor.count
    cursor.offset += cursor.count
    while cursor.start >= self.lists[cursor.which].count:
        cursor.which += 1
        cursor.start = 0
        if cursor.which == LISTS:
            return False
    cursor.count = <int>min(self.lists[cursor.which].count - cursor.start, <Py_ssize_t>RUN)
    cursor.weights = self.lists[cursor.which].weights + cursor.start
    return True
