import base64
import csv
import dataclasses
import html.parser
import shlex
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from scipy import stats

from nmt_nas.scores import PERPLEXITY, AttentionMap, Metric
from nmt_nas.search.config import RunConfig
from nmt_nas.search.fronts import pareto_front
from nmt_nas.search.report import charts, effects, series, side_by_side
from nmt_nas.search.runs import Run
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.base import Proposal
from nmt_nas.search.study import Study
from nmt_nas.search.task import Outcome
from nmt_nas.spaces.catalog import SpaceConfig
from tests.workers import MadeUpTask, Search

MARKUP = "<b>$x^$&\x01"


class MarkedTask(MadeUpTask):
    def train(self, job):
        if "relu" in str(job.candidate):
            return Outcome("diverged", cause="<script>alert(1)</script>")
        found = AttentionMap([MARKUP], ["東京", "</svg>"], [[0.25, 0.75]])
        return dataclasses.replace(super().train(job), attention=found)


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], {}
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            kind, _, content = dict(attributes)["src"].partition(",")
            assert kind == "data:image/svg+xml;base64"
            picture = ElementTree.fromstring(base64.b64decode(content))
            self.pictures[dict(attributes)["alt"]] = [text.strip() for text in picture.itertext()]

    def handle_data(self, data):
        self.texts.append(data)

    def picture(self, caption):
        return next(texts for alt, texts in self.pictures.items() if caption in alt)


def test_a_running_studys_page_keeps_markup_as_text(cli, in_process, tmp_path):
    folder, control = tmp_path / "<i>study", tmp_path / "control"
    for path, strategy in ((folder, "ppo"), (control, "random")):
        search = Search(strategy, baselines="mul")
        Study(MarkedTask(), SpaceConfig(), search, RunConfig(max_children=8), 1).run(path)
    with Store.for_driver(folder) as store, store.transaction():
        store.set_state(store.ranking()[0], "running")  # Uncommitted, as in a driver's write.
        cli("report", f"--study_dir={folder}", f"--control_dirs={control}")
    page = Page(folder / "report.html")
    assert not page.tags & {"script", "b", "i", "link", "a"}
    assert {"<i>study", "<script>alert(1)</script>"} <= set(page.texts)
    assert {MARKUP[:-1], "東京", "</svg>"} <= set(page.picture("attention"))
    legend = page.picture("against time")
    assert "attention_program=mul" in legend and any(t.startswith("random: ") for t in legend)
    assert "sigmoid" in page.picture("controller's odds") and "Pareto front" in page.picture("size")
    assert "this study (ppo)" in page.picture("Each controller's entropy")


class TaskWithBleu(MadeUpTask):
    """Like translation, it decodes only when it is asked to."""

    def metric_named(self, name, flag):
        return Metric(name)

    def train(self, job):
        outcome = super().train(job)
        more = dict.fromkeys(job.extra_metrics, 100 / outcome.metrics["perplexity"])
        return dataclasses.replace(outcome, metrics={**outcome.metrics, **more})


class TaskOfBleuAlone(MadeUpTask):
    metrics = ("bleu",)

    def train(self, job):
        return Outcome("complete", 7, 11, {"bleu": len(str(job.candidate))})


def test_studies_with_other_rewards_are_drawn_on_a_metric_that_both_recorded(
    cli, in_process, tmp_path
):
    def search(name, task, reward="perplexity", also=""):
        budget = RunConfig(max_children=4, also_metrics=also)
        settings = Search("random", reward_metric=reward)
        ranking = Study(task, SpaceConfig(), settings, budget, 1).run(tmp_path / name)
        return [(run.architecture, run.reward) for run in ranking]

    search("bleu", TaskOfBleuAlone(), reward="bleu")
    assert search("plain", TaskWithBleu()) == search("both", TaskWithBleu(), also=" BLEU, ")
    with (tmp_path / "both/results.csv").open() as file:
        products = [float(row["bleu"]) * float(row["perplexity"]) for row in csv.DictReader(file)]
    assert products == pytest.approx([100] * 5)

    report = ["report", f"--study_dir={tmp_path}/bleu"]
    assert "--also_metrics" in cli(*report, f"--control_dirs={tmp_path}/plain", status=2).err
    cli(*report, f"--control_dirs={tmp_path}/both")
    page = Page(tmp_path / "bleu/report.html")
    for caption, has_control in (("Dev bleu", True), ("distinct", True), ("against time", False)):
        assert any(text.startswith("random: ") for text in page.picture(caption)) == has_control
    assert not any("Dev perplexity" in caption for caption in page.pictures)


