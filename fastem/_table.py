"""The kernel's table of results, which has a column for each sample."""

from enum import IntEnum

KINDS = ("exact", "right", "left", "interval")

# Its rows, as in src_pyx/fastem/_core/table.pxd. The p parameters are followed by their
# standard errors, and those by their p x p correlations.
STATUS, N_ITER, PASSES, LOGLIK, ZEROS, COUNTS = range(6)
PARAMS = COUNTS + len(KINDS)


class Status(IntEnum):
    """How the fit of a sample ended."""

    CONVERGED = 0
    BOUNDARY = 1
    """A valid estimate on the edge of the parameter space."""
    NO_MLE = 2
    INVALID_DATA = 3
    NOT_CONVERGED = 4
