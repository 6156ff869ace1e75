"""Runs a model on text: decoding, alignments and perplexity."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import tensorflow as tf

from nmt_nas.models.gnmt.config import Settings
from nmt_nas.text.batches import BATCH_SPEC, Batch, evaluation_batches
from nmt_nas.text.corpus import Corpus, Sentences, check_length
from nmt_nas.text.vocabulary import Vocabulary
from nmt_nas.training.devices import in_lanes
from nmt_nas.training.gradients import Trainable
from nmt_nas.training.trainer import perplexity
from nmt_nas.translation.decoding import Decodable, decode
from nmt_nas.translation.model_folder import ModelFolder

# On a CPU, larger batches are no faster: their logits no longer fit in the cache.
_CPU_SENTENCES, _CPU_HYPOTHESES = 128, 512


class TranslationModel(Trainable, Decodable, Protocol):
    @property
    def weights(self) -> list[tf.Variable]: ...

    def initialize(self, seed: int) -> None: ...

    def alignments(self, batch: Batch) -> tf.Tensor: ...


class Inference:
    """Each graph is traced once, when first used, and serves every batch shape."""

    def __init__(
        self,
        model: TranslationModel,
        vocabularies: Sequence[Vocabulary],
        settings: Settings,
        lanes: int = 1,
    ) -> None:
        self.model, self.config, self._lanes = model, settings.decoding, lanes
        self.source, self.target = vocabularies
        self.first_seed = settings.training.random_seed << 32
        vector, seeds = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.int64)
        signature = [BATCH_SPEC.source, vector, vector, seeds, tf.TensorSpec([], tf.bool)]
        markers = (self.target.sos_id, self.target.eos_id)
        self.decode_batch = decode_batch = functools.partial(decode, model, self.config, markers)
        # Without the scores, greedy decoding needs no softmax.
        self._ids = tf.function(
            lambda *inputs: decode_batch(*inputs).ids, input_signature=signature, autograph=False
        )
        self._loss = tf.function(
            lambda batch: model.loss(batch), input_signature=[BATCH_SPEC], autograph=False
        )

    @classmethod
    def load(
        cls, folder: ModelFolder, settings: Settings, prefix: Path | None = None, lanes: int = 1
    ) -> Self:
        sides = folder.sides()
        model = settings.build_model(sides)
        folder.load_weights(model.named_weights(), settings.decoding, prefix)
        return cls(model, [side.vocabulary for side in sides], settings, lanes)

    def perplexity(self, corpus: Corpus, batch_size: int) -> float:
        losses = in_lanes(self._loss, evaluation_batches(corpus, batch_size), self._lanes)
        total = sum(float(loss.total) for loss in losses)
        return perplexity(total, sum(int(loss.predictions) for loss in losses))

    def sentence_losses(self, corpus: Corpus) -> np.ndarray:
        """[sentences, 2]: the summed loss and the predictions of each, by target length."""
        losses = in_lanes(self._loss, evaluation_batches(corpus, 1), self._lanes)
        return np.array([(float(loss.total), int(loss.predictions)) for loss in losses])

    def encode(self, tokens: Sequence[str]) -> list[int]:
        return self.source.encode(tokens[: self.config.src_max_len_infer or None])

    def translate(self, sentences: Sequence[Sequence[str]], first_line: int = 0) -> list[list[str]]:
        """The best tokens for each sentence."""
        encoded = list(map(self.encode, sentences))
        limits = [self.config.step_limit(len(ids)) for ids in encoded]
        return [self.target.decode(found[0]) for found in self.decode(encoded, limits, first_line)]

    def decode(
        self,
        sources: Sequence[Sequence[int]],
        limits: Sequence[int],
        first_line: int = 0,
        best_only: bool = True,
    ) -> list[list[list[int]]]:
        """Each source's hypotheses, best first, and empty for an empty source.

        What a source samples depends on its line's number, which starts at `first_line`.
        With `best_only`, a beam's other hypotheses may be unfinished.
        """
        for number, ids in enumerate(sources, start=first_line + 1):
            check_length(len(ids), f"Input line {number}", "--src_max_len_infer")
        config, step_limits = self.config, np.asarray(limits, np.int32)
        source = Sentences([index for ids in sources for index in ids], list(map(len, sources)))
        by_length = np.argsort(source.lengths, kind="stable")[np.sum(source.lengths == 0) :]
        results: list[list[list[int]]] = [[[]] * config.hypotheses] * len(sources)

        def decode_rows(rows: np.ndarray) -> None:
            padded, lengths = source.padded(rows, self.source.eos_id), source.lengths[rows]
            seeds = self.first_seed + first_line + rows
            ids = self._ids(padded, lengths, step_limits[rows], seeds, best_only)
            for row, hypotheses in zip(rows, ids.numpy(), strict=True):
                results[row] = hypotheses[:, : step_limits[row]].tolist()

        # Longest first, so that the lanes end together. No lane is left without a batch.
        size = min(config.infer_batch_size, math.ceil(len(by_length) / self._lanes))
        if not tf.config.get_visible_devices("GPU"):
            size = min(size, _CPU_SENTENCES, _CPU_HYPOTHESES // config.hypotheses)
        size = max(size, 1)
        batches = (
            by_length[::-1][first : first + size] for first in range(0, len(by_length), size)
        )
        in_lanes(decode_rows, batches, self._lanes)
        return results

    def alignment(self, source: Sequence[int], output: Sequence[int]) -> np.ndarray:
        """The attention weights [steps, source] that gave `output`, up to its end marker."""
        steps = min(len(output), len(self.target.decode(output)) + 1)
        target = [[self.target.sos_id, *output[: steps - 1]]]
        fields = ([source], [len(source)], target, [output[:steps]], [steps])
        return np.asarray(self.model.alignments(Batch(*map(tf.constant, fields)))[0])
