"""The rule of `--preset=stock`: a block model and its recipe, for a corpus and a budget.

docs/blocks.md says how much of it was tuned, and how much is extrapolated. Imports no TensorFlow.
"""

import math
from typing import NamedTuple

from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.settings import Values
from nmt_nas.translation.budget import Estimate, Estimator

# Counts of target tokens are in millions.
_MILLION = 1e6
_LEAST_STEPS_A_PASS = 30
_MOST_BATCH_TOKENS = 16_000
_ADAMS_SHARE_OF_THE_RATE = 0.2
_LEAST_SHORTLIST = 1000
_SHARE_OF_VOCABULARY_IN_SHORTLIST = 1 / 8
_SHARE_OF_TIME_FOR_SCORES = 0.02


class Reach(NamedTuple):
    """What a budget buys, in millions of target tokens."""

    trained: float
    corpus: float

    @property
    def passes(self) -> float:
        return self.trained / self.corpus


class Size(NamedTuple):
    encoder_layers: int
    decoder_layers: int
    width: int
    needs: Reach  # With fewer tokens of either kind, a smaller size is better.

    def values(self) -> Values:
        encoder = f"{self.encoder_layers}x:conv+self+ffn"
        decoder = f"{self.decoder_layers}x:conv+self+cross+ffn"
        return {"blocks": f"{encoder}/{decoder}", "num_units": self.width}


SIZES = (
    Size(2, 1, 64, Reach(0, 0)),
    Size(2, 1, 96, Reach(0.5, 0)),
    Size(3, 2, 96, Reach(1.0, 0.02)),
    Size(3, 2, 128, Reach(2.5, 0.1)),
    Size(4, 3, 128, Reach(3.5, 0.2)),
    Size(5, 3, 192, Reach(12, 0.4)),
    Size(6, 4, 256, Reach(35, 1.5)),
    Size(6, 4, 384, Reach(120, 8)),
    Size(6, 6, 512, Reach(400, 30)),
)
STAND_IN = SIZES[0].values()


def choose(given: Values, estimator: Estimator, minutes: float) -> Values:
    """Gives the settings that `given` leaves open. Without `minutes`, its steps are the budget."""

    def settle(size: Size) -> tuple[Values, Reach]:
        """The recipe depends on the tokens, and they depend a little on the recipe."""
        chosen = size.values()
        for _ in range(3):
            settings = BlockSettings.from_values(chosen, given)
            estimate = estimator.estimate(settings)
            reach = _reach(estimate, minutes, settings.training.num_train_steps)
            chosen = {**size.values(), **recipe(reach, settings), **_for_speed(estimate)}
        return chosen, reach

    chosen, _ = settle(SIZES[0])
    for size in SIZES[1:]:
        larger, reach = settle(size)
        if reach.trained < size.needs.trained or reach.corpus < size.needs.corpus:
            break
        chosen = larger
    return {name: value for name, value in chosen.items() if name not in given}


def recipe(reach: Reach, settings: BlockSettings) -> Values:
    """A longer run has larger batches and a lower rate. More passes need more dropout."""
    trained = max(reach.trained, 0.1)
    batch_tokens = min(
        1000 * trained**0.45, _MILLION * reach.corpus / _LEAST_STEPS_A_PASS, _MOST_BATCH_TOKENS
    )
    rate = 0.028 * trained**-0.3 * (128 / settings.model.num_units) ** 0.5
    if settings.training.optimizer == "adam":
        rate *= _ADAMS_SHARE_OF_THE_RATE
    doublings = math.log2(max(reach.passes / 2.5, 1))
    return {
        "dropout": round(min(0.05 * doublings, 0.3), 2),
        "token_dropout": round(min(0.04 * doublings, 0.15), 2),
        "learning_rate": float(f"{rate:.2g}"),
        "batch_tokens": 100 * math.ceil(batch_tokens / 100),
    }


def _for_speed(estimate: Estimate) -> Values:
    shortlist = _SHARE_OF_VOCABULARY_IN_SHORTLIST * estimate.load.target_vocab_size
    steps_a_score = estimate.scoring_seconds / estimate.step_seconds
    thousands = math.ceil(steps_a_score / _SHARE_OF_TIME_FOR_SCORES / 1000)
    return {
        "num_sampled_softmax": max(_LEAST_SHORTLIST, 100 * round(shortlist / 100)),
        "steps_per_checkpoint": 1000 * thousands,
    }


def _reach(estimate: Estimate, minutes: float, steps: int) -> Reach:
    if minutes:
        steps = estimate.steps_within(60 * minutes, steps_per_checkpoint=2**31)
    a_step = estimate.load.target_tokens / _MILLION
    return Reach(steps * a_step, estimate.steps_per_epoch * a_step)
