"""Imports run one way, so the engine knows no model and no model knows the engine's driver."""

import ast

import pytest

from tests.paths import ROOT

PACKAGE = ROOT / "nmt_nas"
BASE = {"console", "errors", "files", "folders", "plugins", "runtime", "settings", "watchdog"}
MAY_IMPORT = {
    "commands": {"seq2seq", "search", "training", "text", "spaces", "cli"},
    "tutorial": {"seq2seq", "training", "text"},
    "seq2seq": {"search", "training", "layers", "text", "spaces"},
    "search": {"training", "layers", "text", "spaces"},
    "training": {"layers"},
    "layers": {"spaces"},
    "text": set(),
    "spaces": set(),
    "cli": {"text"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_package_has_a_rule():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_follow_the_layers(package):
    names = {name for path in (PACKAGE / package).rglob("*.py") for name in imports(path)}
    ours = {name.split(".")[1] for name in names if name.startswith("nmt_nas.")}
    assert ours <= MAY_IMPORT[package] | BASE | {package}
    assert ("absl.flags" in names) == (package == "cli")
    assert package != "spaces" or "tensorflow" not in names


def test_the_binaries_import_the_library_and_never_each_other():
    for package in ("nmt_nas", "squad", "transga"):
        names = {name for path in (ROOT / package).rglob("*.py") for name in imports(path)}
        assert {name.split(".")[0] for name in names} & {"squad", "transga"} <= {package}


def test_unmaintained_libraries_stay_in_one_file():
    users = {
        path.name
        for path in PACKAGE.rglob("*.py")
        if any(name.startswith(("tf_agents", "tensorflow_addons")) for name in imports(path))
    }
    assert users == {"ppo_update.py"}
