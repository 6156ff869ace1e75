"""The tutorial's model, tuned on dev data for the budget of a search's winner."""

from pathlib import Path

from benchmarks.stock.trials import Lab
from nmt_nas import api
from nmt_nas.api import planning
from nmt_nas.scores import SACREBLEU
from nmt_nas.search.compare.choice import SUBFOLDER, DevChoice
from nmt_nas.search.compare.rows import Entrant, Role
from nmt_nas.search.config import WorkerConfig
from nmt_nas.settings import Values
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.translation.search_task import TranslationTask

# It decodes as stock does, and spends none of its time on dev scores before the end.
_FLAGS = {
    "preset": "multi30k",
    "infer_mode": "beam_search",
    "beam_width": 5,
    "length_penalty_weight": 1.0,
    "steps_per_checkpoint": 10**6,
}
# A few minutes are about one pass over a large corpus. These are all flags of the tutorial's own.
_HASTY = {"dropout": 0.0, "learning_rate": 0.004, "num_sampled_softmax": 1500}
_FOR_ONE_PASS: tuple[Values, ...] = (
    {"num_units": 128},
    {"num_units": 128, **_HASTY, "num_sampled_softmax": 0},
    {"num_units": 128, **_HASTY},
    {"num_units": 128, **_HASTY, "learning_rate": 0.008},
    {"num_units": 128, **_HASTY, "learning_rate": 0.016},
    {"num_units": 128, **_HASTY, "learning_rate": 0.008, "num_sampled_softmax": 500},
    {"num_units": 192, **_HASTY},
    {"num_units": 192, **_HASTY, "batch_size": 64},
)
# The same minutes are many passes over a small corpus, where dropout may pay.
_DROPPING = {**_HASTY, "dropout": 0.2}
_FOR_MANY_PASSES: tuple[Values, ...] = (
    {"num_units": 128, **_HASTY, "learning_rate": 0.008},
    {"num_units": 128, **_DROPPING},
    {"num_units": 128, **_DROPPING, "learning_rate": 0.008},
    {"num_units": 192, **_DROPPING},
    {"num_units": 192, **_DROPPING, "learning_rate": 0.008},
    {"num_units": 256, **_DROPPING},
)
_RECIPES = {"tatoeba": _FOR_ONE_PASS, "raw_multi30k": _FOR_MANY_PASSES}


def tuned(lab: Lab, corpus: str, study: Values) -> tuple[TranslationTask, Candidate]:
    """Gives the best recipe. Like the winner, it has the steps of the study's own machine."""
    data_dir = lab.data_dir(corpus)
    flags = {**_FLAGS, "train_minutes": study["train_minutes"]}
    layers = api.NMT_NAS.read("train", flags).layers
    planner = planning.plan(api.NMT_NAS, layers, data_dir, saved=study).planner
    assert planner, "A budget in minutes has one."

    def entrant(recipe: Values) -> Entrant:
        steps = planner.settings_for(recipe).training.num_train_steps
        candidate = Candidate({**recipe, "num_train_steps": steps})
        return Entrant(candidate.label, candidate, Role.FINALIST)

    task = TranslationTask.open(Path(data_dir), planner.settings_for({}))
    entrants = list(map(entrant, _RECIPES[corpus]))
    choice = DevChoice(task, entrants, [study["random_seed"]], SACREBLEU)
    folder = lab.study_dir(corpus, f"tutorial_{SUBFOLDER}")
    return task, choice.run(folder, WorkerConfig())[0].candidate
