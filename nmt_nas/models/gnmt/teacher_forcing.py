"""Runs the decoder over a known target, as in training: each step reads the true previous token."""

from typing import Literal, cast

import tensorflow as tf

from nmt_nas.kernels.gradients import add
from nmt_nas.kernels.nests import Nest, tensors_of, with_tensors
from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.products import dense
from nmt_nas.kernels.scan import scan
from nmt_nas.layers.attention import Memory, align
from nmt_nas.layers.dropout import Dropout
from nmt_nas.models.gnmt.decoder import Decoder, DecoderState, DecoderWeights, Start

Field = Literal["output", "alignment"]  # Of a `StepResult`.


def teacher_force(
    decoder: Decoder,
    start: Start,
    embedded: tf.Tensor,
    packing: Packing,
    dropout: Dropout,
    field: Field,
) -> tf.Tensor:
    """Returns one field of every step's result, packed: [rows, units] or [rows, source].

    Args:
      decoder: the decoder.
      start: from `decoder.start`.
      embedded: the embeddings of the target's packed input tokens, [rows, width].
      packing: the target's layout.
      dropout: for the input of every layer.
      field: which of the two to return.
    """
    if decoder.has_attention_layer and not decoder.feeds_first_layer:
        # No later step reads the attention, so it is computed for all steps at once.
        cell_weights = start.weights._replace(attention_layer=(), scorer=())
        cells_alone = start._replace(memory=(), weights=cell_weights)
        outputs = _run_steps(decoder, cells_alone, embedded, packing, dropout, "output")
        return _attend_at_once(decoder, start, outputs, packing)[field]
    return _run_steps(decoder, start, embedded, packing, dropout, field)


def _run_steps(
    decoder: Decoder,
    start: Start,
    embedded: tf.Tensor,
    packing: Packing,
    dropout: Dropout,
    field: Field,
) -> tf.Tensor:
    def step(inputs: Nest, state: DecoderState, weights: DecoderWeights, memory: Nest) -> Nest:
        projected, masks = inputs
        result = decoder.step(projected, state, weights, memory, masks)
        return [getattr(result, field)], result.state

    # The backward loop replays each step, so the masks are drawn beforehand and are its inputs.
    rows = tf.shape(embedded)[0]
    masks = [dropout.mask(rows, width) if width else () for width in decoder.step_input_widths]

    per_sentence = (start.state, start.memory)
    longest_first = [packing.ranked(tensor) for tensor in tensors_of(per_sentence)]
    state, memory = with_tensors(per_sentence, longest_first)

    projected = dense(dropout(embedded), start.embedding_kernel)
    (results,) = scan(
        step,
        packing,
        inputs=(projected, masks),
        state=state,
        weights=start.weights,
        context=memory,
        num_outputs=1,
    )
    return results


def _attend_at_once(
    decoder: Decoder, start: Start, outputs: tf.Tensor, packing: Packing
) -> dict[Field, tf.Tensor]:
    """Computes the standard architecture's attention from the top layer's outputs [rows, units]."""
    memory = cast(Memory, start.memory)
    queries = packing.unpack(outputs)  # [batch, target, units]
    scores = decoder.scorer(start.keys, start.source_lengths, queries, packing.lengths)
    alignments = align(scores, memory.is_real, decoder.scorer.deviation_limit)
    if decoder.config.output_attention:
        contexts = packing.pack(memory.values(alignments))
        outputs = add(start.weights.attention_layer(outputs), contexts)
    return {"output": outputs, "alignment": packing.pack(alignments)}
