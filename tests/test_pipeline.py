"""StandardPipeline: its options, odd inputs, and what it leaves alone."""

import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from countcheck import Markers, StandardPipeline
from countcheck.pipelines import clusterers, sums
from countcheck.pipelines.clusterers import KMeans, Leiden, Ward
from countcheck.pipelines.filters import MarkerFilter
from countcheck.pipelines.standard import cluster_labels
from countcheck.pipelines.steps import PCA, LogNormalize, VariableGenes
from countcheck.scenarios.make import make_scenario

TYPES = make_scenario("groups", cells=150, genes=90, groups=3, mean=4, size=20, fold=8)


@pytest.fixture
def adata():
    return TYPES.sample(0)


@pytest.mark.parametrize("cluster", [Leiden(0.3), KMeans(range(2, 7)), Ward([2, 3, 5])])
def test_every_clusterer_finds_clear_types(adata, cluster):
    labels = StandardPipeline(embed=PCA(2), cluster=cluster).labels(adata)
    assert adjusted_rand_score(TYPES.truth.groups, labels) > 0.95


@pytest.mark.parametrize("cells", [60, 500, 30_000])
@pytest.mark.parametrize("scale", [False, True])
def test_pca_is_the_singular_value_decomposition(cells, scale):
    dense = (
        np.random.default_rng(0).poisson(np.arange(40) / 9, (cells, 40)).astype(float)
    )
    centred = dense - dense.mean(axis=0)
    if scale:
        centred[:, 1:] /= centred[:, 1:].std(axis=0, ddof=1)
    left, singular, _ = np.linalg.svd(centred, full_matrices=False)
    found = PCA(5, scale=scale)(sparse.csr_matrix(dense))
    np.testing.assert_allclose(abs(found), abs(left * singular)[:, :5], atol=1e-8)


def test_every_container_gives_one_result(adata):
    expected, dense = StandardPipeline()(adata, 0), adata.X.toarray()
    for data in [
        dense,
        dense.astype(float),
        sparse.csc_array(dense),
        adata.to_df(),
        adata[:],
    ]:
        found = StandardPipeline()(data, 0)
        np.testing.assert_array_equal(found.table.pvalue, expected.table.pvalue)


def test_the_data_stay_as_they_were_whatever_the_steps_do(adata):
    def overwriting(counts):
        counts.data *= 2
        return counts

    def script(adata, rng):
        adata.X.data[:] = 1
        return Markers(np.arange(adata.n_obs) % 2, pd.DataFrame())

    before = adata.copy()
    StandardPipeline(normalize=overwriting)(adata, 0)
    assert list(cluster_labels(script, adata, None).index) == list(adata.obs_names)
    assert (adata.X != before.X).nnz == 0 and adata.obs.equals(before.obs)


def test_filtered_cells_and_genes_get_no_label_and_no_row(adata):
    counts = pd.DataFrame(adata.X.toarray(), adata.obs_names, adata.var_names)
    counts.iloc[:4] = 0
    counts.iloc[6:, 0] = 0
    found = StandardPipeline()(counts, 0)
    assert list(found.labels.index) == list(counts.index[4:])
    assert set(found.table.gene) == set(counts.columns[1:])


def test_a_clusterer_may_leave_cells_out(adata):
    def partial(embedding, rng):
        return [None] * 10 + ["a", "b"] * 70

    found = StandardPipeline(cluster=partial, test="welch")(adata, 0)
    expected = StandardPipeline(test="welch").markers(adata[10:], ["a", "b"] * 70)
    np.testing.assert_allclose(found.table.pvalue, expected.table.pvalue)


@pytest.mark.parametrize("shape", [(3, 2), (5, 1), (12, 400), (40, 3)])
@pytest.mark.parametrize("test", ["wilcoxon", "welch", "counts"])
def test_tiny_matrices_run(shape, test):
    counts = 1 + np.random.default_rng(0).poisson(3, shape)
    assert len(StandardPipeline(test=test)(counts, 0).labels) == shape[0]


def test_the_extreme_contrast_is_the_pair_with_the_smallest_pvalue(adata):
    pairs, extreme = (
        StandardPipeline(cluster=KMeans(5), contrasts=contrasts)(adata, 0).table
        for contrasts in ("pairs", "extreme")
    )
    assert len(pairs) == 10 * 90 and len(extreme) == 90
    assert extreme.pvalue.min() == pairs.pvalue.min()


