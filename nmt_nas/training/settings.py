"""All the settings of a training run, whatever its model. Imports no TensorFlow."""

import dataclasses
import difflib
import logging
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeVar

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, Values, as_flag, defaults_of, describe_changes, merge
from nmt_nas.training.config import TrainingConfig

_log = logging.getLogger(__name__)
Family = TypeVar("Family", bound="RunSettings")


@dataclasses.dataclass(frozen=True)
class RunSettings:
    """Each kind of model has a subclass, which names the types of the four groups."""

    model: Any  # Its `structure()` gives the settings that trained weights depend on.
    batches: Any
    training: TrainingConfig
    decoding: Any

    GROUPS: ClassVar[Sequence[type[Config]]]  # The types of those four, in that order.
    BINARY: ClassVar[str]  # The one that trains this model.
    TITLE: ClassVar[str] = "this model"
    # Where a binary has several families of models: the setting whose presence chooses this one.
    MARK: ClassVar[str] = ""
    # The settings that say what the model is made of, and not how large it is or how it trains.
    # Those that a user fixes for a study are kept when its winner is trained at full size.
    ARCHITECTURE: ClassVar[Sequence[str]] = ()
    # Those that all children of a study must share, or their scores would not compare.
    NOT_SEARCHABLE: ClassVar[Sequence[str]] = ("random_seed",)

    @classmethod
    def decoding_group(cls) -> type[Config]:
        return cls.GROUPS[-1]

    @classmethod
    def names(cls) -> list[str]:
        return [name for group in cls.GROUPS for name in group.names()]

    @classmethod
    def from_values(cls, *layers: Values) -> Self:
        """Resolves layers of settings, of which later ones override earlier ones."""
        values = merge({**cls.displaced_by(layer), **layer} for layer in layers)
        groups: list[Any] = [group.from_values(values) for group in cls.GROUPS]
        return cls(*groups)

    @staticmethod
    def displaced_by(layer: Values) -> dict[str, Any]:
        """Resets the settings of earlier layers that would hide one of this layer's."""
        return {}

    @classmethod
    def check_searchable(cls, names: Sequence[str], allowed: Sequence[str] = ()) -> None:
        """Raises an `InputError` unless a candidate may set each of these, or it is `allowed`."""
        known = [*cls.names(), *allowed]
        for name in names:
            if name in cls.NOT_SEARCHABLE:
                raise InputError(f"A candidate cannot set {name}: all must share it.")
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
                hint = f" Did you mean {close[0]}?" if close else ""
                raise InputError(f"The model of {cls.BINARY} has no setting {name!r}.{hint}")

    def values(self) -> dict[str, Any]:
        groups = (self.model, self.batches, self.training, self.decoding)
        return merge(group.values() for group in groups)

    def as_flags(self) -> list[str]:
        """Gives the settings that are not at their defaults."""
        defaults = defaults_of(self.GROUPS)
        values = self.values().items()
        return [as_flag(name, value) for name, value in values if value != defaults[name]]

    def stock_for(self, name: str) -> dict[str, Any]:
        """Gives what this model has where a candidate would set `name`."""
        return {name: self.values()[name]}

    def with_steps(self, steps: float) -> Self:
        return self.from_values(self.values(), {"num_train_steps": max(1, round(steps))})

    def with_decoding(self, decoding: Values) -> Self:
        if unknown := set(decoding) - set(self.decoding.names()):
            raise InputError(f"Not a decoding setting: {', '.join(sorted(unknown))}.")
        settings = self.from_values(self.values(), decoding)
        settings.check_replaces(self, "the model", keeps_optimizer=False)
        return settings

    def check_replaces(self, saved: "RunSettings", where: object, keeps_optimizer: bool) -> None:
        """Refuses changes that the weights in `where` do not fit, and reports the others."""
        if type(saved) is not type(self):
            raise InputError(f"The weights in {where} are of {saved.TITLE}, not of {self.TITLE}.")
        old = saved.model.structure()
        new = self.model.structure()
        if keeps_optimizer:
            old["optimizer"] = saved.training.optimizer
            new["optimizer"] = self.training.optimizer
        if refused := describe_changes(old, new):
            raise InputError(f"The weights in {where} do not fit {', '.join(refused.values())}.")
        for name, change in describe_changes(saved.values(), self.values()).items():
            # The tutorial's folders spell the depth by side, so --num_layers may only seem new.
            if name not in old and name != "num_layers":
                _log.info("Using %s.", change)


def family_for(families: Sequence[type[Family]], values: Values) -> type[Family]:
    """Picks, among one binary's families, that whose mark is set, or else that which has none."""
    marked = [family for family in families if values.get(family.MARK)]
    return marked[0] if marked else next(family for family in families if not family.MARK)


def groups_of(families: Sequence[type[RunSettings]]) -> list[type[Config]]:
    return [group for family in families for group in family.GROUPS]
