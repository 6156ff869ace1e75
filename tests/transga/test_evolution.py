import collections
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_nas.errors import InputError
from nmt_nas.search.config import RunConfig
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.base import Pause
from nmt_nas.search.study import Study
from nmt_nas.search.task import Outcome
from tests.workers import MadeUpTask
from transga.__main__ import main
from transga.binary import TRANSGA
from transga.genome import KINDS, Genome
from transga.model_config import BASELINE
from transga.space import GenomeSettings, GenomeSpace

SPACE = GenomeSpace(GenomeSettings())
GeneticSearch = TRANSGA.search_group()


def size(genome):
    return genome.parameters(128, 1000)


@pytest.mark.parametrize(("width", "count"), [(512, 36741120), (256, 13658112), (128, 5655552)])
def test_the_papers_parameter_counts(cli, width, count):
    printed = cli("describe", f"--preset=iwslt14_{width}", "--vocab_size=10152", main=main)
    assert json.loads(printed.out)["parameters"] == count


def test_a_genome_as_typed_and_as_drawn():
    genome = Genome.parse(" e1: 512:2 , d2:4:2:4")
    assert str(genome) == "E1:512:2,D2:4:2:4"
    assert (
        genome.formula()
        == "encoder: FFN(512), MHA(2); decoder: masked MHA(4), cross MHA(2), cross MHA(4)"
    )
    assert genome.drawing()[2].split() == [
        "│",
        "FFN,",
        "512",
        "wide",
        "│",
        "│",
        "masked",
        "MHA,",
        "4",
        "heads",
        "│",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("E0:4:512,X1:2", "position 2"),
        ("E0:4,D0:4:4:8", "E0:<heads>:<width>"),
        ("E0:0:8,D0:4:4:8", "from 1 to"),
        ("D0:4:4:8,E0:4:8", "before its decoder"),
        ("E0:4:8", "of each of E and D"),
        ("E0:4:8,D3:4:8:8", "cannot see the source"),
        (",".join(["E0:4:8"] * 10**4), "the limit is 64"),
    ],
    ids=range(7),
)
def test_bad_genomes_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        Genome.parse(text)


def assert_valid(genome, limit):
    assert Genome.parse(str(genome)) == genome
    assert all(5 <= len(side) <= 8 for side in genome.sides)
    assert size(genome) <= (limit or math.inf)
    for block in genome.encoder + genome.decoder:
        assert all(gene in ((512, 1024) if k == "FFN" else (2, 4)) for k, gene in block.layers)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([0, 1_900_000, 4_000_000]))
def test_operators_give_valid_genomes_and_leave_their_parents_alone(seed, limit):
    space, random = (
        GenomeSpace(GenomeSettings(max_parameters=limit), size),
        np.random.default_rng(seed),
    )
    texts = [space.sample(random) for _ in range(2)]
    first, second = map(Genome.parse, texts)
    crossed = space.cross(first, second, random)
    mutated = [space.mutate(first, side, random) for side in range(2)]
    for genome in (first, second, *crossed, *mutated):
        assert_valid(genome, limit)
    assert [str(first), str(second)] == texts
    for side, mutant in enumerate(mutated):
        parents, children = (
            [b for g in pair for b in g.sides[side]] for pair in ((first, second), crossed)
        )
        assert collections.Counter(parents) == collections.Counter(children)
        assert mutant.sides[1 - side] == first.sides[1 - side] and mutant != first


def test_each_operator_reaches_every_kind_and_length():
    random = np.random.default_rng(0)
    sampled = [Genome.parse(SPACE.sample(random)) for _ in range(60)]
    sixes = [g for g in sampled if len(g.encoder) == 6][:1] + [
        g for g in sampled if len(g.decoder) == 6
    ][:1]
    crossed = [child for _ in range(40) for child in SPACE.cross(sixes[0], sixes[1], random)]
    crossed += [
        child for a, b in zip(crossed, sampled, strict=False) for child in SPACE.cross(a, b, random)
    ]
    mutated = [Genome.parse(BASELINE)]
    for step in range(300):
        mutated.append(SPACE.mutate(mutated[-1], step % 2, random))
    for genomes in (sampled, crossed, mutated):
        assert {block.kind for g in genomes for block in g.encoder + g.decoder} == set(KINDS)
        assert all({len(g.sides[side]) for g in genomes} == {5, 6, 7, 8} for side in range(2))


def test_a_genome_with_other_heads_or_widths_is_outside_the_space():
    assert SPACE.contains(BASELINE)
    for gene, outside in (("E0:4:", "E0:8:"), ("D0:4:4:", "D0:4:1:"), (":1024", ":4")):
        assert not SPACE.contains(BASELINE.replace(gene, outside, 1))


def test_a_limit_that_nothing_meets_is_explained():
    smallest = 128_000 + 5 * (2 + 3) * (4 * 128 * 129 + 2 * 128)  # Five E2 blocks and five D2.
    with pytest.raises(InputError, match=f"the smallest has {smallest:,}"):
        GenomeSpace(GenomeSettings(max_parameters=10**6), size)


def fitness(text):
    return 1 + text.count("E1") + text.count("D2")


def new_strategy(name, seed, generations):
    config = GeneticSearch(name, generations=generations)
    return config.strategy_class()(SPACE, config, seed)


@pytest.mark.parametrize("seed", range(5))
def test_the_ga_beats_random_search(seed):
    best = {}
    for name in ("ga", "random"):
        strategy = new_strategy(name, seed, generations=39)
        for number in range(400):
            proposal = strategy.ask(number)
            strategy.tell(proposal, fitness(proposal.architecture) ** 2)
            best[name] = max(best.get(name, 0), fitness(proposal.architecture))
    assert best["ga"] > best["random"]


def test_a_generation_is_asked_at_once_and_the_best_survives():
    strategy, best = new_strategy("ga", 0, generations=3), 0
    for first in range(0, 40, 10):
        proposals = [strategy.ask(number) for number in range(first, first + 10)]
        for proposal in proposals[::-1]:
            assert strategy.ask(first + 10) is (Pause.WAIT if first < 30 else Pause.FINISHED)
            score = fitness(proposal.architecture) if proposal.id % 5 else None
            strategy.tell(proposal, score and score**2)
            best = max(best, score or 0)
        assert len(strategy.population) == 10
        assert max(member.fitness for member in strategy.population) == best


class CountingTask(MadeUpTask):
    metrics = ("bleu",)

    def stock_candidate(self, flag):
        return {flag: BASELINE}

    def train(self, job):
        return Outcome("complete", metrics={"bleu": fitness(job.candidate["genome"])})


def test_a_study_that_stops_in_mid_generation_ends_as_an_unbroken_one(in_process, tmp_path):
    study = Study(CountingTask(), GenomeSettings(), GeneticSearch(generations=3), RunConfig(), 1)
    whole = study.run(tmp_path / "whole")
    assert Store(tmp_path / "whole").count_proposals() == 40 > len(whole)  # Copies share a score.
    in_process.results_left = 14
    with pytest.raises(KeyboardInterrupt):
        study.run(tmp_path / "broken")
    in_process.results_left = math.inf
    resumed = study.run(tmp_path / "broken")
    assert [run.architecture for run in resumed] == [run.architecture for run in whole]
    assert len(in_process.trained) == 2 * len(whole)
