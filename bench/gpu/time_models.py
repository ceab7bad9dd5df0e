"""Times exported models under `opyard run` and under PyTorch, on the GPU, and compares answers.

On both sides a run starts from inputs in the host's memory, and ends when the GPU has finished.
For each model it prints the name, a verdict and details, with tabs between them.
"""

import argparse
import copy
import json
import statistics
import subprocess
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from gpu_models import Inputs
from safetensors.torch import load_file

ROUNDS = 2
WARM_UP = 5
RUNS = 25

Run = Callable[[], torch.Tensor]


@dataclass(frozen=True)
class Result:
    name: str
    ours_ms: float
    our_graph_ms: float
    eager_ms: float
    replayed_ms: float | None
    first_run_ms: float
    our_error: float
    eager_error: float

    def is_right(self) -> bool:
        """Both sides round, so ours may be as far from the wider run as PyTorch's own is."""
        return self.our_error <= 2 * self.eager_error + 1e-6

    def details(self) -> str:
        replayed = "none"
        if self.replayed_ms is not None:
            replayed = f"{self.replayed_ms:.2f} ms ({self.our_graph_ms / self.replayed_ms:.2f}x)"
        return (
            f"{self.ours_ms:.2f} ms to PyTorch's {self.eager_ms:.2f} ms "
            f"({self.ours_ms / self.eager_ms:.2f}x); as graphs {self.our_graph_ms:.2f} ms to "
            f"{replayed}; error {self.our_error:.1e} to {self.eager_error:.1e}"
        )


def milliseconds(run: Run) -> float:
    def once() -> float:
        start = time.perf_counter()
        _answer = run()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1000

    return statistics.median([once() for _ in range(WARM_UP + RUNS)][WARM_UP:])


def eagerly(model: torch.nn.Module, inputs: Inputs) -> Run:
    return lambda: model(**{key: x.cuda() for key, x in inputs.items()})


def replayed(model: torch.nn.Module, inputs: Inputs) -> Run | None:
    """The eager kernels as one CUDA graph, unless the model waits for the GPU on its way."""
    placed = {key: x.cuda() for key, x in inputs.items()}
    graph = torch.cuda.CUDAGraph()
    try:
        with torch.cuda.graph(graph):
            answer: torch.Tensor = model(**placed)
    except RuntimeError:
        traceback.print_exc()
        return None

    def run() -> torch.Tensor:
        for key, x in inputs.items():
            placed[key].copy_(x)
        graph.replay()
        return answer

    return run


def wider_answer(model: torch.nn.Module, inputs: Inputs) -> torch.Tensor:
    dtype = torch.float64 if next(model.parameters()).dtype == torch.float32 else torch.float32
    wide = {key: x.to(dtype) if x.is_floating_point() else x for key, x in inputs.items()}
    return eagerly(copy.deepcopy(model).to(dtype), wide)()


def error_of(answer: torch.Tensor, reference: torch.Tensor) -> float:
    return float((answer.to(reference) - reference).norm() / reference.norm())


def fastest_layout(model: torch.nn.Module, inputs: Inputs) -> torch.nn.Module:
    if not any(isinstance(layer, torch.nn.Conv2d) for layer in model.modules()):
        return model
    other = copy.deepcopy(model).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return min(model, other, key=lambda each: milliseconds(eagerly(each, inputs)))


def run_ours(command: Sequence[str], folder: Path, *options: str) -> Any:
    files = ["--inputs", folder / "inputs.safetensors", "--outputs", folder / "ours.safetensors"]
    line = [*command, "run", folder / "model.pt2", *files, "--device", "cuda", "--format", "json"]
    return json.loads(subprocess.check_output([*map(str, line), *options]))


def compare(command: Sequence[str], folder: Path) -> Result:
    inputs = load_file(folder / "inputs.safetensors")
    model = torch.load(folder / "eager.pt", map_location="cuda", weights_only=False)
    reference = wider_answer(model, inputs)
    model = fastest_layout(model, inputs)
    eager = eagerly(model, inputs)
    eager_error = error_of(eager(), reference)
    ours, theirs = [], []
    for _ in range(ROUNDS):
        times = run_ours(command, folder, "--repeat", str(WARM_UP + RUNS))["times_ms"]
        ours.append(statistics.median(times[WARM_UP:]))
        theirs.append(milliseconds(eager))
    answer = load_file(folder / "ours.safetensors")["output0"].clone()
    our_error = error_of(answer, reference)
    manifest = str(folder.parent / "graphs.toml")
    with_graphs = run_ours(command, folder, "--repeat", str(WARM_UP + RUNS), "--manifest", manifest)
    our_graph_ms = statistics.median(with_graphs["times_ms"][WARM_UP:])
    if not torch.equal(load_file(folder / "ours.safetensors")["output0"], answer):
        raise ValueError(f"{folder.name} gives another answer as a graph")
    graph = replayed(model, inputs)
    replayed_ms = milliseconds(graph) if graph else None
    return Result(
        folder.name,
        min(ours),
        our_graph_ms,
        min(theirs),
        replayed_ms,
        times[0],
        our_error,
        eager_error,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", type=Path, help="holds graphs.toml, and a folder for each model")
    parser.add_argument("output", type=Path, help="the folder for models.json")
    parser.add_argument("names", nargs="+")
    parser.add_argument("--command", nargs=argparse.REMAINDER, required=True, help="runs opyard")
    options = parser.parse_args()

    # As in opyard, and in PyTorch's own matrix products.
    torch.backends.cudnn.allow_tf32 = False
    report: dict[str, Any] = {"gpu": torch.cuda.get_device_name(), "torch": torch.__version__}
    for name in options.names:
        try:
            with torch.inference_mode():
                result = compare(options.command, options.exports / name)
            print(name, "passed" if result.is_right() else "FAILED", result.details(), sep="\t")
            profile = run_ours(
                options.command, options.exports / name, "--profile", "--repeat", "9"
            )
            report[name] = vars(result) | {"profile": profile["profile"]}
        except Exception:
            traceback.print_exc()
        print(end="", flush=True)
        torch.cuda.empty_cache()
        (options.output / "models.json").write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
