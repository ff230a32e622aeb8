"""`calibrated_markers`: its verdicts, with labels, a pipeline or neither."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score

import countcheck as cc
from countcheck.clusters.calibrated import descend
from countcheck.clusters.gaps import Gap, find_gap
from countcheck.clusters.nulls import flat_pvalue
from countcheck.clusters.search import Discriminant
from countcheck.clusters.tree import Branch
from countcheck.scenarios.make import make_scenario


def k_means(k):
    return cc.StandardPipeline(cluster=cc.KMeans(k))


def run(adata, pipeline=None, **options):
    return cc.calibrated_markers(adata, pipeline, **{"rng": 0, "n_jobs": 1} | options)


def with_counts(counts, obs=None):
    return ad.AnnData(sparse.csr_matrix(counts), obs=obs)


def thinned(adata, cells, share):
    counts = adata.X.toarray()
    counts[cells] = np.random.default_rng(0).binomial(counts[cells], share)
    return with_counts(counts, adata.obs)


def verdicts(found):
    return {(row.left, row.right): row.verdict for row in found.pairs.itertuples()}


@pytest.fixture(scope="module")
def two_types():
    adata, truth = make_scenario("groups", fold=6, cells=200).draw(0)
    return adata, truth.groups


@pytest.fixture(scope="module")
def every_verdict():
    """Two halves of one type, the two ends of a gradient, and five stray cells."""
    rng = np.random.default_rng(0)
    names = np.repeat(["B odd", "B even", "naive", "memory", "$x^$"], [75] * 4 + [5])
    rates = np.ones((305, 200))
    rates[:150, :30] = 6
    rates[150:300, 30:70] = np.linspace(0.5, 4, 150)[:, None]
    adata = with_counts(rng.poisson(rates))
    adata.obs["type"] = names
    return adata, run(adata, labels="type")


def test_gap_score_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(0, 1, 300), rng.normal(6, 1, 200)]
    side = np.arange(500) >= 300
    start, end = np.median(x[~side]), np.median(x[side])
    places, best = np.linspace(start - 2, end + 2, 150), 0
    for width in (0.05, 0.08, 0.125, 0.2):
        distance = (x - places[:, None]) / (width * (end - start))
        weights = 1.25 * (1 - distance**2 / 5).clip(0)
        left, right = weights[:, ~side].sum(axis=1), weights[:, side].sum(axis=1)
        handicap = np.sqrt(2 * np.log(1 / width)) - np.sqrt(2 * np.log(5))
        for at in range(len(places)):
            peak = min(left[: at + 1].max(), right[at:].max())
            score = np.sqrt(2 * peak) - np.sqrt(2 * (left + right)[at])
            best = max(best, score - handicap)
    assert find_gap(x, side).score == pytest.approx(best, rel=0.02)


def test_discriminant_matches_a_direct_solution():
    rng = np.random.default_rng(0)
    points, side = (
        rng.normal(size=(60, 4)) @ rng.normal(size=(4, 4)),
        np.arange(60) < 17,
    )
    means = np.array([points[~side].mean(axis=0), points[side].mean(axis=0)])
    within = np.cov((points - means[side * 1]).T, bias=True)
    ridge = np.trace(within) / 8 * np.eye(4)
    axis = np.linalg.solve(within + ridge, means[1] - means[0])
    ratio = Discriminant(points)(side[None])[0] / ((points - means.mean(axis=0)) @ axis)
    assert ratio[0] > 0 and np.allclose(ratio, ratio[0])


def test_flat_pvalue_holds_its_level():
    """The bound is passed with chance 0.001 at a rate of 5%, and 0.99 at 10%."""
    rng = np.random.default_rng(0)
    scores = [find_gap(x, x > 0.5).score for x in rng.random((1000, 100))]
    rejected = sum(flat_pvalue(score, 100) <= 0.05 for score in scores)
    assert 0 < rejected <= stats.binom.isf(0.001, 1000, 0.05)


def test_levels_of_the_true_nulls_never_exceed_alpha():
    rng = np.random.default_rng(0)
    for _ in range(200):
        kinds, spent = np.sort(rng.integers(4, size=rng.integers(2, 15))), []

        def judge(branch, level, kinds=kinds, spent=spent):
            if np.ptp(kinds[branch.rows]) == 0:
                spent.append(level)
                return []
            parts = np.split(branch.rows, [rng.integers(1, len(branch.rows))])
            return [Branch(rows, len(rows) - 1) for rows in parts]

        descend(Branch(np.arange(len(kinds)), len(kinds) - 1), judge, 0.05)
        assert sum(spent) < 0.05 + 1e-12


def test_each_pair_gets_its_verdict_and_names_are_kept(every_verdict):
    found = every_verdict[1]
    said = verdicts(found)
    assert len(said) == 10
    assert said["B even", "B odd"] == "unsupported"
    assert said["memory", "naive"] == "graded"
    assert said["B odd", "naive"] == said["B even", "memory"] == "distinct"
    assert {v for pair, v in said.items() if "$x^$" in pair} == {"too small"}
    assert set(found.labels) == {"B even+B odd", "memory+naive", "$x^$"}
    assert set(found.states.labels) == {"B even+B odd", "memory", "naive", "$x^$"}
    assert found.merged["memory+naive"] == ["memory", "naive"]
    assert set(found.table["group"]) == {"B even+B odd", "memory+naive"}
    kept = found.pairs["verdict"].isin(["distinct", "graded"])
    assert (kept == (found.pairs["pvalue"] <= 0.05)).all()
    assert found.splits["adjusted_pvalue"][0] < 1e-6
    assert "could not be rerun" in found.methods()


def test_top_markers_are_specific(every_verdict):
    top = every_verdict[1].states.top(100)
    genes = top["gene"].astype(int).groupby(top["group"]).agg(set)
    assert genes["B even+B odd"] == set(range(30))
    assert 30 <= len(genes["memory"]) and genes["memory"] <= set(range(30, 70))
    assert not genes.get("naive", set()) & set(range(70))  # above the rest, not memory
    assert (top.loc[top["group"] == "memory", "rival"] == "naive").all()
    assert (top["low"] > 0).all() and (top["fraction"] >= top["rival_fraction"]).all()
    assert len(every_verdict[1].top(2)) == 4


@pytest.mark.parametrize("kind", ["tree", "map", "dots", "splits", "markers"])
def test_plots_draw_any_name(every_verdict, kind):
    ax = every_verdict[1].states.plot(kind)
    ax.figure.canvas.draw()
    assert ax.has_data() and ax.get_xlabel()


def test_overclustered_types_are_merged_back():
    adata, truth = make_scenario("groups", groups=3, fold=8).draw(0)
    found = run(adata, k_means(6))
    assert found.n_clusters == 3
    assert adjusted_rand_score(truth.groups, found.labels) > 0.97
    splits = found.splits
    assert (splits["supported"] == (splits["adjusted_pvalue"] <= 0.05)).all()
    assert sum(map(len, found.merged.values())) == 6
    markers = set(adata.var_names[~truth.null_genes])
    assert len(markers & set(found.discoveries()["gene"])) >= 0.9 * len(markers)


def test_search_finds_a_rare_type():
    scenario = make_scenario("groups", groups=[49, 49, 2], fold=10, cells=600)
    adata, truth = scenario.draw(0)
    found = run(adata)
    assert adjusted_rand_score(truth.groups, found.labels) == 1
    assert found.clusters["n_cells"].to_dict() == {"A": 294, "B": 294, "C": 12}
    assert (found.clusters["stability"] > 0.9).all()


def test_a_label_with_two_populations_is_flagged():
    adata, truth = make_scenario("groups", groups=3, fold=8).draw(0)
    flags = run(adata, labels=np.where(truth.groups == 0, "pure", "both")).clusters[
        "flags"
    ]
    assert flags.to_dict() == {
        "both": "holds more than one population",
        "pure": "",
    }


def test_doublets_are_flagged(two_types):
    counts, groups = two_types[0].X.toarray(), two_types[1]
    doublets = counts[groups == 0][:25] + counts[groups == 1][:25]
    found = run(np.vstack([counts, doublets]), labels=np.r_[groups, np.full(25, 2)])
    flags = found.states.clusters["flags"]
    assert "doublets" in flags["2"] and not flags["0"] and not flags["1"]


@pytest.mark.parametrize(
    "scenario",
    [
        make_scenario(cells=40, genes=300),
        make_scenario("correlated", cells=120, genes=60, factors=1, strength=0.7),
        make_scenario("continuum", cells=120, genes=60, fold=10),
        make_scenario(cells=120, genes=60, batches=2, batch_sd=0.7),
    ],
    ids=["few cells", "correlated", "continuum", "batches"],
)
def test_one_population_is_rarely_divided(scenario):
    """At alpha = 0.2 the bound is passed with chance 0.006, and 0.83 at twice that."""
    runs = [run(scenario.sample(seed), rng=seed, alpha=0.2) for seed in range(50)]
    assert sum(found.n_clusters > 1 for found in runs) <= 17


def test_one_dominant_gene_is_not_a_gradient():
    scenario = make_scenario(cells=1000, genes=100, mean_sd=2)
    assert (
        sum(run(scenario.sample(seed)).states.n_clusters > 1 for seed in range(8)) <= 2
    )


def test_null_genes_of_close_types_hold_their_level():
    """A rate of 10% would pass the bound by five standard errors."""
    scenario, pvalues = make_scenario("groups", fold=2), []
    for seed in range(10):
        adata, truth = scenario.draw(seed)
        table = run(adata).states.table.drop_duplicates("gene")
        pvalues.extend(
            table["pvalue"][table["gene"].isin(adata.var_names[truth.null_genes])]
        )
    assert len(pvalues) > 1200 and np.mean(np.array(pvalues) <= 0.05) <= 0.06


def test_noise_is_rarely_graded():
    """At alpha = 0.2 the bound is passed with chance 0.006, and 0.83 at twice that."""
    scenario, kept = make_scenario(cells=80, genes=100), 0
    for seed in range(50):
        adata = scenario.sample(seed)
        found = run(adata, labels=k_means(2).labels(adata), rng=seed, alpha=0.2)
        kept += found.pairs["verdict"].isin(["distinct", "graded"]).any()
    assert kept <= 17


@pytest.mark.parametrize("shallow", [15, 150])
def test_shallow_cells_are_not_a_type(shallow):
    adata = thinned(make_scenario(genes=500, mean=10).sample(0), slice(shallow), 0.05)
    assert run(adata, labels=np.arange(300) < shallow).states.n_clusters == 1
    assert run(adata).n_clusters == 1


@pytest.mark.parametrize("share", [0.4, 0.2])
def test_types_that_differ_in_depth_stay_apart(two_types, share):
    adata, groups = two_types
    assert (
        adjusted_rand_score(groups, run(thinned(adata, groups == 0, share)).labels)
        > 0.9
    )


@pytest.mark.parametrize("given", [True, False])
def test_a_type_is_not_divided_by_batch_when_batches_differ_in_their_types(given):
    scenario = make_scenario("groups", fold=8, cells=400, batches=2, batch_sd=0.5)
    adata, truth = scenario.draw(0)
    batch = adata.obs.pop("batch").factorize()[0]
    kept = (batch == 0) | (truth.groups == 0)
    labels = (2 * truth.groups + batch)[kept] if given else None
    found = run(adata[kept], labels=labels, batch=batch[kept])
    assert adjusted_rand_score(truth.groups[kept], found.labels) > 0.98


def test_confounding_is_named(two_types):
    adata, groups = two_types
    found = run(adata, labels=groups, batch=groups)
    assert found.states.n_clusters == 1
    assert (
        "Confounded with the batch or donor, and so merged: 0 and 1" in found.summary()
    )
    assert "confounded" in run(adata, batch=groups).summary()


def test_a_marker_of_one_donor_fails_between_donors():
    rng = np.random.default_rng(0)
    donor, kind = np.arange(600) % 6, np.arange(600) // 300
    rates = rng.lognormal(0, 0.4, (6, 200))[donor]
    rates[kind == 1, :20] *= 6
    rates[(kind == 1) & (donor == 0), 20:25] *= 8
    counts = rng.poisson(rates)
    by_cell, by_donor = (
        run(counts, labels=kind, **{k: donor}) for k in ("batch", "donor")
    )
    for found, passes in ((by_cell, True), (by_donor, False)):
        pvalues = found.table.query("group == '1'")["pvalue"].to_numpy()[20:25]
        assert ((pvalues < 0.01) == passes).all()
    specific = by_donor.specific.query("group == '1'")
    assert set(specific["gene"].astype(int)) == set(range(20))
    assert (specific["n_donors"] == 6).all() and (
        by_donor.clusters["n_donors"] == 6
    ).all()
    assert "paired within 6 donors" in by_donor.methods()
    assert adjusted_rand_score(kind, run(counts, donor=donor).labels) == 1


def test_the_pipeline_is_rerun_on_new_data_and_may_spoil_it(two_types):
    adata, seen = two_types[0], []
    before = adata.X.copy()

    def pipeline(adata, rng):
        seen.append(adata.X.sum())
        markers = k_means(2)(adata[5:], rng)
        adata.X.data[:] = 0
        return markers

    found = run(adata, pipeline)
    n_reruns = len(found.branches[0].gap.reruns)
    assert 5 <= n_reruns < len(set(seen))
    assert f"rerun on {n_reruns} draws" in found.methods()
    assert list(found.labels.index) == list(adata.obs_names[5:])
    assert (adata.X != before).nnz == 0


def test_fixed_labels_are_not_called_a_reclustering(two_types):
    adata = two_types[0].copy()
    adata.obs["stored"] = two_types[1]
    found = run(adata, lambda data, rng: cc.Markers(data.obs["stored"], pd.DataFrame()))
    assert "returned the same labels" in found.methods()


def test_failures_on_null_draws_are_tallied_and_decide_nothing(two_types):
    adata = two_types[0]

    def fragile(data, rng):
        if (data.X != adata.X).nnz:
            raise RuntimeError("<b>no</b>")
        return k_means(2)(data, rng)

    found = run(adata, fragile)
    assert found.splits["failed"].tolist() == [5] and found.n_clusters == 2
    assert "5 of 5 replicates failed" in found.methods()
    assert "<b>" not in found._repr_html_()


def test_one_seed_gives_one_result_with_the_global_generator(two_types):
    def script(adata, rng):
        return cc.Markers(np.random.randint(3, size=200), pd.DataFrame())  # noqa: NPY002

    assert run(two_types[0], script).proposed.equals(run(two_types[0], script).proposed)


def test_workers_and_checkpoints_do_not_change_the_result(two_types, tmp_path):
    adata, file = two_types[0], tmp_path / "reruns"
    alone = run(adata, k_means(2), checkpoint=file)
    assert len(cc.read_checkpoint(f"{file}.0")) == len(alone.branches[0].gap.reruns)
    for options in ({"checkpoint": file}, {"n_jobs": 2, "timeout": 600}):
        pd.testing.assert_frame_equal(
            run(adata, k_means(2), **options).splits, alone.splits
        )


def test_the_statistic_and_the_search_can_each_be_replaced(two_types):
    adata, groups = two_types

    def blind(position, side, batch):
        return Gap()

    def halved(position, side, batch):
        gap = find_gap(position, side, batch)
        return Gap(gap.score / 2, gap.cut)

    def first_axis(points, batch, min_cells):
        return [points[:, 0] > 0]

    assert run(adata, statistic=blind).n_clusters == 1
    assert run(adata, search=lambda points, batch, min_cells: []).n_clusters == 1
    for options in ({"statistic": halved}, {"search": first_axis}):
        found = run(adata, **options)
        assert adjusted_rand_score(groups, found.labels) > 0.97
        assert next(iter(options.values())).__name__ in found.methods()


def test_a_sample_of_cells_is_mapped_and_all_are_labelled(two_types):
    adata, groups = two_types
    assert adjusted_rand_score(groups, run(adata, max_cells=100).labels) > 0.95


@pytest.mark.parametrize("cells", [5, 19, 25])
@pytest.mark.parametrize("pipeline", [None, k_means(1), k_means(3)])
def test_too_few_cells_give_no_markers(cells, pipeline):
    adata = make_scenario(cells=cells).sample(0)
    found = run(adata, pipeline)
    assert found.states.table.empty and found.top().empty and len(found.labels) == cells
    assert "No genes" in found.methods() and "no markers" in repr(found)
    assert found.plot().get_xlabel() and "cluster" in found.to_scanpy(adata).obs


@pytest.mark.parametrize("pipeline", [None, k_means(2)])
def test_all_zero_cells_change_nothing(two_types, pipeline):
    counts = two_types[0].X.toarray()
    plain, padded = (
        run(x, pipeline) for x in (counts, np.vstack([counts, 0 * counts[:9]]))
    )
    pd.testing.assert_frame_equal(plain.table, padded.table)
    pd.testing.assert_frame_equal(plain.splits, padded.splits)
    assert "without counts: 9" in padded.summary()


def test_empty_droplets_are_set_aside(two_types):
    counts, rng = two_types[0].X.toarray(), np.random.default_rng(0)
    soup = rng.poisson(np.outer(rng.exponential(3, 2000), counts.sum(0) / counts.sum()))
    with pytest.warns(UserWarning, match="droplet"):
        found = run(np.vstack([counts, soup]))
    assert adjusted_rand_score(two_types[1], found.labels[:200]) > 0.97
    assert "empty droplets" in found.summary()


@pytest.mark.parametrize("counts", [np.ones((40, 6)), np.ones((40, 1)), np.eye(40)])
def test_cells_without_variation_are_one_cluster(counts):
    for labels in (None, np.arange(40) % 2):
        found = run(counts, labels=labels)
        assert found.states.n_clusters == 1 and found.plot("map").has_data()


def test_a_layer_and_missing_labels(two_types):
    adata, groups = two_types[0].copy(), two_types[1]
    adata.layers["counts"], adata.X = adata.X, adata.X.log1p()
    adata.obs["type"] = pd.Series(groups, adata.obs_names).mask(np.arange(200) < 7)
    found = run(adata, labels="type", layer="counts")
    assert found.n_clusters == 2 and found.labels_for(adata).isna().sum() == 7


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"alpha": 0}, ValueError, "alpha"),
        ({"alpha": 1e-9}, ValueError, "alpha must be at least"),
        ({"alpha": "0.05"}, TypeError, "alpha"),
        ({"pipeline": cc.StandardPipeline}, TypeError, "pipeline"),
        ({"pipeline": k_means(2), "labels": "x"}, ValueError, "not both"),
        ({"labels": "type"}, ValueError, "labels must be one of"),
        ({"labels": [0, 1]}, ValueError, "2 entries for 200 cells"),
        ({"labels": [None] * 200}, ValueError, "No cell is left"),
        ({"batch": "donor"}, ValueError, "batch"),
        ({"donor": np.zeros(200)}, ValueError, "one donor"),
        ({"min_fold": 0.5}, ValueError, "min_fold"),
        ({"min_cells": 1}, ValueError, "min_cells"),
        ({"max_cells": 5}, ValueError, "max_cells"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
    ],
)
def test_bad_options_are_named(two_types, options, error, message):
    with pytest.raises(error, match=message):
        run(two_types[0], **options)


@pytest.mark.parametrize("name", ["cellline_scshc577", "ercc_zheng", "ercc_klein"])
def test_real_controls_are_one_population(data_dir, name):
    assert run(ad.read_h5ad(data_dir / "cells" / f"{name}.h5ad")).n_clusters == 1


def test_rna_mixtures_are_whole_alone_and_apart_together(data_dir):
    adata = ad.read_h5ad(data_dir / "cells" / "rnamix_celseq2.h5ad")
    mixture = adata.obs["mixture"].astype(str)
    for name in mixture.unique():
        assert run(adata[mixture == name]).n_clusters == 1
    assert adjusted_rand_score(mixture, run(adata).labels) >= 0.87
