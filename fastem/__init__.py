"""Fast maximum-likelihood fitting of censored data, for one sample or a million."""

from fastem import special
from fastem._compare import Comparison, compare
from fastem._em import run_em
from fastem._errors import ConvergenceError, DataError, FitWarning, NoMLEError
from fastem._fit import fit
from fastem._inference.intervals import Estimate
from fastem._maximize import maximize
from fastem._multinomial import fit_multinomial
from fastem._multivariate import fit_multivariate_normal
from fastem._result import Fit, Trace
from fastem._sample import Sample
from fastem._simulation import Study, simulate
from fastem._table import Status

__version__ = "0.2.0"

__all__ = [
    "Comparison",
    "ConvergenceError",
    "DataError",
    "Estimate",
    "Fit",
    "FitWarning",
    "NoMLEError",
    "Sample",
    "Status",
    "Study",
    "Trace",
    "compare",
    "fit",
    "fit_multinomial",
    "fit_multivariate_normal",
    "maximize",
    "run_em",
    "simulate",
    "special",
]
