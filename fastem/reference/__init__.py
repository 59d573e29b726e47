"""The algorithms in plain Python: the readable specification, and the benchmarks' baseline.

Nothing else in fastem calls this package. It takes valid data of ordinary size and range,
and has none of the kernel's checks.
"""

from fastem.reference._ascent import fixed_steps
from fastem.reference._driver import run_em
from fastem.reference._em import em_steps
from fastem.reference._fit import fit
from fastem.reference._newton import newton_steps
from fastem.reference._rows import Row
from fastem.reference._special import digamma, log_gammainc, log_gammaincc, trigamma

__all__ = [
    "Row",
    "digamma",
    "em_steps",
    "fit",
    "fixed_steps",
    "log_gammainc",
    "log_gammaincc",
    "newton_steps",
    "run_em",
    "trigamma",
]
