"""Runs opyard and its peers side by side, prints a table and writes the figures as JSON.

Each timing is the median of several rounds. In a round each side runs one case in a new process,
and the two take turns to go first, so that a machine that changes speed treats both alike.
"""

import argparse
import functools
import json
import re
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cuda_rows
import delegate_rows
import model_rows
import scale_rows
import torch_rows
from measuring import Comparison, Measure, output_of

COUNTED_CALLS = 100_000
NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    peer: float
    ratio: float
    target: float
    unit: str
    against: str


def timed(program: Path, case: str, times: float = 1, **variables: str) -> Measure:
    """Nanoseconds for one iteration, as one thread sees them."""

    def measure() -> float:
        report = output_of(
            program,
            f"--benchmark_filter=^{case}$",
            "--benchmark_format=json",
            "--benchmark_min_time=0.2",
            **variables,
        )
        (run,) = json.loads(report.stdout)["benchmarks"]
        # Google Benchmark divides the elapsed time by the iterations of all threads together.
        return float(run["real_time"] * NANOSECONDS[run["time_unit"]] * run["threads"] * times)

    return measure


def twice_at_once(measure: Measure) -> Measure:
    """Two processes share nothing, so this is what busying a second core costs by itself."""

    def both() -> float:
        with ThreadPoolExecutor(2) as pool:
            return statistics.mean(pool.map(lambda _: measure(), range(2)))

    return both


def at_its_best(peer: Path, case: str) -> Measure:
    """With or without huge pages, whichever suits PyTorch: either can be several times faster."""

    @functools.cache
    def faster() -> Measure:
        choices = [timed(peer, case, THP_MEM_ALLOC_ENABLE=setting) for setting in "01"]
        return min(choices, key=lambda measure: measure())

    return lambda: faster()()


def counted(program: Path, tool: str, total: str) -> Measure:
    """What one more call adds to a total that Valgrind prints."""

    def total_after(calls: int) -> int:
        with tempfile.TemporaryDirectory() as folder:
            options = [f"--callgrind-out-file={folder}/out"] if tool == "callgrind" else []
            report = output_of("valgrind", f"--tool={tool}", *options, program, str(calls))
        (number,) = re.findall(total, report.stderr)
        return int(number.replace(",", ""))

    return lambda: (total_after(2 * COUNTED_CALLS) - total_after(COUNTED_CALLS)) / COUNTED_CALLS


def in_python(programs: Path, case: str) -> Measure:
    """Nanoseconds for one of the cases in python_cases.py."""
    script = Path(__file__).with_name("python_cases.py")
    site = str(programs.parent / "site")
    return lambda: float(
        output_of(
            sys.executable, script, case, programs, PYTHONPATH=site, OPYARD_MANIFEST=""
        ).stdout
    )


