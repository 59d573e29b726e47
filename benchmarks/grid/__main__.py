"""Times every cell of the grid beside its peers, and ranks the cells from the worst.

Run `python benchmarks/grid [WORDS ...]`; only cells whose names hold all the words are timed.
"""

import argparse
import math
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from calls import calls
from cells import SMALL, Cell, Data, Work, cells

from fastem import NoMLEError
from fastem._report import table

PEER_ROWS = 20_000  # an iterating peer takes no more than these, or the grid would take days


class Result(NamedTuple):
    name: str
    values: int
    seconds: float
    copies: float  # the peak of the arrays that were made, in float64 copies of the data
    peer: str
    peer_seconds: float
    target: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def best_time(work: Work, budget: float = 0.03) -> float:
    best, spent, runs = math.inf, 0.0, 0
    while spent < budget or (runs < 3 and spent < 10 * budget):
        began = time.perf_counter()
        work()
        took = time.perf_counter() - began
        best, spent, runs = min(best, took), spent + took, runs + 1
    return best


def fastest(peers: dict[str, Work]) -> tuple[str, float]:
    """A peer that raises is passed over."""
    times = {"none": math.inf}
    for name, work in peers.items():
        try:
            times[name] = best_time(work, 0.01)
        except Exception:
            continue
    return min(times.items(), key=lambda item: item[1])


def copies(work: Work, values: int) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (8 * values)


def measure(words: list[str], with_peers: bool) -> Iterator[Result]:
    known: dict[Cell, tuple[str, float]] = {}
    for cell in cells():
        if all(word in str(cell) for word in words):
            work, part = Data(cell).ours(), cell.for_peers(PEER_ROWS)
            try:
                seconds, memory = best_time(work), copies(work, cell.values)
            except NoMLEError:  # five rows may have no estimate
                continue
            if part not in known:
                known[part] = fastest(Data(part).peers() if with_peers else {})
            peer, theirs = known[part]
            target = 1 if cell.is_closed_form and cell.values < SMALL else 2
            theirs *= cell.values / part.values
            yield Result(str(cell), cell.values, seconds, memory, peer, theirs, target)
    for name, values, make in calls():
        if all(word in name for word in words):
            work, peers, target = make()
            found = fastest(peers if with_peers else {})
            yield Result(name, values, best_time(work), copies(work, values), *found, target)


def show(title: str, results: list[Result]) -> None:
    rows = [["cell", "peer", "µs", "ns a value", "copies", "ratio", ""]]
    for one in results:
        figures = (1e6 * one.seconds, 1e9 * one.seconds / one.values, one.copies, one.ratio)
        cells = [f"{float(f'{round(x, 2):.3g}'):,.10g}" for x in figures]
        rows.append([one.name, one.peer, *cells, "MISSED" * (one.ratio < one.target)])
    print(f"\n{title}", *table(rows, left=2), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--top", type=int, default=15, help="the length of each ranking")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    results = list(measure(options.words, not options.alone))
    large = [one for one in results if one.values >= 200_000]
    top = slice(options.top)
    if not options.alone:
        show("Nearest their targets", sorted(results, key=lambda x: x.ratio / x.target)[top])
    show("Slowest for each value", sorted(large, key=lambda x: -x.seconds / x.values)[top])
    show("Most memory", sorted(large, key=lambda x: -x.copies)[top])

    by_name = {one.name: one for one in results}
    growth = {
        one.name: one.seconds / smaller.seconds / 50
        for one in results
        if one.values == 10**7
        and (smaller := by_name.get(one.name.replace("10,000,000", "200,000")))
    }
    sums = [best_time(np.ones(n).sum) / n for n in (200_000, 10**7)]
    print(
        f"\nTime for each value at n = 1e7, over that at 2e5 (numpy.sum: {sums[1] / sums[0]:.2f})"
    )
    for name in sorted(growth, key=lambda name: -growth[name])[:5]:
        print(f"{growth[name]:.2f}  {name}")
    ratios = [one.ratio for one in results if one.peer != "none"]
    missed = sum(one.ratio < one.target for one in results)
    if ratios:
        print(f"\n{len(results)} cells, {len(ratios)} with a peer; {missed} missed their target.")
        print("Quartiles of the ratio:", *np.quantile(ratios, [0.25, 0.5, 0.75]).round(1))


main()
