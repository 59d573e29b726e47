"""The exceptions and the warning."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastem._result import Fit


class DataError(ValueError):
    """The data is malformed, or impossible under the family."""


class NoMLEError(ValueError):
    """The data is valid, but its likelihood has no maximum."""

    cause: str = ""  # a short name for the reason


class ConvergenceError(RuntimeError):
    """The iteration ended short of the maximum. `fit` holds the last iterate."""

    def __init__(self, message: str, fit: "Fit | None" = None) -> None:
        super().__init__(message)
        self.fit = fit


class FitWarning(UserWarning):
    """Some samples of a batch have no estimate."""
