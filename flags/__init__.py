"""Presets, as commented absl flagfiles."""
