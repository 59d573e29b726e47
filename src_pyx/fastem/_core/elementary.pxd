# exp and log without calls or branches, so that loops around them vectorise.
#
# Throughout the kernel a real constant is an extern whose C name is its value:
# a .pxd file has no other way to define one.

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fastem._core.tables cimport ATANH_NARROW_TABLE, ATANH_WIDE_TABLE, EXP_TABLE

cdef extern from *:
    const double LOG_2 "0.6931471805599453"
    const double LOG_2_HIGH "0.693145751953125"  # short enough for exact multiples
    const double LOG_2_LOW "1.4286068203094173e-06"
    const double HALF_LOG_2_PI "0.9189385332046728"
    const double SMALLEST_NORMAL "2.2250738585072014e-308"
    const double TWO_TO_52 "4503599627370496.0"
    const double TWO_TO_64 "18446744073709551616.0"
    const uint64_t ONE_BITS "0x3FF0000000000000ULL"
    const uint64_t MANTISSA_BITS "0x000FFFFFFFFFFFFFULL"

cdef struct Exponential:
    double value
    double minus_one

cdef struct Binary:  # mantissa * 2**exponent, with the mantissa in [1, 2)
    double mantissa
    double exponent


cdef inline uint64_t to_bits(double x) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &x, sizeof(double))
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, sizeof(double))
    return x


cdef inline double lesser(double x, double bound) noexcept nogil:
    """The minimum; `bound` if either is NaN."""
    return x if x < bound else bound


cdef inline double greater(double x, double bound) noexcept nogil:
    """The maximum; `bound` if either is NaN."""
    return x if x > bound else bound


# Polynomials with 4 to 32 coefficients, lowest power first, by Estrin's scheme.

cdef inline double poly4(const double* c, double x) noexcept nogil:
    return (c[0] + x * c[1]) + (x * x) * (c[2] + x * c[3])


cdef inline double poly8(const double* c, double x) noexcept nogil:
    return poly4(c, x) + (x * x) * (x * x) * poly4(c + 4, x)


cdef inline double eighth_power(double x) noexcept nogil:
    cdef double fourth = (x * x) * (x * x)
    return fourth * fourth


cdef inline double poly12(const double* c, double x) noexcept nogil:
    return poly8(c, x) + eighth_power(x) * poly4(c + 8, x)


cdef inline double poly24(const double* c, double x) noexcept nogil:
    return poly8(c, x) + eighth_power(x) * (poly8(c + 8, x) + eighth_power(x) * poly8(c + 16, x))


cdef inline double poly32(const double* c, double x) noexcept nogil:
    return poly8(c, x) + eighth_power(x) * poly24(c + 8, x)


cdef inline Exponential exponential(double x) noexcept nogil:
    """exp(x) and expm1(x), with gradual underflow."""
    cdef double clipped = lesser(710.0, greater(-746.0, x))
    # Adding 1.5 * 2**52 rounds to an integer, which lands in the low bits.
    cdef double shifted = clipped * (1.0 / LOG_2) + (1.5 * TWO_TO_52 + 2046.0)
    cdef double power = shifted - (1.5 * TWO_TO_52 + 2046.0)
    cdef double r = (clipped - power * LOG_2_HIGH) - power * LOG_2_LOW
    cdef double growth = r + (r * r) * poly12(EXP_TABLE, r)
    # 2**power in two factors, each of them a normal double.
    cdef uint64_t biased = to_bits(shifted) & 0xFFF
    cdef double first = from_bits((biased >> 1) << 52)
    cdef double second = from_bits((biased - (biased >> 1)) << 52)
    cdef double whole = first * second
    cdef double near_one = whole * growth + (whole - 1.0)
    cdef Exponential result
    result.value = (first * growth + first) * second
    result.minus_one = near_one if clipped < 40.0 else result.value
    return result


cdef inline Binary binary(double x) noexcept nogil:
    """Split a positive finite x, subnormals included."""
    cdef double raised = x * TWO_TO_64
    cdef uint64_t bits = to_bits(raised if x < SMALLEST_NORMAL else x)
    cdef double bias = 1087.0 if x < SMALLEST_NORMAL else 1023.0
    cdef Binary result
    result.mantissa = from_bits(bits & MANTISSA_BITS | ONE_BITS)
    result.exponent = (from_bits(bits >> 52 | to_bits(TWO_TO_52)) - TWO_TO_52) - bias
    return result


