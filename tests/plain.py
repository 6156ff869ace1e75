"""The two spaces and the self-attention layers in plain NumPy. Nothing here uses the package."""

import numpy as np
from scipy.special import softmax

FUNCTIONS = {
    "add": np.add,
    "mul": np.multiply,
    "identity": lambda x: x,
    "tanh": np.tanh,
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "relu": lambda x: np.maximum(x, 0),
}


def tree_step(text, x, c, h, input_weights, state_weights):
    """The new (c, h). The weights are [leaves, in, units] and [leaves, units, units]."""
    *ops, inject, c_node, inject_node = text.split(",")
    leaves = len(input_weights)
    new = {}

    def value(node):
        if node < leaves:
            operands = x @ input_weights[node], h @ state_weights[node]
        else:
            operands = value(2 * (node - leaves)), value(2 * (node - leaves) + 1)
        combiner, activation = ops[node].split("_")
        combined = FUNCTIONS[combiner](*operands)
        if node == int(c_node):
            new["c"] = combined
        result = FUNCTIONS[activation](combined)
        if node == int(inject_node):
            combiner, activation = inject.split("_")
            result = FUNCTIONS[activation](FUNCTIONS[combiner](result, c))
        return result

    new_h = value(len(ops) - 1)
    return new["c"], new_h


def program_scores(text, keys, queries, matrices, depthwise=None):
    """[batch, queries, source]. The two mappings give an op's weights by its position."""
    stack = list(np.broadcast_arrays(keys[:, None], queries[:, :, None]))
    history = list(stack)
    for position, op in enumerate(text.split(",")):
        if op == "end":
            break
        if op == "reduce":
            stack.append(stack.pop().sum(-1, keepdims=True))
        elif op.startswith("copy") and int(op[4:]) < len(history):
            stack.append(history[-1 - int(op[4:])])
        elif op in ("add", "mul") and len(stack) > 1:
            stack.append(FUNCTIONS[op](stack.pop(), stack.pop()))
        elif op in ("linear", "conv"):
            stack.append(stack.pop() * np.ones(keys.shape[-1]))  # Repeats a scalar.
            if op == "conv" and position in depthwise:
                padded = np.pad(stack.pop(), [(0, 0), (0, 0), (1, 1), (0, 0)])
                shifted = (padded[:, :, tap : tap + keys.shape[1]] for tap in range(3))
                stack.append(sum(map(np.multiply, shifted, depthwise[position])))
            # A dead `linear` has no weights. Were it alive, NaN would reach the result.
            stack.append(stack.pop() @ matrices.get(position, np.eye(keys.shape[-1]) * np.nan))
        elif op in ("tanh", "sigmoid", "relu"):
            stack.append(FUNCTIONS[op](stack.pop()))
        else:
            continue
        history.append(stack[-1])
    return (sum(stack) if text.endswith("sum") else stack[-1]).sum(-1)


def check_gradients(function, arrays, gradients, random):
    """Each gradient of `function(*arrays)`, along a random direction, by central differences."""
    arrays = [np.asarray(array, np.float64) for array in arrays]
    for index, gradient in enumerate(gradients):
        direction = random.normal(size=arrays[index].shape)
        ahead, behind = (
            function(*arrays[:index], arrays[index] + step * direction, *arrays[index + 1 :])
            for step in (1e-7, -1e-7)
        )
        terms = np.asarray(gradient) * direction
        tolerance = 1e-4 * np.abs(terms).sum() + 1e-6
        np.testing.assert_allclose(terms.sum(), (ahead - behind) / 2e-7, rtol=0, atol=tolerance)


def dense(weights, name, x):
    return x @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]


def layer_norm(weights, name, x):
    x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    return x * weights[f"{name}/gamma"] + weights[f"{name}/beta"]


def feed_forward(weights, name, x):
    return dense(weights, f"{name}/outer", np.maximum(dense(weights, f"{name}/inner", x), 0))


def multi_head_attention(weights, name, heads, x, memory, mask=0):
    """Returns the output [queries, width] and the alignments [heads, queries, keys]."""
    queries = np.array(np.split(dense(weights, f"{name}/query", x), heads, 1))
    keys = np.array(np.split(dense(weights, f"{name}/key", memory), heads, 1))
    values = np.array(np.split(dense(weights, f"{name}/value", memory), heads, 1))
    alignments = softmax(queries @ keys.transpose(0, 2, 1) / np.sqrt(keys.shape[2]) + mask, 2)
    return dense(weights, f"{name}/output", np.hstack(alignments @ values)), alignments


def sinusoids(length, width):
    angles = np.arange(length)[:, None] / 10000 ** np.linspace(0, 1, width // 2)
    return np.hstack([np.sin(angles), np.cos(angles)])
