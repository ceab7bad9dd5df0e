"""`opyard audit --torch` and `opyard lock --torch`, on real libraries and on packages made here.

Each command imports PyTorch, so one run serves several tests where it can.
"""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import tomllib
from pathlib import Path

import pytest

PRELUDE = """import torch
from torch import Tensor
from torch.library import *
from torch.library import register_autocast, register_autograd, register_kernel
"""


def write(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text((PRELUDE if path.suffix == ".py" else "") + textwrap.dedent(text))
    return folder


def opyard(folder, line, *path, command=(sys.executable, "-m", "opyard"), **variables):
    search = os.pathsep.join([os.environ["PYTHONPATH"], *map(str, path)])
    return subprocess.run(
        [*command, *line.split()],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": search, **variables},
        capture_output=True,
        text=True,
        timeout=300,
    )


class Audit:
    def __init__(self, folder, line, *path, **options):
        self.folder = folder
        self.done = opyard(folder, f"audit --format json {line}", *path, **options)
        assert self.done.stdout, self.done.stderr
        self.findings = json.loads(self.done.stdout)["findings"]

    def all(self, **fields):
        return [each for each in self.findings if fields.items() <= each.items()]

    def one(self, **fields):
        (finding,) = self.all(**fields)
        return finding

    def ops(self, **fields):
        return sorted(each["op"] for each in self.all(**fields))

    def line_of(self, finding):
        file, _, number = finding["source"].rpartition(":")
        return Path(self.folder, file).read_text().splitlines()[int(number) - 1]


# A library on PyTorch's stable ABI, which is also the extension module _kernels.
KERNELS = """
#include <Python.h>
#include <stdint.h>

typedef void (*boxed_kernel)(uint64_t* stack, uint64_t inputs, uint64_t outputs);

int32_t aoti_torch_library_init_def(const char* ns, const char* file, uint32_t line, void** out);
int32_t aoti_torch_library_init_impl(const char* ns, const char* key, const char* file,
                                     uint32_t line, void** out);
int32_t aoti_torch_library_def(void* library, const char* schema);
int32_t aoti_torch_library_impl(void* library, const char* name, boxed_kernel kernel);

static void identity(uint64_t* stack, uint64_t inputs, uint64_t outputs) {
  stack[outputs - 1] = stack[inputs - 1];
}

__attribute__((constructor)) static void register_kernels(void) {
  void* library = NULL;
  aoti_torch_library_init_def(NAMESPACE, "/vendor/kernels.c", 1, &library);
  aoti_torch_library_def(library, "bare(Tensor x) -> Tensor");
  aoti_torch_library_init_impl(NAMESPACE, "CPU", "/vendor/kernels.c", 2, &library);
  aoti_torch_library_impl(library, "bare", identity);
  aoti_torch_library_impl(library, "baer", identity);
}

PyMODINIT_FUNC PyInit__kernels(void) {
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_kernels"};
  return PyModule_Create(&module);
}
"""


def compile_kernels(output, namespace, *flags):
    libraries = Path(importlib.util.find_spec("torch").origin).with_name("lib")
    options = [f'-DNAMESPACE="{namespace}"', f"-I{sysconfig.get_path('include')}", *flags]
    linking = [f"-L{libraries}", "-ltorch_cpu"]
    command = ["cc", "-shared", "-fPIC", "-xc", "-", *options, "-o", output, *linking]
    subprocess.run(command, input=KERNELS, text=True, check=True)


def test_plain_torch_has_no_findings(tmp_path):
    # These register hundreds of kernels when they are imported, and all are PyTorch's own.
    write(tmp_path, {"user.py": "import torch._dynamo, torch.ao.quantization.fx._decomposed"})
    done = opyard(tmp_path, "audit --strict --torch torch,user")
    assert done.stdout == "0 errors, 0 warnings, 0 notes; 2 of 2 packages loaded.\n"
    assert done.returncode == 0


@pytest.fixture(scope="module")
def libraries(tmp_path_factory, torch_libraries):
    folder = tmp_path_factory.mktemp("libraries")
    return Audit(folder, "--torch torchvision,torchaudio --torch torchao", torch_libraries)


def test_torchao_has_four_dangling_cuda_impls(libraries):
    names = ["fused_pad_token_groups", "fused_unpad_token_groups"]
    names += ["mx_block_rearrange_2d_M_groups", "mxfp8_quantize"]
    found = libraries.ops(kind="dangling-impl", plugin="torchao", key="CUDA")
    assert found == [f"torchao::{name}" for name in names] == libraries.ops(severity="error")
    assert libraries.done.returncode == 1


def test_torchvision_lacks_one_fake_kernel_and_torchaudio_three(libraries):
    assert libraries.ops(kind="no-meta", plugin="torchvision") == ["torchvision::box_iou_rotated"]
    assert len(libraries.all(kind="no-meta", plugin="torchaudio")) == 3
    assert libraries.all(op="torchvision::roi_align") == libraries.all(plugin="torch") == []


ACME = """
    import sys
    print("a banner on standard output", sys.argv)

    lib = Library("acme", "DEF")
    def add(schema, *keys):
        lib.define(schema)
        for key in keys:
            lib.impl(schema.partition("(")[0], lambda x: x.clone(), key)

    add("bare(Tensor x) -> Tensor", "CPU")
    add("whole(Tensor x) -> Tensor", "CPU")
    register_fake("acme::whole", torch.empty_like)
    register_autograd("acme::whole", lambda ctx, gradient: gradient)
    add("implicit(Tensor x) -> Tensor", "CompositeImplicitAutograd")
    add("explicit(Tensor x) -> Tensor", "CompositeExplicitAutograd")
    add("count(Tensor x) -> int", "CPU", "Meta")
    add("fill(Tensor(a!) x) -> ()", "CPU")
    add("indices(Tensor x) -> Tensor", "CPU", "Meta")
    lib.impl("indices", fallthrough_kernel, "Autograd")
    add("half(Tensor x) -> Tensor", "CPU", "CUDA", "Meta", "AutogradCPU")
    add("unwritten(Tensor x) -> Tensor")
    add("only_fake(Tensor x) -> Tensor", "Meta")
    add("unbuilt(Tensor x) -> Tensor", "Meta")
    register_autograd("acme::unbuilt", lambda ctx, gradient: gradient)
    register_autocast("acme::unbuilt", "cpu", torch.float32)
    add("ruled(Tensor x) -> int", "CPU")
    torch._subclasses.fake_impls.register_op_impl(torch.ops.acme.ruled.default)(lambda *_: 1)
    lib.impl(op_name="whoel", fn=abs, dispatch_key="CUDA")

    @custom_op("acme::custom_bare", mutates_args=())
    def custom_bare(x: Tensor) -> Tensor:
        return x.clone()

    @custom_op("acme::custom_whole", mutates_args=())
    def custom_whole(x: Tensor) -> Tensor:
        return x.clone()
    custom_whole.register_fake(torch.empty_like)
    custom_whole.register_autograd(lambda ctx, gradient: gradient)

    @custom_op("acme::custom_fill", mutates_args=["x"])
    def custom_fill(x: Tensor) -> None:
        x.zero_()

    @custom_op("acme::custom_pair", mutates_args=(), device_types=["cpu", "cuda"])
    def custom_pair(device: torch.device) -> Tensor:
        return torch.ones(1)
    custom_pair.register_kernel("xla", torch.ones)
    custom_pair.register_fake(torch.ones)

    dropped = [Library("acme", "IMPL")]
    dropped[0].impl("collected", abs, "CPU")
    dropped.append(dropped)
    del dropped
"""
TURBO = """
    import acme
    aten = Library("aten", "IMPL")
    aten.impl(torch.ops.aten.sinh.default, torch.cosh, "CPU")
    aten.impl("arcsinh", torch.asinh, "CPU")
    impl("acme::whole", "cpu", torch.clone)
    register_kernel("acme::custom_pair", "cuda", torch.zeros)
    register_fake("acme::custom_whole", torch.zeros_like)
"""


@pytest.fixture(scope="module")
def acme(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("acme"), {"acme.py": ACME, "turbo.py": TURBO})
    return Audit(folder, "--torch turbo")


def test_what_a_package_prints_goes_to_standard_error(acme):
    assert "a banner on standard output ['-c']" in acme.done.stderr


def test_a_dangling_impl_has_its_line_and_the_nearest_name(acme):
    finding = acme.one(kind="dangling-impl")
    assert (finding["op"], finding["key"], finding["plugin"]) == ("acme::whoel", "CUDA", "acme")
    assert finding["suggestion"] == "acme::whole"
    assert "whoel" in acme.line_of(finding)


def test_missing_fake_kernels_are_those_that_pytorch_misses(acme):
    script = """
        import acme, torch
        names = "bare whole implicit explicit fill ruled custom_bare custom_whole custom_fill"
        for name in names.split():
            with torch._subclasses.FakeTensorMode(allow_fallback_kernels=False):
                try:
                    getattr(torch.ops.acme, name)(torch.ones(2))
                except RuntimeError:
                    print(f"acme::{name}")
    """
    done = opyard(acme.folder, "", command=[sys.executable, "-c", textwrap.dedent(script)])
    assert acme.ops(kind="no-meta") == done.stdout.splitlines()[1:]
    assert acme.ops(kind="no-meta") == ["acme::bare", "acme::custom_bare"]
    assert "@custom_op" in acme.line_of(acme.one(kind="no-meta", op="acme::custom_bare"))


def test_missing_backwards(acme):
    names = ["bare", "custom_bare", "custom_fill", "explicit", "fill", "half"]
    assert acme.ops(kind="no-backward", plugin="acme") == [f"acme::{name}" for name in names]
    assert "no backward on CUDA," in acme.one(op="acme::half")["message"]
    assert acme.ops(kind="no-backward", plugin="turbo") == ["aten::arcsinh"]


def test_operators_that_cannot_run(acme):
    assert acme.ops(kind="no-kernel") == ["acme::only_fake", "acme::unbuilt", "acme::unwritten"]


def test_who_overrides_whom(acme):
    overrides = [
        ("acme::custom_pair", "CUDA", 'one from "acme"'),
        ("acme::custom_whole", "Meta", 'one from "acme"'),
        ("acme::whole", "CPU", 'one from "acme"'),
        ("aten::arcsinh", "CPU", 'CompositeImplicitAutograd kernel from "torch"'),
        ("aten::sinh", "CPU", 'one from "torch"'),
    ]
    assert acme.ops(kind="shadowed") == [op for op, _, _ in overrides]
    for op, key, loser in overrides:
        finding = acme.one(kind="shadowed", op=op, plugin="turbo", key=key)
        assert f'from "turbo" overrides the {loser}' in finding["message"]
        assert op.partition("::")[2] in acme.line_of(finding)


def test_a_lock_names_the_package_whose_function_a_custom_op_runs(acme):
    lock = tomllib.loads(opyard(acme.folder, "lock --torch turbo --out -").stdout)
    on = lock["operators"]["acme::custom_pair"]["on"]
    assert (on["CPU"], on["CUDA"]) == ([{"native": "acme"}], [{"native": "turbo"}])


def test_allow_entries_and_strict_with_the_bare_command(acme, build):
    manifest = """
        [audit]
        allow = [
          { kind = "dangling-impl", plugin = "acme", op = "acme::who*", reason = "reported" },
          { kind = "no-meta", op = "acme::whole", reason = "stale" },
        ]
    """
    write(acme.folder, {"allow.toml": manifest})
    line = f"--torch acme --manifest allow.toml --python {sys.executable}"
    audit = Audit(acme.folder, line, command=[build / "bin/opyard"], PYTHONPATH="")
    assert "allow.toml:4: reported" in audit.one(kind="dangling-impl", severity="note")["message"]
    assert audit.one(kind="unused-rule")["source"] == "allow.toml:5"
    assert audit.done.returncode == 0

    done = opyard(acme.folder, f"audit {line} --strict --format sarif")
    assert done.returncode == 1
    (run,) = json.loads(done.stdout)["runs"]
    assert [each["ruleId"] for each in run["results"]] == [each["kind"] for each in audit.findings]
    result = next(each for each in run["results"] if each["ruleId"] == "no-meta")
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "acme.py"
    assert "register_fake" in run["tool"]["driver"]["rules"][result["ruleIndex"]]["help"]["text"]


def test_the_html_page_maps_the_packages_operators(acme):
    fallback = """
        __version__ = "<b>1"
        lib = Library("_", "IMPL")
        lib.fallback(lambda op, *arguments: None, "XLA")
    """
    write(acme.folder, {"chip.py": fallback})
    page = opyard(acme.folder, "audit --torch turbo,chip --format html").stdout

    def row(op):
        cells = re.search(f"<tr><th>{op}<small>.*?</th>(.*)</tr>", page)[1]
        return re.sub("<.*?>", "", cells.replace("</td><td", ", <"))

    assert "<th>CPU</th><th>CUDA</th><th>XLA</th><th>Meta</th>" in page
    assert row("acme::whole") == "native turbo, missing, fallback chip, native acme"
    assert row("acme::custom_bare") == "composite acme, composite acme, composite acme, missing"
    assert "acme::whoel has a CUDA kernel" in page
    assert "&lt;b&gt;1" in page


BROKEN = {
    "raises.py": "raise ValueError('no licence \\udcff\\nfor you')",
    "exits.py": "raise SystemExit(0)",
    "crashes.py": "import ctypes; ctypes.string_at(0)",
    "hangs.py": "import time; time.sleep(600)",
    "lingers.py": """
        import os, sys, threading, time
        threading.Thread(target=time.sleep, args=[600]).start()
        os.wait() if os.fork() else sys.exit()
    """,
    "empty/notes.txt": "",
    "swallows/__init__.py": """
        import contextlib, ctypes, os
        with contextlib.suppress(OSError):
            torch.ops.load_library(os.path.join(__path__[0], "libgone.so"))
        with contextlib.suppress(ImportError):
            from . import _kernels
        with contextlib.suppress(OSError):
            ctypes.CDLL("libdriver_of_another_machine.so")
    """,
    "dotted.py": """
        lib = Library("dotted.my-ops", "FRAGMENT")
        lib.define("f(Tensor x) -> Tensor")
    """,
    "outer.py": "import extension, loads",
    "extension/__init__.py": "from . import _kernels",
    "loads/__init__.py": "torch.ops.load_library(__path__[0] + '/libloads.so')",
}


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("broken"), BROKEN)
    compile_kernels(folder / "extension/_kernels.so", "extension")
    compile_kernels(folder / "loads/libloads.so", "loads")
    older_abi = "-Daoti_torch_library_def=function_of_another_pytorch"
    compile_kernels(folder / "swallows/_kernels.so", "swallows", older_abi)
    modules = "crashes,hangs,absent,raises,exits,empty,lingers,swallows,dotted,outer"
    return Audit(folder, f"--torch {modules} --import-timeout 3")


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        ("absent", "No module named 'absent'"),
        ("raises", "ValueError: no licence ?\nfor you"),
        ("exits", "SystemExit"),
        ("crashes", "crashed with SIGSEGV"),
        ("hangs", "timed out after 3 s. If it is only slow, raise --import-timeout"),
        ("empty", "has no __init__.py"),
    ],
)
def test_a_module_that_does_not_import_is_an_error(broken, module, reason):
    assert reason in broken.one(kind="plugin-failed", severity="error", plugin=module)["message"]


