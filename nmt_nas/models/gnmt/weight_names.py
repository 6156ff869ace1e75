"""The names of the weights in a checkpoint. They are the tutorial's, so one reader serves both.

A weight's name is its layer's *scope*, a slash, and its name within that layer.
"""

from collections.abc import Sequence

from nmt_nas.layers.base import Layer
from nmt_nas.layers.embedding import PretrainedEmbedding
from nmt_nas.models.gnmt.decoder import Decoder
from nmt_nas.models.gnmt.encoder import Encoder

Scopes = dict[str, Layer]

_ENCODER = "dynamic_seq2seq/encoder"
_DECODER = "dynamic_seq2seq/decoder"
OUTPUT_PROJECTION_SCOPE = f"{_DECODER}/output_projection"
_CELL_SCOPES = {
    "lstm": "basic_lstm_cell",
    "gru": "gru_cell",
    "layer_norm_lstm": "layer_norm_basic_lstm_cell",
    "nas": "nas_cell",
    "tree": "tree_cell",
}


def weight_name(scope: str, name: str) -> str:
    """Returns a weight's full name. An embedding's one weight is named by its scope alone."""
    return scope if name == "table" else f"{scope}/{name}"


def embedding_scopes(source: Layer, target: Layer) -> Scopes:
    """Names the two sides' embeddings, which may be one and the same."""
    if source is target:
        return _embedding_scope("embeddings", "embedding_share", target)
    return {
        **_embedding_scope("embeddings/encoder", "embedding_encoder", source),
        **_embedding_scope("embeddings/decoder", "embedding_decoder", target),
    }


def encoder_scopes(encoder: Encoder, unit_type: str) -> Scopes:
    scopes: Scopes = {}
    if encoder.two_way:
        forward, backward = encoder.two_way
        scopes |= _stack_scopes(f"{_ENCODER}/bidirectional_rnn/fw", forward.cells, unit_type)
        scopes |= _stack_scopes(f"{_ENCODER}/bidirectional_rnn/bw", backward.cells, unit_type)
    if encoder.one_way:
        scopes |= _stack_scopes(f"{_ENCODER}/rnn", encoder.one_way.cells, unit_type)
    return scopes


def decoder_scopes(decoder: Decoder) -> Scopes:
    config = decoder.config
    if not config.attends:
        return _stack_scopes(_DECODER, decoder.cells, config.unit_type)

    # The tutorial wraps attention around the first cell in GNMT, and else around all of them.
    if decoder.is_gnmt:
        attention = f"{_DECODER}/multi_rnn_cell/cell_0_attention/attention"
        cell_scope = _CELL_SCOPES[config.unit_type]
        scopes: Scopes = {f"{attention}/{cell_scope}": decoder.cells[0]}
        for index in range(1, len(decoder.cells)):
            scopes[f"{_DECODER}/multi_rnn_cell/cell_{index}/{cell_scope}"] = decoder.cells[index]
    else:
        attention = f"{_DECODER}/attention"
        scopes = _stack_scopes(attention, decoder.cells, config.unit_type)

    family = config.attention.split("_")[-1]  # "luong", "bahdanau" or "stack".
    scopes[f"{attention}/{family}_attention"] = decoder.scorer
    scopes[f"{_DECODER}/memory_layer"] = decoder.memory_layer
    if decoder.has_attention_layer:
        scopes[f"{attention}/attention_layer"] = decoder.attention_layer
    return scopes


def _embedding_scope(parent: str, name: str, embedding: Layer) -> Scopes:
    if isinstance(embedding, PretrainedEmbedding):
        name = "pretrain_embeddings/emb_mat_var"
    return {f"{parent}/{name}": embedding}


def _stack_scopes(parent: str, cells: Sequence[Layer], unit_type: str) -> Scopes:
    cell_scope = _CELL_SCOPES[unit_type]
    if len(cells) == 1:
        return {f"{parent}/{cell_scope}": cells[0]}
    return {
        f"{parent}/multi_rnn_cell/cell_{index}/{cell_scope}": cell
        for index, cell in enumerate(cells)
    }
