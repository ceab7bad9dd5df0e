"""Plugins and hosts that were built with a release's headers, by several toolchains."""

import functools
import shutil

import pytest
from surface import BUILD, HEADERS, MODEL, run

C = ["-std=c11", "-Wall", "-Wextra", "-Werror"]
CXX = ["-std=c++20", "-Wall", "-Wextra", "-Werror"]
SHARED = ["-shared", "-fPIC", "-fvisibility=hidden"]
LINKED = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lopyard"]
RECIPES = {
    "c by gcc": ["gcc", "plugin.c", *C, *SHARED],
    "c by clang": ["clang", "plugin.c", *C, *SHARED],
    "c++ by gcc": ["g++", "plugin.cpp", *CXX, *SHARED],
    "c++ by clang": ["clang++", "plugin.cpp", *CXX, *SHARED],
    "c++ with the old strings": ["g++", "plugin.cpp", *CXX, *SHARED, "-D_GLIBCXX_USE_CXX11_ABI=0"],
    "rust": ["rustc", "plugin.rs", "--edition=2021", "--crate-type=cdylib", "-Cpanic=abort"],
    "c host": ["gcc", "host.c", *C, *LINKED],
    "c++ host": ["g++", "host.cpp", *CXX, *LINKED],
}
PLUGINS = [name for name in RECIPES if "host" not in name]
LABEL = "a label too long to be stored inline"


@pytest.fixture(scope="session")
def built(release, tmp_path_factory):
    @functools.cache
    def build(name):
        compiler, source, *options = RECIPES[name]
        if shutil.which(compiler) is None:
            pytest.skip(f"{compiler} is not installed")
        headers = [] if compiler == "rustc" else ["-I", release / "include"]
        output = tmp_path_factory.mktemp("built") / ("host" if "host" in name else "libkept.so")
        run(compiler, release / source, *headers, *options, "-o", output)
        return output

    return build


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_c_host_calls_and_reloads_it(built, plugin):
    lines = run(built("c host"), built(plugin)).splitlines()
    declined, invalid = "error 5: ", "error 1: "
    assert lines[:5] == ["kept 1.0 loaded", "1.5 3", declined, f"{LABEL}: 6", f"{LABEL}: 106"]
    assert lines[5].startswith(invalid) and f"{LABEL} is empty" in lines[5]
    assert lines[-1] == "0 still open"


@pytest.mark.parametrize("plugin", [name for name in PLUGINS if name != "rust"])
def test_a_cxx_host_uses_all_that_it_offers(built, plugin):
    assert run(built("c++ host"), built(plugin), MODEL).splitlines() == [
        "gradient: 3 3",
        "shape: [batch, 4]",
        "pattern: 1 0",
        "model: [5, 3]",
        "no vault" if "++" in plugin else "vault: -3 6",
    ]


def test_the_two_string_abis_really_differ(built):
    assert "__cxx11" in run("nm", "-D", built("c++ by gcc"))
    assert "__cxx11" not in run("nm", "-D", built("c++ with the old strings"))


@pytest.mark.parametrize("name", ["c by gcc", "c++ by gcc", "c host", "c++ host"])
def test_its_source_compiles_with_the_headers_of_today(release, name):
    compiler, source, standard, *_ = RECIPES[name]
    run(compiler, release / source, standard, *(f"-I{each}" for each in HEADERS), "-fsyntax-only")
