"""scripts/tidy.py may skip a source only while its verdict cannot have changed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "tidy.py"
CONFIG = "Checks: '-*,{}'\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n"


def tidy(project, *flag_sets, listed=2):
    sources = [project / "a.cpp", project / "b.cpp"]
    commands = [
        {"directory": str(project), "file": str(s), "command": f"c++ {flags} -o x.o -c {s}"}
        for s in sources[-listed:]
        for flags in flag_sets
    ]
    (project / "compile_commands.json").write_text(json.dumps(commands))
    return subprocess.run(
        [sys.executable, SCRIPT, "clang-tidy-22", project, *sources],
        cwd=project,
        env={**os.environ, "XDG_CACHE_HOME": str(project.parent / "cache")},
        capture_output=True,
        text=True,
    )


@pytest.fixture(params=["", "-std=c++20"], ids=["alone", "joined"])
def flags(request):
    return request.param


@pytest.fixture
def project(tmp_path, flags):
    folder = tmp_path / "project"
    subprocess.run(["git", "init", "-q", folder], check=True)
    (folder / ".clang-tidy").write_text(CONFIG.format("modernize-use-nullptr"))
    (folder / "inner.hpp").write_text("#ifdef OLD\nint* old = 0;\n#endif\n")
    (folder / "outer.hpp").write_text('#include "inner.hpp"\n')
    (folder / "a.cpp").write_text('#include "outer.hpp"\ntypedef int Number;\n')
    (folder / "b.cpp").write_text("int* b = nullptr;\n")
    assert tidy(folder, flags).stdout.endswith(f"2 checked, {0 if flags else 2} alone: 0 failed\n")
    return folder


def test_another_clone_checks_nothing_again(project, flags):
    clone = shutil.copytree(project, project.with_name("clone"))
    assert tidy(clone, flags).stdout == "2 sources, 0 checked, 0 alone: 0 failed\n"


@pytest.mark.parametrize(
    ("file", "text", "place"),
    [
        ("b.cpp", "int* b = 0;\n", "b.cpp:1:10"),
        ("inner.hpp", "int* inner = 0;\n", "inner.hpp:1:14"),
        (".clang-tidy", CONFIG.format("modernize-use-using"), "a.cpp:2:1"),
    ],
)
def test_a_change_in_a_clone_fails_every_time(project, flags, file, text, place):
    clone = shutil.copytree(project, project.with_name("clone"))
    (clone / file).write_text(text)
    for _ in range(2):
        done = tidy(clone, flags)
        assert done.returncode == 1
        assert f"{place}: error" in done.stdout


def test_other_flags_are_checked_again(project, flags):
    assert "inner.hpp:2:12: error" in tidy(project, flags + " -DOLD").stdout


def test_a_second_command_counts(project, flags):
    assert tidy(project, flags, flags + " -DNEW").returncode == 0
    assert "inner.hpp:2:12: error" in tidy(project, flags, flags + " -DOLD").stdout


def test_so_do_flags_that_a_source_borrows(project, flags):
    assert tidy(project, flags, listed=1).returncode == 0
    assert "inner.hpp:2:12: error" in tidy(project, flags + " -DOLD", listed=1).stdout


def test_a_new_header_may_hide_a_clean_one(project, flags):
    (project / "far").mkdir()
    (project / "inner.hpp").rename(project / "far" / "inner.hpp")
    flags += f" -I{project}/far"
    assert tidy(project, flags).returncode == 0
    (project / "inner.hpp").write_text("int* near = 0;\n")
    assert "inner.hpp:1:13: error" in tidy(project, flags).stdout


def test_a_forced_header_is_read_every_time(project, flags):
    (project / "forced.hpp").write_text("")
    flags += f" -include {project}/forced.hpp"
    assert tidy(project, flags).returncode == 0
    (project / "forced.hpp").write_text("int* forced = 0;\n")
    assert "forced.hpp:1:15: error" in tidy(project, flags).stdout


@pytest.mark.parametrize("flags", ["-std=c++20"])
def test_a_source_that_passed_thanks_to_another_is_checked_when_that_changes(project, flags):
    (project / ".clang-tidy").write_text(CONFIG.format("misc-unused-using-decls"))
    (project / "inner.hpp").write_text("namespace n { void f(); }\n")
    (project / "a.cpp").write_text('#include "outer.hpp"\nusing n::f;\n')
    (project / "b.cpp").write_text("void g() { f(); }\n")
    assert tidy(project, flags).returncode == 0
    (project / "b.cpp").write_text("void g() {}\n")
    assert "a.cpp:2:10: error" in tidy(project, flags).stdout
