"""Where nmt-nas runs. setup.py runs this file too, so it must work on any Python 3."""

import platform
import sys


def obstacle() -> str:
    """Why nmt-nas cannot run here and what to do about it, or nothing."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return (
            "nmt-nas needs Linux on x86-64, since tensorflow-text 2.15 has no build for Windows or "
            f"Arm. This is {platform.system()} on {platform.machine()}. On Windows, use WSL 2; "
            "elsewhere, a container such as `docker run --platform linux/amd64 -it python:3.11`."
        )
    if sys.version_info[:2] != (3, 11):
        return (
            "nmt-nas needs Python 3.11, the last that TensorFlow 2.15 supports. This is "
            f"{sys.version_info[0]}.{sys.version_info[1]}. `make install` in a clone finds or gets "
            "3.11, and so does `uv venv --python 3.11`."
        )
    return ""
