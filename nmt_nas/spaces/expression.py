"""The expression graph of an attention function of a key k and a query q."""

import collections
import dataclasses
import hashlib
from collections.abc import Iterable

from nmt_nas.spaces.diagram import Diagram, layered

# These give a vector, and first repeat a scalar to make one.
WIDENING = ("linear", "conv", "depthwise", "spread")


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
    shape: tuple[int, str]  # Depth and a digest, blind to which matrices are used.

    @property
    def joint(self) -> bool:
        return len(self.inputs) == 2


class Graph:
    """Builds nodes, sharing equal ones and dropping a `relu` or `reduce` that changes nothing."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[object, ...], Node] = {}
        self.k, self.q = (
            Node(name, (), None, frozenset(name), True, False, False, (0, name)) for name in "kq"
        )

    def apply(self, op: str, *arguments: Node, matrix: int | None = None) -> Node:
        if (op == "relu" and arguments[0].nonnegative) or (op == "reduce" and arguments[0].scalar):
            return arguments[0]
        key = (op, frozenset(arguments), matrix)
        if key not in self._nodes:
            inputs = frozenset().union(*(argument.inputs for argument in arguments))
            if op in ("conv", "depthwise"):  # Its result differs from key to key, at the edges.
                inputs |= {"k"}
            keeps_sum = op in ("add", "linear", "reduce", "spread") and all(
                a.separable for a in arguments
            )
            shapes = sorted(argument.shape for argument in arguments)
            digest = hashlib.sha256(repr((op, shapes)).encode()).hexdigest()
            self._nodes[key] = Node(
                op,
                arguments,
                matrix,
                inputs,
                separable=len(inputs) == 1 or keeps_sum,
                nonnegative=_is_nonnegative(op, arguments),
                scalar=op == "reduce" or (op not in WIDENING and all(a.scalar for a in arguments)),
                shape=(shapes[-1][0] + 1, digest),
            )
        return self._nodes[key]


def _is_nonnegative(op: str, arguments: tuple[Node, ...]) -> bool:
    if op in ("sigmoid", "relu") or (op == "mul" and arguments[0] is arguments[1]):
        return True
    return op in ("add", "mul", "tanh", "reduce") and all(
        argument.nonnegative for argument in arguments
    )


def postorder(roots: Iterable[Node]) -> list[Node]:
    """Every use of a node, arguments first, in canonical order. Later uses are not expanded."""
    uses: list[Node] = []
    rank: dict[Node, int] = {}

    def visit(node: Node) -> None:
        if node not in rank:
            # Arguments of one shape differ in their matrices: the one met earlier goes first.
            for argument in sorted(node.arguments, key=lambda a: (a.shape, rank.get(a, len(rank)))):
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
        ordered = sorted(node.arguments, key=lambda argument: argument.shape)
        if not node.arguments:
            text = node.op
        elif node.op == "conv" and node.matrix is not None:
            text = f"conv{numbers[node.matrix]}({texts[node.arguments[0]]})"
        elif node.matrix is not None:
            text = f"{operand(node.arguments[0])}·W{numbers[node.matrix]}"
        elif node.op in ("add", "mul"):
            text = (" + " if node.op == "add" else " * ").join(map(operand, ordered))
        else:
            name = "sum" if node.op == "reduce" else node.op
            text = f"{name}({', '.join(texts[argument] for argument in ordered)})"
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
