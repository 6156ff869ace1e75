"""Races, on a task whose scores are a known function of the candidate, the budget and the seed."""

import dataclasses
import logging
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.stock.kept_studies import keeping
from nmt_nas.errors import InputError, RunError
from nmt_nas.limits import Footprint
from nmt_nas.scores import BITS_PER_CHARACTER, SACREBLEU, Sample
from nmt_nas.search.compare.rows import Row
from nmt_nas.search.config import RunConfig
from nmt_nas.search.race.schedule import Schedule
from nmt_nas.search.standings import Standings
from nmt_nas.search.store import Store
from nmt_nas.search.study import Study
from nmt_nas.search.task import Outcome, Task
from nmt_nas.search.verdict import find
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.spaces.model_space import ModelSpace
from tests.workers import Search

GAINS = {("heads", 8): 1.0, ("rate_scale", 1.4): 0.7, ("dropout_scale", 1.5): 0.5}


@dataclasses.dataclass
class Landscape(Task):
    """Three changes help, and every other costs a little. Dropout shows only in a full run."""

    name = "landscape"
    metrics = (BITS_PER_CHARACTER, SACREBLEU)
    steps = 900
    changes_stock = True
    gains: dict = dataclasses.field(default_factory=GAINS.copy)
    lucky: tuple = ()  # This change gains a lot on the study's seed, and loses on any other.
    last_round: str = "complete"
    jobs: list = dataclasses.field(default_factory=list)

    def train(self, job):
        self.jobs.append(job)
        if job.share == 1 and job.candidate and self.last_round != "complete":
            return Outcome(self.last_round, cause="no memory")
        changes = [
            item for item in job.candidate.items() if job.share == 1 or "drop" not in item[0]
        ]
        score = 30 + sum(self.gains.get(item, -0.1) for item in changes)
        if self.lucky in changes:
            score += 3 if job.seed == 1 else -3
        metrics = {"bits_per_character": 20 / score, "sacrebleu": score + job.seed % 7 / 10}
        samples = [Sample("<b>ein</b>", "one", f"{len(changes)} changes")]
        steps = round(job.share * self.steps)
        return Outcome("complete", steps, 11, metrics, samples=samples)

    def footprint(self, candidate):
        width = candidate.get("width_scale", 1)
        return Footprint(round(1000 * width**2), 10 * candidate.get("decoder_scale", 1) * width)

    def worker_seconds(self, share):
        return 60 * share


def race(
    folder,
    task=None,
    strategy="evolution",
    space=None,
    race_seeds=3,
    bonus=0.0,
    bonus_rounds=0,
    **budget,
):
    search = Search(
        strategy,
        "bits_per_character",
        reward_scale=1.0,
        race_rounds=3,
        race_seeds=race_seeds,
        race_size_bonus=bonus,
        race_size_bonus_rounds=bonus_rounds,
        final_metric="sacrebleu",
        population_size=8,
        tournament_size=8,
        tpe_random_children=8,
        controller_batch_size=4,
    )
    budget = RunConfig(**{"max_children": 45, "workers": 2, **budget})
    space = SpaceConfig(space="model", **space or {})
    Study(task or Landscape(), space, search, budget, 1).run(folder)
    with Store(folder) as store:
        return Standings(store)


def story(standings):
    return [[(one.run.architecture, one.scores) for one in ranked] for ranked in standings.by_stage]


def test_the_best_third_is_promoted_up_to_the_final_budget(tmp_path, in_process):
    task = Landscape()
    first, second, last, finalists = race(tmp_path, task).by_stage
    # With the baseline and, in the first round and the last, the leader's three variants.
    assert [len(first), len(second), len(last), len(finalists)] == [49, 16, 9, 4]
    assert [ranked[0].steps for ranked in (first, second, last)] == [100, 300, 900]
    assert len(task.jobs) == 49 + 16 + 9 + 4 * 2
    assert {job.seed for job in task.jobs}.isdisjoint(range(2, 1002)), "those are compare's"

    proposed = [one for one in first if one.run.id <= 46]
    assert {one.run.id for one in proposed[:10]} <= {one.run.id for one in second}
    assert finalists[0].run.candidate["dropout_scale"] == 1.5, "only the last round could find it"


