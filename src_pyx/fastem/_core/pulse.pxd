# Lets long work without the GIL hear Ctrl-C: it counts its work and, now and then, asks.

cdef enum:
    # Work is counted in nanoseconds, roughly. Asking takes the GIL, so it must be rare.
    WORK_BETWEEN_POLLS = 30_000_000

cdef struct Pulse:
    bint (*should_stop)(void* owner) noexcept nogil
    void* owner
    Py_ssize_t work
    bint stopped


cdef inline bint interrupted(Pulse* pulse, Py_ssize_t work) noexcept nogil:
    pulse.work += work
    if pulse.work > WORK_BETWEEN_POLLS and not pulse.stopped:
        pulse.work = 0
        pulse.stopped = pulse.should_stop(pulse.owner)
    return pulse.stopped
