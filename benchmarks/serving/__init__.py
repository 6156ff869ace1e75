"""The measurements behind "Serving" in docs/speed.md."""
