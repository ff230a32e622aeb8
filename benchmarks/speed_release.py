"""The main jobs with their defaults, beside release 0.1.0, on all cores.

Each time is that of a new process, with numba's cache already filled. A report is timed
from the command to its end; the others after a first call. The two versions take turns,
and the best of two runs counts. The 50,000 cells are those of `study_scale`, and their
replicate runs once, on one core. The release is taken from this repository's history.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import real_data, save, seconds
from benchmarks.study_scale import write_matrix

RELEASE, HERE = "14cf559", Path(__file__).parents[1]
REPORT = "from countcheck.report.cli import main; raise SystemExit(main())"
START = (
    "import sys, time, countcheck as cc; data = cc.read_counts(sys.argv[1]); "
    "small = cc.example_counts(); "
)
GENES = START + (
    "cc.check_genes(small, rng=0); start = time.perf_counter(); "
    "cc.check_genes(data, rng=0); print(time.perf_counter() - start)"
)
REPLICATE = START + (
    "null, pipeline = cc.fit_null(data), cc.StandardPipeline(); del data; "
    "pipeline(cc.fit_null(small).sample(0)); import threadpoolctl; "
    "threadpoolctl.threadpool_limits(1); start = time.perf_counter(); "
    "pipeline(null.sample(0)); print(time.perf_counter() - start)"
)


def timed(package, code, *arguments):
    """The seconds that a report takes, or that other code prints."""
    printed = []
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-c", code, *map(str, arguments)]
        options = {"env": os.environ | {"PYTHONPATH": str(package)}, "cwd": folder}
        spent = seconds(
            lambda: printed.append(subprocess.check_output(command, **options))
        )
    return spent if code == REPORT else float(printed[0])


def row(task, size, released, *command, runs=2):
    pairs = [[timed(p, *command) for p in (HERE, released)] for _ in range(runs)]
    ours, theirs = map(min, zip(*pairs, strict=True))
    found = {"task": task, "size": size, "seconds": ours, "peer": "release 0.1.0"}
    return found | {"peer_seconds": theirs, "speedup": theirs / ours}


def main(released):
    archive = ["git", "-C", HERE, "archive", RELEASE, "countcheck"]
    content = subprocess.check_output(archive)
    subprocess.run(["tar", "-x", "-C", released], input=content, check=True)
    pbmc3k, reads = (
        real_data(f"cells/{name}.h5ad").resolve()
        for name in ("pbmc3k", "smartseq2_mesc")
    )
    report, large = (REPORT, "report"), released / "large.h5ad"
    write_matrix(large, 50_000)
    for package in (HERE, released):
        timed(package, *report)
    rows = [
        row("report", "example data", released, *report),
        row("report", "pbmc3k", released, *report, pbmc3k),
        row("check_genes", "pbmc3k", released, GENES, pbmc3k),
        row("check_genes", "Smart-seq2", released, GENES, reads),
        row("draw and analyse", "50,000 cells", released, REPLICATE, large, runs=1),
    ]
    save("speed_release", rows)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
