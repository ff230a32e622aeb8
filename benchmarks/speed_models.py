"""One fit beside statsmodels, and the models' own methods beside SciPy.

Each family is fitted to its own draws (mean 2 as for UMIs, or 2,000 as for reads;
size 2; 30% extra zeros). Both sides build the model, fit it with default settings and
read its log-likelihood. "Covariates" are three normal columns, with exposures as well.
statsmodels' hurdle takes no exposure.
"""

import warnings
from functools import partial

import numpy as np
from scipy import stats
from statsmodels.discrete import count_model, discrete_model, truncated_model

import countcheck as cc
from benchmarks.harness import save, seconds

PEERS = {
    "poisson": discrete_model.Poisson,
    "nb": discrete_model.NegativeBinomial,
    "zip": count_model.ZeroInflatedPoisson,
    "zinb": count_model.ZeroInflatedNegativeBinomialP,
    "hurdle-poisson": truncated_model.HurdleCountModel,
    "hurdle-nb": partial(truncated_model.HurdleCountModel, dist="negbin"),
}


def timed(task, size, ours, peer_name, peer):
    budget = 0.5 if size.startswith("1,000,000") else 0.04
    mine, theirs = seconds(ours, budget=budget), seconds(peer, budget=budget)
    names = ["task", "size", "seconds", "peer", "peer_seconds", "speedup"]
    return dict(
        zip(names, [task, size, mine, peer_name, theirs, theirs / mine], strict=True)
    )


def fit_row(family, n, setting, mean=2):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 3 * (setting == "covariates")))
    plain = setting == "plain" or family.startswith("hurdle")
    exposure = None if plain else rng.lognormal(0, 0.45, n)
    size = 2 if family.endswith("nb") else np.inf
    pi = 0 if family in ("poisson", "nb") else 0.3
    y = cc.ZINB(mean * np.exp(0.2 * x.sum(axis=1)), size, pi).sample(n, exposure, rng)
    design, covariates = np.column_stack([np.ones(n), x]), x if x.size else None
    return timed(
        f"fit {family}, {setting}",
        f"{n:,} cells, mean {mean:,}",
        lambda: cc.fit(y, family, exposure=exposure, covariates=covariates).loglik,
        "statsmodels",
        lambda: PEERS[family](y, design, exposure=exposure).fit(disp=0).llf,
    )


def method_rows(n):
    rng = np.random.default_rng(0)
    model, exposure = cc.NB(2, 2), rng.lognormal(0, 0.45, n)
    y, p = model.sample(n, exposure, rng), 1 / (1 + exposure)
    calls = {
        "logpmf": (
            lambda: model.logpmf(y, exposure),
            lambda: stats.nbinom.logpmf(y, 2, p),
        ),
        "cdf": (lambda: model.cdf(y, exposure), lambda: stats.nbinom.cdf(y, 2, p)),
        "zero_probability": (
            lambda: model.zero_probability(exposure),
            lambda: stats.nbinom.pmf(0, 2, p),
        ),
        "sample": (
            lambda: model.sample(n, exposure, rng),
            lambda: stats.nbinom.rvs(2, p, random_state=rng),
        ),
    }
    return [
        timed(f"NB.{k}", f"{n:,} cells", a, "SciPy", b) for k, (a, b) in calls.items()
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # statsmodels' convergence warnings
    settings = ("plain", "exposures", "covariates")
    fit_row("zinb", 500, "exposures")  # loads the compiled code
    cases = [(f, s) for f in PEERS for s in settings]
    cases = [(f, s) for f, s in cases if s != "exposures" or "hurdle" not in f]
    rows = [fit_row(f, n, s) for f, s in cases for n in (100, 10_000)]
    rows += [fit_row("nb", n, "exposures", mean=2000) for n in (100, 10_000)]
    save("speed_models", rows + method_rows(100))
    cases = [(f, s) for f in ("poisson", "nb") for s in settings]
    rows = [fit_row(f, 10**6, s) for f, s in [*cases, ("zip", "plain")]]
    save("speed_models_large", rows + method_rows(10**6))
