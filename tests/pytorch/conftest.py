"""Tests of opyard together with PyTorch, on the package that `./dev test` lays out.

$OPYARD_BUILD_DIR names another build, and $OPYARD_TORCH_LIBRARIES a folder that has torchvision,
torchaudio and torchao. A process can register one device, which $OPYARD_TEST_DEVICE chooses.
"""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("OPYARD_BUILD_DIR", ROOT / "build/release")).absolute()
SITE = BUILD / "site"

if not (SITE / "opyard").is_dir():
    pytest.exit(f"{SITE}/opyard is missing: run ./dev test, or build python_package", returncode=2)
sys.path.insert(0, str(SITE))
os.environ["PYTHONPATH"] = str(SITE)
os.environ.pop("OPYARD_MANIFEST", None)

BUNDLED = "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n"
DEVICE = os.environ.get("OPYARD_TEST_DEVICE", "npu")
PLUGINS = {
    "npu": BUILD / "examples/libnpu.so",  # three driver functions
    "chip": BUILD / "tests/chip/libchip.so",  # opaque handles, and twenty kernels
    "opencl": BUILD / "lib/opyard/plugins/libopencl.so",
}
os.environ.setdefault("POCL_CACHE_DIR", str(BUILD / "pocl_cache"))


def manifest_for(device, policy="allow"):
    return f"{BUNDLED}[plugins.{device}]\npath = '{PLUGINS[device]}'\ncpu_fallback = '{policy}'\n"


@pytest.fixture(scope="session")
def runtime():
    import opyard

    return opyard.Runtime(text=manifest_for(DEVICE))


@pytest.fixture(scope="session")
def device(runtime):
    import opyard.torch

    return opyard.torch.register_device(DEVICE, runtime)


@pytest.fixture
def policy(runtime, device):
    """Opens the plugin anew under another `cpu_fallback`, with its counts at zero."""

    def choose(name):
        runtime.reload(text=manifest_for(DEVICE, name))

    yield choose
    choose("allow")


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a new interpreter, which must exit with 0. Its manifest has `npu`."""

    def run(script):
        manifest = tmp_path / "npu.toml"
        manifest.write_text(manifest_for("npu"))
        command = [sys.executable, "-c", textwrap.dedent(script)]
        variables = os.environ | {"OPYARD_MANIFEST": str(manifest)}
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def torch_libraries():
    """The folder to put on the path of a process that imports PyTorch's companion libraries."""
    if "OPYARD_TORCH_LIBRARIES" not in os.environ:
        pytest.skip("OPYARD_TORCH_LIBRARIES is not set: ./dev test installs the libraries")
    return Path(os.environ["OPYARD_TORCH_LIBRARIES"])
