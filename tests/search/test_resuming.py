"""What a resumed study remembers, with strategies and tasks registered as a notebook would."""

import dataclasses
import math
import re
import zlib

import numpy as np
import pytest

from nmt_nas import api, plugins
from nmt_nas.search.store import Store
from transga.__main__ import main as transga


@dataclasses.dataclass(frozen=True)
class CountingSettings(api.Config):
    increment: int = api.setting(1, "Added for each reward.", at_least=1)


class Counting(api.Strategy):
    """Changes its array in place, and keeps what it is told."""

    SETTINGS = CountingSettings

    def begin(self):
        self.arrays = {"total": np.zeros(1)}
        self.heard = []

    def ask(self, proposal_id):
        return api.Proposal(proposal_id, self.space.sample(self.random(proposal_id)))

    def tell(self, proposal, reward):
        self.arrays["total"] += self.config.increment
        self.heard.append([proposal.id, reward])

    def state(self):
        return api.StrategyState({"heard": self.heard}, self.arrays)

    def restore(self, state):
        self.arrays = state.arrays
        self.heard = state.values["heard"]


class Flaky(api.Task):
    metrics = ("bleu",)
    failing = set()

    def train(self, job):
        (text,) = job.candidate.values()
        if text in self.failing:
            return api.Outcome("failed", cause="out of memory")
        return api.Outcome("complete", metrics={"bleu": 1 + zlib.crc32(text.encode()) % 30})


@pytest.fixture(autouse=True)
def registered(in_process):
    api.register_strategy("counting")(Counting)
    api.register_task("flaky")(Flaky)
    yield
    Flaky.failing = set()
    plugins.forget_all()


def search(folder, **flags):
    usual = {"task": "flaky", "reward_metric": "bleu", "strategy": "counting", "space": "tree"}
    return api.search(out_dir=folder, **usual, **flags)


def state_of(folder):
    with Store(folder) as store:
        return store.strategy_state()


def test_arrays_that_change_in_place_are_saved_each_time(tmp_path):
    search(tmp_path, max_children=4, increment=10)
    assert state_of(tmp_path).arrays["total"] == 40
    api.search(out_dir=tmp_path, max_children=7)
    assert state_of(tmp_path).arrays["total"] == 70


def test_a_strategys_own_setting_is_a_flag_that_is_checked_and_saved(cli, tmp_path):
    assert "Added for each reward" in cli("search", "--help").out
    search(tmp_path, max_children=1)
    resume = ["search", f"--out_dir={tmp_path}"]
    assert "--increment=0 must be at least 1" in cli(*resume, "--increment=0", status=2).err
    assert "--increment=2 (saved: 1)" in cli(*resume, "--increment=2", status=2).err


def test_a_strategy_cannot_declare_a_setting_that_is_taken(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Clashing(api.Config):
        learning_rate: float = api.setting(0.1, "")

    api.register_strategy("clashing")(type("Other", (Counting,), {"SETTINGS": Clashing}))
    with pytest.raises(api.InputError, match="clashing declares --learning_rate"):
        search(tmp_path)


def test_a_strategy_hears_once_more_when_a_failed_child_succeeds(tmp_path, in_process):
    canonical = api.NMT_NAS.notations[1].canonical("lstm")
    Flaky.failing = {canonical}
    search(tmp_path, max_children=3, start_from="lstm")
    api.search(out_dir=tmp_path)  # It fails again, which is no news.
    Flaky.failing = set()
    in_process.results_left = 0
    with pytest.raises(KeyboardInterrupt):  # While the child has its third go.
        api.search(out_dir=tmp_path)
    in_process.results_left = math.inf
    for _ in range(2):
        ranking = api.search(out_dir=tmp_path)
    (reward,) = (run.reward for run in ranking if run.architecture == canonical)
    heard = state_of(tmp_path).values["heard"]
    assert [told for proposal_id, told in heard if proposal_id == 0] == [None, reward]
    assert len(heard) == 4


def test_the_ga_takes_back_a_genome_that_had_failed(cli, tmp_path):
    search = ["search", "--task=flaky", "--population_size=4", "--min_blocks=1"]
    genome = next(
        text
        for text in (
            ",".join(["E0:2:512"] * n + ["D0:2:4:512"] * m)
            for n in range(1, 9)
            for m in range(1, 9)
        )
        if zlib.crc32(text.encode()) % 30 > 26
    )
    Flaky.failing = {genome}
    flags = [f"--start_from={genome}", "--generations=1", f"--out_dir={tmp_path}"]
    cli(*search, *flags, main=transga)
    before = state_of(tmp_path).values
    Flaky.failing = set()
    cli(*search, *flags, main=transga)
    after = state_of(tmp_path).values
    assert dict(before["population"]).get(genome, 0) == 0
    assert dict(after["population"])[genome] > 0.9
    assert (after["generation"], after["scored"], len(after["population"])) == (2, [], 4)


def test_the_number_of_workers_is_kept_and_a_scheduler_is_not(tmp_path, in_process):
    search(tmp_path, max_children=1, workers=1)
    api.search(out_dir=tmp_path, max_children=2)
    assert in_process.config.workers == 1
    api.search(out_dir=tmp_path, max_children=3, scheduler_address="tcp://127.0.0.1:1")
    assert in_process.config.workers == 0
    api.search(out_dir=tmp_path, max_children=4)
    assert in_process.config.scheduler_address == ""


def totals_in(log):
    return [int(total) for total in re.findall(r"^\[\d+/(\d+), \d+ min left\]", log, re.MULTILINE)]


def test_the_time_left_counts_to_the_end_of_a_grid(cli, tmp_path):
    flags = ["--task=flaky", "--reward_metric=bleu", "--strategy=grid", "--program_length=2"]
    totals = totals_in(cli("search", *flags, f"--out_dir={tmp_path}").err)
    assert set(totals) == {len(totals)} and 10 < len(totals) < 30


def test_the_time_left_allows_for_proposals_that_repeat(cli, tmp_path):
    flags = ["--task=flaky", "--reward_metric=bleu", "--strategy=random", "--program_length=2"]
    totals = totals_in(cli("search", *flags, "--max_proposals=200", f"--out_dir={tmp_path}").err)
    assert len(totals) < 30 and totals[7] < 60, "most of the proposals left will be repeats"


def test_the_time_left_counts_to_the_last_generation(cli, tmp_path):
    flags = ["--task=flaky", "--population_size=4", "--generations=2", f"--out_dir={tmp_path}"]
    totals = totals_in(cli("search", *flags, main=transga).err)
    assert totals[0] == 12
    assert totals[-1] == pytest.approx(len(totals), abs=2)
