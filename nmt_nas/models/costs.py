"""What the cells and attention programs cost in training, for any model that has them.

A *pass* is one pointwise op over a tensor. Counts include the gradient, and come from profiles.
"""

import dataclasses

from nmt_nas.spaces.expression import distinct_nodes
from nmt_nas.spaces.score_plan import plan_score
from nmt_nas.spaces.stack import Program
from nmt_nas.spaces.tree import Tree
from nmt_nas.training.cost import Cost

# By cell: how many times wider than h its products are, and its passes over [rows, units].
_GATES_AND_PASSES = {"lstm": (4, 90), "layer_norm_lstm": (4, 220), "gru": (3, 75)}
_PASSES_OF_A_LEAF = 30
_PASSES_OF_AN_OP = {"sigmoid": 8, "tanh": 5, "depthwise": 10}
_PASSES_OF_OTHER_OPS = 4
_OPS_OF_A_LOOP = 80  # Those that slice, keep and read back, whatever the loop computes.
_OPS_OF_CHUNKS = 150


def looped(cost: Cost, turns: float) -> Cost:
    """Gives the cost of the same work, done a few rows at a time in the turns of a loop."""
    ops = cost.ops + _OPS_OF_A_LOOP
    return dataclasses.replace(cost, ops=ops, launches=ops * turns)


def cell_cost(cell: str | Tree, rows: float, inputs: int, units: int, length: float) -> Cost:
    """Gives that of reading `rows` tokens, in sentences of up to `length`."""
    if isinstance(cell, Tree):
        gates = cell.num_leaves
        passes = cell.num_leaves * _PASSES_OF_A_LEAF
    else:
        gates, passes = _GATES_AND_PASSES[cell]
    in_loop = Cost.of_projection(rows, units, gates * units) + Cost.of_passes(passes, rows * units)
    # At every turn, both loops read the whole recurrent matrix again.
    rereading = Cost(values=4 * length * gates * units**2)
    return Cost.of_projection(rows, inputs, gates * units) + looped(in_loop, length) + rereading


def program_cost(program: Program, queries: float, keys: float, pairs: float, units: int) -> Cost:
    """Gives that of scoring `pairs` of a query and a key, among so many of each."""
    terms = plan_score(program.root)
    nodes = distinct_nodes(factor for term in terms for factor in term.factors)
    total = Cost()
    for node in nodes:
        if not node.arguments:
            continue
        rows = pairs if node.joint else keys if "k" in node.inputs else queries
        if node.op == "linear":
            total += Cost.of_projection(rows, units, units)
        else:
            passes = _PASSES_OF_AN_OP.get(node.op, _PASSES_OF_OTHER_OPS)
            total += Cost.of_passes(passes, rows * (1 if node.scalar else units))
    for term in terms:
        if term.is_dot_product:
            total += Cost(products=3 * pairs * units) + Cost.of_passes(6, (queries + keys) * units)
        elif term.factors[0].joint:
            total += Cost.of_passes(3, pairs * units)
    if any(node.joint for node in nodes):
        # The backward pass computes each chunk's values again.
        total += Cost(products=total.products / 3, values=total.values / 3, ops=_OPS_OF_CHUNKS)
        chunks = pairs * units / 2**18
        total += Cost(launches=chunks * (total.launches + _OPS_OF_CHUNKS))
    return total


def output_cost(rows: float, units: int, classes: int) -> Cost:
    """Gives that of the output layer's product and loss. Its weights are not counted."""
    product = Cost(products=3 * rows * units * classes)
    return product + Cost.of_passes(6, rows * classes) + Cost.of_passes(30, units * classes / 3)
