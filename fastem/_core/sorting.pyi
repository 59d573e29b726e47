import numpy as np
from numpy.typing import NDArray

def sort_rows(
    places: NDArray[np.intp], ranks: NDArray[np.intp], count: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]: ...
