from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastem._core.work import Work
from fastem._request import Request

def lowest_and_excess(values: NDArray[np.float64]) -> tuple[float, float]: ...

class Batch(Work):
    def __init__(
        self,
        encoding: int,
        columns: tuple[NDArray[Any] | None, ...],
        axis: int,
        offsets: NDArray[np.intp] | None,
        request: Request,
    ) -> None: ...
    def estimate(self, given: Sequence[float]) -> list[float] | None: ...
