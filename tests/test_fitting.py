"""Fits against R, closed forms, statsmodels and SciPy, and on awkward input."""

import json

import numpy as np
import pandas as pd
import pytest

import countcheck as cc
from benchmarks.study_fits import study
from countcheck.models.families import FAMILIES


def test_every_reference_fit(data_dir):
    folder = data_dir / "regression"
    datasets = json.loads((folder / "reference.json").read_text())["datasets"]
    for name, dataset in datasets.items():
        table = pd.read_csv(folder / dataset["file"])
        for label, known in dataset["fits"].items():
            options = {k: table[known[k]] for k in ("covariates", "zero_covariates") if known[k]}
            exposure = table["exposure"] if known["offset"] else None
            fit = cc.fit(table["y"], known["model"], exposure=exposure, **options)
            case = f"{name} {label}"
            assert fit.converged, case
            assert fit.loglik == pytest.approx(known["loglik"], abs=1e-4), case
            assert fit.expected_zeros == pytest.approx(known["expected_zeros"], rel=1e-4, abs=1e-3), case
            if known["boundary"]:
                assert fit.at_boundary, case
                continue
            beta = list(known["beta"].values())
            assert fit.coef.to_numpy() == pytest.approx(beta, abs=1e-4), case
            assert fit.size == pytest.approx(known.get("theta", np.inf), rel=1e-4), case


def test_random_samples_always_fit():
    tally, bad = study(1000, 6)
    assert not bad
    assert tally["zinb", "fits"] == 1000 and tally["zinb", "compared with SciPy"] == 6
