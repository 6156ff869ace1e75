"""`report`: gathers a study, its controls and its comparison, and writes the page."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import ReportFlags
from nmt_nas.api.suggestions import Suggestions
from nmt_nas.errors import InputError
from nmt_nas.files import write_lines
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.random_search import RandomStrategy
from nmt_nas.spaces.notation import listed

if TYPE_CHECKING:
    from nmt_nas.search.report.page import Answer, Control
    from nmt_nas.search.report.side_by_side import Course


def report(binary: Binary, flags: ReportFlags, answer: "Answer | None" = None) -> Path:
    """Without an `answer` to put first, the page begins with what the study has found."""
    flags.require("study_dir")
    folder = Path(flags.study_dir).expanduser()
    path = Path(flags.output_file or folder / "report.html").expanduser()
    with Store(folder) as store:
        saved = binary.study_settings(store, folder)
        if not saved:
            raise InputError(f"{folder} has not begun yet.")
        if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir():
            raise InputError("--output_file must end in .html, and be in a folder that exists.")
        controls = _controls(binary, store, listed(flags.control_dirs))

        # SciPy and Matplotlib are slow to import.
        from nmt_nas.search.compare.comparison import STUDY_SUBFOLDER, read_rows
        from nmt_nas.search.report import page

        compare_dir = Path(flags.compare_dir or folder / STUDY_SUBFOLDER).expanduser()
        rows = read_rows(compare_dir)
        if flags.compare_dir and not rows:
            raise InputError(f"{flags.compare_dir} holds no finished comparison.")
        suggestions = Suggestions(binary, folder, compare_dir)
        study = page.gather(
            store,
            binary.space_settings.from_values(saved).build(),
            binary.search_group().from_values(saved),
            controls,
            rows,
            repeat=suggestions.repeat(),
            compare=suggestions.compare(),
        )
    if not answer:
        train = suggestions.train()
        answer = page.Answer(
            folder.resolve().name, suggestions.finding.sentences, [train] if train else []
        )
    write_lines(path, [page.render(answer, study)])
    return path


def _controls(binary: Binary, of_report: Store, folders: Sequence[str]) -> list["Control"]:
    from nmt_nas.search.report.page import Control

    if not folders:
        return []
    study = of_report.settings()
    own_metrics = _course(binary, of_report).metrics
    controls = []
    for folder in map(Path, folders):
        with Store(folder.expanduser()) as store:
            saved = store.settings()
            runs = store.runs()
            course = _course(binary, store)
        if not saved or saved.get("data_fingerprint") != study.get("data_fingerprint"):
            raise InputError(f"{folder} is no control: it has other data.")
        if saved["reward_metric"] != study["reward_metric"] and not course.metrics & own_metrics:
            raise InputError(
                f"{folder} is no control: it shares no metric with this study. "
                "A search records more with --also_metrics."
            )
        name = f"{saved['strategy']}: {folder}"
        controls.append(Control(name, saved["reward_metric"], runs, course))
    return controls


def _course(binary: Binary, store: Store) -> "Course":
    """A control needs no plugin to be shown. Without its strategy, it only has no entropy."""
    from nmt_nas.search.report.side_by_side import Course

    name = store.settings().get("strategy", "")
    return Course.read(store, binary.search_group().strategies().get(name, RandomStrategy))
