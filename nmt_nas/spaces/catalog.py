"""The spaces that --space names, ours and plugins', and the settings that shape them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.settings import Config, setting
from nmt_nas.spaces import stack
from nmt_nas.spaces.paper_spaces import StackSpace, TreeSpace
from nmt_nas.spaces.space import Space

Builder = Callable[[Any], Space]  # From a binary's `SpaceSettings`.
_EXTENDED_COPIES = 3


@dataclasses.dataclass(frozen=True)
class SpaceSettings(Config):
    """Search space"""

    space: str = setting("", "What to propose: a built-in space, or a plugin's.")
    max_parameters: int = setting(0, "Train no larger child; 0 sets no limit.", at_least=0)

    BUILT_IN: ClassVar[Mapping[str, Builder]] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.normalize("space", self.space.strip().lower())
        self._builder(self.space)

    def build(self, name: str = "") -> Space:
        """Makes the space of that name, by default --space's, as these settings shape it."""
        name = name or self.space
        space = self._builder(name)(self)
        if not isinstance(space, Space):
            raise InputError(f"The function registered as {name!r} must give an api.Space.")
        return space

    def _builder(self, name: str) -> Builder:
        builders: dict[str, Builder] = plugins.beside(self.BUILT_IN, plugins.SPACES)
        if name not in builders:
            raise InputError(f"--space={name} is not one of: {', '.join(builders)}.")
        return builders[name]


def _programs(settings: "ProgramSettings", more_ops: Sequence[str] = (), copies: int = 0) -> Space:
    plugins_ops = settings.extra_ops.split(",") if settings.extra_ops else []
    return StackSpace(
        length=settings.program_length,
        copy_window=settings.copy_window or copies,
        sums_stack=settings.stack_output == "sum",
        ops=[*settings.OPS, *plugins_ops, *more_ops],
    )


def _extended_programs(settings: "ProgramSettings") -> Space:
    return _programs(settings, ["reduce", stack.END], _EXTENDED_COPIES)


def _cells(settings: "SpaceConfig") -> Space:
    return TreeSpace(settings.num_leaves, settings.screen_cells)


@dataclasses.dataclass(frozen=True)
class ProgramSettings(SpaceSettings):
    """Search space"""

    space: str = setting(
        "stack",
        "What to propose: stack, the paper's programs; stack_extended, which adds copies, end and "
        "reduce; or a plugin's space.",
    )
    program_length: int = setting(8, "Ops in a proposed program.", at_least=1, at_most=64)
    copy_window: int = setting(0, "Adds copy0 to copy<n-1> to the ops.", at_least=0, at_most=64)
    stack_output: str = setting("top", "What a proposed program outputs.", choices=("top", "sum"))
    extra_ops: str = setting("", "Ops of plugins to propose too, separated by commas.")

    BUILT_IN: ClassVar[Mapping[str, Builder]] = {
        "stack": _programs,
        "stack_extended": _extended_programs,
    }
    OPS: ClassVar[Sequence[str]] = stack.TRANSLATION_OPS

    def __post_init__(self) -> None:
        super().__post_init__()
        names = dict.fromkeys(self.extra_ops.lower().replace(",", " ").split())
        self.normalize("extra_ops", ",".join(names))
        if unknown := names.keys() - plugins.OPS.keys():
            raise InputError(f"--extra_ops: no --plugin has registered {unknown.pop()!r}.")


@dataclasses.dataclass(frozen=True)
class SpaceConfig(ProgramSettings):
    """Search space"""

    space: str = setting(
        "stack",
        "What to propose: stack, the paper's programs; stack_extended, which adds copies, end and "
        "reduce; tree, its cells; or a plugin's space.",
    )
    num_leaves: int = setting(8, "Leaves of a cell of --space=tree: a power of two.")
    screen_cells: bool = setting(
        False, "Do not train a cell whose state or gradient explodes or dies with random weights."
    )

    BUILT_IN: ClassVar[Mapping[str, Builder]] = {**ProgramSettings.BUILT_IN, "tree": _cells}
