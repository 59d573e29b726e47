"""The result of `fastem.maximize`."""

from enum import IntEnum
from typing import Any

import numpy as np

from fastem._arrays import Floats
from fastem._families import user_family
from fastem._request import Request
from fastem._result import Fit, Trace
from fastem._sample import Sample
from fastem._table import LOGLIK, PARAMS, STATUS, Status


class Finding(IntEnum):
    """How a search ended: Finding in src_pyx/fastem/_core/search.pxd, then Fault in ascent.pyx."""

    SMOOTH_PEAK = 0
    KINKED_PEAK = 1
    EDGE = 2
    BAD_START = 3
    WRONG_PARTIAL = 4
    WRONG_TAIL = 5
    RUNS_AWAY = 6
    NOT_A_PEAK = 7
    OUT_OF_STEPS = 8
    DIVERGED = 9
    STALLED_FAR = 10
    STOPPED = 11
    BAD_ROW = 12
    MISSING_ROW = 13
    EMPTY = 14
    NEEDS_CDF = 15
    NEEDS_SF = 16


_STATUSES = np.full(len(Finding), float(Status.NOT_CONVERGED))
_STATUSES[[Finding.SMOOTH_PEAK, Finding.KINKED_PEAK]] = Status.CONVERGED
_STATUSES[Finding.EDGE] = Status.BOUNDARY
_STATUSES[Finding.RUNS_AWAY] = Status.NO_MLE
_STATUSES[[Finding.BAD_START, Finding.BAD_ROW, Finding.EMPTY]] = Status.INVALID_DATA


class DensityFit(Fit):
    """A `Fit` of a user's density. It holds none of the user's functions, and has no `dist`.

    If the start was a sequence, `params` and `se` are arrays with the parameter axis first.
    """

    __slots__ = ("_by_name", "_findings", "_others")

    def __init__(
        self,
        names: tuple[str, ...],
        by_name: bool,
        sample: Sample,
        shape: tuple[int, ...],
        results: Floats,
        traces: dict[int, bytes] | None,
        others: tuple["DensityFit", ...] = (),
    ) -> None:
        self._by_name, self._others = by_name, others
        self._findings = results[STATUS].astype(np.intp)
        results = results.copy()
        results[STATUS] = _STATUSES[self._findings]
        if shape:  # a batch shows no last iterate
            failed = self._findings > Finding.EDGE
            results[LOGLIK, failed] = results[PARAMS:, failed] = np.nan
        super().__init__(user_family(names), sample, Request(-1), shape, results, traces)

    def _like_the_start(self, named: dict[str, Any]) -> Any:
        return named if self._by_name else np.array(list(named.values()))

    @property
    def params(self) -> Any:
        """The estimates, in the form of the start."""
        return self._like_the_start(super().params)

    @property
    def se(self) -> Any:
        """The standard errors, in the form of the start."""
        return self._like_the_start(super().se)

    @property
    def trace(self) -> Trace | None:
        """The iterates, if the fit was made with ``trace=True``."""
        trace = super().trace
        return trace and Trace(self._like_the_start(trace.params), trace.loglik)

    @property
    def local_maxima(self) -> list["DensityFit"]:
        """The distinct maxima that the starts led to, best first. A batch keeps only the best."""
        return [self, *self._others]

    @property
    def dist(self) -> Any:
        raise AttributeError("A fit of your own density has no SciPy distribution.")

    def __repr__(self) -> str:
        text = super().__repr__()
        if np.any(self._findings == Finding.KINKED_PEAK):
            text += "\nat a kink, the standard errors come from the outer product of the scores"
        return text + f"\nthe best of {len(self._others) + 1} local maxima" * bool(self._others)
