"""One way to train any model: `fit`, the recipe, checkpoints and devices. Imports no model."""
