import subprocess
import sys

import pytest

from tests.paths import ROOT

RUN = {"import nmt_nas": "wheel", "import runpy; runpy.run_path('setup.py')": "source"}


@pytest.mark.parametrize("entry", RUN, ids=RUN.values())
@pytest.mark.parametrize(
    ("pretence", "advice"),
    [
        ("platform.machine = lambda: 'aarch64'", "Linux on aarch64. On Windows, use WSL 2"),
        ("sys.version_info = (3, 12, 0)", "This is 3.12. `make install`"),
    ],
)
def test_an_unsupported_machine_is_told_why_and_what_to_do(entry, pretence, advice):
    code = f"import platform, sys, setuptools; {pretence}; {entry}"
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1 and advice in result.stderr and "Traceback" not in result.stderr
