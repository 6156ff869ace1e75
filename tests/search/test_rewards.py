import math
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.errors import InputError
from nmt_nas.scores import BLEU, PERPLEXITY, Metric
from nmt_nas.search.config import RunConfig
from nmt_nas.search.rewards import Rewards
from nmt_nas.search.study import Study
from nmt_nas.search.task import Outcome, Task
from nmt_nas.spaces.catalog import SpaceConfig
from tests.workers import Search

METRICS = [Metric("m", lower, signed) for lower in (False, True) for signed in (None, True)]
SCORES = st.integers(-(10**7), 10**7).map(lambda number: number / 1000)


def test_the_papers_two_rewards():
    assert Rewards(PERPLEXITY, Search(reward_scale=48)).of(96) == 0.25
    assert Rewards(BLEU, Search(reward_scale=15)).of(30) == 4
    assert Rewards(BLEU, Search()).of(0) == 0


@given(st.sampled_from(METRICS), SCORES, SCORES)
def test_a_better_score_earns_more_and_any_earns_more_than_none(metric, first, second):
    rewards = Rewards(metric, Search())
    is_better = first < second if metric.lower_is_better else first > second
    assert (rewards.of(first) > rewards.of(second)) == is_better
    assert 0 < rewards.of(first) < math.inf
    assert rewards.score(rewards.of(first)) == pytest.approx(first, abs=1e-6)


class Scored(Task):
    name = "scored"

    def __init__(self, metric, offset):
        self.metrics = (metric,)
        self.offset = offset

    def train(self, job):
        score = self.offset + zlib.crc32(str(job.candidate).encode()) % 100 / 100
        return Outcome("complete", metrics={Metric.of(self.metrics[0]).name: score})


def search(folder, metric, offset):
    settings = Search("evolution", reward_metric=Metric.of(metric).name)
    study = Study(Scored(metric, offset), SpaceConfig(), settings, RunConfig(max_children=20), 1)
    return [run.score for run in study.run(folder)]


@pytest.mark.parametrize(
    ("metric", "offset", "lowest_first"),
    [
        ("log_likelihood", -50, False),
        ("margin", -0.5, False),
        ("loss", -0.5, True),
        (Metric("error_rate", lower_is_better=True), 0, True),
        (Metric("log_likelihood", can_be_negative=True), -50, False),
    ],
)
def test_a_study_ranks_by_its_metrics_direction(in_process, tmp_path, metric, offset, lowest_first):
    scores = search(tmp_path, metric, offset)
    assert len(set(scores)) > 10
    assert scores == sorted(scores, reverse=not lowest_first)


def test_a_study_does_not_resume_in_the_other_direction(in_process, tmp_path):
    search(tmp_path, "error_rate", 0)
    with pytest.raises(InputError, match="another declaration of its metric"):
        search(tmp_path, Metric("error_rate", lower_is_better=True), 0)
