"""Neural architecture search for language tasks."""

import os
import warnings

from nmt_nas.support import obstacle

__version__ = "0.1.0"

if obstacle():
    raise SystemExit(obstacle())

# TensorFlow reads these once, when it is first imported.
os.environ.setdefault("NO_GCE_CHECK", "true")  # No probe for cloud credentials.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # Otherwise off on AMD processors.
# It reads this when it first uses a GPU, and would otherwise take all of the card's memory.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# TensorFlow imports Google's cloud client, which warns about this Python on every start.
warnings.filterwarnings("ignore", category=FutureWarning, module=r"google\.")
# tensorflow_text imports pkg_resources, which warns; setup.cfg pins a version that has it.
warnings.filterwarnings("ignore", message="pkg_resources is deprecated")
# AutoGraph recompiles parts of TF-Agents, and Python then warns about their syntax.
warnings.filterwarnings("ignore", category=SyntaxWarning, module=r".*__autograph_generated_")
