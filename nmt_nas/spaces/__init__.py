"""Architectures as plain data. Nothing here imports TensorFlow."""
