"""Runs a model on tokens: decoding, alignments and losses."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from nmt_nas.text.batches import BATCH_SPEC, Batch, evaluation_batches, make_batch
from nmt_nas.text.corpus import Corpus, Sentences, check_length
from nmt_nas.text.vocabulary import Vocabulary
from nmt_nas.training.devices import in_lanes
from nmt_nas.training.trainer import perplexity
from nmt_nas.translation.decoding import decode
from nmt_nas.translation.model import Predictor
from nmt_nas.translation.model_folder import ModelFolder
from nmt_nas.translation.settings import TranslationSettings

# On a CPU, larger batches are no faster: their logits no longer fit in the cache.
_CPU_SENTENCES = 128
_CPU_HYPOTHESES = 512
_DECODE_SIGNATURE = [
    BATCH_SPEC.source,
    tf.TensorSpec([None], tf.int32, "lengths"),
    tf.TensorSpec([None], tf.int32, "limits"),
    tf.TensorSpec([None], tf.int64, "seeds"),
    tf.TensorSpec([], tf.bool, "best_only"),
]


class Hypothesis(NamedTuple):
    ids: list[int]  # The end marker, if it was reached, also pads them.
    score: float  # The log-probability with beam search's penalties, or 0 if it was not asked for.


class Inference:
    """Each graph is traced once, when first used, and serves every batch shape."""

    def __init__(
        self,
        model: Predictor,
        vocabularies: Sequence[Vocabulary],
        settings: TranslationSettings,
        lanes: int = 1,
    ) -> None:
        self.model = model
        self.config = settings.decoding
        self.source, self.target = vocabularies
        self.first_seed = settings.training.random_seed << 32  # That of the first line's sample.
        self._lanes = lanes
        markers = (self.target.sos_id, self.target.eos_id)
        decode_batch = functools.partial(
            decode, model, self.config, markers, blocks_start=settings.blocks_start_marker
        )
        self.decode_batch = decode_batch

        def ids_alone(*inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            ids = decode_batch(*inputs, with_scores=False).ids
            return ids, tf.zeros(tf.shape(ids)[:2])

        self._decode_unscored = _traced(ids_alone, _DECODE_SIGNATURE)
        self._decode_scored = _traced(lambda *inputs: decode_batch(*inputs), _DECODE_SIGNATURE)
        self._loss = _traced(lambda batch: model.loss(batch), [BATCH_SPEC])
        self._alignments = _traced(lambda batch: model.alignments(batch), [BATCH_SPEC])

    @classmethod
    def load(
        cls,
        folder: ModelFolder,
        settings: TranslationSettings,
        prefix: Path | None = None,
        lanes: int = 1,
    ) -> Self:
        vocabularies = [side.vocabulary for side in folder.sides]
        return cls(folder.load_model(settings, prefix), vocabularies, settings, lanes)

    def total_loss(self, corpus: Corpus, batch_size: int) -> tuple[float, int]:
        """Gives the summed loss in nats, and the number of tokens that were predicted."""
        losses = in_lanes(self._loss, evaluation_batches(corpus, batch_size), self._lanes)
        total = sum(float(loss.total) for loss in losses)
        return total, sum(int(loss.predictions) for loss in losses)

    def perplexity(self, corpus: Corpus, batch_size: int) -> float:
        return perplexity(*self.total_loss(corpus, batch_size))

    def sentence_losses(self, corpus: Corpus) -> np.ndarray:
        """Gives `total_loss` for each pair on its own: [pairs, 2]."""
        batches = (make_batch(corpus, np.array([row])) for row in range(len(corpus)))
        losses = in_lanes(self._loss, batches, self._lanes)
        return np.array([(float(loss.total), int(loss.predictions)) for loss in losses])

    def encode(self, tokens: Sequence[str]) -> list[int]:
        return self.source.encode(tokens[: self.config.src_max_len_infer or None])

    def translate(self, sentences: Sequence[Sequence[str]]) -> list[list[str]]:
        """Gives the best tokens for each sentence."""
        found = self.decode(list(map(self.encode, sentences)))
        return [self.target.decode(hypotheses[0].ids) for hypotheses in found]

    def decode(
        self,
        sources: Sequence[Sequence[int]],
        limits: Sequence[int] | None = None,
        first_line: int = 0,
        best_only: bool = True,
        with_scores: bool = False,
    ) -> list[list[Hypothesis]]:
        """Gives each source's hypotheses, best first. Those of an empty source are empty.

        Args:
          sources: ids.
          limits: the most tokens to decode for each. By default, what the settings allow.
          first_line: the number of the first source's line, on which any sampling depends.
          best_only: lets a beam leave its other hypotheses unfinished.
          with_scores: also works out the scores, which slows greedy decoding.
        """
        for number, ids in enumerate(sources, start=first_line + 1):
            check_length(len(ids), f"Input line {number}", "--src_max_len_infer")
        if limits is None:
            limits = [self.config.step_limit(len(ids)) for ids in sources]
        step_limits = np.asarray(limits, np.int32)
        source = Sentences([index for ids in sources for index in ids], list(map(len, sources)))
        decode_batch = self._decode_scored if with_scores else self._decode_unscored
        results = [[Hypothesis([], 0.0)] * self.config.hypotheses for _ in sources]

        def decode_rows(rows: np.ndarray) -> None:
            padded = source.padded(rows, self.source.eos_id)
            seeds = self.first_seed + first_line + rows
            ids, scores = decode_batch(
                padded, source.lengths[rows], step_limits[rows], seeds, best_only
            )
            for row, own_ids, own_scores in zip(rows, ids.numpy(), scores.numpy(), strict=True):
                within_limit = own_ids[:, : step_limits[row]].tolist()
                results[row] = list(map(Hypothesis, within_limit, own_scores.tolist()))

        in_lanes(decode_rows, self._batches(source.lengths), self._lanes)
        return results

    def alignment(
        self, source: Sequence[int], output: Sequence[int], traced: bool = False
    ) -> np.ndarray:
        """Gives the attention weights [steps, source] behind `output`, up to its end marker.

        Tracing takes seconds, and so pays only for many sentences.
        """
        steps = min(len(output), len(self.target.decode(output)) + 1)
        batch = Batch(
            source=tf.constant([source]),
            source_length=tf.constant([len(source)]),
            target_input=tf.constant([[self.target.sos_id, *output[: steps - 1]]]),
            target_output=tf.constant([output[:steps]]),
            target_length=tf.constant([steps]),
        )
        weights = self._alignments(batch) if traced else self.model.alignments(batch)
        return np.asarray(weights[0])

    def _batches(self, lengths: np.ndarray) -> Iterator[np.ndarray]:
        """Gives the rows that are not empty, longest first, so that the lanes end together."""
        rows = np.argsort(lengths, kind="stable")[::-1][: np.count_nonzero(lengths)]
        # No lane is left without a batch.
        size = min(self.config.infer_batch_size, math.ceil(len(rows) / self._lanes))
        if not tf.config.get_visible_devices("GPU"):
            size = min(size, _CPU_SENTENCES, _CPU_HYPOTHESES // self.config.hypotheses)
        size = max(size, 1)
        for first in range(0, len(rows), size):
            yield rows[first : first + size]


def _traced(function: Callable[..., object], signature: Sequence[object]) -> Callable:
    traced: Callable = tf.function(function, input_signature=signature, autograph=False)
    return traced
