"""Does every fit succeed, and is it the best one?

Each seeded sample is drawn from one of the six families at random: n from 5 to 5,000
and mean from 0.001 to 10,000 (both log-uniform), size from 0.02 to 1,000, half with
exposures that span up to six orders of magnitude, a quarter with one to three unscaled
covariates, and a few with one huge count or a group of only zeros. All six families
are fitted to every sample, so five of them are wrong. A fit fails if it raises, does
not converge, or gives NaN in its log-likelihood, coefficients or expected zeros. It is
"worse" if its log-likelihood is more than 1e-6 below that of a family nested in it.

On the first samples with at most 200 cells, SciPy's L-BFGS-B also maximises the plain
per-cell likelihood from eight random starts. "Worse" there means by more than 1e-4.

The samples that fail have covariates and one count of 30,000 or more among tiny ones,
so their coefficients run off without end. Such a fit warns that it did not converge.
"""

import sys
import warnings
from collections import Counter

import numpy as np
from scipy import optimize, special

import countcheck as cc
from benchmarks.harness import save
from countcheck.models.families import FAMILIES

NESTED = {
    "nb": ["poisson"],
    "zip": ["poisson"],
    "zinb": ["nb", "zip"],
    "hurdle-nb": ["hurdle-poisson"],
}


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_sample(seed, most_cells=5000):
    """Counts, and the keyword arguments with which to fit them."""
    rng = np.random.default_rng([2027, seed])
    n = round(log_uniform(rng, 5, most_cells))
    options, mu = {}, np.full(n, log_uniform(rng, 1e-3, 1e4))
    if rng.random() < 0.5:
        exposure = 10 ** rng.uniform(0, rng.choice([0.5, 1.5, 6]), n)
        options["exposure"], mu = exposure, mu / exposure.mean()
    if rng.random() < 0.25:
        x = rng.normal(size=(n, rng.integers(1, 4)))
        if rng.random() < 0.5:
            x[:, 0] = np.arange(n) % 2
            mu = mu * (x[:, 0] if rng.random() < 0.2 else 1)
        mu = mu * np.exp(x @ rng.normal(0, 0.4, x.shape[1]))
        options["covariates"] = (x + 100) * 10 ** rng.uniform(-4, 4, x.shape[1])
        if rng.random() < 0.3:
            options["zero_covariates"] = options["covariates"][:, -1]
    family = rng.choice(list(FAMILIES))
    parameters = [mu]
    parameters += [log_uniform(rng, 0.02, 1000)] * family.endswith("nb")
    parameters += [rng.uniform(0, 0.95)] * (family not in ("poisson", "nb"))
    y = FAMILIES[family](*parameters).sample(n, options.get("exposure"), rng)
    if rng.random() < 0.03:
        y[rng.integers(n)] = log_uniform(rng, 1e2, 1e7)
    return np.minimum(y, 10**9), options


def options_for(family, options):
    has_zero_part = family not in ("poisson", "nb")
    return {k: v for k, v in options.items() if has_zero_part or k != "zero_covariates"}


def fit_all(y, options):
    """Each family's fit, or None where it failed."""
    fits = dict.fromkeys(FAMILIES)
    for family in FAMILIES:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            try:
                fit = cc.fit(y, family, **options_for(family, options))
                numbers = [fit.loglik, fit.expected_zeros, fit.size, *fit.theta]
            except (ArithmeticError, ValueError, Warning):
                continue
        if np.isfinite(fit.loglik) and not np.isnan(numbers).any():
            fits[family] = fit
    return fits


def worse_than_nested(fits, family):
    return any(
        fits[family] and fits[other] and fits[family].loglik < fits[other].loglik - 1e-6
        for other in NESTED.get(family, [])
    )


def scipy_best(y, family, options, rng, starts=8):
    """The highest textbook log-likelihood that SciPy finds."""

    def design(name):
        x = np.reshape(options.get(name, np.empty(0)), (len(y), -1))
        return np.column_stack([np.ones(len(y)), (x - x.mean(0)) / x.std(0)])

    x, z = design("covariates"), design("zero_covariates")
    offset, p = np.log(options.get("exposure", np.ones(len(y)))), x.shape[1]

    def loss(theta):
        eta, size, logit = x @ theta[:p] + offset, np.exp(theta[-1]), z @ theta[p:-1]
        if family.endswith("nb"):
            log_f0 = -size * np.logaddexp(0, eta - theta[-1])
            ways = -special.betaln(size, y + 1) - np.log(y + size)
            log_f = ways + log_f0 - y * np.logaddexp(0, theta[-1] - eta)
        else:
            log_f0 = -np.exp(eta)
            log_f = y * eta + log_f0 - special.gammaln(y + 1)
        log_pi, log_rest = special.log_expit(logit), special.log_expit(-logit)
        if family.startswith("zi"):
            zero = np.logaddexp(log_pi, log_rest + log_f0)
            log_f = np.where(y == 0, zero, log_rest + log_f)
        elif family.startswith("hurdle"):
            positive = log_rest + log_f - np.log(-np.expm1(log_f0))
            log_f = np.where(y == 0, log_pi, positive)
        return -log_f.sum() if np.isfinite(log_f.sum()) else 1e300

    # Beyond a size of e^11 the textbook formula's rounding error passes for a gain.
    bounds = [(-40, 40)] * (p + z.shape[1]) + [(-15, 11)]
    centre = np.zeros(len(bounds))
    centre[0] = np.log((y.sum() + 0.1) / np.exp(offset).sum())
    with np.errstate(all="ignore"):
        return max(
            -optimize.minimize(loss, start, method="L-BFGS-B", bounds=bounds).fun
            for start in centre + rng.normal(0, 1.5, (starts, len(centre)))
        )


def study(samples, compared):
    """A tally by (family, outcome), and the seeds behind each bad outcome."""
    tally, bad = Counter(), []
    for seed in range(samples):
        y, options = random_sample(seed)
        fits = fit_all(y, options)
        compare = len(y) <= 200 and tally["poisson", "compared with SciPy"] < compared
        for family, fit in fits.items():
            faults = {
                "failed": fit is None,
                "worse than a nested family": worse_than_nested(fits, family),
                "worse than SciPy": False,
            }
            if compare and fit:
                rng = np.random.default_rng(seed)
                best = scipy_best(y, family, options_for(family, options), rng)
                faults["worse than SciPy"] = fit.loglik < best - 1e-4
            counted = {"fits": True, "compared with SciPy": compare} | faults
            tally.update({(family, k): int(v) for k, v in counted.items()})
            bad += [(seed, family, fault) for fault, seen in faults.items() if seen]
    return tally, bad


if __name__ == "__main__":
    tally, bad = study(*map(int, sys.argv[1:] or (100_000, 300)))
    outcomes = ["fits", "failed", "worse than a nested family"]
    outcomes += ["compared with SciPy", "worse than SciPy"]
    save("fits", [{"family": f} | {k: tally[f, k] for k in outcomes} for f in FAMILIES])
    print(*bad, sep="\n")
