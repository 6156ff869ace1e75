"""Runs a model on text: decoding and perplexity."""

import functools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from nmt_nas.seq2seq.config import DecodeConfig
from nmt_nas.seq2seq.decoding import decode
from nmt_nas.seq2seq.model import Seq2Seq
from nmt_nas.text.batches import BATCH_SPEC, evaluation_batches
from nmt_nas.text.corpus import Corpus, Sentences
from nmt_nas.text.vocabulary import Vocabulary
from nmt_nas.training.trainer import perplexity


class Inference:
    """Each graph is traced once, when first used, and serves every batch shape."""

    def __init__(
        self, model: Seq2Seq, vocabularies: Sequence[Vocabulary], config: DecodeConfig
    ) -> None:
        self._source, self._target = vocabularies
        self._config = config
        vector = tf.TensorSpec([None], tf.int32)
        self.decode_batch = tf.function(
            functools.partial(decode, model, config, (self._target.sos_id, self._target.eos_id)),
            input_signature=[BATCH_SPEC.source, vector, vector, tf.TensorSpec([None], tf.int64)],
            autograph=False,
        )
        self._loss = tf.function(
            lambda batch: model.loss(batch), input_signature=[BATCH_SPEC], autograph=False
        )

    def perplexity(self, corpus: Corpus, batch_size: int) -> float:
        losses = [self._loss(batch) for batch in evaluation_batches(corpus, batch_size)]
        total = sum(float(loss.total) for loss in losses)
        return perplexity(total, sum(int(loss.predictions) for loss in losses))

    def translate(self, sentences: Sequence[Sequence[str]], first_seed: int = 0) -> list[list[str]]:
        """The best tokens for each sentence. Sentence i samples with seed `first_seed` + i."""
        config = self._config
        encoded = [self._source.encode(s[: config.src_max_len_infer or None]) for s in sentences]
        source = Sentences([index for ids in encoded for index in ids], list(map(len, encoded)))
        by_length = np.argsort(source.lengths, kind="stable")[np.sum(source.lengths == 0) :]
        results: list[list[str]] = [[] for _ in sentences]
        for first in range(0, len(by_length), config.infer_batch_size):
            rows = by_length[first : first + config.infer_batch_size]
            lengths = source.lengths[rows]
            limits = np.broadcast_to(config.tgt_max_len_infer or 2 * lengths + 10, lengths.shape)
            padded = source.padded(rows, self._source.eos_id)
            decoded = self.decode_batch(padded, lengths, limits.astype(np.int32), first_seed + rows)
            for row, ids in zip(rows, decoded.ids.numpy()[:, 0].tolist(), strict=True):
                results[row] = self._target.decode(ids)
        return results
