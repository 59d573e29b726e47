"""Draws docs/speed.svg from the README's table of ratios. Needs matplotlib."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]

rows = re.findall(
    r"^\| (.+) \| (.+) \| .+ \| ([\d,.]+)x \|$", (ROOT / "README.md").read_text(), re.M
)
ratios = [float(ratio.replace(",", "")) for *_, ratio in rows]
with rc_context({"svg.hashsalt": "fastem", "svg.fonttype": "none", "font.size": 9}):
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh([work for work, *_ in rows], [ratio - 1 for ratio in ratios], 0.6, left=1)
    ax.bar_label(bars, [f"{ratio}x {rival}" for _, rival, ratio in rows], padding=3)
    ax.set(xscale="log", xlim=(1, 30 * max(ratios)), xlabel="times faster (log scale)")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/speed.svg", metadata={"Date": None, "Creator": None})