def test_a_failed_import_shows_where_it_stopped(broken):
    assert "no licence" in broken.line_of(broken.one(plugin="raises"))
    assert 'crashes.py", line 5' in broken.done.stderr
    assert 'hangs.py", line 5' in broken.done.stderr


def test_an_operator_that_pytorch_cannot_describe_does_not_stop_the_audit(broken):
    finding = broken.one(kind="plugin-failed", plugin="dotted", op="dotted.my-ops::f")
    assert "lib.define" in broken.line_of(finding)


def test_sarif_places_a_native_kernel_in_the_repository(broken):
    """At its package if that lies there, and otherwise at the manifest."""
    write(broken.folder, {"loads/repository/site.toml": ""})
    for folder, uri in [("", "loads/__init__.py"), ("loads/repository", "site.toml")]:
        manifest = broken.folder / "loads/repository/site.toml"
        line = f"audit --torch loads --format sarif --manifest {manifest}"
        (run,) = json.loads(opyard(broken.folder / folder, line, broken.folder).stdout)["runs"]
        (result,) = (each for each in run["results"] if each["ruleId"] == "dangling-impl")
        places = result["locations"] + result["relatedLocations"]
        uris = [each["physicalLocation"]["artifactLocation"]["uri"] for each in places]
        assert uris == [uri, "file:///vendor/kernels.c"]


