"""The fast path of an attention program: when each value is computed, and how its terms are summed.

`spaces/score_plan.py` rewrites the score as a sum of terms. What depends on the keys alone is then
computed once a sentence, in `prepare`, and the rest for each query, in `score`. Values are
[batch, queries, source, units], with size 1 on the axes that they do not depend on.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from nmt_nas.kernels.products import Matrix, project
from nmt_nas.spaces.expression import Node, distinct_nodes
from nmt_nas.spaces.score_plan import Term, plan_score

# Identifies a weight by "linear" or "depthwise", and the position of its op in the program.
WeightKey = tuple[str, int | None]
Weights = Mapping[WeightKey, Matrix | tf.Tensor]
# 1 at a real key and 0 at padding, [batch, 1, source, 1]. It is empty where no op reads it.
KeyMask: TypeAlias = tf.Tensor | tuple[()]
# Computes one op from its name, its arguments, its weight if it has one, and the mask.
ApplyOp = Callable[[str, Sequence[tf.Tensor], Matrix | tf.Tensor | None, KeyMask], tf.Tensor]


class StepWeights(NamedTuple):
    """What `score` needs that all sentences share."""

    of_ops: Weights
    columns: dict[int, tf.Tensor]  # By term: its matrices times a column of ones, [units, 1].


class PreparedKeys(NamedTuple):
    """What `score` needs of each sentence's keys. Every first axis is the sentence."""

    operands: list[tf.Tensor]  # The values that meet a value of the query.
    of_terms: dict[int, Matrix | tf.Tensor]  # By term: its keys' factor, or else its whole score.
    mask: KeyMask


class ProgramSchedule:
    """Computes the score that `root` describes, with `apply_op` for the meaning of each op."""

    def __init__(self, root: Node, units: int, apply_op: ApplyOp) -> None:
        self._units = units
        self._apply_op = apply_op
        self._terms = plan_score(root)
        nodes = distinct_nodes(factor for term in self._terms for factor in term.factors)
        self._key_nodes = [node for node in nodes if "q" not in node.inputs]
        self._query_nodes = [node for node in nodes if "q" in node.inputs]
        read_later = {argument for node in self._query_nodes for argument in node.arguments}
        self._key_operands = [node for node in self._key_nodes if node in read_later]

    @property
    def is_pairwise(self) -> bool:
        """Whether some value has a vector for each pair of a query and a key."""
        return any(node.joint for node in self._query_nodes)

    def prepare(
        self, weights: Weights, keys: tf.Tensor, mask: KeyMask
    ) -> tuple[StepWeights, PreparedKeys]:
        """Computes all that needs no query, from keys [batch, source, units]."""
        values: dict[Node, tf.Tensor] = {}
        for node in self._key_nodes:
            if node.arguments:
                values[node] = self._evaluate(node, values, weights, mask)
            else:
                values[node] = keys[:, None]

        columns: dict[int, tf.Tensor] = {}
        of_terms: dict[int, Matrix | tf.Tensor] = {}
        for index, term in enumerate(self._terms):
            column = self._column(term, weights)
            factor = term.factors[0]
            if term.is_dot_product:
                key_factor = tf.squeeze(values[factor], 1)  # [batch, source, units]
                if term.matrices:
                    key_factor *= tf.squeeze(column, 1)
                of_terms[index] = Matrix(tf.linalg.matrix_transpose(key_factor))
            elif factor in values:
                of_terms[index] = tf.squeeze(project(values[factor], column), -1)
            elif term.matrices:
                columns[index] = column

        of_ops: dict[WeightKey, Matrix | tf.Tensor] = {}
        for node in self._query_nodes:
            key = (node.op, node.matrix)
            if key in weights:
                # A `scan` keeps both ends of each product with a `Matrix`, for every step. Those
                # of a pairwise value are too large for that, and its product is large already.
                of_ops[key] = weights[key] if node.joint else Matrix(weights[key])

        operands = [values[node] for node in self._key_operands]
        return StepWeights(of_ops, columns), PreparedKeys(operands, of_terms, mask)

    def score(self, weights: StepWeights, prepared: PreparedKeys, queries: tf.Tensor) -> tf.Tensor:
        """Scores queries [batch, queries, units]. It broadcasts to [batch, queries, source]."""
        values = dict(zip(self._key_operands, prepared.operands, strict=True))
        for node in self._query_nodes:
            if node.arguments:
                values[node] = self._evaluate(node, values, weights.of_ops, prepared.mask)
            else:
                values[node] = tf.expand_dims(queries, 2)

        def term_score(index: int, term: Term) -> tf.Tensor:
            if term.is_dot_product:
                query_factor = tf.squeeze(values[term.factors[1]], 2)  # [batch, queries, units]
                return prepared.of_terms[index](query_factor)
            if index in prepared.of_terms:  # It depends on the keys alone.
                return prepared.of_terms[index]
            value = values[term.factors[0]]
            if index in weights.columns:
                return tf.squeeze(project(value, weights.columns[index]), -1)
            return tf.reduce_sum(value, axis=-1)

        scores = (term_score(index, term) for index, term in enumerate(self._terms))
        return functools.reduce(tf.add, scores)

    def _column(self, term: Term, weights: Weights) -> tf.Tensor:
        """Computes W_a·W_b···1 for a term's matrices, since sum(x·W) = x·(W·1)."""
        width = 1 if term.factors[0].scalar else self._units
        column = tf.ones([width, 1])
        for position in reversed(term.matrices):
            column = tf.matmul(weights["linear", position], column)
        return column

    def _evaluate(
        self, node: Node, values: Mapping[Node, tf.Tensor], weights: Weights, mask: KeyMask
    ) -> tf.Tensor:
        arguments = [values[argument] for argument in node.arguments]
        return self._apply_op(node.op, arguments, weights.get((node.op, node.matrix)), mask)
