"""What each ingredient of `stock` adds on dev data at T / 3, found by leaving it out."""

import functools

from benchmarks.stock.trials import Lab
from nmt_nas.api import NMT_NAS, planning
from nmt_nas.settings import Values

_BUDGET = "T/3"
# Left out alone, each of these moves the scores by no more than a seed does.
_DOUBTFUL = (
    "normalised queries and keys",
    "small embeddings",
    "label smoothing",
    "one embedding",
)


def _changes(blocks: str) -> dict[str, Values]:
    """Gives the flags that take each ingredient away. The experiment `short` keeps them all."""
    return {
        "Muon": {"optimizer": "adam"},
        "the shortlist": {"num_sampled_softmax": 0},
        "convolutions": {"blocks": blocks.replace("conv+", "")},
        "normalised queries and keys": {"qk_norm": False},
        "rotary positions": {"positions": "sinusoidal"},
        "norms after": {"norm_position": "before"},
        "mixed lengths": {"mix_lengths": False},
        "small embeddings": {"embedding_scale": 1.0},
        "weight decay": {"weight_decay": 0.0},
        "label smoothing": {"label_smoothing": 0.0},
        "both dropouts": {"dropout": 0.0, "token_dropout": 0.0},
        "the decay to zero": {"decay_scheme": "inverse_sqrt", "average_decay": 0.99},
        "RMS norm and no biases": {"norm": "layer", "biases": True},
        "the squared ReLU": {"blocks": blocks.replace("ffn", "ffn:relu")},
        "one embedding": {"share_vocab": False},
    }


def leave_each_out(lab: Lab) -> None:
    """Every row has `stock`'s size and the same time, so a dearer model gets fewer steps."""
    size = _size(lab, _BUDGET)
    for name, change in _changes(size["blocks"]).items():
        work = functools.partial(lab.train_stock, lab.multi30k_dir, _BUDGET, {**size, **change})
        lab.table("ingredients").row({"left_out": name}, work)


def leave_doubtful_out(lab: Lab) -> None:
    """Gains that are too small to see one by one may add up, or come in a longer run."""
    flags = dict(_size(lab, "T"))
    changes = _changes(flags["blocks"])
    for name in _DOUBTFUL:
        flags |= changes[name]
    flags["blocks"] = flags["blocks"].replace("conv+", "").replace("ffn", "ffn:relu")
    work = functools.partial(lab.train_stock, lab.multi30k_dir, "T", flags)
    lab.table("ingredients").row({"left_out": "the six doubtful ones, at T"}, work)


def _size(lab: Lab, budget: str) -> Values:
    given = NMT_NAS.read("train", {"preset": "stock", "train_minutes": lab.minutes(budget)})
    model = planning.plan(NMT_NAS, given.layers, lab.multi30k_dir).settings.model
    return {"blocks": model.blocks, "num_units": model.num_units}
