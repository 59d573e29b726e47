# The rows of a batch's table of results, as fastem/_table.py reads them.

from fastem._core.rows cimport KINDS

cdef enum:
    STATUS
    N_ITER
    PASSES
    LOGLIK
    CEILING
    COUNTS
    PARAMS = COUNTS + <int>KINDS  # then the standard errors, then the correlations
