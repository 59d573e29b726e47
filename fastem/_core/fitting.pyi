import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

this_thread: threading.local

def cancelled() -> bool: ...

class Batch:
    results: NDArray[np.float64]
    size: int
    traces: dict[int, bytes] | None
    def __init__(
        self,
        family: int,
        encoding: int,
        columns: tuple[NDArray[Any] | None, ...],
        axis: int,
        plain_em: bool,
        tol: float,
        max_iter: int,
        omit_missing: bool,
        trace: bool,
        fixed: int,
        known: int,
        given_values: NDArray[np.float64] | None,
    ) -> None: ...
    def run(self, start: int, stop: int) -> tuple[int, int, str] | None: ...
