import numpy as np
import tensorflow as tf

from nmt_nas.layers.sampled_softmax import draw_classes, total_sampled_loss


def test_loss_equals_tensorflows_on_the_same_draw():
    random = np.random.default_rng(0)
    outputs, kernel = (
        tf.Variable(random.normal(size=s), dtype=tf.float32) for s in ((5, 3), (3, 11))
    )
    drawn, odds = draw_classes(11, 4, tf.constant([1, 2], tf.int64))
    labels = tf.constant([int(drawn[0]), 10, 2, 2, 7])
    sampled = (tf.cast(drawn, tf.int64), tf.gather(odds, labels)[:, None], tf.gather(odds, drawn))
    with tf.GradientTape(persistent=True) as tape:
        ours = total_sampled_loss(outputs, kernel, labels, drawn, odds)
        losses = tf.nn.sampled_softmax_loss(
            tf.transpose(kernel),
            tf.zeros(11),
            labels[:, None],
            outputs,
            4,
            11,
            sampled_values=sampled,
        )
        theirs = tf.reduce_sum(losses)
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    for source in (outputs, kernel):
        np.testing.assert_allclose(
            tape.gradient(ours, source), tape.gradient(theirs, source), atol=1e-5
        )


def test_draws_are_distributed_as_tensorflows():
    tf.random.set_seed(0)

    def draw_both(step):
        ours, chances = draw_classes(30, 10, tf.stack([tf.constant(0, tf.int64), step]))
        theirs = tf.random.log_uniform_candidate_sampler([[0]], 1, 10, True, 30)[0]
        return ours, theirs, chances

    @tf.function(autograph=False)
    def draw_many():
        types = (tf.int32, tf.int64, tf.float32)
        return tf.map_fn(draw_both, tf.range(1000, dtype=tf.int64), fn_output_signature=types)

    ours, theirs, chances = draw_many()
    our_shares = np.bincount(np.ravel(ours)) / 1000
    np.testing.assert_allclose(our_shares, np.bincount(np.ravel(theirs)) / 1000, atol=0.06)
    np.testing.assert_allclose(np.mean(chances, axis=0), our_shares, atol=0.06)
