"""Rewrites a program's score as a sum of terms that are cheap to compute.

Values that depend on both k and q have one vector for each (query, key) pair, so they are the
cost. These identities remove them where the algebra allows:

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
    """sum((the product of `factors`)·W_a·W_b...), for a, b... in `matrices`."""

    factors: tuple[Node, ...]  # One value; or two, of the keys alone and of the query alone.
    matrices: tuple[int, ...]


def plan_score(root: Node) -> list[Term]:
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
    """A binary node's arguments as (of the keys alone, of the query alone), if they are that."""
    if node.joint and not any(argument.joint for argument in node.arguments):
        return tuple(sorted(node.arguments, key=lambda argument: "q" in argument.inputs))
    return ()


def _rewrite(root: Node) -> Node:
    graph = Graph()

    def linear(value: Node, matrix: int | None) -> Node:
        if value.op == "add" and (sides := _sides(value)):
            return graph.apply("add", *(linear(side, matrix) for side in sides))
        return graph.apply("linear", value, matrix=matrix)

    def depthwise(value: Node, matrix: int | None) -> Node:
        if value.op == "mul" and (sides := _sides(value)):
            return graph.apply("mul", depthwise(sides[0], matrix), sides[1])
        return graph.apply("depthwise", value, matrix=matrix)

    new: dict[Node, Node] = {}
    for node in distinct_nodes([root]):
        arguments = [new[argument] for argument in node.arguments]
        if node.op in WIDENING or not all(argument.scalar for argument in arguments):
            # With scalars repeated wherever they meet vectors, the identities hold as they stand.
            arguments = [graph.apply("spread", a) if a.scalar else a for a in arguments]
        if not arguments:
            new[node] = node
        elif node.op == "conv":
            new[node] = linear(depthwise(arguments[0], node.matrix), node.matrix)
        elif node.op == "linear":
            new[node] = linear(arguments[0], node.matrix)
        else:
            new[node] = graph.apply(node.op, *arguments)
    return new[root]
