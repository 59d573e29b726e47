"""A job for a user's density."""

from typing import Any

import numpy as np

from fastem._arrays import Floats
from fastem._core import ascent
from fastem._density import Finding, Plan, as_start
from fastem._errors import DataError
from fastem._families import user_family
from fastem._job import REFILLED, Job
from fastem._request import Request
from fastem._sample import Sample
from fastem._table import CEILING, LOGLIK, PARAMS, STATUS, Status, Topic
from fastem._threads import run_batch

_STATUSES = np.full(len(Finding), float(Status.NOT_CONVERGED))
_STATUSES[[Finding.SMOOTH_PEAK, Finding.KINKED_PEAK]] = Status.CONVERGED
_STATUSES[Finding.EDGE] = Status.BOUNDARY
_STATUSES[Finding.RUNS_AWAY] = Status.NO_MLE
_STATUSES[[Finding.BAD_START, Finding.BAD_ROW, Finding.EMPTY]] = Status.INVALID_DATA


def with_statuses(results: Floats, is_batch: bool) -> Floats:
    """Turn an Ascent's table into one like a family's."""
    table = results.copy()
    table[STATUS] = _STATUSES[results[STATUS].astype(np.intp)]
    if is_batch:  # which shows no last iterate
        failed = table[STATUS] > Status.BOUNDARY
        table[LOGLIK, failed] = table[PARAMS:, failed] = np.nan
    return table


class DensityJob(Job):
    """It keeps the user's functions alive, but leaves them out of a pickle."""

    __slots__ = ("_functions", "_plan", "limits")

    def __init__(
        self,
        names: tuple[str, ...],
        sample: Sample,
        axis: int,
        shape: tuple[int, ...],
        workers: int | None,
        plan: Plan,
        functions: Any,
    ) -> None:
        workers = workers if plan.is_compiled else 1
        super().__init__(user_family(names), sample, Request(-1), axis, shape, None, workers)
        self._plan: Plan | None = plan
        self._functions, self.limits = functions, plan.limits

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        kept = {name: getattr(self, name) for name in (*Job.__slots__, "limits")}
        return None, kept | {"_plan": None, "_functions": None}

    @property
    def rows(self) -> Sample:
        """The density may be a mass function; to any other, this differs only by rounding."""
        return self.sample._as_counts()

    @property
    def plan(self) -> Plan:
        if self._plan is None:
            raise ValueError(
                "A pickled fit has left its density behind, so only method='wald' is possible. "
                "Call fastem.maximize again."
            )
        return self._plan

    @property
    def _quiet_plan(self) -> Plan:
        """For the default method, from near a maximum."""
        plan = self.plan._replace(trace=False, partials=())
        return plan._replace(step=0.0, tol=1e-6, max_iter=1000) if plan.step else plan

    def valid_range(self, j: int, results: Floats) -> tuple[Any, Any]:
        return self.limits[0, j], self.limits[1, j]

    def climb(self, sample: Sample, starts: Floats, plan: Plan) -> ascent.Ascent:
        """`sample` is laid out like the job's own."""
        batch = ascent.Ascent(sample._encoding, sample._columns, self.axis, starts, plan)
        self._run(batch, 1.0)
        return batch

    def _run(self, batch: ascent.Ascent, effort: float) -> None:
        with np.errstate(all="ignore"):  # trial points may lie outside the density's domain
            run_batch(batch, self.workers, 1e-6 * effort * self.sample._columns[0].size)

    def _as_starts(self, results: Floats, size: int) -> Floats:
        params = results[PARAMS : PARAMS + len(self.names)]
        stand_in = np.clip(0.0, *self.limits[:2])[:, None]  # for a sample that has no fit
        params = np.where(np.isfinite(params), params, stand_in)
        return as_start(list(params), self.names, (size,), self.limits)

    def ask(
        self, results: Floats, topic: int, arguments: Floats, drop: float, wants: tuple[bool, bool]
    ) -> Floats:
        p, rows = len(self.names), self.rows
        starts = self._as_starts(results, results.shape[1])
        batch = ascent.Ascent(rows._encoding, rows._columns, self.axis, starts, self._quiet_plan)
        if topic == Topic.PARAMETER:
            arguments = results[[*range(PARAMS, PARAMS + 2 * p), LOGLIK]].T
        answers = batch.ask(topic, arguments, drop, wants)
        self._run(batch, 10.0)
        if not np.array_equal(batch.results[CEILING], results[CEILING], equal_nan=True):
            raise DataError(REFILLED)
        return answers[:, :p] if topic == Topic.PARAMETER else answers

    def check_data(self, results: Floats) -> None:
        self.ask(results, Topic.LIKELIHOOD, self._as_starts(results, 1), 0.0, (False, False))

    def retrace(self, results: Floats) -> None:
        """The start is not kept."""

    def refit(self, resamples: Sample, results: Floats) -> Floats:
        starts = self._as_starts(results, resamples.shape[0])
        plan = self._quiet_plan._replace(omit_missing=True)
        batch = ascent.Ascent(resamples._encoding, resamples._columns, 1, starts, plan)
        with np.errstate(all="ignore"):
            batch.run(0, batch.size)
        return with_statuses(batch.results, True)
