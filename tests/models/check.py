"""Exports models with PyTorch, runs them with `opyard run`, and compares the outputs.

Each is saved plain and after run_decompositions(), and runs on cpu and on meta. The command line
is that of $OPYARD_BUILD_DIR, or build/release. The files stay in build/models.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import warnings
from fnmatch import fnmatchcase
from pathlib import Path

import architectures
import layers
import published
import torch
import transformers
from cases import export
from safetensors.torch import load_file

ROOT = Path(__file__).absolute().parents[2]
OPYARD = Path(os.environ.get("OPYARD_BUILD_DIR", ROOT / "build/release")) / "bin/opyard"


class MismatchError(Exception):
    pass


def run(program, *options):
    command = [OPYARD, "run", program, "--inputs", program.with_name("inputs.safetensors")]
    done = subprocess.run([*command, *options], capture_output=True, text=True)
    if done.returncode != 0:
        raise MismatchError(f"exit status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def layouts(tensors):
    return {name: f"{each.dtype} {list(each.shape)}" for name, each in tensors.items()}


def check_layouts(found, expected):
    if found != layouts(expected):
        raise MismatchError(f"the outputs are {found}, not {layouts(expected)}")


def relative_error(found, expected):
    """Over the typical magnitude, so that neither small outputs nor one large element hide it."""
    found, expected = found.double(), expected.double()
    scale = expected.abs() + expected.abs().nan_to_num(0, 0, 0).median().clamp(min=1e-30)
    errors = ((found - expected).abs() / scale).nan_to_num(torch.inf)
    return errors.where(found != expected, 0).max().item()


def check_values(program, expected, tolerance, options):
    """Gives the largest error, and what the run printed."""
    outputs = program.with_suffix(".outputs.safetensors")
    printed = run(program, "--outputs", outputs, *options)
    found = load_file(outputs)
    check_layouts(layouts(found), expected)
    errors = {name: relative_error(found[name], expected[name]) for name in expected}
    worst = max(errors, key=errors.get)
    if errors[worst] > tolerance:
        raise MismatchError(f"{worst} is off by {errors[worst]:.1e}, over {tolerance:.0e}")
    return errors[worst], printed


def check_shapes(program, expected, options):
    printed = run(program, "--device", "meta", *options)
    lines = re.findall(r"^(output\d+): (.*) on meta$", printed, re.MULTILINE)
    check_layouts({name: f"torch.{layout}" for name, layout in lines}, expected)


def check(case, options):
    """Prints a line for each form of the program, and gives the number that failed."""
    folder = ROOT / "build/models" / case.name
    if not (options.reuse and (folder / "expected.safetensors").exists()):
        shutil.rmtree(folder, ignore_errors=True)
        export(case, folder)
    expected = load_file(folder / "expected.safetensors")
    flags = ["--no-optimize"] if options.no_optimize else []
    failures = 0
    for form in ("plain", "core"):
        program = folder / f"{form}.pt2"
        try:
            error, _ = check_values(program, expected, case.tolerance, flags)
            if not case.sizes_depend_on_data:
                check_shapes(program, expected, flags)
            print(f"ok      {case.name:32} {form:5}  error {error:.1e}", flush=True)
        except MismatchError as mismatch:
            failures += 1
            print(f"FAILED  {case.name:32} {form:5}  {mismatch}", flush=True)
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="globs such as 'llama.*'; or all")
    parser.add_argument("--reuse", action="store_true", help="keep the exports of an earlier run")
    parser.add_argument("--no-optimize", action="store_true", help="pass that to opyard run")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    cases = [*layers.cases(), *architectures.cases(), *published.cases()]
    chosen = [case for case in cases if any(fnmatchcase(case.name, n) for n in options.names)]
    if not chosen:
        parser.error(f"no model has such a name. There are: {' '.join(c.name for c in cases)}")
    failures = sum(check(case, options) for case in chosen)
    print(f"{2 * len(chosen)} programs: {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
