"""Chooses who serves each of PyTorch's operators on the device: opyard, or PyTorch's CPU."""

import functools
from collections.abc import Callable, Container
from typing import Any

import torch

from opyard import _core
from opyard._errors import NotFoundError
from opyard.torch._arguments import by_name, map_tensors, parameters_of, tensors_in
from opyard.torch._eager.device import KEY, Device
from opyard.torch._eager.fallback import run_on_cpu
from opyard.torch._eager.memory import Memory
from opyard.torch._eager.randomness import Randomness
from opyard.torch._support import CPU, as_pytorch_error, counterpart, in_pytorch, untraced

Kernel = Callable[..., Any]

# These return views without saying so, or check what only PyTorch knows.
_LEFT_TO_PYTORCH = (
    "aten::_assert_tensor_metadata",
    "aten::_unsafe_view",
    "aten::unsafe_chunk",
    "aten::unsafe_split",
    "aten::unsafe_split_with_sizes",
)
# PyTorch offers these to every device, but they refuse it or read its addresses.
_ONLY_FOR_CPU = (
    "aten::_grid_sampler_2d_cpu_fallback",
    "aten::_rowwise_prune",
    "aten::_saturate_weight_to_fp16",
    "aten::_sobol_engine_",
    "aten::choose_qparams_optimized",
    "aten::fbgemm_",
    "aten::mode.values",
    "aten::range.out_",
)
# So do these, but only for the argument that holds sizes.
_SIZES_ON_CPU = {
    "aten::_pad_packed_sequence": "batch_sizes",
    "aten::_reshape_from_tensor": "shape",
    "aten::gru.data": "batch_sizes",
    "aten::lstm.data": "batch_sizes",
    "aten::rnn_relu.data": "batch_sizes",
    "aten::rnn_tanh.data": "batch_sizes",
}

_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key