cdef inline double log_from_series(double power, double v) noexcept nogil:
    """log(2**power * (1 + v) / (1 - v)), for |v| up to 1/5."""
    cdef double twice = v + v
    return power * LOG_2_HIGH + (
        twice + (twice * (v * v) * poly8(ATANH_NARROW_TABLE, v * v) + power * LOG_2_LOW))


cdef inline double log_from_parts(double power, double top, double bottom) noexcept nogil:
    """log(2**power * top / bottom), for a quotient between 2/3 and 3/2."""
    return log_from_series(power, (top - bottom) / (top + bottom))


cdef inline double unbiased(uint64_t exponent) noexcept nogil:
    return from_bits(exponent | to_bits(TWO_TO_52)) - (TWO_TO_52 + 1023.0)


cdef inline double log_ratio(double x, double unit) noexcept nogil:
    """log(x / unit) for positive finite arguments.

    The ratio is never formed: it cannot overflow, and it keeps its digits next to 1.
    """
    cdef Binary top = binary(x)
    cdef Binary bottom = binary(unit)
    # Move the mantissa by at most one octave, to within 2/3 and 3/2 of the unit's.
    cdef uint64_t octave = (
        to_bits(top.mantissa) - to_bits(bottom.mantissa) + to_bits(1.5)) >> 52
    return log_from_parts(top.exponent - bottom.exponent + unbiased(octave),
                          from_bits(to_bits(top.mantissa) - (octave << 52) + ONE_BITS),
                          bottom.mantissa)


cdef inline Binary about_one(double x) noexcept nogil:
    """Split a positive normal x, with the mantissa between 3/4 and 3/2."""
    cdef uint64_t octave = (to_bits(x) + (to_bits(1.5) - ONE_BITS)) >> 52
    return Binary(from_bits(to_bits(x) - (octave << 52) + ONE_BITS), unbiased(octave))


cdef inline double logarithm(double x) noexcept nogil:
    """log(x) for a positive normal x, at about half the cost of `log_ratio`."""
    cdef Binary parts = about_one(x)
    return log_from_parts(parts.exponent, parts.mantissa, 1.0)


cdef inline void logarithms(const double* x, double scale, double* out, int count) noexcept nogil:
    """Of x * scale. Speed: in two short loops, whose rounds the processor can overlap."""
    cdef double powers[256]
    cdef Binary parts
    cdef int size, i
    while count > 0:
        size = min(count, 256)
        for i in range(size):
            parts = about_one(x[i] * scale)
            powers[i] = parts.exponent
            out[i] = (parts.mantissa - 1.0) / (parts.mantissa + 1.0)
        for i in range(size):
            out[i] = log_from_series(powers[i], out[i])
        x, out, count = x + size, out + size, count - size


cdef inline double deviance(double excess, double log_of_ratio) noexcept nogil:
    """r - 1 - log r, given r - 1 and log r. A series avoids the cancellation next to r = 1."""
    cdef double v = excess / (2.0 + excess)
    cdef double series = v * (excess - 2.0 * (v * v) * poly12(ATANH_WIDE_TABLE, v * v))
    cdef double direct = excess - log_of_ratio
    return series if fabs(v) <= 1.0 / 3.0 else direct


cdef struct Complement:  # of a probability S
    double log_value  # log(1 - S)
    double odds       # S / (1 - S)


cdef inline Complement complement_of_product(double log_part, double factor) noexcept nogil:
    """For S = exp(log_part) * factor. An S next to 1 keeps its digits only with a factor of 1."""
    cdef Exponential part = exponential(log_part)
    cdef double probability = part.value * factor
    cdef double rest = -part.minus_one if factor == 1.0 else 1.0 - probability
    cdef double inverse = 1.0 / rest
    # What rounding 1 - S lost; it is all that remains of a tiny S.
    cdef double lost = ((1.0 - rest) - probability) * inverse
    cdef Complement result
    result.log_value = logarithm(greater(rest, SMALLEST_NORMAL)) + (
        lost if probability < 0.5 else 0.0)
    result.odds = probability * inverse
    return result


cdef inline Complement complement(double log_probability) noexcept nogil:
    return complement_of_product(log_probability, 1.0)
