"""The report and the command line, as a user meets them."""

import csv
import dataclasses
import errno
import os
import subprocess
import sys
from unittest import mock

import anndata
import numpy as np
import pandas as pd
import pytest

import countcheck as cc
from countcheck.report import parts
from countcheck.report.cli import main
from countcheck.scenarios.make import make_scenario

AWKWARD = ["<b>bold</b>", "$x^$", "=1+1"]
QUICK = ["--replicates", "5", "--workers", "1", "--no-remedies"]
OWN_PIPELINE = """
import numpy as np
import countcheck as cc

def by_coin(adata, rng):
    return cc.StandardPipeline().markers(adata, rng.integers(2, size=adata.n_obs))

def broken(adata, rng):
    raise KeyError("no such column")

def only_on_the_data(adata, rng, calls=[]):
    calls.append(1)
    assert len(calls) == 1
    return by_coin(adata, rng)

def interrupted(adata, rng, calls=[]):
    calls.append(1)
    if len(calls) == 4:
        raise KeyboardInterrupt
    return by_coin(adata, rng)
"""


@pytest.fixture(scope="module")
def two_types():
    """Two clear types. The awkwardly named genes are on in one and off in the other."""
    scenario = make_scenario("groups", cells=120, genes=40, mean=3, fold=8, markers=0.4)
    data, truth = scenario.draw(np.random.default_rng(0))
    counts = data.X.toarray()
    counts[:, :3] = np.random.default_rng(1).poisson(
        25 * truth.groups[:, None], (120, 3)
    )
    frame = pd.DataFrame(counts, data.obs_names, [*AWKWARD, *data.var_names[3:]])
    data = cc.read_counts(frame, genes="columns")
    data.obs["type"] = pd.Categorical.from_codes(truth.groups, AWKWARD[:2])
    return data


@pytest.fixture(scope="module")
def report(two_types):
    pipeline = cc.StandardPipeline(cluster=cc.KMeans(3))
    before = two_types.copy()
    made = cc.build_report(two_types, pipeline, name="<i>mine", replicates=20, n_jobs=1)
    assert (before.X != two_types.X).nnz == 0 and before.obs.equals(two_types.obs)
    return made


@pytest.fixture
def folder(tmp_path, two_types, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    two_types.write_h5ad("counts.h5ad")
    (tmp_path / "mine.py").write_text(OWN_PIPELINE)
    return tmp_path


@pytest.fixture(scope="module")
def earlier(two_types):
    return cc.build_report(two_types, sections="zeros", n_jobs=1)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


def open_report(report, page, folder, width=1024):
    report.save(folder / "out.html")
    page.set_viewport_size({"width": width, "height": 700})
    page.goto((folder / "out.html").as_uri())
    page.locator(".dt-search input").first.wait_for()


def test_report_in_a_browser_and_its_tables(report, page, tmp_path):
    open_report(report, page, tmp_path, width=375)

    opening = " ".join(page.locator(".answer").all_inner_texts())
    rate = report.audit.rejection_rate(0.05)
    assert f"{len(report.poisson.excess)} have more zeros than a Poisson" in opening
    assert f"{rate.estimate:.1%} (Monte Carlo error {100 * rate.mcse:.2g}" in opening
    assert "In your data it finds 3 clusters" in opening
    assert "The data support 2 distinct populations" in opening
    assert "Too small to test: 0" in opening  # k-means set a few cells apart
    assert "the correlated null matches" in opening
    assert "count splitting" in page.locator("table").last.inner_text()

    assert page.evaluate("[...document.images].every(i => i.naturalWidth && i.alt)")
    assert page.locator("img").count() == 9
    assert page.locator("table").count() == page.locator("caption").count()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not page.problems

    linked = page.locator("li a").all_inner_texts()
    assert sorted(linked) == sorted(contents(tmp_path).keys() - {"out.html"})
    with (tmp_path / "out.genes.csv").open() as file:
        names = [row["gene"] for row in csv.DictReader(file)]
    assert names[:3] == ["<b>bold</b>", "$x^$", "'=1+1"]
    cells = pd.read_csv(tmp_path / "out.cells.csv").nunique()
    assert cells[["cell", "pipeline_cluster", "supported_cluster"]].tolist() == [
        120,
        3,
        3,
    ]


def test_a_gene_is_looked_up_and_sorted_by_keyboard(report, page, tmp_path):
    open_report(report, page, tmp_path)
    table = page.get_by_role("region").filter(has_text="Every gene with a result")
    boxes = "[...document.querySelectorAll('.table')]"
    assert page.evaluate(f"{boxes}.every(t => t.scrollWidth <= t.clientWidth)")

    table.locator("th", has_text="zeros seen").get_by_role("button").focus()
    page.keyboard.press("Enter")
    table.locator("th[aria-sort]").wait_for()
    zeros = table.locator("tbody td:nth-last-child(3)").all_inner_texts()
    assert list(map(int, zeros)) == sorted(report.nb.table["zeros"])[:10]

    table.locator("input").focus()
    page.keyboard.type("$x^$")
    table.get_by_text("1 to 1 of 1").wait_for()
    gene, *_, seen, _, _ = table.locator("tbody td").all_inner_texts()
    assert (gene, int(seen)) == ("$x^$", report.nb.table.loc["$x^$", "zeros"])


def test_hostile_names_stay_text(two_types, page, tmp_path):
    hostile = ["</script><img src=x onerror=oops()>", "<!--<script>", "{{ 7 * 7 }}"]
    data = two_types.copy()
    data.var_names = [*hostile, *data.var_names[3:]]
    data.obs["type"] = data.obs["type"].cat.rename_categories(hostile[:2])
    options = {"labels": "type", "sections": ["clusters", "zeros"], "n_jobs": 1}
    open_report(cc.build_report(data, name="<i>mine", **options), page, tmp_path)

    assert all(name in page.inner_text("body") for name in [*hostile, "<i>mine"])
    searchable = page.locator("table[data-rows] tbody").last.inner_text()
    assert hostile[0] in searchable and hostile[1] in searchable
    assert page.locator("b, i, img[src=x]").count() == 0 and not page.problems


def test_methods_say_each_thing_once(report):
    text = report.methods()
    for once in (report.audit.pipeline.rstrip("."), "numpy", "'poisson' model"):
        assert text.count(once) == 1, once
    assert not any(label in text for label in report.audit.table.index[1:])
    assert "20 replicates, seed 0" in text and "count splitting" in text
    assert "Can its p-values be trusted? " in report.summary()


def test_no_table_outlives_its_report(report, earlier, tmp_path):
    report.save(tmp_path / "out.html")
    assert (tmp_path / "out.supported_markers.csv").exists()
    earlier.save(tmp_path / "out.html")
    assert contents(tmp_path).keys() == {"out.html", "out.genes.csv"}


@pytest.mark.parametrize("name", ["out.html", "out.genes.csv"])
@pytest.mark.parametrize("after_a_report", [False, True])
def test_a_file_of_the_users_is_never_replaced(earlier, tmp_path, name, after_a_report):
    if after_a_report:
        earlier.save(tmp_path / "out.html")
    (tmp_path / name).write_text("my own")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"would overwrite {name}"):
        earlier.save(tmp_path / "out.html")
    assert contents(tmp_path) == before


