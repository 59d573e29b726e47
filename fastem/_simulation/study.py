"""The results of a study."""

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastem._arrays import Floats
from fastem._report import Report
from fastem._sample import Sample
from fastem._simulation.design import Block, Design, block_size
from fastem._simulation.work import Outcome
from fastem._table import Status


def _summarise(estimates: Floats, truth: float, count: int) -> dict[str, float]:
    """Summarise the `count` estimates that are not NaN, a piece at a time to bound the memory."""
    pieces = [estimates[start : start + 2**20] for start in range(0, len(estimates), 2**20)]
    mean = variance = mse = math.nan
    with np.errstate(over="ignore"):
        if count:
            mean = float(sum(np.nansum(piece / count) for piece in pieces))
            squares = float(sum(np.nansum((piece - mean) ** 2) for piece in pieces))
            variance = squares / (count - 1) if count > 1 else math.nan
            mse = squares / count + (mean - truth) * (mean - truth)
    return {
        "truth": truth,
        "mean": mean,
        "bias": mean - truth,
        "variance": variance,
        "mse": mse,
        "mc_error": math.sqrt(variance / max(count, 1)),
    }


class Study:
    """The results of `fastem.simulate`. ``print(study)`` lays them out as a table.

    Attributes
    ----------
    rows : list of dict
        One for each n, side, fraction and parameter; ``pandas.DataFrame(study.rows)`` works.
        The other keys are `truth`, `mean`, `bias`, `variance`, `mse`, `mc_error` (of the mean),
        `coverage` (of the 95% Wald interval, on the log scale for a positive parameter) and
        `failed`, the number of replicates that have no estimate and are left out of the rest.
    replicates : int
    seed : int or sequence of int
        The seed that repeats this study.
    """

    def __init__(self, design: Design, replicates: int, outcomes: dict[int, Outcome]) -> None:
        self._design, self._outcomes = design, outcomes
        self.replicates = replicates
        self.seed = design.seed
        self.rows: list[dict[str, Any]] = list(self._make_rows())

    def _make_rows(self) -> Iterator[dict[str, Any]]:
        design = self._design
        for n, outcome in self._outcomes.items():
            for i, (side, fraction, _) in enumerate(design.settings):
                count = int(outcome.statuses[i, : Status.BOUNDARY + 1].sum())
                for j, name in enumerate(design.family.parameters):
                    yield {
                        "n": n,
                        "side": side,
                        "fraction": fraction,
                        "parameter": name,
                        **_summarise(outcome.estimates[i, j], design.truth[j], count),
                        "coverage": int(outcome.covered[i, j]) / count if count else math.nan,
                        "failed": self.replicates - count,
                    }

    def _find(self, n: int, side: str, fraction: float) -> int:
        for i, setting in enumerate(self._design.settings):
            if n in self._outcomes and setting.side == side and setting.fraction == fraction:
                return i
        raise ValueError(
            f"The study has no cell ({n!r}, {side!r}, {fraction!r}). It has n in "
            f"{list(self._outcomes)}, with {[setting[:2] for setting in self._design.settings]}."
        )

    def estimates(self, n: int, side: str, fraction: float) -> dict[str, Floats]:
        """Return each parameter's estimates in one cell, with NaN for a failed replicate."""
        setting = self._find(n, side, fraction)
        estimates = self._outcomes[n].estimates[setting]
        estimates.flags.writeable = False
        return dict(zip(self._design.family.parameters, estimates, strict=True))

    def sample(self, n: int, side: str, fraction: float, replicate: int) -> Sample:
        """Draw one replicate's sample again."""
        setting = self._design.settings[self._find(n, side, fraction)]
        if not -self.replicates <= operator.index(replicate) < self.replicates:
            raise IndexError(f"There is no replicate {replicate} among {self.replicates}.")
        index, row = divmod(replicate % self.replicates, block_size(int(n)))
        return Block(self._design, int(n), index, row + 1).sample(setting, row)

    def plot(self, ax: Any = None) -> Any:
        """Draw each cell's root mean squared error on a matplotlib `Axes`, and return that."""
        from fastem._plots import plot_study  # imports matplotlib

        return plot_study(self.rows, self._report().title, ax)

    def __repr__(self) -> str:
        return self._report().as_text()

    def _repr_html_(self) -> str:
        return self._report().as_html()

    def _report(self) -> Report:
        design, names = self._design, self._design.family.parameters
        formats = {"mean": "#.5g", "variance": "#.4g", "mse": "#.4g", "coverage": ".1%"}
        lines = [
            ["", "", "", *(name * (key == "mean") for name in names for key in formats), ""],
            ["n", "side", "censored", *(list(formats) * len(names)), "failed"],
        ]
        for first in range(0, len(self.rows), len(names)):
            rows = self.rows[first : first + len(names)]
            cell = [f"{rows[0]['n']:,}", rows[0]["side"], f"{100 * rows[0]['fraction']:g}%"]
            figures = [format(row[key], style) for row in rows for key, style in formats.items()]
            lines.append([*cell, *figures, f"{rows[0]['failed']:,}"])
        truth = ", ".join(f"{name}={x:g}" for name, x in zip(names, design.truth, strict=True))
        title = (
            f"{design.family.name}({truth}), {design.scheme} censoring, "
            f"{self.replicates:,} replicates"
        )
        text = []
        if design.family.support == "counts" and design.scheme == "type1":
            dist = design.family.freeze(*design.truth)
            shares = ", ".join(
                f"{(dist.sf if side == 'right' else dist.cdf)(limit):.1%} for {side} {fraction:.0%}"
                for side, fraction, limit in design.settings
                if fraction
            )
            text += [f"Counts are discrete, so the limits really censor {shares}."] * bool(shares)
        counts = sum(outcome.statuses for outcome in self._outcomes.values())
        failures = [
            f"{total:,} {status.name}"
            for status, total in zip(Status, np.sum(counts, axis=0), strict=True)
            if total and status > Status.BOUNDARY
        ]
        if failures:
            text.append(f"Failed replicates are left out of the figures: {', '.join(failures)}.")
        return Report(title, lines, text, headers=2, left=0)
