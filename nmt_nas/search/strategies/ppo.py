"""Paper 1's strategy (section 3.3): an LSTM controller, PPO and a moving-average baseline."""

from typing import Any

import numpy as np
import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.search.config import ControllerSearch
from nmt_nas.search.strategies.base import Proposal, Strategy, StrategyState
from nmt_nas.search.strategies.controller import ABSENT, Controller
from nmt_nas.search.strategies.ppo_update import PPOUpdate
from nmt_nas.spaces.space import DecisionSpace
from nmt_nas.training.devices import driver_strategy

_BLOCK = 16  # Proposals that are sampled at once, in about the time of one.


class PPOStrategy(Strategy):
    space: DecisionSpace
    config: ControllerSearch
    _arrays: dict[str, np.ndarray]
    _drawn: dict[int, list[np.ndarray]]  # The latest block, while the weights stay as they are.

    def begin(self) -> None:
        space, config, seed, devices = self.space, self.config, self.seed, self.devices
        if config.controller_batch_size % devices:
            raise InputError("--controller_batch_size must be a multiple of --controller_devices.")
        distribution = driver_strategy(devices)
        with distribution.scope():
            self.controller = Controller(list(map(len, space.decisions)), seed)
        self._update = PPOUpdate(self.controller, config, distribution)
        self._sample = tf.function(self.controller.sample, autograph=False)
        self._average, self._num_rewards = 0.0, 0
        self._batch: list[dict[str, Any]] = []
        self._read_arrays()

    @property
    def baseline(self) -> float:
        """The moving average of rewards, corrected for its start at 0."""
        return self._average / (1 - self.config.controller_baseline_decay**self._num_rewards)

    def ask(self, proposal_id: int) -> Proposal:
        block, index = divmod(proposal_id, _BLOCK)
        if block not in self._drawn:
            self._drawn = {block: self._draw(block)}
        choices, logits = (array[:, index].tolist() for array in self._drawn[block])
        return self._proposal(proposal_id, choices, logits)

    def adopt(self, proposal_id: int, architecture: str) -> Proposal:
        """Taught as if the controller had drawn it."""
        choices = self.space.choices(architecture)
        tokens = np.pad(choices + self.controller.first_tokens, (1, 0))[None, :-1]
        logits = self.controller(tf.constant(tokens, tf.int32))[0].numpy().tolist()
        return self._proposal(proposal_id, choices, logits)

    def _proposal(self, proposal_id: int, choices: list[int], logits: list[Any]) -> Proposal:
        # The reward may come after several updates, and PPO needs the odds as they were now.
        logits = [
            row[: len(options)] for row, options in zip(logits, self.space.decisions, strict=True)
        ]
        notes = {"choices": choices, "logits": logits}
        return Proposal(proposal_id, self.space.architecture(choices), notes)

    def tell(self, proposal: Proposal, reward: float | None) -> None:
        if reward is None:
            return
        decay = self.config.controller_baseline_decay
        self._average = decay * self._average + (1 - decay) * reward
        self._num_rewards += 1
        self._batch.append({**proposal.notes, "reward": reward})
        if len(self._batch) < self.config.controller_batch_size:
            return
        width = self.controller.most_options
        logits = [[row + [ABSENT] * (width - len(row)) for row in e["logits"]] for e in self._batch]
        self._update.apply(
            np.array([episode["choices"] for episode in self._batch], np.int32),
            np.array(logits, np.float32),
            np.array([episode["reward"] for episode in self._batch]),
            self.baseline,
        )
        self._batch = []
        self._read_arrays()

    def state(self) -> StrategyState:
        values = {
            "average": self._average,
            "rewards": self._num_rewards,
            "batch": list(self._batch),
        }
        return StrategyState(values, self._arrays)

    def restore(self, state: StrategyState) -> None:
        self._average, self._num_rewards = state.values["average"], state.values["rewards"]
        self._batch = list(state.values["batch"])
        for name, variable in self._update.named_state.items():
            variable.assign(state.arrays[name])
        self._read_arrays()

    def _draw(self, block: int) -> list[np.ndarray]:
        shape = (self.controller.num_decisions, self.controller.most_options)
        ids = range(block * _BLOCK, (block + 1) * _BLOCK)
        draws = [self.random(n).uniform(1e-20, 1 - 1e-7, shape) for n in ids]
        return [t.numpy() for t in self._sample(tf.constant(np.stack(draws, 1), tf.float32))]

    def _read_arrays(self) -> None:
        """Call it when the weights have changed."""
        self._drawn = {}
        self._arrays = {name: value.numpy() for name, value in self._update.named_state.items()}
