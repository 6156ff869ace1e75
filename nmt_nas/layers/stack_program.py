"""The attention score that a stack program describes (paper 1, section 2.2)."""

import functools
from collections.abc import Mapping

import tensorflow as tf

from nmt_nas.layers.attention import Scorer, project
from nmt_nas.layers.scan import Matrix, Nest
from nmt_nas.spaces import expression
from nmt_nas.spaces.expression import Node
from nmt_nas.spaces.score_plan import Term, plan_score
from nmt_nas.spaces.stack import Program

OPS = {
    "add": tf.add,
    "mul": tf.multiply,
    "sigmoid": tf.sigmoid,
    "tanh": tf.tanh,
    "relu": tf.nn.relu,
}


class ProgramScorer(Scorer):
    """Values are [batch, queries, source, units], with size 1 on the axes that they ignore."""

    def __init__(self, units: int, program: Program) -> None:
        super().__init__()
        self._units = units
        # Numbered in canonical order, so that programs of one canonical form share a layout.
        positions = expression.matrices(program.root)
        self.matrix_names = {position: f"linear_{n}/kernel" for n, position in enumerate(positions)}
        for name in self.matrix_names.values():
            self.add_random(name, [units, units])
        self._plan = _Plan(plan_score(program.root))

    def prepare(self, keys: tf.Tensor) -> tuple[Nest, Nest]:
        plan = self._plan
        matrices = {position: self.read(name) for position, name in self.matrix_names.items()}
        values: dict[Node, tf.Tensor] = {}
        for node in plan.of_keys:
            values[node] = _evaluate(node, values, matrices) if node.arguments else keys[:, None]

        columns, by_term = {}, {}
        for index, term in enumerate(plan.terms):
            column = tf.ones([self._units, 1])
            for position in reversed(term.matrices):
                column = tf.matmul(matrices[position], column)
            if len(term.factors) == 2:
                weighted = tf.squeeze(values[term.factors[0]], 1)
                weighted = weighted * tf.squeeze(column, 1) if term.matrices else weighted
                by_term[index] = Matrix(tf.linalg.matrix_transpose(weighted))
            elif term.factors[0] in values:
                by_term[index] = tf.squeeze(project(values[term.factors[0]], column), -1)
            elif term.matrices:
                columns[index] = column

        # A product with a joint value is large already, and too large to keep for every step.
        step_matrices = {
            node.matrix: matrices[node.matrix] if node.joint else Matrix(matrices[node.matrix])
            for node in plan.of_query
            if node.matrix is not None
        }
        return (step_matrices, columns), ([values[node] for node in plan.broadcast_keys], by_term)

    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        plan = self._plan
        (matrices, columns), (broadcast_keys, by_term) = weights, prepared
        values = dict(zip(plan.broadcast_keys, broadcast_keys, strict=True))
        for node in plan.of_query:
            is_input = not node.arguments
            values[node] = (
                tf.expand_dims(queries, 2) if is_input else _evaluate(node, values, matrices)
            )

        def term_score(index: int, term: Term) -> tf.Tensor:
            if len(term.factors) == 2:
                return by_term[index](tf.squeeze(values[term.factors[1]], 2))
            if index in by_term:
                return by_term[index]
            if index in columns:
                return tf.squeeze(project(values[term.factors[0]], columns[index]), -1)
            return tf.reduce_sum(values[term.factors[0]], axis=-1)

        return functools.reduce(tf.add, (term_score(*pair) for pair in enumerate(plan.terms)))


class _Plan:
    """A program's values, grouped by when they are computed."""

    def __init__(self, terms: list[Term]) -> None:
        self.terms = terms
        nodes = expression.distinct_nodes(factor for term in terms for factor in term.factors)
        self.of_keys = [node for node in nodes if "q" not in node.inputs]
        self.of_query = [node for node in nodes if "q" in node.inputs]
        needed = {argument for node in self.of_query for argument in node.arguments}
        self.broadcast_keys = [node for node in self.of_keys if node in needed]


def _evaluate(
    node: Node, values: Mapping[Node, tf.Tensor], matrices: Mapping[int, Matrix | tf.Tensor]
) -> tf.Tensor:
    arguments = [values[argument] for argument in node.arguments]
    if node.matrix is not None:
        return project(arguments[0], matrices[node.matrix])
    return OPS[node.op](*arguments)
