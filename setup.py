import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent))

from buildtools import native, toolkit


class BuildNative(build_ext):
    def build_extension(self, ext: Extension) -> None:
        gpu_units, libraries = native.gpu_units()
        target = Path(self.get_ext_fullpath(ext.name))
        native.build(target, [*gpu_units, *native.host_units()], libraries)


setup(
    ext_modules=[Extension("pygpuprim._core", sources=[], py_limited_api=True)],
    cmdclass={"build_ext": BuildNative},
    setup_requires=toolkit.missing_wheels(),
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
