"""`ffn`: a network of one hidden layer, for each position on its own.

plain  activation(x·W)·W_o               (Vaswani et al. 2017, section 3.3)
gated  (activation(x·W) * x·V)·W_o       (Shazeer 2020)
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.kernels.activations import squared_relu, swish
from nmt_nas.kernels.gradients import mul
from nmt_nas.kernels.nests import Nest
from nmt_nas.models.blocks.sublayer import (
    Branch,
    Pass,
    Place,
    Step,
    Sublayer,
    number_and_word,
    read_number,
)
from nmt_nas.training.cost import Cost, Load


class Activation(NamedTuple):
    function: Callable[[tf.Tensor], tf.Tensor]
    is_gated: bool
    passes: int  # Over the hidden layer, for the cost.


ACTIVATIONS = {
    "relu": Activation(tf.nn.relu, is_gated=False, passes=2),
    "relu2": Activation(squared_relu, is_gated=False, passes=4),
    "swish": Activation(swish, is_gated=False, passes=9),
    "reglu": Activation(tf.nn.relu, is_gated=True, passes=5),
    "swiglu": Activation(swish, is_gated=True, passes=12),
}
_USUAL_SIZE = "2x"
_USUAL_ACTIVATION = "relu2"
_MOST_UNITS = 65536
_MOST_EXPANSION = 64


@dataclasses.dataclass(frozen=True)
class FeedForward(Sublayer):
    """Its options are the hidden layer's size, in units (512) or widths (4x), and an activation."""

    size: str = _USUAL_SIZE
    activation: str = _USUAL_ACTIVATION

    @classmethod
    def parse(cls, options: Sequence[str], place: Place) -> Self:
        size, activation = number_and_word(options, "a size and an activation, as in 4x:relu")
        if activation and activation not in ACTIVATIONS:
            raise InputError(f"Its activation is one of: {', '.join(ACTIVATIONS)}.")
        if size.endswith("x"):
            size = f"{read_number(size[:-1], 'expansion', _MOST_EXPANSION)}x"
        elif size:
            size = str(read_number(size, "size", _MOST_UNITS))
        return cls(size or _USUAL_SIZE, activation or _USUAL_ACTIVATION)

    def options(self) -> list[str]:
        usual = (_USUAL_SIZE, _USUAL_ACTIVATION)
        return [option for option in (self.size, self.activation) if option not in usual]

    def hidden_units(self, place: Place) -> int:
        if self.size.endswith("x"):
            return int(self.size[:-1]) * place.width
        return int(self.size)

    def build(self, place: Place) -> Branch:
        return _Branch(self, place)

    def cost(self, place: Place, load: Load) -> Cost:
        tokens = place.tokens(load)
        hidden_units = self.hidden_units(place)
        activation = ACTIVATIONS[self.activation]
        projections = 3 if activation.is_gated else 2
        total = projections * Cost.of_projection(tokens, place.width, hidden_units)
        return total + Cost.of_passes(activation.passes, tokens * hidden_units)


class _Branch(Branch):
    def __init__(self, sublayer: FeedForward, place: Place) -> None:
        super().__init__()
        hidden_units = sublayer.hidden_units(place)
        self._activate, is_gated, _ = ACTIVATIONS[sublayer.activation]
        self._inner = self.add_part("inner", place.projection(place.width, hidden_units))
        self._gated = None
        if is_gated:
            self._gated = self.add_part("gated", place.projection(place.width, hidden_units))
        self._outer = self.add_part("outer", place.projection(hidden_units, place.width))

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        hidden = self._activate(self._inner(rows))
        if self._gated:
            hidden = mul(hidden, self._gated(rows))
        return self._outer(hidden)

    def full_pass(self, rows: tf.Tensor, context: Pass) -> tf.Tensor:
        return self(rows)

    def step(self, rows: tf.Tensor, context: Step) -> tuple[tf.Tensor, Nest]:
        return self(rows), ()
