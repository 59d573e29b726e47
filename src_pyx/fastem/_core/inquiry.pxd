# What is asked about each sample of a batch once it is fitted, and where the answers go.

cdef enum Topic:  # as in fastem/_table.py
    PARAMETER
    MEAN
    QUANTILE
    SURVIVAL
    LIKELIHOOD  # at points, whose parameters are consecutive arguments

cdef struct Inquiry:  # all zeros asks nothing
    Topic topic
    double drop    # of the log-likelihood, at a limit
    bint wants[2]  # the lower limit, and the upper
    Py_ssize_t count  # of arguments for each sample
    const double* arguments
    double* answers   # two for each argument


cdef inline Inquiry for_sample(Inquiry inquiry, Py_ssize_t sample) noexcept nogil:
    inquiry.arguments += sample * inquiry.count
    inquiry.answers += 2 * sample * inquiry.count
    return inquiry
