"""Compares the bundled plugins with an installed PyTorch: `pytest tests/parity`.

The library is taken from $OPYARD_BUILD_DIR, by default build/release.
"""

import os
from pathlib import Path

import pytest

MANIFEST = "[plugins.aten]\n[plugins.cpu]\noptions = { threads = 2 }\n[plugins.meta]\n"


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("OPYARD_BUILD_DIR", Path(__file__).parents[2] / "build/release"))


@pytest.fixture(scope="session")
def runtime(build):
    from binding import Runtime

    library = build / "lib/libopyard.so"
    if not library.exists():
        pytest.exit(f"{library} is missing: build opyard, or set $OPYARD_BUILD_DIR", returncode=2)
    return Runtime(library, MANIFEST)


@pytest.fixture
def check(runtime):
    """Compares one call. A test runs all of its calls, and then reports those that differed."""
    import torch
    from compare import Comparison

    torch.manual_seed(0)
    torch.set_num_threads(1)
    return Comparison(runtime)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if "check" in item.funcargs:
        item.funcargs["check"].report()
    return result
