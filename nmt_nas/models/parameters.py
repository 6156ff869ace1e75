"""The size of a translation model, without its data or any memory for its weights."""

import tensorflow as tf

from nmt_nas.layers.base import count_parameters
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.blocks.model import BlockModel
from nmt_nas.models.gnmt.config import ModelConfig
from nmt_nas.models.gnmt.model import Lexicon, Seq2Seq


def count_model_parameters(
    config: BlockConfig | ModelConfig, source_size: int, target_size: int
) -> int:
    with tf.Graph().as_default():  # A graph that never runs allocates no weights.
        if isinstance(config, BlockConfig):
            return count_parameters(BlockModel(config, source_size, target_size).named_weights())
        model = Seq2Seq(config, Lexicon(source_size), Lexicon(target_size))
        return count_parameters(model.named_weights())
