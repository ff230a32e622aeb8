"""Exact laws of the number of zeros, beside SciPy.

Each time is the best of several calls on one core, and includes building the law.
Exposures are log-normal. SciPy's Poisson-binomial is quadratic in the number of cells,
so it is not run on a million. SciPy has no zero test given the total; there the peer is
9,999 multinomial draws in NumPy, which cannot give a p-value below 0.0001.
"""

import numpy as np
from scipy import stats

import countcheck as cc
from benchmarks.harness import save, seconds
from countcheck.exact.power import cells_needed

rng = np.random.default_rng(0)
GENE, TRUTH = cc.Poisson(2), cc.NB(2, 2)


def row(task, size, ours, peer="", theirs=None):
    ours()
    mine = seconds(ours, budget=0.1)
    other = seconds(theirs, budget=0.1) if theirs else None
    return {
        "task": task,
        "size": size,
        "seconds": mine,
        "peer": peer if theirs else "",
        "peer_seconds": other,
        "speedup": other / mine if other else None,
    }


def law_rows(n):
    depth = rng.lognormal(0, 0.5, n)
    law = cc.zero_count(GENE, exposure=depth)
    k, size = int(law.mean + 3 * law.sd), f"{n:,} cells"

    def scipy_tail():
        return stats.poisson_binom.sf(k - 1, np.exp(-2 * depth))

    yield row(
        "Poisson-binomial tail",
        size,
        lambda: cc.zero_count(GENE, exposure=depth).at_least(k),
        "scipy.stats.poisson_binom",
        scipy_tail if n < 10**5 else None,
    )
    yield row(
        "Poisson-binomial threshold and power",
        size,
        lambda: cc.zero_count(GENE, exposure=depth).power(TRUTH),
    )
    yield row(
        "binomial tail",
        size,
        lambda: cc.zero_count(GENE, n).at_least(n // 7),
        "scipy.stats.binom",
        lambda: stats.binom(n, np.exp(-2)).sf(n // 7 - 1),
    )


def conditional_row(n, mean, spread):
    depth = rng.lognormal(0, spread, n)
    y = cc.ZIP(mean, 0.02).sample(n, depth, rng)

    def by_simulation():
        throws = rng.multinomial(y.sum(), depth / depth.sum(), size=9999)
        return np.mean((throws == 0).sum(axis=1) >= (y == 0).sum())

    assert cc.exact_zero_test(y, depth).exact
    return row(
        f"exact_zero_test, {'unequal' if spread else 'equal'} exposures",
        f"{n:,} cells, mean {mean}",
        lambda: cc.exact_zero_test(y, depth),
        "NumPy multinomial draws",
        by_simulation if n < 10**4 else None,
    )


def main():
    rows = [each for n in (100, 2700, 20_000, 10**6) for each in law_rows(n)]
    for setting in (
        (100, 1, 0),
        (10**6, 1, 0),
        (100, 1, 0.5),
        (100, 500, 0.5),
        (2700, 1, 0.5),
        (100_000, 1, 0.5),
    ):
        rows.append(conditional_row(*setting))
    for truth in (TRUTH, cc.ZIP(2, 0.0005)):
        size = f"answer {cells_needed(GENE, truth):,}"
        rows.append(row("cells_needed", size, lambda t=truth: cells_needed(GENE, t)))
    save("speed_exact", rows)


if __name__ == "__main__":
    main()
