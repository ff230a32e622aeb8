"""Power of the zero check at level 0.05, beside other zero tests.

Each row is 2,000 data sets of 100 cells, with a Poisson model fitted and a one-sided
test for too many zeros. `check` runs with 999 replicates. The first row is a null, so
it gives levels. DHARMa is an R package and is not run here: its column is its default
test, rebuilt in NumPy (the observed zeros ranked among 250 samples from the one fit,
with p = b / B), on the same data sets. DHARMa 0.4.7 itself gave 0.008, 0.064 and 0.001
in 1,000 data sets of each kind. The last column divides by the larger of the two
figures. Against DHARMa's own 0.064 the ratio is higher; why the rebuilt test beats that
figure is not known. Monte Carlo errors are at most 0.01.
"""

from functools import partial

import numpy as np

import countcheck as cc
from benchmarks.harness import save
from countcheck.montecarlo.runner import run_replicates

CELLS, DATA_SETS = 100, 2000
TRUTHS = {cc.Poisson(2): 0.008, cc.ZIP(2, 0.05): 0.064, cc.ZIP(0.5, 0.2): 0.001}


def pvalues(truth, rng):
    y = truth.sample(CELLS, rng=rng)
    options = {"summaries": "zeros", "alternative": "greater", "rng": rng}
    simulated = rng.binomial(CELLS, np.exp(-y.mean()), 250)
    return {
        "check": cc.check(y, "poisson", **options).pvalue,
        "check, no refit": cc.check(y, "poisson", refit=False, **options).pvalue,
        "exact_zero_test": cc.exact_zero_test(y, alternative="greater").pvalue,
        "DHARMa's method": np.mean(simulated >= (y == 0).sum()),
    }


def main():
    rows = []
    for seed, (truth, dharma) in enumerate(TRUTHS.items()):
        run = run_replicates(
            partial(pvalues, truth), DATA_SETS, rng=seed, n_jobs=1, progress=False
        )
        assert set(run.tally) == {"ok"}, run.first_traceback
        rates = (run.table.select_dtypes("number") <= 0.05).mean().to_dict()
        gain = rates["check"] / max(dharma, rates["DHARMa's method"])
        ratio = {"check over the better DHARMa figure": gain if seed else None}
        rows.append({"truth": str(truth), **rates, **ratio})
    save("study_power", rows)


if __name__ == "__main__":
    main()
