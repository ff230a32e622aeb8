"""A statsmodels result is checked as the very model that statsmodels fitted."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.discrete.truncated_model import HurdleCountModel

import countcheck as cc

pytestmark = pytest.mark.filterwarnings("ignore")

rng = np.random.default_rng(0)
x, depth = rng.normal(size=300), rng.lognormal(0, 0.3, 300)
y = cc.ZINB(4 * np.exp(x / 3), 3, 0.25).sample(300, depth, rng)
X, ONE = sm.add_constant(x), np.ones((300, 1))
FRAME = pd.DataFrame({"y": y, "alpha_x": x, "batch": np.tile(list("abc"), 100)})
POISSON = sm.families.Poisson()

SAME = {
    "poisson": lambda: sm.Poisson(y, X, exposure=depth, offset=x / 5),
    "glm": lambda: sm.GLM(y, X, POISSON, exposure=depth, offset=x / 5),
    "dummies": lambda: smf.poisson("y ~ 0 + batch + alpha_x", FRAME),
    "nb": lambda: smf.negativebinomial("y ~ alpha_x", FRAME, offset=np.log(depth)),
    "nbp": lambda: sm.NegativeBinomialP(y, X, exposure=depth),
    "zip": lambda: sm.ZeroInflatedPoisson(y, X, exog_infl=X, exposure=depth),
    "zinb": lambda: sm.ZeroInflatedNegativeBinomialP(y, X, exposure=depth),
    "hurdle-poisson": lambda: HurdleCountModel(y, ONE),
    "hurdle-nb": lambda: HurdleCountModel(y, ONE, dist="negbin"),
}
OTHER = {
    "nb1": lambda: sm.NegativeBinomial(y, X, loglike_method="nb1"),
    "nbp1": lambda: sm.NegativeBinomialP(y, X, p=1),
    "zinb1": lambda: sm.ZeroInflatedNegativeBinomialP(y, X, p=1),
    "probit": lambda: sm.ZeroInflatedPoisson(y, X, inflation="probit"),
    "weights": lambda: sm.GLM(y, X, POISSON, freq_weights=np.full(300, 2)),
    "link": lambda: sm.GLM(y, X, sm.families.Poisson(sm.families.links.Sqrt())),
    "gaussian": lambda: sm.GLM(y, X),
    "no intercept": lambda: sm.Poisson(y, x),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_model_is_fitted(name):
    result = SAME[name]().fit(disp=0, maxiter=500)
    checked = cc.check(result, replicates=19, rng=0)
    assert checked.fit.loglik == pytest.approx(result.llf, abs=1e-3)
    assert checked.fit.n_parameters == len(result.params)
    assert "statsmodels" not in checked.summary()


@pytest.mark.parametrize("name", OTHER)
def test_another_model_is_refused(name):
    result = OTHER[name]().fit(disp=0)
    with pytest.raises(ValueError, match="cannot check"):
        cc.check(result)


def test_a_fixed_alpha_is_pointed_out():
    result = sm.GLM(y, X, sm.families.NegativeBinomial(alpha=5)).fit()
    assert "every parameter free" in cc.check(y, result, replicates=19).summary()


def test_misuse():
    model = sm.Poisson(y, X)
    with pytest.raises(TypeError, match="fit"):
        cc.check(model)
    with pytest.raises(ValueError, match="y is not the counts"):
        cc.check(y + 1, model.fit(disp=0))
    with pytest.raises(ValueError, match="exposure cannot"):
        cc.check(model.fit(disp=0), exposure=depth)
