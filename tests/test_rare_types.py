"""`calibrated_markers` on types of about ten cells."""

import itertools

import anndata as ad
import numpy as np
import pytest
from scipy import sparse

import countcheck as cc
from countcheck.clusters import nulls
from countcheck.clusters.search import Division, free_search


def three_types(seed, n_rare=12):
    """Two large types, and a rare one that lies midway between them."""
    rng = np.random.default_rng(seed)
    names = np.repeat(["left", "right", "rare"], [200, 200, n_rare])
    rates = np.ones((len(names), 150))
    rates[names == "left", :30], rates[names == "right", 30:60] = 5, 5
    rates[names == "rare", :60], rates[names == "rare", 60:75] = 2.5, 6
    depth = rng.lognormal(0, 0.3, (len(names), 1))
    adata = ad.AnnData(sparse.csr_matrix(rng.poisson(depth * rates)))
    adata.obs["type"] = names
    return adata


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_type_between_two_others_is_not_cut_in_half(seed):
    adata = three_types(seed)
    labels = cc.calibrated_markers(adata, graded=False, rng=seed).labels
    rare = (adata.obs["type"] == "rare").to_numpy()
    assert labels.nunique() == 3
    assert ((labels == labels[rare].iloc[0]) == rare).all()


def test_the_search_proposes_a_rare_type_beside_a_long_tail():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1000, 6))
    points[:, 0] = 2 * rng.exponential(size=1000).clip(0, 4)
    points[:10, 0] += 12 - points[:10, 0].mean()
    points[:10, 0] = points[:10, 0].clip(10.5)
    sides = free_search(points, np.zeros(1000, int), 10)
    assert (sides == (np.arange(1000) >= 10)).all(axis=1).any()


def test_a_small_label_is_tested_first():
    found = cc.calibrated_markers(three_types(0), labels="type", rng=0)
    assert found.splits.loc[0, ["right", "level"]].tolist() == ["rare", 0.05]
    assert set(found.pairs["verdict"]) == {"distinct"}


@pytest.fixture
def long_tailed_null(monkeypatch):
    """Null draws that match any gap of a dozen cells, but not one of hundreds."""

    def draws(cells, chart, finder, rng):
        position = chart.signal[:, 0]
        return itertools.repeat(Division(6.0, position > 0, position))

    monkeypatch.setattr(nulls, "count_draws", draws)


@pytest.mark.usefixtures("long_tailed_null")
@pytest.mark.parametrize("graded", [True, False])
def test_a_small_label_that_cannot_prove_its_gap_stays_itself(graded):
    found = cc.calibrated_markers(three_types(0), labels="type", graded=graded, rng=0)
    assert found.clusters["verdict"].to_dict() == {
        "left": "distinct",
        "rare": "too small",
        "right": "distinct",
    }
    assert sorted(found.pairs["verdict"]) == ["distinct", "distinct", "too small"]
    assert set(found.table["group"]) == {"left", "right"}
    assert set(found.states.top(5).query("group == 'rare'")["gene"].astype(int)) < {
        *range(60, 75)
    }
    assert "Cluster rare differs" in found.summary() and "undecided" in found.methods()
    legend = found.plot().get_legend() or found.plot().figure.legends[0]
    assert "too small" in [text.get_text() for text in legend.get_texts()]


@pytest.mark.usefixtures("long_tailed_null")
def test_one_population_and_a_small_label_claim_no_gap():
    adata = three_types(0)[200:]
    found = cc.calibrated_markers(adata, labels="type", rng=0)
    assert found.clusters["verdict"].tolist() == ["too small", "one population"]
    assert "Distinct populations: 1." in found.summary()
    assert "no markers" not in found.summary() and len(found.states.top())
    assert found.discoveries().empty and found.top().empty


def test_a_far_label_stays_itself_when_strays_fill_its_valley():
    rng = np.random.default_rng(0)
    level = np.r_[np.zeros(600), np.linspace(0.1, 0.8, 8), rng.uniform(0.7, 1.4, 10)]
    rates = np.ones((618, 150))
    rates[:, :30] += 9 * level[:, None]
    labels = np.repeat(["common", "rare"], [608, 10])
    found = cc.calibrated_markers(rng.poisson(rates), labels=labels, rng=0)
    assert found.pairs["verdict"].tolist() == ["too small"] and found.n_clusters == 2


def test_the_end_of_a_gradient_is_graded_however_small_its_label():
    rates = np.ones((300, 150))
    rates[:, :50] = np.linspace(0.5, 6, 300)[:, None]
    counts = np.random.default_rng(0).poisson(rates)
    labels = np.repeat(["end", "body"], [25, 275])
    found = cc.calibrated_markers(counts, labels=labels, rng=0)
    assert found.pairs["verdict"].tolist() == ["graded"] and found.n_clusters == 1


def test_a_small_label_of_noise_is_merged():
    adata = three_types(0)[:200].copy()
    labels = np.where(np.arange(200) < 12, "few", "many")
    found = cc.calibrated_markers(adata, labels=labels, rng=0)
    assert found.pairs["verdict"].tolist() == ["unsupported"] and found.n_clusters == 1


@pytest.mark.parametrize("labels", [None, "half"])
def test_without_graded_states_the_populations_are_the_same(labels):
    adata = cc.make_scenario("continuum", fold=10).sample(0)
    adata.obs["half"] = cc.StandardPipeline(cluster=cc.KMeans(2)).labels(adata)
    full, quick = (
        cc.calibrated_markers(adata, labels=labels, graded=graded, rng=0)
        for graded in (True, False)
    )
    assert full.labels.equals(quick.labels) and full.states.n_clusters > 1
    assert quick.states.n_clusters == 1 and "were not sought" in quick.methods()
    assert quick.splits["verdict"].tolist() == ["unsupported"]
