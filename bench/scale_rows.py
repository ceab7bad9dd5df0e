"""What ten times the operators, plugins or graph nodes cost, in processor time and in memory."""

import atexit
import functools
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import long_program
from measuring import Comparison, Measure, output_of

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


def comparisons(programs: Path) -> list[Comparison]:
    library = programs / "libbench_many.so"

    def write_operators(folder: Path, count: int) -> list[Path]:
        return write_deployment(library, folder, 1, count)

    def write_plugins(folder: Path, count: int) -> list[Path]:
        return write_deployment(library, folder, count, OPERATORS_OF_A_PLUGIN)

    def measured(write: Writer, size: int, figure: str, times: int = 1) -> Measure:
        def measure() -> float:
            lines = output_of(programs / "bench_scale", *files_for(write, size)).stdout.splitlines()
            return times * float(dict(map(str.split, lines))[figure])

        return measure

    subjects: list[tuple[str, Writer, int, list[str]]] = [
        ("operators", write_operators, 3000, ["load", "audit"]),
        ("plugins", write_plugins, 20, ["load", "reload"]),
        ("nodes", write_program, 1000, ["load", "run"]),
    ]
    return [
        Comparison(
            f"scale/{name}/{figure}",
            measured(write, 10 * usual, figure),
            measured(write, usual, figure, times=10),
            f"10 x ours for {usual:,}",
            TARGET,
            "kB" if figure == "memory" else "ns",
        )
        for name, write, usual, stages in subjects
        for figure in [*stages, "memory"]
    ]
