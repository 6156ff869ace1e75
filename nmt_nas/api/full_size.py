"""The settings with which `train --from_study` and `compare` retrain a study's children.

From the lowest layer up: the study's data; its full preset, or the user's own preset; the parts of
the architecture that the study fixed; flag files; the child's candidate; flags.
"""

import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING

from nmt_nas import plugins
from nmt_nas.api import planning
from nmt_nas.api.binary import Binary
from nmt_nas.cli.parser import Given
from nmt_nas.errors import InputError
from nmt_nas.search.runs import Run
from nmt_nas.search.standings import Standings
from nmt_nas.search.store import Store
from nmt_nas.settings import Values, as_flag, defaults_of, fields_of, merge
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.training.settings import family_for

if TYPE_CHECKING:
    from nmt_nas.search.verdict import Finding

_log = logging.getLogger(__name__)


def full_size(binary: Binary, study: Values, winner: Candidate, given: Given) -> list[Values]:
    """Gives the layers up to the flag files. `winner` shows which settings were searched."""
    presets, flag_files = given.split_at_presets()
    if not presets and study["full_preset"]:
        presets = binary.preset_layers(study["full_preset"])
    elif not presets:  # The child is then the full model.
        presets = [_final_model(binary, study)]
    fixed = _fixed_architecture(binary, study, winner)
    of_presets = {**defaults_of(family_for(binary.families, study).GROUPS), **merge(presets)}
    if kept := [as_flag(name, value) for name, value in fixed.items() if value != of_presets[name]]:
        _log.info("Keeping the study's %s.", " ".join(kept))
    of_study = {"data_dir": study.get("data_dir", ""), "baselines": study["baselines"]}
    if any(layer.is_preset for layer in given.files):
        return [of_study, *presets, fixed, *flag_files]
    return [*presets, of_study, fixed, *flag_files]


def with_winner(binary: Binary, given: Given) -> list[Values]:
    """Gives the layers of `train`, with the winner of any --from_study among them.

    Another binary's study gives only its winner. This binary's also gives the data and the size.
    """
    if not given.values.get("from_study"):
        if given.values.get("child"):
            raise InputError("--child needs --from_study.")
        return given.layers
    folder = Path(given.values["from_study"]).expanduser()
    with Store(folder) as store:
        standings = Standings(store)
    study = standings.settings
    if not standings.winner:
        raise InputError(f"{folder} has no complete child yet.")
    winner = standings.winner.run
    if run_id := given.values.get("child"):
        winner = run_with_id(standings, str(run_id))
    plugins.require(plugins_of_winner(study, winner), folder)
    if foreign := winner.candidate.keys() - binary.setting_names:
        raise InputError(f"{folder} searched for a --{min(foreign)}, which {binary.name} lacks.")
    if clashing := winner.candidate.keys() & given.explicit.keys():
        raise InputError(f"Give --from_study or --{min(clashing)}, not both.")
    if run_id:
        _log.info("The study's run %d is %s.", winner.id, winner.architecture)
    else:
        _say_what_won(standings, winner, folder)
    below = given.from_files
    if study.get("binary", binary.name) == binary.name:
        below = full_size(binary, study, winner.candidate, given)
    return [*below, winner.candidate, given.explicit]


def run_with_id(standings: Standings, text: str) -> Run:
    for standing in standings.ranking:
        if str(standing.run.id) == text.strip():
            return standing.run
    raise InputError(f"--child={text[:20]} is not the id of a complete run. See results.csv.")


def finding_of(standings: Standings, folder: Path, compare_dir: Path | None = None) -> "Finding":
    """Gives what the study in `folder` has found, with the verdict of any comparison."""
    # SciPy and Dask are slow to import.
    from nmt_nas.search.compare.comparison import STUDY_SUBFOLDER, read_rows
    from nmt_nas.search.verdict import find

    return find(standings, read_rows(compare_dir or folder / STUDY_SUBFOLDER))


def _say_what_won(standings: Standings, trained: Run, folder: Path) -> None:
    sentences, choice = finding_of(standings, folder)
    found = " ".join(sentences)
    if choice and choice.run != trained:
        cure = f"For the baseline, add --child={choice.run.id}."
        _log.warning("%s This trains %s all the same. %s", found, trained.architecture, cure)
    else:
        _log.info("%s This trains %s.", found, trained.architecture)


def _final_model(binary: Binary, study: Values) -> Values:
    """What a study worked out for its baseline is worked out again for each candidate."""
    if "open_settings" not in study:
        return binary.settings_from(study).values()
    names = {*family_for(binary.families, study).names(), "train_minutes", "auto_size"}
    if study.get("auto_size"):
        names |= set(fields_of(binary.stock_groups))
    return {name: value for name, value in planning.reopened(study).items() if name in names}


def plugins_of_winner(study: Values, winner: Run) -> dict[str, str]:
    """Gives the added ops and sublayers, and their files, that the winner's model is built from."""
    model = {**study, **winner.candidate}
    strings = [model.get("attention_program"), model.get("blocks"), *winner.candidate.values()]
    words = re.findall(r"\w+", " ".join(map(str, strings)))
    return {name: file for name, file in study.get("plugins", {}).items() if name in words}


def _fixed_architecture(binary: Binary, study: Values, winner: Candidate) -> Values:
    """Gives the parts of the architecture that the study's user chose, and did not search.

    Our search presets also change some parts, only to make a child cheap. Those are not kept,
    even if they were spelt out as flags, as the report's command spells them.
    """
    kind = family_for(binary.families, study)
    child = kind.from_values(study)
    searched = set(winner)
    for name in searched & set(kind.names()):
        searched |= child.stock_for(name).keys()

    named = study.get("named_settings")
    if named is None:  # A study of version 1.
        defaults = defaults_of(kind.GROUPS)
        named = [name for name, value in child.values().items() if value != defaults[name]]
    chosen = {name: child.values()[name] for name in kind.ARCHITECTURE if name in named}
    for name in chosen.keys() & searched:
        del chosen[name]
    if chosen and study["full_preset"]:
        for preset in _search_presets_for(binary, study["full_preset"]):
            chosen = {name: value for name, value in chosen.items() if preset.get(name) != value}
    return chosen


def _search_presets_for(binary: Binary, full_preset: str) -> list[Values]:
    presets = [merge(binary.preset_layers(name)) for name in binary.presets.names()]
    return [preset for preset in presets if preset.get("full_preset") == full_preset.lower()]
