"""The kernel's table of results, which has a column for each sample."""

from enum import IntEnum

KINDS = ("exact", "right", "left", "interval")

# Its rows, as in src_pyx/fastem/_core/table.pxd. The p parameters are followed by their
# standard errors, and those by their p x p correlations. CEILING bounds a free location.
STATUS, N_ITER, PASSES, LOGLIK, CEILING, COUNTS = range(6)
PARAMS = COUNTS + len(KINDS)


class Status(IntEnum):
    """How the fit of a sample ended."""

    CONVERGED = 0
    BOUNDARY = 1
    """A valid estimate on the edge of the parameter space."""
    NO_MLE = 2
    INVALID_DATA = 3
    NOT_CONVERGED = 4


class Topic(IntEnum):
    """What the kernel can be asked about a fit, as in src_pyx/fastem/_core/inquiry.pxd."""

    PARAMETER = 0
    MEAN = 1
    QUANTILE = 2
    SURVIVAL = 3
    LIKELIHOOD = 4
