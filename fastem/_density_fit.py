"""The result of `fastem.maximize`."""

from typing import Any

import numpy as np

from fastem._arrays import Floats
from fastem._density import Finding
from fastem._density_job import DensityJob, with_statuses
from fastem._report import Report
from fastem._result import Fit
from fastem._table import STATUS


class DensityFit(Fit):
    """A `Fit` of a user's density. It has no `dist`, and a pickle leaves the functions out.

    If the start was a sequence, `params`, `se` and `confint` give arrays with the parameter
    axis first.
    """

    __slots__ = ("_by_name", "_findings", "_others")

    def __init__(
        self,
        job: DensityJob,
        by_name: bool,
        results: Floats,
        traces: dict[int, bytes] | None,
        others: tuple["DensityFit", ...] = (),
    ) -> None:
        self._by_name, self._others = by_name, others
        self._findings = results[STATUS].astype(np.intp)
        super().__init__(job, with_statuses(results, bool(job.shape)), traces)

    def _like_the_start(self, named: dict[str, Any]) -> Any:
        return named if self._by_name else np.array(list(named.values()))

    @property
    def local_maxima(self) -> list["DensityFit"]:
        """The distinct maxima that the starts led to, best first. A batch keeps only the best."""
        return [self, *self._others]

    @property
    def dist(self) -> Any:
        raise AttributeError("A fit of your own density has no SciPy distribution.")

    def _report(self) -> Report:
        report = super()._report()
        if np.any(self._findings == Finding.KINKED_PEAK):
            report.notes.append(
                "at a kink, the standard errors come from the outer product of the scores"
            )
        if self._others:
            report.notes.append(f"the best of {len(self._others) + 1} local maxima")
        return report
