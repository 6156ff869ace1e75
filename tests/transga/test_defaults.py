from transga.config import TransformerSettings


def test_the_block_models_defaults_do_not_reach_a_genome():
    settings = TransformerSettings.from_values({})
    assert settings.decoding.infer_batch_size == 32
    assert (settings.training.optimizer, settings.training.hold_share) == ("adam", 0)
    assert not settings.batches.mix_lengths
    blocks = settings.block_config
    assert (blocks.embedding_scale, blocks.token_dropout, blocks.num_sampled_softmax) == (1, 0, 0)
