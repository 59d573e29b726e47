"""The result of a fit."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastem._arrays import Floats
from fastem._inference import bootstrap, goodness, intervals
from fastem._inference.intervals import Estimate, Method, Side
from fastem._job import Job, unpack_traces
from fastem._report import Report, report_on
from fastem._sample import Sample
from fastem._table import COUNTS, KINDS, LOGLIK, N_ITER, PARAMS, STATUS, Status, Topic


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

    __slots__ = ("_job", "_results", "_traces")

    def __init__(self, job: Job, results: Floats, traces: dict[int, bytes] | None = None) -> None:
        self._job, self._results, self._traces = job, results, traces

    def _row(self, row: int) -> Any:
        if not self._job.shape:
            return self._results.item(row)
        view = self._results[row].reshape(self._job.shape)
        view.flags.writeable = False
        return view

    def _rows(self, first: int, names: tuple[str, ...]) -> dict[str, Any]:
        get = self._row if self._job.shape else self._results.item
        if len(names) == 2:  # a loop would take a tenth of a small fit's time
            return {names[0]: get(first), names[1]: get(first + 1)}
        return {name: get(first + j) for j, name in enumerate(names)}

    def _like_the_start(self, named: dict[str, Any]) -> Any:
        return named

    @property
    def family(self) -> str:
        """The name of the family."""
        return self._job.family.name

    @property
    def sample(self) -> Sample:
        """The data that was fitted."""
        return self._job.sample

    @property
    def groups(self) -> NDArray[Any] | None:
        """The sorted labels of the samples, if the fit was made with ``groups=``."""
        return None if self._job.groups is None else self._job.groups.labels.copy()

    @property
    def fixed(self) -> tuple[str, ...]:
        """The names of the parameters that were held fixed."""
        return self._job.fixed

    @property
    def params(self) -> Any:
        """The estimates, by name."""
        return self._like_the_start(self._rows(PARAMS, self._job.names))

    @property
    def se(self) -> Any:
        """Standard errors from the observed information, by name; 0 for a fixed parameter."""
        names = self._job.names
        return self._like_the_start(self._rows(PARAMS + len(names), names))

    @property
    def cov(self) -> Floats:
        """The covariance of the estimates, with shape (batch..., p, p)."""
        p = len(self._job.names)
        se = self._results[PARAMS + p : PARAMS + 2 * p].T
        correlation = self._results[PARAMS + 2 * p :].T.reshape(-1, p, p)
        with np.errstate(over="ignore", invalid="ignore"):
            cov: Floats = correlation * (se[:, :, None] * se[:, None, :])
        return cov.reshape(*self._job.shape, p, p)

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
        return bic if self._job.shape else float(bic)

    @property
    def _n_free(self) -> int:
        return len(self._job.names) - len(self._job.fixed)

    @property
    def counts(self) -> dict[str, Any]:
        """The total weight of the "exact", "right", "left" and "interval" rows."""
        return self._rows(COUNTS, KINDS)

    @property
    def status(self) -> Any:
        """A `Status`, or for a batch an integer array of them."""
        codes = self._row(STATUS)
        return codes.astype(np.int8) if self._job.shape else Status(int(codes))

    @property
    def converged(self) -> Any:
        """Whether there is an estimate."""
        return self._row(STATUS) <= Status.BOUNDARY

    @property
    def n_iter(self) -> Any:
        """The number of steps taken."""
        steps = self._row(N_ITER)
        return steps.astype(np.int64) if self._job.shape else int(steps)

    @property
    def trace(self) -> Trace | None:
        """The iterates, if the fit was made with ``trace=True``."""
        if self._traces is None:
            return None
        *params, loglik = unpack_traces(self._job, self._results, self._traces)
        return Trace(self._like_the_start(dict(zip(self._job.names, params, strict=True))), loglik)

    @property
    def dist(self) -> Any:
        """The frozen SciPy distribution, of the positive part if zeros are separate."""
        job = self._job
        loc = job.locs(self._results).reshape(job.shape).copy()[()]
        own = self._rows(PARAMS, job.family.parameters).values()
        return job.family.freeze(*own, **({"loc": loc} if np.any(loc) else {}))

    def confint(
        self,
        level: float = 0.95,
        method: Method = "profile",
        side: Side = "both",
        *,
        resamples: int = bootstrap.RESAMPLES,
        seed: Any = 0,
    ) -> Any:
        """Return a confidence interval (low, high) for each parameter, by name.

        A limit that the data does not bound is the end of the valid range, such as 0 or inf.

        Parameters
        ----------
        level : float
        method : {"profile", "wald", "bootstrap"}
            The profile likelihood; the standard error, on the log scale for a positive
            quantity; or the bias-corrected percentiles of resampled rows, for one sample only.
        side : {"both", "lower", "upper"}
            "upper" gives a one-sided upper limit in `high`, and "lower" a lower one in `low`.
        resamples : int
        seed : int, numpy.random.Generator or None
            For the bootstrap.

        Raises
        ------
        DataError
            If the sample's arrays have been refilled since the fit.

        Examples
        --------
        >>> import fastem
        >>> fit = fastem.fit([1.3, 2.2, 2.9, 3.4, 4.6, 5.1, 6.8, 8.3], "exponential")
        >>> print("{:.3f} to {:.3f}".format(*fit.confint()["scale"]))
        2.323 to 9.464
        """
        options = intervals.Options.checked(level, method, side, resamples, seed)
        return self._like_the_start(intervals.of_parameters(self._job, self._results, options))

    def mean(
        self,
        level: float = 0.95,
        method: Method = "profile",
        side: Side = "both",
        *,
        resamples: int = bootstrap.RESAMPLES,
        seed: Any = 0,
    ) -> Estimate:
        """Return the mean, with its standard error and limits. The options are `confint`'s."""
        options = intervals.Options.checked(level, method, side, resamples, seed)
        return intervals.of_summary(self._job, self._results, Topic.MEAN, 0.0, options)

    def quantile(
        self,
        p: ArrayLike,
        level: float = 0.95,
        method: Method = "profile",
        side: Side = "both",
        *,
        resamples: int = bootstrap.RESAMPLES,
        seed: Any = 0,
    ) -> Estimate:
        """Like `mean`, for the value below which a share `p` lies. It broadcasts with a batch."""
        options = intervals.Options.checked(level, method, side, resamples, seed)
        return intervals.of_summary(self._job, self._results, Topic.QUANTILE, p, options)

    def sf(
        self,
        t: ArrayLike,
        level: float = 0.95,
        method: Method = "profile",
        side: Side = "both",
        *,
        resamples: int = bootstrap.RESAMPLES,
        seed: Any = 0,
    ) -> Estimate:
        """Like `mean`, for the probability of a value above `t`. It broadcasts with a batch."""
        options = intervals.Options.checked(level, method, side, resamples, seed)
        return intervals.of_summary(self._job, self._results, Topic.SURVIVAL, t, options)

    def bias_corrected(self, *, resamples: int = bootstrap.RESAMPLES, seed: Any = 0) -> Any:
        """Return the estimates, by name, without the bias that resampling the rows shows.

        A positive parameter is corrected by a factor, and so stays positive.
        """
        corrected = bootstrap.bias_corrected(self._job, self._results, resamples, seed)
        return self._like_the_start(corrected)

    def goodness_of_fit(
        self, *, resamples: int = bootstrap.RESAMPLES, seed: Any = 0
    ) -> goodness.GoodnessOfFit:
        """Test the family by the Kolmogorov distance from the nonparametric estimate.

        Samples are drawn from the fit, censored as this one was, and fitted again.

        Raises
        ------
        DataError
            If the censoring cannot be redrawn: for intervals, truncation, fractional weights,
            and limits that vary on both sides.
        """
        return goodness.test(self._job, self._results, resamples, seed)

    def plot(
        self, kind: Literal["cdf", "probability", "likelihood", "trace"] = "cdf", ax: Any = None
    ) -> Any:
        """Draw on a matplotlib `Axes`, by default a new one, and return it.

        "cdf" and "probability" show the fit and its 95% band over the nonparametric estimate,
        "likelihood" the confidence regions with the iteration's path, and "trace" its progress.
        """
        from fastem._plots import plot_fit  # imports matplotlib

        return plot_fit(self._job, self._results, self._traces, kind, ax)

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return columns for a data frame, with a row for each sample, in C order.

        Examples
        --------
        >>> import fastem
        >>> list(fastem.fit([1.3, 2.2, 2.9], "exponential").to_dict())
        ['scale', 'scale_se', 'loglik', 'aic', 'bic', 'n', 'status', 'n_iter']
        """
        job = self._job
        columns: list[tuple[str, Any]] = [] if job.groups is None else [("group", self.groups)]
        if len(job.shape) > 1:
            columns += [(f"index_{j}", index) for j, index in enumerate(np.indices(job.shape))]
        columns += self._rows(PARAMS, job.names).items()
        errors = self._rows(PARAMS + len(job.names), job.names)
        columns += [(f"{name}_se", error) for name, error in errors.items()]
        columns += [("loglik", self.loglik), ("aic", self.aic), ("bic", self.bic)]
        statuses = np.array([status.name for status in Status])[self.status]
        columns += [("n", sum(self.counts.values())), ("status", statuses), ("n_iter", self.n_iter)]
        table: dict[str, NDArray[Any]] = {}
        for name, column in columns:  # a user's parameter may have any name
            table[f"fit_{name}" if name in table else str(name)] = np.array(column).ravel()
        return table

    def _report(self) -> Report:
        return report_on(self)

    def __repr__(self) -> str:
        return self._report().as_text()

    def _repr_html_(self) -> str:
        return self._report().as_html()
