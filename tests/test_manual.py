"""The commands in the README and the manual."""

import importlib
import re
import shlex
import shutil

import pytest

from nmt_nas import plugins
from scripts import write_reference
from tests.paths import ROOT

PACKAGES = {"nmt-nas": "nmt_nas", "squad-nas": "squad", "transga": "transga"}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHRUNK = [
    *("--num_units=8", "--num_train_steps=1", "--precision=float32"),
    *("--src_max_len=2", "--tgt_max_len=2", "--src_max_len_infer=2", "--tgt_max_len_infer=2"),
]
QUICKER = {
    "search": [*SHRUNK, "--max_children=1", "--baselines=", "--strategy=random"],
    "compare": [*SHRUNK, "--seeds=1"],
    "train": SHRUNK,
    "evaluate": ["--tgt_max_len_infer=2"],
}


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    for line in "".join(blocks(page, "sh|console")).replace("\\\n", "").splitlines():
        if re.match(rf"(\$ )?({'|'.join(PACKAGES)}) ", line):
            line = re.sub(r" > (\S+)", r" --output_file=\1", line.removeprefix("$ "))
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


def test_the_readmes_commands_on_a_tiny_corpus(cli, tiny_data, tmp_path, in_process, untraced):
    for split, stem in (("train", "train"), ("dev", "val"), ("test", "test")):
        for path, language in zip(tiny_data.files(split), ("de", "en"), strict=True):
            lines = path.read_text().splitlines(keepends=True)
            (tmp_path / f"{stem}.{language}").write_text(
                "".join(lines[: 4 if stem != "train" else 99])
            )
    printed = {}
    for binary, (name, *flags) in commands(ROOT / "README.md"):
        if name == "auto":  # `test_model_search.py` runs it. Here, its model is what comes next.
            shutil.copytree(ROOT / "tests/stored/block_model", tmp_path / "runs/mine/model")
            continue
        if name == "serve":  # It never returns. `test_serve.py` runs it.
            continue
        printed[name] = cli(name, *flags, *QUICKER.get(name, []), main=binary.main)
    assert '"bleu"' in printed["evaluate"].out
    assert list((tmp_path / "runs/winner").glob("translate.ckpt-1.*"))
    assert "not distinguishable" in (tmp_path / "runs/attention/report.html").read_text()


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