def test_threads_and_forks_do_not_hold_the_audit_up(broken):
    assert broken.all(plugin="lingers") == []


def test_libraries_whose_failure_is_swallowed_are_reported(broken):
    extension, library = broken.all(kind="plugin-failed", severity="error", plugin="swallows")
    assert "undefined symbol: function_of_another_pytorch" in extension["message"]
    assert "libgone.so: cannot open shared object file" in library["message"]
    assert "load_library" in broken.line_of(library)


@pytest.mark.parametrize("package", ["extension", "loads"])
def test_native_kernels_belong_to_the_package_that_loads_them(broken, package):
    finding = broken.one(kind="dangling-impl", plugin=package)
    assert (finding["source"], finding["suggestion"]) == ("/vendor/kernels.c:2", f"{package}::bare")
    assert broken.ops(kind="no-meta", plugin=package) == [f"{package}::bare"]


def test_a_lock_needs_every_module_and_an_allowance_for_a_failed_library(broken):
    folder = write(broken.folder, {"allow.toml": 'audit.allow = [{ reason = "known" }]'})
    for line, reason in [("swallows", "libgone.so"), ("raises --manifest allow.toml", "licence")]:
        done = opyard(folder, f"lock --torch {line}")
        assert (done.returncode, (folder / "opyard.lock").exists()) == (1, False)
        assert reason in done.stderr
    done = opyard(folder, "lock --torch swallows --manifest allow.toml --out -")
    package = tomllib.loads(done.stdout)["plugins"]["swallows"]
    assert package == {"failed_libraries": ["_kernels.so", "libgone.so"]}


