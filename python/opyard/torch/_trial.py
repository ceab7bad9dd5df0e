"""Runs one entry of PyTorch's operator database on the device and on the CPU, and compares."""

import copy
import dataclasses
import functools
import itertools
import warnings
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from opyard._runtime import Runtime
from opyard.torch._eager.device import Device
from opyard.torch._eager.memory import over, with_signs_of
from opyard.torch._eager.registration import register_device
from opyard.torch._support import CPU

# A float may be off by this share of its magnitude plus the larger of 1 and the tensor's median.
TOLERANCES = {
    "float32": 1e-4,
    "float64": 1e-9,
    "float16": 4e-3,
    "bfloat16": 3e-2,
    "complex64": 1e-4,
    "int64": 1e-4,
    "int32": 1e-4,
    "uint8": 1e-4,
    "bool": 1e-4,
}
_MOST_ROUNDING = 4


@dataclasses.dataclass(frozen=True)
class Settings:
    device: str
    manifest: str | None
    dtype: str
    samples: int | None
    backward: bool


@dataclasses.dataclass
class Outcome:
    entry: str
    verdict: str
    reason: str = ""
    samples: int = 0
    fallbacks: list[str] = dataclasses.field(default_factory=list)


@functools.cache
def _entries() -> dict[str, Any]:
    try:
        from torch.testing._internal.common_methods_invocations import op_db
    except ModuleNotFoundError as error:
        raise RuntimeError(
            f"PyTorch's op_db needs {error.name}. Install it with: pip install {error.name}"
        ) from None
    return {entry.full_name: entry for entry in op_db}


def entry_names(dtype: str) -> list[str]:
    """Those that the CPU runs. The `jiterator` entries are for CUDA alone."""
    return [
        name
        for name, entry in _entries().items()
        if entry.supports_dtype(getattr(torch, dtype), "cpu") and "jiterator" not in name
    ]


def prepare(settings: Settings) -> Device:
    warnings.simplefilter("ignore")
    runtime = Runtime(settings.manifest)
    try:
        register_device(settings.device.partition(":")[0], runtime, device=settings.device)
    except ValueError:  # PyTorch does not take that name
        register_device("scored", runtime, device=settings.device)
    assert Device.registered is not None
    return Device.registered


def _moved(values: Any, device: torch.device) -> Any:
    """Copies that have the strides and the offsets of the originals, and overlap as those do."""
    storages: dict[int, torch.UntypedStorage] = {}

    def move(value: Any) -> Any:
        if isinstance(value, torch.device | str) and str(value) == "cpu":
            return device
        if not isinstance(value, torch.Tensor):
            return value
        if value.layout != torch.strided:
            return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)
        whole = value.untyped_storage()
        if whole._cdata not in storages:
            storages[whole._cdata] = copy.copy(whole).to(device=device)
        place = (int(value.storage_offset()), value.shape, value.stride())
        moved = with_signs_of(value, over(storages[whole._cdata], value.dtype, *place))
        return moved.detach().requires_grad_(value.requires_grad)

    return tree_map(move, values)


def _run(entry: Any, sample: Any, device: torch.device, backward: bool) -> list[Any]:
    """The results, then the arguments as the call has left them, then the gradients."""
    first, args, kwargs = _moved((sample.input, sample.args, sample.kwargs), device)
    if entry.name == "tensor_split":  # it takes its indices only from the CPU
        args = _moved(sample.args, CPU)
    if entry.name in ("sort", "argsort"):  # any order of equal elements would be right
        kwargs["stable"] = True
    if entry.is_factory_function and "device" not in kwargs:
        kwargs["device"] = device
    torch.manual_seed(0)
    result = entry(first, *args, **kwargs)
    results, arguments = tree_leaves(result), tree_leaves((first, args, kwargs))
    tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
    leaves = [each for each in tensors if each.requires_grad and each.is_leaf]
    ends = tree_leaves(sample.output_process_fn_grad(result)) if backward else []
    ends = [each for each in ends if isinstance(each, torch.Tensor) and each.requires_grad]
    if not (ends and leaves):
        return [*results, *tensors]
    noise = torch.Generator().manual_seed(0)
    weights = [torch.rand(end.shape, generator=noise).to(end.device, end.dtype) for end in ends]
    return [*results, *tensors, *torch.autograd.grad(ends, leaves, weights, allow_unused=True)]


