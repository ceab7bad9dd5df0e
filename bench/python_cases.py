"""Prints the nanoseconds that one case takes: python_cases.py CASE BENCH_FOLDER.

Each imports only its own side. The statements are timed as a user writes them, with the look-up
of each attribute.
"""

import sys
import time


def per_call(statement: str, **names: object) -> float:
    import timeit

    timer = timeit.Timer(statement, globals=names)
    timer.autorange()  # warms up
    count, seconds = timer.autorange()
    return seconds / count * 1e9


def ours_call(folder: str) -> float:
    import opyard

    plugin = "[plugins.empty]\npath = 'libbench_empty.so'\n"
    runtime = opyard.Runtime(folder, text=plugin)
    a, b = opyard.tensor([1.0] * 4), opyard.tensor([2.0] * 4)
    return per_call("runtime.ops.bench.empty.default(a, b)", runtime=runtime, a=a, b=b)


def peer_call(folder: str) -> float:
    import torch

    torch.ops.load_library(f"{folder}/libbench_peer_empty.so")  # type: ignore[no-untyped-call]
    a, b = torch.ones(4), torch.ones(4)
    return per_call("torch.ops.bench.empty.default(a, b)", torch=torch, a=a, b=b)


def ours_custom_op(_: str) -> float:
    import opyard

    x, ready = opyard.tensor([1.0] * 4), opyard.tensor([2.0] * 4)

    @opyard.custom_op("bench::constant")
    def constant(x: opyard.Tensor) -> opyard.Tensor:
        return ready

    constant.impl("cpu")(lambda x: ready)
    return per_call("constant(x)", constant=constant, x=x)


def peer_custom_op(_: str) -> float:
    import torch

    x, ready = torch.ones(4), torch.ones(4)

    @torch.library.custom_op("bench::constant", mutates_args=(), device_types="cpu")
    def constant(x: torch.Tensor) -> torch.Tensor:
        return ready

    return per_call("constant(x)", constant=constant, x=x)


def ours_add4(_: str) -> float:
    import opyard

    a, b = opyard.tensor([1.0] * 4), opyard.tensor([2.0] * 4)
    return per_call("opyard.ops.aten.add(a, b)", opyard=opyard, a=a, b=b)


def peer_add4(_: str) -> float:
    import numpy as np

    a, b = np.ones(4, np.float32), np.ones(4, np.float32)
    return per_call("np.add(a, b)", np=np, a=a, b=b)


def add4_in_pytorch(device: str) -> float:
    import torch

    x, y = torch.ones(4, device=device), torch.full([4], 2.0, device=device)
    assert (x + y).tolist() == [3.0] * 4
    return per_call("x + y", x=x, y=y)


def on_device(name: str, plugin: str, folder: str) -> float:
    import opyard.torch

    bundled = "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n"
    manifest = f"{bundled}[plugins.{name}]\ncpu_fallback = 'allow'\n{plugin}"
    opyard.torch.register_device(name, opyard.Runtime(folder, text=manifest))
    return add4_in_pytorch(name)


def ours_npu_add4(folder: str) -> float:
    return on_device("npu", "path = '../examples/libnpu.so'", folder)


def ours_opencl_add4(folder: str) -> float:
    return on_device("opencl", "", folder)


def peer_cpu_add4(_: str) -> float:
    return add4_in_pytorch("cpu")


def ours_import(_: str) -> float:
    """With the default manifest's plugins, and a first call."""
    start = time.perf_counter_ns()
    import opyard

    opyard.ops.aten.ones([4])
    return time.perf_counter_ns() - start


def peer_import(_: str) -> float:
    start = time.perf_counter_ns()
    import torch  # noqa: F401

    return time.perf_counter_ns() - start


if __name__ == "__main__":
    print(globals()[sys.argv[1]](sys.argv[2]))
