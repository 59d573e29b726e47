from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastem._arrays import Floats

def read_plain(cells: list[Any]) -> tuple[Floats, NDArray[np.int8], list[int]]: ...
