# What a family supplies, and what it is given.
#
# A family sees the data as the y of frame.pxd. Its parameters are a point in working
# coordinates of its own choice. The first coordinate moves the distribution up; the second, if
# there is one, makes it sharper.

from fastem._core.frame cimport Frame, Support
from fastem._core.rows cimport LISTS
from fastem._core.stripes cimport Extent

cdef enum:
    MAX_PARAMS = 2
    # A jet is a value, its gradient, and the lower triangle of its Hessian by rows.
    MAX_JET = (MAX_PARAMS + 1) * (MAX_PARAMS + 2) // 2
    # Terms are the jets of up to CHUNK observations: part r of jet i is terms[r * CHUNK + i].
    CHUNK = 160

cdef struct Exact:  # the sufficient statistics of exact values; `absorb` gives their meaning
    double weight
    double centre  # in the data's units
    double shift
    double spread
    double y       # the centre in the frame

cdef struct Points:  # the condensed rows of one list
    Py_ssize_t count
    Py_ssize_t nodes  # the first so many are the nodes of panels, with weights of either sign
    double* y
    double* weight
    double* y_upper   # intervals only
    double* width     # intervals only: y_upper - y, to full precision

cdef struct Condensed:  # all that a fit needs to know about a sample
    Frame frame
    Exact exact
    Points points[<int>LISTS]
    double weight[<int>LISTS]  # of the rows that carry information
    double total_weight        # of those rows, without their windows
    bint truncated
    double highest_lower  # over the rows' ends, in the data's units
    double lowest_upper

cdef struct Given:  # parameters that the caller has set
    int fixed  # bit j is set if parameter j is fixed
    int known  # ... if it is fixed or has a starting value
    const double* values
    double zero_fraction  # 0 unless it is fixed

cdef struct Bend:  # where, in y, the log tails change character, and over what distance
    double centre
    double width

cdef struct Verdict:  # on whether there is a maximum; all zeros if there may be one
    const char* cause  # why there is none, by the name that fastem/_explain.py knows
    bint at_zero       # it is where the only parameter is 0

cdef struct Model:  # a family at work on one sample
    const void* detail  # the family's
    const Condensed* data
    Given given
    double state[128]  # room for what `move_to` derives from the point

cdef struct Family:
    int n_params
    Support support
    bint finite_at_zero  # whether a positive family's density is
    bint has_mu          # the parameters are (mu, sigma); if not, the position is the last one
    bint logs_shape      # the second coordinate is a log; if not, it is positive
    double upper_reach   # how many widths below the bend the upper tail is still the one to use
    const void* detail   # tells apart the families that share their functions

    # Add a block's exact values (NaN elsewhere) to the statistics, and survey them. Without
    # sufficient statistics, this and `exact_jet` are NULL, and exact values become points.
    Extent (*absorb)(Exact*, const double* x, const double* weights, int padded) noexcept nogil
    Verdict (*judge)(const Model*) noexcept nogil
    void (*start)(const Model*, double* point) noexcept nogil

    # After `move_to`: the jet of all exact values, as a density of x / unit; and the terms of
    # single observations, as a density of y.
    void (*move_to)(Model*, const double* point) noexcept nogil
    void (*exact_jet)(Model*, double* jet) noexcept nogil
    void (*log_density)(Model*, const double* y, int count, double* terms) noexcept nogil
    void (*log_tail)(Model*, bint upper, const double* y, int count, double* terms) noexcept nogil

    # One E and M step on `weight` observations, or NULL. By Fisher's identity, the score
    # holds the expected sufficient statistics.
    void (*em_step)(const Model*, const double* point, const double* score, double weight,
                    double* next_point) noexcept nogil
    Bend (*bend)(const Model*, const double* point) noexcept nogil
    double (*mean)(const Model*, const double* point) noexcept nogil  # as a y
    # How bold a step is: at 1, the terrain may have changed.
    double (*reach)(const double* point, const double* step) noexcept nogil
    # A parameter's size is the unit of its errors: itself, or sigma for mu.
    void (*to_params)(const Model*, const double* point, double* params,
                      double* sizes) noexcept nogil
    # Row j holds the derivatives of parameter j, over its size, in the working coordinates.
    # Holding a parameter fixed must leave a straight line in those coordinates.
    void (*jacobian)(const Model*, const double* point, double* rows) noexcept nogil

# Views of a jet and of terms for families with a position (first) and a shape (second).
cdef struct Jet:
    double value
    double by_position
    double by_shape
    double by_position_position
    double by_shape_position
    double by_shape_shape

cdef struct Terms:
    double value[CHUNK]
    double by_position[CHUNK]
    double by_shape[CHUNK]
    double by_position_position[CHUNK]
    double by_shape_position[CHUNK]
    double by_shape_shape[CHUNK]

cdef struct Curve:  # the terms of a family with one parameter, or of any function of one number
    double value[CHUNK]
    double first[CHUNK]
    double second[CHUNK]


cdef inline void set_terms(Terms* terms, int i, Jet jet) noexcept nogil:
    terms.value[i] = jet.value
    terms.by_position[i] = jet.by_position
    terms.by_shape[i] = jet.by_shape
    terms.by_position_position[i] = jet.by_position_position
    terms.by_shape_position[i] = jet.by_shape_position
    terms.by_shape_shape[i] = jet.by_shape_shape


cdef inline int position_parameter(const Family* family) noexcept nogil:
    """The index of the one that moves the distribution: a scale, or a mean."""
    return 0 if family.has_mu else family.n_params - 1


cdef inline int jet_size(int n_params) noexcept nogil:
    return (n_params + 1) * (n_params + 2) // 2


cdef inline int hessian_at(int n_params, int j, int k) noexcept nogil:
    """Where a jet keeps the second derivative in coordinates j and k <= j."""
    return 1 + n_params + j * (j + 1) // 2 + k
