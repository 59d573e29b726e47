"""`fastem.simulate`: checks the request and shares out the tasks."""

import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fastem._arrays import as_floats
from fastem._families import get_family
from fastem._seeds import as_entropy
from fastem._simulation.design import SCHEMES, Design, make_setting
from fastem._simulation.study import Study
from fastem._simulation.work import Outcome, Task, cost, run_task, split
from fastem._threads import positive_integer, thread_pool, usable_cores

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_IN_FLIGHT = 1024  # tasks: enough for a large cluster, and a bound on the memory they hold


def simulate(
    family: str,
    params: Mapping[str, float],
    *,
    n: int | Iterable[int],
    side: str | Iterable[str] = "right",
    fraction: float | Iterable[float] = 0.0,
    scheme: Literal["type1", "type2", "percentile", "random"] = "type1",
    replicates: int = 10_000,
    seed: Any = 0,
    method: Literal["auto", "em", "gradient"] = "auto",
    workers: int | None = None,
    executor: "Executor | None" = None,
    progress: bool | None = None,
) -> Study:
    """Draw, censor and fit many samples, to find the estimator's bias, variance and coverage.

    Parameters
    ----------
    family : str
    params : dict
        The true value of every parameter.
    n, side, fraction : scalar or list
        Sample sizes; "right" or "left"; and censored shares, from 0 to below 1. Every
        combination is a cell of the study.
    scheme : {"type1", "type2", "percentile", "random"}
        The limit: the true quantile; the last observed order statistic; midway from that to
        the first censored one; or an independent one for each observation.
    replicates : int
    seed : int, sequence of int, numpy.random.Generator or None
        A cell's results depend on the seed, but not on the other cells or on who does the work.
    method : str
        As in `fastem.fit`.
    workers : int, optional
        Threads, as in `fastem.fit`. Not used with an executor.
    executor : concurrent.futures.Executor, optional
        Runs the tasks. Its workers need fastem; they get seeds and return estimates.
    progress : bool, optional
        Show a tqdm bar. By default a run of over a second shows one in a terminal or notebook.

    Examples
    --------
    >>> import fastem
    >>> study = fastem.simulate("gamma", {"shape": 2.5, "scale": 2.0}, n=100, fraction=0.5)
    >>> row = study.rows[0]
    >>> print(f"{row['parameter']}: bias {row['bias']:.1f}, failed {row['failed']}")
    shape: bias 0.1, failed 0
    """
    model = get_family(family)
    model.check_method(method)
    if not hasattr(params, "keys") or set(params.keys()) != set(model.parameters):
        raise ValueError(f"params must be a dict with the keys {model.parameters}.")
    given = [model.as_parameter("params", key, params[key]) for key in model.parameters]
    if any(value.size != 1 for value in given):
        raise ValueError("params takes one value for each parameter; run a study for each set.")
    truth = tuple(value.item() for value in given)
    if model.support == "counts" and truth[0] > 1e15:
        raise ValueError("The mean count must be at most 1e15, so that counts stay below 2**53.")
    sizes = [positive_integer(size, "n") for size in _listed(n, "n")]
    sides, fractions = (
        _listed(side, "side"),
        as_floats(_listed(fraction, "fraction"), "fraction").tolist(),
    )
    replicates = positive_integer(replicates, "replicates")
    workers = usable_cores() if workers is None else positive_integer(workers, "workers")
    _check_censoring(scheme, model.support == "counts", sizes, sides, fractions)
    _check_memory(len(sizes) * len(sides) * len(fractions) * len(truth) * replicates, max(sizes))
    settings = tuple(make_setting(model, truth, scheme, s, f) for s in sides for f in fractions)
    design = Design(model, truth, scheme, settings, method, as_entropy(seed))

    outcomes = {size: Outcome.blank(design, replicates) for size in sizes}
    tasks = split(sizes, replicates)
    with ExitStack() as stack:
        advance = _progress_bar(stack, progress, replicates * sum(map(cost, sizes)))
        if executor is None and workers > 1:
            executor = stack.enter_context(thread_pool(workers))
        if executor is None:
            results: Iterable[tuple[Task, Outcome]] = ((t, run_task(design, t)) for t in tasks)
        else:
            results = stack.enter_context(closing(_run_on(executor, design, tasks)))
        for task, part in results:
            outcomes[task.n].include(part, task.start)
            advance((task.stop - task.start) * cost(task.n))
    return Study(design, replicates, outcomes)


def _listed(values: Any, name: str) -> list[Any]:
    items = np.ravel(np.array(list(values) if isinstance(values, Iterator | set) else values))
    if not items.size:
        raise ValueError(f"{name} is empty.")
    return list(dict.fromkeys(items.tolist()))


def _check_censoring(
    scheme: str, counts: bool, sizes: list[int], sides: list[str], fractions: list[float]
) -> None:
    if scheme not in SCHEMES:
        raise ValueError(f"scheme must be one of {SCHEMES}, not {scheme!r}.")
    if not set(sides) <= {"right", "left"}:
        raise ValueError(f"side must be 'right' or 'left', not {sides}.")
    if not all(0 <= fraction < 1 for fraction in fractions):
        raise ValueError(f"fraction must be at least 0 and below 1, not {fractions}.")
    if scheme in ("type2", "percentile"):
        if counts:
            raise ValueError(f"Counts tie, so scheme={scheme!r} cannot censor them by rank.")
        if round(min(sizes) * max(fractions)) == min(sizes):
            raise ValueError(f"A fraction of {max(fractions)} censors all of n={min(sizes)} rows.")


def _check_memory(estimates: int, largest_n: int) -> None:
    if not hasattr(os, "sysconf"):  # Windows, which refuses an allocation that it cannot back
        return
    needed = 8 * estimates + 32 * largest_n
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > installed:
        raise ValueError(
            f"The estimates and a sample need {needed / 1e9:,.0f} GB of memory, and this machine "
            f"has {installed / 1e9:,.0f} GB. Ask for fewer replicates or cells, or a smaller n."
        )


def _progress_bar(stack: ExitStack, progress: bool | None, total: int) -> Callable[[int], Any]:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (progress or (progress is None and watched and find_spec("tqdm"))):
        return lambda work: None
    from tqdm.auto import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    bar = tqdm(total=total, desc="simulate", bar_format=layout, delay=0 if progress else 1)
    return stack.enter_context(bar).update


def _run_on(
    executor: "Executor", design: Design, tasks: Iterator[Task]
) -> Generator[tuple[Task, Outcome], None, None]:
    """Yield results as they arrive. Closing the generator cancels what is pending."""
    from queue import SimpleQueue

    done: SimpleQueue[Future[Outcome]] = SimpleQueue()
    pending: dict[Future[Outcome], Task] = {}
    try:
        while True:
            while done.empty() and len(pending) < _IN_FLIGHT and (task := next(tasks, None)):
                future = executor.submit(run_task, design, task)
                pending[future] = task
                future.add_done_callback(done.put)
            if not pending:
                return
            future = done.get()
            yield pending.pop(future), future.result()
    finally:
        for future in pending:
            future.cancel()
