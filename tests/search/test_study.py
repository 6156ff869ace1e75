"""The driver, on made-up scores. Most tests swap Dask for workers that answer out of order."""

import contextlib
import csv
import math
import sqlite3

import pytest

from nmt_nas.console import show_logs
from nmt_nas.errors import InputError, RunError
from nmt_nas.folders import claim_folder
from nmt_nas.search.config import RunConfig
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.random_search import RandomStrategy
from nmt_nas.search.study import Study
from nmt_nas.search.study_format import STUDY_FILE
from nmt_nas.search.task import Outcome
from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.spaces.paper_spaces import StackSpace
from tests.workers import MadeUpTask, Search


@pytest.fixture
def workers(in_process, monkeypatch):
    workers = in_process
    monkeypatch.setattr(RandomStrategy, "tell", lambda _, *told: workers.told.append(told))
    return workers


def study(task=None, strategy="random", length=3, seed=1, **budget):
    search = Search(
        strategy, baselines="mul", controller_batch_size=4, controller_learning_rate=0.02
    )
    return Study(
        task or MadeUpTask(), SpaceConfig(program_length=length), search, RunConfig(**budget), seed
    )


def rows(folder, *columns):
    with (folder / "results.csv").open() as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def test_equal_forms_train_once_and_every_proposal_is_told_once(workers, tmp_path):
    ranking = study(max_children=30).run(tmp_path)
    assert len(workers.trained) == len(set(workers.trained)) == 32
    ids = [proposal.id for proposal, _ in workers.told]
    assert ids != sorted(ids) == list(range(len(ids)))
    assert len(ids) > 40
    rewards = {run.cache_key: run.reward for run in ranking}
    for proposal, reward in workers.told:
        assert reward == rewards[StackSpace().cache_key(proposal.architecture)]
    assert [run.score for run in ranking] == sorted(run.score for run in ranking)
    assert all(run.reward == (10 / run.score) ** 2 for run in ranking)
    assert [name for (name,) in rows(tmp_path, "architecture")] == workers.trained
    header = (tmp_path / "results.csv").read_text().splitlines()[0]
    assert (
        header
        == "id,architecture,seed,state,steps,score,reward,parameters,seconds,finished,perplexity"
    )


def test_the_log_begins_before_any_result_and_names_a_long_baseline_once(workers, tmp_path, capsys):
    long = "mul" + ",tanh" * 12
    search = Search("random", baselines=f"mul;{long}")
    show_logs()
    Study(MadeUpTask(), SpaceConfig(), search, RunConfig(max_children=5), 1).run(tmp_path)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0].startswith("Searching with random.")
    assert sum(long in line for line in lines) == 1
    assert "attention_program=mul " in lines[-2]
    assert "baseline 3 " in lines[-2]


def test_an_interrupted_ppo_study_ends_as_an_unbroken_one(workers, tmp_path):
    workers.size = 1
    study(strategy="ppo", length=6, max_children=20).run(tmp_path / "whole")
    workers.results_left = 11
    with pytest.raises(KeyboardInterrupt):
        study(strategy="ppo", length=6, max_children=20).run(tmp_path / "broken")
    assert len(rows(tmp_path / "broken", "id")) == 11
    workers.results_left = math.inf
    study(strategy="ppo", length=6, max_children=20).run(tmp_path / "broken")
    assert rows(tmp_path / "broken", "architecture", "score") == rows(
        tmp_path / "whole", "architecture", "score"
    )


def test_a_resume_tells_what_was_running_and_obeys_a_larger_budget(workers, tmp_path):
    workers.results_left = 6
    with pytest.raises(KeyboardInterrupt):
        study(max_children=10).run(tmp_path)
    workers.results_left = math.inf
    for _ in range(2):
        assert len(study(max_children=15).run(tmp_path)) == len(workers.trained) == 17
    assert sorted(proposal.id for proposal, _ in workers.told) == list(range(len(workers.told)))
    assert Store(tmp_path).count_proposals() == len(workers.told)


def test_proposal_budget_and_patience_end_a_study(workers, tmp_path):
    study(max_proposals=9).run(tmp_path / "proposals")
    assert len(workers.told) == 9
    ranking = study(length=1, patience=50).run(tmp_path / "patience")
    assert {run.cache_key for run in ranking} == {
        "the stock model",
        "mul",
        "ignores the keys",
        "ignores the query",
    }


