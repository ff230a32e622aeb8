"""Wall time and memory at the size of a real study, with every default.

The matrices have 20,000 negative binomial genes, of which a cell shows about 1,100, and
eight types. For the report they also have 20 factors of co-expression.

Each row ran in a new process, after a warm-up on a small matrix. "report" reads the
file, makes every section on all cores, and saves the page. "replicate" draws from the
fitted independent null, runs the standard pipeline and scores it, on one core; its time
is a third of what three more replicates add to an audit. "backed" is `check_genes` on a
matrix that stays on disk.

Memory is the largest sum over the process and its workers, sampled five times a second.
Choose rows as in `replicate:5000 backed:1000000`; those that are not rerun are kept. A
million cells need 9 GB of temporary disk space.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

import countcheck as cc
from benchmarks.harness import RESULTS, save, seconds

GENES = 20_000
SHARES = [30, 20, 15, 12, 10, 7, 4, 2]
EXPRESSION = {"genes": GENES, "mean": 0.1, "mean_sd": 2.1, "size": 2, "fold": 4}
ROWS = ["replicate:5000", "replicate:50000", "report:50000", "backed:1000000"]


def write_matrix(path: Path, cells: int, factors: int | None = None) -> int:
    """Write eight types to an .h5ad file in parts; return its non-zero counts."""
    import anndata
    import h5py

    from countcheck.scenarios.design import numbered

    step = min(cells, 10_000)
    design = {"cells": step, "groups": SHARES, "factors": factors, "strength": 0.1}
    scenario = cc.make_scenario("groups", **design, **EXPRESSION)
    labels = {"obs": numbered("cell", cells), "var": numbered("gene", GENES)}
    anndata.AnnData(**labels).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        for start in range(0, cells, step):
            counts = scenario.sample(start).X[: cells - start].astype(np.float32)
            if start:
                anndata.io.sparse_dataset(file["X"]).append(counts)
            else:
                anndata.io.write_elem(file, "X", counts)
        return len(file["X/data"])


def seconds_of(task: str, path: Path) -> float:
    if task == "replicate":
        null = cc.fit_null(cc.read_counts(path))
        audit = partial(cc.audit, cc.StandardPipeline(), null, rng=0, n_jobs=1)
        audit(replicates=1)
        one, four = (seconds(partial(audit, replicates=n)) for n in (1, 4))
        return (four - one) / 3
    start = time.perf_counter()
    if task == "report":
        cc.build_report(cc.read_counts(path)).save(path.with_suffix(".html"))
    else:
        cc.check_genes(cc.read_counts(path, backed=True), rng=0)
    return time.perf_counter() - start


def warmed(task: str, path: Path) -> float:
    cc.audit(cc.StandardPipeline(), cc.make_scenario(), replicates=1, n_jobs=1)
    return seconds_of(task, path)


def in_new_process(function, *args):
    """What the function returns, and the peak memory in GB."""
    peak = 0
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        job = pool.submit(function, *args)
        while wait([job], timeout=0.2).not_done:
            with suppress(psutil.NoSuchProcess):
                family = psutil.Process().children(recursive=True)
                peak = max(peak, sum(one.memory_info().rss for one in family))
        return job.result(), peak / 1e9


if __name__ == "__main__":
    stored = RESULTS / "study_scale.csv"
    earlier = pd.read_csv(stored).to_dict("records") if stored.exists() else []
    rows = {(row["task"], row["cells"]): row for row in earlier}
    for task, size in (row.split(":") for row in sys.argv[1:] or ROWS):
        with TemporaryDirectory() as folder:
            path = Path(folder, "cells.h5ad")
            factors = 20 if task == "report" else None
            counts, _ = in_new_process(write_matrix, path, int(size), factors)
            spent, peak = in_new_process(warmed, task, path)
        rows[task, int(size)] = {
            "task": task,
            "cells": int(size),
            "million counts": counts / 1e6,
            "seconds": spent,
            "peak GB": peak,
        }
        save("study_scale", [rows[key] for key in sorted(rows)])
