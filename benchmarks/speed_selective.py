"""A selective test of pure noise (10 features, 3 clusters), clustering included.

The peers' times are reported figures from a machine of the same class, not measured in
this run: 11.6 s for clusterpval's Ward test, and 2.8 s, the fastest of the k-means
tests of KmeansInference and CADET. Those packages give no interval; the rows that say
so include ours. Each time is the median over three data sets.
"""

from functools import partial

import numpy as np

import countcheck as cc
from benchmarks.harness import save, seconds

REPORTED = {"ward": ("clusterpval", 11.6), "kmeans": ("KmeansInference, CADET", 2.8)}


def run(X: np.ndarray, method: str, feature: int | None) -> object:
    test = cc.selective_test(X, method, k=3, sigma=1, feature=feature)
    return test.pvalue if feature is None else (test.pvalue, test.interval())


def main() -> None:
    rows = []
    for n in (100, 2000):
        samples = np.random.default_rng(0).normal(size=(3, n, 10))
        for method in ("ward", "average", "kmeans"):
            for feature, what in ((None, "whole vector"), (0, "feature and interval")):
                run(samples[0, :50], method, feature)  # imports
                calls = [partial(run, X, method, feature) for X in samples]
                time = np.median([seconds(call, budget=0.1) for call in calls])
                row = {"task": f"selective_test, {method}, {what}"}
                row |= {"size": f"{n:,} rows", "seconds": time}
                row |= dict.fromkeys(["peer", "peer_seconds", "speedup"])
                if n == 2000 and method in REPORTED:
                    peer, theirs = REPORTED[method]
                    row |= {"peer": f"{peer} (reported)", "peer_seconds": theirs}
                    row["speedup"] = theirs / time
                rows.append(row)
    save("speed_selective", rows)


if __name__ == "__main__":
    main()
