"""Describes the operators that packages have defined, or have given a kernel."""

from collections.abc import Iterator

import torch
from torch._library import custom_ops
from torch._library import utils as library_utils
from torch._subclasses import fake_impls

from .dumps import DEFINITION
from .ledger import Entry, Ledger
from .messages import Kernel, Operator
from .packages import TORCH


def as_kernel(entry: Entry) -> Kernel:
    return Kernel(entry.registration.key, *entry.origin, entry.registration.is_fallthrough)


def _is_placeholder(entry: Entry, custom: custom_ops.CustomOpDef | None) -> bool:
    """`custom_op` registers kernels that raise errors until a fake or a backward is supplied."""
    if custom is None or not entry.is_custom_ops():
        return False
    supplied = {"Meta": custom._abstract_fn, "Autograd": custom._backward_fn}
    return supplied.get(entry.registration.key, True) is None


def _kernels(entries: list[Entry], custom: custom_ops.CustomOpDef | None) -> Iterator[Kernel]:
    """`custom_op` registers some of its own machinery again, which overrides nobody's kernel."""
    oldest = {each.registration.key: each for each in entries if each.is_custom_ops()}
    for entry in entries:
        key = entry.registration.key
        is_repeated = entry.is_custom_ops() and entry is not oldest[key]
        if key != DEFINITION and not is_repeated and not _is_placeholder(entry, custom):
            yield as_kernel(entry)
            yield from (Kernel(key, *origin, is_fallthrough=False) for origin in entry.replaced)


def _has_generated_fake(name: str) -> bool:
    try:
        op = library_utils.lookup_op(name)
    except AttributeError:  # its name is also that of an attribute of torch.ops
        return False
    has_rule = op in fake_impls.op_implementations_dict
    return has_rule or library_utils.can_generate_trivial_fake_impl(op)


def _holds_tensors(parameter: torch._C.Argument) -> bool:
    return "Tensor" in str(parameter.type)


def _describe(name: str, entries: list[Entry]) -> Operator:
    custom = custom_ops.OPDEFS.get(name)
    kernels = sorted(_kernels(entries, custom), key=lambda kernel: kernel.key)
    definition, origin, _ = entries[0]
    if definition.key != DEFINITION:
        return Operator(name, kernels)
    base, _, overload = name.partition(".")
    schema = torch._C._dispatch_find_schema_or_throw(base, overload).schema()
    return Operator(
        name,
        kernels,
        definition.schema,
        *origin,
        takes_tensors=any(map(_holds_tensors, schema.arguments)),
        gives_tensors=schema.is_mutable or any(map(_holds_tensors, schema.returns)),
        is_custom_op=custom is not None,
        has_generated_fake=_has_generated_fake(name),
    )


def describe_operators(ledger: Ledger) -> list[Operator]:
    return [
        _describe(name, entries)
        for name, entries in sorted(ledger.operators.items())
        if any(each.origin.package != TORCH for each in entries)
    ]
