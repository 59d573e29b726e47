"""What was fitted, and how: all that it takes to run the kernel on the data again."""

import math
from typing import Any

import numpy as np

from fastem._arrays import Floats
from fastem._core import fitting
from fastem._core.work import Work
from fastem._errors import DataError
from fastem._families import Family, is_positive
from fastem._groups import Groups
from fastem._request import ZEROS_SEPARATE, Request
from fastem._sample import INTERVALS, Sample
from fastem._table import CEILING, COUNTS, LOGLIK, PARAMS, STATUS
from fastem._threads import Failure, run_batch

REFILLED = (
    "The data has changed since it was fitted. A Sample borrows its arrays: fit a copy if you "
    "will refill them, or fit again."
)


class Job:
    """The samples of a batch are numbered in C order."""

    __slots__ = ("axis", "family", "groups", "names", "request", "sample", "shape", "workers")

    def __init__(
        self,
        family: Family,
        sample: Sample,
        request: Request,
        axis: int,
        shape: tuple[int, ...],
        groups: Groups | None = None,
        workers: int | None = None,
    ) -> None:
        self.family, self.sample, self.request = family, sample, request
        self.axis, self.shape, self.groups, self.workers = axis, shape, groups, workers
        self.names = family.parameters
        if request.fit_location:
            self.names += ("loc",)
        if request.zeros == ZEROS_SEPARATE:
            self.names += ("zero_fraction",)

    @property
    def rows(self) -> Sample:
        """The sample as the family reads it."""
        return self.sample._as_counts() if self.family.support == "counts" else self.sample

    @property
    def fixed(self) -> tuple[str, ...]:
        bits, values = self.request.fixed, self.request.values
        if values is None:
            return ()
        names = tuple(name for j, name in enumerate(self.family.parameters) if bits >> j & 1)
        return names + ("zero_fraction",) * bool(values[..., -1].any())

    @property
    def known_locs(self) -> Floats:
        """For each sample, the location that was given, or 0."""
        values = self.request.values
        return np.zeros(math.prod(self.shape)) if values is None else values[..., -2].ravel()

    def locs(self, results: Floats) -> Floats:
        """For each sample, the location that was fitted, or else the known one."""
        fitted = self.request.fit_location
        return results[PARAMS + len(self.family.parameters)] if fitted else self.known_locs

    def valid_range(self, j: int, results: Floats) -> tuple[Any, Any]:
        """Of parameter j."""
        name = self.names[j]
        if name == "loc":
            return -math.inf, results[CEILING]
        return 0.0 if is_positive(name) else -math.inf, 1.0 if name == "zero_fraction" else math.inf

    def index_of(self, number: int, row: int) -> tuple[int, ...]:
        """Where a sample's row stands in the data."""
        if self.groups is not None:
            return (self.groups.position(number, row),)
        where = tuple(map(int, np.unravel_index(number, self.shape)))
        return *where[: self.axis], row, *where[self.axis :]

    def name_of(self, number: int) -> str:
        if self.groups is not None:
            return f"group {self.groups.labels[number]}"
        where = tuple(map(int, np.unravel_index(number, self.shape)))
        return f"sample {where[0] if len(where) == 1 else where}"

    def batch(self, request: Request) -> Work:
        sample = self.sample if type(self.sample) is Sample else self.rows
        if self.groups is None:
            return fitting.Batch(sample._encoding, sample._columns, self.axis, None, request)
        columns = self.groups.arrange(sample._columns)
        return fitting.Batch(sample._encoding, columns, 0, self.groups.offsets, request)

    def run(self, batch: Work, effort: float = 1.0) -> Failure | None:
        """`effort` is a rough guess at the work, in fits of each sample."""
        per_row = 5e-8 if self.sample._encoding == INTERVALS else 2e-9
        seconds = batch.size * 1e-6 + self.sample._columns[0].size * per_row
        effort *= (10 if self.request.method else 1) * (50 if self.request.fit_location else 1)
        return run_batch(batch, self.workers, seconds * effort)

    def ask(
        self, results: Floats, topic: int, arguments: Floats, drop: float, wants: tuple[bool, bool]
    ) -> Floats:
        """Read the data again, and return the kernel's answers. See `Work.ask`."""
        batch = self.batch(self.request)
        answers = batch.ask(topic, arguments, drop, wants)
        self._repeat(batch, results, 1 + 8 * arguments.shape[1])
        return answers

    def check_data(self, results: Floats) -> None:
        self._repeat(self.batch(self.request), results)

    def retrace(self, results: Floats) -> dict[int, bytes] | None:
        """The traces of a fit that was made without them."""
        batch = self.batch(self.request._replace(trace=True))
        self._repeat(batch, results)
        return batch.traces

    def refit(self, resamples: Sample, results: Floats) -> Floats:
        """Fit the rows of a 2-D sample as this job's only one was, on this thread."""
        old = self.request
        request = Request(old.family, omit_missing=True, zeros=old.zeros)._replace(
            fit_location=old.fit_location, fixed=old.fixed, known=old.fixed, values=old.values
        )
        batch = fitting.Batch(resamples._encoding, resamples._columns, 1, None, request)
        batch.run(0, batch.size)
        return batch.results

    def _repeat(self, batch: Work, results: Floats, effort: float = 1.0) -> None:
        """The results are the data's checksum. Another processor may round them differently."""
        failure = self.run(batch, effort)
        again, p = batch.results, len(self.names)
        if failure is not None and failure[2] == "missing_row":
            raise DataError(REFILLED)
        if again.tobytes() == results.tobytes():
            return
        rows = [STATUS, LOGLIK, *range(COUNTS, PARAMS + p)]
        slack = 1e-12 * np.abs(results[rows])
        slack[1] += 1e-12 * results[COUNTS:PARAMS].sum(axis=0)
        slack[-p:] += 1e-6 * np.nan_to_num(results[PARAMS + p : PARAMS + 2 * p])
        if not np.isclose(again[rows], results[rows], 0, np.nan_to_num(slack), True).all():
            raise DataError(REFILLED)


def unpack_traces(job: Job, results: Floats, traces: dict[int, bytes]) -> Floats:
    """Return each parameter's iterates and then the log-likelihood's, padded with NaN."""
    p, width = len(job.family.parameters), len(job.names) + 1
    paths = {sample: np.frombuffer(path).reshape(-1, p + 1).T for sample, path in traces.items()}
    longest = max((path.shape[1] for path in paths.values()), default=0)
    table = np.full((width, len(paths), longest), np.nan)
    for sample, path in paths.items():
        table[[*range(p), -1], sample, : path.shape[1]] = path
    table[p:-1] = results[PARAMS + p : PARAMS + width - 1, :, None] + 0 * table[0]  # not iterated
    return table.reshape(width, *job.shape, longest)
