"""The sources stand in layers, and no #include points upward."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORE = [
    *("support", "schema", "tensor", "ir", "registry", "device"),
    *("abstract", "call", "autograd", "audit", "host"),
]
CLI = ["report", "call", "conform", "gen", "lock", "new", "pytorch", "run", "commands"]

# From the ground up. A folder also stands for those of its subfolders that are not listed.
LAYERS = [
    "plugin_api",
    *(f"core/{name}" for name in CORE),
    *(f"loader/{name}" for name in ("system", "manifest", "plugin")),
    "loader",
    *(f"program/{name}" for name in ("model", "formats", "passes", "run")),
    "program",
    *(f"cli/{name}" for name in CLI),
]
# These see the public headers, and nothing of each other.
OUTSIDE = ["plugins", "python"]
SUFFIXES = {".c", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".in"}


def layer_of(path):
    return next((layer for layer in LAYERS if path.startswith(layer + "/")), None)


def is_allowed(source, header):
    target = layer_of(header)
    if source.split("/")[0] in OUTSIDE:
        return target is None and (source.startswith("plugins/") or "plugins/" not in header)
    if target is None:
        return header.split("/")[0] not in [*OUTSIDE, "tests", ".."]
    return LAYERS.index(target) <= LAYERS.index(layer_of(source))


def includes():
    for folder in sorted({name.split("/")[0] for name in LAYERS + OUTSIDE}):
        for file in sorted((ROOT / folder).rglob("*")):
            if file.suffix in SUFFIXES:
                text = file.read_text(encoding="utf-8")
                for header in re.findall(r'^#include "(.+)"', text, re.MULTILINE):
                    yield file.relative_to(ROOT).as_posix(), header


def test_no_include_points_upward():
    found = list(includes())
    assert len(found) > 1000
    assert [f"{source} includes {to}" for source, to in found if not is_allowed(source, to)] == []


@pytest.mark.parametrize(("folder", "layers"), [("core", CORE), ("cli", CLI)])
def test_every_folder_has_its_place(folder, layers):
    assert {each.name for each in (ROOT / folder).iterdir() if each.is_dir()} == set(layers)


def test_one_source_compiles_nlohmann_json():
    files = (
        file
        for folder in ("core", "loader", "program", "cli")
        for file in (ROOT / folder).rglob("*.?pp")
    )
    users = [file for file in files if "#include <nlohmann/" in file.read_text(encoding="utf-8")]
    assert users == [ROOT / "core/support/json.cpp"]


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("core/tensor/tensor.cpp", "core/autograd/node.hpp"),
        ("core/host/errors.cpp", "loader/system/sha256.hpp"),
        ("loader/runtime_api.cpp", "program/model/program.hpp"),
        ("program/passes/plan.cpp", "program/run/instance.hpp"),
        ("cli/commands/run.cpp", "plugins/common/fail.hpp"),
        ("cli/conform/worker.cpp", "cli/commands/commands.hpp"),
        ("plugins/cpu/plugin.cpp", "core/support/fail.hpp"),
        ("python/src/call.cpp", "loader/plugin/deploy.hpp"),
    ],
)
def test_the_rule_refuses(source, header):
    assert not is_allowed(source, header)
