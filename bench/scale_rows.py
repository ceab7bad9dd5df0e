"""What ten times the operators, plugins or graph nodes cost, in time, instructions and memory."""

import atexit
import functools
import itertools
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import long_program
from measuring import Comparison, output_of

OPERATORS_OF_A_PLUGIN = 10
TARGET = 1.2

# Writes files of a size into a folder, and gives the arguments of bench_scale.
Writer = Callable[[Path, int], list[Path]]


def write_deployment(library: Path, folder: Path, plugins: int, operators: int) -> list[Path]:
    """Drop-ins with a table each. In the second manifest the first plugin has another option."""
    (folder / "plugins.d").mkdir()
    text = "plugin_dirs = ['plugins.d']\n"
    for name in (f"p{number:04}" for number in range(plugins)):
        shutil.copy(library, folder / "plugins.d" / f"lib{name}.so")
        text += f"[plugins.{name}]\noptions = {{ name = '{name}', count = {operators} }}\n"
    (folder / "site.toml").write_text(text)
    (folder / "next.toml").write_text(text.replace("'p0000'", "'renamed'"))
    return [folder / "site.toml", folder / "next.toml"]


def write_program(folder: Path, nodes: int) -> list[Path]:
    long_program.write(folder / "long.pt2", nodes)
    return [folder / "long.pt2"]


@functools.cache
def files_for(write: Writer, size: int) -> list[Path]:
    folder = tempfile.mkdtemp(prefix="opyard-scale-")
    atexit.register(shutil.rmtree, folder)
    return write(Path(folder), size)


@functools.cache
def instructions_by_stage(program: Path, *files: Path) -> dict[str, float]:
    """Unlike a time, this does not jump where the data outgrows a cache."""
    with tempfile.TemporaryDirectory() as folder:
        output_of(
            "valgrind", "--tool=callgrind", f"--callgrind-out-file={folder}/out", program, *files
        )
        dumps = "".join(path.read_text() for path in Path(folder).glob("out.*"))
    found = re.findall(r"Client Request: (\w+).*?^summary: (\d+)", dumps, re.DOTALL | re.MULTILINE)
    return {stage: float(count) for stage, count in found}


def comparisons(programs: Path) -> list[Comparison]:
    program, library = programs / "bench_scale", programs / "libbench_many.so"

    def write_operators(folder: Path, count: int) -> list[Path]:
        return write_deployment(library, folder, 1, count)

    def write_plugins(folder: Path, count: int) -> list[Path]:
        return write_deployment(library, folder, count, OPERATORS_OF_A_PLUGIN)

    def measure(files: list[Path], figure: str, unit: str) -> float:
        if unit == "count":
            return instructions_by_stage(program, *files)[figure]
        return float(dict(map(str.split, output_of(program, *files).stdout.splitlines()))[figure])

    def compared(name: str, write: Writer, usual: int, figure: str, unit: str) -> Comparison:
        return Comparison(
            f"scale/{name}/{figure}" + ("/instructions" if unit == "count" else ""),
            lambda: measure(files_for(write, 10 * usual), figure, unit),
            lambda: 10 * measure(files_for(write, usual), figure, unit),
            f"10 x ours for {usual:,}",
            TARGET,
            unit,
        )

    subjects: list[tuple[str, Writer, int, list[str]]] = [
        ("operators", write_operators, 3000, ["load", "audit", "reload"]),
        ("plugins", write_plugins, 20, ["load", "audit", "reload"]),
        ("nodes", write_program, 1000, ["load", "run"]),
    ]
    return [
        compared(name, write, usual, figure, unit)
        for name, write, usual, stages in subjects
        for figure, unit in [*itertools.product(stages, ["ns", "count"]), ("memory", "kB")]
    ]
