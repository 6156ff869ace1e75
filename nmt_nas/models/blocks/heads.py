"""What self- and cross-attention share: heads (Vaswani et al. 2017, section 3.2).

Each head computes softmax(score(q, k) / √depth + mask)·V, and a last projection joins the heads.
The score is q·k, or that of a stack program, whose weights the heads share. With --qk_norm, q and k
first get a root mean square of 1, and the score one learnt gain (Henry et al. 2020). A program's
own weights could still make its scores large, so their deviation is then limited too.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Self

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.kernels.heads import dot_product_attention
from nmt_nas.kernels.rms_norm import unit_rms
from nmt_nas.kernels.step_attention import step_attention
from nmt_nas.layers.attention import limit_deviation
from nmt_nas.layers.positions import RotaryPositions
from nmt_nas.layers.stack_program import ProgramScorer
from nmt_nas.models.blocks.sublayer import Branch, Place, Sublayer, number_and_word, read_number
from nmt_nas.models.costs import program_cost
from nmt_nas.spaces.stack import Program
from nmt_nas.training.cost import Cost

DOT_PRODUCT = Program(("mul",))
PROGRAM_DEVIATION_LIMIT = 3.0
_USUAL_HEADS = 4
# For the cost. The first two are over queries and over keys, and the others over the scores.
_PASSES_OF_HEADS = 14
_PASSES_OF_QK_NORM = 9
_PASSES_OF_SOFTMAX = 14
_PASSES_OF_SCALING = 40


@dataclasses.dataclass(frozen=True)
class Attention(Sublayer):
    """Its options are the number of heads, and a program with full stops for its commas."""

    heads: int = _USUAL_HEADS
    program: Program = DOT_PRODUCT

    @classmethod
    def parse(cls, options: Sequence[str], place: Place) -> Self:
        number, word = number_and_word(options, "a number of heads and a program, as in 8:add.tanh")
        heads = read_number(number, "heads", place.width) if number else _USUAL_HEADS
        if place.width % heads:
            raise InputError(f"--num_units={place.width} does not split into {heads} heads.")
        program = Program.parse(word.replace(".", ",")).canonical() if word else DOT_PRODUCT
        return cls(heads, program)

    def options(self) -> list[str]:
        options = [] if self.heads == _USUAL_HEADS else [str(self.heads)]
        if self.program != DOT_PRODUCT:
            options.append(str(self.program).replace(",", "."))
        return options

    def cost_of_rows(self, place: Place, rows: float) -> Cost:
        """Gives the cost of one side: the queries and the output, or the keys and the values."""
        width = place.width
        passes = _PASSES_OF_HEADS + (_PASSES_OF_QK_NORM if place.config.qk_norm else 0)
        return 2 * Cost.of_projection(rows, width, width) + Cost.of_passes(passes, rows * width)

    def cost_of_heads(self, place: Place, queries: float, keys: float, length: float) -> Cost:
        """Gives the cost of attending from so many rows to so many, in sentences of `length`."""
        width = place.width
        pairs = self.heads * queries * length
        total = self.cost_of_rows(place, queries) + self.cost_of_rows(place, keys)
        total += Cost(products=6 * queries * length * width) + Cost.of_passes(
            _PASSES_OF_SOFTMAX, pairs
        )
        if self.program != DOT_PRODUCT:
            rows = (self.heads * queries, self.heads * keys)
            total += program_cost(self.program, *rows, pairs, width // self.heads)
            total += Cost.of_passes(_PASSES_OF_SCALING, pairs)
        return total


class Attended(NamedTuple):
    """The positions that are attended to."""

    keys: tf.Tensor  # [batch, heads, time, depth]
    values: tf.Tensor  # [batch, heads, time, depth]
    lengths: tf.Tensor  # [batch]


class Heads(Branch):
    """The weights and the equation. A subclass decides what is attended to."""

    def __init__(self, sublayer: Attention, place: Place) -> None:
        super().__init__()
        width = place.width
        self.heads = sublayer.heads
        self.depth = width // sublayer.heads
        self._query = self.add_part("query", place.projection(width, width))
        self._key = self.add_part("key", place.projection(width, width))
        self.value = self.add_part("value", place.projection(width, width))
        self.join = self.add_part("output", place.projection(width, width))
        self._normalizes = place.config.qk_norm
        if self._normalizes:
            self.add_constant("score_gain", [], 1.0)
        self._scorer: ProgramScorer | None = None
        if sublayer.program != DOT_PRODUCT:
            self._scorer = self.add_part("program", ProgramScorer(self.depth, sublayer.program))

    def queries(self, rows: tf.Tensor, rotary: RotaryPositions | None = None) -> tf.Tensor:
        """A dot product is linear in q, so there q carries the score's scale."""
        queries = self._query(rows)
        if self._normalizes:
            queries = unit_rms(queries, self.heads, None if self._scorer else self._score_scale())
        elif not self._scorer:
            queries *= self._score_scale()
        return rotary(queries, self.heads) if rotary else queries

    def keys(self, rows: tf.Tensor, rotary: RotaryPositions | None = None) -> tf.Tensor:
        keys = self._key(rows)
        if self._normalizes:
            keys = unit_rms(keys, self.heads)
        return rotary(keys, self.heads) if rotary else keys

    def contexts(self, queries: tf.Tensor, attended: Attended, mask: tf.Tensor | None) -> tf.Tensor:
        """Attends from queries [batch, heads, queries, depth], and gives the same shape."""
        if not self._scorer:
            return dot_product_attention(queries, attended.keys, attended.values, mask)
        contexts = tf.matmul(self.alignments(queries, attended, mask), attended.values)
        return tf.ensure_shape(contexts, [None, self.heads, None, self.depth])

    def step_contexts(
        self, queries: tf.Tensor, attended: Attended, mask: tf.Tensor | None
    ) -> tf.Tensor:
        """Does what `contexts` does, in the ops that suit one step of decoding."""
        if self._scorer:
            return self.contexts(queries, attended, mask)
        return step_attention(queries, attended.keys, attended.values, mask)

    def alignments(
        self, queries: tf.Tensor, attended: Attended, mask: tf.Tensor | None
    ) -> tf.Tensor:
        """Computes the weights of the values: [batch, heads, queries, keys]."""
        if self._scorer:
            scores = self._program_scores(self._scorer, queries, attended) * self._score_scale()
            if self._normalizes:
                is_real = tf.constant(True) if mask is None else mask == 0
                scores = limit_deviation(scores, is_real, PROGRAM_DEVIATION_LIMIT)
        else:
            scores = tf.matmul(queries, attended.keys, transpose_b=True)
        return tf.nn.softmax(scores if mask is None else scores + mask)

    def _score_scale(self) -> tf.Tensor | float:
        scale: float = self.depth**-0.5
        return self.read("score_gain") * scale if self._normalizes else scale

    def _program_scores(
        self, scorer: ProgramScorer, queries: tf.Tensor, attended: Attended
    ) -> tf.Tensor:
        """To the program, each head of each sentence is a sentence."""
        num_queries = tf.shape(queries)[2]
        num_keys = tf.shape(attended.keys)[2]
        key_lengths = tf.repeat(attended.lengths, self.heads)
        scores = scorer(
            tf.reshape(attended.keys, [-1, num_keys, self.depth]),
            key_lengths,
            tf.reshape(queries, [-1, num_queries, self.depth]),
            tf.fill(tf.shape(key_lengths), num_queries),
        )
        return tf.reshape(scores, [-1, self.heads, num_queries, num_keys])
