"""Tree cells (paper 1, section 2.1; Zoph and Le 2017).

With n leaves, nodes 0 to n-1 are the leaves, node n+k has children 2k and 2k+1, and the last
node gives h. The string lists each node's op, the inject op, and two node indices.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

from nmt_nas.errors import InputError
from nmt_nas.spaces.diagram import Diagram, layered
from nmt_nas.spaces.words import split_words, unexpected

Value = TypeVar("Value")
COMBINERS = ("add", "mul")
ACTIVATIONS = ("identity", "tanh", "sigmoid", "relu")
LEAF_COUNTS = (2, 4, 8, 16, 32, 64)

NAMED_CELLS = {
    "nascell": "add_sigmoid,add_relu,add_sigmoid,mul_relu,add_tanh,add_sigmoid,add_tanh,"
    "add_sigmoid,mul_tanh,add_tanh,mul_tanh,add_sigmoid,mul_identity,add_tanh,mul_tanh,"
    "add_tanh,12,8",
    "lstm": "add_sigmoid,add_tanh,add_identity,add_identity,add_identity,add_identity,"
    "add_identity,add_identity,mul_identity,add_sigmoid,add_identity,add_identity,add_tanh,"
    "add_sigmoid,mul_identity,mul_identity,12,9",
}


class Op(NamedTuple):
    combiner: str
    activation: str

    def __str__(self) -> str:
        return f"{self.combiner}_{self.activation}"

    def simplified(self, operands_are_nonnegative: bool) -> tuple["Op", bool]:
        """Gives the op without an idle relu, and whether its result cannot be negative."""
        if operands_are_nonnegative and self.activation == "relu":
            return Op(self.combiner, "identity"), True
        return self, operands_are_nonnegative or self.activation in ("sigmoid", "relu")


_SIGNS = {"add": "+", "mul": "*"}
_OPS = {str(op): op for op in (Op(c, a) for c in COMBINERS for a in ACTIVATIONS)}


@dataclasses.dataclass(frozen=True)
class Tree:
    nodes: tuple[Op, ...]
    inject: Op
    cell_node: int  # The new c is this node's value before its activation.
    inject_node: int  # The old c joins this node's activated value.

    @classmethod
    def parse(cls, text: str) -> Self:
        words = split_words(text)
        if len(words) == 1 and words[0] in NAMED_CELLS:
            words = split_words(NAMED_CELLS[words[0]])
        op_count = len(words) - 2
        if op_count not in (2 * leaves for leaves in LEAF_COUNTS):
            allowed = [*_OPS, *NAMED_CELLS] if len(words) == 1 else list(_OPS)
            for index, word in enumerate(words):
                if word not in _OPS and not word.isdecimal():
                    raise unexpected("cell", words, index, allowed)
            raise InputError(
                f"Cannot parse the cell: it ends at position {len(words)}. A cell with n leaves "
                f"has 2n ops ({', '.join(_OPS)}) and then two node indices; n is one of "
                f"{', '.join(map(str, LEAF_COUNTS))}."
            )
        indices = [str(node) for node in range(op_count - 1)]
        for index, word in enumerate(words):
            if index < op_count and word not in _OPS:
                raise unexpected("cell", words, index, _OPS)
            if index >= op_count and word not in indices:
                raise unexpected("cell", words, index, [f"a node index from 0 to {indices[-1]}"])
        *nodes, inject = (_OPS[word] for word in words[:op_count])
        return cls(tuple(nodes), inject, int(words[-2]), int(words[-1]))

    def __str__(self) -> str:
        return ",".join(map(str, [*self.nodes, self.inject, self.cell_node, self.inject_node]))

    @property
    def num_leaves(self) -> int:
        return (len(self.nodes) + 1) // 2

    def children(self, node: int) -> tuple[int, ...]:
        rank = node - self.num_leaves
        return (2 * rank, 2 * rank + 1) if rank >= 0 else ()

    def canonical_order(self) -> list[int]:
        """Sorts each node's two subtrees, and gives the nodes in the order that results."""

        def shape(node: int) -> tuple[object, ...]:
            marks = (node == self.cell_node, node == self.inject_node)
            return (self.nodes[node], marks, sorted(map(shape, self.children(node))))

        order: list[int] = []
        level = [len(self.nodes) - 1]
        while level:
            order = level + order
            level = [child for node in level for child in sorted(self.children(node), key=shape)]
        return order

    def canonical(self) -> "Tree":
        """Gives the one tree that stands for all which differ only in order, or in idle relus."""
        tree = self.without_idle_relus()
        order = tree.canonical_order()
        nodes = tuple(tree.nodes[node] for node in order)
        return Tree(nodes, tree.inject, order.index(tree.cell_node), order.index(tree.inject_node))

    def without_idle_relus(self) -> "Tree":
        """Turns each relu of a value that cannot be negative into an identity."""
        # c starts at 0. So if a step from a c ≥ 0 always gives another, c is never negative.
        tree, keeps_c_nonnegative = self._simplified(c_is_nonnegative=True)
        if not keeps_c_nonnegative:
            tree, _ = self._simplified(c_is_nonnegative=False)
        return tree

    def _simplified(self, c_is_nonnegative: bool) -> tuple["Tree", bool]:
        """Gives the tree without idle relus, and whether its new c cannot be negative."""
        nodes = []
        inject = self.inject
        combined: list[bool] = []  # By node: whether it is ≥ 0 before its activation,
        passed_up: list[bool] = []  # and as its parent gets it.
        for node, op in enumerate(self.nodes):
            children = self.children(node)
            combined.append(bool(children) and all(passed_up[child] for child in children))
            op, is_nonnegative = op.simplified(combined[node])
            nodes.append(op)
            if node == self.inject_node:
                inject, is_nonnegative = inject.simplified(is_nonnegative and c_is_nonnegative)
            passed_up.append(is_nonnegative)
        tree = dataclasses.replace(self, nodes=tuple(nodes), inject=inject)
        return tree, combined[self.cell_node]

    def evaluate(
        self,
        leaf: Callable[[int], tuple[Value, Value]],
        old_c: Value,
        combine: Callable[[str, Value, Value], Value],
        activate: Callable[[str, Value], Value],
        mark_c: Callable[[Value], Value] = lambda value: value,
    ) -> tuple[Value, Value]:
        """The new c and h, on values of any kind. On its way to h, c passes through `mark_c`."""
        combined: dict[int, Value] = {}

        def value_of(node: int) -> Value:
            op = self.nodes[node]
            left, right = map(value_of, self.children(node)) if self.children(node) else leaf(node)
            value = combine(op.combiner, left, right)
            combined[node] = value
            if node == self.cell_node:
                value = mark_c(value)
            value = activate(op.activation, value)
            if node != self.inject_node:
                return value
            return activate(self.inject.activation, combine(self.inject.combiner, value, old_c))

        new_h = value_of(len(self.nodes) - 1)
        return combined[self.cell_node], new_h

    def formula(self) -> str:
        """Primes mark the new state."""
        new_c, new_h = self.evaluate(
            lambda leaf: (f"x·W{leaf}", f"h·U{leaf}"),
            "c",
            lambda name, left, right: f"{left} {_SIGNS[name]} {right}",
            lambda name, text: f"({text})" if name == "identity" else f"{name}({text})",
            lambda text: "c'",
        )
        return f"c' = {new_c}; h' = {new_h}"

    def diagram(self) -> Diagram:
        """A box for each node: how it combines, whether that is the new c, and its activation."""
        steps: list[tuple[str, tuple[int, ...]]] = [("c", ())]

        def combine(name: str, left: int, right: int) -> int:
            is_leaf = left < 0
            steps.append((f"xW {_SIGNS[name]} hU", ()) if is_leaf else (name, (left, right)))
            return len(steps) - 1

        def extend(text: str, step: int) -> int:
            steps[step] = (steps[step][0] + text, steps[step][1])
            return step

        _, new_h = self.evaluate(
            lambda leaf: (-1, -1),
            0,
            combine,
            lambda name, step: step if name == "identity" else extend(f"\n{name}", step),
            lambda step: extend(" → c'", step),
        )
        return layered([*steps, ("h'", (new_h,))])
