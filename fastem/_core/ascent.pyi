from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastem._density import Plan

MAX_PARAMS: int

def capsule_address(capsule: Any) -> int: ...

class Ascent:
    results: NDArray[np.float64]
    size: int
    traces: dict[int, bytes] | None
    def __init__(
        self,
        encoding: int,
        columns: tuple[NDArray[Any] | None, ...],
        axis: int,
        starts: NDArray[np.float64],
        plan: Plan,
        cancelled: Callable[[], bool],
    ) -> None: ...
    def run(self, start: int, stop: int) -> None: ...
