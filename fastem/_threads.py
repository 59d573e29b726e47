"""Shares work among threads."""

import operator
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fastem._core import work

if TYPE_CHECKING:
    from concurrent.futures import Executor

Failure = tuple[int, int, str]  # the sample, the row and the cause

_TILE = 32  # the kernel reads this many neighbouring samples together


def positive_integer(value: int, name: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}.") from None
    if number < 1:
        raise ValueError(f"{name} must be at least 1, not {number}.")
    return number


def usable_cores() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS."""
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    else:
        cores = os.cpu_count() or 1
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) else cores


@contextmanager
def thread_pool(workers: int) -> Iterator["Executor"]:
    """Threads for one call, whose fits are stopped when it ends.

    A pool that outlived the call would hang in a forked child.
    """
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    stop = threading.Event()
    pool = ThreadPoolExecutor(workers, "fastem", setattr, (work.this_thread, "stop", stop))
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def run_batch(batch: work.Work, workers: int | None, seconds: float) -> Failure | None:
    """Fit all samples. Return the first missing value, or else the first failure, or None.

    `seconds` is a rough guess at the work.
    """
    pieces = min(batch.size, int(seconds / 1e-3))  # starting a thread takes up to a millisecond
    if workers is None:
        workers = usable_cores() if pieces > 1 else 1
    if min(workers, pieces) <= 1:
        return batch.run(0, batch.size)

    first = None
    with thread_pool(min(workers, pieces)) as pool:
        for failure in pool.map(lambda span: batch.run(*span), spans(batch.size, pieces, workers)):
            if failure is not None and failure[2] == "missing_row":
                return failure
            first = first or failure
    return first


def spans(size: int, pieces: int, workers: int) -> Iterator[tuple[int, int]]:
    """Divide a range into at most `pieces` tasks, and into few for each worker."""
    step = -(-size // min(pieces, 16 * workers))
    if size >= 2 * _TILE * workers:
        step += -step % _TILE
    return ((start, min(start + step, size)) for start in range(0, size, step))
