"""An encoder or a decoder: sublayers on one residual stream.

norms before  x + dropout(f(norm(x))), and one more norm at the top  (Nguyen and Salazar 2019)
norms after   norm(x + dropout(f(x)))                                (Vaswani et al. 2017)
"""

from collections.abc import Callable, Sequence

import tensorflow as tf

from nmt_nas.kernels.gradients import add
from nmt_nas.kernels.nests import Nest
from nmt_nas.layers.base import Layer
from nmt_nas.layers.dropout import Dropout
from nmt_nas.layers.positions import RotaryPositions
from nmt_nas.layers.sublayers import LayerNorm, RmsNorm
from nmt_nas.models.blocks.sublayer import Branch, Pass, Place, Step, Sublayer


class Stack(Layer):
    def __init__(self, sublayers: Sequence[Sublayer], place: Place) -> None:
        super().__init__()
        self._normalizes_before = place.config.norm_position == "before"
        self.branches: list[Branch] = []
        self._norms: list[Layer] = []
        for index, sublayer in enumerate(sublayers):
            self.branches.append(self.add_part(f"layer_{index}", sublayer.build(place)))
            # The weights that follow a norm can learn any gain, so one before them needs none.
            norm = _norm(place, has_gain=not self._normalizes_before)
            self._norms.append(self.add_part(f"norm_{index}", norm))
        if self._normalizes_before:
            # The decoder's is followed by the embedding, which has another job too.
            self._top_norm = self.add_part("top_norm", _norm(place, has_gain=place.is_decoder))

    def full_pass(self, rows: tf.Tensor, context: Pass, dropout: Dropout) -> tf.Tensor:
        """Takes embedded rows. Dropout applies to them, and to the result of each branch."""
        drop = dropout.sharing_draws(tf.shape(rows)[0], rows.shape[1], 1 + len(self.branches))

        def change(index: int, inputs: tf.Tensor) -> tf.Tensor:
            return drop(self.branches[index].full_pass(inputs, context))

        return self._run(drop(rows), change)

    def step(
        self,
        rows: tf.Tensor,
        caches: Sequence[Nest],
        memories: Sequence[Nest],
        rotary: RotaryPositions | None,
    ) -> tuple[tf.Tensor, list[Nest]]:
        """Takes one token of each hypothesis. Each branch has one of `caches` and of `memories`."""
        new_caches = []

        def change(index: int, inputs: tf.Tensor) -> tf.Tensor:
            context = Step(caches[index], memories[index], rotary)
            outputs, cache = self.branches[index].step(inputs, context)
            new_caches.append(cache)
            return outputs

        return self._run(rows, change), new_caches

    def _run(self, rows: tf.Tensor, change: Callable[[int, tf.Tensor], tf.Tensor]) -> tf.Tensor:
        for index, norm in enumerate(self._norms):
            if self._normalizes_before:
                rows = add(rows, change(index, norm(rows)))
            else:
                rows = norm(add(rows, change(index, rows)))
        return self._top_norm(rows) if self._normalizes_before else rows


def _norm(place: Place, has_gain: bool) -> Layer:
    if place.config.norm == "layer":
        return LayerNorm(place.width)
    return RmsNorm(place.width, has_gain)
