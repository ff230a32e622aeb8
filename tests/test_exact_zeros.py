"""The law of the number of zeros, against slow sums in high precision."""

import json
import math

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import countcheck as cc
from countcheck.exact.power import cells_needed


def law_of(p):
    return cc.zero_count(cc.Poisson(1), exposure=-np.log(p))


def log_pmf_by_convolution(log_zero):
    """One cell at a time, in logarithms and extended precision."""
    log_pmf = np.zeros(1, np.longdouble)
    for zero in log_zero.astype(np.longdouble):
        stay = np.r_[log_pmf + np.log(-np.expm1(zero)), -np.inf]
        log_pmf = np.logaddexp(stay, np.r_[-np.inf, log_pmf + zero])
    return log_pmf


def assert_same_tail(found, wanted):
    """Relative error 1e-9 in a probability, or in its logarithm below 1e-300."""
    wanted = np.asarray(wanted, float)
    allowed = np.where(wanted > -691, 1e-9, 1e-12 * abs(wanted))
    assert (abs(found - wanted) <= allowed).all(), abs(found - wanted).max()


@pytest.mark.parametrize("seed", range(24))
def test_every_tail_matches_a_convolution(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([1, 2, 7, 65, 400]))
    spread = rng.choice([0, 0.01, 1, 6])
    means = rng.lognormal(rng.choice([-25, -3, 0, 3, 7]), spread, n)
    law, k = cc.zero_count(cc.Poisson(1), exposure=means), np.arange(n + 1)
    log_pmf = log_pmf_by_convolution(-means)
    upper = np.logaddexp.accumulate(log_pmf[::-1])[::-1]
    assert_same_tail(law.log_at_least(k), upper)
    assert_same_tail(law.log_at_most(k), np.logaddexp.accumulate(log_pmf))
    for one in rng.choice(k, 5):
        assert_same_tail(law.log_at_least(one), upper[one])


@pytest.mark.parametrize("z", [-35, -3, 0.5, 8, 33, 200])
def test_a_million_equal_cells(z):
    n, law = 10**6, cc.zero_count(cc.Poisson(2), 10**6)
    k, step = int(law.mean + z * law.sd), 1 if z > 0 else -1
    with mpmath.workdps(30):
        p = mpmath.exp(-2)
        first = mpmath.log(mpmath.binomial(n, k) * p**k * (1 - p) ** (n - k))
    j = k + step * np.arange(5000)
    ratios = (n - j) / (j + 1) if z > 0 else j / (n - j + 1)
    rest = np.cumprod(ratios * float(p / (1 - p)) ** step).sum()
    found = law.log_at_least(k) if z > 0 else law.log_at_most(k)
    assert_same_tail(found, float(first) + math.log1p(rest))


def test_a_million_unequal_cells():
    half, k = 500_000, 158_000
    first = stats.binom.pmf(np.arange(k), half, 0.1)
    wanted = first @ stats.binom.sf(k - 1 - np.arange(k), half, 0.2)
    assert wanted < 1e-100
    assert law_of(np.repeat([0.1, 0.2], half)).at_least(k) == pytest.approx(
        wanted, rel=1e-9, abs=0
    )


def test_hard_cases(data_dir):
    cases = json.loads((data_dir / "hard_cases.json").read_text())
    right = {case["id"]: case["right_answer"] for case in cases}
    law = law_of(np.repeat([0.1, 0.2], 50))
    assert law.quantile(0.95) == right["poisbinom_quantile"]["ppf"]
    wanted = right["poisbinom_upper_tail"]["P_K_ge_k"]
    assert law.at_least(60) == pytest.approx(wanted, rel=1e-9, abs=0)

    y, right = [0, 28, 30, 32, 35, 25, 31, 29, 33, 27], right["ratio_inf_p_zero"]
    plug_in = cc.zero_count(cc.Poisson(27), 10)
    exact = cc.exact_zero_test(y, alternative="greater").pvalue
    names = "expected_zeros", "plug_in_tail", "exact_tail_given_total"
    found = plug_in.mean, plug_in.at_least(1), exact
    np.testing.assert_allclose(found, [right[name] for name in names], rtol=1e-9)


