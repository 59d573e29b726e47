"""SciPy's distributions with a faster `fit`. Changing the import is the only change to make.

Examples
--------
>>> from fastem.stats import gamma
>>> shape, loc, scale = gamma.fit([1.3, 2.2, 2.9, 3.4, 4.6, 5.1, 6.8, 8.3], floc=0)
>>> print(f"{shape:.4f} {scale:.4f}")
3.5263 1.2265
"""

import math
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.stats

from fastem._arrays import as_array, as_values, masked_view
from fastem._core import fitting
from fastem._errors import ConvergenceError, DataError, NoMLEError, warn
from fastem._families import FAMILIES, Family
from fastem._fit import raise_failure
from fastem._request import ZEROS_INVALID, ZEROS_KEPT, Request
from fastem._sample import MASKS, Sample, as_sample

__all__ = ["expon", "fisk", "gamma", "lognorm", "norm", "weibull_min"]

_ONLY_VALUES = (None,) * 6  # the other columns of a sample


class _Plan(NamedTuple):
    """What a set of keywords asks for. It is cached, since SciPy's closed forms take 3 µs."""

    request: Request
    fixed: tuple[tuple[str, int, int], ...]  # keyword, place in the kernel, place in the result
    free: tuple[tuple[int, int], ...]  # place in the kernel, place in the result


class _FastFit:
    """Replaces `fit` in a subclass of one of SciPy's distributions."""

    _family: ClassVar[Family]
    _scipy_names: ClassVar[tuple[str, ...]]  # of the family's parameters, in its order
    # Where the location runs to -inf, it is put this many standard deviations out: far enough
    # to be the limit, and near enough for SciPy to evaluate the density.
    _far: ClassVar[float]
    shapes: str | None
    numargs: int

    def fit(self, data: Any, *args: Any, **kwds: Any) -> tuple[Any, ...]:
        """Return the maximum-likelihood estimates ``(*shapes, loc, scale)``.

        The arguments are those of `scipy.stats.rv_continuous.fit`. As there, the location is
        estimated unless `floc` is given. Starting values are accepted but not needed.
        ``method="MM"`` and ``optimizer=`` go to SciPy.

        Raises
        ------
        ValueError
            If the data is not finite, or lies outside the support.
        scipy.stats.FitError
            If the likelihood has no maximum.
        """
        family, keywords = self._family, tuple(kwds)
        for value in kwds.values():
            if value is None:  # to SciPy, floc=None and optimizer=None are as good as absent
                keywords = tuple(key for key in kwds if kwds[key] is not None or key[0] not in "fo")
        plan = _plan(family.name, self._scipy_names, self.shapes, keywords)
        if plan is None or ("method" in kwds and str(kwds["method"]).lower() != "mle"):
            return tuple(getattr(scipy.stats, family.scipy_name).fit(data, *args, **kwds))
        if len(args) > self.numargs:
            raise TypeError("Too many input arguments.")

        request, fixed, free = plan
        size = self.numargs + 2
        given: list[Any] = [0.0, 0.0, 0.0]
        result: list[Any] = [0.0] * size
        for keyword, place, position in fixed:
            value = result[position] = kwds[keyword]
            if not (-math.inf if position == size - 2 else 0) < value < math.inf:
                raise ValueError(f"{keyword}={value} is outside the parameter's range.")
            given[place] = value if isinstance(value, float | int) else np.asarray(value).item()
        logged = family.name == "lognormal"  # whose mu is the log of SciPy's scale
        if logged and given[0]:
            given[0] = math.log(given[0])

        if type(data) is np.ndarray and data.ndim == 1 and data.dtype == np.float64:
            encoding, columns = MASKS, (data, *_ONLY_VALUES)
            if request.fit_location and family.name == "exponential":
                lowest, excess = fitting.lowest_and_excess(data)
                if 1e-300 < excess < math.inf:
                    return np.float64(lowest), result[1] or np.float64(excess)
        else:
            sample = _flat_sample(data)
            encoding, columns = sample._encoding, sample._columns  # type: ignore[assignment]
        found = fitting.Batch(encoding, columns, 0, None, request).estimate(given)
        if found is None:
            found = self._after_failure(_flat_sample(data), request, given)
        if logged:
            found[0] = math.exp(found[0])
        for place, position in free:
            result[position] = np.float64(found[place])
        return tuple(result)

    def _after_failure(self, sample: Sample, request: Request, given: list[Any]) -> list[float]:
        """Raise SciPy's kind of error, unless a far location can stand in for the limit."""
        size = len(self._scipy_names)
        values = np.array([*given[: size + 1], 0], np.float64)
        try:
            raise_failure(sample, self._family, request._replace(values=values))
        except DataError as error:
            error.add_note("Any option that is named above belongs to fastem.fit.")
            raise
        except (NoMLEError, ConvergenceError) as error:
            found = None
            if isinstance(error, NoMLEError) and error.cause == "location_runs_away":
                given[size] = self._far_location(sample)
                known = request._replace(fit_location=False)
                batch = fitting.Batch(sample._encoding, sample._columns, 0, None, known)
                found = batch.estimate(given)
            if found is None:
                raise scipy.stats.FitError(str(error)) from error
        warn(
            f"The {self._family.name} likelihood keeps rising as the location runs to -inf, so "
            "these parameters only approximate that limit. Fix `floc`, or fit another family."
        )
        return [*found, given[size]]

    def _far_location(self, sample: Sample) -> float:
        ends = np.concatenate(
            [column for column in sample._columns[:2] if column is not None], dtype=float
        )
        ends = ends[np.isfinite(ends)]
        span = float(ends.max()) - float(ends.min())
        return max(float(ends.min()) - self._far * span * float(np.std(ends / span)), -1.7e308)


