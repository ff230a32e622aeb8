"""The pipeline's steps and the smaller public pieces, each alone on one core.

Every step gets the previous step's output, from independent genes with UMI-like (mean
0.2) or read-like (mean 200) counts. No peer is run here: the whole pipeline is timed
beside scanpy above.
"""

from functools import partial

import numpy as np

import countcheck as cc
from benchmarks.harness import save, seconds
from countcheck.montecarlo.workers import one_thread


def timed(task, size, call):
    call()  # loads libraries and compiled code
    return {"task": task, "size": size, "seconds": seconds(call, budget=0.1)}


def steps(cells, genes, units, mean):
    data = cc.make_scenario(cells=cells, genes=genes, mean=mean).sample(0)
    values = cc.LogNormalize()(data.X)
    variable = values[:, cc.VariableGenes()(values)]
    embedding, rng = cc.PCA()(variable), np.random.default_rng(0)
    table = cc.StandardPipeline(cluster=cc.KMeans(3))(data, 0).table
    calls = {
        "LogNormalize": partial(cc.LogNormalize(), data.X),
        "VariableGenes": partial(cc.VariableGenes(), values),
        "PCA": partial(cc.PCA(), variable),
        "Leiden": partial(cc.Leiden(), embedding, rng),
        "MarkerFilter": partial(cc.MarkerFilter(top=10), table),
    }
    size = f"{cells:,} × {genes:,} {units}"
    return [timed(task, size, call) for task, call in calls.items()]


def others(cells):
    normal = cc.gaussian_scenario(cells=cells // 10).sample(0)
    sources = [
        cc.HurdlePoisson(2, 0.3),
        cc.HurdleNB(2, 2, 0.3),
        cc.Mixture([cc.Poisson(1), cc.Poisson(5)]),
    ]
    for source in sources:
        call = partial(source.sample, cells, rng=0)
        yield timed(f"{type(source).__name__}.sample", f"{cells:,} cells", call)
    call = partial(cc.SelectivePipeline(sigma=1), normal, 0)
    yield timed("SelectivePipeline", f"{cells // 10:,} × 10", call)


if __name__ == "__main__":
    with one_thread():
        rows = [
            *steps(300, 200, "UMI", 0.2),
            *steps(2700, 14_000, "UMI", 0.2),
            *steps(300, 5000, "reads", 200),
            *others(500),
            *others(20_000),
            timed("replicates_needed", "", partial(cc.replicates_needed, 0.01)),
        ]
    save("speed_parts", rows)
