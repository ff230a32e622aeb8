"""What every benchmark shares: timing, real data, and where results are kept."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).with_name("results")


def seconds(call: Callable[[], object], *, budget: float = 0.3) -> float:
    """Best wall time of `call`, repeated until `budget` seconds are spent.

    A call longer than the budget runs once, so warm up compiled code first.
    """
    best, deadline = float("inf"), time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        call()
        end = time.perf_counter()
        best = min(best, end - start)
        if end >= deadline:
            return best


def real_data(name: str) -> Path:
    """A file in the folder that COUNTCHECK_DATA names."""
    if not os.environ.get("COUNTCHECK_DATA"):
        raise SystemExit("This benchmark needs real matrices: set COUNTCHECK_DATA.")
    return Path(os.environ["COUNTCHECK_DATA"], name)


def save(name: str, rows: list[dict[str, object]]) -> None:
    """Print a result table and store it where the docs pages read it."""
    table = pd.DataFrame(rows)
    print(f"\n{name}\n{table.to_string(index=False, float_format='{:.3g}'.format)}")
    RESULTS.mkdir(exist_ok=True)
    table.to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.4g")
