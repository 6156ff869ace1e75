"""Changes to what stock's rule chooses. They are what `--space=model` searches."""

import dataclasses

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, Values, setting

_WIDTH_STEP = 16  # So that eight heads each have pairs of units to rotate.


def _scale(what: str) -> float:
    field: float = setting(1.0, f"Multiplies stock's {what}.", above=0, at_most=16)
    return field


@dataclasses.dataclass(frozen=True)
class StockChanges(Config):
    """Changes to stock"""

    width_scale: float = _scale("width")
    encoder_scale: float = _scale("number of encoder layers")
    decoder_scale: float = _scale("number of decoder layers")
    rate_scale: float = _scale("learning rate")
    batch_scale: float = _scale("batch")
    shortlist_scale: float = _scale("--num_sampled_softmax")
    dropout_scale: float = setting(1.0, "Multiplies both its dropouts.", at_least=0, at_most=3)
    cap_dropout: bool = setting(
        False, "A model that these changes make quicker gets no more dropout for its extra passes."
    )
    encoder_layer: str = setting("conv+self+ffn", "The sublayers of each encoder layer.")
    decoder_layer: str = setting("conv+self+cross+ffn", "Those of each decoder layer.")
    heads: int = setting(4, "Of every attention.", at_least=1)
    self_program: str = setting("mul", "The stack program that scores self-attention.")
    cross_program: str = setting("mul", "That which scores cross-attention.")
    rnn_cell: str = setting("lstm", "Of every rnn: lstm, gru or a tree cell.")
    conv_size: int = setting(3, "Positions of every conv.", at_least=1)
    ffn_expansion: int = setting(2, "The hidden layer of every ffn, in widths.", at_least=1)
    ffn_activation: str = setting("relu2", "Of every ffn.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in self.values().items():
            if isinstance(value, str):
                self.normalize(name, "".join(value.lower().split()))
                if not value.strip() or "/" in value:
                    raise InputError(f"--{name}={value[:60]} is empty, or has a slash.")

    def shape(self, encoder_layers: int, decoder_layers: int, width: int) -> Values:
        """Gives --blocks and --num_units, where the rule has chosen that depth and width."""
        encoder = self._side(self.encoder_layer, encoder_layers * self.encoder_scale)
        decoder = self._side(self.decoder_layer, decoder_layers * self.decoder_scale)
        steps = _nearest_count(width * self.width_scale / _WIDTH_STEP)
        return {"blocks": f"{encoder}/{decoder}", "num_units": steps * _WIDTH_STEP}

    def _side(self, layer: str, layers: float) -> str:
        """A sublayer that `layer` writes with options of its own keeps them."""
        options = {
            "self": f":{self.heads}:{self.self_program}",
            "cross": f":{self.heads}:{self.cross_program}",
            "rnn": f":{self.rnn_cell}",
            "conv": f":{self.conv_size}",
            "ffn": f":{self.ffn_expansion}x:{self.ffn_activation}",
        }
        words = [word + options.get(word, "").replace(",", ".") for word in layer.split("+")]
        return f"{_nearest_count(layers)}x:{'+'.join(words)}"


def _nearest_count(amount: float) -> int:
    return max(1, int(amount + 0.5))
