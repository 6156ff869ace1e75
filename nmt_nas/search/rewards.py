"""Turns a child's dev score into its reward: a number that is never negative, higher for better."""

import dataclasses
import math
import statistics
from collections.abc import Sequence

from nmt_nas.scores import Metric
from nmt_nas.search.config import SearchConfig

# A child of this size and speed keeps its reward under any penalty.
_USUAL_PARAMETERS = 1e6
_USUAL_STEP_SECONDS = 0.1
# The paper's formula needs a positive score. It holds down to this one.
_LEAST_SCORE = 1e-9
_LARGEST_EXPONENT = 40  # Keeps a reward's square within float32, in which PPO learns.


@dataclasses.dataclass(frozen=True)
class Rewards:
    """Paper 1, equation 1: (score / scale)², or (scale / score)² where lower is better.

    A metric that is declared to be signed earns exp(±score / scale) instead. If any other turns
    out negative, its rewards keep the scores' order, though they hardly differ in size.
    Rewards are not clipped at 1, which would erase the ranking of the best children.
    """

    metric: Metric
    search: SearchConfig

    def of(self, score: float, parameters: int = 0, step_seconds: float = 0.0) -> float:
        """Gives the reward, with any penalties for the size and speed that are known."""
        reward = self._unpenalized(score)
        if parameters:
            reward /= (parameters / _USUAL_PARAMETERS) ** self.search.parameter_penalty
        if step_seconds:
            reward /= (step_seconds / _USUAL_STEP_SECONDS) ** self.search.time_penalty
        return float(reward)

    def score(self, reward: float) -> float:
        """Gives the score that earns `reward` without penalties."""
        metric = self.metric
        scale = self.search.reward_scale
        if not reward:  # That of a child with no score.
            return math.inf if metric.lower_is_better else 0.0
        if metric.can_be_negative:
            return metric.gain(scale * _stretched(math.log(reward)))
        past_the_edge = reward / self._papers(_LEAST_SCORE)
        if metric.lower_is_better:
            shortfall = past_the_edge - 1
            score = scale / math.sqrt(reward)
        else:
            shortfall = 1 / past_the_edge - 1
            score = scale * math.sqrt(reward)
        return _LEAST_SCORE - scale * shortfall if shortfall > 0 else score

    def best_and_median(self, rewards: Sequence[float]) -> tuple[float, float]:
        """Gives them as scores."""
        return self.score(max(rewards)), statistics.median(map(self.score, rewards))

    def _unpenalized(self, score: float) -> float:
        metric = self.metric
        scale = self.search.reward_scale
        if metric.can_be_negative:
            return math.exp(_squeezed(metric.gain(score) / scale))
        if score >= _LEAST_SCORE:
            return self._papers(score)
        shortfall = (_LEAST_SCORE - score) / scale
        if metric.lower_is_better:
            return self._papers(_LEAST_SCORE) * (1 + shortfall)
        if metric.can_be_negative is False:  # No score is worse, so it need not stay above 0.
            return 0.0
        return self._papers(_LEAST_SCORE) / (1 + shortfall)

    def _papers(self, score: float) -> float:
        scale = self.search.reward_scale
        ratio = scale / score if self.metric.lower_is_better else score / scale
        return ratio**2


def _squeezed(exponent: float) -> float:
    """Leaves a small exponent as it is, and keeps the order of those that would overflow."""
    excess = max(0.0, abs(exponent) - _LARGEST_EXPONENT)
    return exponent - math.copysign(excess - math.log1p(excess), exponent)


def _stretched(squeezed: float) -> float:
    """Undoes `_squeezed`."""
    excess = max(0.0, abs(squeezed) - _LARGEST_EXPONENT)
    return squeezed + math.copysign(math.expm1(excess) - excess, squeezed)
