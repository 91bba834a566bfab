import os
import subprocess
import sys
import textwrap
from pathlib import Path

import fake_device

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parent.parent
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def run_python(*arguments, status=0, **environment):
    """Runs a new interpreter that imports this checkout."""
    path = os.pathsep.join([str(ROOT), str(SUPPORT), *filter(None, [os.environ.get("PYTHONPATH")])])
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path} | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def run_script(script, **options):
    """On the fake device, if these tests are."""
    fake = "import fake_device; fake_device.install()\n" * (fake_device.BUILT in os.environ)
    imports = f"{fake}import numpy as np, pygpuprim as gp\n"
    return run_python("-c", imports + textwrap.dedent(script), **options)
