"""Loading, unloading and reloading the plugins of a running runtime."""

import shutil
import subprocess
import threading

import pytest
from conftest import BUNDLED, ROOT

import opyard


@pytest.fixture(scope="module")
def editions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editions")
    source = ROOT / "tests/loader/plugin/fixtures/edition.c"
    for number in (1, 2):
        options = ["-shared", "-fPIC", f"-DEDITION={number}", "-I", opyard.get_include()]
        subprocess.run(["cc", *options, source, "-o", folder / f"{number}.so"], check=True)
    return folder


@pytest.fixture
def install(editions, tmp_path):
    def replace(number):
        return shutil.copy(editions / f"{number}.so", tmp_path / "new.so").replace(
            tmp_path / "libedition.so"
        )

    return replace


def test_an_operator_that_is_kept_follows_its_plugin(rt, install):
    rt.load_plugin("edition", install(1), priority=3, options={"id": 5, "lean": False})
    answer = rt.ops.edition.answer
    assert answer() == 1005
    install(2)
    rt.reload_plugin("edition")
    assert answer() == 2005
    assert hasattr(rt.ops.edition, "only2") and not hasattr(rt.ops.edition, "only1")
    rt.unload_plugin("edition")
    with pytest.raises(opyard.NotFoundError, match="the program unloaded it"):
        answer()
    rt.load_plugin("edition")
    assert answer() == 2005


def test_a_manifest_is_read_again_and_a_bad_one_changes_nothing(install, tmp_path):
    manifest = tmp_path / "site.toml"
    manifest.write_text(f"[plugins.edition]\npath = '{install(1)}'\n")
    with opyard.Runtime(manifest) as runtime:
        manifest.write_text(manifest.read_text() + "options.id = 1\n")
        runtime.reload()
        with pytest.raises(opyard.PluginError, match="Nothing was changed"):
            runtime.reload(text="[plugins.absent]")
        with pytest.raises(opyard.ManifestError, match="invalid TOML"):
            runtime.reload(text="[")
        assert runtime.ops.edition.answer() == 1001
        (plugin,) = runtime.plugins()
        assert (plugin.name, plugin.version, plugin.status) == ("edition", "1", "loaded")
        runtime.reload(text=BUNDLED)
        assert "aten" in dir(runtime.ops) and "edition" not in dir(runtime.ops)


def test_settings_stay_text_and_mistakes_are_named(rt, install):
    odd = 'a"\\\n\x7f\U0001f600 = ['
    with pytest.raises(opyard.PluginError) as refusal:
        rt.load_plugin("edition", install(1), options={odd: [1.5, float("inf"), odd]})
    assert 'no option "a"\\' in str(refusal.value)
    with pytest.raises(opyard.ManifestError, match="priority"):
        rt.load_plugin("edition", install(1), prority=1)
    with pytest.raises(TypeError, match="NoneType"):
        rt.load_plugin("edition", install(1), options={"id": None})
    with pytest.raises(ValueError, match="NUL"):
        rt.unload_plugin("cpu\0")
    rt.close()
    with pytest.raises(RuntimeError, match="closed"):
        rt.reload()


def test_a_python_kernel_unloads_the_plugin_that_called_it(rt, install):
    rt.load_plugin("edition", install(1))
    library = opyard.Library("host", runtime=rt)
    library.define("hook() -> ()")
    library.impl("hook", lambda: rt.unload_plugin("edition"))
    assert rt.ops.edition.hooked() == 1000
    assert rt.collect() == 0


def test_a_tensor_keeps_its_plugin_open(rt, install):
    rt.load_plugin("edition", install(1))
    lent = rt.ops.edition.lend()
    rt.unload_plugin("edition")
    assert (rt.collect(), lent.item()) == (1, 1000)
    del lent
    assert rt.collect() == 0


def test_threads_call_through_reloads(rt, install):
    rt.load_plugin("edition", install(1))
    seen = set()
    done = threading.Event()

    def call():
        while not done.is_set():
            seen.add(rt.ops.edition.answer())
            done.wait(1e-4)

    callers = [threading.Thread(target=call) for _ in range(2)]
    for caller in callers:
        caller.start()
    try:
        for number in (2, 1) * 50:
            install(number)
            rt.reload_plugin("edition")
    finally:
        done.set()
        for caller in callers:
            caller.join()
    assert seen and seen <= {1000, 2000}


def test_a_program_drops_only_the_fusions_that_a_change_concerns(torch, rt, lib, tmp_path):
    layers = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU())
    x = torch.randn(2, 256)
    torch.export.save(torch.export.export(layers, (x,)), tmp_path / "layers.pt2")
    program = opyard.load(tmp_path / "layers.pt2", runtime=rt)
    lib.impl(lib.define("f(Tensor x) -> Tensor"), lambda x: x + 1, "CPU")
    rt.reload(text="[plugins.aten]\n[plugins.meta]\n[plugins.cpu]\nexclude = ['aten::cumsum']")
    torch.testing.assert_close(torch.from_dlpack(program(x)), layers(x).detach())

    with opyard.Library("aten", "IMPL", runtime=rt) as overrides:
        with pytest.warns(opyard.OpyardWarning, match="overrides"):
            overrides.impl("relu", lambda x: x * 0 - 1, "CPU")
        with pytest.warns(opyard.OpyardWarning, match="runs without cpu::linear_relu"):
            assert program(x).numpy().max() == -1


@pytest.mark.parametrize("excluded", ["cpu::linear_relu", "cpu::packed_linear"])
def test_a_program_drops_a_fusion_that_is_excluded(torch, rt, tmp_path, excluded):
    layers = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU())
    x = torch.randn(2, 256)
    torch.export.save(torch.export.export(layers, (x,)), tmp_path / "layers.pt2")
    program = opyard.load(tmp_path / "layers.pt2", runtime=rt)
    rt.reload(text=f"[plugins.aten]\n[plugins.meta]\n[plugins.cpu]\nexclude = ['{excluded}']")
    with pytest.warns(opyard.OpyardWarning, match="runs without cpu::linear_relu"):
        torch.testing.assert_close(torch.from_dlpack(program(x)), layers(x).detach())
