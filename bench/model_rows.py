"""Whole models under `opyard run`, beside eager PyTorch and ONNX Runtime."""

import atexit
import functools
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from measuring import Comparison, output_of

# How many runs make one round.
RUNS = {"minilm": 15, "gpt2": 5, "resnet18": 15}
PEERS = [("pytorch", "eager PyTorch", 0.8), ("onnxruntime", "ONNX Runtime", 1.0)]
SPARE_MEGABYTES = 50

MODELS = Path(__file__).with_name("models.py")
SIDES = Path(__file__).with_name("model_sides.py")


def run_silently(command: Sequence[str | Path]) -> None:
    discard = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    environment = os.environ | {"OPYARD_MANIFEST": ""}
    child = os.posix_spawnp(command[0], tuple(command), environment, file_actions=discard)
    if os.waitpid(child, 0)[1] != 0:
        sys.exit(f"{' '.join(map(str, command))} failed.")


def nanoseconds_of(command: Sequence[str | Path]) -> float:
    start = time.perf_counter_ns()
    run_silently(command)
    return time.perf_counter_ns() - start


def peak_megabytes_of(command: Sequence[str | Path]) -> float:
    """Through GNU time, which is small: Linux starts a child's peak at that of its parent."""
    with tempfile.NamedTemporaryFile("r") as kibibytes:
        run_silently(["time", "--format=%M", f"--output={kibibytes.name}", *command])
        return int(kibibytes.read()) * 1024 / 1e6


class Peer:
    """A process of model_sides.py. It is stopped between its turns, since its idle threads spin."""

    def __init__(self, side: str, folder: Path, variables: dict[str, str]) -> None:
        self.side = side
        self.process = subprocess.Popen(
            [sys.executable, SIDES, side, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | variables,
        )
        atexit.register(self.process.kill)

    def time(self, threads: int, runs: int) -> float:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(threads, runs, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline() or sys.exit(f"{self.side} failed.")
        self.process.send_signal(signal.SIGSTOP)
        return float(answer)


class Model:
    def __init__(self, opyard: Path, folder: Path) -> None:
        self.opyard = opyard
        self.place = folder
        self.runs = RUNS[folder.name]
        self.variables = {"PYTHONPATH": str(opyard.parents[1] / "site"), "OPYARD_MANIFEST": ""}
        self.peer = functools.cache(lambda side: Peer(side, self.folder, self.variables))

    @functools.cached_property
    def folder(self) -> Path:
        complete = self.place / "expected.npy"
        if not complete.exists() or complete.stat().st_mtime < MODELS.stat().st_mtime:
            print(f"exporting {self.place}", file=sys.stderr)
            output_of(sys.executable, MODELS, self.place.name, self.place)
        return self.place

    def command(self, *options: str | Path) -> list[str | Path]:
        files = (self.folder / f"{name}.npy" for name in ("x", "mask"))
        inputs = [f"{file.stem}={file}" for file in files if file.exists()]
        return [self.opyard, "run", self.folder / "model.pt2", *inputs, *options]

    def our_time(self, threads: int, *more: str | Path) -> float:
        answer = self.folder / "ours.safetensors"
        options = ["--repeat", str(self.runs + 2), "--format", "json"]
        report = output_of(
            *self.command("--outputs", answer, *options, *more),
            OMP_NUM_THREADS=str(threads),
            OPYARD_MANIFEST="",
        )
        output_of(sys.executable, SIDES, "check_ours", self.folder)
        return float(statistics.median(json.loads(report.stdout)["times_ms"][2:]) * 1e6)

    def peer_time(self, side: str, threads: int) -> float:
        return self.peer(side).time(threads, self.runs)

    def allowance(self) -> float:
        report = output_of(
            *self.command("--device", "meta", "--format", "json"), OPYARD_MANIFEST=""
        )
        return float(json.loads(report.stdout)["memory"]["peak_bytes"] / 1e6 + SPARE_MEGABYTES)

    def comparisons(self) -> list[Comparison]:
        name = f"model/{self.place.name}"
        timings = [
            Comparison(
                f"{name}/{threads}t/{side}",
                functools.partial(self.our_time, threads),
                functools.partial(self.peer_time, side, threads),
                against,
                target,
                rounds=7,
            )
            for threads in (1, 2)
            for side, against, target in PEERS
        ]
        start = Comparison(
            f"{name}/start",
            lambda: nanoseconds_of(self.command("--outputs", "-")),
            lambda: nanoseconds_of([sys.executable, SIDES, "pytorch_once", self.folder]),
            "PyTorch, from its start",
            0.1,
            rounds=5,
        )
        memory = Comparison(
            f"{name}/memory",
            lambda: peak_megabytes_of(self.command("--outputs", "-", "--repeat", "3")),
            self.allowance,
            f"weights, activations and {SPARE_MEGABYTES} MB",
            1,
            "MB",
        )
        return [*timings, start, memory]


def comparisons(opyard: Path, cache: Path) -> list[Comparison]:
    return [each for name in RUNS for each in Model(opyard, cache / name).comparisons()]
