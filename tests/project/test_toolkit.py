"""Choosing a toolkit and architectures, on made-up machines whose programs are shell scripts."""

import shutil
import subprocess
import sys

import pytest
from subprocesses import ROOT, run_python

from buildtools import conda_forge, old_glibc, toolkit

pytestmark = pytest.mark.own_process
SUPPORTED = {
    "11.5": "50 60 70 75 80 86",
    "12.4": "50 60 70 75 80 86 89 90",
    "12.9": "50 60 70 75 80 86 89 90 100 120",
    "13.0": "75 80 86 89 90 100 120",
}
COPY = shutil.which("cp")


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def write_toolkit(root, version):
    listed = " ".join(f"compute_{number}" for number in SUPPORTED[version].split())
    write_program(root / "bin/nvcc", f"echo release {version}, {listed}")
    for name in "include/cuda_runtime_api.h", "lib/libcudart_static.a":
        (root / name).parent.mkdir()
        (root / name).touch()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for variable in "CUDA_HOME", "PYGPUPRIM_CUDA", "CONDA_EXE", "MAMBA_EXE":
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    monkeypatch.setattr(toolkit, "_SYSTEM_TOOLKITS", tmp_path / "local")
    monkeypatch.setattr(conda_forge, "TOOLS", tmp_path / "tools")

    def make(driver=None, gpus="", archs="", conda=False, **toolkits):
        monkeypatch.setenv("PYGPUPRIM_CUDA_ARCHS", archs)
        versions = f"printf '%s\\n' {gpus}" if gpus else "exit 2"
        smi = f"case $1 in *driver_version) echo {driver}.10.01;; *) {versions};; esac"
        write_program(tmp_path / "bin/nvidia-smi", smi if driver else "exit 9")
        places = {"path": "", "home": "home", "wheels": "site/nvidia/cu13", "local": "local/cuda"}
        for place, version in toolkits.items():
            write_toolkit(tmp_path / places[place], version)
        if "home" in toolkits:
            monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
        if conda:
            write_toolkit(tmp_path / "channel/cuda-12", "12.9")
            fetch = f"{COPY} -r {tmp_path}/channel {tmp_path}/tools"
            write_program(tmp_path / "bin/micromamba", fetch)

    toolkit.required_toolkit.cache_clear()
    yield make
    toolkit.required_toolkit.cache_clear()


def chosen():
    own = toolkit.required_toolkit()
    flags = own.architecture_flags()
    codes = [flag.rpartition("=")[2] for flag in flags if flag.startswith("-gencode")]
    return "{}.{} ".format(*own.version) + " ".join(codes)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (dict(path="13.0"), "13.0 sm_75 sm_80 sm_90 compute_90"),
        (dict(path="12.4"), "12.4 sm_75 sm_80 sm_90 compute_70 compute_90"),
        (dict(path="13.0", archs="native"), "13.0 sm_90 compute_90"),
        (dict(path="13.0", archs="native", driver=580, gpus="7.5"), "13.0 sm_75 compute_75"),
        (dict(path="13.0", archs="8.0,sm_90"), "13.0 sm_80 sm_90 compute_90"),
        (dict(path="13.0", driver=580, gpus="8.9 6.1 8.9"), "13.0 sm_89 compute_89"),
        (dict(path="13.0", driver=600, gpus="12.1"), "13.0 sm_120 compute_120"),
        (dict(path="13.0", driver=700, gpus="9.0 14.0"), "13.0 sm_90 compute_120"),
        (dict(home="12.4", path="13.0", driver=580, gpus="9.0"), "12.4 sm_90 compute_90"),
        (dict(home="13.0", local="12.4", driver=550, gpus="8.6"), "12.4 sm_86 compute_86"),
        (dict(home="13.0", driver=550, gpus="7.0", archs="90"), "13.0 sm_90 compute_90"),
        (dict(path="11.5", wheels="13.0", driver=580, gpus="7.5"), "13.0 sm_75 compute_75"),
        (dict(path="12.4", wheels="13.0", driver=580, gpus="12.0"), "13.0 sm_120 compute_120"),
        (dict(path="12.4", driver=570, gpus="12.0"), "12.4 compute_90"),
        (dict(path="12.4", conda=True, driver=570, gpus="12.0"), "12.9 sm_120 compute_120"),
        (dict(path="13.0", conda=True, driver=535, gpus="7.5"), "12.9 sm_75 compute_75"),
        (dict(path="13.0", conda=True, driver=580, gpus="7.0 8.0"), "12.9 sm_70 sm_80 compute_80"),
        (dict(path="13.0", conda=True, archs="70"), "12.9 sm_70 compute_70"),
    ],
    ids=str,
)
def test_choice(machine, found, expected):
    machine(**found)
    assert chosen() == expected
    assert toolkit.missing_wheels() == []


