"""A SQuAD reader whose context-to-query attention is a stack program (paper 1, 2.3 and 4.3)."""

import nmt_nas  # noqa: F401  Sets TensorFlow's environment.
