"""The algorithms in plain Python: the readable specification, and the benchmarks' baseline.

Nothing else in fastem calls this package. It takes valid data of ordinary size and range,
and has none of the kernel's checks.
"""

from fastem.reference._em import Row, fit_gamma_em, gamma_em_steps, gamma_tail_moments
from fastem.reference._special import digamma, log_gammainc, log_gammaincc, trigamma

__all__ = [
    "Row",
    "digamma",
    "fit_gamma_em",
    "gamma_em_steps",
    "gamma_tail_moments",
    "log_gammainc",
    "log_gammaincc",
    "trigamma",
]
