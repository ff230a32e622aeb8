"""The six families against mpmath, and against their own sums and draws."""

import itertools

import mpmath
import numpy as np
import pandas as pd
import pytest

import countcheck as cc

MODELS = [
    cc.Poisson(3),
    cc.NB(3, 0.4),
    cc.NB(3, np.inf),
    cc.ZIP(3, 0.3),
    cc.ZINB(3, 2, 0.3),
    cc.HurdlePoisson(3, 0.01),
    cc.HurdlePoisson(1e-12, 0.4),
    cc.HurdleNB(3, 2, 0.6),
    cc.HurdleNB(1e-9, 1e-9, 0.2),
]


def exact_logpmf(y, mean, size):
    y, mean, gamma = mpmath.mpf(y), mpmath.mpf(mean), mpmath.loggamma
    if size == np.inf:
        return y * mpmath.log(mean) - mean - gamma(y + 1)
    size = mpmath.mpf(size)
    ways = gamma(y + size) - gamma(size) - gamma(y + 1)
    return ways - size * mpmath.log1p(mean / size) - y * mpmath.log1p(size / mean)


@pytest.mark.parametrize("size", [1e-12, 0.01, 2, 29.5, 1e4, 1e15, 1e40, np.inf])
def test_logpmf_at_extremes(size):
    counts, means = [0, 1, 3, 40, 10**6, 10**9], [1e-12, 0.1, 2, 1e6, 1e9]
    with mpmath.workdps(120):
        for y, mean in itertools.product(counts, means):
            plain = exact_logpmf(y, mean, size)
            assert cc.NB(mean, size).logpmf(y) == pytest.approx(
                float(plain), rel=1e-11, abs=0
            )
            if y:
                cut = plain - mpmath.log(-mpmath.expm1(exact_logpmf(0, mean, size)))
                hurdle = cc.HurdleNB(mean, size, 0.5).logpmf(y)
                assert hurdle == pytest.approx(float(cut) + np.log(0.5), rel=1e-11)


@pytest.mark.parametrize("exposure", [None, 0.01, 4.0])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_methods_and_draws_agree_with_the_pmf(model, exposure):
    y = np.arange(3000)
    pmf = model.pmf(y, exposure)
    assert pmf.sum() == pytest.approx(1, abs=1e-12)
    assert model.zero_probability(exposure) == pytest.approx(pmf[0], rel=1e-12)
    assert model.cdf(y[:60], exposure) == pytest.approx(pmf.cumsum()[:60], rel=1e-11)
    assert model.sf(20, exposure) == pytest.approx(
        pmf[21:].sum(), rel=1e-10, abs=1e-290
    )
    mean, variance = pmf @ y, pmf @ (y - pmf @ y) ** 2
    assert model.mean(exposure) == pytest.approx(mean)
    assert model.variance(exposure) == pytest.approx(variance)
    drawn = model.sample(50_000, exposure, rng=0)
    shares = np.bincount(drawn, minlength=3000).cumsum() / 50_000
    assert np.abs(shares - pmf.cumsum()).max() < 2.2 / 50_000**0.5  # Kolmogorov, 1e-4


def test_zero_probability_at_both_ends():
    assert cc.ZIP(1e-15, 0.5).log_zero_probability() == pytest.approx(-5e-16, 1e-12, 0)
    assert cc.ZIP(5000, 0).log_zero_probability() == -5000
    assert cc.Poisson(0).pmf([0, 1]).tolist() == [1, 0]
    assert cc.ZINB(2, 1, 1).sample(5, rng=0).tolist() == [0] * 5


def test_series_are_aligned():
    y, exposure = pd.Series([0, 5], list("ab")), pd.Series([9.0, 1.0], list("ba"))
    assert cc.Poisson(1).logpmf(y, exposure)[0] == -1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cc.Poisson(-1), "mu must be"),
        (lambda: cc.Poisson(np.inf), "mu must be"),
        (lambda: cc.Poisson("2"), "mu must hold numbers"),
        (lambda: cc.NB(1, 0), "size must be"),
        (lambda: cc.NB(1, np.nan), "size must be"),
        (lambda: cc.ZIP(1, 1.1), "pi must be"),
        (lambda: cc.HurdleNB(1, 1, -0.1), "p0 must be"),
        (lambda: cc.Poisson(1).logpmf([0.5]), "y holds non-integer"),
        (lambda: cc.Poisson(1).logpmf([1, 2], [1, 2, 3]), "exposure has 3 values"),
        (lambda: cc.Poisson(1).zero_probability([1, 0]), "exposure must be positive"),
        (lambda: cc.Poisson(1).sample(0), "n must be"),
        (lambda: cc.Poisson([1, 2]).sample(3), "mu has 2 values"),
        (lambda: cc.ZIP.matching(zero_probability=0.1, pi=0.2), "No value of mu"),
        (lambda: cc.ZIP.matching(mean=2), "all but one"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
