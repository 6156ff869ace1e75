"""What a model will cost its user once it is trained, and the bounds that they set on that."""

import dataclasses
from typing import NamedTuple

from nmt_nas.exports import CTRANSLATE2
from nmt_nas.settings import Config, setting


class Footprint(NamedTuple):
    """Is worked out from a model's settings, without training it."""

    parameters: int
    latency_ms: float  # For one sentence of median length, greedy, on one core. 0 is unknown.
    description: str = ""  # What a rule chose for it, as flags.
    obstacle: str = ""  # Why --engine cannot run it, if it cannot.


@dataclasses.dataclass(frozen=True)
class Limits(Config):
    """Limits on the model"""

    max_parameters: int = setting(0, "Allow no larger model; 0 sets no limit.", at_least=0)
    max_latency_ms: float = setting(
        0.0,
        "Nor a slower one, by a formula for one sentence of median length, greedy, on one core.",
        at_least=0,
    )
    engine: str = setting(
        "",
        "Nor one that this engine cannot run. The latency is then the engine's.",
        choices=("", CTRANSLATE2),
    )

    def __bool__(self) -> bool:
        return bool(self.max_parameters or self.max_latency_ms or self.engine)

    def excess(self, footprint: Footprint) -> str:
        """Says which limit the model is over, if any."""
        if footprint.obstacle:
            return footprint.obstacle
        if 0 < self.max_parameters < footprint.parameters:
            return f"Its {footprint.parameters:,} parameters are over --max_parameters."
        if 0 < self.max_latency_ms < footprint.latency_ms:
            return f"Its {footprint.latency_ms:.3g} ms a sentence are over --max_latency_ms."
        return ""
