"""The rule of `--preset=stock`: a block model and its recipe, for a corpus and a budget.

It was tuned on dev data, as docs/blocks.md describes. Imports no TensorFlow.
"""

import math
from typing import NamedTuple

from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.settings import Values
from nmt_nas.translation.budget import Estimator


class Size(NamedTuple):
    encoder_layers: int
    decoder_layers: int
    width: int
    # It is the best size once the budget and the corpus have so many target tokens.
    least_trained_tokens: float
    least_corpus_tokens: float

    def values(self) -> Values:
        encoder = f"{self.encoder_layers}x:conv+self+ffn"
        decoder = f"{self.decoder_layers}x:conv+self+cross+ffn"
        return {"blocks": f"{encoder}/{decoder}", "num_units": self.width}


SIZES = (
    Size(2, 1, 96, 0, 0),
    Size(2, 1, 128, 1e6, 0),
    Size(3, 2, 128, 3e6, 0),
    Size(4, 2, 192, 1.2e7, 0),
    Size(4, 3, 256, 4e7, 1e6),
    Size(6, 3, 384, 1.5e8, 5e6),
    Size(6, 6, 512, 5e8, 2e7),
)
STAND_IN = SIZES[0].values()
_SHORTLIST = 1000
_SHARE_OF_TIME_FOR_SCORES = 0.01


class Reach(NamedTuple):
    """What a budget buys, in target tokens."""

    trained_tokens: float
    corpus_tokens: float

    @property
    def passes(self) -> float:
        return self.trained_tokens / self.corpus_tokens


def choose(given: Values, estimator: Estimator, minutes: float) -> Values:
    """Gives the settings that `given` leaves open. Without `minutes`, its steps are the budget."""

    def settle(size: Size) -> tuple[Values, Reach]:
        """The recipe depends on the tokens, and they depend a little on the recipe."""
        chosen = size.values()
        for _ in range(2):
            settings = BlockSettings.from_values(chosen, given)
            reach = _reach(settings, estimator, minutes)
            chosen = {**size.values(), **recipe(reach, settings.model.num_units)}
        return chosen, reach

    chosen, _ = settle(SIZES[0])
    for size in SIZES[1:]:
        larger, reach = settle(size)
        if reach.trained_tokens < size.least_trained_tokens:
            break
        if reach.corpus_tokens < size.least_corpus_tokens:
            break
        chosen = larger

    estimate = estimator.estimate(BlockSettings.from_values(chosen, given))
    steps_between_scores = (
        estimate.scoring_seconds / estimate.step_seconds / _SHARE_OF_TIME_FOR_SCORES
    )
    chosen["steps_per_checkpoint"] = 1000 * math.ceil(steps_between_scores / 1000)
    return {name: value for name, value in chosen.items() if name not in given}


def recipe(reach: Reach, width: int) -> Values:
    millions = max(reach.trained_tokens / 1e6, 0.1)
    return {
        "dropout": round(min(0.3, max(0.0, 0.06 * math.log2(max(reach.passes, 1) / 2))), 2),
        "learning_rate": float(f"{0.025 * (128 / width) ** 0.5 * millions**-0.2:.2g}"),
        "batch_tokens": 100 * round(12 * millions**0.4),
    }


def _reach(settings: BlockSettings, estimator: Estimator, minutes: float) -> Reach:
    estimate = estimator.estimate(settings)
    steps = settings.training.num_train_steps
    if minutes:
        steps = estimate.steps_within(60 * minutes, steps_per_checkpoint=2**31)
    tokens_a_step = estimate.load.target_tokens
    return Reach(steps * tokens_a_step, estimate.steps_per_epoch * tokens_a_step)
