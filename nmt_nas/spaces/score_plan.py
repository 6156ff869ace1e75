"""Rewrites a program's score as a sum of terms that are cheap to compute.

A *joint* value depends on both k and q. It has one vector for each (query, key) pair, so those are
the cost. These identities remove them where the algebra allows:

    (f(k) + g(q))·W  =  f(k)·W + g(q)·W
    sum(x·W)         =  x · (W·1)             one vector instead of a matrix
    sum(f(k) * g(q)) =  f(k) · g(q)           a batched matrix product
    conv(x)          =  depthwise(x)·W
    depthwise(f(k) * g(q))  =  depthwise(f(k)) * g(q)
"""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from nmt_nas.spaces.expression import WIDENING, Graph, Node, distinct_nodes, postorder


class Term(NamedTuple):
    """One term of a score: sum((the product of `factors`)·W_a·W_b...)."""

    factors: tuple[Node, ...]  # One value; or two, of the keys alone and of the query alone.
    matrices: tuple[int, ...]  # a, b...: the positions of their ops in the program.

    @property
    def is_dot_product(self) -> bool:
        return len(self.factors) == 2


def plan_score(root: Node) -> list[Term]:
    """Returns terms that add up to sum(root), by moving the sum inside `add` and `linear`."""
    root = _rewrite(root)
    uses = collections.Counter(postorder([root]))

    def terms(node: Node, matrices: tuple[int, ...]) -> Iterator[Term]:
        if uses[node] > 1:  # Computed anyway, and expanding it could take exponential time.
            yield Term((node,), matrices)
        elif node.op == "linear" and node.matrix is not None:
            yield from terms(node.arguments[0], (node.matrix, *matrices))
        elif node.op == "add" and node.joint:
            for argument in node.arguments:
                yield from terms(argument, matrices)
        elif node.op == "mul" and (sides := _sides(node)):
            yield Term(sides, matrices)
        else:
            yield Term((node,), matrices)

    return list(terms(root, ()))


def _sides(node: Node) -> tuple[Node, ...]:
    """Returns a node's arguments as (f(k), g(q)) if that is what they are, and else nothing."""
    if node.joint and not any(argument.joint for argument in node.arguments):
        return tuple(sorted(node.arguments, key=lambda argument: "q" in argument.inputs))
    return ()


def _rewrite(root: Node) -> Node:
    """Splits each `conv`, and moves `linear` and `depthwise` off joint values where it can."""
    graph = Graph()

    def linear(value: Node, matrix: int | None) -> Node:
        if value.op == "add" and (sides := _sides(value)):
            return graph.apply("add", *(linear(side, matrix) for side in sides))
        return graph.apply("linear", value, matrix=matrix)

    def depthwise(value: Node, matrix: int | None) -> Node:
        if value.op == "mul" and (sides := _sides(value)):
            of_keys, of_query = sides
            return graph.apply("mul", depthwise(of_keys, matrix), of_query)
        return graph.apply("depthwise", value, matrix=matrix)

    def as_vector(value: Node) -> Node:
        return graph.apply("spread", value) if value.scalar else value

    new: dict[Node, Node] = {}
    for node in distinct_nodes([root]):
        arguments = [new[argument] for argument in node.arguments]
        if node.op in WIDENING or not all(argument.scalar for argument in arguments):
            # With scalars repeated wherever they meet vectors, the identities hold as they stand.
            arguments = [as_vector(argument) for argument in arguments]
        if not arguments:
            new[node] = node
        elif node.op == "conv":
            new[node] = linear(depthwise(arguments[0], node.matrix), node.matrix)
        elif node.op == "linear":
            new[node] = linear(arguments[0], node.matrix)
        else:
            new[node] = graph.apply(node.op, *arguments)
    return new[root]
