"""A server for any export, which speaks TensorFlow Serving's REST protocol."""