def _difference(actual: Any, expected: Any, tolerance: float, has_values: bool) -> str | None:
    if isinstance(expected, float | complex) and isinstance(actual, type(expected)):
        actual, expected = torch.tensor(actual), torch.tensor(expected)
    if not (isinstance(actual, torch.Tensor) and isinstance(expected, torch.Tensor)):
        return None if actual == expected else f"{actual!r}, but the CPU gives {expected!r}"
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return (
            f"{actual.dtype} {list(actual.shape)}, but the CPU gives "
            f"{expected.dtype} {list(expected.shape)}"
        )
    if not has_values or expected.numel() == 0:
        return None
    actual, expected = actual.detach().cpu().to_dense(), expected.detach().to_dense()
    if expected.is_floating_point() or expected.is_complex():
        tolerance = max(tolerance, TOLERANCES.get(str(expected.dtype)[6:], 3e-2))
        wide = torch.complex128 if expected.is_complex() else torch.float64
        actual, expected = actual.to(wide), expected.to(wide)
        typical = max(1.0, float(expected.abs().nan_to_num(0, 0).median()))
        differs = ~torch.isclose(actual, expected, tolerance, tolerance * typical, equal_nan=True)
    else:
        differs = actual != expected
    if not differs.any():
        return None
    at = tuple(differs.nonzero()[0].tolist())
    return f"{actual[at].item()} at {list(at)}, but the CPU gives {expected[at].item()}"


class _SeesRandomness(TorchDispatchMode):  # type: ignore[no-untyped-call]
    has_seen = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.has_seen |= torch.Tag.nondeterministic_seeded in op.tags
        return op(*args, **kwargs or {})


def _is_random(entry: Any, sample: Any) -> bool:
    with _SeesRandomness() as watch:  # type: ignore[no-untyped-call]
        _run(entry, sample, CPU, backward=False)
    return bool(watch.has_seen)


def _in_float64(entry: Any, sample: Any, backward: bool) -> list[Any] | None:
    def widen(value: Any) -> Any:
        if not (isinstance(value, torch.Tensor) and value.is_floating_point()):
            return value
        return value.detach().double().requires_grad_(value.requires_grad)

    wide = copy.copy(sample)
    wide.input, wide.args, wide.kwargs = tree_map(widen, (sample.input, sample.args, sample.kwargs))
    try:
        return _run(entry, wide, CPU, backward)
    except Exception:
        return None


def _is_rounding(actual: Any, expected: Any, exact: Any) -> bool:
    """Whether the device is nearly as close to the result in float64 as the CPU itself is."""
    values = (actual, expected, exact)
    if not all(isinstance(each, torch.Tensor) and each.is_floating_point() for each in values):
        return False
    if actual.dtype != expected.dtype or len({each.shape for each in values}) > 1:
        return False
    ours, theirs = [(each.detach().cpu() - exact.detach()).abs() for each in (actual, expected)]
    is_finite = theirs.isfinite()
    allowed = _MOST_ROUNDING * theirs.where(is_finite, 0).max()
    is_same = torch.isclose(actual.detach().cpu(), expected.detach(), equal_nan=True)
    return bool((is_same | (is_finite & (ours <= allowed))).all())


def _try_sample(entry: Any, sample: Any, device: Device, settings: Settings) -> tuple[str, str]:
    """A verdict and its reason."""
    try:
        expected = _run(entry, sample, CPU, settings.backward)
    except Exception:
        return "skipped", ""
    try:
        actual = _run(entry, sample, device.in_torch, settings.backward)
        device.runtime.synchronize(device.own)
    except Exception as error:
        return "refused", f"{type(error).__name__}: {str(error).splitlines()[0][:200]}"
    if len(actual) != len(expected):
        return "wrong", f"it gives {len(actual)} values, and the CPU {len(expected)}"
    # A device with random kernels of its own draws other numbers than the CPU.
    draws_others = device.draws_random_numbers and _is_random(entry, sample)
    has_values = not (entry.has_nondeterministic_output or draws_others)
    tolerance = TOLERANCES[settings.dtype]
    for place, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        difference = _difference(ours, theirs, tolerance, has_values)
        if difference is None:
            continue
        exact = None if _is_random(entry, sample) else _in_float64(entry, sample, settings.backward)
        if exact is None or not _is_rounding(ours, theirs, exact[place]):
            return "wrong", f"it gives {difference}"
    return "passed", ""


def judge(name: str, device: Device, settings: Settings) -> Outcome:
    """One wrong sample makes the entry wrong, whatever else is refused."""
    entry, dtype = _entries()[name], getattr(torch, settings.dtype)
    before = device.runtime.fallback_stats(device.own)
    outcome = Outcome(name, "passed")
    differentiates = settings.backward and dtype in entry.supported_backward_dtypes("cpu")
    torch.manual_seed(0)
    samples = entry.sample_inputs("cpu", dtype, requires_grad=differentiates)
    for index, sample in enumerate(list(itertools.islice(samples, settings.samples))):
        verdict, reason = _try_sample(entry, sample, device, settings)
        outcome.samples += verdict != "skipped"
        if verdict == "wrong" or (verdict, outcome.verdict) == ("refused", "passed"):
            outcome.verdict, outcome.reason = verdict, f"sample {index}: {reason}"
        if verdict == "wrong":
            break
    if outcome.samples == 0:
        outcome.verdict, outcome.reason = "refused", "none of its samples runs on the CPU"
    after = device.runtime.fallback_stats(device.own)
    outcome.fallbacks = [op for op, counts in after.items() if counts != before.get(op)]
    return outcome
