"""torch.compile(backend="opyard"), with eager PyTorch as the oracle."""

import copy
import gc
import io
import weakref

import pytest
import torch
from conftest import BUILD, BUNDLED
from test_device_models import SmallTransformer, losses_of
from torch import nn
from torch.testing import assert_close

import opyard.torch

F = nn.functional
pytestmark = pytest.mark.filterwarnings("error::opyard.OpyardWarning")


@pytest.fixture(autouse=True)
def graphs():
    """Gives what has been compiled in this test."""
    torch._dynamo.reset()
    torch.manual_seed(0)
    earlier = len(opyard.torch.compiled_graphs())
    return lambda: opyard.torch.compiled_graphs()[earlier:]


def compiled(model, dynamic=None, **options):
    return torch.compile(model, backend="opyard", dynamic=dynamic, options=options)


def network():
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.AdaptiveAvgPool2d(1)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(4, 2)).eval()


@torch.no_grad()
@pytest.mark.parametrize("freeze", [False, True])
def test_two_instances_share_a_graph_but_not_their_weights(graphs, freeze):
    first, second, x = network(), network(), torch.randn(2, 3, 8, 8)
    run = compiled(lambda model, x: model(x), freeze=freeze, strict=True)
    for model in (first, second, first, second):
        assert_close(run(model, x), model(x))
    assert [(each.kind, each.parts) for each in graphs()] == [("inference", 1)]


@torch.no_grad()
@pytest.mark.parametrize("where", ["cpu", "uploaded", "device"])
def test_every_change_of_a_weight_is_seen(device, runtime, where):
    model, x = network(), torch.randn(2, 3, 8, 8)
    if where == "device":
        model, x = model.to(device), x.to(device)
    options = {"device": device.type, "runtime": runtime} if where == "uploaded" else {}
    run = compiled(model, strict=True, **options)
    for change in (
        lambda: None,
        lambda: model[0].weight.data.mul_(2),
        lambda: model[1].running_mean.data.add_(1),
        lambda: setattr(model[5].weight, "data", torch.randn(2, 4).to(x.device)),
        lambda: model.load_state_dict(network().state_dict()),
    ):
        change()
        assert_close(run(x), model(x))


@torch.no_grad()
def test_frozen_weights_follow_counted_writes_and_are_freed_with_their_model(device, runtime):
    def held():
        gc.collect()
        return runtime.memory_stats(device.type)["used_bytes"]

    run = compiled(lambda model, x: model(x), freeze=True, device=device.type, runtime=runtime)
    before, model, x = held(), nn.Linear(256, 256), torch.randn(1, 256)
    for change in (lambda: None, model.weight.neg_, model.reset_parameters):
        change()
        assert_close(run(model, x), model(x))
        assert 1 <= (held() - before) / model.weight.nbytes < 2
    weight = weakref.ref(model.weight)
    del model, change
    assert held() == before and weight() is None


@torch.no_grad()
def test_a_buffer_that_the_model_writes_is_not_frozen():
    model, x = network().train(), torch.randn(2, 3, 8, 8)
    twin = copy.deepcopy(model)
    run = compiled(model, freeze=True)
    for _ in range(3):
        assert_close(run(x), twin(x))
    assert_close(model.state_dict(), twin.state_dict())


@pytest.mark.parametrize("fused", [False, True])
def test_frozen_weights_follow_an_optimiser(fused):
    model, x = nn.Linear(2, 2), torch.ones(2)
    run, optimiser = (
        compiled(model, freeze=True),
        torch.optim.AdamW(model.parameters(), 1, fused=fused),
    )
    for _ in range(2):
        with torch.no_grad():
            assert_close(run(x), model(x))
        model(x).sum().backward()
        optimiser.step()


@torch.no_grad()
def test_a_new_model_at_an_old_ones_addresses_gets_its_own_program():
    run, x, kept = compiled(lambda model, x: model(x), freeze=True), torch.ones(64), []
    for _ in range(20):
        model = nn.Linear(64, 64, bias=False)
        assert_close(run(model, x), model(x))
        kept.append(model.share_memory())  # which frees the addresses


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_models_state_is_not_frozen_again_for_each_call(monkeypatch, mode, in_place):
    class Counter(nn.Linear):
        def forward(self, x):
            self.count = self.count.add_(1) if in_place else self.count + 1
            torch._dynamo.graph_break()
            return super().forward(x) * 0 + self.count

    load, loads = opyard._core.load_program_bytes, []
    monkeypatch.setattr(opyard._core, "load_program_bytes", lambda *a: loads.append(1) or load(*a))
    model = Counter(1, 1)
    with mode():
        model.register_buffer("count", torch.zeros(1))
        run = compiled(model, freeze=True)
        assert [run(torch.ones(1)).item() for _ in range(10)] == list(range(1, 11))
    assert len(loads) <= 4


