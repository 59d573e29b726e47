from fastem._arrays import Floats
from fastem._core.work import Work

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
