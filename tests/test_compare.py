"""The bootstrap likelihood-ratio test, against plain fits and its own level."""

import numpy as np
import pytest

import countcheck as cc
from countcheck.bootstrap.comparison import compare
from countcheck.models.families import FAMILIES


def test_statistics_are_those_of_plain_fits():
    rng = np.random.default_rng(0)
    design = {"exposure": rng.lognormal(0, 0.5, 150), "covariates": rng.random(150)}
    y = cc.ZINB(5, 2, 0.3).sample(150, design["exposure"], rng)
    result = compare(y, list(FAMILIES), replicates=19, rng=0, **design)
    loglik = {name: cc.fit(y, name, **design).loglik for name in FAMILIES}
    for (null, rival), statistic in result.tests["statistic"].items():
        gain = max(0, 2 * (loglik[rival] - loglik[null]))
        assert statistic == pytest.approx(gain, abs=1e-3)
    assert max(loglik, key=loglik.get) in result.standing
    assert "seed 0" in result.methods() and result.plot().has_data()


def test_all_rivals_face_the_same_replicates():
    exposure = np.linspace(0.2, 3, 300)
    y = cc.Poisson(2).sample(300, exposure, rng=0)
    ratios = compare(y, exposure=exposure, replicates=99, rng=0).ratios
    for nested in ("nb", "zip"):
        assert (ratios["poisson", "zinb"] >= ratios["poisson", nested] - 1e-3).all()


@pytest.mark.parametrize(
    ("truth", "rival"), [(cc.Poisson(2), "nb"), (cc.NB(2, 2), "zinb")]
)
def test_level_on_the_boundary(truth, rival):
    def beaten(y, rng):
        families = [truth.family, rival]
        return truth.family not in compare(y, families, replicates=19, rng=rng).standing

    rate = cc.flag_rate(beaten, truth, n=30, replicates=150, rng=0, n_jobs=1)
    assert rate.low < 0.05 and rate.left_out == 0


def test_no_counts_no_winner():
    assert "cannot tell" in compare([0, 0, 0], replicates=19, rng=0).summary()


@pytest.mark.parametrize("families", ["nb", ["nb", "nb"], ["nb", "gamma"]])
def test_bad_families(families):
    with pytest.raises(ValueError, match="famil"):
        compare([0, 1, 2], families)
