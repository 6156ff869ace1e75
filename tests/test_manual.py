"""The commands in the README and the manual."""

import http.client
import importlib
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import urllib.parse

import pytest

from nmt_nas import plugins
from nmt_nas.api.automatic import splitting
from nmt_nas.api.planner import Planner
from nmt_nas.models.blocks import stock
from scripts import write_reference
from tests.paths import ROOT
from tests.quick_tensorflow import op_by_op

PACKAGES = {"nmt-nas": "nmt_nas", "squad-nas": "squad", "transga": "transga"}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", page.read_text(), re.DOTALL)


def lines(page):
    joined = "".join(blocks(page, "sh|console")).replace("\\\n", "")
    return [line.removeprefix("$ ") for line in joined.splitlines()]


def commands(page):
    for line in lines(page):
        line = re.sub(r"^echo .* \| ", "", line)
        if re.match(rf"({'|'.join(PACKAGES)}) ", line):
            line = re.sub(r" > (\S+)", r" --output_file=\1", line)
            binary, *words = shlex.split(line.replace(" < ", " --input_file="), comments=True)
            yield importlib.import_module(f"{PACKAGES[binary]}.__main__"), words


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield
    plugins.forget_all()


def test_every_command_parses_and_describe_runs(cli):
    found = [command for page in PAGES for command in commands(page)]
    assert len(found) > 30
    for binary, (name, *flags) in found:
        (command,) = (command for command in binary.COMMANDS if command.name == name)
        command.parser.read(command.parser.keywords(flags))
        if name == "describe":
            assert "parameters" in cli(name, *flags, main=binary.main).out


def test_the_tutorial_on_a_tiny_corpus(cli, tiny_data, tmp_path, known_speed, monkeypatch):
    for split, stem, count in (("train", "train", 99), ("dev", "val", 2), ("test", "test", 2)):
        for path, language in zip(tiny_data.files(split), ("de", "en"), strict=True):
            kept = path.read_text().splitlines(keepends=True)[:count]
            (tmp_path / f"{stem}.{language}").write_text("".join(kept))
    monkeypatch.setattr(Planner, "_steps_within", lambda *_: 2)
    monkeypatch.setattr(stock, "SIZES", [stock.Size(1, 1, 16, stock.Reach(0, 0))])
    monkeypatch.setattr(splitting, "_passes", lambda *_: 1)
    page = ROOT / "docs" / "tutorial.md"
    auto, translate, evaluate, serve = (words for _, words in commands(page))
    (curl,) = (shlex.split(line) for line in lines(page) if line.startswith("curl "))
    _, _, body, url = curl

    def without_figures(text):
        return re.sub(r"\d[\d,.]*", "N", text)

    for line in cli(*auto).out.splitlines():
        assert without_figures(line) in without_figures(page.read_text())
    (sentence,) = json.loads(body)["instances"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(sentence.encode())))
    with op_by_op():
        (translation,) = cli(*translate).out.splitlines()
        assert "bleu" in json.loads(cli(*evaluate).out)

    command = [sys.executable, "-m", "nmt_nas", *serve, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            listening = urllib.parse.urlsplit(server.stdout.readline())
            connection = http.client.HTTPConnection(listening.netloc, timeout=60)
            connection.request("POST", urllib.parse.urlsplit(url).path, body)
            (prediction,) = json.load(connection.getresponse())["predictions"]
        finally:
            server.terminate()
    assert prediction["translation"] == translation != ""


def test_the_examples_of_extending(cli, in_process, capsys):
    page = ROOT / "docs" / "extending.md"
    # The page's other commands need a corpus. `test_plugins.py` runs their plugin.
    without_data = [words for _, words in commands(page) if "my_ideas.py" in words[1]]
    described, searched = (cli(*words).out for words in without_data)
    assert "swish(k * q)" in described and "kinds" in searched
    (script,) = blocks(page, "python")
    exec(script, {"__name__": "__main__"})
    assert capsys.readouterr().out.endswith("runs/notebook/report.html\n")


def test_the_reference_is_that_of_todays_flags():
    assert write_reference.PAGE.read_text() == write_reference.reference(), "Run `make reference`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
