"""Does `calibrated_markers` find real types, refuse false ones, and test genes validly?

Every run uses the default settings. Intervals are 95%.

Populations: real cells with labels that owe nothing to their counts (sorting, mixing,
cell lines), searched without labels; the index is the adjusted Rand index. The labels
of Kang's cells, of the brain nuclei and of pbmc3k came from clustering, so they are
only a guide. The search was not developed on Kang's cells, the nuclei or the wells.

Rare types: random sets of a few cells among 1,000 of another label. The search finds
them if one cluster holds 90% of them, and they are 75% of it. The same cells are then
judged with their labels.

Agreement: five seeds on the sorted T cells; and pbmc3k's published labels, with their
top ten markers.

Controls: real data without cell types, each run with ten seeds.

Nulls: simulated single populations, judged by the method's own search and with Leiden's
clusters as given labels. "Distinct" counts draws with a distinct pair, and "graded"
those with a distinct or a graded pair, which is an error only for independent genes.
"Divided" counts draws that keep two clusters of ten cells or more in `labels`, as when
the far tail of a population is too small to judge.

Genes: `cc.audit` of the states, on types that are close or rare. The rates are for the
reported clusters. "As given" tests those clusters with no allowance for clustering.
"""

import sys
from dataclasses import replace
from functools import partial
from itertools import combinations

import anndata as ad
import numpy as np
from sklearn.metrics import adjusted_rand_score

import countcheck as cc
from benchmarks.harness import real_data, save
from countcheck.scenarios.make import make_scenario

NAIVE_CD4, NAIVE_CD8 = "CD4+/CD45RA+/CD25- Naive T", "CD8+/CD45RA+ Naive Cytotoxic"
NUCLEI = "microglia", "endothelial"


def read(name):
    return ad.read_h5ad(real_data(f"cells/{name}.h5ad"))


def interval(rate):
    return f"{rate.estimate:.3f} ({rate.low:.3f} to {rate.high:.3f})"


def nuclei():
    kinds = {k: read(f"velmeshev_{k}") for k in NUCLEI}
    return ad.concat(kinds, label="cell_type", index_unique="-")


def pure_wells():
    wells = read("mixology_cellmix_trajectory")
    lines = wells.obs[["H1975", "H2228", "HCC827"]].astype(float)
    wells.obs["line"], wells.obs["batch"] = lines.idxmax(axis=1), wells.obs["plate"]
    return wells[lines.max(axis=1) == 9]


def populations():
    blood = read("pbmc_facs")

    def pair(*kinds):
        return blood[blood.obs["celltype"].isin(kinds)], "celltype", None

    sets = {
        "ten sorted populations": (blood, "celltype", None),
        "naive CD4 and naive CD8": pair(NAIVE_CD4, NAIVE_CD8),
        "regulatory and naive CD8": pair("CD4+/CD25 T Reg", NAIVE_CD8),
        "seven RNA mixtures": (read("rnamix_celseq2"), "mixture", None),
        "40 Jurkat among 293T": (read("jurkat_293t_rare"), "cell_line", None),
        "Kang, eight donors": (read("kang_ctrl_8donors"), "cell_type", "donor"),
        "two kinds of brain nuclei, with donors": (nuclei(), "cell_type", "donor"),
        "wells of three cell lines, four plates": (pure_wells(), "line", None),
        "pbmc3k": (read("pbmc3k"), "cell_type", None),
    }
    rows = []
    for name, (adata, column, donor) in sets.items():
        found, truth = (
            cc.calibrated_markers(adata, donor=donor, rng=0),
            adata.obs[column],
        )
        leiden = cc.StandardPipeline().labels(adata, 0)
        rows.append(
            {
                "data": name,
                "cells": adata.n_obs,
                "labels": truth.nunique(),
                "populations": found.n_clusters,
                "states": found.states.n_clusters,
                "index": adjusted_rand_score(truth, found.labels),
                "Leiden's index": adjusted_rand_score(truth, leiden),
            }
        )
    save("calibrated_populations", rows)


