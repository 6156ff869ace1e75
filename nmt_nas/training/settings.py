"""All the settings of a training run, whatever its model. Imports no TensorFlow."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, Values, describe_changes
from nmt_nas.training.config import TrainingConfig

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class RunSettings:
    model: Any  # Its `structure()` gives the settings that trained weights depend on.
    batches: Any
    training: TrainingConfig
    decoding: Any

    GROUPS: ClassVar[Sequence[type[Config]]]  # The types of those four.
    BINARY: ClassVar[str]  # The one that trains this model.

    @classmethod
    def decoding_group(cls) -> type[Config]:
        return cls.GROUPS[-1]

    @classmethod
    def from_values(cls, *layers: Values) -> Self:
        """Later layers override earlier ones."""
        values: dict[str, Any] = {}
        for layer in layers:
            values |= {**cls.displaced_by(layer), **layer}
        groups: list[Any] = [group.from_values(values) for group in cls.GROUPS]
        return cls(*groups)

    @staticmethod
    def displaced_by(layer: Values) -> dict[str, Any]:
        """Resets the settings of earlier layers that would hide one of this layer's."""
        return {}

    def values(self) -> dict[str, Any]:
        groups = (self.model, self.batches, self.training, self.decoding)
        return {name: value for group in groups for name, value in group.values().items()}

    def with_decoding(self, decoding: Values) -> Self:
        if unknown := set(decoding) - set(self.decoding.names()):
            raise InputError(f"Not a decoding setting: {', '.join(sorted(unknown))}.")
        settings = self.from_values(self.values(), decoding)
        settings.check_replaces(self, "the model", keeps_optimizer=False)
        return settings

    def check_replaces(self, saved: "RunSettings", where: object, keeps_optimizer: bool) -> None:
        """Refuses changes that the weights in `where` do not fit, and reports the others."""
        old, new = saved.model.structure(), self.model.structure()
        if keeps_optimizer:
            old["optimizer"], new["optimizer"] = saved.training.optimizer, self.training.optimizer
        if refused := describe_changes(old, new):
            raise InputError(f"The weights in {where} do not fit {', '.join(refused.values())}.")
        for name, change in describe_changes(saved.values(), self.values()).items():
            if name not in old and name != "num_layers":
                _log.info("Using %s.", change)
