# Searches along a line: for the place where a hill falls to a given level, and for the highest
# point between two such places.

from libc.math cimport INFINITY, M_PI, NAN, cos, fabs, sqrt

cdef struct Reading:  # of a hill; a NaN value is a wall, beyond which it cannot be computed
    double value
    double slope
    double curvature

cdef struct Line:
    Reading (*probe)(void* context, double x) noexcept nogil
    void* context
    double tol     # on the change of value in the last step, which is taken unchecked
    double stride  # the longest first step
    double growth  # of that bound, each time that it is reached
    double range   # the search stays this near its start

cdef struct Edge:
    double x      # NaN if the search could not begin
    double value
    bint is_open  # the hill had not fallen at a wall, or at the end of the range

cdef struct Secant:  # lends derivatives to a hill that has none
    double top
    double x      # of the last reading
    double depth  # sqrt(2 (top - value)) there, which is nearly linear in x

ctypedef double (*Height)(void* context, double x) noexcept nogil

cdef struct Span:
    Height height  # may be infinite; NaN is passed over
    void* context
    const Edge* ends  # the lower, and the upper

cdef enum:
    MOST_CELLS = 48


cdef inline double step_to_level(double gap, double slope, double curvature) noexcept nogil:
    """To where a parabola that is `gap` above the level falls through it, or else to its top."""
    cdef double square
    if fabs(slope) > 1e100:  # keeps the square in range
        gap, curvature, slope = gap / fabs(slope), curvature / fabs(slope), slope / fabs(slope)
    square = slope * slope - 2.0 * curvature * gap
    if gap == -INFINITY or not square >= 0.0:
        if curvature < 0.0:
            return -slope / curvature
        return INFINITY if gap >= 0.0 or slope > 0.0 else -INFINITY
    if slope < 0.0:
        return 2.0 * gap / (sqrt(square) - slope)
    return (sqrt(square) + slope) / -curvature if curvature < 0.0 else INFINITY


cdef inline Edge find_edge(
    Line line, double side, double level, double inside, double start,
) noexcept nogil:
    """Where the hill falls to `level` on one side (1 or -1); its top, if that is lower.

    `inside` is a place known to be above the level, or NaN.
    """
    cdef double t = side * start, origin = t  # the search runs towards greater t
    cdef bint has_inside = inside == inside, outward = True, crawling
    cdef double inner = side * inside if has_inside else -INFINITY, outer = INFINITY
    cdef double cap = line.stride, last = INFINITY, wall = NAN, step, gap, target
    cdef Edge edge = Edge(inside, NAN, False)
    cdef Reading at
    for _ in range(400):
        at = line.probe(line.context, side * t)
        at.slope *= side
        gap = at.value - level
        step = NAN
        if at.value != at.value or not (has_inside or fabs(at.slope) < INFINITY):
            if edge.x != edge.x:
                return edge
            wall, outward = t, t < side * edge.x
        else:
            has_inside |= gap >= 0.0
            outward = gap >= 0.0 or (at.slope > 0.0 and not has_inside)
            if outward or not has_inside:
                edge.x, edge.value = side * t, at.value
            if at.value > -INFINITY and not (has_inside and gap < 0.0 <= at.slope):
                step = step_to_level(gap, at.slope, at.curvature)
            if t + step == t or (
                    fabs(step) * max(fabs(at.slope), sqrt(fabs(at.curvature))) < line.tol
                    and (fabs(gap) < 10.0 * line.tol or not has_inside)):
                return Edge(side * (t + step),
                            at.value + step * (at.slope + 0.5 * step * at.curvature), False)
        inner, outer = (t, outer) if outward else (inner, t)
        crawling = not fabs(step) < 0.7 * fabs(last)
        if outer - inner < INFINITY:
            if (wall == inner or wall == outer) and outer - inner < 0.01 * line.stride:
                break
            target = t + step
            if crawling or not inner < target < outer:
                target = 0.5 * (inner + outer)
            if outer - inner < 1e-14 * fabs(target) or not inner < target < outer:
                return edge
        else:
            if fabs(t - origin) >= line.range:
                break
            step = fabs(step) if (step > 0.0) == outward and step == step else INFINITY
            step = max(step, 2.0 * fabs(last)) if crawling and last < INFINITY else step
            if step >= cap:
                step = cap
                cap *= line.growth
            target = t + step if outward else t - step
        last, t = target - t, target
    edge.is_open = True
    return edge


