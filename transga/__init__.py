"""Trans-GA (paper 2): a genetic algorithm over Transformers."""

import nmt_nas  # noqa: F401  Sets TensorFlow's environment.
