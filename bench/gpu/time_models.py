"""Times exported models under `opyard run` and under PyTorch, on the GPU, and compares answers.

On both sides a run starts from inputs in the host's memory, and ends when the GPU has finished.
It prints lines of a name, a verdict and details, with tabs between them. The last for a name holds.
"""

import argparse
import copy
import itertools
import json
import statistics
import subprocess
import sys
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
REPEATED = ("--repeat", str(WARM_UP + RUNS))

Run = Callable[[], torch.Tensor]


@dataclass
class Result:
    """Times are in milliseconds. Errors are relative to a run of PyTorch in a wider dtype."""

    ours: float
    eager: float
    our_first_run: float
    our_error: float
    eager_error: float
    profile: Any
    our_graph: float | None = None
    eager_graph: float | None = None
    graph_fault: str = ""

    def row(self) -> str:
        # Both sides round, so ours may be as far from the wider run as PyTorch's own is.
        is_right = self.our_error <= 2 * self.eager_error + 1e-6 and not self.graph_fault
        graphs = self.graph_fault or beside(self.our_graph, self.eager_graph)
        return (
            f"{'passed' if is_right else 'FAILED'}\t{beside(self.ours, self.eager)}; "
            f"as graphs {graphs}; error {self.our_error:.1e} to {self.eager_error:.1e}"
        )


def beside(ours: float | None, theirs: float | None) -> str:
    if ours is None or theirs is None:
        return "not timed" if ours is None else f"{ours:.2f} ms, where PyTorch has none"
    return f"{ours:.2f} ms to PyTorch's {theirs:.2f} ms ({ours / theirs:.2f}x)"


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
    other = copy.deepcopy(model).to(memory_format=torch.channels_last)
    return min(model, other, key=lambda each: milliseconds(eagerly(each, inputs)))


class Contest:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self.command = command
        self.folder = folder
        self.inputs = load_file(folder / "inputs.safetensors")
        model = torch.load(folder / "eager.pt", map_location="cuda", weights_only=False)
        self.model = fastest_layout(model, self.inputs)

    def run_ours(self, answer: str, *options: str | Path) -> tuple[Any, str]:
        """Its report and its log."""
        folder = self.folder
        line = [*self.command, "run", folder / "model.pt2", "--device", "cuda", "--format", "json"]
        files = ["--inputs", folder / "inputs.safetensors", "--outputs", folder / answer]
        words = [str(word) for word in (*line, *files, *options)]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        print(done.stderr, end="", file=sys.stderr)
        done.check_returncode()
        return json.loads(done.stdout), done.stderr

    def answer(self, name: str) -> torch.Tensor:
        answer: torch.Tensor = load_file(self.folder / name)["output0"]
        return answer

    def by_default(self) -> Result:
        reference = wider_answer(self.model, self.inputs)
        eager = eagerly(self.model, self.inputs)
        ours, theirs = [], []
        for _ in range(ROUNDS):
            times = self.run_ours("ours.safetensors", *REPEATED)[0]["times_ms"]
            ours.append(statistics.median(times[WARM_UP:]))
            theirs.append(milliseconds(eager))
        errors = (error_of(x, reference) for x in (self.answer("ours.safetensors"), eager()))
        profile = self.run_ours("profiled.safetensors", "--profile", *REPEATED)[0]["profile"]
        return Result(min(ours), min(theirs), times[0], next(errors), next(errors), profile)

    def add_graphs(self, result: Result) -> None:
        result.graph_fault = "it fails"
        manifest = self.folder.parent / "graphs.toml"
        report, log = self.run_ours("graph.safetensors", "--manifest", manifest, *REPEATED)
        if "node by node" in log:
            result.graph_fault = "it is not captured"
        elif not torch.equal(self.answer("graph.safetensors"), self.answer("ours.safetensors")):
            result.graph_fault = "its answer differs"
        else:
            result.graph_fault = ""
            result.our_graph = statistics.median(report["times_ms"][WARM_UP:])
        graph = replayed(self.model, self.inputs)
        result.eager_graph = milliseconds(graph) if graph else None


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
    contests: dict[str, tuple[Contest, Result]] = {}

    def start(name: str) -> None:
        contest = Contest(options.command, options.exports / name)
        contests[name] = contest, contest.by_default()
        torch.cuda.empty_cache()

    def add_graphs(name: str) -> None:
        if name in contests:
            contest, result = contests[name]
            contest.add_graphs(result)

    # Graphs come last, since a capture that fails can leave PyTorch unusable.
    for stage, name in itertools.product((start, add_graphs), options.names):
        try:
            with torch.inference_mode():
                stage(name)
        except Exception:
            traceback.print_exc()
        if name in contests:
            report[name] = vars(contests[name][1])
            print(name, contests[name][1].row(), sep="\t", flush=True)
            (options.output / "models.json").write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
