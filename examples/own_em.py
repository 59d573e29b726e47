"""The censored gamma, written as a model of your own."""

import numpy as np
from scipy import optimize, special

import fastem
from fastem.special import gamma_tail_moments


def censored_gamma(exact, limit, censored):
    """Return the two steps for exact values and a number of rows censored at one limit."""
    sums, size = np.array([exact.sum(), np.log(exact).sum()]), len(exact) + censored

    def e_step(params):
        return (sums + censored * np.array(gamma_tail_moments(*params, limit))) / size

    def m_step(means):
        spread = np.log(means[0]) - means[1]
        shape = optimize.brentq(
            lambda k: np.log(k) - special.digamma(k) - spread, 0.4 / spread, 1 / spread, xtol=1e-300
        )
        return shape, means[0] / shape

    return e_step, m_step


if __name__ == "__main__":
    x = np.random.default_rng(0).gamma(2.5, 2.0, 2000)
    limit = 1.145  # censors 95%
    steps = censored_gamma(x[x < limit], limit, np.sum(x >= limit))
    for accelerate in (False, True):
        result = fastem.run_em(*steps, (1, 1), accelerate=accelerate)
        print(f"{accelerate=}: {result.params} after {result.n_iter} E-steps")
    print(fastem.fit(fastem.Sample.from_limits(x, right=limit)))