def test_the_time_left_counts_the_rounds_that_are_to_come(tmp_path, in_process, caplog):
    with caplog.at_level(logging.INFO, "nmt_nas"):
        race(tmp_path, max_children=9)
    ends = re.findall(r"\[(\d+)/\1, (\d+) min left\]", caplog.text)
    minutes_left = {int(runs): int(minutes) for runs, minutes in ends}
    # In pairs, round 2's four runs take 40 s. Round 3's seven take 4 minutes, as do the last eight.
    # The 12 are the first round's children with three variants, which run after round 2.
    assert minutes_left == {9: 9, 4: 8, 12: 8, 7: 4, 8: 0}
    assert "Stopped at" not in caplog.text


@pytest.mark.parametrize("strategy", ["evolution", "tpe"])
def test_a_race_is_the_same_in_any_order_and_after_any_kill(tmp_path, in_process, strategy):
    in_process.size = 1
    unbroken = story(race(tmp_path / "unbroken", strategy=strategy, max_children=18))
    in_process.size = 3
    for _ in range(20):
        in_process.results_left = 4
        try:
            resumed = race(tmp_path / "killed", strategy=strategy, max_children=18)
            break
        except KeyboardInterrupt:
            continue
    assert story(resumed) == unbroken

    task = Landscape()
    assert story(race(tmp_path / "killed", task, strategy, max_children=18)) == unbroken
    assert not task.jobs


def test_a_benchmarks_copy_of_a_race_goes_on_elsewhere_and_quotes_no_corpus(tmp_path, in_process):
    unbroken = Landscape()
    expected = story(race(tmp_path / "unbroken", unbroken, max_children=9))
    first, second, results = (tmp_path / name for name in ("first", "second", "results"))
    in_process.results_left = 12
    with pytest.raises(KeyboardInterrupt), keeping(first, results):
        race(first / "study", max_children=9)
    assert b"<b>ein</b>" in (first / "study/study.db").read_bytes()
    assert b"<b>ein</b>" not in (results / "study/study.db").read_bytes()

    in_process.results_left = math.inf
    resumed = Landscape()
    with keeping(second, results):
        assert story(race(second / "study", resumed, max_children=9)) == expected
    assert len(resumed.jobs) == len(unbroken.jobs) - 12


@pytest.mark.parametrize("strategy", ["ppo", "grid", "random"])
def test_the_other_strategies_race_too(tmp_path, in_process, strategy):
    standings = race(tmp_path, strategy=strategy, max_children=9)
    assert len(standings.by_stage) == 4
    if strategy != "grid":
        assert np.mean([len(one.run.candidate) for one in standings.by_stage[0]]) < 7


def test_a_child_that_was_lucky_on_one_seed_does_not_win(tmp_path, in_process):
    task = Landscape(gains={}, lucky=("heads", 2))
    standings = race(tmp_path, task, space={"vary": ("heads=2,4",)})
    assert standings.by_stage[2][0].run.candidate["heads"] == 2
    sentences, choice = find(standings, [])
    assert choice.run.is_baseline
    assert sentences[0].startswith("No child beat the baseline") and "3 seeds" in sentences[0]


def test_no_child_over_a_limit_is_trained(tmp_path, in_process):
    task = Landscape(gains={("width_scale", 1.5): 5, ("decoder_scale", 1.5): 5})
    standings = race(tmp_path, task, "random", {"max_latency_ms": 10.0, "max_parameters": 1000})
    trained = [task.footprint(job.candidate) for job in task.jobs]
    assert max(one.latency_ms for one in trained) == 10
    assert max(one.parameters for one in trained) == 1000
    with Store(tmp_path) as store:
        causes = " ".join(run.cause for run in store.runs())
    assert "--max_latency_ms" in causes and "--max_parameters" in causes
    assert len(standings.by_stage[0]) == 49, "those that were refused do not count"