def comparisons(programs: Path) -> list[Comparison]:
    ours, peer = programs / "bench_ours", programs / "bench_peer"
    counter = programs / "bench_count_calls"

    def paired(name: str, case: str, against: str, target: float) -> Comparison:
        return Comparison(name, timed(ours, case), timed(peer, case), against, target)

    def python(case: str, against: str, target: float) -> Comparison:
        sides = (in_python(programs, f"{side}_{case}") for side in ("ours", "peer"))
        return Comparison(f"python/{case}", next(sides), next(sides), against, target)

    call = "call/real_time/threads:{}".format
    register = "register/{}/iterations:1/real_time".format
    instructions = counted(counter, "callgrind", r"refs: +([\d,]+)")
    allocations = counted(counter, "memcheck", r"([\d,]+) allocs")
    cases = output_of(ours, "--benchmark_list_tests").stdout.split()
    return [
        paired("call", call(1), "c10's typed call", 0.5),
        Comparison("call/instructions", instructions, lambda: 140, "the budget", 1, "count"),
        Comparison("call/allocations", allocations, lambda: 1, "one a call", 0, "count"),
        Comparison("call/2t", timed(ours, call(2)), timed(ours, call(1)), "ours on 1 thread", 1),
        Comparison(
            "call/2t/control",
            timed(ours, call(2)),
            twice_at_once(timed(ours, call(1))),
            "ours in 2 processes at once",
            1,
        ),
        *(
            paired(f"call/{form}", f"{form}/real_time", "c10's typed call", 0.75)
            for form in ("device", "ints", "written", "list")
        ),
        *(
            paired(f"call/{form}", f"{form}/real_time", "c10's typed call with empty_generic", 1)
            for form in ("allocate", "result")
        ),
        paired("call/layer", "layer/real_time", "c10's typed redispatch", 0.5),
        paired("add4", "add4/real_time", "at::add", 0.25),
        paired("register/3000", register(3000), "torch::Library", 0.33),
        Comparison(
            "register/30000",
            timed(ours, register(30000)),
            timed(ours, register(3000), times=10),
            "10 x ours for 3,000",
            1.2,
        ),
        python("call", "torch.ops", 0.25),
        python("custom_op", "torch.library.custom_op", 0.25),
        python("add4", "np.add", 1),
        python("import", "import torch", 0.05),
        *(
            Comparison(
                f"torch/add4/{device}",
                in_python(programs, f"ours_{device}_add4"),
                in_python(programs, "peer_cpu_add4"),
                "PyTorch's CPU",
                10,
                rounds=5,
            )
            for device in ("npu", "opencl")
        ),
        *(
            Comparison(
                case.removesuffix("/real_time"),
                timed(ours, case),
                at_its_best(peer, case),
                "PyTorch",
                1,
            )
            for case in cases
            if re.search(r"/\dt/", case)
        ),
    ]


def compare(comparison: Comparison) -> Row:
    ours: list[float] = []
    peer: list[float] = []
    turns = [(ours, comparison.ours), (peer, comparison.peer)]
    for _ in range(comparison.rounds if comparison.unit == "ns" else 1):
        for samples, measure in turns:
            samples.append(measure())
        turns.reverse()
    mine, theirs = statistics.median(ours), statistics.median(peer)
    return Row(
        comparison.name,
        mine,
        theirs,
        mine / theirs,
        comparison.target,
        comparison.unit,
        comparison.against,
    )


def readable(value: float, unit: str) -> str:
    if unit == "count":
        return f"{value:.3g}" if value < 100 else f"{value:.0f}"
    if unit != "ns":
        return f"{value:.0f} {unit}"
    name, size = next(item for item in NANOSECONDS.items() if value < 999.5 * item[1])
    return f"{value / size:.3g} {name}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the benchmark programs")
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for names")
    options = parser.parse_args()

    known = comparisons(options.programs) + scale_rows.comparisons(options.programs)
    known += cuda_rows.comparisons(options.programs)
    opyard, models = options.programs.parent / "bin" / "opyard", options.output.parent / "models"
    known += model_rows.comparisons(opyard, models) + delegate_rows.comparisons(opyard, models)
    known += torch_rows.comparisons(opyard, models)
    try:
        chosen = [each for each in known if re.search(options.filter, each.name)]
    except re.error as error:
        parser.error(f"{options.filter!r} is not a regular expression: {error}")
    if not chosen:
        parser.error(f"{options.filter!r} matches none of {', '.join(c.name for c in known)}")

    line = "{:<36}{:>12}{:>12}{:>7}{:>8}  {:<7}{}".format
    print(line("BENCHMARK", "OURS", "PEER", "RATIO", "TARGET", "", "THE PEER IS"))
    rows = []
    for comparison in chosen:
        row = compare(comparison)
        rows.append(vars(row))
        figures = readable(row.ours, row.unit), readable(row.peer, row.unit), f"{row.ratio:.2f}"
        verdict = "met" if row.ratio <= row.target else "MISSED"
        print(line(row.name, *figures, f"{row.target:.2f}", verdict, row.against), flush=True)
    options.output.write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