@pytest.mark.parametrize(
    ("found", "is_compressed"),
    [(dict(path="13.0"), True), (dict(path="13.0", archs="90"), False), (dict(path="12.9"), False)],
    ids=str,
)
def test_code_for_several_gpus_is_compressed_if_every_driver_can_unpack_it(
    machine, found, is_compressed
):
    machine(**found)
    assert bool(toolkit.required_toolkit().compression_flags()) == is_compressed


@pytest.mark.parametrize(
    "found",
    [{}, dict(path="11.5", driver=580, gpus="8.6"), dict(path="12.4", driver=580, gpus="12.0")],
    ids=str,
)
def test_nvidias_wheels_are_asked_for(machine, found):
    machine(**found)
    assert "nvidia-cuda-nvcc" in toolkit.missing_wheels()[0]


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (dict(path="11.5"), "CUDA 12 or later is needed\n.*pip install nvidia-cuda-nvcc"),
        (dict(path="13.0", driver=550, gpus="8.6"), "needs driver 580.*Install a CUDA 12 toolkit"),
        (dict(driver=580, gpus="7.0"), r"compute capability 7\.0.*Install a CUDA 12 toolkit"),
        (dict(path="12.4", conda=True, driver=470), "Install NVIDIA driver 525"),
        (dict(path="13.0", driver=580, gpus="6.1 5.2"), r"here has 6\.1.*PYGPUPRIM_CUDA=0"),
        (dict(path="13.0", archs="85"), r"compiles for compute capability 8\.5"),
        (dict(path="13.0", archs="hopper"), "PYGPUPRIM_CUDA_ARCHS='hopper'"),
        (dict(path="12.4", archs="61"), "from 70 up"),
    ],
    ids=str,
)
def test_refusal(machine, found, words):
    machine(**found)
    with pytest.raises(SystemExit, match=words):
        toolkit.required_toolkit()


def test_a_toolkit_that_is_passed_over_is_named(machine, tmp_path, capsys):
    machine(path="13.0", wheels="13.0")
    (tmp_path / "lib/libcudart_static.a").unlink()
    assert "site" in toolkit.required_toolkit().nvcc.parts
    assert f"not {tmp_path}/bin/nvcc: it lacks" in capsys.readouterr().out


def test_a_fetch_that_fails_is_not_used_and_one_that_ends_is_kept(machine, tmp_path):
    machine(conda=True, driver=550, gpus="8.6")
    client = tmp_path / "bin/micromamba"
    working = client.read_text()
    client.write_text(f"{working}exit 1\n")
    with pytest.raises(SystemExit, match="Install a CUDA 12 toolkit"):
        toolkit.required_toolkit()
    (tmp_path / "tools").rename(tmp_path / "failed")
    client.write_text(working)
    assert chosen().startswith("12.9")
    client.unlink()
    assert toolkit.find_toolkit().version == (12, 9)


@pytest.mark.parametrize(
    ("pretence", "words"),
    [
        ("sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1", "not support free-threaded Python"),
        ("sys.platform = 'darwin'", "only on Linux"),
    ],
)
def test_refusal_at_install(pretence, words):
    pytest.importorskip("setuptools")
    script = (
        f"import runpy, setuptools.command.build_ext, sys, sysconfig; {pretence}; "
        f"runpy.run_path({str(ROOT / 'setup.py')!r})"
    )
    assert words in run_python("-c", script, status=1).stderr


def test_a_symbol_that_the_old_glibc_lacks_is_found(tmp_path):
    source = "int puts(char *), PyErr_Clear(), newer(); int f() { return puts(0) + %s(); }"
    for name in "PyErr_Clear", "newer":
        command = ["cc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / name]
        subprocess.run(command, input=source % name, text=True, check=True)
    old_glibc.check(tmp_path / "PyErr_Clear")
    with pytest.raises(SystemExit, match="newer"):
        old_glibc.check(tmp_path / "newer")
