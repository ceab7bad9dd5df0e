"""opyard inside PyTorch: a device for eager mode, and the backend "opyard" of torch.compile."""

from opyard.torch._support import naming_the_version

with naming_the_version("import opyard.torch"):
    from torch._dynamo.backends import registry as _backends

    from opyard._torch_backend import opyard_backend
    from opyard.torch._compile.backend import CompiledGraph, compiled_graphs
    from opyard.torch._eager.registration import register_device

    if "opyard" not in _backends._COMPILER_FNS:
        _backends.register_backend(opyard_backend, name="opyard")

__all__ = ["CompiledGraph", "compiled_graphs", "register_device"]
