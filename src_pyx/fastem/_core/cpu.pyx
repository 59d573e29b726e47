"""Tell whether this processor can run the AVX2 build."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    #define FASTEM_HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #else
    #define FASTEM_HAS_AVX2 0
    #endif
    """
    const bint FASTEM_HAS_AVX2

HAS_AVX2 = FASTEM_HAS_AVX2
