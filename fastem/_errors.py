"""The exceptions and the warning."""

import sys
import warnings
from typing import Any


class DataError(ValueError):
    """The data is malformed, or impossible under the family."""


class NoMLEError(ValueError):
    """The data is valid, but its likelihood has no maximum."""

    cause: str = ""  # a short name for the reason


class ConvergenceError(RuntimeError):
    """The iteration ended short of the maximum. `fit` holds the last iterate."""

    def __init__(self, message: str, fit: Any = None) -> None:
        super().__init__(message)
        self.fit = fit


class FitWarning(UserWarning):
    """Some samples of a batch, or some resamples, have no estimate."""


def warn(message: str) -> None:
    """Give a `FitWarning` at the line that called fastem."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastem."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FitWarning, stacklevel=level)
