"""The peers' sides of the model benchmarks: model_sides.py SIDE FOLDER [ARGUMENT].

Each imports only what it needs. A side that is timed reads lines of "THREADS RUNS", and answers
each with the median nanoseconds of so many runs.
"""

import functools
import os
import statistics
import sys
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[], Any]


def inputs_in(folder: Path) -> dict[str, Any]:
    files = (folder / f"{name}.npy" for name in ("x", "mask"))
    return {file.stem: np.load(file) for file in files if file.exists()}


def check(answer: Any, folder: Path) -> None:
    expected = np.load(folder / "expected.npy")
    np.testing.assert_allclose(answer, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())


def serve(folder: Path, prepare: Callable[[int], Run]) -> None:
    @functools.lru_cache(maxsize=1)
    def checked(threads: int) -> Run:
        run = prepare(threads)
        check(run(), folder)
        return run

    def nanoseconds(run: Run) -> int:
        start = time.perf_counter_ns()
        _answer = run()  # freed after the clock has stopped, as opyard's is
        return time.perf_counter_ns() - start

    for line in sys.stdin:
        threads, runs = map(int, line.split())
        run = checked(threads)
        run()
        print(statistics.median(nanoseconds(run) for _ in range(runs)), flush=True)


def pytorch(folder: Path) -> None:
    import torch

    import models

    model, inputs = models.build(folder.name)

    def prepare(threads: int) -> Run:
        torch.set_num_threads(threads)
        return lambda: model(**inputs)

    with torch.inference_mode():
        serve(folder, prepare)


def compiled_by(side: str, model: Any) -> Any:
    """`side` is "compiled" for opyard or "inductor", and then "_frozen" or "_live"."""
    import torch

    freezes = side.endswith("_frozen")
    if side.startswith("inductor"):
        import torch._inductor.config

        torch._inductor.config.freezing = freezes
        return torch.compile(model)
    import opyard.torch  # noqa: F401

    return torch.compile(model, backend="opyard", options={"freeze": freezes})


def serve_compiled(side: str, folder: Path) -> None:
    import torch

    import models

    model, inputs = models.build(folder.name)
    compiled = compiled_by(side, model)

    def prepare(threads: int) -> Run:
        torch.set_num_threads(threads)  # which opyard follows too
        return lambda: compiled(**inputs)

    with torch.no_grad():
        serve(folder, prepare)


compiled_frozen = functools.partial(serve_compiled, "compiled_frozen")
compiled_live = functools.partial(serve_compiled, "compiled_live")
inductor_frozen = functools.partial(serve_compiled, "inductor_frozen")
inductor_live = functools.partial(serve_compiled, "inductor_live")


def compile_once(folder: Path, side: str) -> None:
    """Prints the nanoseconds from a model in memory to its first answer."""
    import torch

    import models

    model, inputs = models.build(folder.name)
    start = time.perf_counter_ns()
    with torch.no_grad():
        answer = compiled_by(side, model)(**inputs)
    print(time.perf_counter_ns() - start)
    check(answer, folder)


def onnxruntime(folder: Path) -> None:
    import onnxruntime as ort

    inputs = inputs_in(folder)

    def prepare(threads: int) -> Run:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        session = ort.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
        return lambda: session.run(None, inputs)[0]

    serve(folder, prepare)


def openvino(folder: Path) -> None:
    """In float32, as the model is, and by the faster of its two ways in: the .pt2 file, or ONNX."""
    sys.path.append(os.environ["OPENVINO_HOME"])
    import openvino as ov
    import torch

    inputs = list(inputs_in(folder).values())
    models = [
        ov.convert_model(torch.export.load(folder / "model.pt2"), input=[x.shape for x in inputs]),
        ov.Core().read_model(folder / "model.onnx"),
    ]

    def compiled(model: Any, threads: int) -> Run:
        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
        request = ov.compile_model(model, "CPU", options).create_infer_request()
        return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]

    def prepare(threads: int) -> Run:
        runs = [compiled(model, threads) for model in models]
        return min(runs, key=lambda run: min(timeit.repeat(run, number=1, repeat=7)))

    serve(folder, prepare)


def pytorch_once(folder: Path) -> None:
    """By TorchScript, since `torch.export.load` and `transformers` take seconds more to import."""
    import torch

    warnings.simplefilter("ignore")  # it is deprecated
    model = torch.jit.load(folder / "model.pt")  # type: ignore[no-untyped-call]
    with torch.inference_mode():
        model(*map(torch.from_numpy, inputs_in(folder).values()))
    os._exit(0)  # shutting down is no part of the answer


def check_ours(folder: Path) -> None:
    from safetensors.numpy import load_file

    check(load_file(folder / "ours.safetensors")["output0"], folder)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
