"""absl flags from config dataclasses, presets, dispatch and error exits."""
