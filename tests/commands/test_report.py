import base64
import dataclasses
import html.parser
import shlex
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest

from nmt_nas.scores import AttentionMap
from nmt_nas.search.config import RunConfig
from nmt_nas.search.report import series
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
        store.set_state(store.winner(), "running")  # Uncommitted, as in a driver's write.
        cli("report", f"--study_dir={folder}", f"--control_dirs={control}")
    page = Page(folder / "report.html")
    assert not page.tags & {"script", "b", "i", "link", "a"}
    assert {"<i>study", "<script>alert(1)</script>"} <= set(page.texts)
    assert {MARKUP[:-1], "東京", "</svg>"} <= set(page.picture("attention"))
    legend = page.picture("against time")
    assert "attention_program=mul" in legend and any(t.startswith("random: ") for t in legend)
    assert "sigmoid" in page.picture("controller") and "Pareto front" in page.picture("size")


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
    front = series.pareto_front(runs, "parameters", lower_is_better=False)
    assert [(run.parameters, run.score) for run in front] == sorted(unbeaten)

    proposals = [(Proposal(0, ""), run) for run in (1, 2, 2, 3)]
    baseline = dataclasses.replace(blank, id=1, is_baseline=True)
    assert series.share_that_is_new(proposals, [baseline], 2).tolist() == [0, 0.5, 0.5, 0.5]
    assert series.entropies([[[0] * 4, [0, -99]]]) == pytest.approx([1])


def test_describe_draws_an_architecture(cli, tmp_path):
    describe = ["describe", "--attention_program=mul,relu"]
    cli(*describe, f"--image_file={tmp_path}/a.SVG")
    texts = {text.strip() for text in ElementTree.parse(tmp_path / "a.SVG").getroot().itertext()}
    assert {"k", "q", "mul", "relu"} <= texts
    assert "must end in" in cli(*describe, f"--image_file={tmp_path}/a.txt", status=2).err