def test_packages_that_pytorch_autoloads_are_audited(tmp_path):
    files = {
        "npu.py": "def start():\n    impl('aten::rleu', 'PrivateUse1', abs)",
        "npu-1.dist-info/METADATA": "Name: npu\nVersion: 1",
        "npu-1.dist-info/entry_points.txt": "[torch.backends]\nnpu = npu:start\nold = gone:start",
    }
    audit = Audit(write(tmp_path, files), "--torch torch")
    assert audit.one(kind="dangling-impl", plugin="npu")["suggestion"] == "aten::relu"
    assert "entry point gone:start" in audit.one(kind="plugin-failed", plugin="gone")["message"]
    assert Audit(tmp_path, "--torch torch", TORCH_DEVICE_BACKEND_AUTOLOAD="0").findings == []


def test_a_python_without_pytorch_is_named(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    done = opyard(tmp_path, "audit --torch acme --python env/bin/python")
    assert (done.returncode, done.stdout) == (2, "")
    assert "env/bin/python cannot import PyTorch" in done.stderr


def test_a_dispatcher_that_cannot_be_read_gives_no_report(tmp_path, build):
    site = write(tmp_path / "site", {"sitecustomize.py": "torch._C._dispatch_dump = str"})
    line = f"audit --torch torch --python {sys.executable}"
    done = opyard(tmp_path, line, site, command=[build / "bin/opyard"])
    assert (done.returncode, done.stdout) == (2, "")
    assert "its dispatcher describes operators in an unknown form" in done.stderr


RELEASE = """
    lib = Library("kit", "DEF")
    aten = Library("aten", "IMPL")
    fallbacks = Library("_", "IMPL")
    lib.define("same(Tensor x) -> Tensor")
    lib.impl("same", abs, "CPU")
    aten.impl("cosh", abs, "CPU")

    @custom_op("kit::custom", mutates_args=())
    def custom(x: Tensor) -> Tensor:
        return x.clone()
"""
FIRST_RELEASE = """
    lib.define("grows(Tensor x) -> Tensor")
    lib.define("breaks(Tensor x, int n) -> Tensor")
    lib.define("exotic(Dict(str, Tensor) x) -> Any")
    lib.define("goes(Tensor x) -> Tensor")
    lib.impl("same", abs, "CUDA")
    aten.impl("sinh", abs, "CPU")
    custom.register_fake(torch.empty_like)
"""
SECOND_RELEASE = """
    lib.define("grows(Tensor x, bool fast=False) -> Tensor")
    lib.define("breaks(Tensor x) -> Tensor")
    lib.define("exotic(Dict(int, Tensor) x) -> Any")
    lib.define("comes(Tensor x) -> Tensor")
    aten.impl("tanh", abs, "CPU")
    fallbacks.fallback(abs, "XLA")
"""


def install_kit(site, version, source):
    """It lies in a namespace package, and only its distribution knows its version."""
    files = {
        "corp/kit/__init__.py": RELEASE + source,
        "corp_kit.dist-info/METADATA": f"Name: corp-kit\nVersion: {version}",
        "corp_kit.dist-info/RECORD": "corp/kit/__init__.py,,",
    }
    return write(site, files)


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    site = install_kit(folder / "first", "1.0", FIRST_RELEASE)
    done = opyard(folder, "lock --torch corp.kit", site)
    assert "is written for PyTorch with corp.kit: 2 packages and 8 operators." in done.stdout
    return folder


def test_a_lock_holds_in_another_environment(locked, tmp_path):
    text = (locked / "opyard.lock").read_text()
    assert "/" not in text
    assert tomllib.loads(text)["operators"]["aten::sinh"]["on"] == {"CPU": [{"native": "corp.kit"}]}
    site = shutil.copytree(locked / "first", tmp_path / "elsewhere")
    assert opyard(tmp_path, "lock --torch corp.kit --out -", site).stdout == text
    audit = Audit(tmp_path, f"--torch corp.kit --lock {locked}/opyard.lock", site)
    assert (audit.all(kind="lock-drift"), audit.done.returncode) == ([], 0)


def test_an_upgrade_shows_as_drift(locked):
    site = install_kit(locked / "second", "2.0", SECOND_RELEASE)
    audit = Audit(locked, "--torch corp.kit --lock opyard.lock", site)
    expected = [
        ("error", "", 'fallbacks was not set, and is now ["XLA"]'),
        ("error", "", 'package "corp.kit" has changed: version was "1.0", and is now "2.0"'),
        ("error", "aten::sinh", 'was the kernel of "corp.kit", and is now left to PyTorch'),
        ("error", "aten::tanh", 'was left to PyTorch, and is now the kernel of "corp.kit"'),
        ("error", "kit::breaks", "has changed incompatibly"),
        ("error", "kit::custom", "on Meta: it was the kernel"),
        ("error", "kit::exotic", "a type that only PyTorch knows"),
        ("error", "kit::goes", "is gone"),
        ("error", "kit::same", "on CUDA: it was the kernel"),
        ("note", "kit::comes", "is new"),
        ("note", "kit::grows", "has changed compatibly"),
    ]
    for finding, (severity, op, text) in zip(audit.all(kind="lock-drift"), expected, strict=True):
        assert (finding["severity"], finding["op"], finding["plugin"]) == (severity, op, "corp.kit")
        assert text in finding["message"]
    assert audit.done.returncode == 1
