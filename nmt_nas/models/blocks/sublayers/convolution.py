"""`conv`: each unit becomes a weighted sum of the same unit at neighbouring positions.

In the encoder the window is centred. In the decoder it ends at the present position.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.kernels.depthwise import depthwise_convolution
from nmt_nas.kernels.nests import Nest
from nmt_nas.models.blocks.sublayer import Branch, Pass, Place, Step, Sublayer, read_number
from nmt_nas.training.cost import Cost, Load

_USUAL_SIZE = 3
_LARGEST_SIZE = 31
_PASSES_OF_A_TAP = 7


@dataclasses.dataclass(frozen=True)
class Convolution(Sublayer):
    """Its option is the number of positions in the window."""

    size: int = _USUAL_SIZE

    @classmethod
    def parse(cls, options: Sequence[str], place: Place) -> Self:
        if len(options) > 1:
            raise InputError("It takes one size, as in conv:5.")
        return cls(read_number(options[0], "size", _LARGEST_SIZE)) if options else cls()

    def options(self) -> list[str]:
        return [] if self.size == _USUAL_SIZE else [str(self.size)]

    def build(self, place: Place) -> Branch:
        return _Branch(self.size, place)

    def cost(self, place: Place, load: Load) -> Cost:
        passes = Cost.of_passes(_PASSES_OF_A_TAP * self.size, place.tokens(load) * place.width)
        return passes + Cost(weights=self.size * place.width)

    def decoding_cost(self, place: Place, load: Load) -> Cost:
        """A step takes its whole window at once."""
        return Cost(ops=_PASSES_OF_A_TAP, weights=self.size * place.width)


class _Branch(Branch):
    def __init__(self, size: int, place: Place) -> None:
        super().__init__()
        first = 1 - size if place.is_decoder else -(size // 2)
        self._offsets = range(first, first + size)
        self._width = place.width
        self.add_random("depthwise", [size, place.width])

    def full_pass(self, rows: tf.Tensor, context: Pass) -> tf.Tensor:
        return depthwise_convolution(rows, self.read("depthwise"), self._offsets, context.layout)

    def first_cache(self, batch_size: tf.Tensor) -> Nest:
        """The cache holds the window's earlier inputs, oldest first: [batch, size - 1, width]."""
        return tf.zeros([batch_size, len(self._offsets) - 1, self._width])

    def step(self, rows: tf.Tensor, context: Step) -> tuple[tf.Tensor, Nest]:
        window = tf.concat([context.cache, rows[:, None]], axis=1)
        return tf.reduce_sum(window * self.read("depthwise"), axis=1), window[:, 1:]
