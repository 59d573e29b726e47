"""SciPy's distributions with a faster `fit`. Changing the import is the only change to make.

Examples
--------
>>> from fastem.stats import gamma
>>> shape, loc, scale = gamma.fit([1.3, 2.2, 2.9, 3.4, 4.6, 5.1, 6.8, 8.3], floc=0)
>>> print(f"{shape:.4f} {scale:.4f}")
3.5620 1.2142
"""

import math
import warnings
from typing import Any, ClassVar

import numpy as np
import scipy.stats

from fastem._arrays import as_array, as_floats, masked_view
from fastem._errors import ConvergenceError, FitWarning, NoMLEError
from fastem._families import FAMILIES
from fastem._fit import fit_as_requested
from fastem._request import ZEROS_INVALID, ZEROS_KEPT, Request
from fastem._sample import Sample, as_sample

__all__ = ["expon", "fisk", "gamma", "lognorm", "norm", "weibull_min"]


class _FastFit:
    """Replaces `fit` in a subclass of one of SciPy's distributions."""

    _family: ClassVar[str]
    _scipy_names: ClassVar[tuple[str, ...]]  # of the family's parameters, in its order
    # Where the location runs to -inf, it is put this many standard deviations out: far enough
    # to be the limit, and near enough for SciPy to evaluate the density.
    _far: ClassVar[float] = 1e8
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
        family = FAMILIES[self._family]
        options = dict(kwds)
        fixed = self._take_fixed(options)
        if (
            options.pop("optimizer", None) is not None
            or str(options.pop("method", "mle")).lower() != "mle"
            or len(fixed) == self.numargs + 2  # for SciPy's own error
        ):
            return tuple(getattr(scipy.stats, family.scipy_name).fit(data, *args, **kwds))
        if len(args) > self.numargs:
            raise TypeError("Too many input arguments.")
        if options and (unknown := sorted(options.keys() - {"loc", "scale"})):
            raise TypeError(f"Unknown arguments: {unknown}.")

        sample = _flat_sample(data)
        try:
            try:
                return self._estimate(sample, fixed)
            except NoMLEError as error:
                if error.cause != "location_runs_away":
                    raise
            estimates = self._estimate(sample, fixed | {"loc": self._far_location(sample)})
        except (NoMLEError, ConvergenceError) as error:
            raise scipy.stats.FitError(str(error)) from error
        warnings.warn(
            f"The {family.name} likelihood keeps rising as the location runs to -inf, so these "
            "parameters only approximate that limit. Fix `floc`, or fit another distribution.",
            FitWarning,
            stacklevel=2,
        )
        return estimates

    def _take_fixed(self, options: dict[str, Any]) -> dict[str, Any]:
        """Remove the keywords that fix parameters; return the values by SciPy's names."""
        fixed: dict[str, Any] = {}
        if not options:
            return fixed
        keywords = {"floc": "loc", "fscale": "scale"}
        if self.shapes:
            keywords |= dict.fromkeys(("f0", f"f{self.shapes}", f"fix_{self.shapes}"), "shape")
        for keyword, name in keywords.items():
            if (value := options.pop(keyword, None)) is not None:
                if name in fixed:
                    raise ValueError(f"The shape is fixed twice, the second time by {keyword}.")
                number = value if isinstance(value, float | int) else np.asarray(value).item()
                if not (-math.inf if name == "loc" else 0) < number < math.inf:
                    raise ValueError(f"{keyword}={value} is outside the parameter's range.")
                fixed[name] = number
        return fixed

    def _estimate(self, sample: Sample, fixed: dict[str, Any]) -> tuple[Any, ...]:
        family, names = FAMILIES[self._family], self._scipy_names
        positive, logged = family.support == "positive", self._family == "lognormal"
        bits, values = 0, [1.0] * len(names) + [fixed.get("loc", 0.0) * positive]
        for j, name in enumerate(names):
            if name in fixed:
                bits |= 1 << j
                values[j] = math.log(fixed[name]) if logged and name == "scale" else fixed[name]
        request = Request(
            family.code,
            zeros=ZEROS_KEPT if self._family == "exponential" else ZEROS_INVALID,
            fit_location=positive and "loc" not in fixed,
            fixed=bits,
            known=bits,
            values=np.array(values, np.float64) if bits or values[-1] else None,
        )
        params = fit_as_requested(sample, family, request).params.values()
        found = dict(zip((*names, "loc"), map(np.float64, params), strict=False))
        if logged:
            found["scale"] = np.exp(found["scale"])
        found |= fixed
        position = found["loc"], found["scale"]
        return (found["shape"], *position) if self.shapes else position

    def _far_location(self, sample: Sample) -> float:
        ends = np.concatenate([column for column in sample._columns[:2] if column is not None])
        ends = ends[np.isfinite(ends)]
        span = np.ptp(ends)
        return float(ends.min() - self._far * span * np.std(ends / span))


def _flat_sample(data: Any) -> Sample:
    if isinstance(data, scipy.stats.CensoredData):
        return as_sample(data)
    masked = None if type(data) is np.ndarray else masked_view(data)
    values = as_array(data, "data") if masked is None else masked.compressed()
    return Sample(as_floats(values, "data").reshape(-1))


_bases: dict[str, Any] = {name: type(getattr(scipy.stats, name)) for name in __all__}


class gamma_gen(_FastFit, _bases["gamma"]):  # type: ignore[misc]
    __doc__ = _bases["gamma"].__doc__
    _family, _scipy_names, _far = "gamma", ("shape", "scale"), 1e4


class weibull_min_gen(_FastFit, _bases["weibull_min"]):  # type: ignore[misc]
    __doc__ = _bases["weibull_min"].__doc__
    _family, _scipy_names = "weibull", ("shape", "scale")


class fisk_gen(_FastFit, _bases["fisk"]):  # type: ignore[misc]
    __doc__ = _bases["fisk"].__doc__
    _family, _scipy_names = "loglogistic", ("shape", "scale")


class lognorm_gen(_FastFit, _bases["lognorm"]):  # type: ignore[misc]
    __doc__ = _bases["lognorm"].__doc__
    _family, _scipy_names = "lognormal", ("scale", "shape")


class norm_gen(_FastFit, _bases["norm"]):  # type: ignore[misc]
    __doc__ = _bases["norm"].__doc__
    _family, _scipy_names = "normal", ("loc", "scale")


class expon_gen(_FastFit, _bases["expon"]):  # type: ignore[misc]
    __doc__ = _bases["expon"].__doc__
    _family, _scipy_names = "exponential", ("scale",)


gamma = gamma_gen(a=0.0, name="gamma")
weibull_min = weibull_min_gen(a=0.0, name="weibull_min")
fisk = fisk_gen(a=0.0, name="fisk")
lognorm = lognorm_gen(a=0.0, name="lognorm")
norm = norm_gen(name="norm")
expon = expon_gen(a=0.0, name="expon")
