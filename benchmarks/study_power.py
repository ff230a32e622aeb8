"""Power of the zero check at level 0.05, beside DHARMa on the same data sets.

Each row is 2,000 data sets of 100 cells, with a Poisson model fitted. The first row is
a null, so it gives levels. Our tests are one-sided, for too many zeros, unless marked,
and `check` has 999 replicates. DHARMa's is `testZeroInflation` on `simulateResiduals`
of a `glm`; its default is two-sided. Monte Carlo errors are at most 0.01. The script
needs `Rscript` with DHARMa (here 0.4.7).
"""

import io
import subprocess

import numpy as np
import pandas as pd

import countcheck as cc
from benchmarks.harness import save

CELLS, DATA_SETS = 100, 2000
TRUTHS = [cc.Poisson(2), cc.ZIP(2, 0.05), cc.ZIP(0.5, 0.2)]
DHARMA = """
samples <- as.matrix(read.table(file("stdin")))
for (i in seq_len(nrow(samples))) {
  y <- samples[i, ]
  residuals <- DHARMa::simulateResiduals(glm(y ~ 1, family = poisson), seed = i)
  test <- function(...) DHARMa::testZeroInflation(residuals, plot = FALSE, ...)$p.value
  cat(test(), test(alternative = "greater"), fill = TRUE)
}
"""


def ours(y, rng):
    both = {"summaries": "zeros", "rng": rng}
    excess = both | {"alternative": "greater"}
    return {
        "check": cc.check(y, "poisson", **excess).pvalue,
        "check, two-sided": cc.check(y, "poisson", **both).pvalue,
        "check, no refit": cc.check(y, "poisson", refit=False, **excess).pvalue,
        "exact_zero_test": cc.exact_zero_test(y, alternative="greater").pvalue,
    }


def dharma(samples):
    text = "\n".join(" ".join(map(str, y)) for y in samples) + "\n"
    printed = subprocess.check_output(["Rscript", "-e", DHARMA], input=text, text=True)
    names = ["DHARMa, default", "DHARMa, one-sided"]
    return pd.DataFrame(np.loadtxt(io.StringIO(printed)), columns=names)


if __name__ == "__main__":
    rows = []
    for seed, truth in enumerate(TRUTHS):
        rng = np.random.default_rng(seed)
        samples = truth.sample(CELLS * DATA_SETS, rng=rng).reshape(DATA_SETS, CELLS)
        pvalues = pd.DataFrame([ours(y, rng) for y in samples]).join(dharma(samples))
        rows.append({"truth": str(truth), **(pvalues <= 0.05).mean()})
    save("study_power", rows)
