"""The `report` command of every binary."""

import dataclasses
import shlex
from collections.abc import Iterator
from pathlib import Path

from nmt_nas.cli.app import Command
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands import search
from nmt_nas.commands.studies import Subject
from nmt_nas.errors import InputError
from nmt_nas.files import write_lines
from nmt_nas.search.store import Run, Store
from nmt_nas.settings import Config, Values, setting
from nmt_nas.spaces.space import listed


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Folders"""

    study_dir: str = setting("", "A folder from `search`, finished or still running.")
    control_dirs: str = setting("", "Other studies to draw beside it, separated by semicolons.")
    compare_dir: str = setting("", "A folder from `compare`. Default: <study_dir>/compare.")
    output_file: str = setting("", "The page to write. Default: <study_dir>/report.html.")


def report(subject: Subject, given: Given, parser: Parser) -> Path:
    flags = Flags.from_values(given.values)
    flags.require("study_dir")
    folder = Path(flags.study_dir).expanduser()
    path = Path(flags.output_file or folder / "report.html").expanduser()
    with Store(folder) as store:
        if not (saved := subject.settings_of(store, folder)):
            raise InputError(f"{folder} has not begun yet.")
        if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir():
            raise InputError("--output_file must end in .html, and be in a folder that exists.")
        controls = dict(_control(Path(name), saved) for name in listed(flags.control_dirs))

        from nmt_nas.search.compare.comparison import STUDY_SUBFOLDER, read_rows
        from nmt_nas.search.report.page import render

        rows = read_rows(Path(flags.compare_dir or folder / STUDY_SUBFOLDER).expanduser())
        if flags.compare_dir and not rows:
            raise InputError(f"{flags.compare_dir} holds no finished comparison.")
        binary, loaded = subject.child.BINARY, _plugin_flags(saved)
        page = render(
            store,
            subject.space.from_values(saved).build(),
            subject.config.from_values(saved),
            controls,
            rows,
            name=folder.resolve().name,
            repeat=shlex.join([binary, "search", *loaded, *_changed_flags(subject, saved)]),
            compare=shlex.join([binary, "compare", *loaded, f"--study_dir={folder}"]),
        )
    write_lines(path, [page])
    return path


def _control(folder: Path, study: Values) -> tuple[str, list[Run]]:
    with Store(folder.expanduser()) as store:
        saved, runs = store.settings(), store.runs()
    for name in ("reward_metric", "data_fingerprint"):
        if saved.get(name) != study.get(name):
            raise InputError(f"{folder} is no control: it has other data or another metric.")
    return f"{saved['strategy']}: {folder}", runs


def _plugin_flags(saved: Values) -> list[str]:
    return [f"--plugin={file}" for file in sorted(set(saved.get("plugins", {}).values()) - {""})]


def _changed_flags(subject: Subject, saved: Values) -> Iterator[str]:
    """Every setting that is not at its default, so that the command needs no preset."""
    plain = {**saved, "out_dir": "NEW_STUDY_DIR", "task": ""}
    values = plain if saved["task"] == subject.task.name else {**plain, "task": saved["task"]}
    for group in search.command(subject).groups:
        for field in dataclasses.fields(group):
            value = values.get(field.name, field.default)
            if value != field.default and field.name not in search.MACHINE_SETTINGS:
                is_switch = isinstance(value, bool)
                yield (
                    f"--{'no' * (not value)}{field.name}"
                    if is_switch
                    else f"--{field.name}={value}"
                )


def command(subject: Subject) -> Command:
    def run(given: Given, parser: Parser) -> None:
        print(report(subject, given, parser))

    return Command("report", "Write a study's report as one HTML page.", run, (Flags,))
