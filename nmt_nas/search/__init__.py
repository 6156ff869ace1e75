"""The search engine. Nothing here imports a model."""
