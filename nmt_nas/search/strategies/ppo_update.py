"""The controller as a policy that PPO improves. The only file that imports TF-Agents."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from nmt_nas.search.strategies.controller import ABSENT, Controller
from nmt_nas.search.strategies.ppo_settings import PPOSettings
from nmt_nas.training.devices import driver_strategy

# TF-Agents imports Gym, which we do not use and which prints a notice.
with contextlib.redirect_stderr(io.StringIO()):
    from tf_agents.agents.ppo.ppo_clip_agent import PPOClipAgent
    from tf_agents.networks.network import Network
    from tf_agents.specs import BoundedTensorSpec
    from tf_agents.trajectories import StepType, Trajectory, time_step_spec

_CLIP = 0.2


class Policy:
    """An episode is one architecture: a step for each decision, and the reward after the last."""

    def __init__(
        self, option_counts: Sequence[int], config: PPOSettings, seed: int, device_count: int
    ) -> None:
        devices = driver_strategy(device_count)
        with devices.scope():
            controller = Controller(option_counts, seed)
        self._controller = controller
        self._devices = devices
        self._epochs = config.controller_epochs
        self._sample = tf.function(controller.sample, autograph=False)
        observation = BoundedTensorSpec([], tf.int32, 0, controller.num_tokens - 1)
        # It warns about the legacy optimiser, whose moments can be named and saved one by one.
        with devices.scope(), contextlib.redirect_stderr(io.StringIO()):
            self._baseline = _Baseline(observation)
            optimizer = tf.keras.optimizers.legacy.Adam(config.controller_learning_rate)
            self._agent = _Agent(
                time_step_spec(observation),
                BoundedTensorSpec([], tf.int32, 0, controller.most_options - 1),
                optimizer,
                actor_net=_Actor(observation, controller),
                value_net=self._baseline,
                importance_ratio_clipping=_CLIP,
                entropy_regularization=config.controller_entropy_weight,
                discount_factor=1.0,
                value_pred_loss_coef=0.0,
                num_epochs=1,  # Its epochs are unrolled in the graph; `update` repeats one instead.
                normalize_rewards=False,
                normalize_observations=False,
            )
            self.named_state = {**controller.named_weights(), "adam_steps": optimizer.iterations}
            for name, weight in controller.named_weights().items():
                for slot in ("m", "v"):
                    self.named_state[f"{name}/{slot}"] = optimizer.add_slot(weight, slot)
        self._train = tf.function(
            lambda shares: devices.run(self._agent.train, (shares,)), autograph=False
        )

    def start_from(self, odds: Sequence[np.ndarray]) -> None:
        """Makes an untrained controller draw each decision's options with about these chances."""
        weight = self._controller.named_weights()["0/head_biases"]
        biases = np.zeros(weight.shape, np.float32)
        for decision, chances in enumerate(odds):
            biases[decision, : len(chances)] = np.log(chances / chances.max())
        weight.assign(biases)

    def draw(self, generators: Sequence[np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
        """Gives choices [episodes, decisions] and their logits, an episode for each generator."""
        shape = (self._controller.num_decisions, self._controller.most_options)
        uniforms = [random.uniform(1e-20, 1 - 1e-7, shape) for random in generators]
        choices, logits = self._sample(tf.constant(np.stack(uniforms, axis=1), tf.float32))
        return choices.numpy().T, logits.numpy().swapaxes(0, 1)

    def logits_along(self, choices: Sequence[int]) -> np.ndarray:
        """Gives the logits [decisions, options] that it would meet in making these choices."""
        tokens = np.pad(choices + self._controller.first_tokens, (1, 0))[None, :-1]
        return np.asarray(self._controller(tf.constant(tokens, tf.int32))[0])

    def update(
        self,
        choices: Sequence[Sequence[int]],
        logits: Sequence[Sequence[list[float]]],
        rewards: Sequence[float],
        baseline: float,
    ) -> None:
        """Learns from `choices` [episodes, decisions], and the logits that each was drawn from."""
        self._baseline.value.assign(baseline)
        width = self._controller.most_options
        padded = [[row + [ABSENT] * (width - len(row)) for row in episode] for episode in logits]
        episodes = self._episodes(
            np.array(choices, np.int32), np.array(padded, np.float32), np.array(rewards)
        )

        def share(context: tf.distribute.experimental.ValueContext) -> Trajectory:
            rows = slice(context.replica_id_in_sync_group, None, context.num_replicas_in_sync)
            return tf.nest.map_structure(lambda array: tf.constant(array[rows]), episodes)

        shares = self._devices.experimental_distribute_values_from_function(share)
        for _ in range(self._epochs):
            self._train(shares)

    def _episodes(self, choices: np.ndarray, logits: np.ndarray, rewards: np.ndarray) -> Trajectory:
        # TF-Agents drops the last step's reward, so a boundary step follows the decisions.
        batch_size, decisions = choices.shape
        step_types = np.array([StepType.FIRST, *[StepType.MID] * (decisions - 1), StepType.LAST])
        is_final_decision = np.arange(decisions + 1) == decisions - 1
        boundary_logits = np.full_like(logits[:, :1], ABSENT)
        boundary_logits[..., 0] = 0

        def every_row(values: np.ndarray) -> np.ndarray:
            return np.tile(values, [batch_size, 1])

        return Trajectory(
            step_type=every_row(step_types),
            observation=np.pad(choices + self._controller.first_tokens, [(0, 0), (1, 0)]),
            action=np.pad(choices, [(0, 0), (0, 1)]),
            policy_info={"dist_params": {"logits": np.concatenate([logits, boundary_logits], 1)}},
            next_step_type=every_row(np.roll(step_types, -1)),
            reward=np.outer(rewards, is_final_decision).astype(np.float32),
            discount=every_row((~is_final_decision).astype(np.float32)),
        )


class _Agent(PPOClipAgent):
    def get_loss(
        self,
        time_steps: Any,
        actions: tf.Tensor,
        act_log_probs: tf.Tensor,
        returns: tf.Tensor,
        normalized_advantages: tf.Tensor,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        # TF-Agents standardises advantages on each replica, which would cancel the baseline.
        advantages = returns - kwargs["old_value_predictions"]
        return super().get_loss(
            time_steps, actions, act_log_probs, returns, advantages, *args, **kwargs
        )


class _Actor(Network):
    def __init__(self, observation: BoundedTensorSpec, controller: Controller) -> None:
        super().__init__(observation)
        self._controller = controller

    def call(self, tokens: tf.Tensor, step_type: Any = (), network_state: Any = ()) -> Any:
        # Training passes whole episodes; TF-Agents probes the network with single steps.
        is_step = tokens.shape.rank == 1
        logits = self._controller(tokens[:, None])[:, 0] if is_step else self._controller(tokens)
        return tfp.distributions.Categorical(logits), network_state


class _Baseline(Network):
    """The value network that TF-Agents insists on: the moving average, whatever the step."""

    def __init__(self, observation: BoundedTensorSpec) -> None:
        super().__init__(observation)
        self.value = tf.Variable(0.0, trainable=False)

    def call(self, tokens: tf.Tensor, step_type: Any = (), network_state: Any = ()) -> Any:
        return tf.fill(tf.shape(tokens), self.value), network_state
