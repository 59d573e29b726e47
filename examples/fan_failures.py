"""Choose a family for fan failures, give the B10 life, and save a plot. Needs matplotlib."""

from fans import FANS

import fastem

comparison = fastem.compare(FANS)
print(comparison, end="\n\n")

# The exponential wins, but the Weibull's interval also allows for wear, or for early failures.
for fit in (comparison.best, comparison["weibull"]):
    life = fit.quantile(0.1)
    print(
        f"{fit.family} B10 life: {life.value:.0f} hours "
        f"(95% interval {life.low:.0f} to {life.high:.0f})"
    )

ax = comparison["weibull"].plot("probability")
ax.set_xlabel("hours")
ax.figure.savefig("fan_failures.png")
print("The probability plot is in fan_failures.png.")
