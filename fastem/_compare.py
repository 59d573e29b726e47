"""`fastem.compare`: several families on one sample, ranked by AIC."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fastem._errors import ConvergenceError, DataError, NoMLEError
from fastem._families import FAMILIES, get_family
from fastem._fit import fit
from fastem._report import Report, observations
from fastem._result import Fit
from fastem._sample import as_sample

_OPTIONS = ("loc", "zeros", "nan_policy", "tol", "max_iter", "trace", "workers")


class Comparison(Mapping[str, Fit]):
    """The fits of `fastem.compare` by family, best first. ``print`` gives a table.

    Attributes
    ----------
    failures : dict
        For each family that has no place in the ranking, the reason.
    """

    def __init__(self, fits: Iterable[Fit], failures: dict[str, str]) -> None:
        self._fits = {one.family: one for one in sorted(fits, key=lambda one: one.aic)}
        self.failures = failures

    @property
    def best(self) -> Fit:
        """The fit with the least AIC."""
        return next(iter(self._fits.values()))

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One dict for each family, ranked; ``pandas.DataFrame(comparison.rows)`` works."""
        least, blank = self.best.aic, dict.fromkeys(("loglik", "aic", "delta_aic", "bic"), math.nan)
        return [
            {
                "family": name,
                "loglik": one.loglik,
                "aic": one.aic,
                "delta_aic": one.aic - least,
                "bic": one.bic,
                "reason": None,
            }
            for name, one in self._fits.items()
        ] + [{"family": name, **blank, "reason": why} for name, why in self.failures.items()]

    def __getitem__(self, family: str) -> Fit:
        if family in self.failures:
            raise KeyError(f"The {family} is not ranked. {self.failures[family]}")
        return self._fits[family]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def _report(self) -> Report:
        lines = [["family", "estimates", "log-likelihood", "AIC", "above best"]]
        for one, row in zip(self.values(), self.rows, strict=False):
            estimates = ", ".join(f"{name} {value:.5g}" for name, value in one.params.items())
            figures = (f"{row[key]:.2f}" for key in ("loglik", "aic", "delta_aic"))
            lines.append([one.family, estimates, *figures])
        notes = [f"{name}: {reason}" for name, reason in self.failures.items()]
        return Report(f"families ranked on {observations(self.best)}", lines, notes, left=2)

    def __repr__(self) -> str:
        return self._report().as_text()

    def _repr_html_(self) -> str:
        return self._report().as_html()


def compare(data: Any, families: Iterable[str] | None = None, **options: Any) -> Comparison:
    """Fit several families to one sample, and rank them by AIC.

    Parameters
    ----------
    data : Sample, array_like or scipy.stats.CensoredData
    families : list of str, optional
        By default all the continuous ones. The Poisson cannot be among them, since a
        probability and a density are not on one scale.
    **options
        `loc`, `zeros`, `nan_policy`, `tol`, `max_iter`, `trace` and `workers` of `fastem.fit`.

    Raises
    ------
    DataError, NoMLEError, ConvergenceError
        The first family's error, if no family can be ranked.

    Examples
    --------
    >>> import fastem
    >>> comparison = fastem.compare([1.3, 2.2, 2.9, 3.4, 4.6, 5.1, 6.8, 8.3])
    >>> list(comparison)[:2]
    ['weibull', 'gamma']
    """
    if unknown := [option for option in options if option not in _OPTIONS]:
        raise TypeError(f"compare takes one sample and the options {_OPTIONS}, not {unknown[0]}.")
    if families is None:
        models = [model for model in FAMILIES.values() if model.support != "counts"]
    else:
        names = [families] if isinstance(families, str) else dict.fromkeys(families)
        models = [get_family(name) for name in names]
    if not models:
        raise ValueError("families is empty.")
    if len({model.support == "counts" for model in models}) > 1:
        raise ValueError(
            "The Poisson's likelihood is a probability and the others' is a density, so AIC "
            "cannot rank them together. Compare the continuous families on their own."
        )
    sample = as_sample(data)
    if len(sample.shape) > 1:
        raise DataError(f"compare takes one sample, and the data has shape {sample.shape}.")

    fits, errors = [], dict[str, Exception]()
    for model in models:
        try:
            fits.append(_rankable(sample, model.name, options))
        except (DataError, NoMLEError, ConvergenceError) as error:
            errors[model.name] = error
    if not fits:
        raise next(iter(errors.values()))
    return Comparison(fits, {name: str(error) for name, error in errors.items()})


def _rankable(sample: Any, family: str, options: dict[str, Any]) -> Fit:
    if FAMILIES[family].support != "positive":
        if options.get("zeros") == "separate":
            raise DataError("It has no separate mass at zero, so its likelihood is not comparable.")
        options = options | {"loc": 0.0}  # it has a location of its own, or needs none
    result = fit(sample, family, **options)
    if math.isnan(result.loglik):
        raise NoMLEError("Its likelihood is unbounded as the location nears the smallest value.")
    return result
