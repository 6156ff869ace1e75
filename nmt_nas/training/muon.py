"""Muon (Jordan et al. 2024): momentum, with each matrix's step made nearly orthogonal.

A step is scaled to a fixed root mean square, near that of Adam's steps, so that one learning rate
and one weight decay serve both optimisers (Liu et al. 2025, section 2.2).
"""

import collections
from collections.abc import Mapping

import tensorflow as tf

from nmt_nas.training.config import MUON_ITERATIONS, TrainingConfig

_SLOT = "Muon"
STEP_RMS = 0.12
# Jordan et al.'s polynomial a·s + b·s³ + c·s⁵, which takes singular values to about 1 quickly.
_A = 3.4445
_B = -4.7750
_C = 2.0315
_MOST_IN_A_STACK = 8  # Several stacks keep every core at work.


def takes(name: str, weight: tf.Variable) -> bool:
    """Muon is for linear maps. Embeddings, gains and biases are left to Adam."""
    return name.endswith("kernel") and weight.shape.rank == 2


class Muon:
    """Make it under the strategy's scope."""

    def __init__(self, weights: Mapping[str, tf.Variable], config: TrainingConfig) -> None:
        self._weights = weights
        self._decay = config.muon_momentum
        self.moments = {
            f"{name}/{_SLOT}": tf.Variable(tf.zeros(weight.shape), trainable=False)
            for name, weight in weights.items()
        }

    def apply(self, grads: Mapping[str, tf.Tensor], rate: tf.Tensor) -> None:
        """Runs only once, outside the replicas. Matrices of one shape share their products."""
        by_shape: dict[tuple[int, ...], dict[str, tf.Tensor]] = collections.defaultdict(dict)
        for name, grad in grads.items():
            moment = self.moments[f"{name}/{_SLOT}"]
            momentum = self._decay * moment + grad
            moment.assign(momentum)
            by_shape[tuple(grad.shape)][name] = grad + self._decay * momentum  # Nesterov's.

        for shape, directions in by_shape.items():
            names = list(directions)
            for first in range(0, len(names), _MOST_IN_A_STACK):
                stacked = names[first : first + _MOST_IN_A_STACK]
                steps = orthogonalize(tf.stack([directions[name] for name in stacked]))
                steps *= rate * STEP_RMS * max(shape) ** 0.5
                for name, step in zip(stacked, tf.unstack(steps), strict=True):
                    self._weights[name].assign_sub(step)


def orthogonalize(matrices: tf.Tensor) -> tf.Tensor:
    """Takes each U·S·Vᵀ of [matrices, m, n] to about U·Vᵀ, by Newton-Schulz iterations."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    matrices *= tf.math.rsqrt(tf.reduce_sum(tf.square(matrices), [1, 2], keepdims=True) + 1e-20)
    identity = tf.eye(min(matrices.shape[1:]))
    for _ in range(MUON_ITERATIONS):
        gram = tf.matmul(matrices, matrices, transpose_a=is_tall, transpose_b=not is_tall)
        factor = tf.matmul(gram, _C * gram + _B * identity) + _A * identity
        matrices = tf.matmul(matrices, factor) if is_tall else tf.matmul(factor, matrices)
    return matrices
