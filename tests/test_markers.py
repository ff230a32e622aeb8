"""Markers: what it accepts, what it refuses, and how it adjusts."""

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import countcheck as cc
from countcheck import Markers


def table(**columns):
    base = {"gene": [*"xyz"], "group": 0, "reference": "rest", "pvalue": [0, 0.5, 1]}
    return pd.DataFrame(base | columns)


def cells(names):
    return anndata.AnnData(np.ones((len(names), 3)), obs=pd.DataFrame(index=[*names]))


def test_the_callers_table_is_left_alone():
    given = table()
    found = Markers([0, 1], given)
    found.table.loc[0, "pvalue"] = 0.3
    pd.testing.assert_frame_equal(given, table())


def test_a_zero_pvalue_gets_a_finite_log_and_a_given_log_is_kept():
    assert -750 < Markers([0, 1], table()).table.log_pvalue[0] < -700
    assert Markers([0, 1], table(log_pvalue=[-5e3, -1, 0])).table.log_pvalue[0] == -5e3


def test_labels_follow_cell_names():
    found = Markers(pd.Series([1, 0], index=["c", "a"]), table())
    aligned = found.labels_for(cells("abc"))
    assert aligned["a"] == 0 and aligned["c"] == 1 and pd.isna(aligned["b"])
    backwards = Markers(pd.Series([*"xy"])[::-1], table())
    assert list(backwards.labels_for(cells("01"))) == [*"xy"]
    with pytest.raises(ValueError, match="cells that the data lacks"):
        found.labels_for(cells("ab"))
    with pytest.raises(ValueError, match="2 entries for 3 cells"):
        Markers([0, 1], table()).labels_for(cells("abc"))


def test_groups_are_matched_across_types_and_empty_ones_are_named():
    found = Markers(["0", "1"], table(group=[0, "0", 7], reference=1))
    assert list(found.table.group) == ["0", "0", 7]
    assert found.empty_groups == [7]


@pytest.mark.parametrize("empty", [pd.DataFrame(), table().iloc[:0]])
def test_one_cluster_needs_no_rows(empty):
    found = Markers([0, 0], empty)
    assert found.n_clusters == 1 and found.discoveries().empty
    assert "Clusters: 1" in repr(found) and "Clusters: 1" in found._repr_html_()
    assert list(found.to_scanpy(cells("ab")).obs["cluster"]) == ["0", "0"]
    plt.close(found.plot().figure)


def test_qvalues_are_by_contrast_and_count_unlisted_genes():
    p = np.random.default_rng(0).uniform(size=(2, 50)) ** 4
    rows = table(
        gene=np.tile(range(50), 2), group=np.repeat([0, 1], 50), pvalue=p.ravel()
    )
    expected = [multipletests(row, method="fdr_bh")[1] for row in p]
    np.testing.assert_allclose(Markers([0, 1], rows).qvalues(), np.ravel(expected))
    padded = multipletests(np.r_[p[0], np.ones(950)], method="fdr_bh")[1][:50]
    np.testing.assert_allclose(Markers([0, 1], rows).qvalues(1000)[:50], padded)


def test_scanpy_takes_one_reference_at_a_time():
    found = Markers([0, 1, 2], table(reference=[1, 1, 2], estimate=[-1, 1, 1]))
    with pytest.raises(ValueError, match="reference must be one of"):
        found.to_scanpy(cells("abc"))
    ranking = found.to_scanpy(cells("abc"), reference=1).uns["rank_genes_groups"]
    assert list(ranking["names"]["0"]) == ["y", "x"]


def test_names_stay_text():
    found = Markers(["$x^$", "_b"], table(gene="<b>", group="$x^$"))
    assert "<b>" not in found._repr_html_()
    figure = found.plot().figure
    figure.canvas.draw()
    plt.close(figure)


@pytest.mark.parametrize(
    ("labels", "rows", "options", "message"),
    [
        ([0, 1], table().drop(columns="pvalue"), {}, "lacks the columns"),
        ([0, 1], table(pvalue=1.5), {}, "outside 0 to 1"),
        ([0, 1], table(qvalue=-1), {}, "outside 0 to 1"),
        ([0, 1], table(pvalue="small"), {}, "'pvalue'.* must hold numbers"),
        ([0, 1], table(low=0), {}, "both of 'low' and 'high'"),
        ([0, 1], table(gene=None), {}, "missing values"),
        ([0, 1], {"gene": []}, {}, "must be a DataFrame"),
        ([[0, 1]], table(), {}, "one-dimensional"),
        (["rest", "T"], table(), {}, "stands for all other cells"),
        (pd.Series([0, 1], ["a", "a"]), table(), {}, "duplicate cell names"),
        ([0, 1], table(), {"scale": "log"}, "scale must be"),
        ([0, 1], table(), {"level": 95}, "level must"),
    ],
)
def test_bad_input_is_refused(labels, rows, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Markers(labels, rows, **options)


def test_scanpy_plots_fold_changes_although_some_genes_were_not_tested(tmp_path):
    import scanpy as sc

    data = cc.make_scenario(
        "groups", cells=60, genes=12, mean=[1e-9] + [3] * 11
    ).sample(0)
    found = cc.StandardPipeline(cluster=cc.KMeans(2), test="counts")(data)
    assert "gene_0" not in set(found.table["gene"])

    annotated = found.to_scanpy(data)
    annotated.write_h5ad(tmp_path / "annotated.h5ad")
    plot = sc.pl.rank_genes_groups_dotplot(
        annotated,
        n_genes=1,
        values_to_plot="logfoldchanges",
        dendrogram=False,
        return_fig=True,
    )
    best = found.table.query("group == '0'").nlargest(1, "score").iloc[0]
    assert plot.dot_color_df.loc["0", best["gene"]] == best["estimate"]
    assert len(cc.Markers.from_scanpy(annotated).discoveries()) == len(
        found.discoveries()
    )
