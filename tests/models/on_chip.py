"""Runs the models that check.py has exported on the test chip, with and without int64.

The outputs must be PyTorch's, and the audit must foretell the number of copies in the run. The
published models are left out, since the chip's kernels are naive.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import architectures
import layers
from check import OPYARD, ROOT, MismatchError, check_values, run
from safetensors.torch import load_file

MANIFEST = """
[plugins.aten]
[plugins.cpu]
[plugins.meta]
[plugins.chip]
path = {path}
cpu_fallback = "allow"
options.int64 = {int64}
"""


def counts(copies):
    return copies["to_device"], copies["to_host"]


def check(case, program, options):
    """Gives the operators that fall back."""
    check_values(
        program, load_file(program.with_name("expected.safetensors")), case.tolerance, options
    )
    audit = [OPYARD, "audit", "--workload", program, "--format", "json", *options]
    workload = json.loads(subprocess.run(audit, capture_output=True).stdout)["workload"]
    outputs = program.with_suffix(".outputs.safetensors")
    made = json.loads(run(program, "--format", "json", "--outputs", outputs, *options))["copies"]
    if not workload["remark"] and counts(workload["copies"]) != counts(made):
        raise MismatchError(f"the audit counts {workload['copies']}, but the run made {made}")
    return sorted({each["op"] for each in workload["operators"] if each["served"] == "fallback"})


def check_all(manifest, label):
    failures = clean = 0
    cases = [*layers.cases(), *architectures.cases()]
    for case in cases:
        for form in ("plain", "core"):
            name = f"{case.name:32} {form:5} {label:13}"
            program = ROOT / "build/models" / case.name / f"{form}.pt2"
            try:
                fallbacks = check(case, program, ["--device", "chip", "--manifest", manifest])
                clean += not fallbacks
                print(f"ok      {name} {' '.join(fallbacks)}", flush=True)
            except MismatchError as mismatch:
                failures += 1
                print(f"FAILED  {name} {mismatch}", flush=True)
    print(f"{2 * len(cases)} programs {label}: {failures} failed, {clean} have no fallback")
    return failures


def main():
    path = json.dumps(str(OPYARD.parents[1] / "tests/chip/libchip.so"))
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder) / "chip.toml"
        for label, int64 in (("with int64", "true"), ("without int64", "false")):
            manifest.write_text(MANIFEST.format(path=path, int64=int64))
            failures += check_all(manifest, label)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