def test_a_compiled_function_outlives_a_reload(device, runtime, policy):
    run = compiled(lambda x: x + 1, device=device.type, runtime=runtime)
    assert run(torch.ones(1)) == 2
    runtime.reload_plugin(device.type)
    assert run(torch.ones(1)) == 2


def test_freezing_is_left_out_while_gradients_are_recorded():
    model, x = network(), torch.randn(2, 3, 8, 8)
    with pytest.warns(opyard.OpyardWarning, match="torch.no_grad"):
        assert compiled(model, freeze=True)(x).requires_grad


@torch.no_grad()
@pytest.mark.parametrize("freeze", [False, True])
def test_one_graph_serves_all_sizes(graphs, freeze):
    model = nn.Conv1d(2, 3, 3, stride=2)

    def work(x, scale):
        y = model(x)
        return y.flatten(1)[:, 1:] * scale / y.shape[2] ** 0.5 + torch.arange(
            y.numel() // len(y) - 1
        )

    run = compiled(work, dynamic=True, freeze=freeze, strict=True)
    for batch, length, scale in [(3, 9, 4), (4, 20, 7), (5, 11, 2)]:
        x = torch.randn(batch, 2, length)
        assert_close(run(x, scale), work(x, scale))
    assert [each.parts for each in graphs()] == [1]


def test_graph_breaks_and_unsupported_operators_stay_with_pytorch(graphs):
    def work(x):
        y = torch.special.i1(x.sin()).cos()
        if y.sum() > 0:
            y = torch.fft.rfft(y * 2).abs() + 1
        return y

    x = torch.randn(4, 6)
    assert_close(compiled(work)(x), work(x))
    assert [(each.parts, list(each.left_to_pytorch)) for each in graphs()] == [
        (2, ["aten::special_i1"]),
        (2, ["aten::_fft_r2c", "aten::abs"]),
    ]
    with pytest.raises(Exception, match=r'leaves aten::special_i1 to PyTorch.*"strict"'):
        compiled(work, strict=True)(x)


def test_data_dependent_sizes_and_branches():
    def work(x):
        kept = x[x > 0] * 2
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x + 1,)) + kept.sum()

    run = torch.compile(work, backend="opyard", fullgraph=True)
    for x in (torch.tensor([1.0, -2.0, 3.0]), torch.tensor([1.0, -5.0, -3.0])):
        assert_close(run(x), work(x))


def test_results_share_memory_and_have_strides_as_in_eager_mode():
    def work(x, image):
        y = x.t() + 1
        x[0].mul_(2)
        return y, y[1:], x.t() + 1, x.clone(), x[1], torch.zeros(2), F.max_pool2d(image, 2)

    def observe(function):
        torch.manual_seed(0)
        x, image = torch.randn(3, 4), torch.randn(2, 3, 4, 4).to(memory_format=torch.channels_last)
        results = [x, *function(x, image), *function(x, image)]
        for number, result in enumerate(results):
            result += number
        return results, [each.stride() for each in results]

    assert_close(observe(compiled(work)), observe(work))


def test_random_numbers_are_those_of_eager_mode():
    def work(x):
        return F.dropout(x + torch.randn_like(x), 0.5).sin() * torch.rand(4)

    x, results = torch.ones(4), []
    for function in (work, compiled(work)):
        torch.manual_seed(7)
        results.append([function(x), function(x)])
    assert_close(*results)


def test_random_numbers_that_a_graph_hides_keep_their_order():
    @torch.library.custom_op("compiling::noise", mutates_args=())
    def noise(x: torch.Tensor) -> torch.Tensor:
        return torch.rand_like(x)

    noise.register_fake(torch.empty_like)

    def work(x):
        dropped = torch.utils.checkpoint.checkpoint(F.dropout, x.sin(), use_reentrant=False)
        return dropped, noise(dropped.detach().cos()), torch.rand(16)

    x, results = torch.ones(16, requires_grad=True), []
    for function in (work, compiled(work)):
        torch.manual_seed(7)
        results.append(function(x))
    assert_close(*results)


@pytest.mark.parametrize("where", ["cpu", "uploaded", "device"])
def test_a_small_transformer_trains_to_the_same_loss(graphs, device, runtime, where):
    options = {"device": device.type, "runtime": runtime} if where == "uploaded" else {}

    class Compiled(SmallTransformer):
        forward = compiled(SmallTransformer.forward, **options)

    model, twin = SmallTransformer(), Compiled()
    twin.load_state_dict(model.state_dict())
    found = losses_of(twin, device if where == "device" else "cpu")
    assert_close(found, losses_of(model, "cpu"), rtol=1e-4, atol=0)
    assert {each.kind for each in graphs() if each.nodes > 20} == {"forward", "backward"}


