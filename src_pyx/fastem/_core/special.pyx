"""The incomplete gamma function and the censored gamma's moments, as NumPy ufuncs."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, log

from fastem._core.elementary cimport lesser, log_ratio
from fastem._core.incomplete_gamma cimport (
    AT_FIXED_X, POINTS, VALUE_ONLY, Arguments, IncompleteGamma, LogTails, Purpose, log_tails,
    log_tails_at_shapes, set_shape,
)

cdef extern from "<fenv.h>" nogil:
    int FE_DIVBYZERO, FE_INVALID, FE_OVERFLOW, FE_UNDERFLOW
    int fetestexcept(int)
    int feclearexcept(int)

cnp.import_array()
cnp.import_ufunc()

cdef struct Operands:  # of one ufunc call; the shape comes first
    char** data
    cnp.npy_intp* strides

cdef struct Variant:
    bint upper
    int outputs


cdef inline double* element(Operands operands, int which, cnp.npy_intp row) noexcept nogil:
    return <double*>(operands.data[which] + row * operands.strides[which])


cdef void forget_exceptions() noexcept nogil:
    """Unused lanes and branches overflow freely. Testing is quicker than clearing."""
    cdef int raised = fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW)
    if raised:
        feclearexcept(raised)


cdef int next_run(
    Operands operands, cnp.npy_intp start, cnp.npy_intp stop, Purpose purpose, double least,
    IncompleteGamma* function,
) noexcept nogil:
    """Count the rows from `start` that share a shape, and prepare `function` for it."""
    cdef double a = element(operands, 0, start)[0]
    cdef int most = <int>min(stop - start, <cnp.npy_intp>POINTS)
    cdef int count = most if operands.strides[0] == 0 else 1
    while count < most and element(operands, 0, start + count)[0] == a:
        count += 1
    a = max(a, least) if 0.0 < a < INFINITY else 1.0  # a stand-in, which the caller overwrites
    if start == 0 or a != function.gamma.a:
        set_shape(function, a, log(a), purpose)
    return count


cdef inline void set_argument(Arguments* arguments, int i, double a, double x) noexcept nogil:
    """A point outside (0, inf) gets a stand-in."""
    cdef double pivot = max(a, 1.0), inside = x if (x > 0.0) & (x < INFINITY) else pivot
    arguments.x[i] = inside
    arguments.log_x[i] = log_ratio(inside, pivot)
    arguments.excess[i] = (inside - pivot) / pivot


cdef void set_arguments(Arguments* arguments, int count, double a, const double* x) noexcept nogil:
    cdef int i
    for i in range(count):
        set_argument(arguments, i, a, x[i])


cdef void set_edge(
    LogTails* tails, int i, const IncompleteGamma* function, bint upper, double a, double x,
) noexcept nogil:
    """The limits where a or x is 0 or inf, and NaN outside the domain."""
    cdef bint empty = upper == (x > a)
    tails.value[i] = tails.d_a[i] = tails.d_aa[i] = NAN
    if not (a >= 0.0 and x >= 0.0) or a == x:
        return
    tails.value[i] = -INFINITY if empty else 0.0
    if not 0.0 < a < INFINITY:
        return
    tails.d_a[i] = tails.d_aa[i] = 0.0
    if empty:
        tails.d_a[i] = INFINITY if upper else -INFINITY
        tails.d_aa[i] = -function.gamma.trigamma_1p
        if upper:
            tails.d_aa[i] -= function.gamma.inverse * function.gamma.inverse


cdef int take_many_shapes(
    Operands operands, cnp.npy_intp start, cnp.npy_intp stop, bint upper,
) noexcept nogil:
    """Write values alone for a run of ordinary rows whose shapes differ, and count those rows."""
    cdef Arguments arguments
    cdef double a[POINTS]
    cdef double x[POINTS]
    cdef int most = <int>min(stop - start, <cnp.npy_intp>POINTS), count = 0, changes = 0, i
    while count < most:
        a[count] = element(operands, 0, start + count)[0]
        x[count] = element(operands, 1, start + count)[0]
        if not (1e-300 < a[count] < INFINITY and 0.0 < x[count] < INFINITY):
            break
        changes += a[count] != a[max(count - 1, 0)]
        count += 1
    if count < 8 or 16 * changes < count:  # speed: rows that share a shape share their work
        return 0
    for i in range(count):
        set_argument(&arguments, i, a[i], x[i])
    log_tails_at_shapes(a, upper, &arguments, count, x)
    for i in range(count):
        element(operands, 2, start + i)[0] = x[i]
    return count


cdef void log_tail_loop(
    char** data, cnp.npy_intp* size, cnp.npy_intp* strides, void* extra,
) noexcept nogil:
    cdef Variant variant = (<Variant*>extra)[0]
    cdef Purpose purpose = VALUE_ONLY if variant.outputs == 1 else AT_FIXED_X
    cdef Operands operands = Operands(data, strides)
    cdef IncompleteGamma function
    cdef Arguments arguments
    cdef LogTails tails
    cdef double x[POINTS]
    cdef double a
    cdef cnp.npy_intp start = 0
    cdef int count, i
    function.gamma.a = NAN
    while start < size[0]:
        if purpose == VALUE_ONLY and strides[0]:
            count = take_many_shapes(operands, start, size[0], variant.upper)
            start += count
            if count:
                continue
        count = next_run(operands, start, size[0], purpose, 0.0, &function)
        a = element(operands, 0, start)[0]
        for i in range(count):
            x[i] = element(operands, 1, start + i)[0]
        set_arguments(&arguments, count, function.gamma.a, x)
        log_tails(&function, variant.upper, &arguments, count, &tails)
        for i in range(count):
            if a != function.gamma.a or x[i] != arguments.x[i]:
                set_edge(&tails, i, &function, variant.upper, a, x[i])
            element(operands, 2, start + i)[0] = tails.value[i]
            if variant.outputs == 3:
                element(operands, 3, start + i)[0] = tails.d_a[i]
                element(operands, 4, start + i)[0] = tails.d_aa[i]
        start += count
    forget_exceptions()


cdef void moments_loop(
    char** data, cnp.npy_intp* size, cnp.npy_intp* strides, void* extra,
) noexcept nogil:
    """E[X] = scale (a - dL/dt) and E[log X] = log scale + psi(a) + dL/da, for a log tail L."""
    cdef bint upper = (<Variant*>extra).upper
    cdef Operands operands = Operands(data, strides)
    cdef IncompleteGamma function, raised
    cdef Arguments arguments
    cdef LogTails tails, raised_tails
    cdef double x[POINTS]
    cdef double log_x[POINTS]
    cdef double given, a, scale, limit, digamma, mean, mean_log
    cdef cnp.npy_intp start = 0
    cdef int count, i
    while start < size[0]:
        # On the right, psi(a) and dL/da cancel to within 1e-16 / a, and the moments have a limit
        # as a goes to 0. So a tinier shape is better served by this one.
        count = next_run(operands, start, size[0], AT_FIXED_X, 1e-8 * upper, &function)
        given = element(operands, 0, start)[0]
        a = function.gamma.a
        digamma = function.gamma.digamma_1p + function.gamma.log_pivot - function.gamma.inverse
        for i in range(count):
            scale, limit = element(operands, 1, start + i)[0], element(operands, 2, start + i)[0]
            x[i] = max(lesser(limit / scale, 1e308), 5e-324)
            log_x[i] = log_ratio(limit, scale)
        set_arguments(&arguments, count, a, x)
        for i in range(count):
            if x[i] < 1e-300:  # the quotient may have lost digits, or all of them
                arguments.log_x[i] = log_x[i] - function.gamma.log_pivot
        log_tails(&function, upper, &arguments, count, &tails)
        if not upper:
            set_shape(&raised, a + 1.0, log(a + 1.0), AT_FIXED_X)
            set_arguments(&arguments, count, a + 1.0, x)
            log_tails(&raised, upper, &arguments, count, &raised_tails)
        for i in range(count):
            scale, limit = element(operands, 1, start + i)[0], element(operands, 2, start + i)[0]
            if not (0.0 < given < INFINITY and 0.0 < scale < INFINITY and limit >= 0):
                mean = mean_log = NAN
            elif limit == (0.0 if upper else INFINITY):
                mean = given * scale
                mean_log = log(scale) + digamma + (1.0 / a - 1.0 / given)
            elif limit == 0.0 or (upper and (x[i] == 1e308 or limit == INFINITY)):
                mean, mean_log = limit, log(limit)
            else:
                mean = scale * (a - tails.d_t[i])
                mean_log = log(scale) + digamma + tails.d_a[i]
                if not upper and tails.d_t[i] > 0.5 * a:  # the difference above cancels
                    mean = limit * (tails.d_t[i] / raised_tails.d_t[i])
            element(operands, 3, start + i)[0] = mean
            element(operands, 4, start + i)[0] = mean_log
        start += count
    forget_exceptions()


# NumPy keeps pointers into these for the life of each ufunc.
cdef struct Definition:
    cnp.PyUFuncGenericFunction loop
    Variant variant
    void* extra

cdef Definition definitions[6]
cdef int defined = 0
cdef char[5] doubles = [cnp.NPY_DOUBLE] * 5


cdef object define(const char* name, void* loop, bint upper, int inputs, int outputs):
    global defined
    cdef Definition* entry = &definitions[defined]
    defined += 1
    entry.loop = <cnp.PyUFuncGenericFunction>loop
    entry.variant = Variant(upper, outputs)
    entry.extra = &entry.variant
    return cnp.PyUFunc_FromFuncAndData(
        &entry.loop, &entry.extra, doubles, 1, inputs, outputs, cnp.PyUFunc_None, name, NULL, 0)


log_p = define("log_gammainc", <void*>log_tail_loop, False, 2, 1)
log_q = define("log_gammaincc", <void*>log_tail_loop, True, 2, 1)
log_p_derivatives = define("log_gammainc", <void*>log_tail_loop, False, 2, 3)
log_q_derivatives = define("log_gammaincc", <void*>log_tail_loop, True, 2, 3)
left_moments = define("gamma_tail_moments", <void*>moments_loop, False, 3, 2)
right_moments = define("gamma_tail_moments", <void*>moments_loop, True, 3, 2)
