"""Models on the eager device: inference, training, random numbers and autocast."""

import copy
import inspect

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

F = nn.functional


class SmallTransformer(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.embed = nn.Embedding(20, 16)
        layer = nn.TransformerEncoderLayer(16, 2, 32, dropout, "gelu", batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(16, 20)

    def forward(self, tokens):
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.size(1), tokens.device)
        return self.head(self.layers(self.embed(tokens), mask, is_causal=True))


def losses_of(model, device, optimiser=torch.optim.AdamW, **settings):
    model = copy.deepcopy(model).to(device)
    tokens = (torch.arange(36).view(4, 9) * 7 % 20).to(device)
    optimiser = optimiser(model.parameters(), lr=0.01, **settings)
    torch.manual_seed(1)
    losses = []
    for _ in range(8):
        loss = F.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize(
    "settings",
    [{}, {"fused": True}, {"optimiser": torch.optim.SGD, "momentum": 0.9}],
    ids=["adamw", "fused", "sgd"],
)
def test_a_small_transformer_trains_to_the_cpus_loss(device, settings):
    torch.manual_seed(0)
    model = SmallTransformer()
    expected = losses_of(model, "cpu", **settings)
    assert expected[-1] < expected[0]
    assert_close(losses_of(model, device, **settings), expected, rtol=1e-4, atol=0)


def results_of(model, x, device):
    model, x = copy.deepcopy(model).to(device), x.to(device, copy=True).requires_grad_()
    out = model(x)
    out = out[0] if isinstance(out, tuple) else out
    out.square().sum().backward()
    found = [out, x.grad, *(each.grad for each in model.parameters()), *model.buffers()]
    return [each.cpu() for each in found]


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Sequential(nn.Conv1d(3, 4, 2), nn.BatchNorm1d(4), nn.ReLU(), nn.MaxPool1d(2)),
        lambda: nn.LSTM(5, 4, 2, bidirectional=True),
        lambda: nn.GRU(5, 4),
        lambda: nn.GRU(5, 4, bias=False),
    ],
    ids=["convolution", "lstm", "gru", "gru_without_bias"],
)
def test_layers_give_the_cpus_outputs_gradients_and_statistics(device, make):
    torch.manual_seed(0)
    model, x = make(), torch.randn(2, 3, 5)
    assert_close(results_of(model, x, device), results_of(model, x, "cpu"), rtol=1e-4, atol=1e-4)


def test_moving_a_model_keeps_its_parameters_and_their_ties(device):
    model = SmallTransformer()
    model.head.weight = model.embed.weight
    assert_close(losses_of(model, device), losses_of(model, "cpu"), rtol=1e-4, atol=0)
    before = list(model.parameters())
    for where in (device, torch.device("cpu")):
        assert all(a is b for a, b in zip(before, model.to(where).parameters(), strict=True))
        assert {each.device for each in before} == {where}
    assert nn.LazyLinear(3).to(device)(torch.ones(2, device=device)).shape == (3,)


@torch.no_grad()
@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_an_encoder_takes_a_padded_batch(device):
    encoder, x = SmallTransformer().layers.eval(), torch.randn(2, 3, 16)
    padding = torch.tensor([[False, False, False], [False, False, True]])
    expected = encoder(x, src_key_padding_mask=padding)
    found = encoder.to(device)(x.to(device), src_key_padding_mask=padding.to(device))
    assert_close(found.cpu()[~padding], expected[~padding])


def test_inference_mode_and_function_transforms_work(device):
    model, tokens = SmallTransformer().eval(), torch.randint(20, (2, 5))
    with torch.inference_mode():
        assert_close(copy.deepcopy(model).to(device)(tokens.to(device)).cpu(), model(tokens))
    x = torch.randn(3, 2)
    hessians = torch.vmap(torch.func.hessian(lambda row: row.sin().prod()))
    assert_close(hessians(x.to(device)).cpu(), hessians(x))


