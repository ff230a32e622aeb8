"""An audit on two workers, against the same audit on one.

The pipeline is `StandardPipeline()`, and the null is fitted to pbmc3k's 13,714 genes
that are seen in three cells or more. The first two-worker call starts the worker
processes, which is paid once in a Python process; it is timed apart.
"""

import countcheck as cc
from benchmarks.harness import save
from benchmarks.speed_scenarios import expressed, row


def main():
    null = cc.fit_null(expressed("pbmc3k"))

    def run(replicates, n_jobs):
        options = {"replicates": replicates, "n_jobs": n_jobs, "progress": False}
        return lambda: cc.audit(cc.StandardPipeline(), null, rng=0, **options)

    run(1, 1)()
    size = "{} replicates, 2,700 x 13,714"
    rows = [
        row("audit, starting two workers", size.format(8), run(8, 2)),
        row(
            "audit, two workers", size.format(40), run(40, 2), "one worker", run(40, 1)
        ),
    ]
    save("speed_workers", rows)


if __name__ == "__main__":
    main()
