"""Prints the table of ratios after the benchmarks have run."""

from collections import defaultdict
from typing import Any

import pytest

from fastem import _core
from fastem._report import table

_results: list[Any] = []


@pytest.fixture(autouse=True)
def _keep_result(benchmark: Any) -> Any:
    yield
    if benchmark.stats is not None:
        _results.append(benchmark)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def times(ratio: float) -> str:
    return f"{float(f'{ratio:.3g}'):,g}x"


def pytest_terminal_summary(terminalreporter: Any) -> None:
    races: dict[tuple[str, float], dict[str, float]] = defaultdict(dict)
    for result in _results:
        info = result.extra_info
        races[result.group, info["target"]][info["runner"]] = result.stats["min"] / info["units"]
    rows = [["work", "fastest rival", "rival took", "fastem took", "ratio", "target", ""]]
    for (name, target), seconds in races.items():
        ours = seconds.pop("fastem", None)
        if ours and seconds:
            rival = min(seconds, key=seconds.__getitem__)
            ratio = seconds[rival] / ours
            verdict = "" if ratio >= target else "MISSED"
            took = duration(seconds[rival]), duration(ours)
            rows.append([name, rival, *took, times(ratio), times(target), verdict])
    terminalreporter.section(f"ratios of best times ({_core.SIMD} build)")
    terminalreporter.write_line("\n".join(table(rows, left=2)))
