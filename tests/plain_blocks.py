"""The block model in plain NumPy, for one sentence. It computes nothing with the package."""

import numpy as np
from scipy.special import expit, softmax

from tests import plain

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "relu2": lambda x: np.maximum(x, 0) ** 2,
    "swish": lambda x: x * expit(x),
    "reglu": lambda x: np.maximum(x, 0),
    "swiglu": lambda x: x * expit(x),
}


def unit_rms(x):
    return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6)


def rotate(x):
    """Turns [heads, time, depth], one pair of units at a time."""
    turned = np.empty_like(x)
    for pair in range(0, x.shape[2], 2):
        angles = np.arange(x.shape[1]) * 100.0 ** (-pair / x.shape[2])
        first, second = x[..., pair], x[..., pair + 1]
        turned[..., pair] = first * np.cos(angles) - second * np.sin(angles)
        turned[..., pair + 1] = first * np.sin(angles) + second * np.cos(angles)
    return turned


class PlainBlocks:
    """Each word must spell out all its options, and a program may have one matrix at most."""

    def __init__(self, weights, settings, encoder, decoder):
        self.weights = weights
        self.settings = settings
        self.words = {"encoder": encoder, "decoder": decoder}

    def logits(self, source, target):
        table = self.weights["embedding"]
        self.encoded = self.stack("encoder", self.weights.get("source_embedding", table)[source])
        return self.stack("decoder", table[target]) @ table.T

    def stack(self, side, embedded):
        x = embedded * np.sqrt(embedded.shape[1]) * self.settings["embedding_scale"]
        if self.settings["positions"] == "sinusoidal":
            x = x + plain.sinusoids(*x.shape)
        for index, word in enumerate(self.words[side]):
            kind, *options = word.split(":")
            branch = getattr(self, f"{kind}_branch")
            name, norm = f"{side}/layer_{index}", f"{side}/norm_{index}"
            if self.settings["norm_position"] == "before":
                x = x + branch(name, self.norm(norm, x), *options)
            else:
                x = self.norm(norm, x + branch(name, x, *options))
        return self.norm(f"{side}/top_norm", x) if self.settings["norm_position"] == "before" else x

    def norm(self, name, x):
        if self.settings["norm"] == "layer":
            return plain.layer_norm(self.weights, name, x)
        return unit_rms(x) * self.weights.get(f"{name}/gamma", 1)

    def dense(self, name, x):
        return x @ self.weights[f"{name}/kernel"] + self.weights.get(f"{name}/bias", 0)

    def ffn_branch(self, name, x, size, activation):
        hidden = ACTIVATIONS[activation](self.dense(f"{name}/inner", x))
        if activation.endswith("glu"):
            hidden = hidden * self.dense(f"{name}/gated", x)
        return self.dense(f"{name}/outer", hidden)

    def conv_branch(self, name, x, size):
        size = int(size)
        before = size - 1 if name.startswith("decoder") else size // 2
        padded = np.pad(x, [(before, size - 1 - before), (0, 0)])
        kernel = self.weights[f"{name}/depthwise"]
        return np.array([(padded[time : time + size] * kernel).sum(0) for time in range(len(x))])

    def self_branch(self, name, x, heads, program):
        is_seen = np.ones([len(x)] * 2, bool)
        if name.startswith("decoder"):
            is_seen = np.tril(is_seen)
        is_rotary = self.settings["positions"] == "rotary"
        return self.attention(name, x, x, int(heads), program, is_seen, is_rotary)

    def cross_branch(self, name, x, heads, program):
        is_seen = np.ones([len(x), len(self.encoded)], bool)
        return self.attention(name, x, self.encoded, int(heads), program, is_seen, False)

    def attention(self, name, x, memory, heads, program, is_seen, is_rotary):
        queries, keys, values = (
            np.array(np.split(self.dense(f"{name}/{part}", rows), heads, 1))
            for part, rows in (("query", x), ("key", memory), ("value", memory))
        )
        if self.settings["qk_norm"]:
            queries, keys = unit_rms(queries), unit_rms(keys)
        if is_rotary:
            queries, keys = rotate(queries), rotate(keys)
        ops = program.split(".")
        matrices, depthwise = (
            {at: self.weights[key] for at, op in enumerate(ops) if op in kinds}
            for key, kinds in (
                (f"{name}/program/linear_0/kernel", ("linear", "conv")),
                (f"{name}/program/linear_0/depthwise", ("conv",)),
            )
        )
        scores = plain.program_scores(",".join(ops), keys, queries, matrices, depthwise)
        scores = scores * self.weights.get(f"{name}/score_gain", 1) / np.sqrt(keys.shape[2])
        if self.settings["qk_norm"] and program != "mul":
            scores = scores / np.sqrt(1 + scores.var(2, where=is_seen, keepdims=True) / 3**2)
        alignments = softmax(np.where(is_seen, scores, -np.inf), 2)
        return self.dense(f"{name}/output", np.hstack(alignments @ values))

    def rnn_branch(self, name, x, cell):
        outputs = self.read(f"{name}/forward", x, cell)
        if name.startswith("encoder"):
            outputs = np.hstack([outputs, self.read(f"{name}/backward", x[::-1], cell)[::-1]])
        return self.dense(f"{name}/output", outputs)

    def read(self, name, inputs, cell):
        c = h = np.zeros(inputs.shape[1] // (2 if name.startswith("encoder") else 1))
        outputs = []
        for x in inputs:
            if cell == "lstm":
                i, j, f, o = np.split(self.dense(name, np.hstack([x, h])), 4)
                c = c * expit(f + 1) + expit(i) * np.tanh(j)
                h = np.tanh(c) * expit(o)
            elif cell == "gru":
                reset, update = np.split(expit(self.dense(f"{name}/gates", np.hstack([x, h]))), 2)
                candidate = np.tanh(self.dense(f"{name}/candidate", np.hstack([x, reset * h])))
                h = update * h + (1 - update) * candidate
            else:
                kernels = (self.weights[f"{name}/{one}"] for one in ("kernel", "recurrent_kernel"))
                leaves = (np.split(kernel, kernel.shape[1] // len(h), 1) for kernel in kernels)
                state = plain.tree_step(cell.replace(".", ","), x, c, h, *leaves)
                c, h = np.clip(state, -4, 4)
            outputs.append(h)
        return np.array(outputs)
