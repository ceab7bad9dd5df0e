"""The torch_stable plugin on real libraries, compared with PyTorch on the same files."""

import ctypes
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
np = pytest.importorskip("numpy")
opyard = importlib.import_module("opyard")

VISION = "torchvision/_C_stable.so"
IMAGE = "torchvision/image_stable.so"
AUDIO = "torchaudio/lib/libtorchaudio.so"
DYNAMIC = torch.export.Dim.DYNAMIC


def manifest_for(*files):
    return (
        "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n[plugins.torch_stable]\n"
        f"options = {{ threads = 2, libraries = {json.dumps([str(file) for file in files])} }}\n"
    )


def companion(name, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module(name)


@pytest.fixture(scope="module")
def vision(torch_libraries):
    return companion("torchvision", torch_libraries)


@pytest.fixture(scope="module")
def audio(torch_libraries):
    """With the fake kernels that an export needs, and that the package lacks."""
    with torch.library._scoped_library("torchaudio", "FRAGMENT") as library:
        package = companion("torchaudio", torch_libraries)
        library.impl("_lfilter_core_loop", lambda *tensors: tensors[2], "Meta")
        library.impl("_overdrive_core_loop", lambda *tensors: tensors[2:], "Meta")
        yield package


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


class Site:
    """A folder with a manifest, in which the opyard command runs."""

    def __init__(self, build, folder):
        self.command = build / "bin/opyard"
        self.folder = folder

    def list(self, *files):
        (self.folder / "site.toml").write_text(manifest_for(*files))

    def opyard(self, *words, **variables):
        return subprocess.run(
            [self.command, *words, "--manifest", "site.toml"],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )

    def export(self, model, inputs, dynamic_shapes=None, decomposes=False):
        program = torch.export.export(model.eval(), (), inputs, dynamic_shapes=dynamic_shapes)
        program = program.run_decompositions() if decomposes else program
        torch.export.save(program, self.folder / "model.pt2")
        return {str(node.target) for node in program.graph.nodes}

    def run(self, inputs):
        """Also checks that the dynamic linker never looked for PyTorch."""
        for name, tensor in inputs.items():
            np.save(self.folder / f"{name}.npy", tensor.numpy())
        named = [f"{name}={name}.npy" for name in inputs]
        done = self.opyard(
            "run", "model.pt2", *named, "--repeat=3", "--outputs=out.safetensors", LD_DEBUG="files"
        )
        assert done.returncode == 0, re.sub(r"(?m)^ +\d+:\t.*\n", "", done.stderr)
        assert "libtorch_stable.so" in done.stderr
        for name in ("libtorch.so", "libtorch_cpu", "libtorch_cuda", "libc10"):
            assert name not in done.stderr
        data = (self.folder / "out.safetensors").read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(data[8:start])
        dtypes = {"F32": np.float32, "I64": np.int64}
        outputs = []
        for entry in (header[name] for name in sorted(header) if name.startswith("output")):
            begin, end = entry["data_offsets"]
            flat = np.frombuffer(data[start + begin : start + end], dtypes[entry["dtype"]])
            outputs.append(torch.tensor(flat.reshape(entry["shape"])))
        return outputs

    def expect_to_match(self, model, inputs):
        with torch.no_grad():
            expected = model(**inputs)
        torch.testing.assert_close(self.run(inputs), list(expected), rtol=1e-5, atol=1e-5)

    def findings(self):
        return json.loads(self.opyard("audit", "--format=json").stdout)["findings"]


@pytest.fixture
def site(build, tmp_path):
    return Site(build, tmp_path)


class Detector(torch.nn.Module):
    def __init__(self, ops):
        super().__init__()
        self.ops = ops
        self.stem = torch.nn.Conv2d(3, 8, 3, padding=1)
        self.offsets = torch.nn.Conv2d(8, 18, 3, padding=1)
        self.deform = ops.DeformConv2d(8, 8, 3, padding=1, groups=2)
        self.head = torch.nn.Linear(8 * 3 * 3, 5)

    def forward(self, image, boxes, scores):
        features = self.stem(image).relu()
        features = self.deform(features, self.offsets(features))
        kept = self.ops.nms(boxes, scores, 0.3)
        pooled = self.ops.roi_align(features, [boxes[kept]], 3, aligned=True)
        return kept, pooled, self.head(pooled.flatten(1))


def boxes_in(size, count):
    corners = torch.rand(count, 2) * size / 2
    return torch.cat([corners, corners + 1 + torch.rand(count, 2) * size / 2], 1)


def scene(size, count):
    image = torch.randn(1, 3, size, size)
    return {"image": image, "boxes": boxes_in(size, count), "scores": torch.rand(count)}


@pytest.mark.parametrize("decomposes", [False, True])
def test_a_static_export_with_torchvision_matches_without_libtorch(
    site, torch_libraries, vision, decomposes
):
    model = Detector(vision.ops)
    called = site.export(model, scene(16, 40), decomposes=decomposes)
    assert {f"torchvision.{op}.default" for op in ("nms", "roi_align", "deform_conv2d")} <= called
    site.list(torch_libraries / VISION)
    site.expect_to_match(model, scene(16, 40))


def test_a_dynamic_export_with_torchvision_matches_at_other_sizes(site, torch_libraries, vision):
    model = Detector(vision.ops)
    shapes = {"image": {2: DYNAMIC, 3: DYNAMIC}, "boxes": {0: DYNAMIC}, "scores": {0: DYNAMIC}}
    site.export(model, scene(16, 40), shapes)
    site.list(torch_libraries / VISION)
    for size, count in ((24, 100), (9, 7)):
        site.expect_to_match(model, scene(size, count))


def test_torchvision_runs_on_a_machine_without_cudas_runtime(site, torch_libraries, vision):
    original = (torch_libraries / VISION).read_bytes()
    assert b"libcudart.so.13" in original
    (site.folder / "vision.so").write_bytes(
        original.replace(b"libcudart.so.13", b"libcudart.so.99")
    )
    model = Detector(vision.ops)
    site.export(model, scene(16, 40))
    site.list("vision.so")
    site.expect_to_match(model, scene(16, 40))


class Effects(torch.nn.Module):
    def __init__(self, functional):
        super().__init__()
        self.functional = functional
        self.register_buffer("a", torch.tensor([1.0, -0.6, 0.2]))
        self.register_buffer("b", torch.tensor([0.3, 0.2, 0.1]))

    def forward(self, wave):
        filtered = self.functional.lfilter(wave, self.a, self.b)
        driven, last = torch.zeros_like(wave), wave.new_zeros(wave.shape[0])
        torch.ops.torchaudio._overdrive_core_loop(wave, filtered, last, last.clone(), driven)
        return filtered, driven


def test_an_export_with_torchaudio_matches_without_libtorch(site, torch_libraries, audio):
    model = Effects(audio.functional)
    called = site.export(model, {"wave": torch.randn(2, 400) / 4}, {"wave": {1: DYNAMIC}})
    assert {f"torchaudio._{op}_core_loop.default" for op in ("lfilter", "overdrive")} <= called
    site.list(torch_libraries / AUDIO)
    for length in (400, 3000):
        site.expect_to_match(model, {"wave": torch.randn(2, length) / 4})


def plain(value):
    """PyTorch's form of what opyard gives."""
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return torch.from_dlpack(value) if isinstance(value, opyard.Tensor) else value


def expect_same(runtime, name, *arguments):
    """PyTorch has loaded the same file, and is called first."""
    namespace, op = name.split("::")
    expected = plain(getattr(getattr(torch.ops, namespace), op)(*arguments))
    got = plain(getattr(getattr(runtime.ops, namespace), op)(*arguments))
    torch.testing.assert_close(got, expected, rtol=1e-5, atol=1e-5, check_stride=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_torchvisions_operators_match_beside_libtorch_on_strided_inputs(
    torch_libraries, vision, dtype
):
    runtime = opyard.Runtime(text=manifest_for(torch_libraries / VISION))
    image = torch.randn(2, 20, 24, 18, dtype=dtype).permute(0, 3, 1, 2)[:, :, 2:, ::2]
    boxes = boxes_in(10, 30).to(dtype).t().contiguous().t()
    rois = torch.cat([torch.arange(30)[:, None] % 2, boxes], 1)
    expect_same(runtime, "torchvision::nms", boxes, torch.rand(60, dtype=dtype)[::2], 0.4)
    expect_same(runtime, "torchvision::nms", boxes[:0], boxes[:0, 0], 0.4)
    expect_same(runtime, "torchvision::roi_align", image, rois, 0.5, 3, 2, -1, False)
    expect_same(runtime, "torchvision::roi_pool", image, rois, 0.5, 3, 2)
    expect_same(runtime, "torchvision::ps_roi_align", image, rois, 1.0, 3, 3, 2)
    expect_same(runtime, "torchvision::ps_roi_pool", image, rois, 1.0, 3, 3)
    turned = torch.rand(6, 5, dtype=dtype) * 9
    expect_same(runtime, "torchvision::box_iou_rotated", turned, turned.flip(0))
    weight, bias = torch.randn(4, 18, 3, 3, dtype=dtype) / 9, torch.randn(4, dtype=dtype)
    offset, mask = (torch.rand(2, channels, 16, 10, dtype=dtype) for channels in (18, 9))
    arguments = (image, weight, offset, mask, bias, 1, 1, 0, 0, 1, 1, 1, 1, True)
    expect_same(runtime, "torchvision::deform_conv2d", *arguments)
    gradient = torch.randn(2, 4, 16, 10, dtype=dtype) / 9
    expect_same(runtime, "torchvision::_deform_conv2d_backward", gradient, *arguments)
    with pytest.raises(RuntimeError, match="boxes should be a 2d tensor"):
        runtime.ops.torchvision.nms(image, image, 0.5)


def test_torchvisions_codecs_find_their_own_libraries(torch_libraries, vision, tmp_path):
    runtime = opyard.Runtime(text=manifest_for(torch_libraries / IMAGE))
    picture = torch.randint(256, (3, 20, 30), dtype=torch.uint8)
    for codec, quality in (("png", 6), ("jpeg", 80)):
        expect_same(runtime, f"image::encode_{codec}", picture, quality)
        encoded = getattr(torch.ops.image, f"encode_{codec}")(picture, quality)
        expect_same(runtime, "image::decode_image", encoded, 0, True)
    runtime.ops.image.write_file(str(tmp_path / "a.jpg"), encoded)
    assert (tmp_path / "a.jpg").read_bytes() == encoded.numpy().tobytes()
    expect_same(runtime, "image::read_file", str(tmp_path / "a.jpg"))


def test_torchaudios_operators_match_from_the_files_that_share_its_namespace(
    torch_libraries, audio
):
    files = sorted((torch_libraries / "torchaudio/lib").glob("*.so"))
    runtime = opyard.Runtime(text=manifest_for(*files))
    targets, lengths = torch.tensor([[1, 3, 3, 2]]).int(), torch.tensor([[12], [4]]).int()
    emissions = torch.randn(1, 12, 5).log_softmax(-1)
    expect_same(runtime, "torchaudio::forced_align", emissions, targets, *lengths, 0)
    logits = torch.randn(1, 12, 5, 5)
    expect_same(runtime, "torchaudio::rnnt_loss_forward", logits, targets, *lengths, 0, -1.0, True)
    expect_same(runtime, "_torchaudio::cuda_version")


def test_torch_can_be_imported_afterwards_and_both_work(torch_libraries):
    script = f"""
        import sys, numpy, opyard
        runtime = opyard.Runtime(text={manifest_for(torch_libraries / VISION)!r})
        boxes = numpy.array([[0, 0, 4, 4], [0, 0, 4, 5], [5, 5, 6, 6]], numpy.float32)
        scores = numpy.array([0.5, 0.9, 0.1], numpy.float32)
        print(runtime.ops.torchvision.nms(boxes, scores, 0.5).tolist())

        def mapped(name):
            return sorted({{line.split()[-1] for line in open("/proc/self/maps") if name in line}})

        assert mapped("libtorch_cpu") + mapped("libcudart") == []
        sys.path.insert(0, {str(torch_libraries)!r})
        import torch
        torch.ops.load_library({str(torch_libraries / VISION)!r})
        assert len(mapped("libtorch_cpu")) == 1
        print(torch.ops.torchvision.nms(torch.tensor(boxes), torch.tensor(scores), 0.5).tolist())
        runtime.reload_plugin("torch_stable")
        print(runtime.ops.torchvision.nms(boxes, scores, 0.5).tolist())
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "[1, 2]\n" * 3), done.stderr


def test_the_audit_finds_torchaos_dangling_impls_with_their_sources(site, torch_libraries):
    site.list(*sorted((torch_libraries / "torchao").glob("*.so")))
    dangling = [each for each in site.findings() if each["kind"] == "dangling-impl"]
    assert {each["key"] for each in dangling} == {"CUDA"}
    cutlass = [each for each in dangling if each["source"].startswith("_C_cutlass_90a.abi3.so(")]
    assert (len(dangling), len(cutlass)) == (6, 2)
    assert all(each["op"].startswith("torchao::") and ".cu" in each["source"] for each in cutlass)


def test_the_lock_covers_the_libraries_that_come_with_a_listed_one(site, torch_libraries):
    shutil.copytree(torch_libraries / "torchvision.libs", site.folder / "torchvision.libs")
    (site.folder / "torchvision").mkdir()
    shutil.copy(torch_libraries / IMAGE, site.folder / IMAGE)
    site.list(IMAGE)
    assert site.opyard("lock", "--out=site.lock").returncode == 0
    lock = tomllib.loads((site.folder / "site.lock").read_text())
    assert lock["operators"]["image::decode_png"]["defined_by"] == "torch_stable"
    [png] = (site.folder / "torchvision.libs").glob("libpng*")
    with png.open("ab") as file:
        file.write(b"\0")
    done = site.opyard("audit", "--lock=site.lock")
    assert done.returncode == 1
    assert f"the hash of its library torchvision.libs/{png.name} was" in " ".join(
        done.stdout.split()
    )


# A user's library. It is compiled as theirs would be, for the oldest and the newest target.
OWN_LIBRARY = r"""
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>
namespace s = torch::stable;
using s::Tensor;
using torch::headeronly::ScalarType;

Tensor basics(Tensor x, std::optional<Tensor> y, std::optional<double> fill, ScalarType dtype) {
  Tensor turned = s::transpose(x, 0, 1);
  Tensor padded = s::pad(s::narrow(turned, 0, 1, 2), {1, 0}, "constant", fill.value_or(-1));
  Tensor result = s::new_zeros(x, {2, y ? y->size(1) : 1}, dtype);
  s::copy_(result, y ? s::matmul(padded, *y) : s::amax(padded, 1, true));
  return result;
}

Tensor wrong(Tensor x) { return s::select(x, 7, 0); }

#if TORCH_FEATURE_VERSION >= TORCH_VERSION_2_10_0
using torch::headeronly::Layout;
using torch::headeronly::MemoryFormat;

std::vector<int64_t> enums(ScalarType dtype, s::Device device, Layout layout, MemoryFormat format) {
  return {int(dtype), int(device.type()), device.index(), int(layout), int(format)};
}

std::tuple<std::string, std::vector<std::string>, std::optional<std::vector<double>>> echo(
    std::string text, std::vector<std::string> words, std::optional<std::vector<double>> numbers) {
  return {text + "!", words, numbers};
}

std::vector<Tensor> header_ops(std::vector<Tensor> xs, Tensor ints) {
  Tensor x = xs[0], y = xs[1], out = s::empty({0});
  s::sum_out(out, x, std::vector<int64_t>{1});
  Tensor two = s::full({1}, 2, ScalarType::Long), rows = s::empty({2, 3});
  float* data = rows.mutable_data_ptr<float>();
  s::parallel_for(0, 6, 1, [&](int64_t i, int64_t end) { for (; i < end; ++i) data[i] = i; });
  STD_TORCH_CHECK(!s::is_pinned(x) && !Tensor().defined() && x.has_storage());
  return {out, rows, s::subtract(x, y, 2), s::fill_(s::empty_like(x), 3), s::flatten(s::clone(x)),
          s::squeeze(s::unsqueeze(y, 0), 0), s::reshape(x, {-1, 2}), s::permute(x, {1, 0}),
          s::view(s::contiguous(x), ScalarType::Int), s::to(x, ScalarType::Half), s::sum(x),
          s::index_select(x, 1, two), s::floor_divide(ints, two), s::bitwise_and(ints, two),
          s::bitwise_or(ints, two), s::bitwise_left_shift(ints, two),
          s::fill_(s::from_blob(nullptr, {2, 2}, {1, 3}, x.device(), ScalarType::Float,
                                [](void*) { std::abort(); }), 5),
          s::from_blob(new float[3]{1, 2, 3}, {2}, {1}, x.device(), ScalarType::Float,
                       [](void* blob) { delete[] static_cast<float*>(blob); }, 1)};
}
#endif

STABLE_TORCH_LIBRARY_FRAGMENT(NAME, m) {
  m.def("basics(Tensor x, Tensor? y, float? fill, ScalarType dtype) -> Tensor");
  m.def("wrong(Tensor x) -> Tensor");
#if TORCH_FEATURE_VERSION >= TORCH_VERSION_2_10_0
  m.set_python_module("own");
  m.def("enums(ScalarType dtype, Device device, Layout layout, MemoryFormat format) -> int[]");
  m.def("echo(str text, str[] words, float[]? numbers) -> (str, str[], float[]?)");
  m.def("header_ops(Tensor[] xs, Tensor ints) -> Tensor[]", {at::Tag::needs_exact_strides});
#endif
}

STABLE_TORCH_LIBRARY_IMPL(NAME, CompositeExplicitAutograd, m) {
  m.impl("basics", TORCH_BOX(&basics)).impl("wrong", TORCH_BOX(&wrong));
#if TORCH_FEATURE_VERSION >= TORCH_VERSION_2_10_0
  m.impl("enums", TORCH_BOX(&enums)).impl("echo", TORCH_BOX(&echo));
  m.impl("header_ops", TORCH_BOX(&header_ops));
#endif
}
"""


def compile_for_torch(folder, name, source, *flags):
    root = Path(torch.__file__).parent
    command = ["c++", "-std=c++20", "-shared", "-fPIC", "-w", f"-I{root}/include", *flags]
    links = [f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-ltorch_cpu", "-lc10"]
    (folder / f"{name}.cpp").write_text(source)
    subprocess.run([*command, f"{name}.cpp", *links, "-o", f"{name}.so"], cwd=folder, check=True)
    return folder / f"{name}.so"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A runtime with both builds. PyTorch has them too, and lends its symbols to every library."""
    folder = tmp_path_factory.mktemp("own")
    files = [
        compile_for_torch(folder, name, OWN_LIBRARY.replace("NAME", name), *flags)
        for name, flags in (
            ("newest", []),
            ("oldest", ["-DTORCH_TARGET_VERSION=0x0209000000000000"]),
        )
    ]
    for file in files:
        ctypes.CDLL(file, ctypes.RTLD_GLOBAL)
    return opyard.Runtime(text=manifest_for(*files))


@pytest.mark.parametrize("name", ["oldest", "newest"])
def test_a_library_of_ones_own_matches_for_each_target_version(own, name):
    x, y = torch.randn(3, 4), torch.randn(4, 5)
    expect_same(own, f"{name}::basics", x, y, 0.5, torch.float64)
    expect_same(own, f"{name}::basics", x, None, None, torch.bfloat16)
    with pytest.raises(IndexError, match=r"(?s)aten::select\.int.*API call failed"):
        getattr(own.ops, name).wrong(x)


def test_every_operator_of_the_stable_headers_matches(own):
    xs = [torch.randn(4, 6).t(), torch.randn(6, 4)]
    expect_same(own, "newest::header_ops", xs, torch.arange(-4, 9))


def test_strings_lists_and_enums_arrive_as_in_pytorch(own):
    for arguments in (("né\0e", ["a", ""], [0.5, -2.0]), ("", [], None)):
        assert plain(own.ops.newest.echo(*arguments)) == plain(torch.ops.newest.echo(*arguments))
    formats = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
    for dtype in (torch.bool, torch.uint8, torch.int16, torch.half, torch.bfloat16, torch.double):
        for device, memory_format in zip(("cpu", "meta", "cuda:1"), formats, strict=True):
            arguments = (dtype, torch.device(device), torch.strided, memory_format)
            assert list(own.ops.newest.enums(*arguments)) == torch.ops.newest.enums(*arguments)


def test_a_library_for_the_unstable_abi_is_refused_by_name(site):
    source = """
        #include <c10/util/Exception.h>
        void positive(int x) { TORCH_CHECK(x > 0, "negative"); }
    """
    site.list(compile_for_torch(site.folder, "unstable", source))
    [failure] = [each for each in site.findings() if each["kind"] == "plugin-failed"]
    assert "unstable.so: it uses libtorch's C++ ABI" in failure["message"]
    assert "c10::detail::torchCheckFail" in failure["message"]


def test_every_function_that_the_stable_headers_call_is_there(site):
    stable = Path(torch.__file__).parent / "include/torch/csrc/stable"
    text = "".join(file.read_text() for file in stable.rglob("*.h"))
    names = set(re.findall(r"\b(?:aoti_)?torch_\w+(?=\()", text))
    names -= {"torch_shim_bc_const_char_ptr"}  # which the headers define
    assert len(names) > 120
    source = "".join(f'extern "C" void {name}(); auto* to_{name} = {name};' for name in names)
    site.list(compile_for_torch(site.folder, "everything", source))
    [failure] = [each for each in site.findings() if each["kind"] == "plugin-failed"]
    assert "that this opyard lacks: torch_mps_set_arg_bytes. Upgrade" in failure["message"]
