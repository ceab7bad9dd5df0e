"""Tests of opyard together with PyTorch, on the package that `./dev test` lays out.

$OPYARD_BUILD_DIR names another build, and $OPYARD_TORCH_LIBRARIES a folder that has torchvision,
torchaudio and torchao.
"""

import os
import sys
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


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def torch_libraries():
    """The folder to put on the path of a process that imports PyTorch's companion libraries."""
    if "OPYARD_TORCH_LIBRARIES" not in os.environ:
        pytest.skip("OPYARD_TORCH_LIBRARIES is not set: ./dev test installs the libraries")
    return Path(os.environ["OPYARD_TORCH_LIBRARIES"])
