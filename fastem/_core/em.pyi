from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastem._arrays import Floats

def run_callbacks(
    step: Callable[[Floats, bool], Floats],
    loglik: Callable[[Floats], float] | None,
    point: Floats,
    accelerate: bool,
    tol: float,
    max_iter: int,
    trace: list[tuple[Floats, float]] | None,
) -> tuple[int, float, int]: ...
def run_multinomial(
    counts: Floats,
    starts: NDArray[np.intp],
    members: NDArray[np.intp],
    point: Floats,
    tol: float,
    max_iter: int,
) -> tuple[int, float, int]: ...
def run_on_runs(
    counts: Floats,
    firsts: NDArray[np.intp],
    stops: NDArray[np.intp],
    point: Floats,
    tol: float,
    max_iter: int,
) -> tuple[int, float, int]: ...
