"""The spaces of paper 1, and the settings that choose among them."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.settings import redefault, setting
from nmt_nas.spaces import expression, stack, tree
from nmt_nas.spaces.diagram import Diagram
from nmt_nas.spaces.space import DecisionSpace, Space, SpaceSettings, pick

_EXTENDED_COPIES = 3


class TreeSpace(DecisionSpace):
    flag = "cell"

    def __init__(self, num_leaves: int = 8, screens: bool = False) -> None:
        if num_leaves not in tree.LEAF_COUNTS:
            allowed = ", ".join(map(str, tree.LEAF_COUNTS))
            raise InputError(f"--num_leaves={num_leaves} is not one of: {allowed}.")
        nodes = [str(node) for node in range(2 * num_leaves - 1)]
        self.decisions = [*[tree.COMBINERS, tree.ACTIVATIONS] * (2 * num_leaves), nodes, nodes]
        self._screens = screens

    def join(self, words: Sequence[str]) -> str:
        *pairs, cell_node, inject_node = words
        *nodes, inject = map(tree.Op, pairs[::2], pairs[1::2])
        return str(tree.Tree(tuple(nodes), inject, int(cell_node), int(inject_node)))

    def split(self, architecture: str) -> list[str]:
        return str(tree.Tree.parse(architecture)).replace("_", ",").split(",")

    def canonical(self, architecture: str) -> str:
        return str(tree.Tree.parse(architecture).canonical())

    def name_of(self, canonical: str) -> str:
        return {self.canonical(name): name for name in tree.NAMED_CELLS}.get(canonical, canonical)

    def formula(self, architecture: str) -> str:
        return tree.Tree.parse(architecture).formula()

    def diagram(self, architecture: str) -> Diagram:
        return tree.Tree.parse(architecture).diagram()

    def flaw(self, architecture: str) -> str:
        if not self._screens:
            return ""
        from nmt_nas.spaces.screening import flaw_of  # SciPy would slow down --help.

        return flaw_of(tree.Tree.parse(architecture))


class StackSpace(DecisionSpace):
    flag = "attention_program"

    def __init__(
        self,
        length: int = 8,
        copy_window: int = 0,
        sums_stack: bool = False,
        ops: Sequence[str] = stack.TRANSLATION_OPS,
    ) -> None:
        self.decisions = [[*ops, *(f"copy{ago}" for ago in range(copy_window))]] * length
        self._sums_stack = sums_stack
        self._acting = [op for op in self.decisions[0] if op not in ("identity", stack.END)]

    def join(self, words: Sequence[str]) -> str:
        return str(stack.Program(tuple(words) or ("identity",), self._sums_stack))

    def split(self, architecture: str) -> list[str]:
        ops = stack.Program.parse(architecture).ops
        return [*ops, *["identity"] * (len(self.decisions) - len(ops))]

    def canonical(self, architecture: str) -> str:
        return str(stack.Program.parse(architecture).canonical())

    def formula(self, architecture: str) -> str:
        return stack.Program.parse(architecture).formula()

    def diagram(self, architecture: str) -> Diagram:
        return expression.diagram(stack.Program.parse(architecture).root)

    def cache_key(self, architecture: str) -> str:
        program = stack.Program.parse(architecture)
        return f"ignores the {program.ignores}" if program.ignores else str(program.canonical())

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        """Replaces, inserts or deletes an op."""
        ops = itertools.takewhile(lambda op: op != stack.END, self.split(architecture))
        words = [op for op in ops if op != "identity"]
        edits = [(1, 1), (1, 0)] * bool(words) + [(0, 1)] * (len(words) < len(self.decisions))
        taken, added = pick(edits, random)
        at = random.integers(len(words) + 1 - taken)
        words[at : at + taken] = [pick(self._acting, random)] * added
        return self.join(words)

    def everything(self) -> Iterator[str]:
        """Shortest first."""
        for length in range(len(self.decisions) + 1):
            yield from map(self.join, itertools.product(self._acting, repeat=length))


@dataclasses.dataclass(frozen=True)
class ProgramSettings(SpaceSettings):
    """Search space"""

    space: str = setting(
        "stack",
        "What to propose. stack_extended adds copies, end and reduce to the paper's programs.",
        choices=("stack", "stack_extended"),
    )
    program_length: int = setting(8, "Ops in a proposed program.", at_least=1, at_most=64)
    copy_window: int = setting(0, "Adds copy0 to copy<n-1> to the ops.", at_least=0, at_most=64)
    stack_output: str = setting("top", "What a proposed program outputs.", choices=("top", "sum"))
    extra_ops: str = setting("", "Ops of plugins to propose too, separated by commas.")

    OPS: ClassVar[Sequence[str]] = stack.TRANSLATION_OPS

    def __post_init__(self) -> None:
        super().__post_init__()
        names = dict.fromkeys(self.extra_ops.lower().replace(",", " ").split())
        object.__setattr__(self, "extra_ops", ",".join(names))
        if unknown := names.keys() - plugins.OPS.keys():
            raise InputError(f"--extra_ops: no --plugin has registered {unknown.pop()!r}.")

    def build(self) -> Space:
        ops, copies = [*self.OPS, *filter(None, self.extra_ops.split(","))], self.copy_window
        if self.space == "stack_extended":
            ops, copies = [*ops, "reduce", stack.END], copies or _EXTENDED_COPIES
        return StackSpace(self.program_length, copies, self.stack_output == "sum", ops)


@dataclasses.dataclass(frozen=True)
class SpaceConfig(ProgramSettings):
    """Search space"""

    space: str = redefault(ProgramSettings, "space", "stack", ("stack", "stack_extended", "tree"))
    num_leaves: int = setting(8, "Leaves of a cell of --space=tree: a power of two.")
    screen_cells: bool = setting(
        False, "Do not train a cell whose state or gradient explodes or dies with random weights."
    )

    def build(self) -> Space:
        if self.space == "tree":
            return TreeSpace(self.num_leaves, self.screen_cells)
        return super().build()
