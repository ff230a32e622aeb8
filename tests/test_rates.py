"""Rates, their errors, and the verdict on null p-values."""

import numpy as np
import pytest
from scipy import stats

from countcheck.montecarlo.pvalues import monte_carlo_pvalue
from countcheck.montecarlo.rates import (
    mean_estimate,
    mean_rate,
    pooled_rate,
    proportion,
    ratio_rate,
)
from countcheck.montecarlo.uniformity import uniformity


def test_no_events_still_leaves_doubt():
    for rate in (
        proportion([0] * 50),
        mean_rate([0] * 50),
        ratio_rate([0] * 50, [9] * 50),
    ):
        assert (rate.estimate, rate.low) == (0, 0)
        assert rate.high == pytest.approx(1 - 0.025 ** (1 / 50))


def test_no_replicates_means_nothing_is_known():
    for rate in (proportion([], left_out=3), ratio_rate([0], [0]), pooled_rate([])):
        assert np.isnan(rate.estimate)
        assert (rate.low, rate.high) == rate.bounds == (0, 1)


def test_mean_estimate_is_the_t_interval():
    values = np.random.default_rng(0).normal(size=12)
    found = mean_estimate(values)
    reference = stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(reference))


def test_ratio_error_matches_resampling_whole_replicates():
    rng = np.random.default_rng(1)
    reported = rng.poisson(rng.gamma(2, 10, 400))
    covered = rng.binomial(reported, rng.beta(4, 2, 400))
    picks = rng.integers(400, size=(4000, 400))
    resampled = covered[picks].sum(axis=1) / reported[picks].sum(axis=1)
    tolerance = 4 / np.sqrt(2 * 4000)
    assert ratio_rate(covered, reported).mcse == pytest.approx(
        resampled.std(), rel=tolerance
    )


def test_interval_of_shares_covers():
    rng = np.random.default_rng(2)
    rates = [mean_rate(rng.beta(3, 9, 60)) for _ in range(2000)]
    covered = proportion([rate.low <= 0.25 <= rate.high for rate in rates])
    assert abs(covered.estimate - 0.95) < 4 * covered.mcse


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: proportion([0.3]), "true or false"),
        (lambda: proportion([[1, 0]]), "one value for each replicate"),
        (lambda: mean_rate([np.nan]), "missing"),
        (lambda: ratio_rate([3], [2]), "between 0 and 1"),
        (lambda: uniformity([1.2]), "between 0 and 1"),
        (lambda: monte_carlo_pvalue(1, [np.nan]), "NaN"),
        (lambda: monte_carlo_pvalue(1, [1], alternative="more"), "alternative"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("steps", [20, 100, 10**9])
def test_valid_discrete_pvalues_are_rarely_called_inflated(steps):
    rng = np.random.default_rng(steps)
    samples = rng.integers(1, steps + 1, size=(400, 300)) / steps
    alarms = proportion([uniformity(p).verdict == "inflated" for p in samples])
    assert alarms.low < 0.05


def test_verdict_without_pvalues():
    assert uniformity([]).verdict == "too few replicates to say"
