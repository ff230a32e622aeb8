"""The runner: one result for one seed, across workers, stops and restarts."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info

from countcheck.data.writing import write_atomically
from countcheck.montecarlo.checkpoints import Checkpoint
from countcheck.montecarlo.fingerprints import fingerprint
from countcheck.montecarlo.runner import run_replicates


def draw(rng):
    return {"value": rng.random(), "array": rng.integers(9, size=3)}


def values(run):
    return [record["value"] for record in run.records]


def test_workers_change_nothing_and_get_one_thread():
    def task(rng):
        threads = max(pool["num_threads"] for pool in threadpool_info())
        return {"value": rng.random() + np.random.rand(), "threads": threads}  # noqa: NPY002

    runs = [run_replicates(task, 40, rng=3, n_jobs=jobs) for jobs in (1, 2)]
    assert runs[0].records == runs[1].records
    assert set(runs[0].table["threads"]) == {1}
    assert len(set(values(runs[0]))) == 40


def test_quick_work_starts_no_worker():
    run = run_replicates(lambda rng: {"pid": os.getpid()}, 50, n_jobs=2, patience=60)
    assert set(run.table["pid"]) == {os.getpid()}


def test_recorded_seed_repeats_the_run():
    first = run_replicates(draw, 5, n_jobs=1)
    assert values(run_replicates(draw, 5, rng=first.seed, n_jobs=1)) == values(first)


def test_errors_and_warnings_are_kept():
    def task(rng):
        np.log(np.zeros(1))
        return {"value": 1 / int(rng.integers(2))}

    run = run_replicates(task, 30, rng=0, n_jobs=1)
    assert set(run.tally) == {"ok", "error: ZeroDivisionError: division by zero"}
    assert "in task" in run.first_traceback
    assert run.table["warning"].str.contains("divide by zero").all()


def test_checkpoint_resumes_without_repeating_work(tmp_path):
    calls = []

    def task(rng):
        calls.append(1)
        return draw(rng)

    path = tmp_path / "study.json"
    first = run_replicates(task, 10, n_jobs=1, checkpoint=path)
    longer = run_replicates(task, 25, n_jobs=1, checkpoint=path)
    shorter = run_replicates(task, 5, n_jobs=1, checkpoint=path)
    assert len(calls) == len(Checkpoint.load(path).records) == 25
    assert values(longer) == values(run_replicates(draw, 25, rng=first.seed, n_jobs=1))
    assert values(shorter) == values(first)[:5]


def test_checkpoint_of_another_study_is_refused_and_kept(tmp_path):
    path = tmp_path / "study.json"
    run_replicates(draw, 3, rng=1, n_jobs=1, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="seed is 1"):
        run_replicates(draw, 3, rng=2, n_jobs=1, checkpoint=path)
    with pytest.raises(ValueError, match="another study"):
        run_replicates(lambda rng: {}, 3, rng=1, n_jobs=1, checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gene,count\n", "not a countcheck checkpoint"),
        ("[1]", "not a countcheck checkpoint"),
        ('{"format": "countcheck checkpoint", "vers', "damaged"),
        ('{"format": "countcheck checkpoint", "version": 2}', "upgrade"),
    ],
)
def test_other_files_are_never_overwritten(tmp_path, text, cause):
    path = tmp_path / "file"
    path.write_text(text)
    with pytest.raises(ValueError, match=cause):
        run_replicates(draw, 3, n_jobs=1, checkpoint=path)
    assert path.read_text() == text


def test_format_1_opens_and_extends(tmp_path):
    path = tmp_path / "study.json"
    path.write_bytes(
        (Path(__file__).parent / "checkpoints_v1/runner.json").read_bytes()
    )
    resumed = run_replicates(draw, 4, n_jobs=1, checkpoint=path, study="format 1")
    fresh = run_replicates(draw, 4, rng=11, n_jobs=1)
    assert values(resumed) == values(fresh)
    assert np.array_equal(resumed.records[0]["array"], fresh.records[0]["array"])


def test_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(UnicodeEncodeError):
        write_atomically(path, "half \ud800")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    write_atomically(path, "new")
    assert path.stat().st_mode & 0o777 == 0o600


SLOW_STUDY = """
import sys, time
from countcheck.montecarlo.runner import run_replicates

def task(rng):
    time.sleep(0.02)
    return {"value": rng.random()}

run = run_replicates(
    task, int(sys.argv[1]), rng=5, n_jobs=int(sys.argv[2]), checkpoint=sys.argv[3]
)
print(len(run.records))
"""


@pytest.mark.parametrize(("stop", "jobs"), [(signal.SIGKILL, 1), (signal.SIGINT, 2)])
def test_stopped_study_resumes_in_a_new_process(tmp_path, stop, jobs):
    path = tmp_path / "study.json"
    python = [sys.executable, "-c", SLOW_STUDY]
    process = subprocess.Popen(
        [*python, "5000", str(jobs), path],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not path.exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(stop)
    printed = process.communicate()[0]
    kept = len(Checkpoint.load(path).records)
    assert 0 < kept < 5000
    if stop == signal.SIGINT:
        assert int(printed) == kept

    subprocess.run([*python, str(kept + 5), "1", path], check=True)
    stored = json.loads(path.read_text())["records"]
    unbroken = run_replicates(draw, kept + 5, rng=5, n_jobs=1)
    assert [record["value"] for record in stored] == values(unbroken)


def test_dask_cluster_survives_a_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    killed, ballast = tmp_path / "killed", np.ones(10_000)
    expected = values(run_replicates(draw, 60, rng=9, n_jobs=1))
    fatal = expected[30]

    def task(rng):
        value = rng.random() * ballast[0]
        if value == fatal and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)  # this worker ends itself, once
        return {"value": value, "worker": distributed.get_worker().address}

    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        run = run_replicates(task, 60, rng=9)
    assert killed.exists()
    assert values(run) == expected
    assert run.table["worker"].nunique() >= 2


class Scaler:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, y):
        return y * self.factor


@pytest.mark.parametrize(
    "make",
    [
        lambda k: lambda y: y > k,
        lambda k: lambda y, cut=k: y > cut,
        lambda k: partial(np.round, decimals=k),
        lambda k: Scaler(k),
        lambda k: Scaler(k).__call__,
        lambda k: np.arange(5000) == 2500 + k,
        lambda k: sparse.csr_matrix(np.eye(3) * k),
        lambda k: pd.DataFrame({"a": pd.Categorical(["x", str(k)])}),
        lambda k: {"genes": {"a", "b", str(k)}},
    ],
)
def test_fingerprint_follows_contents(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))