def test_your_own_test_and_filter(adata):
    def rank_sum(x, y):
        dense = (side.toarray().astype(float) for side in (x, y))
        return {"pvalue": stats.mannwhitneyu(*dense, use_continuity=False).pvalue}

    own = StandardPipeline(cluster=KMeans(3), test=rank_sum, keep=MarkerFilter(top=4))
    found, ours = own(adata, 0), StandardPipeline(cluster=KMeans(3))(adata, 0)
    best = ours.table.sort_values("pvalue").groupby("group", observed=True).head(4)
    np.testing.assert_allclose(np.sort(found.table.qvalue), np.sort(best.qvalue))
    assert len(found.withheld) == 3 * 86 and "rank_sum" in found.description


@pytest.mark.parametrize(
    ("options", "scale"),
    [
        ({}, "scanpy"),
        ({"test": "welch"}, "mean_log"),
        ({"test": "welch", "normalize": None}, "mean"),
        ({"test": "welch", "normalize": np.sqrt}, None),
        ({"normalize": np.sqrt}, None),
        ({"test": "counts"}, "log2_fold_change"),
        ({"test": "counts", "batch": np.arange(150) % 2}, "log2_fold_change_in_batch"),
    ],
)
def test_the_scale_is_stated(adata, options, scale):
    assert StandardPipeline(**options).markers(adata, TYPES.truth.groups).scale == scale


def test_seeds_pickles_and_threads_agree():
    noise = make_scenario(cells=200, genes=40).sample(0)
    pipeline = pickle.loads(pickle.dumps(StandardPipeline(cluster=Leiden(seed=None))))
    alone = [list(pipeline.labels(noise, seed)) for seed in range(6)]
    # scikit-learn's own thread limits can outlive racing threads, so restore them.
    with threadpool_limits(), ThreadPoolExecutor(3) as pool:
        together = pool.map(lambda seed: list(pipeline.labels(noise, seed)), range(6))
    assert list(together) == alone and alone[0] != alone[1]


def test_the_number_of_cores_does_not_change_a_digit():
    counts, found = make_scenario(cells=700, genes=700).sample(0), []
    for cores in (1, 2):
        with threadpool_limits(cores):
            found.append(StandardPipeline().embedding(counts))
    assert found[0].equals(found[1])


