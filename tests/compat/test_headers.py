"""The C headers and the library's symbols, against those of each release."""

import shutil

import layout
import pytest
from surface import BUILD, HEADERS, run


@pytest.fixture(scope="session")
def now(tmp_path_factory):
    return layout.read(HEADERS, tmp_path_factory.mktemp("now"))


@pytest.fixture(scope="session")
def then(release, tmp_path_factory):
    return layout.read([release / "include"], tmp_path_factory.mktemp("then"))


def exported():
    """Each function's version."""
    lines = run("nm", "-D", "--defined-only", "-j", BUILD / "lib/libopyard.so").split()
    return dict(line.split("@@") for line in lines if not line.startswith("OPYARD_"))


def test_nothing_has_moved_changed_or_gone(then, now):
    assert list(layout.breaks(then, now)) == []


def test_a_struct_that_may_grow_ends_without_padding(now):
    """Or its size could not tell whether the next field is there."""
    for name, struct in now.structs.items():
        end = max(offset + size for offset, _, size in struct.fields.values())
        assert end == struct.size or "struct_size" not in struct.fields, name


def test_the_library_exports_what_the_headers_declare_and_no_more(now):
    assert exported().keys() == now.functions - {"oy_plugin_query"}


def test_a_release_has_the_symbols_of_its_version_and_those_before(release, then):
    def number(version):
        return [int(part) for part in version.removeprefix("OPYARD_").split(".")]

    own = {name for name, version in exported().items() if number(version) <= number(release.name)}
    assert own == then.functions - {"oy_plugin_query"}


@pytest.mark.parametrize(
    ("before", "after", "complaint"),
    [
        ("  uint32_t kind;\n", "  uint32_t kind;\n  void* more;\n", "oy_library_spec.ns was (24,"),
        ("  const char* schema; /* req", "  int more;\n  const char* schema; /* req", "within"),
        ("OY_NOT_FOUND = 4", "OY_NOT_FOUND = 40", "OY_NOT_FOUND was 4, and is 40"),
        ("(*generator_new)(uint64_t", "(*generator_new)(uint32_t", "oy_host.generator_new was"),
        ("  uint64_t offset;\n", "  uint64_t offset, more;\n", "oy_random_place had 16 bytes"),
        ("{OY_DTYPE_BOOL, 8, 1}", "{OY_DTYPE_BOOL, 1, 1}", "OY_BOOL was"),
        ("query(uint32_t host_abi_major)", "query(void)", "oy_plugin_query was"),
        ("} oy_kernel;", "  void* more;\n} oy_kernel;", None),
    ],
)
def test_the_check_tells_a_break_from_growth(release, then, tmp_path, before, after, complaint):
    header = shutil.copytree(release / "include", tmp_path / "include") / "opyard/plugin.h"
    assert before in header.read_text()
    header.write_text(header.read_text().replace(before, after, 1))
    found = "\n".join(layout.breaks(then, layout.read([tmp_path / "include"], tmp_path)))
    assert complaint in found if complaint else not found
