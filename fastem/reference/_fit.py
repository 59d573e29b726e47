"""Runs an iteration to its end."""

from collections.abc import Iterable
from itertools import islice

from fastem.reference._em import em_steps
from fastem.reference._newton import STANDARDS, newton_steps
from fastem.reference._rows import Params, Row


def fit(
    family: str, rows: Iterable[Row], start: Params, tol: float = 1e-10, max_iter: int = 100_000
) -> tuple[Params, float]:
    """Return the estimates and the log-likelihood, by EM where the family has it.

    It stops when the remaining error, judged by how the steps shrink, is below `tol`.
    """
    steps = (newton_steps if family in STANDARDS else em_steps)(family, rows, start)
    (old, _), last_step = next(steps), 0.0
    for new, loglik in islice(steps, max_iter):
        step = max(abs(x - y) / abs(x) for x, y in zip(new, old, strict=True))
        if step * step <= tol * (last_step - step):  # the sum of a geometric series
            return new, loglik
        old, last_step = new, step
    raise RuntimeError(f"The iteration did not converge in {max_iter} steps.")
