"""Hurdles, limits, penalties, screening, known architectures and tables, on made-up scores."""

import csv
import dataclasses

import pytest

from benchmarks.strategies import children_needed
from nmt_nas.errors import InputError
from nmt_nas.search.config import RunConfig
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.random_search import RandomStrategy
from nmt_nas.search.study import Study
from nmt_nas.search.table_task import TableTask
from nmt_nas.search.task import Outcome
from nmt_nas.spaces.catalog import SpaceConfig
from tests.workers import MadeUpTask, Search

pytestmark = pytest.mark.usefixtures("in_process")


class SteppingTask(MadeUpTask):
    """Its children get worse with training, so a stopped one would outrank those that passed."""

    steps = 8

    def train(self, job):
        early, at_hurdles = super().train(job).metrics, {}
        for hurdle in job.hurdles:
            at_hurdles[hurdle.step] = early
            if not hurdle.lowest <= early[hurdle.metric] <= hurdle.highest:
                return Outcome("stopped", hurdle.step, 11, early, at_hurdles=at_hurdles)
        final = {"perplexity": early["perplexity"] + 20}
        return Outcome("complete", 8, 11, final, at_hurdles=at_hurdles)


class SizedTask(MadeUpTask):
    def train(self, job):
        size = 1 + str(job.candidate).count("linear")
        return dataclasses.replace(super().train(job), parameters=size * 10**6, step_seconds=0.4)


def run(folder, task=None, space=None, children=40, **search):
    config = Search(**{"strategy": "random", **search})
    study = Study(
        task or MadeUpTask(), space or SpaceConfig(), config, RunConfig(max_children=children), 1
    )
    study.run(folder)
    with Store(folder) as store:
        return store.runs(), store.proposals()


def test_hurdles_stop_the_weaker_half_and_never_reward_them_more(tmp_path, monkeypatch):
    told = []
    monkeypatch.setattr(
        RandomStrategy, "tell", lambda _, proposal, reward: told.append(proposal.id)
    )
    runs, proposals = run(tmp_path, SteppingTask(), hurdles="0.25")
    stopped = [run for run in runs if run.state == "stopped"]
    assert 12 < len(stopped) < 28 and {run.steps for run in stopped} == {2}
    assert sorted(told) == list(range(len(proposals)))
    passed = [run for run in runs if run.state == "complete" and not run.is_baseline]
    for child in stopped:
        assert child.reward <= min(run.reward for run in passed if run.minute < child.minute)
    assert min(run.score for run in stopped) > min(run.score - 20 for run in passed)
    assert {run.id for run in Store(tmp_path).ranking()} == {1, *(run.id for run in passed)}


def test_a_limit_and_penalties(tmp_path):
    space = SpaceConfig(max_parameters=2 * 10**6)
    runs, _ = run(tmp_path, SizedTask(), space, parameter_penalty=1.0, time_penalty=0.5)
    assert {run.state for run in runs if run.parameters > 2e6} == {"stopped"}
    for child in (run for run in runs if run.parameters <= 2e6):
        expected = (10 / child.score) ** 2 / (child.parameters / 1e6) / 2
        assert child.reward == pytest.approx(expected)


def test_screened_cells_are_recorded_and_cost_no_child(tmp_path, in_process):
    space = SpaceConfig(space="tree", screen_cells=True)
    run(tmp_path, space=space, children=8)
    runs, _ = run(tmp_path, space=space, children=15)
    rejected = [run for run in runs if run.state == "stopped"]
    assert len(in_process.trained) == 16 == len(runs) - len(rejected)
    assert rejected and all(run.reward == 0 and "Its " in run.cause for run in rejected)


@pytest.mark.parametrize("strategy", ["evolution", "grid"])
def test_known_architectures_come_first(tmp_path, strategy):
    _, proposals = run(tmp_path, children=5, strategy=strategy, start_from=" mul,tanh; linear,mul;")
    assert [proposal.architecture for proposal, _ in proposals[:2]] == ["mul,tanh", "linear,mul"]
    assert strategy != "grid" or proposals[2][0].architecture == "identity"


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"start_from": "mul,conv"}, "not in this search's space"),
        ({"start_from": "mull"}, "--start_from: Cannot parse"),
        ({"hurdles": "0.5"}, "needs a task that trains in steps"),
        ({"hurdles": "200"}, "shares between 0 and 1"),
        ({"reward_metric": "f1"}, "one of: perplexity"),
    ],
)
def test_what_cannot_work_is_explained(tmp_path, search, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, **search)


def test_a_grid_studys_results_answer_as_a_table(cli, tmp_path):
    table, space = tmp_path / "table", SpaceConfig(program_length=3)
    runs, _ = run(table, space=space, children=999, strategy="grid", baselines="mul")
    search = ["search", "--task=table", f"--data_dir={table}", "--strategy=evolution"]
    cli(*search, "--program_length=3", "--max_children=20", f"--out_dir={tmp_path}/study")
    with (tmp_path / "study/results.csv").open() as file:
        found = {row["architecture"]: float(row["score"]) for row in csv.DictReader(file)}
    known = {
        space.build().cache_key(run.architecture.split("=")[-1]): run.score for run in runs[1:]
    }
    assert len(found) == 20
    assert all(known[space.build().cache_key(name)] == score for name, score in found.items())
    assert "has no score for" in cli(*search, f"--out_dir={tmp_path}/long", status=2).err

    order = [run.score for run in runs[1:] if not run.is_baseline]
    needed = children_needed(str(table), space, Search("grid"), 0)
    assert abs(needed - 1 - order.index(min(order))) <= 1  # mul is a baseline.


def test_a_typed_table_is_read_or_explained(tmp_path):
    def read(text):
        (tmp_path / "results.csv").write_text(text)
        task = TableTask.create(str(tmp_path), None, "bleu")
        task.restrict(SpaceConfig().build())
        return {key: outcome.metrics for key, outcome in task.outcomes.items()}

    typed = 'State , Architecture, BLEU\nComplete, "linear,mul", 3\nfailed, mul,\n,,\n'
    assert read(typed) == {"linear,mul": {"bleu": 3.0}}
    with pytest.raises(InputError, match="line 2: 'done' is not"):
        read(typed.replace("Complete", "done"))
    with pytest.raises(InputError, match="with commas"):
        read(typed.replace(", ", ";"))


def test_the_shipped_table_answers_for_every_short_program(cli, tmp_path):
    space = SpaceConfig(program_length=4).build()
    forms = {space.canonical(program) for program in space.everything()}
    joining = {form for form in forms if space.cache_key(form) != "ignores the keys"}
    task = TableTask.create("", None, "perplexity")
    task.restrict(space)
    assert task.outcomes.keys() == set(map(space.cache_key, forms))
    assert len(joining) == 522

    search = ["search", "--preset=short_programs", "--max_children=12"]
    advice = cli(*search, f"--out_dir={tmp_path}/study").err
    assert "nmt-nas report" in advice and "nmt-nas compare" not in advice
    with Store(tmp_path / "study") as store:
        children = [run for run in store.runs() if run.is_child]
    assert len(children) == 12
    assert all(run.score == task.outcomes[run.cache_key].metrics["perplexity"] for run in children)
    for flag in ("--program_length=5", "--space=tree", "--space=stack_extended"):
        refusal = cli(*search, flag, "--baselines=", f"--out_dir={tmp_path}/other", status=2)
        assert "up to 4 ops" in refusal.err
    refusal = cli(*search, "--reward_metric=bleu", f"--out_dir={tmp_path}/other", status=2)
    assert "has only --reward_metric=perplexity" in refusal.err
    assert not (tmp_path / "other").exists()
