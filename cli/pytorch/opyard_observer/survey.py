"""Imports the packages one by one into a process that has plain PyTorch."""

import faulthandler
import functools
import gc
import importlib
import importlib.metadata
import sys
import traceback
from collections.abc import Callable, Iterator

from .ledger import Ledger
from .messages import Channel, FailedStep, Observation, Request, Step, UnreadableOperator
from .operators import as_kernel, describe_operators
from .packages import TORCH, describe_package, find_origin, is_bare_folder, package_of
from .watcher import Watcher

_LONGEST_REASON = 2000


def _import(module: str) -> None:
    importlib.import_module(module)
    if is_bare_folder(module):
        folder = next(iter(sys.modules[module].__path__))
        raise ImportError(f"{folder} has no __init__.py, so importing it runs no code")


def _autoload(entry: importlib.metadata.EntryPoint) -> None:
    entry.load()()


def _steps(modules: list[str], autoloads: bool) -> Iterator[tuple[Step, Callable[[], None]]]:
    for entry in importlib.metadata.entry_points(group="torch.backends") if autoloads else ():
        step = Step(entry.value, package_of(entry.module), is_autoloaded=True)
        yield step, functools.partial(_autoload, entry)
    for module in modules:
        step = Step(module, package_of(module), is_autoloaded=False)
        yield step, functools.partial(_import, module)


def _describe_failure(step: Step, error: BaseException) -> FailedStep:
    origin = find_origin(reversed(list(traceback.walk_tb(error.__traceback__))))
    reason = "".join(traceback.format_exception_only(error)).strip()[:_LONGEST_REASON]
    if isinstance(error, ModuleNotFoundError):
        reason += f" (in {sys.executable})"
    return FailedStep(step, origin.source if origin else "", reason)


def survey(channel: Channel, request: Request, autoloads: bool) -> Observation:
    ledger = Ledger()
    watcher = Watcher(ledger, request.modules)
    packages = {TORCH}
    failed_steps = []
    for step, run in _steps(request.modules, autoloads):
        if step.name in request.skipped:
            continue
        watcher.importing = step.name.partition(":")[0].strip()
        channel.send(step)
        # Just before the parent gives up, this shows where the import hangs.
        faulthandler.dump_traceback_later(0.95 * request.timeout, file=2)
        failure = None
        try:
            run()
        except BaseException as error:
            failure = _describe_failure(step, error)
        channel.send()
        faulthandler.cancel_dump_traceback_later()
        package = package_of(watcher.importing)
        packages.add(package)
        ledger.update_all(package)
        if failure is not None:
            failed_steps.append(failure._replace(step=step._replace(package=package)))

    # A Library that nothing holds takes its registrations with it, sooner or later.
    gc.collect()
    ledger.update_all(package_of(watcher.importing))
    operators = describe_operators(ledger)
    fallbacks = [as_kernel(each) for each in ledger.fallbacks if each.origin.package != TORCH]
    libraries = sorted(watcher.failed_libraries.values())
    packages |= {op.defined_by for op in operators if op.schema}
    packages |= {kernel.package for op in operators for kernel in op.kernels}
    packages |= {each.package for each in fallbacks} | {each.package for each in libraries}
    return Observation(
        [describe_package(name) for name in sorted(packages)],
        operators,
        fallbacks,
        ledger.defined_names(),
        failed_steps,
        libraries,
        [UnreadableOperator(name, *origin) for name, origin in sorted(ledger.unreadable.items())],
    )
