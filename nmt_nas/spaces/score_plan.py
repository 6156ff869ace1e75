"""Rewrites a program's score as a sum of terms that are cheap to compute.

Values that depend on both k and q have one vector for each (query, key) pair, so they are the
cost. Three identities remove them where the algebra allows:

    (f(k) + g(q))·W  =  f(k)·W + g(q)·W
    sum(x·W)         =  x · (W·1)             one vector instead of a matrix
    sum(f(k) * g(q)) =  f(k) · g(q)           a batched matrix product
"""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from nmt_nas.spaces.expression import Graph, Node, distinct_nodes, postorder


class Term(NamedTuple):
    """sum((the product of `factors`)·W_a·W_b...), for a, b... in `matrices`."""

    factors: tuple[Node, ...]  # One value; or two, of the keys alone and of the query alone.
    matrices: tuple[int, ...]


def plan_score(root: Node) -> list[Term]:
    root = _distribute_linears(root)
    uses = collections.Counter(postorder([root]))

    def terms(node: Node, matrices: tuple[int, ...]) -> Iterator[Term]:
        if uses[node] > 1:  # Computed anyway, and expanding it could take exponential time.
            yield Term((node,), matrices)
        elif node.matrix is not None:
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


def _distribute_linears(root: Node) -> Node:
    graph = Graph()
    new: dict[Node, Node] = {}
    for node in distinct_nodes([root]):
        arguments = [new[argument] for argument in node.arguments]
        if not arguments:
            new[node] = node
        elif node.op == "linear" and arguments[0].op == "add" and (sides := _sides(arguments[0])):
            mapped = [graph.apply("linear", side, matrix=node.matrix) for side in sides]
            new[node] = graph.apply("add", *mapped)
        else:
            new[node] = graph.apply(node.op, *arguments, matrix=node.matrix)
    return new[root]
