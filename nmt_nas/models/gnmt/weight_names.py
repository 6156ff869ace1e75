"""The names of the weights in a checkpoint. They are the tutorial's, so one reader serves both."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nmt_nas.layers.base import Layer
from nmt_nas.layers.embedding import PretrainedEmbedding

if TYPE_CHECKING:
    from nmt_nas.models.gnmt.model import Seq2Seq

_ENCODER = "dynamic_seq2seq/encoder"
_DECODER = "dynamic_seq2seq/decoder"
_CELL_SCOPES = {
    "lstm": "basic_lstm_cell",
    "gru": "gru_cell",
    "layer_norm_lstm": "layer_norm_basic_lstm_cell",
    "nas": "nas_cell",
    "tree": "tree_cell",
}


def weight_name(scope: str, name: str) -> str:
    """An embedding's one weight is named by its scope alone."""
    return scope if name == "table" else f"{scope}/{name}"


def layers_by_scope(model: "Seq2Seq") -> dict[str, Layer]:
    config, encoder, decoder = model.config, model.encoder, model.decoder
    cell_scope = _CELL_SCOPES[config.unit_type]
    layers: dict[str, Layer] = {}

    def add_embedding(folder: str, name: str, embedding: Layer) -> None:
        is_pretrained = isinstance(embedding, PretrainedEmbedding)
        layers[f"{folder}/{'pretrain_embeddings/emb_mat_var' if is_pretrained else name}"] = (
            embedding
        )

    def add_stack(scope: str, cells: Sequence[Layer]) -> None:
        for index, cell in enumerate(cells):
            position = f"/multi_rnn_cell/cell_{index}" if len(cells) > 1 else ""
            layers[f"{scope}{position}/{cell_scope}"] = cell

    if config.shares_vocab:
        add_embedding("embeddings", "embedding_share", model.target_embedding)
    else:
        add_embedding("embeddings/encoder", "embedding_encoder", model.source_embedding)
        add_embedding("embeddings/decoder", "embedding_decoder", model.target_embedding)

    if encoder:
        for direction, stack in zip(("fw", "bw"), encoder.two_way, strict=False):
            add_stack(f"{_ENCODER}/bidirectional_rnn/{direction}", stack.cells)
        if encoder.one_way:
            add_stack(f"{_ENCODER}/rnn", encoder.one_way.cells)

    attention_scope = f"{_DECODER}/attention"
    if decoder.is_gnmt:
        attention_scope = f"{_DECODER}/multi_rnn_cell/cell_0_attention/attention"
        layers[f"{attention_scope}/{cell_scope}"] = decoder.cells[0]
        for index in range(1, len(decoder.cells)):
            layers[f"{_DECODER}/multi_rnn_cell/cell_{index}/{cell_scope}"] = decoder.cells[index]
    else:
        add_stack(attention_scope if config.attends else _DECODER, decoder.cells)
    if config.attends:
        family = config.attention.split("_")[-1]
        layers[f"{attention_scope}/{family}_attention"] = decoder.scorer
        layers[f"{_DECODER}/memory_layer"] = decoder.memory_layer
    if decoder.has_attention_layer:
        layers[f"{attention_scope}/attention_layer"] = decoder.attention_layer
    layers[f"{_DECODER}/output_projection"] = model.output_projection
    return layers
