"""Puts a block model's weights into CTranslate2's description of a Transformer."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from ctranslate2.specs import common_spec, transformer_spec

from nmt_nas.layers import positions
from nmt_nas.layers.sublayers import sinusoids
from nmt_nas.models.blocks.architecture import Architecture
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.blocks.ctranslate2_form import FUNCTIONS, LAYERS
from nmt_nas.models.blocks.heads import Attention
from nmt_nas.models.blocks.sublayer import Sublayer
from nmt_nas.models.blocks.sublayers.feed_forward import ACTIVATIONS, FeedForward
from nmt_nas.text.vocabulary import Vocabulary

Weights = Mapping[str, np.ndarray]  # By their names in a checkpoint.
Spec = Any


def transformer(
    config: BlockConfig, weights: Weights, vocabularies: Sequence[Vocabulary], longest: int
) -> Spec:
    """`config` must have no `obstacle`. No sentence may have over `longest` tokens."""
    architecture = Architecture.of(config)
    table = weights["embedding"]

    encoding = _Side("encoder", architecture.encoder, config, weights)
    encoder = encoding.build(transformer_spec.TransformerEncoderSpec, longest)
    encoder.embeddings[0].weight = weights.get("source_embedding", table)

    decoding = _Side("decoder", architecture.decoder, config, weights)
    decoder = decoding.build(transformer_spec.TransformerDecoderSpec, longest)
    decoder.embeddings.weight = table
    decoder.projection.weight = table

    spec = transformer_spec.TransformerSpec(encoder, decoder)
    source, target = vocabularies
    spec.register_source_vocabulary(list(source.tokens))
    spec.register_target_vocabulary(list(target.tokens))
    spec.validate()
    return spec


class _Side:
    def __init__(
        self, name: str, sublayers: Sequence[Sublayer], config: BlockConfig, weights: Weights
    ) -> None:
        self._name = name
        self._sublayers = sublayers
        self._config = config
        self._weights = weights
        self._heads = cast(Attention, sublayers[0]).heads

    def build(self, kind: type[Spec], longest: int) -> Spec:
        config = self._config
        layer_size = len(LAYERS[self._name])
        is_rotary = config.positions == "rotary"
        last = cast(FeedForward, self._sublayers[-1])
        spec = kind(
            num_layers=len(self._sublayers) // layer_size,
            num_heads=self._heads,
            pre_norm=config.norm_position == "before",
            activation=common_spec.Activation[FUNCTIONS[last.activation]],
            ffn_glu=True,  # A layer without a gate drops it again.
            rms_norm=config.norm == "rms",
            rotary_dim=0 if is_rotary else None,  # 0 turns all of a head's units.
            rotary_base=positions.BASE,
            qk_norm=config.qk_norm,
        )
        spec.scale_embeddings = np.float32(config.embedding_scale * config.num_units**0.5)
        if not is_rotary:
            # Without a table, the engine would add its own sinusoids, which start at position 1.
            table = sinusoids(np.arange(longest), config.num_units).numpy()
            spec.position_encodings.encodings = table * (config.positions == "sinusoidal")
        if config.norm_position == "before":
            self._norm(spec.layer_norm, "top_norm")

        for index, sublayer in enumerate(self._sublayers):
            layer = spec.layer[index // layer_size]
            scope = f"layer_{index}"
            if isinstance(sublayer, FeedForward):
                part = layer.ffn
                self._feed_forward(part, scope, sublayer.activation)
            elif sublayer.reads_source:
                part = layer.attention
                self._attention(part, scope, [["query"], ["key", "value"], ["output"]])
            else:
                part = layer.self_attention
                self._attention(part, scope, [["query", "key", "value"], ["output"]])
            self._norm(part.layer_norm, f"norm_{index}")
        return spec

    def _attention(self, spec: Spec, scope: str, joined: Sequence[Sequence[str]]) -> None:
        """Each list in `joined` names the projections that are one product in the engine."""
        for linear, names in zip(spec.linear, joined, strict=True):
            self._linear(linear, scope, names)
        if self._config.qk_norm:
            depth = self._config.num_units // self._heads
            spec.q_norm.gamma = np.ones(depth, np.float32)
            spec.k_norm.gamma = np.ones(depth, np.float32)
            spec.queries_scale = np.float32(self._read(scope, "score_gain") * depth**-0.5)

    def _feed_forward(self, spec: Spec, scope: str, activation: str) -> None:
        self._linear(spec.linear_0, scope, ["inner"])
        self._linear(spec.linear_1, scope, ["outer"])
        if ACTIVATIONS[activation].is_gated:
            self._linear(spec.linear_0_noact, scope, ["gated"])
        elif activation == "relu2":
            self._linear(spec.linear_0_noact, scope, ["inner"])
        else:
            del spec.linear_0_noact

    def _linear(self, spec: Spec, scope: str, names: Sequence[str]) -> None:
        """The engine's matrices are [outputs, inputs]."""
        kernels = [self._read(scope, f"{name}/kernel").T for name in names]
        spec.weight = np.ascontiguousarray(np.concatenate(kernels))
        if self._config.biases:
            spec.bias = np.concatenate([self._read(scope, f"{name}/bias") for name in names])

    def _norm(self, spec: Spec, scope: str) -> None:
        no_gain = np.ones(self._config.num_units, np.float32)
        spec.gamma = self._weights.get(f"{self._name}/{scope}/gamma", no_gain)
        if self._config.norm == "layer":
            spec.beta = self._read(scope, "beta")

    def _read(self, scope: str, name: str) -> np.ndarray:
        return self._weights[f"{self._name}/{scope}/{name}"]
