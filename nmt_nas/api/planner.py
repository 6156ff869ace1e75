"""Turns a candidate and a share of the budget into finished settings, by formulas alone."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

from nmt_nas.errors import InputError
from nmt_nas.limits import Footprint, Limits
from nmt_nas.models.blocks import stock
from nmt_nas.models.blocks.changes import StockChanges
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.blocks.settings import BlockFamily
from nmt_nas.settings import Config, Values, as_flag
from nmt_nas.translation.budget import Estimator
from nmt_nas.translation.settings import TranslationSettings


@dataclasses.dataclass(frozen=True)
class Planner:
    family: type[TranslationSettings]
    given: Values  # The settings that neither stock's rule nor the budget decides.
    estimator: Estimator
    minutes: float  # That a whole `train` command may take; 0 leaves the steps as they are given.
    is_sized: bool  # By stock's rule.
    engine: str = ""  # That which must be able to run the model, if not TensorFlow.

    @property
    def groups(self) -> Sequence[type[Config]]:
        """What a candidate may set, besides the model's own settings."""
        return [StockChanges] if self.is_sized else []

    def settings_for(self, candidate: Values, share: float = 1.0) -> TranslationSettings:
        """With a `share` below 1, it has that part of the steps, and what the rule gives those."""
        minutes = self._minutes_for(candidate)
        settings = self.sized(candidate, share)
        steps = self._steps_within(settings) if minutes else settings.training.num_train_steps
        return settings.with_steps(share * steps)

    def sized(self, candidate: Values, share: float = 1.0) -> TranslationSettings:
        """Gives all but the steps."""
        return self.family.from_values(self._chosen(candidate, share), self.given, candidate)

    def with_minutes(self, minutes: float) -> Self:
        return dataclasses.replace(self, minutes=minutes)

    def footprint(self, candidate: Values) -> Footprint | None:
        """Is known only for a block model."""
        settings = self.settings_for(candidate)
        if not isinstance(settings, BlockFamily):
            return None
        description = " ".join(self.chosen_flags(candidate))
        size = (self._parameters(settings), self._latency_ms(settings))
        return Footprint(*size, description, self._obstacle(settings))

    def worker_seconds(self, share: float) -> float:
        """Predicts how long a worker takes over one run of the unchanged model."""
        return self.estimator.worker_seconds(self.settings_for({}, share), decodes=share == 1)

    def chosen_flags(self, candidate: Values) -> list[str]:
        chosen = self._chosen(candidate, 1.0)
        values = self.family.from_values(chosen, self.given, candidate).values()
        return [as_flag(name, values[name]) for name in chosen]

    def describe_steps(self) -> str:
        settings = self.settings_for({})
        estimate = self.estimator.estimate(settings)
        steps = settings.training.num_train_steps
        return (
            f"{self.minutes:g} minutes allow {steps:,} steps of {estimate.step_seconds:.2g} s, "
            f"which is {steps / estimate.steps_per_epoch:.1f} passes over the corpus."
        )

    def values(self) -> dict[str, Any]:
        """Gives what a folder must store, beside the model's settings, to plan alike elsewhere."""
        values = {"train_minutes": self.minutes, **self.estimator.values()}
        values["open_settings"] = sorted(self._chosen({}, 1.0))
        if self.minutes:
            values["open_settings"].append("num_train_steps")
        if self.is_sized:
            values["auto_size"] = True
            values |= StockChanges.from_values(self.given).values()
            values |= Limits.from_values(self.given).values()
        return values

    def _minutes_for(self, candidate: Values) -> float:
        """A candidate that names its steps has no time to fill."""
        return 0.0 if "num_train_steps" in candidate else self.minutes

    def _chosen(self, candidate: Values, share: float) -> Values:
        if not self.is_sized:
            return {}
        budget = stock.Budget(self._minutes_for(candidate), share)
        return stock.choose({**self.given, **candidate}, self.estimator, budget, self._is_allowed)

    def _is_allowed(self, settings: BlockFamily) -> bool:
        limits = Limits.from_values(self.given)
        parameters = self._parameters(settings) if limits.max_parameters else 0
        latency_ms = self._latency_ms(settings) if limits.max_latency_ms else 0.0
        return not limits.excess(Footprint(parameters, latency_ms))

    def _parameters(self, settings: BlockFamily) -> int:
        load = self.estimator.median_sentence(settings)
        return _count(settings.block_config, load.source_vocab_size, load.target_vocab_size)

    def _latency_ms(self, settings: BlockFamily) -> float:
        speed = self.estimator.core_speed
        cost = settings.decoding_cost(self.estimator.median_sentence(settings))
        if not speed:
            return 0.0
        seconds = speed.ctranslate2_seconds(cost) if self.engine else speed.decoding_seconds(cost)
        return round(1000 * seconds, 2)

    def _obstacle(self, settings: BlockFamily) -> str:
        if not self.engine:
            return ""
        from nmt_nas.models.blocks.ctranslate2_form import obstacle  # It loads TensorFlow.

        return obstacle(settings.block_config)

    def _steps_within(self, settings: TranslationSettings) -> int:
        estimate = self.estimator.estimate(settings)
        steps = estimate.steps_within(60 * self.minutes, settings.training.steps_per_checkpoint)
        if not steps:
            raise InputError(
                f"--train_minutes={self.minutes:g} leaves no time to train: starting this model "
                f"and scoring the dev set take {estimate.seconds(1, 1) / 60:.2g} minutes here."
            )
        return steps


@functools.lru_cache(maxsize=1000)
def _count(config: BlockConfig, source_size: int, target_size: int) -> int:
    from nmt_nas.models.parameters import count_model_parameters  # It loads TensorFlow.

    return count_model_parameters(config, source_size, target_size)
