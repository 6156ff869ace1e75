"""A recurrence over packed sequences, with its own backward loop.

Automatic differentiation of a loop computes and adds up one weight gradient a step, and keeps
every intermediate value. Here the forward loop keeps only the states and the two ends of each
product with a `Matrix`. The backward loop replays a step from those, and each matrix gets its
gradient from one large product afterwards.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient
from nmt_nas.kernels.nests import Nest, tensors_of
from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.products import LoopMatrix, Matrix, row_products
from nmt_nas.kernels.time_loop import History, run_time_loop

# Takes one step's inputs, the state, the weights and the context. Returns outputs and a new state.
Step = Callable[[Nest, Nest, Nest, Nest], tuple[Sequence[tf.Tensor], Nest]]
_Item = TypeVar("_Item")


def scan(
    step: Step,
    packing: Packing,
    *,
    inputs: Nest,
    state: Nest,
    weights: Nest,
    context: Nest = (),
    num_outputs: int,
) -> list[tf.Tensor]:
    """Runs `outputs, state = step(inputs, state, weights, context)` for each time step.

    Args:
      step: uses no variable, and no outside tensor that needs a gradient.
      packing: the layout of the packed rows.
      inputs: [rows, width] each.
      state: [batch, width] each, longest sentence first.
      weights: what all sentences share.
      context: [batch, ...] each, longest sentence first.
      num_outputs: how many tensors `step` gives as its outputs.

    Returns:
      The outputs of all steps, [rows, width] each.
    """
    arguments = (inputs, state, weights, context)
    recurrence = _Recurrence(step, packing, arguments, num_outputs)
    return with_gradient(recurrence.forward, tensors_of(arguments), recurrence.backward)


class _RecordedMatrix(Matrix):
    """Stands for a matrix in the forward loop, and keeps both ends of its product.

    `shared` is None where each sentence has a matrix of its own.
    """

    def __init__(self, value: tf.Tensor, shared: LoopMatrix | None) -> None:
        super().__init__(value)
        self._shared = shared

    def __call__(self, left: tf.Tensor) -> tf.Tensor:
        if hasattr(self, "left"):
            raise ValueError("A step may multiply by a Matrix only once.")
        self.left = left
        if self._shared:
            self.product = self._shared.forward(left)
        else:
            self.product = row_products(left, self.value)
        return self.product


class _ReplayedMatrix(Matrix):
    """Stands for a matrix in the backward loop, and returns the product that was recorded.

    The product's gradient reaches both the left side and the recorded product itself.
    """

    def __init__(self, value: tf.Tensor, shared: LoopMatrix | None, product: tf.Tensor) -> None:
        super().__init__(value)
        self._shared = shared
        self._product = product

    def __call__(self, left: tf.Tensor) -> tf.Tensor:
        def backward(grad: tf.Tensor) -> list[tf.Tensor]:
            if self._shared:
                return [self._shared.backward(grad), grad]
            return [row_products(grad, self.value, transpose_b=True), grad]

        inputs = [left, self._product]
        return with_gradient(lambda: [tf.identity(self._product)], inputs, backward)[0]


class _Recurrence:
    """The two loops of one `scan`.

    They work on the step's four arguments as one flat list. A *leaf* is an index into that list.
    """

    def __init__(self, step: Step, packing: Packing, arguments: Nest, num_outputs: int) -> None:
        self._step = step
        self._packing = packing
        self._arguments = arguments
        self._num_outputs = num_outputs
        self._num_steps = packing.num_steps
        self._tensors = tensors_of(arguments)

        sizes = [len(tf.nest.flatten(argument)) for argument in arguments]
        leaves = _split(range(len(self._tensors)), sizes)
        self._input_leaves, self._state_leaves, self._weight_leaves, self._context_leaves = leaves
        self._matrices = {
            leaf: value
            for leaf, value in enumerate(tf.nest.flatten(arguments))
            if isinstance(value, Matrix)
        }

        # What the forward loop keeps for the backward loop.
        self._shared: dict[int, LoopMatrix] = {}
        self._old_states: list[History] = []
        self._lefts: list[History] = []
        self._products: list[History] = []

    def forward(self) -> list[tf.Tensor]:
        """Returns the outputs of all steps."""
        self._shared = {
            leaf: LoopMatrix(matrix)
            for leaf, matrix in self._matrices.items()
            if leaf in self._weight_leaves
        }

        def body(time: tf.Tensor, state: list[tf.Tensor]) -> tuple[Any, Any]:
            state = [self._packing.state_at(value, time) for value in state]
            values = self._step_values(time, state)
            for leaf in self._matrices:
                values[leaf] = _RecordedMatrix(values[leaf], self._shared.get(leaf))
            outputs, new_state = self._run_step(values)
            lefts = [values[leaf].left for leaf in self._matrices]
            products = [values[leaf].product for leaf in self._matrices]
            return new_state, [*outputs, *state, *lefts, *products]

        start = [self._tensors[leaf] for leaf in self._state_leaves]
        sizes = [self._num_outputs, len(start), len(self._matrices), len(self._matrices)]
        _, histories = run_time_loop(body, start, self._num_steps, sum(sizes), backwards=False)
        outputs, self._old_states, self._lefts, self._products = _split(histories, sizes)
        return [history.packed for history in outputs]

    def backward(self, *output_grads: tf.Tensor) -> list[tf.Tensor | None]:
        """Returns the gradient of every leaf, or None for one that is not a float."""
        grads = self._backward_loop(output_grads)
        for leaf, lefts in zip(self._matrices, self._lefts, strict=True):
            grads[leaf] = self._matrix_gradient(leaf, lefts.packed, product_grads=grads[leaf])
        return [
            tf.ensure_shape(grads[leaf], tensor.shape) if leaf in grads else None
            for leaf, tensor in enumerate(self._tensors)
        ]

    def _backward_loop(self, output_grads: Sequence[tf.Tensor]) -> dict[int, tf.Tensor]:
        """Returns gradients by leaf. For a matrix, it is the gradient of its packed products."""
        # Every step reads these, so their gradient is a sum over the steps.
        summed = self._differentiable([*self._weight_leaves, *self._context_leaves])
        carried = [*self._state_leaves, *summed]
        # These have a gradient for each step's rows.
        kept = [*self._differentiable(self._input_leaves), *self._matrices]

        packing = self._packing
        output_grads = [tf.convert_to_tensor(grad) for grad in output_grads]

        def body(time: tf.Tensor, carried_grads: list[tf.Tensor]) -> tuple[Any, Any]:
            from_later = {
                leaf: grad if leaf in self._weight_leaves else packing.rejoined(grad, time)
                for leaf, grad in zip(carried, carried_grads, strict=True)
            }

            old_state = [history.at(time) for history in self._old_states]
            values = self._step_values(time, old_state)
            sources = {leaf: values[leaf] for leaf in [*carried, *kept]}
            for leaf, products in zip(self._matrices, self._products, strict=True):
                sources[leaf] = products.at(time)
                values[leaf] = _ReplayedMatrix(values[leaf], self._shared.get(leaf), sources[leaf])
            with tf.GradientTape() as tape:
                tape.watch(sources)
                outputs, new_state = self._run_step(values)
                # A step may return one tensor twice, and each use has a gradient of its own.
                targets = [tf.identity(value) for value in [*outputs, *new_state]]

            target_grads = [packing.step_of(grad, time) for grad in output_grads]
            target_grads += [from_later[leaf] for leaf in self._state_leaves]
            grads = tape.gradient(targets, sources, target_grads, unconnected_gradients="zero")
            for leaf in summed:
                grads[leaf] = from_later[leaf] + grads[leaf]
            return [grads[leaf] for leaf in carried], [grads[leaf] for leaf in kept]

        start = [self._gradient_after_the_end(leaf) for leaf in carried]
        totals, histories = run_time_loop(body, start, self._num_steps, len(kept), backwards=True)
        grads = dict(zip(carried, totals, strict=True))
        for leaf, history in zip(kept, histories, strict=True):
            grads[leaf] = history.packed
        return grads

    def _gradient_after_the_end(self, leaf: int) -> tf.Tensor:
        if leaf in self._weight_leaves:
            return tf.zeros_like(self._tensors[leaf])
        return self._packing.no_gradient(self._tensors[leaf])

    def _matrix_gradient(self, leaf: int, lefts: tf.Tensor, product_grads: tf.Tensor) -> tf.Tensor:
        """Computes leftsᵀ·product_grads over all steps at once."""
        if leaf not in self._context_leaves:
            return self._matrices[leaf].gradient(lefts, product_grads)
        # Each sentence has its own matrix: [rows, 1, width] to [batch, time, width].
        lefts = self._packing.unpack_ranked(tf.squeeze(lefts, 1))
        product_grads = self._packing.unpack_ranked(tf.squeeze(product_grads, 1))
        return tf.matmul(lefts, product_grads, transpose_a=True)

    def _differentiable(self, leaves: Iterable[int]) -> list[int]:
        """Picks the leaves that are plain tensors of floats."""
        return [
            leaf
            for leaf in leaves
            if self._tensors[leaf].dtype.is_floating and leaf not in self._matrices
        ]

    def _step_values(self, time: tf.Tensor, state: list[tf.Tensor]) -> list[Any]:
        """Lists every leaf's value at one step, for the sentences that reach it."""
        packing = self._packing
        inputs = [packing.step_of(self._tensors[leaf], time) for leaf in self._input_leaves]
        # The copies belong to the loop's own graph, where the tape watches them.
        weights = [tf.identity(self._tensors[leaf]) for leaf in self._weight_leaves]
        context = [packing.reaching(self._tensors[leaf], time) for leaf in self._context_leaves]
        return [*inputs, *state, *weights, *context]

    def _run_step(self, values: list[Any]) -> tuple[Sequence[tf.Tensor], list[tf.Tensor]]:
        outputs, state = self._step(*tf.nest.pack_sequence_as(self._arguments, values))
        return outputs, tf.nest.flatten(state)


def _split(items: Iterable[_Item], sizes: Sequence[int]) -> list[list[_Item]]:
    """Cuts `items` into consecutive lists of the given sizes."""
    remaining = iter(items)
    return [list(itertools.islice(remaining, size)) for size in sizes]