def _is_random(op: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in op.tags


def _only_computes(op: Any) -> bool:
    """PyTorch makes views itself, and builds its factories from `empty` and a write."""
    aliases = [each.alias_info for each in op._schema.returns if each.alias_info is not None]
    return (
        all(alias.is_write for alias in aliases)
        and torch.Tag.inplace_view not in op.tags
        and op._schema.name not in _LEFT_TO_PYTORCH
        and not any("Device" in str(each.type) for each in op._schema.arguments)
    )


def _is_differentiated(arguments: list[Any]) -> bool:
    if torch.autograd.forward_ad._current_level >= 0:
        return True
    return torch.is_grad_enabled() and any(each.requires_grad for each in tensors_in(arguments))


@untraced
def _with_sizes_on_cpu(op: Any, *args: Any) -> Any:
    place = list(parameters_of(op)).index(_SIZES_ON_CPU[op.name()])
    return op.decompose(*args[:place], args[place].cpu(), *args[place + 1 :])


class Operators:
    def __init__(self, device: Device, memory: Memory, randomness: Randomness) -> None:
        self._device = device
        self._memory = memory
        self._randomness = randomness
        self._kernels: dict[Any, Kernel] = {}

    def bind(self, reserved: Container[Any]) -> None:
        """Gives PyTorch a kernel for each operator that both have by now."""
        for name in self._device.session.operators(""):
            op = in_pytorch(name)
            if op is None or op in reserved or op in self._kernels or not self._is_shared(op):
                continue
            is_own = _core.has_own_kernel(self._device.session, self._device.own, name)
            if _has_kernel(op.name(), "CompositeImplicitAutograd"):
                if is_own:
                    self._bind_composite(op, name)
            elif is_own or op.namespace == "aten":
                self._bind_primitive(op, name)
        self._bind_to_cpu()

    def _bind_to_cpu(self) -> None:
        for name in torch._C._dispatch_get_all_op_names():
            if not name.startswith("aten::") or _has_kernel(name, KEY):
                continue
            # For a structured one, PyTorch would allocate results only to have them copied.
            is_structured = _has_kernel(name, "CompositeExplicitAutogradNonFunctional")
            if name.startswith(_ONLY_FOR_CPU) or (is_structured and _has_kernel(name, "CPU")):
                op = in_pytorch(name)
                self._device.implement(op, functools.partial(self.serve_any, op))
            elif name in _SIZES_ON_CPU:
                op = in_pytorch(name)
                for key in (KEY, f"Autograd{KEY}"):
                    self._device.implement(op, functools.partial(_with_sizes_on_cpu, op), key)

    def _is_shared(self, op: Any) -> bool:
        return _only_computes(op) and counterpart(self._device.session, op) is not None

    def _bind_primitive(self, op: Any, name: str) -> None:
        if _is_random(op) and not self._device.draws_random_numbers:
            return
        if "out" in parameters_of(op) and "running_mean" in parameters_of(op):
            return  # _fill_resized() would update the statistics twice
        self._kernels[op] = self._kernel_for(op, name)
        self._device.implement(op, self._kernels[op])

    def _kernel_for(self, op: Any, name: str) -> Kernel:
        native = _core.torch_kernel(
            self._device.session, name, functools.partial(self._recover, op)
        )

        @untraced
        def draw(*args: Any, **kwargs: Any) -> Any:
            arguments = by_name(op, args, kwargs)
            self._randomness.seed_runtime(arguments.pop("generator", None))
            return native(**arguments)

        @untraced
        def mind_signs(*args: Any, **kwargs: Any) -> Any:
            if any(each.is_neg() for each in tensors_in([args, *kwargs.values()])):
                return self._on_cpu(op, by_name(op, args, kwargs))
            return native(*args, **kwargs)

        @untraced
        def move_indices(tensor: Any, indices: Any, *args: Any, **kwargs: Any) -> Any:
            moved = map_tensors(lambda index: index.to(tensor.device), indices)
            return native(tensor, moved, *args, **kwargs)

        if _is_random(op):
            return draw
        if _has_kernel(op.name(), "Negative"):  # PyTorch resolves a lazy negation for all others
            return mind_signs
        return move_indices if list(parameters_of(op))[:2] == ["self", "indices"] else native

    def _bind_composite(self, op: Any, name: str) -> None:
        """The plugin's kernel serves unless autograd must see the operator's insides."""
        if _is_random(op) and "dropout_p" not in parameters_of(op):
            return

        @untraced
        def decompose(error: BaseException | None, args: list[Any], kwargs: dict[str, Any]) -> Any:
            if error is not None and not isinstance(error, NotImplementedError):
                raise as_pytorch_error(error) from None
            return op.decompose(*args, **kwargs)

        native = self._kernels[op] = _core.torch_kernel(self._device.session, name, decompose)

        # A checkpoint repeats a call with gradients on, and must draw the same numbers then.
        @untraced
        def compute(*args: Any, **kwargs: Any) -> Any:
            drops = _is_random(op) and by_name(op, args, kwargs).get("dropout_p")
            return (op.decompose if drops else native)(*args, **kwargs)

        @untraced
        def differentiate(*args: Any, **kwargs: Any) -> Any:
            if _is_differentiated([args, *kwargs.values()]):
                return op.decompose(*args, **kwargs)
            with torch._C._AutoDispatchBelowAutograd():
                return op(*args, **kwargs)

        self._device.implement(op, compute)
        self._device.implement(op, differentiate, f"Autograd{KEY}")

    @untraced
    def serve_any(self, op: Any, *args: Any, **kwargs: Any) -> Any:
        """For an operator without a kernel, such as one that was defined after bind()."""
        if op.namespace != "aten" and op not in self._kernels and self._is_shared(op):
            self._kernels[op] = self._kernel_for(op, op.name())
        if op in self._kernels:
            return self._kernels[op](*args, **kwargs)
        return self._on_cpu(op, by_name(op, args, kwargs))

    def _on_cpu(self, op: Any, arguments: dict[str, Any]) -> Any:
        if "generator" in parameters_of(op) and arguments.get("generator") is None:
            arguments["generator"] = self._randomness.generator
        return run_on_cpu(self._device, self._memory, op, arguments)

    @untraced
    def _recover(
        self, op: Any, error: BaseException | None, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        arguments = by_name(op, args, kwargs)
        is_gone = isinstance(error, NotFoundError) and not self._is_shared(op)
        if error is None or is_gone or isinstance(error, NotImplementedError | OverflowError):
            return self._on_cpu(op, arguments)
        if isinstance(error, ValueError) and self._fill_resized(op, arguments):
            outs = [arguments[name] for name, each in parameters_of(op).items() if each.is_out]
            return tuple(outs) if len(outs) > 1 else outs[0]
        raise as_pytorch_error(error) from None

    def _fill_resized(self, op: Any, arguments: dict[str, Any]) -> bool:
        """opyard cannot grow an `out` that has elements, but it can fill an empty one."""
        outs = {name: arguments[name] for name, each in parameters_of(op).items() if each.is_out}
        if not any(out.numel() and out.device != CPU for out in outs.values()):
            return False
        fresh = {name: out.new_empty(0) for name, out in outs.items()}
        self._kernels[op](**arguments | fresh)
        if all(out.shape == fresh[name].shape for name, out in outs.items()):
            return False
        for name, out in outs.items():
            self._memory.assign(out, fresh[name])
        return True