def test_eager_code_after_a_graph_break_runs_on_the_device(graphs, device):
    def work(x):
        y = (x + 1).view(-1)
        torch._dynamo.graph_break()
        return torch.tensor(y.tolist(), device=x.device).erfinv().cpu() * 2

    x = torch.rand(2, 2) - 1
    assert_close(compiled(work)(x.to(device)), work(x))
    assert {each.device for each in graphs()} == {str(device)}


def test_the_fallback_policy_covers_what_is_left_to_pytorch(device, runtime, policy):
    run = compiled(lambda x: torch.special.i1(x), device=device.type, runtime=runtime)
    policy("deny")
    with pytest.raises(NotImplementedError, match=r'special_i1.*"deny"'):
        run(torch.ones(2))
    with pytest.raises(NotImplementedError, match=r'cumprod.*"deny"'):
        compiled(lambda x: x.cumprod(0), device=device.type, runtime=runtime)(torch.ones(2))
    policy("allow")
    run(torch.ones(2))
    assert runtime.fallback_stats(device.type)["aten::special_i1"]["calls"] == 1


def test_a_custom_operator_uses_opyards_kernel_if_there_is_one(graphs):
    @torch.library.custom_op("compiling::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    twice.register_fake(torch.empty_like)
    with opyard.Runtime(text=BUNDLED) as runtime:
        library = opyard.Library("compiling", runtime=runtime)
        library.define("twice(Tensor x) -> Tensor")
        with pytest.warns(opyard.OpyardWarning, match="PyTorch runs a part.*"):
            assert compiled(lambda x: twice(x) + 1, runtime=runtime)(torch.ones(1)) == 3
        library.impl("twice", lambda x: x * 20, "CPU")
        assert compiled(lambda x: twice(x) + 2, runtime=runtime)(torch.ones(1)) == 22


@torch.no_grad()
def test_a_delegate_gets_the_whole_frozen_model_for_all_sizes():
    if not (BUILD / "lib/opyard/plugins/libopenvino.so").exists():
        pytest.skip("the openvino plugin is not built")
    manifest = (
        BUNDLED + "exclude = ['aten::convolution']\n[plugins.openvino]\ncpu_fallback = 'deny'"
    )
    model = network()
    run = compiled(
        model, dynamic=True, freeze=True, strict=True, runtime=opyard.Runtime(text=manifest)
    )
    for size in (8, 11):
        x = torch.randn(size - 4, 3, size, size)
        assert_close(run(x), model(x))

    def grow_a_cache(x):
        return torch.cat([torch.tensor([]), x.relu()], -2).mean(-1)

    assert_close(compiled(grow_a_cache, runtime=opyard.Runtime(text=manifest))(x), grow_a_cache(x))


@torch.no_grad()
def test_misaligned_weights_are_copied_with_a_warning():
    model, x = nn.Linear(2, 2, bias=False), torch.ones(2)
    odd = torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1).view(2, 2)
    model.weight.data = odd.copy_(model.weight)
    with pytest.warns(opyard.OpyardWarning, match="misaligned"):
        assert_close(compiled(model)(x), model(x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frozen": True}, 'no option "frozen"'),
        ({"freez": True}, 'Did you mean "freeze"'),
        ({"freeze": "no"}, '"freeze" must be a bool'),
        ({"device": "tpu"}, "tpu"),
        ({"device": "meta"}, "meta computes no values"),
    ],
)
def test_a_wrong_option_is_explained(options, message):
    with pytest.raises(Exception, match=message):
        compiled(lambda x: x + 1, **options)(torch.ones(1))


def test_the_entry_point_needs_no_import(run_python, tmp_path):
    import tomllib

    from conftest import ROOT

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    target = project["entry-points"]["torch_dynamo_backends"]["opyard"]
    installed = tmp_path / "opyard-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: opyard\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(f"[torch_dynamo_backends]\nopyard = {target}\n")
    run_python("""
        import torch
        run = torch.compile(lambda x: x + 1, backend="opyard", options={"device": "npu"})
        assert run(torch.ones(2)).tolist() == [2, 2]
        import opyard.torch
        assert [each.device for each in opyard.torch.compiled_graphs()] == ["npu:0"]
    """)


def test_load_takes_an_exported_program_and_its_bytes():
    model, x = network(), torch.randn(2, 3, 8, 8)
    program, file = torch.export.export(model, (x,)), io.BytesIO()
    torch.export.save(program, file)
    for source in (program, file.getvalue()):
        assert_close(torch.from_dlpack(opyard.load(source)(x)), model(x))
    assert program.example_inputs is not None
    with pytest.raises(TypeError, match=r"torch.export.export\(\) returns.*Sequential"):
        opyard.load(model)
