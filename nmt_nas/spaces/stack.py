"""Stack programs (paper 1, section 2.2).

The stack starts as [k, q]. An op that lacks arguments is skipped. The score is the sum, over the
last axis, of the top of the stack, or of the whole stack if the string ends in `sum`.
"""

import dataclasses
import functools
import re
from typing import Self

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.spaces import expression
from nmt_nas.spaces.expression import Graph, Node
from nmt_nas.spaces.words import split_words, unexpected

ARITY = {"linear": 1, "sigmoid": 1, "tanh": 1, "relu": 1, "identity": 1, "add": 2, "mul": 2}
TRANSLATION_OPS = tuple(ARITY)
ARITY["conv"] = 1  # Reading only: a separable convolution, kernel 3, along the keys.
ARITY["reduce"] = 1  # The sum over the last axis: a scalar, which broadcasts in later ops.
END = "end"  # Later ops are ignored.
MAX_OPS = 256
_COPY = re.compile(r"copy(0|[1-9][0-9]{0,2})")


def is_built_in(word: str) -> bool:
    return word in (*ARITY, END, "sum") or bool(_COPY.fullmatch(word))


def _arity(op: str) -> int:
    return ARITY[op] if op in ARITY else plugins.OPS[op].arity


@dataclasses.dataclass(frozen=True)
class Program:
    ops: tuple[str, ...]
    sums_stack: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        words = split_words(text)
        sums_stack = words[-1] == "sum"
        ops = words[:-1] if sums_stack else words
        if len(ops) > MAX_OPS:
            raise InputError(f"The attention program has {len(ops)} ops; the limit is {MAX_OPS}.")
        for index, op in enumerate(ops):
            is_known = is_built_in(op) or op in plugins.OPS
            if not is_known or op == "sum":
                others = [END, "copy0", "copy1", "...", "and sum as the last word"]
                raise unexpected("attention program", words, index, [*ARITY, *plugins.OPS, *others])
        return cls(tuple(ops), sums_stack)

    def __str__(self) -> str:
        return ",".join((*self.ops, "sum") if self.sums_stack else self.ops)

    @functools.cached_property
    def root(self) -> Node:
        """The value that is summed. An op names its weights by its position in `ops`."""
        graph = Graph()
        stack = [graph.k, graph.q]
        history = list(stack)
        for position, op in enumerate(self.ops):
            if op == END:
                break
            if _COPY.fullmatch(op):
                steps_ago = int(op.removeprefix("copy"))
                if steps_ago >= len(history):
                    continue
                value = history[-1 - steps_ago]
            elif op == "identity" or len(stack) < _arity(op):
                continue
            else:
                arguments = [stack.pop() for _ in range(_arity(op))][::-1]
                matrix = position if op in ("linear", "conv") else None
                value = graph.apply(op, *arguments, matrix=matrix)
            stack.append(value)
            history.append(value)
        root = stack.pop()
        while self.sums_stack and stack:
            root = graph.apply("add", stack.pop(), root)
        return root.arguments[0] if root.op == "reduce" else root

    def canonical(self) -> "Program":
        """The program that writes out this one's expression graph, and nothing else."""
        uses = expression.postorder([self.root], as_operands=True)
        # The first one or two values may be on top of the stack already.
        first_names = [node.op for node in uses[:2]]
        if first_names == ["k", "q"]:
            on_stack = 2
        elif first_names[0] == "q":
            on_stack = 1
        else:
            on_stack = 0
        history: list[Node | str] = ["k", "q"]
        ops = []
        for node in uses[on_stack:]:
            value: Node | str = node if node.arguments else node.op
            if value in history:
                ops.append(f"copy{history[::-1].index(value)}")
            else:
                ops.append(node.op)
            history.append(value)
        return Program(tuple(ops) or ("identity",))

    def formula(self) -> str:
        return expression.formula(self.root)

    @property
    def ignores(self) -> str | None:
        """What the attention weights cannot depend on: "keys", "query", or None."""
        if "k" not in self.root.inputs:
            return "keys"
        # In f(k) + g(q), g shifts every key's score alike, and the softmax cancels it.
        return "query" if self.root.separable else None