def test_a_quick_child_reaches_the_front_though_it_scores_less(tmp_path, in_process):
    slower = {("decoder_scale", 0.33): -2, ("width_scale", 0.5): -2, ("decoder_scale", 0.67): -2}
    standings = race(tmp_path, Landscape(gains=slower), "random")
    last = [one for one in standings.ranking if one.round_index == 2]
    unbeaten = {
        (one.latency_ms, one.score)
        for one in last
        if not any(other.latency_ms <= one.latency_ms and other.score > one.score for other in last)
    }
    assert [(one.latency_ms, one.score) for one in standings.front] == sorted(unbeaten)
    assert standings.front[0].latency_ms <= 5
    rows = (tmp_path / "front.csv").read_text().splitlines()[1:]
    assert [int(row.split(",")[0]) for row in rows] == [one.run.id for one in standings.front]


class Misleading(Landscape):
    """Narrow children lead every short round by a little, and trail the last."""

    def train(self, job):
        narrowing = 1 - job.candidate.get("width_scale", 1)
        score = 30 + (-10 if job.share == 1 else 1) * narrowing
        metrics = {"bits_per_character": 20 / score, "sacrebleu": score}
        return Outcome("complete", round(job.share * self.steps), 11, metrics)

    def footprint(self, candidate):
        return super().footprint(candidate)._replace(latency_ms=10)


@pytest.mark.parametrize(("bonus", "width"), [(0.0, 0.5), (0.4, 1.5)])
def test_a_bonus_for_size_decides_who_leaves_both_short_rounds(tmp_path, in_process, bonus, width):
    first, second, last, _ = race(tmp_path, Misleading(), "random", bonus=bonus).by_stage

    def widths(ranked):
        return [one.run.candidate.get("width_scale", 1) for one in ranked]

    expected = [(one.footprint.parameters / 1000) ** bonus / one.score**2 for one in first]
    assert [one.run.reward for one in first] == pytest.approx(expected)
    assert widths(last).count(width) >= widths(second).count(width) > 0
    assert 2 - width not in widths(second)


@pytest.mark.parametrize(("bonus_rounds", "pick"), [(0, max), (1, min), (2, max)])
def test_a_bonus_for_size_can_end_after_the_first_round(tmp_path, in_process, bonus_rounds, pick):
    standings = race(tmp_path, Misleading(), "random", bonus=0.4, bonus_rounds=bonus_rounds)
    first, second, last, _ = (
        {one.run.candidate.get("width_scale", 1) for one in ranked if not one.run.is_baseline}
        for ranked in standings.by_stage
    )
    assert min(first) < min(second) < max(second)
    assert last & {min(second), max(second)} == {pick(second)}


@pytest.mark.parametrize(("bonus", "title"), [(0.0, "best"), (0.4, "best by reward")])
def test_the_log_says_when_its_leader_lacks_the_best_score(
    tmp_path, in_process, caplog, bonus, title
):
    with caplog.at_level(logging.INFO, "nmt_nas"):
        race(tmp_path, Misleading(), "random", bonus=bonus)
    assert re.findall(r"\| (best\D*) \d", caplog.text)[-1] == title


def test_a_bonus_for_size_needs_sizes(tmp_path, in_process, monkeypatch):
    monkeypatch.setattr(Landscape, "footprint", Task.footprint)
    with pytest.raises(InputError, match="--race_size_bonus needs a block model"):
        race(tmp_path, bonus=0.4)


class Rounding(Landscape):
    """As in a short run, there is no dropout to scale, and two scales give one decoder layer."""

    def final_model(self, candidate):
        depth = max(0.67, candidate.get("decoder_scale", 1))
        return Candidate({**candidate, "dropout_scale": 1, "decoder_scale": depth})


