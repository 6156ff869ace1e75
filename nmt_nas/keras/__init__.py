"""A search's winners as Keras layers, for a model of your own. docs/keras.md has examples."""

from typing import TYPE_CHECKING, Any

from nmt_nas.keras.multi_head import StackMultiHeadAttention
from nmt_nas.keras.tree_cell import TreeCell

if TYPE_CHECKING:
    from nmt_nas.keras.mechanism import StackAttentionMechanism

__all__ = ["StackAttentionMechanism", "StackMultiHeadAttention", "TreeCell"]


def __getattr__(name: str) -> Any:
    """TensorFlow Addons is no longer maintained, so only the class that needs it imports it."""
    if name != "StackAttentionMechanism":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from nmt_nas.keras.mechanism import StackAttentionMechanism

    return StackAttentionMechanism
