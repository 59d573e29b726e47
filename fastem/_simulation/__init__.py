"""Monte Carlo studies of the estimator, on the batch fitter."""

from fastem._simulation.run import simulate
from fastem._simulation.study import Study

__all__ = ["Study", "simulate"]
