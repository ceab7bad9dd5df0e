"""Scores a device on PyTorch's operator database: `python -m opyard.torch.score npu`."""

import argparse
import collections
import dataclasses
import fnmatch
import json
import multiprocessing
import signal
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection

from opyard.torch import _trial as trial
from opyard.torch._trial import Outcome, Settings

_VERDICTS = ("passed", "refused", "wrong", "crashed")


def _work(settings: Settings, names: list[str], parent: Connection) -> None:
    try:
        device = trial.prepare(settings)
    except Exception as error:
        parent.send(str(error))
        return
    parent.send(None)
    for name in names:
        parent.send(trial.judge(name, device, settings))


def _outcomes(settings: Settings, names: list[str], seconds: float) -> Iterator[Outcome]:
    """A child runs the entries, so that one which crashes or hangs costs only itself."""
    waiting = collections.deque(names)
    context = multiprocessing.get_context("fork")
    while waiting:
        results, sender = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(settings, list(waiting), sender), daemon=True)
        child.start()
        sender.close()
        try:
            problem = results.recv()
        except EOFError:
            problem = "the plugin crashed while it started. Try `opyard doctor`."
        if problem is not None:
            raise RuntimeError(problem)
        reason = f"it took more than {seconds:g} seconds"
        try:
            while waiting and results.poll(seconds):
                yield results.recv()
                waiting.popleft()
        except EOFError:
            child.join()
            code = child.exitcode or 0
            reason = f"the process ended with {signal.Signals(-code).name if code < 0 else code}"
        child.kill()
        child.join()
        if waiting:
            yield Outcome(waiting.popleft(), "crashed", reason)


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m opyard.torch.score",
        description="Runs each entry of PyTorch's op_db on a plugin's device and on the CPU.",
        epilog="The exit status is 1 if an entry gives a wrong value or crashes.",
    )
    parser.add_argument("device", help="a device of the manifest, such as npu or cuda:1")
    parser.add_argument("entries", nargs="*", metavar="GLOB", help="only these, such as 'nn.*'")
    parser.add_argument("--manifest", help="default: $OPYARD_MANIFEST")
    parser.add_argument("--dtype", default="float32", choices=trial.TOLERANCES)
    parser.add_argument("--samples", type=int, metavar="N", help="at most N for each entry")
    parser.add_argument("--backward", action="store_true", help="compare the gradients too")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each entry")
    parser.add_argument("--format", default="text", choices=("text", "json"))
    given = parser.parse_intermixed_args(arguments)
    if given.samples is not None and given.samples < 1:
        parser.error("--samples must be at least 1")
    return given


def _score(given: argparse.Namespace) -> int:
    settings = Settings(given.device, given.manifest, given.dtype, given.samples, given.backward)
    names = trial.entry_names(given.dtype)
    for glob in given.entries:
        if not fnmatch.filter(names, glob):
            raise RuntimeError(f"no {given.dtype} entry of op_db matches {glob!r}.")
    globs = given.entries or ["*"]
    chosen = [name for name in names if any(fnmatch.fnmatchcase(name, glob) for glob in globs)]
    outcomes = []
    for outcome in _outcomes(settings, chosen, given.timeout):
        outcomes.append(outcome)
        if given.format == "text" and outcome.verdict != "passed":
            print(f"{outcome.verdict}: {outcome.entry}: {outcome.reason}", flush=True)
    counts = {verdict: sum(each.verdict == verdict for each in outcomes) for verdict in _VERDICTS}
    alone = sum(each.verdict == "passed" and not each.fallbacks for each in outcomes)
    if given.format == "json":
        entries = [dataclasses.asdict(each) for each in outcomes]
        print(json.dumps(counts | {"without_fallback": alone, "entries": entries}, indent=2))
    else:
        print(
            f"{counts['passed']} of {len(outcomes)} {given.dtype} entries pass on {given.device} "
            f"({counts['passed'] / len(outcomes):.1%}), {alone} of them without the CPU. "
            f"{counts['refused']} refused, {counts['wrong']} wrong, {counts['crashed']} crashed."
        )
    return 1 if counts["wrong"] or counts["crashed"] else 0


def main(arguments: list[str] | None = None) -> int:
    try:
        return _score(_parse(arguments))
    except RuntimeError as error:
        print(f"opyard: error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
