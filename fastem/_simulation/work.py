"""What a worker does: it gets a seed and a range of replicates, and returns estimates."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastem._arrays import Floats
from fastem._core.work import cancelled
from fastem._families import is_positive
from fastem._fit import fit_each_row
from fastem._simulation.design import Block, Design, block_size
from fastem._table import Status

_Z_95 = 1.959963984540054


class Task(NamedTuple):
    n: int
    start: int  # a replicate that begins a block
    stop: int


class Outcome(NamedTuple):
    """The results for one n, by setting."""

    estimates: Floats  # (setting, parameter, replicate); NaN where the fit failed
    covered: NDArray[np.int64]  # (setting, parameter): intervals that hold the truth
    statuses: NDArray[np.int64]  # (setting, status): counts

    @classmethod
    def blank(cls, design: Design, replicates: int) -> "Outcome":
        shape = len(design.settings), len(design.truth)
        return cls(
            np.empty((*shape, replicates)),
            np.zeros(shape, np.int64),
            np.zeros((shape[0], len(Status)), np.int64),
        )

    def include(self, part: "Outcome", start: int) -> None:
        self.estimates[..., start : start + part.estimates.shape[-1]] = part.estimates
        self.covered[...] += part.covered
        self.statuses[...] += part.statuses


def cost(n: int) -> int:
    """The work of one replicate, in draws."""
    return n + 300


def split(sizes: Sequence[int], replicates: int) -> Iterator[Task]:
    """Yield tasks of whole blocks, some tens of milliseconds each."""
    for n in sizes:
        step = block_size(n) * max(1, 2_000_000 // (block_size(n) * cost(n)))
        for start in range(0, replicates, step):
            yield Task(n, start, min(start + step, replicates))


def run_task(design: Design, task: Task) -> Outcome:
    outcome = Outcome.blank(design, task.stop - task.start)
    size, truth = block_size(task.n), np.array(design.truth)[:, None]
    errors = np.empty_like(outcome.estimates)
    statuses = np.empty_like(errors[:, 0], dtype=np.int8)
    for start in range(task.start, task.stop, size):
        count = min(size, task.stop - start)
        block = Block(design, task.n, start // size, count)
        part = slice(start - task.start, start - task.start + count)
        for i, setting in enumerate(design.settings):
            if cancelled():
                raise KeyboardInterrupt
            fit = fit_each_row(block.sample(setting), design.family, design.method)
            outcome.estimates[i, :, part] = list(fit.params.values())
            errors[i, :, part] = list(fit.se.values())
            statuses[i, part] = fit.status

    estimates = outcome.estimates
    logged = np.array([[is_positive(name)] for name in design.family.parameters])
    with np.errstate(all="ignore"):
        miss = np.where(logged, np.log(estimates / truth) * estimates, estimates - truth)
        outcome.covered[...] = np.sum(np.abs(miss) <= _Z_95 * errors, axis=-1)
    outcome.statuses[...] = [np.bincount(row, minlength=len(Status)) for row in statuses]
    return outcome