@pytest.mark.parametrize("level", [1e-200, 1e-12, 0.05, 0.5, 0.999])
def test_quantiles_and_thresholds_are_the_first_to_qualify(level):
    law = law_of(np.random.default_rng(0).uniform(0.2, 0.7, 900))
    k = law.quantile(level)
    assert law.at_most(k - 1) < level <= law.at_most(k)
    cut = law.threshold(level)
    assert cut.level == law.at_least(cut) <= level < law.at_least(cut - 1)
    cut = law.threshold(level, fewer=True)
    assert cut.level == law.at_most(cut) <= level < law.at_most(cut + 1)


def test_cells_that_are_certain():
    always, never = cc.Poisson(0), cc.HurdlePoisson(2, 0)
    assert cc.zero_count(always, 5).at_least([0, 5, 6]).tolist() == [1, 1, 0]
    assert cc.zero_count(never, 5).at_least([-1, 0, 1]).tolist() == [1, 1, 0]
    assert cc.zero_count(always, 5).quantile([0, 0.5, 1]).tolist() == [5, 5, 5]
    assert cc.zero_count(never, 5).threshold() == 1
    mixed = cc.zero_count(cc.Poisson(np.array([0, 0, math.log(2)])))
    np.testing.assert_allclose(mixed.pmf([1, 2, 3]), [0, 0.5, 0.5])


def test_power_uses_the_same_exposures():
    exposure = np.linspace(0.2, 3, 40)
    null, truth = cc.zero_count(cc.Poisson(2), exposure=exposure), cc.NB(2, 2)
    wanted = stats.poisson_binom(truth.zero_probability(exposure))
    assert null.power(truth) == pytest.approx(wanted.sf(null.threshold() - 1))


@pytest.mark.parametrize("seed", range(20))
def test_cells_needed_is_the_first_in_a_scan(seed):
    rng = np.random.default_rng(seed)
    odds = rng.uniform(-4, 4)
    p0, p1 = special.expit([odds, odds + rng.choice([-1, 1]) * rng.uniform(0.5, 2)])
    power, alpha = rng.uniform(0.3, 0.95), rng.choice([0.01, 0.05])
    models = cc.HurdlePoisson(1, p0), cc.HurdlePoisson(1, p1)
    needed = cells_needed(*models, power=power, alpha=alpha)
    n = np.arange(1, needed + 1)
    p0, p1 = (p0, p1) if p1 > p0 else (1 - p0, 1 - p1)
    powers = stats.binom.sf(stats.binom.isf(alpha, n, p0), n, p1)
    assert (powers[:-1] < power).all() and powers[-1] >= power


def test_cells_needed_against_a_null_without_zeros():
    needed = cells_needed(cc.HurdlePoisson(2, 0), cc.HurdlePoisson(2, 0.1))
    assert needed == math.ceil(math.log(0.2) / math.log(0.9))


LAW = cc.zero_count(cc.Poisson(2), 10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cc.zero_count("poisson", 10), "model must be"),
        (lambda: cc.zero_count(cc.Poisson(2)), "give n"),
        (lambda: cc.zero_count(cc.Poisson(2), 0), "n must be"),
        (lambda: cc.zero_count(cc.Poisson(2), 2.5), "n must be"),
        (lambda: cc.zero_count(cc.Poisson(2), 10**12), "limit"),
        (lambda: cc.zero_count(cc.Poisson(2), 3, [1, 2]), "exposure has 2"),
        (lambda: cc.zero_count(cc.Poisson(2), exposure=[1, 0]), "exposure must"),
        (lambda: cc.zero_count(cc.Poisson(np.ones(3)), 4), "n is 4"),
        (lambda: LAW.at_least(2.5), "k must"),
        (lambda: LAW.at_least(np.nan), "k must"),
        (lambda: LAW.z_score(11), "k must"),
        (lambda: LAW.quantile(1.5), "q must"),
        (lambda: LAW.threshold(0), "alpha must"),
        (lambda: LAW.threshold(np.nan), "alpha must"),
        (lambda: LAW.power("nb"), "truth must"),
        (lambda: cells_needed(cc.Poisson(2), cc.Poisson(2)), "too similar"),
        (lambda: cells_needed(cc.Poisson(2), cc.NB(2, 1e9)), "too similar"),
        (lambda: cells_needed(cc.Poisson(2), cc.NB(2, 2), power=1), "power must"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
