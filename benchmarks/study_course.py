"""Each notebook alone, in a fresh kernel, as just after installation.

Every run starts with an empty numba cache, so it also compiles what it uses of
countcheck and of scanpy. The table has the slowest page of each folder.
"""

import os
import time
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.harness import save
from scripts.notebooks import NOTEBOOKS, execute


def cold_seconds(path):
    with TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        start = time.perf_counter()
        execute(path)
        return time.perf_counter() - start


if __name__ == "__main__":
    seconds = pd.Series({path: cold_seconds(path) for path in NOTEBOOKS})
    rows = [
        {
            "folder": folder,
            "pages": len(times),
            "median seconds": times.median(),
            "slowest page": times.idxmax().stem,
            "its seconds": times.max(),
        }
        for folder, times in seconds.groupby(lambda path: path.parent.name)
    ]
    save("study_course", rows)
