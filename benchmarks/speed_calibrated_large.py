"""`calibrated_markers` on pbmc3k with its defaults, on all cores.

One whole call, with the start of the worker processes. Most of the time goes to reruns
of the pipeline, about a hundred in all, for the splits that are supported.
"""

import anndata as ad

from benchmarks.harness import real_data, save
from benchmarks.speed_calibrated import timed

if __name__ == "__main__":
    blood = ad.read_h5ad(real_data("cells/pbmc3k.h5ad"))
    save("speed_calibrated_large", [timed("pbmc3k", blood)])
