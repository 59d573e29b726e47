"""The result of a fit."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from fastem._arrays import Floats
from fastem._families import Family
from fastem._report import report
from fastem._sample import Sample

KINDS = ("exact", "right", "left", "interval")

# The rows of the kernel's results, as in src_pyx/fastem/_core/fitting.pyx.
# The parameters are followed by their standard errors, and those by their correlations.
STATUS, N_ITER, PASSES, LOGLIK, COUNTS = range(5)
PARAMS = COUNTS + len(KINDS)


class Status(IntEnum):
    """How the fit of a sample ended."""

    CONVERGED = 0
    BOUNDARY = 1
    """A valid estimate on the edge of the parameter space."""
    NO_MLE = 2
    INVALID_DATA = 3
    NOT_CONVERGED = 4


@dataclass(frozen=True, eq=False)
class Trace:
    """The iterates of a fit along the last axis, the start first.

    In a batch, samples that needed fewer iterations than the longest are padded with NaN.
    """

    params: dict[str, Floats]
    loglik: Floats


class Fit:
    """A maximum-likelihood fit, as `fastem.fit` returns it. Immutable and picklable.

    Its numbers are floats for one sample, and arrays of the batch's shape for a batch.
    """

    __slots__ = ("_family", "_fixed", "_results", "_sample", "_shape", "_traces")

    def __init__(
        self,
        family: Family,
        sample: Sample,
        shape: tuple[int, ...],
        fixed: int,
        results: Floats,
        traces: dict[int, bytes] | None,
    ) -> None:
        self._family = family
        self._sample = sample
        self._shape = shape
        self._fixed = fixed  # bit j is set if parameter j is fixed
        self._results = results
        self._traces = traces

    def _row(self, row: int) -> Any:
        if not self._shape:
            return self._results.item(row)
        view = self._results[row].reshape(self._shape)
        view.flags.writeable = False
        return view

    def _rows(self, first: int, names: tuple[str, ...]) -> dict[str, Any]:
        get = self._row if self._shape else self._results.item
        rows = {}
        for name in names:
            rows[name] = get(first)
            first += 1
        return rows

    @property
    def family(self) -> str:
        """The name of the family."""
        return self._family.name

    @property
    def sample(self) -> Sample:
        """The data that was fitted."""
        return self._sample

    @property
    def fixed(self) -> tuple[str, ...]:
        """The names of the parameters that were held fixed."""
        return tuple(name for j, name in enumerate(self._family.parameters) if self._fixed >> j & 1)

    @property
    def params(self) -> dict[str, Any]:
        """The estimates, by name."""
        return self._rows(PARAMS, self._family.parameters)

    @property
    def se(self) -> dict[str, Any]:
        """Standard errors from the observed information, by name; 0 for a fixed parameter."""
        names = self._family.parameters
        return self._rows(PARAMS + len(names), names)

    @property
    def cov(self) -> Floats:
        """The covariance of the estimates, with shape (batch..., p, p)."""
        p = len(self._family.parameters)
        se = self._results[PARAMS + p : PARAMS + 2 * p].T
        correlation = self._results[PARAMS + 2 * p :].T.reshape(-1, p, p)
        with np.errstate(over="ignore", invalid="ignore"):
            cov: Floats = correlation * (se[:, :, None] * se[:, None, :])
        return cov.reshape(*self._shape, p, p)

    @property
    def loglik(self) -> Any:
        """The log-likelihood on the data's scale, constants included."""
        return self._row(LOGLIK)

    @property
    def aic(self) -> Any:
        """Akaike's information criterion, which counts the free parameters."""
        return 2 * self._n_free - 2 * self.loglik

    @property
    def bic(self) -> Any:
        """The Bayesian information criterion; its n is the total weight of the rows."""
        with np.errstate(divide="ignore", invalid="ignore"):
            bic = self._n_free * np.log(sum(self.counts.values())) - 2 * self.loglik
        return bic if self._shape else float(bic)

    @property
    def _n_free(self) -> int:
        return len(self._family.parameters) - self._fixed.bit_count()

    @property
    def counts(self) -> dict[str, Any]:
        """The total weight of the "exact", "right", "left" and "interval" rows."""
        return self._rows(COUNTS, KINDS)

    @property
    def status(self) -> Any:
        """A `Status`, or for a batch an integer array of them."""
        codes = self._row(STATUS)
        return codes.astype(np.int8) if self._shape else Status(int(codes))

    @property
    def converged(self) -> Any:
        """Whether there is an estimate."""
        return self._row(STATUS) <= Status.BOUNDARY

    @property
    def n_iter(self) -> Any:
        """The number of steps taken."""
        steps = self._row(N_ITER)
        return steps.astype(np.int64) if self._shape else int(steps)

    @property
    def trace(self) -> Trace | None:
        """The iterates, if the fit was made with ``trace=True``."""
        if self._traces is None:
            return None
        names = self._family.parameters
        paths = {
            sample: np.frombuffer(path).reshape(-1, len(names) + 1).T
            for sample, path in self._traces.items()
        }
        longest = max((path.shape[1] for path in paths.values()), default=0)
        table = np.full((len(names) + 1, len(paths), longest), np.nan)
        for sample, path in paths.items():
            table[:, sample, : path.shape[1]] = path
        *params, loglik = table.reshape(len(names) + 1, *self._shape, longest)
        return Trace(dict(zip(names, params, strict=True)), loglik)

    @property
    def dist(self) -> Any:
        """The frozen SciPy distribution, with array parameters for a batch."""
        return self._family.freeze(*self.params.values())

    def __repr__(self) -> str:
        return report(self)
