"""The attention score that a stack program describes (paper 1, section 2.2)."""

import functools
from collections.abc import Mapping

import tensorflow as tf

from nmt_nas import plugins
from nmt_nas.kernels.products import Matrix, project
from nmt_nas.kernels.scan import Nest
from nmt_nas.layers.attention import Named, Scorer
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
    "reduce": functools.partial(tf.reduce_sum, axis=-1, keepdims=True),
}
Weights = Mapping[tuple[str, int | None], Matrix | tf.Tensor]  # By op and position.


class ProgramScorer(Scorer):
    """Values are [batch, queries, source, units], with size 1 on the axes that they ignore."""

    def __init__(self, units: int, program: Program) -> None:
        super().__init__()
        self._units, self._plan = units, _Plan(plan_score(program.root))
        self.is_pairwise = any(node.joint for node in self._plan.of_query)
        # Numbered in canonical order, so that programs of one canonical form share a layout.
        self.weight_names: dict[tuple[str, int | None], str] = {}
        for number, position in enumerate(expression.matrices(program.root)):
            self._add("linear", position, f"linear_{number}/kernel", [units, units])
            if program.ops[position] == "conv":
                self._add("depthwise", position, f"linear_{number}/depthwise", [3, units])

    def _add(self, op: str, position: int, name: str, shape: list[int]) -> None:
        self.weight_names[op, position] = name
        self.add_random(name, shape)

    def prepare(self, named: Named, keys: tf.Tensor, lengths: tf.Tensor) -> tuple[Nest, Nest]:
        plan = self._plan
        weights = {key: named[name] for key, name in self.weight_names.items()}
        mask = ()
        if any(op == "depthwise" for op, _ in weights):
            mask = tf.sequence_mask(lengths, tf.shape(keys)[1], tf.float32)[:, None, :, None]
        values: dict[Node, tf.Tensor] = {}
        for node in plan.of_keys:
            values[node] = (
                self._evaluate(node, values, weights, mask) if node.arguments else keys[:, None]
            )

        columns, by_term = {}, {}
        for index, term in enumerate(plan.terms):
            column = tf.ones([1 if term.factors[0].scalar else self._units, 1])
            for position in reversed(term.matrices):
                column = tf.matmul(weights["linear", position], column)
            if len(term.factors) == 2:
                weighted = tf.squeeze(values[term.factors[0]], 1)
                weighted = weighted * tf.squeeze(column, 1) if term.matrices else weighted
                by_term[index] = Matrix(tf.linalg.matrix_transpose(weighted))
            elif term.factors[0] in values:
                by_term[index] = tf.squeeze(project(values[term.factors[0]], column), -1)
            elif term.matrices:
                columns[index] = column

        # A product with a joint value is large already, and too large to keep for every step.
        step_weights = {
            key: weights[key] if node.joint else Matrix(weights[key])
            for node in plan.of_query
            if (key := (node.op, node.matrix)) in weights
        }
        broadcast_keys = [values[node] for node in plan.broadcast_keys]
        return (step_weights, columns), (broadcast_keys, by_term, mask)

    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        plan = self._plan
        (step_weights, columns), (broadcast_keys, by_term, mask) = weights, prepared
        values = dict(zip(plan.broadcast_keys, broadcast_keys, strict=True))
        for node in plan.of_query:
            if node.arguments:
                values[node] = self._evaluate(node, values, step_weights, mask)
            else:
                values[node] = tf.expand_dims(queries, 2)

        def term_score(index: int, term: Term) -> tf.Tensor:
            if len(term.factors) == 2:
                return by_term[index](tf.squeeze(values[term.factors[1]], 2))
            if index in by_term:
                return by_term[index]
            if index in columns:
                return tf.squeeze(project(values[term.factors[0]], columns[index]), -1)
            return tf.reduce_sum(values[term.factors[0]], axis=-1)

        return functools.reduce(tf.add, (term_score(*pair) for pair in enumerate(plan.terms)))

    def _evaluate(
        self, node: Node, values: Mapping[Node, tf.Tensor], weights: Weights, mask: tf.Tensor
    ) -> tf.Tensor:
        arguments = [values[argument] for argument in node.arguments]
        if node.op == "linear":
            return project(arguments[0], weights[node.op, node.matrix])
        if node.op == "depthwise":  # The mask also spreads a value of the query over the keys.
            kernel = tf.reshape(weights[node.op, node.matrix], [1, 3, -1, 1])
            return tf.nn.depthwise_conv2d(arguments[0] * mask, kernel, [1, 1, 1, 1], "SAME")
        if node.op == "spread":
            return arguments[0] * tf.ones([self._units])
        return (OPS[node.op] if node.op in OPS else plugins.OPS[node.op].function)(*arguments)


class _Plan:
    """A program's values, grouped by when they are computed."""

    def __init__(self, terms: list[Term]) -> None:
        self.terms = terms
        nodes = expression.distinct_nodes(factor for term in terms for factor in term.factors)
        self.of_keys = [node for node in nodes if "q" not in node.inputs]
        self.of_query = [node for node in nodes if "q" in node.inputs]
        needed = {argument for node in self.of_query for argument in node.arguments}
        self.broadcast_keys = [node for node in self.of_keys if node in needed]
