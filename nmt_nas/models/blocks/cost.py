"""A block model's cost: that of its sublayers, and of what stands around them."""

from nmt_nas.models.blocks.architecture import Architecture
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.costs import output_cost
from nmt_nas.training.cost import Cost, DecodingCost, Load

_PASSES_OF_A_NORM = {"rms": 9, "layer": 18}
_PASSES_OF_A_SUM = 2
_PASSES_OF_DROPOUT = 2
_OPS_OF_THE_LAYOUT = 150  # Embeddings, and the indices that all sublayers share.


def step_cost(config: BlockConfig, load: Load) -> Cost:
    width = config.num_units
    passes = _PASSES_OF_A_NORM[config.norm] + _PASSES_OF_A_SUM
    if config.dropout:
        passes += _PASSES_OF_DROPOUT

    total = Cost(ops=_OPS_OF_THE_LAYOUT, launches=_OPS_OF_THE_LAYOUT)
    for sublayer, place in Architecture.of(config).placed():
        total += sublayer.cost(place, load) + Cost.of_passes(passes, place.tokens(load) * width)
    # Each side's embedding and top norm come to about two sublayers' passes.
    total += Cost.of_passes(2 * passes, (load.source_tokens + load.target_tokens) * width)

    table_rows = load.target_vocab_size + (0 if config.share_vocab else load.source_vocab_size)
    total += Cost(weights=table_rows * width, values=4 * table_rows * width)
    classes = min(config.num_sampled_softmax or load.target_vocab_size, load.target_vocab_size)
    return total + output_cost(load.target_tokens, width, classes)


def decoding_cost(config: BlockConfig, sentence: Load) -> DecodingCost:
    around = Cost.of_passes(_PASSES_OF_A_NORM[config.norm] + _PASSES_OF_A_SUM, values=0)
    encoder = Cost()
    decoder = Cost()
    for sublayer, place in Architecture.of(config).placed():
        if place.is_decoder:
            decoder += sublayer.decoding_cost(place, sentence) + around
        else:
            encoder += sublayer.cost(place, sentence) + around
    return DecodingCost(
        encoder_launches=encoder.launches,
        encoder_products=encoder.products,
        steps=sentence.target_tokens,
        decoder_ops=decoder.ops,
        decoder_weights=decoder.weights,
        output_weights=sentence.target_vocab_size * config.num_units,
    )
