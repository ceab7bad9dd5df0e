"""Claiming PyTorch's place for a device, and the other plugins that can take it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUNDLED, DEVICE, PLUGINS, ROOT, manifest_for

import opyard.torch


def test_the_place_is_claimed_only_by_a_registration_that_works(run_python):
    run_python("""
        import pytest, torch, opyard
        register = opyard.torch.register_device
        with pytest.raises(opyard.NotFoundError, match="tpu"):
            register("tpu")
        with pytest.raises(ValueError, match="PyTorch has its own cpu"):
            register("cpu")
        for name in ("cuda", "npu2", "sum", "xla"):
            with pytest.raises(ValueError, match='register_device."npu", device="npu".'):
                register(name, device="npu")
        assert torch._C._get_privateuse1_backend_name() == "privateuseone"

        assert register("acme", device="npu:0") == torch.device("acme:0")
        x = torch.ones(2, requires_grad=True)
        (x.acme() * 3).sum().backward()
        assert x.grad.tolist() == [3, 3]
        kept = torch.ones(2, device="acme")  # until the exit
    """)


def test_an_untested_version_is_named_when_it_fails(run_python):
    run_python("""
        import pytest, torch, opyard.torch
        torch.__version__ = "9.1.0"
        del torch._C._acc
        with pytest.raises(RuntimeError, match="under PyTorch 9.1.0.*tested only with 2.14.*_acc"):
            opyard.torch.register_device("npu")
    """)


def test_ctrl_c_raises_wherever_it_arrives(run_python):
    run_python("""
        import signal, torch, opyard.torch
        opyard.torch.register_device("npu")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = torch.ones(4, device="npu", requires_grad=True)
        for attempt in range(500):
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-4 + attempt * 1e-7)
                while True:
                    x * x + x
            except KeyboardInterrupt:
                pass
    """)


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_a_device_with_a_queue_refuses_a_forked_child(run_python, build, tmp_path, language):
    new = [build / "bin/opyard", "new", "acme", "--device", "--async", "--lang", language]
    subprocess.run(new, cwd=tmp_path, check=True, capture_output=True)
    compiler = ["cc"] if language == "c" else ["c++", "-std=c++20"]
    options = ["-shared", "-fPIC", "-I", opyard.get_include(), "-o", "libacme.so"]
    subprocess.run([*compiler, *options, f"acme/plugin.{language}"], cwd=tmp_path, check=True)
    run_python("""
        import pytest, torch, opyard.torch
        opyard.default_runtime().load_plugin("acme", "libacme.so")
        opyard.torch.register_device("acme")
        assert torch.tensor([-1.0, 2.0]).to("acme").relu().tolist() == [0, 2]
        move = lambda batch: torch.tensor(batch).to("acme")
        with pytest.raises(RuntimeError, match="forked"):
            list(torch.utils.data.DataLoader([1], collate_fn=move, num_workers=1, timeout=60))
    """)


def test_a_second_registration_is_the_same_or_an_error(device, runtime):
    assert opyard.torch.register_device(DEVICE, runtime) == device
    with pytest.raises(RuntimeError, match=f'room for one added device, and "{DEVICE}" has taken'):
        opyard.torch.register_device("other", runtime, device=DEVICE)


@pytest.mark.skipif("OPYARD_TEST_DEVICE" in os.environ, reason="this is such a run")
@pytest.mark.parametrize("name", ["opencl", "chip"])
def test_the_devices_tests_pass_on_other_plugins(name):
    if not PLUGINS[name].exists():
        pytest.skip(f"{name} is not built")
    files = [Path(__file__).with_name(f"test_device_{each}.py") for each in ("tensors", "models")]
    files.append(Path(__file__).with_name("test_device_routing.py"))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files]
    variables = os.environ | {"OPYARD_TEST_DEVICE": name}
    done = subprocess.run(
        [*command, "-k", "not random_kernels"], capture_output=True, env=variables
    )
    assert done.returncode == 0, done.stdout.decode()


def test_the_readme_moves_a_model_to_a_dropped_in_plugin(tmp_path):
    section = (ROOT / "README.md").read_text().split("## Use it from PyTorch")[1].split("\n## ")[0]
    (commands,) = re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S)
    (tmp_path / "section.md").write_text(section)
    for folder in ("plugin_api", "plugins"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    script = f"{commands}\n'{sys.executable}' '{ROOT}/tests/python/examples.py' section.md python3"
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True)


def test_the_manuals_examples_print_what_they_say(run_python):
    page, examples = ROOT / "docs/pytorch.md", ROOT / "tests/python/examples.py"
    run_python(
        f"import pathlib, runpy; runpy.run_path({str(examples)!r})['run']("
        f"pathlib.Path({str(page)!r}), 'python3')"
    )


FAULTY = """
#include <opyard/plugin.h>
#include <stdlib.h>

static oy_error* crash(const oy_call* call, const oy_value* arguments, oy_value* results) {
  abort();
}

static oy_error* same(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return call->host->value_copy(arguments, results);
}

static oy_error* start(const oy_host* host, oy_library* library, void** state) {
  host->implement(library, OY_DESCRIBE(oy_kernel, .op = "aten::cos", .key = "npu", crash), NULL);
  return host->implement(library, OY_DESCRIBE(oy_kernel, .op = "aten::sin", .key = "npu", same), 0);
}

const oy_plugin* oy_plugin_query(uint32_t major) {
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "faulty", .open = start};
  return &plugin;
}
"""


def score(tmp_path, manifest, *arguments):
    pytest.importorskip("expecttest")
    (tmp_path / "scored.toml").write_text(manifest)
    command = [sys.executable, "-m", "opyard.torch.score", "--manifest", tmp_path / "scored.toml"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True)


def test_the_smallest_plugin_passes_95_percent_of_op_db(tmp_path):
    done = score(tmp_path, manifest_for("npu"), "npu", "--samples", "3", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["wrong"], report["crashed"]) == (0, 0, 0)
    assert report["passed"] >= 0.95 * len(report["entries"]) > 600


def test_the_score_names_a_wrong_kernel_and_survives_a_crash(tmp_path):
    build = ["cc", "-shared", "-fPIC", "-I", opyard.get_include(), "-xc", "-", "-o", "faulty.so"]
    subprocess.run(build, input=FAULTY, text=True, cwd=tmp_path, check=True)
    manifest = manifest_for("npu") + "[plugins.faulty]\npath = 'faulty.so'\n"
    done = score(tmp_path, manifest, "npu", "cos", "sin", "tan", "t")
    assert done.returncode == 1
    assert "crashed: cos: the process ended with SIGABRT" in done.stdout
    assert "wrong: sin: sample 0: it gives" in done.stdout
    assert "2 of 4 float32 entries pass on npu (50.0%), 1 of them without the CPU" in done.stdout


def test_the_score_explains_a_missing_device(tmp_path):
    done = score(tmp_path, BUNDLED, "npu", "sin")
    assert done.returncode == 2 and re.search("opyard: error: .*npu", done.stderr)
