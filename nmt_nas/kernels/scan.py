"""A recurrence over packed sequences, with its own backward loop.

Automatic differentiation of a loop computes and adds up one weight gradient a step, and keeps
every intermediate value. Here the forward loop keeps only the states and the two ends of each
product with a `Matrix`. The backward loop replays a step from those, and each matrix gets its
gradient from one large product afterwards.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient
from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.products import LoopMatrix, Matrix, row_products

Nest = Any  # Tuples, lists and dicts of tensors and matrices.
Step = Callable[[Nest, Nest, Nest, Nest], tuple[Sequence[tf.Tensor], Nest]]


def tensors_of(nest: Nest) -> list[tf.Tensor]:
    return [leaf.value if isinstance(leaf, Matrix) else leaf for leaf in tf.nest.flatten(nest)]


def with_tensors(nest: Nest, tensors: Sequence[tf.Tensor]) -> Nest:
    """The inverse of `tensors_of`."""
    pairs = zip(tf.nest.flatten(nest), tensors, strict=True)
    leaves = [Matrix(new) if isinstance(old, Matrix) else new for old, new in pairs]
    return tf.nest.pack_sequence_as(nest, leaves)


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
    loop = _Loop(step, packing, arguments, num_outputs)
    return with_gradient(loop.forward, tensors_of(arguments), loop.backward)


class _Recorded(Matrix):
    """Keeps both ends of its product. A matrix for each sentence has no `shared` layout."""

    def __init__(self, value: tf.Tensor, shared: LoopMatrix | None) -> None:
        super().__init__(value)
        self._shared = shared

    def __call__(self, left: tf.Tensor) -> tf.Tensor:
        if hasattr(self, "left"):
            raise ValueError("A step may multiply by a Matrix only once.")
        self.left = left
        self.product = (
            self._shared.forward(left) if self._shared else row_products(left, self.value)
        )
        return self.product


class _Replayed(Matrix):
    """Returns a recorded product, through which gradients reach the left side."""

    def __init__(self, value: tf.Tensor, shared: LoopMatrix | None, product: tf.Tensor) -> None:
        super().__init__(value)
        self._shared, self._product = shared, product

    def __call__(self, left: tf.Tensor) -> tf.Tensor:
        def backward(grad: tf.Tensor) -> list[tf.Tensor]:
            if self._shared:
                return [self._shared.backward(grad), grad]
            return [row_products(grad, self.value, transpose_b=True), grad]

        inputs = [left, self._product]
        return with_gradient(lambda: [tf.identity(self._product)], inputs, backward)[0]


class _History:
    """One tensor's value at each time step: [active sentences, ...]."""

    def __init__(self, steps: tf.TensorArray, shape: tf.TensorShape) -> None:
        self._steps, self._shape = steps, shape

    def at(self, time: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(self._steps.read(time), self._shape)

    @functools.cached_property
    def packed(self) -> tf.Tensor:
        return tf.ensure_shape(self._steps.concat(), self._shape)


class _Loop:
    """Works on the flat list of a step's arguments; a leaf is an index into that list."""

    def __init__(self, step: Step, packing: Packing, arguments: Nest, num_outputs: int) -> None:
        self._step, self._packing, self._arguments = step, packing, arguments
        self._num_outputs = num_outputs
        self._tensors = tensors_of(arguments)
        ends = [0, *itertools.accumulate(len(tf.nest.flatten(part)) for part in arguments)]
        self._inputs, self._state, self._weights, self._context = map(range, ends, ends[1:])
        leaves = enumerate(tf.nest.flatten(arguments))
        self._matrices = {leaf: value for leaf, value in leaves if isinstance(value, Matrix)}
        self._num_steps = tf.size(packing.batch_sizes)

    def forward(self) -> list[tf.Tensor]:
        shared = (leaf for leaf in self._matrices if leaf in self._weights)
        self._shared = {leaf: LoopMatrix(self._matrices[leaf]) for leaf in shared}

        def body(time: tf.Tensor, state: list[tf.Tensor]) -> tuple[Any, Any]:
            rows, count = self._packing.step_rows(time)
            state = [value[:count] for value in state]
            values = self._values(rows, count, state)
            for leaf in self._matrices:
                values[leaf] = _Recorded(values[leaf], self._shared.get(leaf))
            outputs, new_state = self._call(values)
            lefts = [values[leaf].left for leaf in self._matrices]
            products = [values[leaf].product for leaf in self._matrices]
            return new_state, [*outputs, *state, *lefts, *products]

        sizes = [self._num_outputs, len(self._state), len(self._matrices), len(self._matrices)]
        start = [self._tensors[leaf] for leaf in self._state]
        _, histories = self._iterate(body, start, sum(sizes), backwards=False)
        outputs, self._states, self._lefts, self._products = _chunks(histories, sizes)
        return [history.packed for history in outputs]

    def backward(self, *output_grads: tf.Tensor) -> list[tf.Tensor | None]:
        def differentiable(leaves: Iterable[int]) -> list[int]:
            floats = (leaf for leaf in leaves if self._tensors[leaf].dtype.is_floating)
            return [leaf for leaf in floats if leaf not in self._matrices]

        summed = differentiable([*self._weights, *self._context])
        carried = [*self._state, *summed]
        recorded = [*differentiable(self._inputs), *self._matrices]
        sizes = self._packing.batch_sizes
        joining = sizes - tf.pad(sizes[1:], [[0, 1]])
        output_grads = tuple(map(tf.convert_to_tensor, output_grads))

        def body(time: tf.Tensor, totals: list[tf.Tensor]) -> tuple[Any, Any]:
            rows, count = self._packing.step_rows(time)
            # Going backwards, sentences join the batch with no gradient yet.
            total = {
                leaf: value if leaf in self._weights else _add_rows(value, joining[time])
                for leaf, value in zip(carried, totals, strict=True)
            }
            values = self._values(rows, count, [history.at(time) for history in self._states])
            sources = {leaf: values[leaf] for leaf in [*carried, *recorded]}
            for leaf, history in zip(self._matrices, self._products, strict=True):
                sources[leaf] = history.at(time)
                values[leaf] = _Replayed(values[leaf], self._shared.get(leaf), sources[leaf])
            with tf.GradientTape() as tape:
                tape.watch(sources)
                outputs, new_state = self._call(values)
                # A step may return one tensor twice, and each use has a gradient of its own.
                targets = [tf.identity(value) for value in [*outputs, *new_state]]
            upstream = [grad[rows] for grad in output_grads] + [total[s] for s in self._state]
            grads = tape.gradient(targets, sources, upstream, unconnected_gradients="zero")
            for leaf in summed:
                grads[leaf] = total[leaf] + grads[leaf]
            return [grads[leaf] for leaf in carried], [grads[leaf] for leaf in recorded]

        start = [
            tf.zeros_like(self._tensors[leaf] if leaf in self._weights else self._tensors[leaf][:0])
            for leaf in carried
        ]
        totals, histories = self._iterate(body, start, len(recorded), backwards=True)
        results = [*totals, *(history.packed for history in histories)]
        grads = dict(zip([*carried, *recorded], results, strict=True))
        for leaf, lefts in zip(self._matrices, self._lefts, strict=True):
            sides = [lefts.packed, grads[leaf]]
            if leaf in self._context:
                sides = [self._packing.unpack_ranked(tf.squeeze(side, 1)) for side in sides]
                grads[leaf] = tf.matmul(*sides, transpose_a=True)
            else:
                grads[leaf] = self._matrices[leaf].gradient(*sides)
        return [
            tf.ensure_shape(grads[leaf], tensor.shape) if leaf in grads else None
            for leaf, tensor in enumerate(self._tensors)
        ]

    def _values(self, rows: slice, count: tf.Tensor, state: list[tf.Tensor]) -> list[Any]:
        return [
            *(self._tensors[leaf][rows] for leaf in self._inputs),
            *state,
            *(tf.identity(self._tensors[leaf]) for leaf in self._weights),
            *(self._tensors[leaf][:count] for leaf in self._context),
        ]

    def _call(self, values: list[Any]) -> tuple[Sequence[tf.Tensor], list[tf.Tensor]]:
        outputs, state = self._step(*tf.nest.pack_sequence_as(self._arguments, values))
        return outputs, tf.nest.flatten(state)

    def _iterate(
        self, body: Callable[..., Any], start: list[tf.Tensor], num_kept: int, backwards: bool
    ) -> tuple[list[tf.Tensor], list[_History]]:
        """Runs `carried, kept = body(time, carried)` over all steps."""
        shapes: list[tf.TensorShape] = []
        firsts: list[int] = []  # A tensor that is kept twice has one history.

        def iteration(done: tf.Tensor, carried: Any, arrays: Any) -> tuple[Any, Any, Any]:
            time = self._num_steps - 1 - done if backwards else done
            carried, kept = body(time, carried)
            shapes[:] = map(any_batch_size, kept)
            origins = [id(_origin(value)) for value in kept]
            firsts[:] = map(origins.index, origins)
            arrays = [a.write(time, kept[i]) if i in firsts else a for i, a in enumerate(arrays)]
            return done + 1, carried, arrays

        dtype = start[0].dtype
        arrays = [
            tf.TensorArray(dtype, self._num_steps, clear_after_read=False, infer_shape=False)
            for _ in range(num_kept)
        ]
        _, carried, arrays = tf.while_loop(
            lambda done, *_: done < self._num_steps,
            iteration,
            (0, start, arrays),
            shape_invariants=(None, list(map(any_batch_size, start)), [None] * num_kept),
        )
        histories = list(map(_History, arrays, shapes))
        return carried, [histories[first] for first in firsts]


def any_batch_size(tensor: tf.Tensor) -> tf.TensorShape:
    return tf.TensorShape([None, *tensor.shape[1:]]) if tensor.shape.rank else tensor.shape


def _origin(tensor: tf.Tensor) -> tf.Tensor:
    while tf.is_symbolic_tensor(tensor) and tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor


def _add_rows(tensor: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    paddings = [[0, count], *[[0, 0]] * (tensor.shape.rank - 1)]
    return tf.ensure_shape(tf.pad(tensor, paddings), any_batch_size(tensor))


def _chunks(items: list[_History], sizes: list[int]) -> list[list[_History]]:
    remaining = iter(items)
    return [list(itertools.islice(remaining, size)) for size in sizes]