def test_no_model_takes_two_places_in_a_round(tmp_path, in_process):
    task = Rounding(gains={("decoder_scale", 0.33): 2, ("decoder_scale", 0.67): 2})
    fixed = [flag for flag in ModelSpace(2).flags if not flag.startswith(("d", "heads"))]
    space = {"space_version": 2, "keep_fixed": ",".join([*fixed, "decoder_layer"])}
    first, *later = race(tmp_path, task, "grid", space).by_stage

    def count_models(ranked):
        return len({task.final_model(one.run.candidate) for one in ranked})

    assert count_models(first) < len(first)
    assert [count_models(ranked) for ranked in later] == list(map(len, later))


@pytest.mark.parametrize("race_seeds", [1, 3])
def test_the_last_rounds_best_gets_a_variant_that_decodes_in_half_the_time(
    tmp_path, in_process, race_seeds
):
    gains = {("width_scale", 1.5): 5, ("decoder_scale", 0.33): -2, ("dropout_scale", 1.5): 1}
    task = Landscape(gains=gains)
    standings = race(tmp_path, task, space={"space_version": 2}, race_seeds=race_seeds)
    *_, last, finalists = standings.by_stage
    best = last[0].run.candidate
    assert best["width_scale"] == 1.5
    assert best["dropout_scale"] == 1.5, "only the last round could find it"
    # The landscape's latency knows only width and depth, so the best keeps all else.
    quick = Candidate({**best, "width_scale": 0.75, "decoder_scale": 0.33})
    (found,) = (one for one in finalists if one.run.candidate == quick)
    assert found.latency_ms <= standings.baseline.latency_ms / 2
    assert len(found.scores) == race_seeds


def test_a_failed_heat_runs_again_and_a_diverged_one_is_out(tmp_path, in_process):
    with pytest.raises(RunError, match="no memory"):
        race(tmp_path, Landscape(last_round="failed"), max_children=9)
    standings = race(tmp_path, Landscape(last_round="diverged"), max_children=9)
    sentences, choice = find(standings, [])
    assert choice.run.is_baseline and "Every child diverged" in sentences[0]


def test_fresh_seeds_overrule_the_study(tmp_path, in_process):
    standings = race(tmp_path)
    child = standings.children[0]
    assert "luck" in find(standings, []).sentences[1]
    baseline = Row("sacrebleu", "stock", "baseline", [30.0] * 5)
    for verdict, wins in (("worse", False), ("not distinguishable", True), ("better", True)):
        figures = {"difference": -1.0, "low": -1.5, "high": -0.5, "budget": "4 minutes"}
        row = Row("sacrebleu", child.run.architecture, "finalist", [29.0] * 5, **figures)
        sentences, choice = find(standings, [baseline, dataclasses.replace(row, verdict=verdict)])
        assert (choice == child) == wins
        assert f"5 fresh seeds of 4 minutes, it is {verdict}" in sentences[1]
        assert "-1.50 to -0.50" in sentences[1]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_race_fills_its_minutes_by_the_formula(tmp_path, in_process, version):
    task = Landscape()
    space = {"space_version": version}
    race(tmp_path / "planned", task, space=space, max_minutes=20.0, max_children=1000)
    minutes = sum(task.worker_seconds(job.share) for job in task.jobs) / 60 / 2
    assert 18 < minutes <= 20
    with pytest.raises(InputError, match=r"the smallest such race takes 1\d minutes"):
        race(tmp_path / "short", max_minutes=5.0)


@given(st.integers(1, 300), st.integers(1, 9), st.integers(2, 5), st.floats(1.5, 5))
def test_rounds_never_grow_and_more_children_never_take_less(children, workers, rounds, ratio):
    search = Search(race_rounds=rounds, race_ratio=ratio)
    schedule = Schedule(search, children, workers)
    entrants = list(map(schedule.entrants, range(rounds)))
    assert entrants == sorted(entrants, reverse=True)
    assert entrants[0] == children and entrants[-1] >= min(children, search.race_finalists)
    shares = search.round_shares()
    assert shares[-1] == 1 and math.isclose(shares[1] / shares[0], ratio)
    assert Schedule(search, children + 1, workers).minutes(shares) >= schedule.minutes(shares)
