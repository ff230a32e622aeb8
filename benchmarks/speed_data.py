"""Reading and checking counts, beside the readers of scanpy, anndata and pandas.

Simulated matrices are written to a temporary folder, so files come from the page cache.
About 6% of UMI-like entries are non-zero, and a third of read-like ones. `read_counts`
checks every value and returns a sparse matrix. The peers check nothing, and for a table
pandas' time includes making it sparse. Import times are left out.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import h5py
import numpy as np
import pandas as pd
import scanpy
from scipy import sparse
from scipy.io import mmwrite

import countcheck as cc
from benchmarks.harness import save, seconds
from countcheck.data.examples import example_visits
from countcheck.data.writing import write_csv


def write_files(counts: np.ndarray, folder: Path) -> None:
    cells = [f"cell_{i}" for i in range(counts.shape[0])]
    genes = [f"gene_{j}" for j in range(counts.shape[1])]
    matrix = sparse.csr_matrix(counts, dtype=np.int32)
    labels = pd.DataFrame(index=cells), pd.DataFrame(index=genes)
    anndata.AnnData(matrix.astype(np.float32), *labels).write_h5ad(folder / "x.h5ad")
    pd.DataFrame(counts.T, genes, cells).to_csv(folder / "x.csv")
    mmwrite(folder / "matrix.mtx", matrix.T)
    (folder / "barcodes.tsv").write_text("\n".join(cells))
    (folder / "genes.tsv").write_text("\n".join(f"{g}\t{g}" for g in genes))
    with h5py.File(folder / "x.h5", "w") as file:
        group = file.create_group("genome")
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr)
        group.update(shape=counts.T.shape, barcodes=np.array(cells, "S"))
        group.update(genes=np.array(genes, "S"), gene_names=np.array(genes, "S"))


def read_with_pandas(path: Path) -> object:
    return sparse.csr_matrix(pd.read_csv(path, index_col=0).to_numpy().T)


PEERS = {
    "x.h5ad": (".h5ad", "anndata.read_h5ad", anndata.read_h5ad),
    "x.h5": ("10x .h5", "scanpy.read_10x_h5", scanpy.read_10x_h5),
    "": ("10x folder", "scanpy.read_10x_mtx", scanpy.read_10x_mtx),
    "x.csv": ("CSV", "pandas.read_csv", read_with_pandas),
}


def row(task, size, call, peer=None, peer_call=None):
    ours = seconds(call, budget=0.2)
    theirs = seconds(peer_call, budget=0.2) if peer else None
    timings = {"task": task, "size": size, "seconds": ours, "peer": peer}
    return timings | {"peer_seconds": theirs, "speedup": theirs and theirs / ours}


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    for cells, genes, kind in (
        (100, 500, "UMI"),
        (2700, 5000, "UMI"),
        (300, 10_000, "read"),
    ):
        size, mean = (0.1, 0.08) if kind == "UMI" else (0.05, 200)
        counts = rng.negative_binomial(size, size / (size + mean), (cells, genes))
        shape = f"{cells:,} × {genes:,}, {kind} counts"
        with TemporaryDirectory() as folder:
            write_files(counts, Path(folder))
            for name, (form, peer, read) in PEERS.items():
                path = Path(folder, name)
                assert cc.read_counts(path).X.sum() == counts.sum()
                ours, theirs = partial(cc.read_counts, path), partial(read, path)
                rows.append(row(f"read_counts, {form}", shape, ours, peer, theirs))
    with TemporaryDirectory() as folder:
        names = [f"gene_{j}" for j in range(20_000)]
        table = pd.DataFrame(rng.random((len(names), 8)), names)
        write = partial(write_csv, table, Path(folder, "t.csv"))
        rows.append(row("write_csv", "20,000 × 8", write))
    rows.append(row("example_counts", "700 × 765", cc.example_counts))
    rows.append(row("example_visits", "20,190 × 10", example_visits))
    save("speed_data", rows)


if __name__ == "__main__":
    main()