def test_an_exception_in_a_backward_reaches_the_caller(device):
    x = torch.ones(2, device=device, requires_grad=True)
    y = x * 2
    y.register_hook(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        y.sum().backward()


def draw(device, **options):
    ones = torch.ones(50, device=device)
    numbers = [torch.randn(50, device=device, **options), torch.poisson(ones, **options)]
    return torch.cat(numbers + ([] if options else [F.dropout(ones)])).cpu()


def test_a_seed_gives_the_numbers_that_it_gives_on_the_cpu(device):
    torch.manual_seed(3)
    expected = draw("cpu")
    assert_close(draw(device), expected)  # so the CPU's generator is another
    assert not torch.equal(draw(device), expected)


def test_generators_and_their_states(device):
    generator = torch.Generator(device.type).manual_seed(5)
    assert generator.device == device and isinstance(generator, torch.Generator)
    assert_close(draw(device, generator=generator), draw("cpu", generator=torch.manual_seed(5)))
    for twin in (copy.deepcopy(generator), generator.clone_state()):
        assert twin.device == device and torch.equal(twin.get_state(), generator.get_state())
    with torch.random.fork_rng(device_type=device.type):
        first = draw(device)
    assert_close(draw(device), first)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_repeats_its_dropout(device, use_reentrant):
    x = torch.ones(100, device=device, requires_grad=True)
    out = checkpoint(F.dropout, x, use_reentrant=use_reentrant)
    out.sum().backward()
    assert 0 < out.count_nonzero() < 100 and torch.equal(x.grad, out)


def autocast_dtypes(device):
    x, half = torch.ones(2, 2, device=device), torch.ones(2, 2, device=device).bfloat16()
    torch.set_autocast_enabled(x.device.type, True)
    torch.set_autocast_dtype(x.device.type, torch.bfloat16)
    try:
        results = [
            F.linear(x, x),
            F.conv1d(x[None], x[..., None]),
            torch.einsum("ab,bc", x, x),
            F.scaled_dot_product_attention(x, x, x),
            x.double() @ x.double(),
            half.softmax(0),
            half.sum(),
            half.sum(dtype=torch.float16),
            half.norm(),
            half.exp(),
            F.layer_norm(half, [2]),
            F.mse_loss(half, half),
            torch.addcmul(half, half, half),
            torch.addcmul(half, half, x),
            half.relu(),
            x.long().sum(),
        ]
    finally:
        torch.set_autocast_enabled(x.device.type, False)
    return [each.dtype for each in results]


def test_autocast_casts_as_on_cuda(device, run_python):
    """Beside a registered device, PyTorch would ask for a real GPU even for fake tensors."""
    on_cuda = "with torch._subclasses.FakeTensorMode(): print(autocast_dtypes('cuda'))"
    script = f"import torch\nF = torch.nn.functional\n{inspect.getsource(autocast_dtypes)}{on_cuda}"
    assert str(autocast_dtypes(device)) == run_python(script).strip()


def test_a_custom_operator_is_cast_as_on_the_cpu(device):
    @torch.library.custom_op("casting::width", mutates_args=(), device_types="cpu")
    def width(x: torch.Tensor) -> torch.Tensor:
        return torch.tensor(x.itemsize)

    width.register_autocast("cpu", torch.float32)
    x = torch.ones(1, dtype=torch.bfloat16, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        assert width(x) == 4
    with torch.autocast("cpu"):
        assert width(x) == 2


def test_training_under_autocast_with_a_scaler(device):
    torch.manual_seed(0)
    model, x = nn.Linear(4, 1).to(device), torch.randn(16, 4).to(device)
    optimiser, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.GradScaler(device.type)
    for _ in range(40):
        with torch.autocast(device.type, torch.float16):
            out = model(x)
            loss = F.mse_loss(out, x[:, :1])
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
    assert (out.dtype, model.weight.grad.dtype) == (torch.float16, torch.float32) and loss < 0.01
