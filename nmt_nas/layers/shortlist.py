"""Trains the output layer against a *shortlist*: a batch's own labels, and a sample of the rest.

A token that is drawn with probability p has its logit raised by -log p, which makes the shortlist's
sum of exponentials an unbiased estimate of the whole vocabulary's (Jean et al. 2015, section 3.1).
In a vocabulary that two languages share, half the tokens are never a label and seldom drawn.
"""

import numpy as np
import tensorflow as tf

from nmt_nas.kernels.gradients import take_rows

# Lets tokens that no training target has be drawn too, or nothing would hold their logits down.
_PRIOR_COUNT = 1.0


def draw_probabilities(counts: np.ndarray, size: int) -> np.ndarray:
    """Gives probabilities that add up to `size`, and are in proportion to the counts or else 1."""
    weights = counts + _PRIOR_COUNT
    is_certain = np.zeros(len(counts), bool)
    while not is_certain.all():
        scale = (size - is_certain.sum()) / weights[~is_certain].sum()
        newly_certain = ~is_certain & (weights * scale >= 1)
        if not newly_certain.any():
            return np.where(is_certain, 1, weights * scale).astype(np.float32)
        is_certain |= newly_certain
    return np.ones(len(counts), np.float32)


def shortlisted(
    outputs: tf.Tensor,
    table: tf.Tensor,
    labels: tf.Tensor,
    probabilities: np.ndarray,
    draws: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Gives the outputs, kernel and labels of a smaller layer that stands for outputs·tableᵀ.

    Args:
      outputs: [rows, units].
      table: [vocabulary, units].
      labels: [rows].
      probabilities: [vocabulary], from `draw_probabilities`.
      draws: [vocabulary], uniform from 0 to 1.
    """
    chances = tf.tensor_scatter_nd_update(probabilities, labels[:, None], tf.ones(tf.shape(labels)))
    is_listed = draws < chances
    listed = tf.where(is_listed)[:, 0]
    place_in_list = tf.cumsum(tf.cast(is_listed, tf.int32), exclusive=True)

    # One more unit, which is always 1, adds the corrections inside the product.
    corrections = -tf.math.log(tf.gather(chances, listed))
    kernel = tf.concat([tf.transpose(take_rows(table, listed)), corrections[None]], axis=0)
    outputs = tf.pad(outputs, [[0, 0], [0, 1]], constant_values=1.0)
    return outputs, kernel, tf.gather(place_in_list, labels)


def padded_shortlist(
    labels: tf.Tensor, counts: tf.Tensor, probabilities: np.ndarray, draws: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Gives the same list in one shape: whether each token is on it, and its logit's correction.

    `counts` [rows] is false for the labels of padding.
    """
    uses = tf.math.unsorted_segment_sum(tf.cast(counts, tf.float32), labels, len(probabilities))
    chances = tf.where(uses > 0, 1.0, probabilities)
    return draws < chances, -tf.math.log(chances)
