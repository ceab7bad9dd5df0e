"""Models through the openvino plugin, its cache of blobs, and the partitioning of long programs."""

import functools
import shutil
from pathlib import Path

import model_rows
import scale_rows
from measuring import Comparison
from model_rows import Model, nanoseconds_of

MANIFEST = """
[plugins.aten]
[plugins.cpu]
[plugins.meta]
[plugins.openvino]
cpu_fallback = "deny"
"""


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

    @functools.cache
    def with_full_cache() -> Path:
        shutil.rmtree(model.folder / "blobs", ignore_errors=True)
        manifest = write_manifest(model.folder, "cached.toml", '[cache]\nfolder = "blobs"')
        start(manifest)
        return manifest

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
    cached = Comparison(
        f"{name}/cached_start",
        lambda: start(with_full_cache()),
        lambda: start(write_manifest(model.folder, "compiling.toml")),
        "a start that compiles",
        0.5,
        rounds=5,
    )
    return [*timings, cached]


def for_partitioning(opyard: Path, name: str, settings: str) -> Comparison:
    def lower(nodes: int) -> float:
        (program,) = scale_rows.files_for(scale_rows.write_program, nodes)
        manifest = write_manifest(program.parent, f"{name}.toml", settings)
        return nanoseconds_of([opyard, "lower", program, "--manifest", manifest])

    return Comparison(
        f"delegate/partition/{name}",
        lambda: lower(100_000),
        lambda: 10 * lower(10_000),
        "10 x ours for 10,000",
        scale_rows.TARGET,
        rounds=3,
    )


def comparisons(opyard: Path, cache: Path) -> list[Comparison]:
    return [
        *(each for name in model_rows.RUNS for each in for_model(Model(opyard, cache / name))),
        for_partitioning(opyard, "one_part", ""),
        for_partitioning(opyard, "many_parts", 'exclude = ["aten::tanh"]'),
    ]
