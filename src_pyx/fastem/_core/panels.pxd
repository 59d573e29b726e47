# Condenses any number of weighted points into a few hundred.
#
# On a panel where f is a polynomial of degree below NODES, the sum of w f(y) over the points
# equals a sum over the panel's Chebyshev nodes, with weights that come from the points'
# Chebyshev moments and do not depend on f. Panels are narrow where the distribution bends
# and double in width away from there, like the spacing of floating-point numbers.

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastem._core.chebyshev cimport NODES, Chebyshev, coefficient
from fastem._core.elementary cimport ONE_BITS, from_bits, greater, lesser, to_bits
from fastem._core.memory cimport Buffer, release, reserve
from fastem._core.rows cimport BLOCK

cdef enum:
    MOMENT_LANES = 16
    PENDING = 128    # points that wait in a panel, to be taken in vector lanes
    DOUBLINGS = 80   # the grid reaches 1e24 spans from its centre
    FINEST = 2
    SLOTS = (2 * DOUBLINGS) << FINEST

cdef struct Grid:
    double centre
    double span    # the first doubling covers this distance on either side of the centre
    int fineness   # each doubling has 2**fineness panels

cdef struct Panel:
    double middle
    double half_width
    int pending
    bint has_moments
    double y[PENDING]
    double weight[PENDING]
    double moments[NODES][MOMENT_LANES]

cdef struct Panels:
    Grid grid
    int count
    Buffer panels
    Buffer slots  # for each place on the grid, 1 + its panel's index, or 0


cdef inline Grid make_grid(double centre, double width, int fineness) noexcept nogil:
    """`width` is that of the central panels at fineness 1. Even NaN yields a usable grid."""
    return Grid(lesser(greater(centre, -1e6), 1e6), 2.0 * lesser(greater(width, 1e-20), 1e6),
                fineness)


cdef inline bint clear_panels(Panels* panels, Grid grid) noexcept nogil:
    """False if memory has run out."""
    panels.grid = grid
    panels.count = 0
    if reserve(&panels.slots, SLOTS * sizeof(short)) == NULL:
        return False
    memset(panels.slots.data, 0, SLOTS * sizeof(short))
    return True


cdef inline void release_panels(Panels* panels) noexcept nogil:
    release(&panels.panels)
    release(&panels.slots)


cdef inline double grid_distance(Grid grid, uint64_t step) noexcept nogil:
    return (from_bits(ONE_BITS + (step << (52 - grid.fineness))) - 1.0) * grid.span


cdef inline bint open_panel(Panels* panels, uint64_t slot) noexcept nogil:
    cdef double near = grid_distance(panels.grid, slot >> 1)
    cdef double far = grid_distance(panels.grid, (slot >> 1) + 1)
    cdef Panel* panel = <Panel*>reserve(&panels.panels, max(panels.count + 1, 12) * sizeof(Panel))
    if panel == NULL:
        return False
    panel += panels.count
    panel.middle = panels.grid.centre + (-0.5 if slot & 1 else 0.5) * (near + far)
    panel.half_width = 0.5 * (far - near)
    panel.pending = 0
    panel.has_moments = False
    panels.count += 1
    (<short*>panels.slots.data)[slot] = panels.count
    return True


cdef inline void take_moments(Panel* panel) noexcept nogil:
    cdef double twice[MOMENT_LANES]
    cdef double even[MOMENT_LANES]
    cdef double odd[MOMENT_LANES]
    cdef double middle = panel.middle, scale = 1.0 / panel.half_width
    cdef int group, k, i
    if not panel.has_moments:
        memset(panel.moments, 0, sizeof(panel.moments))
        panel.has_moments = True
    while panel.pending % MOMENT_LANES:
        panel.y[panel.pending] = middle
        panel.weight[panel.pending] = 0.0
        panel.pending += 1
    for group in range(panel.pending // MOMENT_LANES):
        for i in range(MOMENT_LANES):
            twice[i] = 2.0 * scale * (panel.y[group * MOMENT_LANES + i] - middle)
            even[i] = panel.weight[group * MOMENT_LANES + i]
            odd[i] = 0.5 * twice[i] * even[i]
        for k in range(0, NODES, 2):
            for i in range(MOMENT_LANES):
                panel.moments[k][i] += even[i]
                panel.moments[k + 1][i] += odd[i]
                even[i] = twice[i] * odd[i] - even[i]
                odd[i] = twice[i] * even[i] - odd[i]
    panel.pending = 0


cdef inline bint add_to_panels(
    Panels* panels, const double* y, const double* weights, int count,
) noexcept nogil:
    """Add up to BLOCK points. False if memory has run out."""
    cdef uint64_t slots[BLOCK]
    cdef Grid grid = panels.grid
    cdef const short* index = <short*>panels.slots.data
    cdef Panel* first = <Panel*>panels.panels.data
    cdef Panel* panel
    cdef double scale = 1.0 / grid.span, offset
    cdef uint64_t shift = 52 - grid.fineness
    cdef int i, pending
    for i in range(count):
        offset = y[i] - grid.centre
        slots[i] = (((to_bits(lesser(fabs(offset) * scale + 1.0, 1e24)) - ONE_BITS) >> shift) * 2
                    + (to_bits(offset) >> 63))
    for i in range(count):
        if index[slots[i]] == 0:
            if not open_panel(panels, slots[i]):
                return False
            first = <Panel*>panels.panels.data
        panel = first + (index[slots[i]] - 1)
        pending = panel.pending
        panel.y[pending] = y[i]
        panel.weight[pending] = weights[i]
        panel.pending = pending + 1
        if pending + 1 == PENDING:
            take_moments(panel)
    return True


cdef inline Py_ssize_t write_nodes(
    Panels* panels, const Chebyshev* table, double* y, double* weights,
) noexcept nogil:
    """Write NODES points for each panel that holds more than that; return how many in all."""
    cdef Py_ssize_t count = 0
    cdef Panel* panel
    cdef double moment
    cdef int index, k, j
    for index in range(panels.count):
        panel = <Panel*>panels.panels.data + index
        if not panel.has_moments and panel.pending <= NODES:
            continue
        take_moments(panel)
        for j in range(NODES):
            y[count + j] = panel.middle + panel.half_width * table.at_node[1][j]
            weights[count + j] = 0.0
        for k in range(NODES):
            moment = 0.0
            for j in range(MOMENT_LANES):
                moment += panel.moments[k][j]
            moment *= (2.0 if k else 1.0) / <double>NODES
            for j in range(NODES):
                weights[count + j] += moment * table.at_node[k][j]
        count += NODES
    return count


cdef inline Py_ssize_t write_strays(
    const Panels* panels, double* y, double* weights,
) noexcept nogil:
    """After `write_nodes`, write the points of the sparse panels as they are."""
    cdef Py_ssize_t count = 0
    cdef const Panel* panel
    cdef int index, i
    for index in range(panels.count):
        panel = <Panel*>panels.panels.data + index
        for i in range(panel.pending):
            y[count] = panel.y[i]
            weights[count] = panel.weight[i]
            count += 1
    return count


cdef inline double panel_error(
    const Chebyshev* table, const double* f, const double* weights,
) noexcept nogil:
    """Estimate the error of one panel's sum of f from f's last two Chebyshev coefficients."""
    cdef double weight = 0.0
    cdef int j
    for j in range(NODES):
        weight += weights[j]
    return fabs(weight) * (
        fabs(coefficient(table, f, NODES - 1)) + fabs(coefficient(table, f, NODES - 2)))
