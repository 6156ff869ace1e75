"""The two spaces of paper 1: tree cells, and stack programs for attention."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.spaces import expression, stack, tree
from nmt_nas.spaces.diagram import Diagram
from nmt_nas.spaces.space import DecisionSpace, pick


class TreeSpace(DecisionSpace):
    """Decides a combiner and an activation for each node and for the old c, then two nodes."""

    flag = "cell"

    def __init__(self, num_leaves: int = 8, screens: bool = False) -> None:
        if num_leaves not in tree.LEAF_COUNTS:
            allowed = ", ".join(map(str, tree.LEAF_COUNTS))
            raise InputError(f"--num_leaves={num_leaves} is not one of: {allowed}.")
        nodes = [str(node) for node in range(2 * num_leaves - 1)]
        ops = [tree.COMBINERS, tree.ACTIVATIONS] * (len(nodes) + 1)
        self.decisions = [*ops, nodes, nodes]
        self._screens = screens

    def join(self, words: Sequence[str]) -> str:
        *op_words, cell_node, inject_node = words
        *nodes, inject = map(tree.Op, op_words[::2], op_words[1::2])
        return str(tree.Tree(tuple(nodes), inject, int(cell_node), int(inject_node)))

    def split(self, architecture: str) -> list[str]:
        return str(tree.Tree.parse(architecture)).replace("_", ",").split(",")

    def canonical(self, architecture: str) -> str:
        return str(tree.Tree.parse(architecture).canonical())

    def name_of(self, canonical: str) -> str:
        names = {self.canonical(name): name for name in tree.NAMED_CELLS}
        return names.get(canonical, canonical)

    def formula(self, architecture: str) -> str:
        return tree.Tree.parse(architecture).formula()

    def diagram(self, architecture: str) -> Diagram:
        return tree.Tree.parse(architecture).diagram()

    def traits(self, architecture: str) -> list[str]:
        *_, top, inject, _, _ = self.canonical(architecture).split(",")
        return [f"top node {top}", f"old state by {inject.partition('_')[0]}"]

    def flaw(self, architecture: str) -> str:
        if not self._screens:
            return ""
        from nmt_nas.spaces.screening import flaw_of  # SciPy would slow down --help.

        return flaw_of(tree.Tree.parse(architecture))


class StackSpace(DecisionSpace):
    """Decides `length` ops. `identity` fills the places of a shorter program."""

    flag = "attention_program"

    def __init__(
        self,
        length: int = 8,
        copy_window: int = 0,
        sums_stack: bool = False,
        ops: Sequence[str] = stack.TRANSLATION_OPS,
    ) -> None:
        options = [*ops, *(f"copy{steps_ago}" for steps_ago in range(copy_window))]
        self.decisions = [options] * length
        self._sums_stack = sums_stack
        self._acting_ops = [op for op in options if op not in ("identity", stack.END)]

    def join(self, words: Sequence[str]) -> str:
        return str(stack.Program(tuple(words) or ("identity",), self._sums_stack))

    def split(self, architecture: str) -> list[str]:
        ops = list(stack.Program.parse(architecture).ops)
        padding = ["identity"] * (len(self.decisions) - len(ops))
        return ops + padding

    def canonical(self, architecture: str) -> str:
        return str(stack.Program.parse(architecture).canonical())

    def formula(self, architecture: str) -> str:
        return stack.Program.parse(architecture).formula()

    def diagram(self, architecture: str) -> Diagram:
        return expression.diagram(stack.Program.parse(architecture).root)

    def traits(self, architecture: str) -> list[str]:
        program = stack.Program.parse(architecture)
        if program.ignores:
            return [f"ignores the {program.ignores}"]
        return [f"has {op}" for op in sorted(set(program.canonical().ops))]

    def cache_key(self, architecture: str) -> str:
        program = stack.Program.parse(architecture)
        if program.ignores:
            return f"ignores the {program.ignores}"
        return str(program.canonical())

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        """Replaces, deletes or inserts an op."""
        before_end = itertools.takewhile(lambda op: op != stack.END, self.split(architecture))
        ops = [op for op in before_end if op != "identity"]
        edits = []
        if ops:
            edits += ["replace", "delete"]
        if len(ops) < len(self.decisions):
            edits.append("insert")
        edit = pick(edits, random)
        position = random.integers(len(ops) + 1 if edit == "insert" else len(ops))
        new_op = pick(self._acting_ops, random)
        if edit != "insert":
            del ops[position]
        if edit != "delete":
            ops.insert(position, new_op)
        return self.join(ops)

    def everything(self) -> Iterator[str]:
        """Gives the shortest programs first."""
        for length in range(len(self.decisions) + 1):
            yield from map(self.join, itertools.product(self._acting_ops, repeat=length))