@pytest.mark.parametrize("test", ["wilcoxon", "counts"])
def test_memory_follows_the_non_zero_counts(test):
    counts = make_scenario(cells=3000, genes=20_000, mean=0.005).sample(0)
    pipeline = StandardPipeline(embed=PCA(3), cluster=KMeans(2), test=test)
    pipeline(TYPES.sample(0), 0)  # imports and compiles
    tracemalloc.start()
    pipeline(counts, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 20_000 / 2  # half a byte for each entry


def test_a_run_imports_neither_scanpy_nor_umap():
    code = (
        "import sys, numpy, countcheck as cc;"
        "cc.StandardPipeline()(numpy.random.default_rng(0).poisson(2, (50, 20)), 0);"
        "assert not {'scanpy', 'umap', 'pynndescent'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: StandardPipeline(test="t-test"), "test must be one of"),
        (lambda: StandardPipeline(contrasts="all"), "contrasts must be one of"),
        (lambda: StandardPipeline(contrasts=("a", "b")), "pairs"),
        (lambda: StandardPipeline(contrasts=[(1, 1)]), "pairs of different"),
        (lambda: StandardPipeline(cluster="kmeans"), r"such as KMeans\(3\)"),
        (lambda: StandardPipeline(cluster=Leiden), "cluster must be"),
        (lambda: StandardPipeline(level=95), "level must"),
        (lambda: StandardPipeline(min_cells=-1), "min_cells must"),
        (lambda: StandardPipeline(batch="donor"), "compares within batch"),
        (lambda: KMeans(2.5), "k must be a whole number"),
        (lambda: Ward(range(1, 5)), "k must be at least 2"),
        (lambda: Leiden(0), "resolution must"),
        (lambda: LogNormalize(np.nan), "target_sum must"),
        (lambda: VariableGenes(0), "n_genes must"),
        (lambda: MarkerFilter(top=0), "top must"),
        (lambda: Ward()(np.zeros((20_001, 2))), "at most 20,000 cells"),
        (lambda: KMeans(9)(np.eye(4)), "needs more cells"),
        (lambda: StandardPipeline()(np.full((9, 9), 0.5)), "count"),
        (lambda: StandardPipeline()(np.zeros((9, 9))), "Too little to cluster"),
        (lambda: StandardPipeline(normalize=None)(np.full((9, 9), np.nan)), "missing"),
        (
            lambda: StandardPipeline(cluster=lambda x, rng: [0])(np.ones((9, 9))),
            "1 entries",
        ),
        (
            lambda: StandardPipeline(test=lambda x, y: 1).markers(
                np.ones((4, 2)), [0, 0, 1, 1]
            ),
            "dictionary",
        ),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_a_step_that_overwrites_its_input_leaves_the_data_alone(adata):
    def careless(values):
        kept = values[:, :5].toarray()
        values.data[::2] = 0
        values.eliminate_zeros()
        return kept

    adata.X = adata.X.astype(np.float32)
    before = adata.X.copy()
    for normalize in (LogNormalize(), None):
        options = {"normalize": normalize, "select": None, "cluster": KMeans(3)}
        found = StandardPipeline(embed=careless, **options)(adata)
        careful = StandardPipeline(embed=lambda x: x[:, :5].toarray(), **options)(adata)
        pd.testing.assert_frame_equal(found.table, careful.table)
        assert (adata.X != before).nnz == 0


@pytest.mark.parametrize("at_once", [1, 37, 10_000])
def test_ranks_do_not_depend_on_the_blocks(at_once, monkeypatch):
    rng = np.random.default_rng(at_once)
    dense = rng.integers(-2, 6, (50, 40)) * (rng.random((50, 40)) < rng.random(40) ** 2)
    dense[:, [0, 7, 39]], group = 0, rng.integers(3, size=50)
    monkeypatch.setattr(sums, "_KEYS_AT_ONCE", at_once)
    found, squares = sums.rank_sums(sparse.csr_matrix(dense), group)
    centred = stats.rankdata(dense, axis=0) - 25.5
    assert np.array_equal(found, [centred[group == k].sum(axis=0) for k in range(3)])
    assert np.array_equal(squares, (centred**2).sum(axis=0))


def test_a_matrix_of_several_runs_is_normalised_and_summed_as_a_whole():
    dense = np.random.default_rng(0).poisson(1.0, (1500, 600))
    dense[::9], group = 0, np.arange(1500) % 4
    values = LogNormalize()(sparse.csr_matrix(dense))
    scaled = 1e4 * dense / dense.sum(axis=1, keepdims=True).clip(1)
    np.testing.assert_allclose(values.toarray(), np.log1p(scaled), rtol=1e-5)
    totals = sums.group_sums(values, group, of=np.expm1).total
    expected = [scaled[group == k].sum(axis=0) for k in range(4)]
    np.testing.assert_allclose(totals, expected, rtol=1e-5)


def test_leiden_finds_the_same_types_by_its_path_for_large_data(adata, monkeypatch):
    exact = StandardPipeline().labels(adata)
    monkeypatch.setattr(clusterers, "MAX_EXACT_CELLS", 0)
    assert exact.nunique() == 3
    assert adjusted_rand_score(exact, StandardPipeline().labels(adata)) == 1


def test_the_approximate_search_finds_most_true_neighbours(monkeypatch):
    points = np.random.default_rng(0).normal(size=(3000, 30)).astype(np.float32)
    _, exact = clusterers.nearest_cells(points, 14)
    monkeypatch.setattr(clusterers, "MAX_EXACT_CELLS", 0)
    distances, found = clusterers.nearest_cells(points, 14)

    assert (found[:, :, None] == exact[:, None]).any(axis=2).mean() > 0.9
    assert (found != np.arange(3000)[:, None]).all()
    true = np.linalg.norm(points[found] - points[:, None], axis=2)
    np.testing.assert_allclose(distances, true, rtol=1e-4)
    assert np.array_equal(found, clusterers.nearest_cells(points, 14)[1])