def test_the_reports_command_repeats_the_study(cli, tmp_path):
    (tmp_path / "results.csv").write_text(
        "architecture,state,perplexity\nmul,complete,5\nadd,complete,6\ntanh,diverged,\n"
    )
    flags = ["--task=table", f"--data_dir={tmp_path}", "--strategy=random", "--program_length=1"]
    cli("search", *flags, "--patience=30", "--noinput_feeding", f"--out_dir={tmp_path}/first")
    cli("report", f"--study_dir={tmp_path}/first")
    (line,) = (t for t in Page(tmp_path / "first/report.html").texts if "nmt-nas search" in t)
    cli(*shlex.split(line)[1:], f"--out_dir={tmp_path}/second")
    first, second = (Store(tmp_path / name) for name in ("first", "second"))
    assert first.proposals() == second.proposals()
    assert {**first.settings(), "minutes_used": 0} == {**second.settings(), "minutes_used": 0}


def test_the_numbers_behind_the_charts():
    blank = Run(**dict.fromkeys(field.name for field in dataclasses.fields(Run)))
    points = np.random.default_rng(0).integers(1, 9, (30, 2)).tolist()
    runs = [dataclasses.replace(blank, parameters=size, score=score) for size, score in points]
    unbeaten = {
        (a, b)
        for a, b in points
        if not any(c <= a and d >= b and (c, d) != (a, b) for c, d in points)
    }
    front = pareto_front(runs, lambda run: run.parameters, lambda run: run.score)
    assert [(run.parameters, run.score) for run in front] == sorted(unbeaten)

    proposals = [(Proposal(0, ""), run) for run in (1, 2, 2, 3)]
    baseline = dataclasses.replace(blank, id=1, is_baseline=True)
    assert series.share_that_is_new(proposals, [baseline], 2).tolist() == [0, 0.5, 0.5, 0.5]
    assert series.entropies([[[0] * 4, [0, -99]]]) == pytest.approx([1])

    scores = [{"bleu": 1}, {}, {"bleu": 9}, {"bleu": 1}, {"bleu": 4}]
    course = side_by_side.Course([7, 2, 5, 7, 3], scores, [])
    assert course.recent_medians("bleu", 3) == ([1, 3, 4, 5], [1, 5, 1, 4])
    assert course.distinct_so_far().tolist() == [1, 2, 3, 3, 4]


def test_describe_draws_an_architecture(cli, tmp_path):
    describe = ["describe", "--attention_program=mul,relu"]
    cli(*describe, f"--image_file={tmp_path}/a.SVG")
    texts = {text.strip() for text in ElementTree.parse(tmp_path / "a.SVG").getroot().itertext()}
    assert {"k", "q", "mul", "relu"} <= texts
    assert "must end in" in cli(*describe, f"--image_file={tmp_path}/a.txt", status=2).err


def test_effects_equal_a_t_test_where_there_is_one_trait():
    random = np.random.default_rng(0)
    without, having = random.normal(30, 1, 14), random.normal(32, 1, 9)
    (found,) = effects.estimate([[]] * 14 + [["wide"]] * 9, [*without, *having])
    interval = stats.ttest_ind(having, without).confidence_interval()
    assert (found.size - found.margin, found.size + found.margin) == pytest.approx(interval)


def test_effects_part_traits_that_go_together_and_survive_a_failed_child():
    random = np.random.default_rng(0)
    helps = random.random(200) < 0.4
    follows = helps ^ (random.random(200) < 0.2)
    scores = 30 + helps + random.normal(0, 0.3, 200)
    scores[0] = -500
    pairs = zip(helps, follows, strict=True)
    traits = [["always", *["helps", "twin"] * int(a), *["follows"] * int(b)] for a, b in pairs]
    first, second = effects.estimate(traits, scores)
    assert first.trait == "helps" and abs(first.size - 1) < first.margin < 0.3
    assert second.trait == "follows" and not second.is_clear


def test_outliers_leave_the_axes_and_near_duplicates_the_winners():
    blank = Run(**dict.fromkeys(field.name for field in dataclasses.fields(Run)))
    scores = [*np.linspace(5, 6, 20), 900]
    runs = [dataclasses.replace(blank, state="complete", score=score) for score in scores]
    (axes,) = charts.children(runs, PERPLEXITY).axes
    assert axes.get_ylim() == pytest.approx((5, 6), abs=0.1)
    assert axes.get_title("right").startswith("1 far worse")

    names = ["mul,linear,relu,sigmoid", "mul,linear,tanh,relu,sigmoid", "add,tanh", "mul"]
    runs = [dataclasses.replace(blank, architecture=name) for name in names]
    assert [run.architecture for run in series.unlike(runs, 2)] == names[::2]
