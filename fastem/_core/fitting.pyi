import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastem._request import Request

this_thread: threading.local

def lowest_and_excess(values: NDArray[np.float64]) -> tuple[float, float]: ...
def cancelled() -> bool: ...

class Batch:
    results: NDArray[np.float64]
    size: int
    traces: dict[int, bytes] | None
    def __init__(
        self,
        encoding: int,
        columns: tuple[NDArray[Any] | None, ...],
        axis: int,
        offsets: NDArray[np.intp] | None,
        request: Request,
    ) -> None: ...
    def estimate(self, given: Sequence[float]) -> list[float] | None: ...
    def run(self, start: int, stop: int) -> tuple[int, int, str] | None: ...