@cache
def _plan(
    family_name: str, scipy_names: tuple[str, ...], shapes: str | None, keywords: tuple[str, ...]
) -> _Plan | None:
    """Return None for a call that SciPy must answer, or refuse with its own error."""
    meanings = {"floc": "loc", "fscale": "scale"}
    order = ["loc", "scale"]
    if shapes:
        meanings |= dict.fromkeys(("f0", f"f{shapes}", f"fix_{shapes}"), "shape")
        order.insert(0, "shape")
    fixing = [keyword for keyword in keywords if keyword in meanings]
    fixed = {meanings[keyword]: keyword for keyword in fixing}
    if "optimizer" in keywords or len(fixed) == len(order) or len(fixed) < len(fixing):
        return None
    if unknown := sorted({*keywords} - {*meanings, "loc", "scale", "method"}):
        raise TypeError(f"Unknown arguments: {unknown}.")

    family = FAMILIES[family_name]
    places = [*scipy_names, "loc"]  # the normal's own "loc" comes first
    bits = sum(1 << j for j, name in enumerate(scipy_names) if name in fixed)
    request = Request(
        family.code,
        zeros=ZEROS_KEPT if family.name == "exponential" else ZEROS_INVALID,
        fit_location=family.support == "positive" and "loc" not in fixed,
        fixed=bits,
        known=bits,
    )
    return _Plan(
        request,
        tuple((keyword, places.index(name), order.index(name)) for name, keyword in fixed.items()),
        tuple((places.index(name), j) for j, name in enumerate(order) if name not in fixed),
    )


def _flat_sample(data: Any) -> Sample:
    if isinstance(data, scipy.stats.CensoredData):
        return as_sample(data)
    masked = masked_view(data)
    values = as_array(data, "data") if masked is None else masked.compressed()
    return Sample(as_values(values, "data").reshape(-1))


def _faster(original: Any, family: str, names: tuple[str, ...], far: float = 1e8) -> Any:
    """Return a copy of one of SciPy's distributions, of a subclass that has the fast `fit`."""
    base = type(original)
    settings = {"_family": FAMILIES[family], "_scipy_names": names, "_far": far}
    subclass = type(base.__name__, (_FastFit, base), {"__module__": __name__, **settings})
    globals()[base.__name__] = subclass  # where pickle looks for it
    copy = subclass(a=original.a, name=original.name)
    copy.__doc__ = original.__doc__
    return copy


gamma = _faster(scipy.stats.gamma, "gamma", ("shape", "scale"), far=1e4)
weibull_min = _faster(scipy.stats.weibull_min, "weibull", ("shape", "scale"))
fisk = _faster(scipy.stats.fisk, "loglogistic", ("shape", "scale"))
lognorm = _faster(scipy.stats.lognorm, "lognormal", ("scale", "shape"))
norm = _faster(scipy.stats.norm, "normal", ("loc", "scale"))
expon = _faster(scipy.stats.expon, "exponential", ("scale",))
