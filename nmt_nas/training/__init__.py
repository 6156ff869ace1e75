"""The one training loop. Nothing here imports a model."""
