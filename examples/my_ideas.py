"""A plugin: an op, a strategy and a task. docs/extending.md walks through it."""

import numpy as np
import tensorflow as tf

from nmt_nas import api


@api.register_op("swish")
def swish(x: tf.Tensor) -> tf.Tensor:
    return x * tf.sigmoid(x)


@api.register_strategy("climb")
class HillClimbing(api.Strategy):
    """Always changes the best architecture so far."""

    def begin(self) -> None:
        self.best = ""
        self.reward = -1.0

    def ask(self, proposal_id: int) -> api.Proposal:
        random = np.random.default_rng([self.seed, proposal_id])
        text = self.space.neighbor(self.best, random) if self.best else self.space.sample(random)
        return api.Proposal(proposal_id, text)

    def tell(self, proposal: api.Proposal, reward: float | None) -> None:
        if reward is not None and reward >= self.reward:
            self.best = proposal.architecture
            self.reward = reward

    def state(self) -> api.StrategyState:
        return api.StrategyState({"best": self.best, "reward": self.reward})

    def restore(self, state: api.StrategyState) -> None:
        self.best = state.values["best"]
        self.reward = state.values["reward"]


@api.register_task("variety")
class Variety(api.Task):
    """A toy, in place of training: the more kinds of op an architecture has, the better."""

    metrics = ("kinds",)

    def train(self, job: api.Job) -> api.Outcome:
        (architecture,) = job.candidate.values()
        return api.Outcome("complete", metrics={"kinds": len(set(architecture.split(",")))})
