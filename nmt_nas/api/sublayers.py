"""What a plugin needs to write a sublayer. Unlike `nmt_nas.api`, it loads TensorFlow."""

from nmt_nas.models.blocks.sublayer import Branch, Pass, Place, Source, Step, Sublayer
from nmt_nas.training.cost import Cost, Load

__all__ = ["Branch", "Cost", "Load", "Pass", "Place", "Source", "Step", "Sublayer"]
