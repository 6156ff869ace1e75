"""The expression graph of an attention function of a key k and a query q."""

import collections
import dataclasses
import hashlib
from collections.abc import Iterable

from nmt_nas.spaces.diagram import Diagram, layered

# These give a vector, and first repeat a scalar to make one.
WIDENING = ("linear", "conv", "depthwise", "spread")
# The operands of these may be swapped. A plugin's op may be like a - b, so it keeps its order.
COMMUTATIVE = ("add", "mul")


@dataclasses.dataclass(frozen=True, eq=False)
class Node:
    """One value. A `Graph` makes equal values the same object, so nodes compare by identity."""

    op: str
    arguments: tuple["Node", ...]
    matrix: int | None  # Which weights a `linear` or `conv` uses.
    inputs: frozenset[str]  # Which of "k" and "q" the value depends on.
    separable: bool  # The value is f(k) + g(q).
    nonnegative: bool
    scalar: bool  # One number, after a `reduce`, instead of a vector.
    shape: tuple[int, str]  # Depth and a digest, blind to matrices and to the order of operands.

    @property
    def joint(self) -> bool:
        """Whether it depends on both k and q, and so exists once for each of their pairs."""
        return len(self.inputs) == 2


class Graph:
    """Builds nodes, sharing equal ones and dropping a `relu` or `reduce` that changes nothing."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[object, ...], Node] = {}
        self.k = _input("k")
        self.q = _input("q")

    def apply(self, op: str, *arguments: Node, matrix: int | None = None) -> Node:
        if op == "relu" and arguments[0].nonnegative:
            return arguments[0]
        if op == "reduce" and arguments[0].scalar:
            return arguments[0]
        operands = frozenset(arguments) if op in COMMUTATIVE else arguments
        key = (op, operands, matrix)
        if key not in self._nodes:
            self._nodes[key] = _operation(op, arguments, matrix)
        return self._nodes[key]


def _input(name: str) -> Node:
    inputs = frozenset([name])
    return Node(
        name, (), None, inputs, separable=True, nonnegative=False, scalar=False, shape=(0, name)
    )


def _operation(op: str, arguments: tuple[Node, ...], matrix: int | None) -> Node:
    inputs = frozenset().union(*(argument.inputs for argument in arguments))
    if op in ("conv", "depthwise"):  # Its result differs from key to key, at the edges.
        inputs |= {"k"}
    is_linear = op in ("add", "linear", "reduce", "spread")
    keeps_sum = is_linear and all(argument.separable for argument in arguments)
    keeps_scalar = op not in WIDENING and all(argument.scalar for argument in arguments)
    shapes = sorted(argument.shape for argument in arguments)
    depth = 1 + max(depth for depth, _ in shapes)
    digest = hashlib.sha256(repr((op, shapes)).encode()).hexdigest()
    return Node(
        op,
        arguments,
        matrix,
        inputs,
        separable=len(inputs) == 1 or keeps_sum,
        nonnegative=_is_nonnegative(op, arguments),
        scalar=op == "reduce" or keeps_scalar,
        shape=(depth, digest),
    )


def _is_nonnegative(op: str, arguments: tuple[Node, ...]) -> bool:
    if op in ("sigmoid", "relu") or (op == "mul" and arguments[0] is arguments[1]):
        return True
    return op in ("add", "mul", "tanh", "reduce") and all(
        argument.nonnegative for argument in arguments
    )


def postorder(roots: Iterable[Node], as_operands: bool = False) -> list[Node]:
    """Gives every use of a node, after its arguments. Later uses of a node are not expanded.

    Arguments come in a canonical order, which numbers the matrices in checkpoints. With
    `as_operands`, those of an op that is not commutative come as the op takes them.
    """
    uses: list[Node] = []
    rank: dict[Node, int] = {}

    def canonical_place(argument: Node) -> tuple[object, ...]:
        # Arguments of one shape differ in their matrices: the one met earlier goes first.
        return argument.shape, rank.get(argument, len(rank))

    def visit(node: Node) -> None:
        if node not in rank:
            arguments = list(node.arguments)
            if node.op in COMMUTATIVE or not as_operands:
                arguments.sort(key=canonical_place)
            for argument in arguments:
                visit(argument)
            rank[node] = len(rank)
        uses.append(node)

    for root in roots:
        visit(root)
    return uses


def distinct_nodes(roots: Iterable[Node]) -> list[Node]:
    """Each node that the roots need, after its arguments."""
    return list(dict.fromkeys(postorder(roots)))


def matrices(root: Node) -> list[int]:
    """The matrices that `root` needs, in canonical order."""
    return [node.matrix for node in distinct_nodes([root]) if node.matrix is not None]


def formula(root: Node) -> str:
    """The score as text. A value that is used twice gets a name."""
    uses = collections.Counter(postorder([root]))
    numbers = {matrix: number for number, matrix in enumerate(matrices(root))}
    texts: dict[Node, str] = {}
    definitions: list[str] = []

    def operand(node: Node) -> str:
        inline = node.op in ("add", "mul") and uses[node] == 1
        return f"({texts[node]})" if inline else texts[node]

    for node in uses:
        if not node.arguments:
            text = node.op
        elif node.op == "conv" and node.matrix is not None:
            text = f"conv{numbers[node.matrix]}({texts[node.arguments[0]]})"
        elif node.matrix is not None:
            text = f"{operand(node.arguments[0])}·W{numbers[node.matrix]}"
        elif node.op in COMMUTATIVE:
            sign = " + " if node.op == "add" else " * "
            ordered = sorted(node.arguments, key=lambda argument: argument.shape)
            text = sign.join(map(operand, ordered))
        else:
            name = "sum" if node.op == "reduce" else node.op
            text = f"{name}({', '.join(texts[argument] for argument in node.arguments)})"
        if node.arguments and uses[node] > 1:
            definitions.append(f"v{len(definitions)} = {text}")
            text = f"v{len(definitions) - 1}"
        texts[node] = text
    score = texts[root] if root.scalar else f"sum({texts[root]})"
    return "; ".join([*definitions, f"score = {score}"])


def diagram(root: Node) -> Diagram:
    nodes = distinct_nodes([root])
    steps = [(node.op, tuple(map(nodes.index, node.arguments))) for node in nodes]
    return layered([*steps, ("score" if root.scalar else "sum: score", (len(nodes) - 1,))])