cdef inline Reading by_secant(Secant* self, double x, double value) noexcept nogil:
    cdef double depth = sqrt(2.0 * max(self.top - value, 0.0))
    cdef double rate = (depth - self.depth) / (x - self.x)
    if fabs(value) < INFINITY:
        self.x, self.depth = x, depth
    return Reading(value, -depth * rate, -rate * rate)


cdef inline double place_at(const Span* span, double angle) noexcept nogil:
    """Next to an edge heights change like a square root, but they are smooth in this angle."""
    cdef double low = span.ends[0].x, high = span.ends[1].x
    return 0.5 * ((low + high) - (high - low) * cos(angle))


cdef inline double height_at(const Span* span, double angle) noexcept nogil:
    cdef double value = span.height(span.context, place_at(span, angle))
    return value if value == value else -INFINITY


cdef inline double polish(const Span* span, double* x, double* y) noexcept nogil:
    """Brent's search from three angles and their heights. The first is between, and highest."""
    cdef double low = min(x[1], x[2]), high = max(x[1], x[2]), last = INFINITY, before = INFINITY
    cdef double first, second, step, room, trial, value
    while high - low > 1e-6 and y[0] < INFINITY:
        first, second = (x[0] - x[1]) * (y[0] - y[2]), (x[0] - x[2]) * (y[0] - y[1])
        step = 0.5 * ((x[0] - x[2]) * second - (x[0] - x[1]) * first) / (first - second)
        room = high - x[0] if high - x[0] > x[0] - low else low - x[0]
        if fabs(step) < 1e-5:
            if fabs((x[0] - x[1]) * (x[0] - x[2])) < 1e-4 or fabs(room) < 1e-3:
                break
            step = room * min(1e-4 / fabs(room), 0.5)  # too wide a parabola to be trusted
        elif not (low < x[0] + step < high and fabs(step) < 0.5 * fabs(before)):
            step = 0.382 * room
        before, last = last, step
        trial = x[0] + step
        value = height_at(span, trial)
        if value > y[0]:
            low, high = (x[0], high) if step > 0.0 else (low, x[0])
            x[0], x[1], x[2], y[0], y[1], y[2] = trial, x[0], x[1], value, y[0], y[1]
            continue
        low, high = (low, trial) if step > 0.0 else (trial, high)
        if value >= y[1]:
            x[1], x[2], y[1], y[2] = trial, x[1], value, y[1]
        else:
            x[2], y[2] = trial, value
    return y[0]


cdef inline double highest(Span span, double origin) noexcept nogil:
    """The greatest height; inf if it is still rising briskly at an open end, in steps of 2.

    Places are tried outwards from `origin`, so that each is near the one before.
    """
    cdef double heights[MOST_CELLS + 1]
    cdef double angles[3]
    cdef double near[3]
    cdef double length = span.ends[1].x - span.ends[0].x, lowest = INFINITY, place, rise, top
    cdef int cells, first = 0, best, cell, beside, i
    if not length > 0.0:
        return span.height(span.context, origin)
    cells = <int>min(4.0 + length * (1.0 + length), <double>MOST_CELLS)
    while first < cells and place_at(&span, M_PI * (first + 0.5) / cells) < origin:
        first += 1
    best = first
    heights[best] = -INFINITY
    for i in range(cells + 1):
        cell = first - i if i <= first else i
        heights[cell] = height_at(&span, M_PI * cell / cells)
        if heights[cell] == INFINITY:
            return INFINITY
        if heights[cell] > -INFINITY:
            lowest = min(lowest, heights[cell])
        best = cell if heights[cell] > heights[best] else best
    if heights[best] == -INFINITY:
        return span.height(span.context, origin)
    place = place_at(&span, M_PI * best / cells)
    for i in range(2):
        if span.ends[i].is_open and fabs(place - span.ends[i].x) < 1.0:
            rise = heights[best] - span.height(span.context, place + (-2.0 if i else 2.0))
            if rise > 0.01 * (heights[best] - lowest) + 1e-9 * fabs(heights[best]):
                return INFINITY
    top = heights[best]
    for cell in range(cells + 1):  # a mean can have a second peak, where the spread is greatest
        for i in range(3):  # heights are mirrored about the ends
            beside = cell + (-1 if i == 2 else i)
            angles[i] = M_PI * beside / cells
            near[i] = heights[-beside if beside < 0 else min(beside, 2 * cells - beside)]
        if cell == best or (near[0] >= max(near[1], near[2])
                            and 2.0 * near[0] - near[1] - near[2] > top - near[0] + 1e-6):
            top = max(top, polish(&span, angles, near))
    return top
