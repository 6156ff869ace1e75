import numpy as np
import pytest
import sacrebleu
from scipy import stats

from benchmarks.agreement import spearman
from nmt_nas.search.compare.significance import Difference, resampled_scores
from nmt_nas.text.metrics import bleu_of, bleu_statistics


def mean_of(sums):
    return sums[..., 0] / sums[..., 1]


def simulate(random, gains, seeds=5, examples=50, seed_noise=1.0, example_noise=0.0, luck=0.0):
    """The difference of each of `gains` from a baseline. A score is a mean over examples."""
    models = 1 + len(gains)
    values = (
        np.array([0, *gains])[:, None, None]
        + random.normal(0, seed_noise, (models, seeds, 1))
        + random.normal(0, example_noise * examples**0.5, (models, 1, examples))
        + random.normal(0, luck * examples**0.5, (models, seeds, examples))
    )
    counts = np.stack([values, np.ones_like(values)], -1).reshape(-1, examples, 2)
    baseline, *others = resampled_scores(counts, mean_of).reshape(models, seeds, -1)
    return [Difference.between(scores, baseline) for scores in others]


@pytest.mark.parametrize(
    "noise", [{"examples": 2}, {"seed_noise": 0.5, "example_noise": 0.5, "luck": 0.5}]
)
def test_ten_finalists_without_a_gain_are_seldom_called_better(noise):
    random = np.random.default_rng(0)
    trials = [simulate(random, [0] * 10, **noise) for _ in range(400)]
    assert np.mean([any(d.verdict(10) == "better" for d in trial) for trial in trials]) <= 0.05
    assert 0.93 < np.mean([abs(d.mean) < d.margin() for trial in trials for d in trial]) < 0.995


def test_a_gain_of_three_deviations_is_found_on_five_seeds_even_among_ten():
    random = np.random.default_rng(0)
    found = [simulate(random, [3 * 2**0.5], examples=2)[0].verdict(10) for _ in range(300)]
    assert found.count("better") >= 0.8 * len(found)


def test_without_noise_from_examples_it_is_the_paired_t_interval():
    ours, theirs = np.array([[37.0, 38.1, 37.6, 38.4], [36.8, 37.1, 37.5, 37.2]])
    found = Difference.between(*(np.tile(scores[:, None], 9) for scores in (ours, theirs)))
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    assert (found.mean - found.margin(), found.mean + found.margin()) == pytest.approx(expected)


def test_seeds_that_agree_by_chance_keep_the_noise_of_their_examples():
    values = np.random.default_rng(0).normal(0, 10, (2, 400))
    values += 0.3 - values.mean(axis=1, keepdims=True)
    ours = resampled_scores(np.stack([values, np.ones_like(values)], -1), mean_of)
    found = Difference.between(ours, np.zeros_like(ours))
    assert found.margin() == pytest.approx(1.96 * stats.sem(values.mean(axis=0)), rel=0.05)
    assert found.verdict(1) == "not distinguishable"


def test_seeds_needed_is_the_first_count_that_settles():
    found = Difference(-0.3, 3, 0.4, 0.05)
    needed = found.seeds_needed(4)
    verdicts = [Difference(-0.3, n, 0.4, 0.05).verdict(4) for n in (3, needed - 1, needed)]
    assert verdicts == ["not distinguishable", "not distinguishable", "worse"]
    assert Difference(-0.3, needed, 0.4, 0.05).verdict(4, lower_is_better=True) == "better"
    assert Difference(0.3, 3, 0.4, 0.2).seeds_needed(1) is None, "the test set is too small"
    assert Difference(9.0, 1, 0.1, 0.0).verdict(1) == "not distinguishable"


def test_bleu_from_summed_statistics_equals_sacrebleu():
    ours = ["a b c d e f", "the cat sat on a mat", "x"]
    theirs = ["a b c d x f g", "the cat sat on the mat", "x y z"]
    expected = sacrebleu.corpus_bleu(ours, [theirs], tokenize="none", smooth_method="none").score
    scores = resampled_scores(bleu_statistics(ours, theirs)[None], bleu_of)
    assert scores[0, 0] == pytest.approx(expected)
    assert scores[0, 1:].std() > 1


def test_spearmans_interval_covers_the_true_correlation():
    random, true = np.random.default_rng(0), 6 / np.pi * np.arcsin(0.7 / 2)
    samples = random.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], (300, 16))
    intervals = [spearman(*sample.T) for sample in samples]
    assert 0.92 < np.mean([found["low"] < true < found["high"] for found in intervals]) < 0.99