def rare():
    blood, brain = read("pbmc_facs"), nuclei()
    cases = {
        "10 B cells among T cells": (blood, "subpop", "B cell", "T cell", 10),
        "10 microglia among vascular": (brain, "cell_type", *NUCLEI, 10),
        "30 microglia among vascular": (brain, "cell_type", *NUCLEI, 30),
    }
    rows = []
    for name, (adata, column, *kinds, n) in cases.items():
        few, many = (np.flatnonzero(adata.obs[column] == kind) for kind in kinds)
        rng, n_found, said = np.random.default_rng(0), 0, []
        for seed in range(40):
            some = adata[
                np.r_[rng.choice(few, n, False), rng.choice(many, 1000, False)]
            ]
            labels = cc.calibrated_markers(some, rng=seed).labels
            inside = (labels == labels[:n].mode()[0]).to_numpy()
            n_found += inside[:n].sum() >= max(0.9 * n, 0.75 * inside.sum())
            judged = cc.calibrated_markers(some, labels=column, rng=seed)
            said.append(judged.pairs["verdict"][0])
        row = {"cells": name, "sets": 40, "found by the search": n_found}
        kept = {f"label {v}": said.count(v) for v in ("distinct", "too small")}
        rows.append(row | kept | {"label joined": 40 - sum(kept.values())})
    save("calibrated_rare", rows)


def agreement():
    blood = read("pbmc_facs")
    t_cells = blood[blood.obs["subpop"] == "T cell"]
    runs = [cc.calibrated_markers(t_cells, rng=seed).labels for seed in range(5)]
    lowest = min(adjusted_rand_score(*two) for two in combinations(runs, 2))
    pbmc = read("pbmc3k")
    pbmc = pbmc[pbmc.obs["cell_type"] != "unlabelled"]
    judged = [cc.calibrated_markers(pbmc, labels="cell_type", rng=s) for s in range(5)]
    apart = sum(f.clusters["verdict"].get("Platelet") == "distinct" for f in judged)
    top = judged[0].states.top(10)
    dull = top["gene"].str.fullmatch(r"RP[LS]P?\d+[AXYL]?\d?|RPSA|MT-.*|MALAT1").sum()
    checks = {
        "lowest index between five seeds, T cells": f"{lowest:.3f}",
        "seeds in which pbmc3k's 14 platelets are distinct": f"{apart} of 5",
        "ribosomal, mitochondrial or MALAT1 in the top tens": f"{dull} of {len(top)}",
    }
    save("calibrated_agreement", [{"check": k, "result": v} for k, v in checks.items()])
    lists = top.groupby("group")["gene"].agg(", ".join)
    save("calibrated_top", [{"label": k, "top markers": v} for k, v in lists.items()])


def controls():
    mixtures = read("rnamix_celseq2")
    sets = {
        "cell line": read("cellline_scshc577"),
        "ERCC (Zheng)": read("ercc_zheng"),
        "ERCC (Klein)": read("ercc_klein"),
        "stem cells, two batches": read("smartseq2_mesc"),
    }
    for name in sorted(mixtures.obs["mixture"].unique()):
        sets[f"RNA mixture {name}"] = mixtures[mixtures.obs["mixture"] == name]
    rows = []
    for name, adata in sets.items():
        runs = [cc.calibrated_markers(adata, rng=seed) for seed in range(10)]
        rows.append(
            {
                "data": name,
                "cells": adata.n_obs,
                "runs": len(runs),
                "distinct": sum(found.n_clusters > 1 for found in runs),
                "graded": sum(found.states.n_clusters > 1 for found in runs),
            }
        )
    save("calibrated_controls", rows)


def two_depths():
    """Half of the cells are five times as deep, and composition follows depth."""
    scenario = make_scenario("correlated", factors=1)
    rng = np.random.default_rng(0)
    depth = scenario.margins.depth * np.where(rng.random(300) < 0.5, 5, 1)
    trend = rng.normal(0, 0.25, 200).clip(-0.6, 0.6)
    copula = replace(scenario.coexpression, trend=trend)
    margins = replace(scenario.margins, depth=depth)
    return replace(scenario, margins=margins, coexpression=copula)


