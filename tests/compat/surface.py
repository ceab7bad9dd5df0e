"""What users rely on besides the headers, one fact a line: Python's names, flags and JSON fields.

Run with a release's folder, it records them there, with the headers and a lock file.
"""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("OPYARD_BUILD_DIR", ROOT / "build/release")).absolute()
HEADERS = [ROOT / "plugin_api/include", ROOT / "loader/include", ROOT / "program/include"]
RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
OPYARD = BUILD / "bin/opyard"
MODEL = ROOT / "tests/programs/files/layers.pt2"
BUNDLED = "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n"

RUN = ["run", MODEL, "--inputs", MODEL.with_suffix(".inputs.safetensors")]
REPORTS = [
    ["doctor"],
    ["audit", "--workload", MODEL, "--device", "vault"],
    ["lock"],
    ["ops", "kept::*"],
    ["explain", "kept::scale"],
    ["schema", "site.schemas"],
    ["call", "aten::ones", "[2]"],
    [*RUN, "--profile"],
    [*RUN, "--compare", "cpu", "--device", "vault"],
    ["run", MODEL, "--device", "meta"],
    ["lower", MODEL],
    ["conform", "kept", "--op", "kept::scale"],
    ["new", "acme"],
    ["gen", "kernels.yaml", "--out", "generated"],
]
# Their keys are the deployment's, not the format's.
MAPS = (".backends",)


def run(*command, folder=None, statuses=(0,)):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode in statuses, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


class Site:
    """The files that a release's user stored, with its C plugin dropped in."""

    def __init__(self, release, parent):
        self.folder = shutil.copytree(release, parent / "site")
        self.plugin = self.folder / "plugins.d/libkept.so"
        self.plugin.parent.mkdir()
        run(
            "gcc",
            "-shared",
            "-fPIC",
            "-Iinclude",
            "plugin.c",
            "-o",
            self.plugin,
            folder=self.folder,
        )

    def add_bundled_plugins(self):
        (self.folder / "site.d/bundled.toml").write_text(BUNDLED)

    def report(self, *words):
        options = ["--manifest", "site.toml", "--format", "json"]
        return json.loads(run(OPYARD, *words, *options, folder=self.folder, statuses=(0, 1)))


def parameter_facts(name, function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return
    for index, each in enumerate(parameters):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) and each.name != "self":
            yield f"{name} takes {each.name} at {index}"
        elif each.kind is each.KEYWORD_ONLY:
            yield f"{name} takes {each.name}="
        if each.default is not each.empty:
            yield f"{name} has the default {each.name}={each.default!r}"


def python_facts():
    import opyard

    for name in opyard.__all__:
        thing = getattr(opyard, name)
        members = {f"python {name}": thing}
        if inspect.isclass(thing):
            own = (each for each in vars(thing) if not each.startswith("_"))
            members |= {f"python {name}.{each}": getattr(thing, each) for each in own}
            for base in thing.__mro__[1:] if issubclass(thing, Exception) else ():
                yield f"python {name} is a {base.__name__}"
        for label, member in members.items():
            yield label
            if inspect.isroutine(member) or inspect.isclass(member):
                yield from parameter_facts(label, member)


def flag_facts():
    listing = run(OPYARD, "--help").lower().split("commands:")[1].split("\n\n")[0]
    for command in re.findall(r"^  (\w+)", listing, re.M):
        for flags in re.findall(r"^ +(-[-\w, ]*)", run(OPYARD, command, "--help"), re.M):
            for flag in re.findall(r"(?<![\w-])--?[a-z][-a-z]*", flags.split("  ")[0]):
                yield f"flag {command} {flag}"


def json_facts(path, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from json_facts(f"{path}.{'*' if path.endswith(MAPS) else key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from json_facts(f"{path}[]", item)
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def facts(site):
    site.add_bundled_plugins()
    found = {*python_facts(), *flag_facts()}
    for words in REPORTS:
        found.update(json_facts(f"json {words[0]} ", site.report(*words)))
    return found


def record(release):
    sys.path.insert(0, str(BUILD / "site"))
    shutil.rmtree(release / "include", ignore_errors=True)
    for folder in HEADERS:
        shutil.copytree(folder, release / "include", dirs_exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(release, Path(scratch))
        site.report("lock", "--out", release / "site.lock")
        (release / "surface.txt").write_text("".join(f"{each}\n" for each in sorted(facts(site))))


if __name__ == "__main__":
    record(Path(sys.argv[1]).absolute())
