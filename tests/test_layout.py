"""Imports run one way, so the engine knows no model and no model knows the engine."""

import ast
import functools
import graphlib

import pytest

from tests.paths import ROOT

PACKAGE = ROOT / "nmt_nas"
BASE = {
    *("console", "errors", "exports", "files", "folders", "formats", "gpus", "limits"),
    *("network_disks", "plugins", "runtime", "scores", "settings", "watchdog"),
}
MAY_IMPORT = {
    "commands": {"api", "cli", "models", "search", "spaces"},
    "seq2seq": {"api"},
    "api": {
        *("tutorial", "serving", "models", "translation", "search"),
        *("training", "text", "spaces", "cli"),
    },
    "serving": {"translation", "text"},
    "tutorial": {"models", "translation", "training", "text"},
    "models": {"translation", "training", "layers", "kernels", "text", "spaces"},
    "translation": {"search", "training", "kernels", "text"},
    "search": {"training", "layers", "text", "spaces"},
    "training": {"layers", "kernels"},
    "keras": {"layers", "spaces"},
    "layers": {"kernels", "spaces"},
    "kernels": {"spaces"},
    "text": set(),
    "spaces": set(),
    "cli": {"text"},
}


@functools.cache
def imports(path):
    """Those inside functions and under TYPE_CHECKING count too."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names


def imports_under(folder):
    return {name for path in folder.rglob("*.py") for name in imports(path)}


def test_every_package_has_a_rule():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(MAY_IMPORT)


def test_every_package_is_installed():
    listed = (ROOT / "setup.cfg").read_text().split()
    for top in ("nmt_nas", "squad", "transga"):
        for path in (ROOT / top).rglob("__init__.py"):
            assert ".".join(path.parent.relative_to(ROOT).parts) in listed


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_follow_the_layers(package):
    names = imports_under(PACKAGE / package)
    ours = {name.split(".")[1] for name in names if name.startswith("nmt_nas.")}
    assert ours <= MAY_IMPORT[package] | BASE | {package}
    assert ("absl.flags" in names) == (package == "cli")
    assert package != "spaces" or "tensorflow" not in names


def test_no_files_import_each_other_in_a_circle():
    paths = {}
    for top in ("nmt_nas", "squad", "transga", "benchmarks"):
        for path in (ROOT / top).rglob("*.py"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            paths[".".join(parts).removesuffix(".__init__")] = path

    def module_of(name):
        return name if name in paths else name.rpartition(".")[0]

    graph = {
        name: set(map(module_of, imports(path))) & paths.keys() for name, path in paths.items()
    }
    assert "nmt_nas.training.fit" in graph["nmt_nas.search.training_task"], "a lazy import counts"
    graphlib.TopologicalSorter(graph).prepare()  # Its error names a circle.


def test_the_binaries_import_the_library_and_never_each_other():
    for package in ("nmt_nas", "squad", "transga"):
        tops = {name.split(".")[0] for name in imports_under(ROOT / package)}
        assert tops & {"squad", "transga"} <= {package}


def test_the_two_translation_models_are_peers():
    for folder in (ROOT / "transga", PACKAGE / "models" / "blocks"):
        assert not any(name.startswith("nmt_nas.models.gnmt") for name in imports_under(folder))
    of_gnmt = imports_under(PACKAGE / "models" / "gnmt")
    assert not any(name.startswith("nmt_nas.models.blocks") for name in of_gnmt)


def test_unmaintained_libraries_stay_in_one_file():
    users = {
        path.name
        for path in PACKAGE.rglob("*.py")
        if any(name.startswith(("tf_agents", "tensorflow_addons")) for name in imports(path))
    }
    assert users == {"ppo_update.py", "mechanism.py"}
