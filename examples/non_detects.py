"""The mean of a laboratory column with non-detects, and its upper confidence limit."""

import fastem

# Made-up concentrations in mg/L, as a laboratory would report them, with two detection limits.
cells = [
    "<0.006", "0.016", "<0.006", "0.021", "0.007", "< 0.006", "0.058", "0.012", "", "0.009",
    "<0.01", "0.034", "0.121", "<0.01", "0.018", "≤0.01", "0.043", "0.011", "<0.01", "0.026",
]  # fmt: skip

fit = fastem.fit(fastem.Sample.from_text(cells), "gamma", nan_policy="omit")
print(fit)
print(f"\nThe test of fit gives p = {fit.goodness_of_fit().pvalue:.2f}.")
mean = fit.mean(side="upper")
print(f"The mean is {mean.value:.4f}, with a 95% upper confidence limit of {mean.high:.4f} mg/L.")
above = fit.sf(0.1)
print(f"{above.value:.1%} of samples exceed 0.1 mg/L ({above.low:.1%} to {above.high:.1%}).")
