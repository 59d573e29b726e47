from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastem._core.work import Work
from fastem._density import Plan

MAX_PARAMS: int

def capsule_address(capsule: Any) -> int: ...

class Ascent(Work):
    def __init__(
        self,
        encoding: int,
        columns: tuple[NDArray[Any] | None, ...],
        axis: int,
        starts: NDArray[np.float64],
        plan: Plan,
    ) -> None: ...