def test_a_file_of_the_users_is_never_deleted(earlier, tmp_path):
    (tmp_path / "out.splits.csv").write_text("my own")
    for _ in range(2):
        earlier.save(tmp_path / "out.html")
    assert (tmp_path / "out.splits.csv").read_text() == "my own"


def test_a_full_disk_leaves_the_old_report_whole(
    report, earlier, tmp_path, monkeypatch
):
    earlier.save(tmp_path / "out.html")
    before, room = contents(tmp_path), iter(range(len(report.tables())))

    def fsync(file):
        if next(room, None) is None:  # every table fits, and the page does not
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        report.save(tmp_path / "out.html")
    assert contents(tmp_path) == before


def test_failure_to_render_leaves_the_old_report(earlier, tmp_path):
    earlier.save(tmp_path / "out.html")
    before = contents(tmp_path)
    with pytest.raises(TypeError):
        dataclasses.replace(earlier, shape=None).save(tmp_path / "out.html")
    assert contents(tmp_path) == before


def test_a_failed_part_is_an_error_that_keeps_the_rest(folder, earlier, capsys):
    earlier.save("report.html")
    before = contents(folder)
    command = [
        "report",
        "counts.h5ad",
        *QUICK,
        "--pipeline",
        "mine.py:only_on_the_data",
    ]
    assert main(command) == 1
    assert "mine.py, line" in capsys.readouterr().err
    assert before.items() <= contents(folder).items()
    page = (folder / "report.incomplete.html").read_text("utf-8")
    assert "These parts failed: audit." in page and "more zeros than a Poisson" in page


def test_a_study_with_donors_in_one_command(folder, capsys):
    donors = cc.Donors(4, responding=0.2, fold=4)
    scenario = make_scenario(
        "groups", cells=640, genes=60, mean=3, groups=2, fold=8, donors=donors
    )
    data = scenario.sample(0)
    data.write_h5ad("study.h5ad")
    design = "--labels cell_type --donor donor --condition condition"
    options = "--sections conditions,clusters --h5ad --quiet --workers 1 -o study.html"
    assert main(["report", "study.h5ad", *design.split(), *options.split()]) == 0
    assert capsys.readouterr() == ("", "")

    expected = cc.condition_test(data, groups="cell_type").discoveries()
    page = (folder / "study.html").read_text("utf-8")
    assert f"{expected.gene.nunique()} genes changed" in page and len(expected) > 5
    assert "type_0, type_1" in page or "type_1, type_0" in page
    stored = anndata.read_h5ad("study.results.h5ad")
    assert list(stored.obs["countcheck_population"]) == list(data.obs["cell_type"])
    assert (stored.uns["countcheck"]["conditions"].qvalue <= 0.05).sum() == len(
        expected
    )
    assert (stored.X != data.X).nnz == 0 and "rank_genes_groups" in stored.uns


