"""Runs clang-tidy on sources, several at a time: tidy.py CLANG_TIDY BUILD_FOLDER SOURCE...

Most of its time goes to the headers, so sources with the same flags are joined and checked as one.
Joining can make a finding or a clash of names, so a batch that fails is checked again file by file.
A source that was found clean is not checked again until it, its flags or its headers change.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from tidy_cache import CleanSources, Flags

MOST_JOINED = 10
OPTIONS = ["--quiet", *(f"--extra-arg={f}" for f in ("-Wno-error", "-fno-caret-diagnostics", "-H"))]
HEADER_READ = re.compile(r"^\.+ (.+)\n", re.MULTILINE)  # as -H prints it
# The name that a line declares, if it is not indented.
DECLARATION = re.compile(
    r"^(?!namespace|template|[A-Z_]+\(|using namespace)(?:\w[\w:<>,*& ]*?[ *&:])?(\w+)"
    r"(?: ?[({=;\[]| : | final)",
    re.MULTILINE,
)


@dataclass
class Batch:
    flags: Flags  # empty for a source that is checked alone
    sources: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def as_clang_flags(nvcc: Path, flags: Flags) -> Flags:
    """Clang parses the device code too when it compiles for the host."""
    toolkit = nvcc.parents[1]
    kept = (flag for flag in flags if flag.startswith(("-D", "-I", "-isystem=", "-std=")))
    return (
        *("-xcuda", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version"),
        *(f"--cuda-path={toolkit}", f"-isystem{toolkit}/include/cccl"),
        *(flag.replace("-isystem=", "-isystem") for flag in kept),
    )


def flags_by_source(build: Path) -> dict[Path, list[Flags]]:
    """A source that several targets compile has several sets."""
    flags: dict[Path, list[Flags]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        source, given = Path(entry["file"]), tuple(words[1 : words.index("-o")])
        own = as_clang_flags(Path(words[0]), given) if source.suffix == ".cu" else given
        flags.setdefault(source, []).append(own)
    return flags


def private_names(text: str) -> set[str]:
    """Those that its unnamed namespaces declare. `using a::b;` may stand in several sources."""
    private = "".join(re.findall(r"^namespace \{$(.*?)^\}  // namespace$", text, re.M | re.S))
    return set(DECLARATION.findall(re.sub(r"^using [\w:]+;$", "", private, flags=re.MULTILINE)))


def make_batches(sources: list[Path], flags: dict[Path, list[Flags]]) -> list[Batch]:
    batches: list[Batch] = []
    for source in sources:
        text = source.read_text()
        can_join = source.suffix != ".c" and not re.search(r"^#(define|undef)", text, re.MULTILINE)
        own = flags[source][0] if can_join and len(flags.get(source, [])) == 1 else ()
        names = private_names(text)
        fitting = (
            each
            for each in batches
            if own and each.flags == own and len(each.sources) < MOST_JOINED
            if each.names.isdisjoint(names)
        )
        if (batch := next(fitting, None)) is None:
            batches.append(batch := Batch(own))
        batch.sources.append(source)
        batch.names |= names
    return sorted(batches, key=lambda batch: -len(batch.sources))


def joined_text(sources: list[Path]) -> str:
    """Without the includes of earlier sources, which would count as duplicates."""
    lines: list[str] = []
    for source in sources:
        included = {line for line in lines if line.startswith("#include")}
        lines += [line for line in source.read_text().splitlines() if line not in included]
    return "\n".join(lines) + "\n"


@dataclass
class Outcome:
    is_clean: bool
    report: str
    headers: list[Path]


def run(command: list[str]) -> Outcome:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    headers = [Path(each) for each in HEADER_READ.findall(done.stderr)]
    return Outcome(done.returncode == 0, done.stdout + HEADER_READ.sub("", done.stderr), headers)


def check_joined(tidy: str, batch: Batch) -> Outcome:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.write(joined_text(batch.sources))
        joined.flush()
        folders = {f"-iquote{source.parent}" for source in batch.sources}
        command = [tidy, "--config-file=.clang-tidy", *OPTIONS, joined.name, "--", *batch.flags]
        return run([*command, *folders])


def settings_for(tidy: str, sources: list[Path]) -> str:
    folders = sorted({folder for source in sources for folder in source.parents})
    files = [file for folder in folders if (file := folder / ".clang-tidy").is_file()]
    return repr((run([tidy, "--version"]).report, OPTIONS, [file.read_text() for file in files]))


def main() -> int:
    tidy, build = sys.argv[1], Path(sys.argv[2])
    sources = [Path(each).absolute() for each in sys.argv[3:]]
    flags = flags_by_source(build)
    clean = CleanSources(settings_for(tidy, sources), flags)
    changed = [source for source in sources if not clean.has(source)]

    def passes(checked: list[Path], outcome: Outcome) -> bool:
        for source in checked if outcome.is_clean else []:
            clean.add(source, [*checked, *outcome.headers])  # one may use what another declares
        return outcome.is_clean

    def left_to_check(batch: Batch) -> list[Path]:
        if len(batch.sources) > 1 and passes(batch.sources, check_joined(tidy, batch)):
            return []
        return batch.sources

    def passes_alone(source: Path) -> bool:
        how = ["--", *flags[source][0]] if source.suffix == ".cu" else ["-p", str(build)]
        outcome = run([tidy, *OPTIONS, str(source), *how])
        if not outcome.is_clean:
            print(outcome.report, end="", flush=True)
        return passes([source], outcome)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        batches = make_batches(changed, flags)
        alone = [source for left in pool.map(left_to_check, batches) for source in left]
        failed = list(pool.map(passes_alone, alone)).count(False)
    print(f"{len(sources)} sources, {len(changed)} checked, {len(alone)} alone: {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