def test_minutes_count_across_resumes(workers, tmp_path):
    study(max_children=3).run(tmp_path, {"minutes_used": 61})
    assert len(study(max_children=9, max_minutes=60.0).run(tmp_path)) == 5


@pytest.mark.parametrize(
    ("trouble", "state", "reward"), [("nan", "diverged", 0), ("fails", "failed", None)]
)
def test_troubled_children_never_rank(workers, tmp_path, trouble, state, reward):
    ranking = study(MadeUpTask(trouble), max_children=12).run(tmp_path)
    troubled = {name for name, found in rows(tmp_path, "architecture", "state") if found == state}
    assert troubled and not troubled & {run.architecture for run in ranking}
    assert {r for p, r in workers.told if StackSpace().canonical(p.architecture) in troubled} == {
        reward
    }


def test_a_study_whose_children_all_fail_stops_early_with_the_cause(workers, tmp_path):
    with pytest.raises(RunError, match="out of memory"):
        study(MadeUpTask("fails", when="")).run(tmp_path)
    assert len(workers.trained) == 4
    assert len(study(max_children=5).run(tmp_path)) == 7


def test_what_would_spoil_a_study_is_refused(workers, tmp_path):
    study(max_children=2).run(tmp_path)
    with pytest.raises(InputError, match=r"--random_seed=2 \(saved: 1\)"):
        study(seed=2).run(tmp_path)
    with claim_folder(tmp_path, STUDY_FILE), pytest.raises(InputError, match="Another run"):
        study().run(tmp_path)
    sqlite3.connect(tmp_path / STUDY_FILE).execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format version 99"):
        study().run(tmp_path)


def test_a_study_whose_children_all_diverge_stops_early_too(workers, tmp_path):
    with pytest.raises(RunError, match="None of 8 children completed. The first: A dev score"):
        study(MadeUpTask("nan", when="")).run(tmp_path)


def test_no_cell_of_the_results_is_a_formula(workers, tmp_path):
    class Odd(MadeUpTask):
        metrics = ("perplexity", "=1+1")

        def stock_candidate(self, flag):
            return {"@SUM(A1)": "-x\r\n,y"}

    study(Odd(), max_children=1).run(tmp_path)
    with (tmp_path / "results.csv").open(newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {"'=1+1", "'@SUM(A1)=-x\r\n,y"} < cells


def test_patience_counts_across_resumes(workers, tmp_path):
    study(length=1, max_proposals=30).run(tmp_path)
    study(length=1, max_proposals=60).run(tmp_path)  # The last 30 bring nothing new.
    study(length=1, patience=35).run(tmp_path)
    with Store(tmp_path) as store:
        assert 60 <= store.count_proposals() <= 65


def test_a_child_is_known_again_whatever_key_an_earlier_release_gave_it(workers, tmp_path):
    study(length=1, max_proposals=30).run(tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / STUDY_FILE)) as database:
        database.executescript(
            "UPDATE runs SET cache_key = id WHERE cache_key != 'the stock model'"
        )
    trained = list(workers.trained)
    study(length=1, max_proposals=60).run(tmp_path)
    assert workers.trained == trained


def test_repeats_of_running_children_do_not_use_up_the_proposals(workers, tmp_path):
    workers.size = 10  # More workers than the space has children.
    workers.results_left = 0
    with pytest.raises(KeyboardInterrupt):
        study(length=1, max_proposals=300).run(tmp_path)
    with Store(tmp_path) as store:
        assert store.count_proposals() == 20 * workers.size


def test_limits_of_size_and_speed_spare_the_baselines(workers, tmp_path, monkeypatch):
    limits = {}

    def train(_, job):
        limits[tuple(job.candidate.values())] = (job.max_parameters, job.max_step_seconds)
        return Outcome("complete", 1, 1, {"perplexity": 5})

    monkeypatch.setattr(MadeUpTask, "train", train)
    monkeypatch.setattr(MadeUpTask, "steps", 1)
    search = Search("random", baselines="mul", max_step_seconds=2.0)
    space = SpaceConfig(max_parameters=100)
    Study(MadeUpTask(), space, search, RunConfig(max_children=1), 1).run(tmp_path)
    assert limits.pop(("luong",)) == limits.pop(("mul",)) == (0, 0)
    assert list(limits.values()) == [(100, 2.0)]