def test_the_tables_do_not_depend_on_the_workers(two_types):
    options = {"sections": ["clusters", "audit"], "replicates": 3}
    one, two = (cc.build_report(two_types, **options, n_jobs=n) for n in (1, 2))
    assert one.summary() == two.summary()
    for kind in ("independent", "correlated"):
        pd.testing.assert_frame_equal(one.realism[kind].table, two.realism[kind].table)
    assert one.supported.coordinates.equals(two.supported.coordinates)


def test_a_pipeline_that_no_section_needs_is_not_run(two_types):
    def unwanted(adata, rng):
        raise AssertionError("it was run")

    made = cc.build_report(two_types, unwanted, labels="type", sections="clusters")
    assert made.supported.n_clusters == 2


def test_every_long_stage_resumes(two_types, tmp_path, monkeypatch):
    options = {"sections": ["clusters", "zeros"], "checkpoint": tmp_path, "n_jobs": 1}
    first = cc.build_report(two_types, **options)
    for name in ("check_genes", "calibrated_markers"):
        stage = mock.Mock(side_effect=AssertionError("computed again"), __name__=name)
        monkeypatch.setattr(parts, name, stage)
    assert cc.build_report(two_types, **options).summary() == first.summary()
    with pytest.raises(cc.IncompleteReport, match="computed again"):
        cc.build_report(two_types[1:], **options)


def test_own_pipeline_groups_and_checkpoint(folder, capsys):
    command = ["report", "counts.h5ad", *QUICK, "--pipeline", "mine.py:by_coin"]
    assert main([*command, "-o", "pooled.html"]) == 0
    assert "In your data it finds 2 clusters" in capsys.readouterr().out

    resumable = [*command, "--groups", "type", "--checkpoint", "saved"]
    assert main([*resumable, "--replicates", "2"]) == 0
    assert main(resumable) == 0
    pooled, within = (pd.read_csv(f"{name}.genes.csv") for name in ("pooled", "report"))
    assert (pooled["poisson_direction"][:3] == "excess").all()
    assert (within["poisson_direction"][:3] == "none").all()
    unbroken = (folder / "pooled.replicates.csv").read_text()
    assert (folder / "report.replicates.csv").read_text() == unbroken

    assert main([*resumable, "--batch", "type"]) == 1
    assert "another study" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["missing.h5ad"], 1, "no file"),
        (["logged.h5ad"], 1, "raw counts"),
        (["counts.h5ad", "--layer", "spliced"], 1, "spliced"),
        (["counts.h5ad", "--batch", "donor"], 1, "--batch='donor' is not a column"),
        (["counts.h5ad", "--replicates", "99999999999"], 1, "limit"),
        (["counts.h5ad", "--workers", "0"], 1, "--workers"),
        (["counts.h5ad", "--seed", "-1"], 1, "--seed"),
        (["counts.h5ad", "-o", "counts.h5ad"], 1, "must end in .html"),
        (["counts.h5ad", "-o", "nowhere/out.html"], 1, "folder is missing"),
        (["counts.h5ad", "-o", "mine.html"], 1, "would overwrite mine.genes.csv"),
        (["counts.h5ad", "--labels", "kind"], 1, "'kind'"),
        (["counts.h5ad", "--condition", "type"], 1, "needs --donor"),
        (["counts.h5ad", "--sections", "all"], 1, "sections must be one of"),
        (["counts.h5ad", "--pipeline", "mine.py"], 1, "file.py:function"),
        (["counts.h5ad", "--pipeline", "mine.py:other"], 1, "defines no 'other'"),
        (
            ["counts.h5ad", "--pipeline", "mine.py:broken"],
            1,
            "column' (mine.py, line 9)",
        ),
        (["counts.h5ad", "--pipeline", "mine.py:interrupted"], 130, "interrupted"),
    ],
)
def test_errors_are_one_line(
    folder, two_types, earlier, capsys, arguments, status, cause
):
    logged = two_types.copy()
    logged.X = logged.X.log1p()
    logged.write_h5ad("logged.h5ad")
    earlier.save("report.html")
    (folder / "mine.genes.csv").touch()
    before = contents(folder)
    assert main(["report", *QUICK, *arguments]) == status
    (line,) = [text for text in capsys.readouterr().err.split("\r")[-1].splitlines()]
    assert cause in line
    assert contents(folder) == before


def test_help_and_import_load_nothing_heavy():
    script = (
        "import sys, countcheck.report.cli as cli\n"
        "try: cli.main(['report', '--help'])\n"
        "finally: assert not {'numpy', 'pandas'} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "--checkpoint" in done.stdout


def test_zeros_that_cell_types_explain_are_reported_as_such(report):
    """The three awkward genes are Poisson in one type and absent from the other."""
    assert set(AWKWARD) <= set(report.nb.excess) == set(report.nb_within.table.index)
    assert not set(AWKWARD) & set(report.nb_within.excess)
    assert f"leaves {len(report.nb_within.excess)} of" in report.answers()[-1].headline
    genes = report.tables()["genes"].set_index("gene")
    assert (genes.loc[AWKWARD, "nb_within_direction"] == "none").all()
