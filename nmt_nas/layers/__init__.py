"""Keras layers that hold the papers' equations. Their fast paths are in `kernels/`."""
