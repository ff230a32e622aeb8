"""Do the p-values of `check_genes` hold their level?

Each row simulates 1,000 independent null genes and gives the share with a p-value of at
most 0.05 (Monte Carlo error 0.007) and 0.01 (0.003). Means are log-uniform from 0.05 to
50, NB sizes from 0.3 to 30, and log depths have SD 0.45. With groups, each of five has
its own mean and size. "A fifth of the library" simulates 400 matrices (error 0.011 and
0.005) with libraries of about 5 or 25, and takes the large gene's p-value from each.
The highest row, the Poisson in a library of 5, gives 0.044 and 0.008 on 1,500 further
matrices (seed 1).
"""

import numpy as np

import countcheck as cc
from benchmarks.harness import save

QUICK = {"replicates": 399, "n_jobs": 1, "progress": False}


def draw(family, mean, size, rng):
    rate = rng.gamma(size, 1 / size, mean.shape) if family == "nb" else 1
    return rng.poisson(mean * rate)


def null_genes(family, cells, groups, rng, genes=1000):
    depth, labels = rng.lognormal(0, 0.45, cells), np.arange(cells) % groups
    means = np.exp(rng.uniform(np.log(0.05), np.log(50), (groups, genes)))
    sizes = np.exp(rng.uniform(np.log(0.3), np.log(30), (groups, genes)))
    counts = draw(family, depth[:, None] * means[labels], sizes[labels], rng)
    found = cc.check_genes(
        counts, family, exposure=depth, groups=labels, rng=rng, **QUICK
    )
    return found.table["zeros_pvalue"].to_numpy()


def large_gene(family, cells, rng, matrices=400, mean=5):
    pvalues = []
    for _ in range(matrices):
        depth = rng.lognormal(0, 0.45, cells)
        counts = np.c_[
            draw(family, mean * depth, 2, rng), rng.poisson(4 * mean * depth)
        ]
        found = cc.check_genes(counts, family, rng=rng, **QUICK | {"replicates": 199})
        pvalues.append(found.table["zeros_pvalue"].iloc[0])
    return np.array(pvalues)


def row(family, cells, setting, pvalues):
    rates = {f"share with p ≤ {a}": np.mean(pvalues <= a) for a in (0.05, 0.01)}
    return {"null": family, "cells": cells, "setting": setting} | rates


if __name__ == "__main__":
    rng, rows = np.random.default_rng(2027), []
    for family in ("poisson", "nb"):
        for cells, groups in [(8, 1), (30, 1), (100, 1), (2700, 1), (100, 5), (500, 5)]:
            setting = "five groups" if groups > 1 else "known depths"
            rows.append(
                row(family, cells, setting, null_genes(family, cells, groups, rng))
            )
        for cells, mean in [(100, 5), (2700, 1), (2700, 5)]:
            pvalues = large_gene(family, cells, rng, mean=mean)
            rows.append(
                row(family, cells, f"a fifth of a library of {5 * mean}", pvalues)
            )
    save("gene_levels", rows)
