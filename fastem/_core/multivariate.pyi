import numpy as np
from numpy.typing import NDArray

from fastem._arrays import Floats

def standardise(
    values: Floats, order: NDArray[np.intp], centre: Floats, scale: Floats
) -> Floats: ...

class Patterns:
    def __init__(
        self, rows: Floats, starts: NDArray[np.intp], missing: NDArray[np.uint8], counts: Floats
    ) -> None: ...
    def fill(self, point: Floats) -> None: ...
    def run(self, point: Floats, tol: float, max_iter: int) -> tuple[int, float, int]: ...
