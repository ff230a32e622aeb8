"""The runner's own cost, and the verdict on null p-values.

The task draws one number. The peer is a bare loop with a stream for each replicate; it
keeps no failures, warnings or checkpoint, so this shows the overhead and is no contest.
"""

import numpy as np

import countcheck as cc
from benchmarks.harness import save, seconds


def task(rng):
    return {"value": rng.random()}


def rows(n):
    ours = seconds(lambda: cc.run_replicates(task, n, rng=0, n_jobs=1))
    bare = seconds(lambda: [task(rng) for rng in np.random.default_rng(0).spawn(n)])
    size, pvalues = f"{n:,} replicates", np.random.default_rng(0).random(n)
    peer = {"peer": "bare loop", "peer_seconds": bare, "speedup": bare / ours}
    yield {"task": "run_replicates", "size": size, "seconds": ours, **peer}
    first = seconds(lambda: cc.uniformity(pvalues), budget=0)  # computes the band
    yield {"task": "uniformity, first call", "size": size, "seconds": first}


if __name__ == "__main__":
    cc.uniformity([0.5])
    save("speed_runner", [row for n in (200, 20_000) for row in rows(n)])
