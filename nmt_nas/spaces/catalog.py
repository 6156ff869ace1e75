"""The spaces that --space names, ours and plugins', and the settings that shape them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.limits import Limits
from nmt_nas.settings import Config, redefault, setting
from nmt_nas.spaces import stack
from nmt_nas.spaces.model_space import VERSIONS, ModelSpace
from nmt_nas.spaces.paper_spaces import StackSpace, TreeSpace
from nmt_nas.spaces.product import DecisionProduct, product
from nmt_nas.spaces.space import Space
from nmt_nas.spaces.varying import read_varied

Builder = Callable[[Any], Space]  # From a binary's `SpaceSettings`.
MODEL_SPACE = "model"
_NO_SPACE = "none"
_EXTENDED_COPIES = 3


@dataclasses.dataclass(frozen=True)
class SpaceSettings(Config):
    """Search space"""

    space: str = setting("", "What to propose: a built-in space, or a plugin's.")
    max_parameters: int = redefault(Limits, "max_parameters", 0)
    max_latency_ms: float = redefault(Limits, "max_latency_ms", 0.0)
    engine: str = redefault(Limits, "engine", "")
    vary: tuple[str, ...] = setting(
        (),
        "A setting to search too, or to narrow: dropout=0:0.3 or num_units=96,128. It may be "
        "repeated. With --space=none, nothing else is searched.",
    )

    BUILT_IN: ClassVar[Mapping[str, Builder]] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.normalize("space", self.space.strip().lower())
        read_varied(self.vary)
        if not self._only_varies:
            self._builder(self.space)
        elif not self.vary:
            raise InputError("--space=none leaves nothing to search. Add --vary.")

    def build(self, name: str = "") -> Space:
        """Makes the space of that name or, by default, that of --space and --vary."""
        if name:
            return self._named(name)
        varied = read_varied(self.vary)
        if self._only_varies:
            return DecisionProduct(varied)  # Even of one, so that a child goes by name=value.
        space = self._named(self.space)
        flags = {one.flag for one in varied}
        if not flags or isinstance(space, ModelSpace):  # That one has taken them in.
            return space
        return product(*(part for part in space.parts if part.flag not in flags), *varied)

    @property
    def _only_varies(self) -> bool:
        return self.space == _NO_SPACE and _NO_SPACE not in plugins.SPACES

    def _named(self, name: str) -> Space:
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


def _models(settings: "SpaceConfig") -> Space:
    return ModelSpace(settings.space_version, settings.kept_names(), read_varied(settings.vary))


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
        "What to propose: model, changes to stock; stack, the paper's programs; stack_extended, "
        "which adds copies, end and reduce; tree, its cells; or a plugin's space.",
    )
    num_leaves: int = setting(8, "Leaves of a cell of --space=tree: a power of two.")
    screen_cells: bool = setting(
        False, "Do not train a cell whose state or gradient explodes or dies with random weights."
    )
    keep_fixed: str = setting(
        "", "Settings that --space=model leaves alone, besides those that you give as flags."
    )
    space_version: int = setting(
        1, "Of --space=model, whose preset sets the latest.", at_least=1, at_most=max(VERSIONS)
    )

    BUILT_IN: ClassVar[Mapping[str, Builder]] = {
        **ProgramSettings.BUILT_IN,
        "tree": _cells,
        MODEL_SPACE: _models,
    }

    def kept_names(self) -> list[str]:
        return self.keep_fixed.lower().replace(",", " ").split()
