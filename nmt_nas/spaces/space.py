"""Search spaces: what a strategy may propose."""

import abc
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, setting
from nmt_nas.spaces import stack, tree


class Space(abc.ABC):
    flag: str  # The setting that takes this space's strings.

    @abc.abstractmethod
    def canonical(self, architecture: str) -> str: ...

    @abc.abstractmethod
    def formula(self, architecture: str) -> str: ...

    def cache_key(self, architecture: str) -> str:
        """Architectures with one key are trained once."""
        return self.canonical(architecture)

    @abc.abstractmethod
    def sample(self, random: np.random.Generator) -> str: ...


class DecisionSpace(Space):
    """One that a controller can propose from, as a list of categorical decisions."""

    decisions: Sequence[Sequence[str]]  # The options of each decision, in order.

    @abc.abstractmethod
    def architecture(self, choices: Sequence[int]) -> str:
        """The string for one option of each decision."""

    def sample(self, random: np.random.Generator) -> str:
        return self.architecture(random.integers(list(map(len, self.decisions))).tolist())

    def _words(self, choices: Sequence[int]) -> list[str]:
        return [options[choice] for options, choice in zip(self.decisions, choices, strict=True)]


class TreeSpace(DecisionSpace):
    flag = "cell"

    def __init__(self, num_leaves: int = 8) -> None:
        if num_leaves not in tree.LEAF_COUNTS:
            allowed = ", ".join(map(str, tree.LEAF_COUNTS))
            raise InputError(f"--num_leaves={num_leaves} is not one of: {allowed}.")
        nodes = [str(node) for node in range(2 * num_leaves - 1)]
        self.decisions = [*[tree.COMBINERS, tree.ACTIVATIONS] * (2 * num_leaves), nodes, nodes]

    def architecture(self, choices: Sequence[int]) -> str:
        *pairs, cell_node, inject_node = self._words(choices)
        *nodes, inject = map(tree.Op, pairs[::2], pairs[1::2])
        return str(tree.Tree(tuple(nodes), inject, int(cell_node), int(inject_node)))

    def canonical(self, architecture: str) -> str:
        return str(tree.Tree.parse(architecture).canonical())

    def formula(self, architecture: str) -> str:
        return tree.Tree.parse(architecture).formula()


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

    def architecture(self, choices: Sequence[int]) -> str:
        return str(stack.Program(tuple(self._words(choices)), self._sums_stack))

    def canonical(self, architecture: str) -> str:
        return str(stack.Program.parse(architecture).canonical())

    def formula(self, architecture: str) -> str:
        return stack.Program.parse(architecture).formula()

    def cache_key(self, architecture: str) -> str:
        program = stack.Program.parse(architecture)
        return f"ignores the {program.ignores}" if program.ignores else str(program.canonical())


@dataclasses.dataclass(frozen=True)
class SpaceSettings(Config, abc.ABC):
    @abc.abstractmethod
    def build(self) -> Space: ...


@dataclasses.dataclass(frozen=True)
class ProgramSettings(SpaceSettings):
    program_length: int = setting(8, "Ops in a proposed program.", at_least=1, at_most=64)
    copy_window: int = setting(0, "Adds copy0 to copy<n-1> to the ops.", at_least=0, at_most=64)
    stack_output: str = setting("top", "What a proposed program outputs.", choices=("top", "sum"))

    def programs(self, ops: Sequence[str]) -> StackSpace:
        return StackSpace(self.program_length, self.copy_window, self.stack_output == "sum", ops)


SPACES: dict[str, Callable[["SpaceConfig"], Space]] = {
    "stack": lambda config: config.programs(stack.TRANSLATION_OPS),
    "tree": lambda config: TreeSpace(config.num_leaves),
}


@dataclasses.dataclass(frozen=True)
class SpaceConfig(ProgramSettings):
    """Search space"""

    space: str = setting("stack", "Attention programs (stack) or cells (tree).", choices=SPACES)
    num_leaves: int = setting(8, "Leaves of a proposed cell: a power of two.")

    def build(self) -> Space:
        return SPACES[self.space](self)