def verdicts(adata, labels, seed):
    found = cc.calibrated_markers(adata, labels=labels, rng=seed)
    said = set(found.pairs["verdict"])
    return {
        "distinct": "distinct" in said,
        "graded": bool(said & {"distinct", "graded"}),
        "divided": (found.clusters["n_cells"] >= 10).sum() > 1,
    }


def nulls():
    pbmc, strong = read("pbmc3k"), {"factors": 1, "strength": 0.8, "size": 0.3}
    large = {"cells": 2700, "genes": 2000, "mean": 1.0}
    scenarios = {
        "independent": (make_scenario(), 100),
        "independent, 40 cells": (make_scenario(cells=40, genes=2000), 40),
        "independent, strong batches": (make_scenario(batches=3, batch_sd=0.6), 40),
        "independent, fitted to pbmc3k": (cc.fit_null(pbmc), 100),
        "correlated": (make_scenario("correlated"), 100),
        "correlated, 60 cells": (make_scenario("correlated", cells=60), 100),
        "correlated, one strong factor": (make_scenario("correlated", **strong), 40),
        "correlated, two depth groups": (two_depths(), 40),
        "correlated, fitted to pbmc3k": (cc.fit_null(pbmc, "correlated", rng=0), 100),
        "continuum": (make_scenario("continuum"), 100),
        "continuum, steep": (make_scenario("continuum", fold=10), 100),
        "continuum, 2,700 cells": (make_scenario("continuum", fold=10, **large), 100),
    }
    rows, leiden = [], cc.StandardPipeline()
    shown = {"search": ["distinct", "graded"]}
    shown["Leiden"] = [*shown["search"], "divided"]
    for name, (scenario, n_draws) in scenarios.items():
        seen = {"search": [], "Leiden": []}
        for seed in range(n_draws):
            adata = scenario.sample(seed)
            seen["search"].append(verdicts(adata, None, seed))
            if seed < n_draws // 5:
                seen["Leiden"].append(verdicts(adata, leiden.labels(adata, seed), seed))
        row = {"scenario": name}
        for source, draws in seen.items():
            for verdict in shown[source]:
                n = sum(draw[verdict] for draw in draws)
                row[f"{source}: {verdict}"] = f"{n} of {len(draws)}"
        rows.append(row)
        print(row, flush=True)
    save("calibrated_nulls", rows)


def states(adata, rng, k=None, as_given=False):
    labels = k and cc.StandardPipeline(cluster=cc.KMeans(k)).labels(adata, rng)
    found = cc.calibrated_markers(adata, labels=labels, rng=rng).states
    return cc.compare_groups(adata, found.labels) if as_given else found


def genes():
    close = make_scenario("groups", fold=2)
    wide = make_scenario("groups", fold=2, genes=1000, markers=0.06)
    rare = make_scenario("groups", groups=[48, 48, 4], fold=4, cells=500)
    cases = {
        "close, as given": (close, partial(states, as_given=True)),
        "close": (close, states),
        "close, k-means labels": (
            make_scenario("groups", fold=2.3),
            partial(states, k=2),
        ),
        "close, 1,000 genes, as given": (wide, partial(states, as_given=True)),
        "close, 1,000 genes": (wide, states),
        "rare (4%)": (rare, states),
        "three types, three batches": (
            make_scenario("groups", groups=3, batches=3),
            states,
        ),
    }
    rows = []
    for name, (scenario, pipeline) in cases.items():
        audit = cc.audit(pipeline, scenario, replicates=60, rng=0, n_jobs=1)
        rates = {
            "null p ≤ 0.05": audit.rejection_rate(0.05),
            "FDR": audit.fdr(),
            "coverage": audit.coverage(),
        }
        row = {"types": name, "replicates": 60, "clusters": audit.clusters().estimate}
        row |= {label: interval(rate) for label, rate in rates.items()}
        rows.append(row | {"power": audit.power().estimate})
    save("calibrated_genes", rows)


if __name__ == "__main__":
    studies = populations, rare, agreement, controls, nulls, genes
    parts = {study.__name__: study for study in studies}
    for name in sys.argv[1:] or parts:
        parts[name]()
