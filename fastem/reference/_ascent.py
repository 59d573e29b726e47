"""The textbook gradient ascent."""

from collections.abc import Callable, Iterator, Sequence

from fastem.reference._rows import Params

Term = Callable[[float, Params], float]


def fixed_steps(
    logpdf: Term,
    start: Params,
    data: Sequence[float],
    grad: Sequence[Term] | None = None,
    step: float = 1e-3,
    diff_step: float = 1e-4,
    tol: float = 1e-4,
    max_iter: int = 300,
) -> Iterator[Params]:
    """Yield the start and each iterate, until the parameters' changes sum to at most `tol`.

    All parameters move together, from the old ones. Without `grad`, the derivatives are forward
    differences. Nothing checks that the last iterate is a maximum.
    """
    params = tuple(start)
    yield params
    for _ in range(max_iter):
        if grad is not None:
            gradient = [sum(partial(x, params) for x in data) for partial in grad]
        else:
            base, gradient = [logpdf(x, params) for x in data], []
            for j, value in enumerate(params):
                moved = (*params[:j], value + diff_step, *params[j + 1 :])
                pairs = zip(data, base, strict=True)
                gradient.append(sum((logpdf(x, moved) - here) / diff_step for x, here in pairs))
        params = tuple(value + step * slope for value, slope in zip(params, gradient, strict=True))
        yield params
        if sum(abs(step * slope) for slope in gradient) <= tol:
            return
