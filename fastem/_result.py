"""The result of a fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastem._arrays import Floats
from fastem._families import Family
from fastem._report import report
from fastem._request import ZEROS_SEPARATE, Request
from fastem._sample import Sample
from fastem._table import COUNTS, KINDS, LOGLIK, N_ITER, PARAMS, STATUS, Status
from fastem._zeros import binomial_loglik, with_zero_fraction


@dataclass(frozen=True, eq=False)
class Trace:
    """The iterates of a fit along the last axis, the start first.

    In a batch, samples that needed fewer iterations than the longest are padded with NaN.
    """

    params: Any  # by name, like the fit's
    loglik: Floats


class Fit:
    """A maximum-likelihood fit, as `fastem.fit` returns it. Immutable and picklable.

    Its numbers are floats for one sample, and arrays of the batch's shape for a batch.
    """

    __slots__ = (
        "_family",
        "_fixed",
        "_groups",
        "_names",
        "_request",
        "_results",
        "_sample",
        "_shape",
        "_traces",
    )

    def __init__(
        self,
        family: Family,
        sample: Sample,
        request: Request,
        shape: tuple[int, ...],
        results: Floats,
        traces: dict[int, bytes] | None = None,
        groups: NDArray[Any] | None = None,
        fixed_zero_fraction: Floats | None = None,
    ) -> None:
        names, fixed = family.parameters, request.fixed
        if request.fit_location:
            names += ("loc",)
        if request.zeros == ZEROS_SEPARATE:
            results = with_zero_fraction(results, len(names), fixed_zero_fraction)
            fixed |= (fixed_zero_fraction is not None) << len(names)
            names += ("zero_fraction",)
        self._family, self._sample, self._request = family, sample, request
        self._names = names
        self._fixed = fixed  # bit j is set if parameter j is fixed
        self._shape, self._groups = shape, groups
        self._results, self._traces = results, traces

    def _row(self, row: int) -> Any:
        if not self._shape:
            return self._results.item(row)
        view = self._results[row].reshape(self._shape)
        view.flags.writeable = False
        return view

    def _rows(self, first: int, names: tuple[str, ...]) -> dict[str, Any]:
        get = self._row if self._shape else self._results.item
        if len(names) == 2:  # a loop would take a tenth of a small fit's time
            return {names[0]: get(first), names[1]: get(first + 1)}
        return {name: get(first + j) for j, name in enumerate(names)}

    @property
    def family(self) -> str:
        """The name of the family."""
        return self._family.name

    @property
    def sample(self) -> Sample:
        """The data that was fitted."""
        return self._sample

    @property
    def groups(self) -> NDArray[Any] | None:
        """The sorted labels of the samples, if the fit was made with ``groups=``."""
        return None if self._groups is None else self._groups.copy()

    @property
    def fixed(self) -> tuple[str, ...]:
        """The names of the parameters that were held fixed."""
        return tuple(name for j, name in enumerate(self._names) if self._fixed >> j & 1)

    @property
    def params(self) -> dict[str, Any]:
        """The estimates, by name."""
        return self._rows(PARAMS, self._names)

    @property
    def se(self) -> dict[str, Any]:
        """Standard errors from the observed information, by name; 0 for a fixed parameter."""
        return self._rows(PARAMS + len(self._names), self._names)

    @property
    def cov(self) -> Floats:
        """The covariance of the estimates, with shape (batch..., p, p)."""
        p = len(self._names)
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
        return len(self._names) - self._fixed.bit_count()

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
        *params, loglik = table
        for j in range(len(names), len(self._names)):  # these are not iterated
            params.append(self._results[PARAMS + j, :, None] + 0 * params[0])
        if "zero_fraction" in self._names:
            loglik += binomial_loglik(self._results, self._results[PARAMS + len(params) - 1])[
                :, None
            ]
        shape = *self._shape, longest
        return Trace(
            {name: path.reshape(shape) for name, path in zip(self._names, params, strict=True)},
            loglik.reshape(shape),
        )

    @property
    def _loc(self) -> Any:
        if self._request.fit_location:
            return self.params["loc"]
        return 0.0 if self._request.values is None else self._request.values[..., -1][()]

    @property
    def dist(self) -> Any:
        """The frozen SciPy distribution, of the positive part if zeros are separate."""
        params = self._rows(PARAMS, self._family.parameters).values()
        return self._family.freeze(*params, **({"loc": self._loc} if np.any(self._loc) else {}))

    def __repr__(self) -> str:
        return report(self)
