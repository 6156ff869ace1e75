"""What a sublayer must give. A new kind is one file with these two classes.

A `Sublayer` is plain data: one word of --blocks, read and checked. It builds a `Branch`, which has
the weights and computes the f of x + f(x). The stack around it adds the norm, dropout and the sum.
*Rows* are [tokens, width]: one for each real token of a batch or, in decoding, for each hypothesis.
"""

import abc
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Self

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.kernels.nests import Nest
from nmt_nas.kernels.token_rows import TokenRows
from nmt_nas.layers.base import Layer, Projection
from nmt_nas.layers.positions import RotaryPositions
from nmt_nas.layers.sublayers import Dense
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.training.cost import Cost, Load

_MOST_DIGITS = 8  # A longer option is refused before it is read as a number.


class Place(NamedTuple):
    """Where a sublayer stands."""

    config: BlockConfig
    is_decoder: bool  # There, no position may see a later one.

    @property
    def width(self) -> int:
        return self.config.num_units

    def projection(self, input_width: int, output_width: int) -> Layer:
        """Makes a linear map, with a bias if the model has them."""
        kind = Dense if self.config.biases else Projection
        return kind(input_width, output_width)

    def tokens(self, load: Load) -> float:
        """Gives the rows that this side has in one training step."""
        return load.target_tokens if self.is_decoder else load.source_tokens

    def length(self, load: Load) -> float:
        """Gives this side's padded length in one training step."""
        return load.target_length if self.is_decoder else load.source_length


class Source(NamedTuple):
    """The encoder's output."""

    rows: tf.Tensor
    layout: TokenRows


class Pass(NamedTuple):
    """What a branch may need in a pass over whole sentences."""

    layout: TokenRows
    rotary: RotaryPositions | None
    source: Source | None = None  # In the decoder.
    alignments: list[tf.Tensor] | None = None  # If given, cross-attention appends its weights.


class Step(NamedTuple):
    """What a branch may need for one token of each hypothesis."""

    cache: Nest  # [hypotheses, ...] each: what the branch gave at the last step.
    memory: Nest  # [sentences, ...] each. A sentence's hypotheses are consecutive rows.
    rotary: RotaryPositions | None


class Branch(Layer, abc.ABC):
    """A sublayer's weights and equation. A projection named `output` or `outer` starts small."""

    @abc.abstractmethod
    def full_pass(self, rows: tf.Tensor, context: Pass) -> tf.Tensor:
        """Computes f for every token of a batch."""

    def first_cache(self, batch_size: tf.Tensor) -> Nest:
        """Gives what the first step of decoding knows of earlier steps: [sentences, ...] each."""
        return ()

    def memory(self, source: Source) -> Nest:
        """Gives what every step of decoding needs of the source: [sentences, ...] each."""
        return ()

    @abc.abstractmethod
    def step(self, rows: tf.Tensor, context: Step) -> tuple[tf.Tensor, Nest]:
        """Computes f for the newest token of each hypothesis, and the new cache."""


class Sublayer(abc.ABC):
    """One word of --blocks."""

    reads_source: ClassVar[bool] = False

    @classmethod
    def parse(cls, options: Sequence[str], place: Place) -> Self:
        """Reads the word's options, and raises `InputError` unless they suit the place."""
        if options:
            raise InputError("It takes no options.")
        return cls()

    def options(self) -> list[str]:
        """Spells the options in one way, without those that are at their defaults."""
        return []

    @abc.abstractmethod
    def build(self, place: Place) -> Branch: ...

    @abc.abstractmethod
    def cost(self, place: Place, load: Load) -> Cost:
        """Counts the branch's work in one training step, forward and backward."""

    def decoding_cost(self, place: Place, load: Load) -> Cost:
        """Gives the ops and weights of `cost` that each step of decoding goes through."""
        return self.cost(place, load)


def read_number(option: str, what: str, most: int) -> int:
    if not (option.isdecimal() and len(option) <= _MOST_DIGITS and 0 < int(option) <= most):
        raise InputError(f"Its {what} must be from 1 to {most}, not {option[:20]!r}.")
    return int(option)


def number_and_word(options: Sequence[str], usage: str) -> tuple[str, str]:
    """Reads up to one option that starts with a digit and one that does not. The rest are ''."""
    numbers = [option for option in options if option[0].isdigit()]
    words = [option for option in options if not option[0].isdigit()]
    if len(numbers) > 1 or len(words) > 1:
        raise InputError(f"It takes {usage}.")
    return "".join(numbers), "".join(words)
