"""What training and decoding need of a translation model. `settings.py` says how to make one."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from nmt_nas.kernels.nests import Nest
from nmt_nas.text.batches import Batch
from nmt_nas.training.gradients import Loss


class Stepper(NamedTuple):
    """A model that has read a batch of sources, and can now decode one step at a time."""

    state: Nest  # [sentences, ...] each. Every hypothesis gets its own copy.
    memory: Nest  # [sentences, ...] each, shared by a sentence's hypotheses.
    # From (step, tokens [rows], state, memory): logits, alignments or None, and the new state.
    advance: Callable[[tf.Tensor, tf.Tensor, Nest, Nest], tuple[tf.Tensor, Any, Nest]]


class Predictor(Protocol):
    """A model, or an ensemble of them."""

    def __call__(self, batch: Batch) -> tf.Tensor:
        """Gives logits [batch, target, vocabulary], reading the batch's own targets."""

    def loss(self, batch: Batch, seed: tf.Tensor | None = None) -> Loss:
        """Gives the summed cross-entropy. A `seed` turns on dropout and other aids to training."""

    def stepper(self, source: tf.Tensor, lengths: tf.Tensor) -> Stepper:
        """Encodes ids [batch, source], of at least one token each."""

    def alignments(self, batch: Batch) -> tf.Tensor:
        """Gives attention weights [batch, target, source], if the settings say that it has any."""


class TranslationModel(Predictor, Protocol):
    @property
    def weights(self) -> list[tf.Variable]:
        """All of its variables, frozen ones too."""

    def named_weights(self) -> dict[str, tf.Variable]:
        """Gives the trainable ones, by their names in a checkpoint."""

    def initialize(self, seed: int) -> None:
        """Draws the first weights."""
