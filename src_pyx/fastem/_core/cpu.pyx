"""Tell whether there is an AVX2 build, and this processor and its system can run it."""

cdef extern from *:
    """
    #if !FASTEM_BUILDS_AVX2
    static int fastem_has_avx2(void) { return 0; }
    #elif defined(_MSC_VER)
    #include <intrin.h>
    static int fastem_has_avx2(void) {
        const int fma_osxsave_avx = 1 << 12 | 1 << 27 | 1 << 28, avx2 = 1 << 5;
        int registers[4];
        __cpuid(registers, 0);
        if (registers[0] < 7) return 0;
        __cpuid(registers, 1);
        if ((registers[2] & fma_osxsave_avx) != fma_osxsave_avx) return 0;
        if ((_xgetbv(0) & 6) != 6) return 0;  /* the system must save the wide registers */
        __cpuidex(registers, 7, 0);
        return (registers[1] & avx2) != 0;
    }
    #else
    static int fastem_has_avx2(void) {
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    }
    #endif
    """
    bint fastem_has_avx2()

HAS_AVX2 = fastem_has_avx2()
