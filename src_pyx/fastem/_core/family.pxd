# What a family supplies, and what it is given.
#
# A family sees each number x of the data as y = log(x / unit), where the unit lies inside
# the data. So no result depends on the data's units, and nothing overflows because of them.
# Its parameters are a point in working coordinates of its own choice.

from fastem._core.rows cimport KINDS
from fastem._core.stripes cimport Extent

cdef enum:
    MAX_PARAMS = 2
    # A jet is a value, its gradient, and the lower triangle of its Hessian by rows.
    MAX_JET = (MAX_PARAMS + 1) * (MAX_PARAMS + 2) // 2
    # Terms are the jets of up to CHUNK observations: part r of jet i is terms[r * CHUNK + i].
    CHUNK = 160

cdef struct Exact:  # the sufficient statistics of exact values, taken about a centre
    double weight
    double centre
    double shift   # the sum of departures from the centre
    double spread  # the sum of deviances from it
    double y       # the centre, as the family sees it

cdef struct Points:  # the condensed rows of one kind
    Py_ssize_t count
    Py_ssize_t nodes  # the first so many are the nodes of panels, with weights of either sign
    double* y
    double* weight
    double* y_upper   # intervals only
    double* width     # intervals only: y_upper - y, to full precision

cdef struct Condensed:  # all that a fit needs to know about a sample
    double unit
    Exact exact
    Points points[<int>KINDS]
    double weight[<int>KINDS]  # of the rows that carry information
    double total_weight
    double highest_lower  # over the rows' ends, in the data's units
    double lowest_upper

cdef struct Given:  # parameters that the caller has set
    int fixed  # bit j is set if parameter j is fixed
    int known  # ... if it is fixed or has a starting value
    const double* values

cdef struct Bend:  # where, in y, the log tails change character, and over what distance
    double centre
    double width

cdef struct State:  # room for whatever a family derives from the point alone
    double storage[128]

cdef struct Family:
    int n_params
    # Add a block's exact values (NaN elsewhere) to the statistics, and survey them.
    Extent (*absorb)(Exact*, const double* x, const double* weights, int padded) noexcept nogil
    void (*start)(const Condensed*, const Given*, double* point) noexcept nogil
    void (*move_to)(State*, const double* point) noexcept nogil
    # The jet of all exact values, and the terms of single observations; densities are of y.
    void (*exact_jet)(State*, const Exact*, double* jet) noexcept nogil
    void (*log_density)(State*, const double* y, int count, double* terms) noexcept nogil
    void (*log_tail)(State*, bint upper, const double* y, int count, double* terms) noexcept nogil
    # The log of the factor that turns the exact values' density of y into that of x.
    double (*exact_constant)(const Exact*) noexcept nogil
    # One E and M step. By Fisher's identity the score holds the expected statistics.
    void (*em_step)(const double* point, const double* score, double weight, int fixed,
                    double* next_point) noexcept nogil
    Bend (*bend)(const double* point) noexcept nogil
    void (*to_params)(const double* point, double unit, double* params) noexcept nogil
    # Row j holds the derivatives of log(parameter j) in the working coordinates. Holding
    # a parameter fixed must leave a straight line or plane in those coordinates.
    void (*jacobian)(const double* point, double* rows) noexcept nogil


cdef inline int jet_size(int n_params) noexcept nogil:
    return (n_params + 1) * (n_params + 2) // 2


cdef inline int hessian_at(int n_params, int j, int k) noexcept nogil:
    """Where a jet keeps the second derivative in coordinates j and k <= j."""
    return 1 + n_params + j * (j + 1) // 2 + k
