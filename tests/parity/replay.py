"""Replays the samples of PyTorch's operator database through opyard's cpu and meta plugins.

It compares values, dtypes, shapes, strides, aliasing and errors, and fails if any differ in a way
that differences.py does not list. The library is that of $OPYARD_BUILD_DIR, or build/release.
"""

import argparse
import faulthandler
import functools
import multiprocessing
import os
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import torch
from binding import DTYPES, OpyardError, Runtime
from differences import KNOWN
from judging import Call
from recording import calls_by_entry, database, name_of, run_entry

ROOT = Path(__file__).absolute().parents[2]
MANIFEST = "[plugins.aten]\n[plugins.cpu]\noptions = { threads = 1 }\n[plugins.meta]\n"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "opyard"
INDIRECT_ENTRIES = 2
OPERATORS = 796  # that a whole run reaches; one that lost its definition would be passed over


@dataclass
class Tally:
    compared: Counter = field(default_factory=Counter)
    excused: Counter = field(default_factory=Counter)
    mismatches: dict = field(default_factory=lambda: defaultdict(list))

    def add(self, other):
        self.compared += other.compared
        self.excused += other.excused
        for key, lines in other.mismatches.items():
            self.mismatches[key] += lines


@functools.cache
def runtime():
    faulthandler.enable()
    torch.set_num_threads(1)
    build = Path(os.environ.get("OPYARD_BUILD_DIR", ROOT / "build/release"))
    return Runtime(build / "lib/libopyard.so", MANIFEST)


@functools.cache
def is_chosen(name, globs):
    base = name.partition(".")[0]
    if globs and not any(fnmatchcase(each, glob) for each in (name, base) for glob in globs):
        return False
    try:
        return bool(runtime().schema(name))
    except OpyardError:
        return False


def choose_entries(index, globs):
    """Those named after a chosen operator, and a few more for each operator that has none."""
    reaching = defaultdict(list)
    for entry_name, depths in index.items():
        for name, depth in depths.items():
            if is_chosen(name, globs):
                reaching[name].append((depth, len(depths), entry_name))
    chosen = defaultdict(set)
    for name, entries in reaching.items():
        stem = name.partition(".")[0].strip("_")
        own = [each for *_, each in entries if stem in each.split(".")]
        for entry_name in own or [each for *_, each in sorted(entries)[:INDIRECT_ENTRIES]]:
            chosen[entry_name].add(name)
    return dict(chosen)


def replay(entry_name, names, options):
    tally = Tally()

    def visit(operator, args, kwargs, depth):
        name = name_of(operator)
        is_overload = depth == 0 and name.partition(".")[0] in stems
        if name not in names and not (is_overload and is_chosen(name, options.operators)):
            return
        call = Call(operator, args, kwargs)
        if not call.can_be_passed():
            return
        if options.verbose:
            print(call, flush=True)
        tally.compared[name] += 1
        found = call.difference(runtime())
        if found is None:
            return
        if known := next((each for each in KNOWN if each.covers(call, found)), None):
            tally.excused[known.reason] += 1
        else:
            place = f"result {found.result}" + " on meta" * found.on_meta
            tally.mismatches[name, found.aspect].append(f"{call}, {place}: {found.text}")

    def visit_or_report(*call):
        # The samples' own errors are swallowed further out, and ours must not be.
        try:
            visit(*call)
        except Exception as error:
            tally.mismatches[name_of(call[0]), "replay"].append(repr(error))

    stems = {name.partition(".")[0] for name in names}
    dtypes = [getattr(torch, name) for name in options.dtypes] or list(DTYPES)
    backward = any("backward" in name for name in names)
    run_entry(database()[entry_name], dtypes, visit_or_report, backward=backward)
    tally.mismatches = dict(tally.mismatches)
    return tally


def report(tally, shown):
    for (name, aspect), lines in sorted(tally.mismatches.items()):
        print(f"{name}: {len(lines)} of {tally.compared[name]} calls differ in {aspect}")
        print("".join(f"  {line[:400]}\n" for line in lines[:: -(len(lines) // -shown)]), end="")
    for reason, count in tally.excused.most_common():
        print(f"{count} known differences: {reason}")
    mismatches = sum(map(len, tally.mismatches.values()))
    print(
        f"{tally.compared.total()} calls of {len(tally.compared)} operators: "
        f"{mismatches} mismatches, {tally.excused.total()} known differences"
    )
    return mismatches == 0 and tally.compared.total() > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", help="globs such as mean or 'max_pool*'; or all")
    parser.add_argument("--dtypes", nargs="+", default=[], help="such as float32; by default all")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--shown", type=int, default=3, help="examples of each kind of mismatch")
    parser.add_argument("--verbose", action="store_true", help="print each call, to find a crash")
    options = parser.parse_args()
    options.operators = tuple(options.operators)

    index = calls_by_entry(CACHE / f"op_db-{torch.__version__}.json")
    chosen = choose_entries(index, options.operators)
    work = functools.partial(replay, options=options)
    total = Tally()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for tally in (pool.map if options.jobs > 1 else map)(work, chosen, chosen.values()):
            total.add(tally)
    passed = report(total, options.shown)
    if not options.operators and not options.dtypes and len(total.compared) < OPERATORS:
        print(f"{OPERATORS} operators should have been compared")
        return 1
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
