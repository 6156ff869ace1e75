"""Explains an unsupported machine before pip looks for TensorFlow. The metadata is in setup.cfg."""

import runpy
import sys

from setuptools import setup

obstacle = runpy.run_path("nmt_nas/support.py")["obstacle"]()
if obstacle:
    sys.exit(obstacle)
setup()
