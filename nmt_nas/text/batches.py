"""The `tf.data` pipeline of padded batches."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from nmt_nas.text.corpus import Corpus
from nmt_nas.text.order import Order


class Batch(NamedTuple):
    """Padded with each side's end marker."""

    source: tf.Tensor  # [batch, source]
    source_length: tf.Tensor  # [batch]
    target_input: tf.Tensor  # [batch, target]: the start marker, then the tokens.
    target_output: tf.Tensor  # [batch, target]: the tokens, then the end marker.
    target_length: tf.Tensor  # [batch]: the tokens and one marker.


BATCH_SPEC = Batch(*(tf.TensorSpec([None] * rank, tf.int32) for rank in (2, 1, 2, 2, 1)))


def make_batch(corpus: Corpus, rows: np.ndarray) -> Batch:
    vocabulary = corpus.target_vocabulary
    target_output = corpus.target.padded(rows, vocabulary.eos_id, extra=1)
    return Batch(
        source=corpus.source.padded(rows, corpus.source_vocabulary.eos_id),
        source_length=corpus.source.lengths[rows],
        target_input=np.insert(target_output[:, :-1], 0, vocabulary.sos_id, axis=1),
        target_output=target_output,
        target_length=corpus.target.lengths[rows] + 1,
    )


def training_batches(corpus: Corpus, order: Order, start: int) -> tf.data.Dataset:
    """The endless batches that follow `start` steps."""
    return pipeline(lambda step: make_batch(corpus, order.rows(step)), start, BATCH_SPEC)


def evaluation_batches(corpus: Corpus, batch_size: int) -> Iterator[Batch]:
    """Every pair once, sorted by length."""
    by_length = np.argsort(corpus.target.lengths, kind="stable")
    for start in range(0, len(corpus), batch_size):
        yield make_batch(corpus, by_length[start : start + batch_size])


def pipeline(batch_at: Callable[[int], Any], start: int, spec: Any) -> tf.data.Dataset:
    """Makes batches, named tuples of arrays like `spec`, ahead of the steps that need them."""

    @tf.autograph.experimental.do_not_convert
    def load(index: tf.Tensor) -> Any:
        dtypes = [field.dtype for field in spec]
        arrays = tf.numpy_function(lambda index: batch_at(int(index)), [index], dtypes)
        return type(spec)(*map(tf.ensure_shape, arrays, (field.shape for field in spec)))

    # Closing an iterator waits for the autotuner, whose naps double: up to 40 idle seconds a child.
    options = tf.data.Options()
    options.autotune.enabled = False
    # Not `Dataset.counter`, whose graph is never freed.
    return tf.data.Dataset.range(start, 2**62).map(load).prefetch(2).with_options(options)
