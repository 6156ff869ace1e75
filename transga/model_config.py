"""The shape of a Transformer. Imports no TensorFlow."""

import dataclasses
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.settings import Config, setting
from transga.genome import FFN, Genome, layers_of

BASELINE = ",".join(["E0:4:1024"] * 6 + ["D0:4:4:1024"] * 6)


@dataclasses.dataclass(frozen=True)
class TransformerConfig(Config):
    """Model"""

    genome: str = setting(BASELINE, "The blocks, such as E0:4:1024,D0:4:4:1024.")
    num_units: int = setting(512, "Width of embeddings and of every layer's output.", at_least=2)
    share_vocab: bool = setting(True, "One embedding for both sides, as well as for the output.")
    vocab_limit: int = setting(0, "Keep a table's n most frequent tokens; 0 keeps all.", at_least=0)
    dropout: float = setting(0.3, "For embeddings and each layer's output.", at_least=0, below=1)
    label_smoothing: float = setting(0.1, "Share of a label that is spread.", at_least=0, below=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        genome = Genome.parse(self.genome)
        self.normalize("genome", str(genome))
        for kind, heads in layers_of(genome.encoder + genome.decoder):
            if kind != FFN and self.num_units % heads:
                raise InputError(f"--num_units={self.num_units} does not split into {heads} heads.")

    def as_blocks(self) -> BlockConfig:
        """Apart from its layers' order and sizes, the model is that of Vaswani et al. 2017."""
        return BlockConfig(
            blocks=str(Genome.parse(self.genome).as_blocks()),
            norm="layer",
            norm_position="after",
            positions="sinusoidal",
            qk_norm=False,
            biases=True,
            embedding_scale=1.0,
            **BlockConfig.pick(self.values()),
        )

    def structure(self) -> dict[str, Any]:
        """Gives the settings that trained weights depend on."""
        free = {"dropout", "label_smoothing"}
        return {name: value for name, value in self.values().items() if name not in free}

    def embedding_rows(self, source_size: int, target_size: int) -> int:
        return target_size if self.share_vocab else source_size + target_size
