"""Count splitting, permutation tests and validation, on one thread.

The peer of `split_counts` is the same beta-binomial draw, with given sizes, written
with NumPy on the dense matrix. Everything else wraps the standard pipeline, whose runs
take most of the time: one for `SplitPipeline` and `ValidationPipeline`, five for these
permutation tests and three for this sensitivity view.
"""

from functools import partial

import numpy as np

import countcheck as cc
from benchmarks.harness import real_data, save
from benchmarks.speed_pipeline import row
from countcheck.montecarlo.workers import one_thread
from countcheck.remedies.permutation import permutation_test
from countcheck.remedies.thinning import split_counts
from countcheck.remedies.validation import (
    ValidationPipeline,
    transfer_labels,
    validate_markers,
)


def dense_split(adata):
    counts, rng = adata.X.toarray(), np.random.default_rng(0)
    part = rng.binomial(counts, rng.beta(1.5, 1.5, counts.shape))
    return part, counts - part


def rows_for(name, data):
    found, split = cc.StandardPipeline()(data), cc.SplitPipeline()
    given = partial(split_counts, data, size=3, rng=0)
    yield row(
        f"split_counts, given sizes, {name}",
        data,
        given,
        "NumPy, dense",
        partial(dense_split, data),
    )
    serial = {"rng": 0, "n_jobs": 1}
    calls = {
        "split_counts, estimated sizes": partial(split_counts, data, rng=0),
        "SplitPipeline": partial(split, data, 0),
        "sensitivity": partial(
            split.sensitivity, data, factors=[2], splits=1, **serial
        ),
        "permutation_test": partial(permutation_test, data, permutations=4, **serial),
        "ValidationPipeline": partial(ValidationPipeline(), data, 0),
        "transfer_labels": partial(
            transfer_labels, data, found.labels, data, without=[]
        ),
        "validate_markers": partial(validate_markers, found, data, found.labels),
    }
    for task, call in calls.items():
        yield row(f"{task}, {name}", data, call)


def main():
    pbmc = cc.read_counts(real_data("cells/pbmc3k.h5ad"))
    sets = {
        "example": cc.example_counts(),
        "read counts": cc.read_counts(real_data("cells/smartseq2_mesc.h5ad")),
        "pbmc3k": pbmc[:, pbmc.X.getnnz(axis=0) >= 3].copy(),
    }
    save(
        "speed_splitting",
        [r for name, data in sets.items() for r in rows_for(name, data)],
    )


if __name__ == "__main__":
    with one_thread():
        main()
