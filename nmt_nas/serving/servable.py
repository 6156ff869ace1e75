"""What the server needs of an export, whichever engine runs it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

SIGNATURE = "serving_default"
Instance = Mapping[str, str]  # One text for each input, by its name.
Prediction = Mapping[str, Any]  # One value for each output.


class Column(NamedTuple):
    """An input or an output: a vector, with one value for each instance."""

    dtype: str  # As TensorFlow's protocol buffers spell it, such as DT_STRING.
    tensor_name: str


class Servable(Protocol):
    inputs: Mapping[str, Column]
    outputs: Mapping[str, Column]
    lanes: int  # How many threads may call `predict` at once, to good effect.

    def predict(self, instances: Sequence[Instance]) -> list[Prediction]:
        """Raises `InputError` if any of them is past the model's limits."""
