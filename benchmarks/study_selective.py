"""Level and coverage of the selective tests, on one normal population.

Each row is 2,000 data sets of 60 rows and 10 features, whose correlation halves with
each step between them. The rows are cut into 3 clusters, and clusters 0 and 1 are
compared. The covariance is given, or estimated from all rows. With 2,000 data sets, a
rate near 0.05 or 0.95 has a Monte Carlo standard error of 0.005. The verdict compares
the p-values' distribution with a simultaneous 95% band.
"""

from itertools import product

import numpy as np
from scipy.linalg import toeplitz

import countcheck as cc
from benchmarks.harness import save
from countcheck.montecarlo.uniformity import uniformity

REPLICATES = 2000
COV = toeplitz(0.5 ** np.arange(10))


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    methods = ("ward", "average", "kmeans")
    for known, method, feature in product((True, False), methods, (None, 0)):
        options = {"k": 3, "feature": feature, "cov": COV if known else None}
        samples = rng.multivariate_normal(np.zeros(10), COV, (REPLICATES, 60))
        tests = [cc.selective_test(X, method, rng=rng, **options) for X in samples]
        pvalues = np.array([test.pvalue for test in tests])
        rows.append(
            {
                "covariance": "known" if known else "estimated",
                "method": method,
                "test": "whole vector" if feature is None else "one feature",
                "usual test rejects": np.mean([t.naive_pvalue <= 0.05 for t in tests]),
                "selective test rejects": np.mean(pvalues <= 0.05),
                "coverage": np.mean([test.low <= 0 <= test.high for test in tests]),
                "verdict": uniformity(pvalues).verdict,
            }
        )
    save("study_selective", rows)


if __name__ == "__main__":
    main()
