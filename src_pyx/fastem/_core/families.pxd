# The list of the built-in families.

from fastem._core.exponential cimport exponential_family
from fastem._core.family cimport Family
from fastem._core.frame cimport POSITIVE, REAL
from fastem._core.gamma cimport gamma_family
from fastem._core.location_scale cimport Standard
from fastem._core.loglogistic cimport loglogistic_family
from fastem._core.normal cimport normal_family
from fastem._core.poisson cimport poisson_family
from fastem._core.weibull cimport weibull_family

cdef enum:
    FAMILIES = 7

cdef struct Families:
    Family by_code[FAMILIES]  # in the order of fastem/_families.py
    Standard standards[FAMILIES]


cdef inline void set_families(Families* self) noexcept nogil:
    self.by_code[0] = gamma_family()
    self.by_code[1] = weibull_family(&self.standards[1])
    self.by_code[2] = loglogistic_family(&self.standards[2])
    self.by_code[3] = normal_family(&self.standards[3], REAL)
    self.by_code[4] = normal_family(&self.standards[4], POSITIVE)
    self.by_code[5] = exponential_family()
    self.by_code[6] = poisson_family()


cdef inline const Family* family_of(const Families* self, int code) except NULL:
    if not 0 <= code < FAMILIES:
        raise ValueError("no such family")
    return &self.by_code[code]
