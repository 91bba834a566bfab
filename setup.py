import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

if sys.platform != "linux":
    sys.exit("pygpuprim runs only on Linux, which on Windows means WSL2.")
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit(
        "pygpuprim does not support free-threaded Python: it needs the GIL and the stable ABI. "
        "Install it in a standard build of Python, where its calls release the GIL."
    )

sys.path.insert(0, str(Path(__file__).parent))

from buildtools import native, toolkit

CORE, LABS = "pygpuprim._core", "pygpuprim.labs._kernels"
EXTENSIONS = [CORE, LABS] if toolkit.cuda_wanted() else [CORE]


class BuildNative(build_ext):
    def build_extension(self, ext: Extension) -> None:
        target = Path(self.get_ext_fullpath(ext.name))
        if ext.name == LABS:
            native.build(target, *native.lab_units())
        else:
            gpu_units, libraries = native.gpu_units()
            built_for = toolkit.required_toolkit().code.machine if toolkit.cuda_wanted() else ()
            native.build(
                target, [*gpu_units, *native.host_units(machine_code=built_for)], libraries
            )


setup(
    ext_modules=[Extension(name, sources=[], py_limited_api=True) for name in EXTENSIONS],
    cmdclass={"build_ext": BuildNative},
    setup_requires=toolkit.missing_wheels(),
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
