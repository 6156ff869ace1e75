"""Speed benchmarks: `python -m benchmarks --help`."""

import nmt_nas  # noqa: F401  It sets TensorFlow's environment, which must come first.
