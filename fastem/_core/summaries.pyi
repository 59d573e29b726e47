from fastem._arrays import Floats
from fastem._core.work import Work

def wald_limits(values: Floats, errors: Floats, ranges: Floats, z: float) -> Floats: ...

class Summaries(Work):
    def __init__(
        self,
        family: int,
        has_location: bool,
        has_zeros: bool,
        table: Floats,
        locs: Floats,
        topic: int,
        arguments: Floats,
        with_errors: bool,
    ) -> None: ...
