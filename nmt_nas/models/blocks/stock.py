"""The rule of `--preset=stock`: a block model and its recipe, for a corpus and a budget.

docs/training.md says how much of it was tuned, and how much is extrapolated. Imports no TensorFlow.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from nmt_nas.models.blocks.changes import StockChanges
from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.settings import Values
from nmt_nas.spaces.blocks import Blocks
from nmt_nas.translation.budget import Estimate, Estimator

# Counts of target tokens are in millions.
_MILLION = 1e6
_LEAST_STEPS_A_PASS = 30
_MOST_BATCH_TOKENS = 16_000
_ADAMS_SHARE_OF_THE_RATE = 0.2
_LEAST_SHORTLIST = 1000
_SHARE_OF_VOCABULARY_IN_SHORTLIST = 1 / 8
_SHARE_OF_TIME_FOR_SCORES = 0.02
_MOST_SCALED_DROPOUT = 0.6
# Norms after the sums are better with 17 and 24 sublayers, and clearly worse with 42.
_MOST_SUBLAYERS_FOR_NORMS_AFTER = 24
_NO_CHANGES = StockChanges()


class Budget(NamedTuple):
    minutes: float  # With none, the steps of the settings are the budget.
    share: float = 1.0  # Of the steps that it buys, for a race's early round.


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

    def values(self, changes: StockChanges = _NO_CHANGES) -> Values:
        return changes.shape(self.encoder_layers, self.decoder_layers, self.width)


SIZES = (
    Size(2, 1, 64, Reach(0, 0)),
    Size(2, 1, 96, Reach(0.5, 0)),
    Size(3, 2, 96, Reach(1.0, 0.02)),
    Size(3, 2, 128, Reach(2.5, 0.1)),
    Size(4, 3, 128, Reach(3.5, 0.2)),
    Size(5, 3, 192, Reach(12, 0.5)),
    Size(6, 4, 256, Reach(35, 1.5)),
    Size(6, 4, 384, Reach(120, 8)),
    Size(6, 6, 512, Reach(400, 30)),
)
# Where version 1 of the plan differs, by encoder layers, decoder layers and width.
_NEEDS_IN_VERSION_1 = {(5, 3, 192): Reach(12, 0.4)}
# What stock gives up under --engine=ctranslate2. `ctranslate2_form.py` has the reasons.
FOR_CTRANSLATE2 = {"encoder_layer": "self+ffn", "decoder_layer": "self+cross+ffn", "qk_norm": False}
FIXED_FOR_CTRANSLATE2 = (*FOR_CTRANSLATE2, "self_program", "cross_program", "conv_size", "rnn_cell")
STAND_IN = SIZES[0].values()
_ONLY_FOR_LIMITS = (Size(2, 1, 48, Reach(0, 0)), Size(1, 1, 32, Reach(0, 0)))


def choose(
    given: Values,
    estimator: Estimator,
    budget: Budget,
    is_allowed: Callable[[BlockSettings], bool],
) -> Values:
    """Gives the settings that `given` leaves open. Its `StockChanges` apply to the size chosen."""

    def settle(
        size: Size, changes: StockChanges, most_passes: float = math.inf
    ) -> tuple[Values, Reach]:
        """The recipe depends on the tokens, and they depend a little on the recipe."""
        shape = size.values(changes)
        chosen = shape
        for _ in range(3):
            settings = BlockSettings.from_values(chosen, given)
            estimate = estimator.estimate(settings)
            reach = _reach(estimate, budget, settings.training.num_train_steps)
            chosen = {**shape, **recipe(reach, settings, changes, most_passes)}
            chosen |= _for_speed(estimate, changes)
        return chosen, reach

    def is_within_limits(size: Size) -> bool:
        return is_allowed(BlockSettings.from_values(size.values(), given))

    size = next(filter(is_within_limits, (SIZES[0], *_ONLY_FOR_LIMITS)), _ONLY_FOR_LIMITS[-1])
    for larger in SIZES[1:]:
        _, reach = settle(larger, _NO_CHANGES)
        needs = _needs(larger, estimator.version)
        is_too_large = reach.trained < needs.trained or reach.corpus < needs.corpus
        if is_too_large or not is_within_limits(larger):
            break
        size = larger
    changes = StockChanges.from_values(given)
    most_passes = math.inf
    if changes.cap_dropout:
        _, unchanged = settle(size, _NO_CHANGES)
        most_passes = unchanged.passes
    chosen, _ = settle(size, changes, most_passes)
    return {name: value for name, value in chosen.items() if name not in given}


def recipe(
    reach: Reach,
    settings: BlockSettings,
    changes: StockChanges = _NO_CHANGES,
    most_passes: float = math.inf,
) -> Values:
    """A longer run has larger batches and a lower rate.

    More passes need more dropout, up to `most_passes`.
    """
    trained = max(reach.trained, 0.1)
    batch_tokens = min(
        1000 * trained**0.45, _MILLION * reach.corpus / _LEAST_STEPS_A_PASS, _MOST_BATCH_TOKENS
    )
    rate = 0.028 * trained**-0.3 * (128 / settings.model.num_units) ** 0.5
    if settings.training.optimizer == "adam":
        rate *= _ADAMS_SHARE_OF_THE_RATE
    doublings = math.log2(max(min(reach.passes, most_passes) / 2.5, 1))
    dropout = changes.dropout_scale * min(0.05 * doublings, 0.3)
    sublayers = sum(map(len, Blocks.parse(settings.model.blocks)))
    return {
        "norm_position": "after" if sublayers <= _MOST_SUBLAYERS_FOR_NORMS_AFTER else "before",
        "dropout": round(min(dropout, _MOST_SCALED_DROPOUT), 2),
        "token_dropout": round(changes.dropout_scale * min(0.04 * doublings, 0.15), 2),
        "learning_rate": float(f"{changes.rate_scale * rate:.2g}"),
        "batch_tokens": 100 * math.ceil(changes.batch_scale * batch_tokens / 100),
    }


def _needs(size: Size, plan_version: int) -> Reach:
    older = _NEEDS_IN_VERSION_1 if plan_version == 1 else {}
    return older.get((size.encoder_layers, size.decoder_layers, size.width), size.needs)


def _for_speed(estimate: Estimate, changes: StockChanges) -> Values:
    shortlist = _SHARE_OF_VOCABULARY_IN_SHORTLIST * estimate.load.target_vocab_size
    shortlist = max(_LEAST_SHORTLIST, 100 * round(shortlist / 100))
    steps_a_score = estimate.scoring_seconds / estimate.step_seconds
    thousands = math.ceil(steps_a_score / _SHARE_OF_TIME_FOR_SCORES / 1000)
    return {
        "num_sampled_softmax": math.ceil(changes.shortlist_scale * shortlist),
        "steps_per_checkpoint": 1000 * thousands,
    }


def _reach(estimate: Estimate, budget: Budget, steps: int) -> Reach:
    if budget.minutes:
        steps = estimate.steps_within(60 * budget.minutes, steps_per_checkpoint=2**31)
    a_step = estimate.load.target_tokens / _MILLION
    return Reach(budget.share * steps * a_step, estimate.steps_per_epoch * a_step)
