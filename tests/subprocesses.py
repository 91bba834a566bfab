import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def run_python(*arguments, status=0, **environment):
    """Runs a new interpreter that imports this checkout."""
    path = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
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
    return run_python(
        "-c", "import numpy as np, pygpuprim as gp\n" + textwrap.dedent(script), **options
    )
