"""Paper 1's strategy (section 3.3): an LSTM controller, PPO and a moving-average baseline."""

from typing import Any

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.search.strategies.base import Proposal, Strategy, StrategyState
from nmt_nas.search.strategies.ppo_settings import PPOSettings
from nmt_nas.spaces.space import DecisionSpace

_BLOCK = 16  # Proposals that are sampled at once, in about the time of one.


class PPOStrategy(Strategy):
    SETTINGS = PPOSettings
    SPACE = DecisionSpace
    space: DecisionSpace
    config: PPOSettings
    _arrays: dict[str, np.ndarray]
    # The latest block of choices and logits, which holds while the weights stay as they are.
    _drawn: dict[int, tuple[np.ndarray, np.ndarray]]

    def begin(self) -> None:
        if self.config.controller_batch_size % self.devices:
            raise InputError("--controller_batch_size must be a multiple of --controller_devices.")
        # It loads TensorFlow, which --help and the other strategies do without.
        from nmt_nas.search.strategies.ppo_update import Policy

        option_counts = [len(options) for options in self.space.decisions]
        self._policy = Policy(option_counts, self.config, self.seed, self.devices)
        self._policy.start_from(self.space.odds())
        self._average = 0.0
        self._num_rewards = 0
        self._batch: list[dict[str, Any]] = []  # The episodes told since the last update.
        self._note_new_weights()

    @property
    def baseline(self) -> float:
        """The moving average of rewards, corrected for its start at 0."""
        return self._average / (1 - self.config.controller_baseline_decay**self._num_rewards)

    def ask(self, proposal_id: int) -> Proposal:
        block, index = divmod(proposal_id, _BLOCK)
        if block not in self._drawn:
            ids = range(block * _BLOCK, (block + 1) * _BLOCK)
            self._drawn = {block: self._policy.draw([self.random(number) for number in ids])}
        choices, logits = self._drawn[block]
        return self._proposal(proposal_id, choices[index].tolist(), logits[index])

    def adopt(self, proposal_id: int, architecture: str) -> Proposal:
        """It is taught as if the controller had drawn it."""
        choices = self.space.choices(architecture)
        return self._proposal(proposal_id, choices, self._policy.logits_along(choices))

    def tell(self, proposal: Proposal, reward: float | None) -> None:
        if reward is None:
            return
        decay = self.config.controller_baseline_decay
        self._average = decay * self._average + (1 - decay) * reward
        self._num_rewards += 1
        self._batch.append({**proposal.notes, "reward": reward})
        if len(self._batch) < self.config.controller_batch_size:
            return
        self._policy.update(
            choices=[episode["choices"] for episode in self._batch],
            logits=[episode["logits"] for episode in self._batch],
            rewards=[episode["reward"] for episode in self._batch],
            baseline=self.baseline,
        )
        self._batch = []
        self._note_new_weights()

    def state(self) -> StrategyState:
        values = {
            "average": self._average,
            "rewards": self._num_rewards,
            "batch": list(self._batch),
        }
        return StrategyState(values, self._arrays)

    def restore(self, state: StrategyState) -> None:
        self._average = state.values["average"]
        self._num_rewards = state.values["rewards"]
        self._batch = list(state.values["batch"])
        for name, variable in self._policy.named_state.items():
            variable.assign(state.arrays[name])
        self._note_new_weights()

    @classmethod
    def logits_of(cls, proposal: Proposal) -> list[list[float]]:
        return list(proposal.notes["logits"])

    def _proposal(self, proposal_id: int, choices: list[int], logits: np.ndarray) -> Proposal:
        # The reward may come after several updates, and PPO needs the odds as they were now.
        rows = zip(logits.tolist(), self.space.decisions, strict=True)
        notes = {"choices": choices, "logits": [row[: len(options)] for row, options in rows]}
        return Proposal(proposal_id, self.space.architecture(choices), notes)

    def _note_new_weights(self) -> None:
        self._drawn = {}
        self._arrays = {name: value.numpy() for name, value in self._policy.named_state.items()}
