"""Models through the openvino plugin, its cache of blobs, and the partitioning of long programs."""

import functools
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import model_rows
import scale_rows
from measuring import Comparison, output_of
from model_rows import Model, nanoseconds_of

MANIFEST = """
[plugins.aten]
[plugins.cpu]
[plugins.meta]
[plugins.openvino]
cpu_fallback = "deny"
"""
SPLIT = 'exclude = ["aten::tanh"]'  # which ends a part after every tenth node


def write_manifest(folder: Path, name: str, more: str = "") -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(MANIFEST + more)
    return folder / name


def for_model(model: Model) -> list[Comparison]:
    def our_time(threads: int) -> float:
        manifest = write_manifest(model.folder, "timed.toml", f"options.threads = {threads}")
        return model.our_time(threads, "--manifest", manifest)

    def start(manifest: Path) -> float:
        return nanoseconds_of(model.command("--outputs", "-", "--manifest", manifest))

    def first_start() -> float:
        shutil.rmtree(model.folder / "blobs", ignore_errors=True)
        return start(write_manifest(model.folder, "cached.toml", '[cache]\nfolder = "blobs"'))

    fill_cache = functools.cache(first_start)

    def cached_start() -> float:
        fill_cache()
        return start(model.folder / "cached.toml")

    def uncached_start() -> float:
        return start(write_manifest(model.folder, "uncached.toml"))

    name = f"delegate/{model.place.name}"
    timings = [
        Comparison(
            f"{name}/{threads}t",
            functools.partial(our_time, threads),
            functools.partial(model.peer_time, "openvino", threads),
            "OpenVINO by itself",
            1.05,
            rounds=7,
        )
        for threads in (1, 2)
    ]
    starts = [
        Comparison(f"{name}/start/{label}", cached_start, peer, against, 0.5, rounds=5)
        for label, peer, against in [
            ("first", first_start, "a start that compiles and saves"),
            ("uncached", uncached_start, "a start that only compiles"),
        ]
    ]
    return timings + starts


def instructions_of(command: Sequence[str | Path]) -> float:
    with tempfile.NamedTemporaryFile() as counts:
        tool = ["--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts.name}"]
        (number,) = re.findall(r"I +refs: +([\d,]+)", output_of("valgrind", *tool, *command).stderr)
    return float(number.replace(",", ""))


def for_partitioning(opyard: Path, name: str, settings: str, unit: str = "ns") -> Comparison:
    def lower(nodes: int) -> float:
        (program,) = scale_rows.files_for(scale_rows.write_program, nodes)
        manifest = write_manifest(program.parent, "delegate.toml", settings)
        measure = nanoseconds_of if unit == "ns" else instructions_of
        return measure([opyard, "lower", program, "--manifest", manifest])

    return Comparison(
        f"delegate/partition/{name}",
        lambda: lower(100_000),
        lambda: 10 * lower(10_000),
        "10 x ours for 10,000",
        scale_rows.TARGET,
        unit,
        rounds=3,
    )


def comparisons(opyard: Path, cache: Path) -> list[Comparison]:
    return [
        *(each for name in model_rows.RUNS for each in for_model(Model(opyard, cache / name))),
        for_partitioning(opyard, "one_part", ""),
        for_partitioning(opyard, "many_parts", SPLIT),
        for_partitioning(opyard, "instructions", SPLIT, "count"),
    ]
