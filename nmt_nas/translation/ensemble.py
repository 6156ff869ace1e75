"""Several models of one vocabulary as one, which predicts the mean of their probabilities."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.kernels.nests import Nest
from nmt_nas.text.batches import Batch
from nmt_nas.training.gradients import Loss
from nmt_nas.translation.model import Predictor, Stepper
from nmt_nas.translation.model_folder import ModelFolder
from nmt_nas.translation.settings import TranslationSettings


def load_ensemble(folders: Sequence[ModelFolder], settings: TranslationSettings) -> Predictor:
    """Loads the first folder's model with `settings`, and joins it with the others, if any."""
    first, *others = folders
    for other in others:
        pairs = zip(first.sides, other.sides, strict=True)
        same_tokens = all(ours.vocabulary.tokens == its.vocabulary.tokens for ours, its in pairs)
        if not same_tokens or not first.tokenizer().splits_like(other.tokenizer()):
            raise InputError(
                f"{first.path} and {other.path} cannot be an ensemble: their vocabularies or "
                "tokenisers differ."
            )
    model = first.load_model(settings)
    if not others:
        return model
    return Ensemble([model, *(other.load_model(other.settings) for other in others)])


class Ensemble:
    def __init__(self, models: Sequence[Predictor]) -> None:
        self._models = models

    def __call__(self, batch: Batch) -> tf.Tensor:
        return _log_of_mean([model(batch) for model in self._models])

    def loss(self, batch: Batch, seed: tf.Tensor | None = None) -> Loss:
        """It is only for scoring: an ensemble does not train."""
        log_probs = tf.gather(self(batch), batch.target_output, batch_dims=2)
        is_real = tf.sequence_mask(batch.target_length, tf.shape(log_probs)[1])
        total = -tf.reduce_sum(tf.boolean_mask(log_probs, is_real))
        predictions = tf.reduce_sum(batch.target_length)
        words = predictions + tf.reduce_sum(batch.source_length)
        return Loss(total, predictions, predictions, words)

    def alignments(self, batch: Batch) -> tf.Tensor:
        return tf.reduce_mean([model.alignments(batch) for model in self._models], axis=0)

    def stepper(self, source: tf.Tensor, lengths: tf.Tensor) -> Stepper:
        steppers = [model.stepper(source, lengths) for model in self._models]

        def advance(step: tf.Tensor, tokens: tf.Tensor, states: Nest, memories: Nest) -> Any:
            members = zip(steppers, states, memories, strict=True)
            results = [one.advance(step, tokens, state, memory) for one, state, memory in members]
            logits, alignments, new_states = zip(*results, strict=True)
            found = [alignment for alignment in alignments if alignment is not None]
            alignment = tf.reduce_mean(found, axis=0) if found else None
            return _log_of_mean(logits), alignment, list(new_states)

        states = [stepper.state for stepper in steppers]
        memories = [stepper.memory for stepper in steppers]
        return Stepper(states, memories, advance)


def _log_of_mean(logits: Sequence[tf.Tensor]) -> tf.Tensor:
    log_probs = tf.stack([tf.nn.log_softmax(one) for one in logits])
    return tf.reduce_logsumexp(log_probs, axis=0) - math.log(len(logits))
