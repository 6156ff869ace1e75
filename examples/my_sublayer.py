"""A plugin: the sublayer `mean`, which gives each position the mean of its sentence so far."""

from typing import Any

import tensorflow as tf

from nmt_nas import api
from nmt_nas.api.sublayers import Branch, Cost, Load, Pass, Place, Step, Sublayer


@api.register_sublayer("mean")
class RunningMean(Sublayer):
    """The average attention of Zhang et al. 2018, without its gate."""

    def build(self, place: Place) -> Branch:
        return RunningMeanBranch(place)

    def cost(self, place: Place, load: Load) -> Cost:
        tokens = place.tokens(load)
        projection = Cost.of_projection(tokens, place.width, place.width)
        return projection + Cost.of_passes(12, tokens * place.width)


class RunningMeanBranch(Branch):
    def __init__(self, place: Place) -> None:
        super().__init__()
        self.width = place.width
        self.project = self.add_part("output", place.projection(place.width, place.width))

    def full_pass(self, rows: tf.Tensor, context: Pass) -> tf.Tensor:
        layout = context.layout
        sums = tf.cumsum(layout.unpack(rows, layout.padded_length), axis=1)
        counts = tf.cast(layout.positions + 1, tf.float32)[:, None]
        return self.project(layout.pack(sums) / counts)

    def first_cache(self, batch_size: tf.Tensor) -> Any:
        return tf.zeros([batch_size, self.width]), tf.zeros([batch_size, 1])

    def step(self, rows: tf.Tensor, context: Step) -> tuple[tf.Tensor, Any]:
        earlier_sum, earlier_count = context.cache
        total = earlier_sum + rows
        count = earlier_count + 1
        return self.project(total / count), (total, count)
