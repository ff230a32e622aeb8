"""The audit, the cluster test and the gene checks on a local Dask cluster."""

import os
from collections import Counter
from unittest import mock

import joblib
import pandas as pd
import pytest

import countcheck as cc

distributed = pytest.importorskip("distributed")
ADATA = cc.make_scenario("groups", cells=150, genes=60, fold=8).sample(0)
PIPELINE = cc.StandardPipeline(cluster=cc.KMeans(3))


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        mock.patch.dict(os.environ),  # Dask leaves thread limits there
        distributed.Client(**options, dashboard_address=None) as client,
    ):
        yield client


def counted(log):
    """The pipeline, as an object that notes in `log` each process that unpacks it."""

    def unpack(pipeline):
        with open(log, "a") as file:
            print(os.getpid(), file=file)
        return pipeline

    class Counted:
        def __call__(self, adata, rng):
            return PIPELINE(adata, rng)

        def __reduce__(self):
            return unpack, (PIPELINE,)

    return Counted()


def arrivals(log):
    return Counter(log.read_text().split())


def test_an_audit_is_the_same_and_is_sent_once_to_each_worker(client, tmp_path):
    null, options = cc.fit_null(ADATA), {"replicates": 40, "rng": 0}
    alone = cc.audit(PIPELINE, null, n_jobs=1, **options).replicates
    with joblib.parallel_config(backend="dask"):
        spread = cc.audit(counted(tmp_path / "log"), null, **options).replicates
    pd.testing.assert_frame_equal(alone, spread)
    # The pipeline travels in one piece with the scenario.
    workers = {str(pid) for pid in client.run(os.getpid).values()}
    assert arrivals(tmp_path / "log") == dict.fromkeys(workers, 1)


def test_the_cluster_test_is_the_same(client, tmp_path):
    alone = cc.calibrated_markers(ADATA, PIPELINE, rng=0, n_jobs=1)
    with (
        joblib.parallel_config(backend="dask"),
        distributed.get_task_stream(client) as tasks,
    ):
        # With a time limit, even quick reruns leave this process.
        pipeline = counted(tmp_path / "log")
        spread = cc.calibrated_markers(ADATA, pipeline, rng=0, timeout=120)
    assert alone.splits["verdict"][0] == "distinct" and len(tasks.data) >= 5
    pd.testing.assert_frame_equal(alone.splits, spread.splits)
    pd.testing.assert_frame_equal(alone.table, spread.table)
    assert set(arrivals(tmp_path / "log").values()) == {1}


@pytest.mark.parametrize("family", ["nb", "zip"])
def test_the_gene_checks_are_the_same(client, family):
    options = {"family": family, "replicates": 199, "rng": 0}
    alone = cc.check_genes(ADATA, n_jobs=1, **options)
    with (
        joblib.parallel_config(backend="dask"),
        distributed.get_task_stream(client) as tasks,
    ):
        spread = cc.check_genes(ADATA, **options)
    assert tasks.data
    pd.testing.assert_frame_equal(alone.table, spread.table)
