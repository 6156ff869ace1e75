"""What a training step costs: counted from the architecture, and never read from a clock."""

import dataclasses
from typing import NamedTuple, Self

# A product copies its two ends once for each of its three uses: forward, and two gradients.
_PASSES_OF_A_PRODUCT = 2.5
_OPS_OF_A_PRODUCT = 3


class Load(NamedTuple):
    """The mean batch of a run."""

    sentences: float
    source_tokens: float  # Without padding.
    target_tokens: float
    source_length: float  # That of its longest sentence.
    target_length: float
    source_vocab_size: int
    target_vocab_size: int


class DecodingCost(NamedTuple):
    """The work of translating one sentence. Ops are counted as in training, by `Cost`."""

    encoder_launches: float
    encoder_products: float
    steps: float
    decoder_ops: float  # This and the weights are of one step, which reads each weight once.
    decoder_weights: float
    output_weights: float


@dataclasses.dataclass(frozen=True)
class Cost:
    """The work of one step, forward and backward. Costs add up, and scale by a number."""

    products: float = 0.0  # Multiply-adds in matrix products.
    values: float = 0.0  # Numbers that pointwise ops write.
    ops: float = 0.0  # Ops in the graph, which take time to trace.
    launches: float = 0.0  # Ops that each lane runs. A loop's ops count once for each turn.
    weights: float = 0.0
    orthogonalizing: float = 0.0  # Multiply-adds in one of Muon's iterations.

    @classmethod
    def of_passes(cls, count: float, values: float) -> Self:
        """Gives the cost of `count` pointwise ops, each of which writes `values` numbers."""
        return cls(values=count * values, ops=count, launches=count)

    @classmethod
    def of_projection(cls, rows: float, inputs: int, outputs: int) -> Self:
        """Gives the cost of [rows, inputs] times a learnt matrix [inputs, outputs]."""
        shorter, longer = sorted((inputs, outputs))
        return cls(
            products=3 * rows * inputs * outputs,
            values=_PASSES_OF_A_PRODUCT * rows * (inputs + outputs),
            ops=_OPS_OF_A_PRODUCT,
            launches=_OPS_OF_A_PRODUCT,
            weights=inputs * outputs,
            orthogonalizing=shorter**2 * (2 * longer + shorter),
        )

    def __add__(self, other: "Cost") -> "Cost":
        pairs = zip(dataclasses.astuple(self), dataclasses.astuple(other), strict=True)
        return Cost(*(own + theirs for own, theirs in pairs))

    def __sub__(self, other: "Cost") -> "Cost":
        return self + -1 * other

    def __rmul__(self, factor: float) -> "Cost":
        return Cost(*(factor * own for own in dataclasses.astuple(self)))
