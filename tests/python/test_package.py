"""The package as a whole: its import, its command, its examples and others' plugins."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUNDLED, ROOT, SITE

import opyard


def command(*arguments, **variables):
    return subprocess.run(
        [sys.executable, "-m", "opyard", *arguments],
        capture_output=True,
        text=True,
        env=os.environ | variables,
    )


@pytest.mark.parametrize(
    "page", ["README.md", "docs/delegates.md", "docs/dialects.md", "docs/python.md"]
)
def test_the_examples_print_what_they_say(page):
    subprocess.run(
        [sys.executable, Path(__file__).with_name("examples.py"), ROOT / page], check=True, cwd=ROOT
    )


def test_the_import_loads_no_plugin_and_no_large_module(run_python):
    run_python("""
        import sys
        before = set(sys.modules)
        import opyard
        loaded = lambda: "libcpu.so" in open("/proc/self/maps").read()
        import warnings; warnings.simplefilter("ignore", ResourceWarning)
        repr(opyard.ops), hasattr(opyard.ops, "__wrapped__")
        assert not loaded()
        assert opyard.ops.aten.ones([2]).tolist() == [1, 1] and loaded()
        large = {"numpy", "torch", "typing", "inspect", "re", "enum", "logging", "pathlib"}
        assert not large & (set(sys.modules) - before), set(sys.modules) - before
    """)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize("order", [("opyard", "torch"), ("torch", "opyard")])
def test_it_works_beside_torch(run_python, order):
    first_use = {
        "opyard": "import opyard; a = opyard.ops.aten.ones([400, 400]); a @ a",
        "torch": "import torch; a = torch.ones(400, 400); a @ a",
    }
    run_python(f"""
        {first_use[order[0]]}
        {first_use[order[1]]}
        a = torch.rand(400, 400)
        torch.testing.assert_close(torch.from_dlpack(opyard.ops.aten.mm(a, a)), a @ a)
    """)


def test_a_moved_package_finds_its_own_files(tmp_path, run_python):
    shutil.copytree(SITE / "opyard", tmp_path / "moved/opyard", symlinks=True)
    script = f"""
        import opyard, pathlib
        opyard.Runtime(text="plugins.aten.probe = true")
        maps = pathlib.Path("/proc/self/maps").read_text()
        assert "moved/opyard/lib/opyard/plugins/libaten.so" in maps
        assert "{SITE.parent}" not in maps
    """
    run_python(script, PYTHONPATH=tmp_path / "moved")


def test_a_missing_system_library_is_named_with_its_package(tmp_path, run_python):
    library = shutil.copytree(SITE / "opyard", tmp_path / "opyard") / "lib/libopyard.so.1"
    library.write_bytes(library.read_bytes().replace(b"libspdlog.so.1", b"libspdlog.so.X"))
    script = """
        try:
            import opyard
        except ImportError as error:
            print(*error.__notes__)
    """
    assert "apt-get install libspdlog-dev" in run_python(script, PYTHONPATH=tmp_path)


def test_the_command_passes_on_its_output_and_status():
    assert opyard.__version__ in command("--version").stdout
    assert command("audit", "--strict").returncode == 0
    failed = command("audit", "--manifest", "/nonexistent.toml")
    assert failed.returncode == 2 and "nonexistent.toml" in failed.stderr


@pytest.fixture
def vendor(tmp_path, native_plugin, monkeypatch):
    """An installed package that offers plugins, and fails if it is imported."""
    (tmp_path / "acme/lib").mkdir(parents=True)
    (tmp_path / "acme/__init__.py").write_text("raise SystemExit('imported')")
    shutil.copy(native_plugin, tmp_path / "acme/libacme.so")
    shutil.copy(native_plugin, tmp_path / "acme/lib/v2.so")
    (tmp_path / "acme-1.dist-info").mkdir()
    (tmp_path / "acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    (tmp_path / "acme-1.dist-info/entry_points.txt").write_text(
        "[opyard.plugins]\nacme = acme\n"
        "second = acme.lib:v2.so\nlost = acme\ncpu = acme:libacme.so\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.mark.parametrize("table", ["[plugins.acme]", "[plugins.second]\nprobe = true"])
def test_a_manifest_enables_an_installed_plugin_by_name(vendor, table):
    assert "native" in dir(opyard.Runtime(text=table).ops)


def test_a_running_runtime_finds_an_installed_plugin(vendor):
    with opyard.Runtime(text="") as runtime:
        runtime.load_plugin("acme")
        assert "native" in dir(runtime.ops)
        runtime.reload(text="[plugins.second]")
        assert [each.name for each in runtime.plugins()] == ["second"]


def test_an_installed_plugin_neither_loads_unasked_nor_replaces_a_bundled_one(vendor):
    assert dir(opyard.Runtime(text=BUNDLED).ops) == ["aten", "cpu"]


def test_an_entry_point_without_its_file_is_named(vendor):
    with pytest.raises(opyard.PluginError, match=r"acme/liblost\.so"):
        opyard.Runtime(text="[plugins.lost]")


def test_an_installed_plugin_is_really_probed(vendor):
    source = "#include <stdlib.h>\nvoid* oy_plugin_query(unsigned major) { abort(); }"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", vendor / "acme/liblost.so"]
    subprocess.run(build, input=source, text=True, check=True)
    with pytest.raises(opyard.PluginError, match="in a child process"):
        opyard.Runtime(text="[plugins.lost]\nprobe = true")


def test_the_command_finds_installed_plugins(vendor):
    (vendor / "m.toml").write_text("[plugins.acme]")
    options = ["--format", "json", "--manifest", vendor / "m.toml"]
    done = command("doctor", *options, PYTHONPATH=f"{SITE}:{vendor}")
    (plugin,) = json.loads(done.stdout)["plugins"]
    assert (plugin["name"], plugin["status"]) == ("acme", "loaded")
