"""Runs one aten call in PyTorch and in opyard, and finds the first way in which they differ."""

import copy
import functools
from dataclasses import dataclass

import torch
from binding import CPU, DTYPES, META, Number, OpyardError, Result
from closeness import acceptable
from compare import describe, describe_call, shares_storage
from recording import name_of
from torch.utils._pytree import tree_leaves, tree_map

NOT_IMPLEMENTED, DATA_DEPENDENT = 5, 14
FAULTS = (10, 11, 13)  # a kernel that broke the rules, threw something else, or met a bug


@dataclass
class Difference:
    aspect: str  # error, accepted, unsupported, type, dtype, shape, strides, alias or values
    text: str
    result: int = 0
    on_meta: bool = False
    ours: torch.Tensor | None = None  # if the values differ


def can_be_passed(value):
    if isinstance(value, torch.Tensor):
        is_plain = value.layout == torch.strided and not (value.is_neg() or value.is_nested)
        return is_plain and value.is_cpu and value.dtype in DTYPES and not value._is_zerotensor()
    if isinstance(value, torch.dtype):
        return value in DTYPES
    if isinstance(value, torch.device):
        return value.type == "cpu"
    if isinstance(value, int):
        return -(2**63) <= value < 2**63
    return value is None or isinstance(value, float | str | torch.layout | torch.memory_format)


def significant_strides(tensor):
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    return [stride for size, stride in pairs if size > 1] if tensor.numel() else []


@functools.cache
def parameters_of(operator):
    """All by name, and the names of those that take tensors."""
    parameters = {each.name: each for each in operator._schema.arguments}
    return parameters, {name for name, each in parameters.items() if "Tensor" in str(each.type)}


class Call:
    def __init__(self, operator, args, kwargs):
        self.operator = operator
        self.name = name_of(operator)
        self.args, self.kwargs = tree_map(self._detached, (tuple(args), kwargs))
        self.parameters, self.tensor_parameters = parameters_of(operator)
        names = list(self.parameters)[: len(args)] + list(kwargs)
        self.given = dict(zip(names, (*self.args, *self.kwargs.values()), strict=True))
        self.written = [i for i, name in enumerate(names) if self.parameters[name].is_write]

    def __str__(self):
        return describe_call(self.name, self.args, self.kwargs)

    def __getitem__(self, name):
        """An argument by its name, given or not."""
        return self.given.get(name, self.parameters[name].default_value)

    def can_be_passed(self):
        return all(map(can_be_passed, tree_leaves((self.args, self.kwargs))))

    def difference(self, runtime):
        theirs, first = self._in_pytorch(self.args, self.kwargs)
        found = self._compare(self._in_opyard(runtime, CPU), theirs, first, CPU)
        if found or isinstance(theirs, Exception):
            return found
        found = self._compare(self._in_opyard(runtime, META), theirs, first, META)
        if found:
            found.on_meta = True
        return found

    @staticmethod
    def _detached(value):
        return value.detach() if getattr(value, "requires_grad", False) else value

    def _in_pytorch(self, args, kwargs):
        if self.written:
            args, kwargs = copy.deepcopy((args, kwargs))
        given = (*args, *kwargs.values())
        try:
            results = self.operator(*args, **kwargs)
        except Exception as error:
            return error, None
        count = len(self.operator._schema.returns)
        results = [results] if count == 1 else list(results or ())
        return results + [given[i] for i in self.written], given[0] if given else None

    def _in_opyard(self, runtime, device):
        def boxed(name):
            value = self.given[name]
            is_number = isinstance(value, bool | int | float)
            return Number(value) if is_number and name in self.tensor_parameters else value

        args = [boxed(name) for name in list(self.given)[: len(self.args)]]
        kwargs = {name: boxed(name) for name in self.kwargs}
        if device == META and "device" in self.parameters and self["device"] is None:
            kwargs["device"] = torch.device("cpu")  # which the binding turns into `device`
            kwargs = {k: v for k, v in kwargs.items() if k not in list(self.given)[: len(args)]}
        count = len(self.operator._schema.returns)
        try:
            return runtime.call_whole(self.name, args, kwargs, count, self.written, device)
        except OpyardError as error:
            return error

    def _compare(self, ours, theirs, first, device):
        if isinstance(ours, OpyardError):
            if isinstance(theirs, Exception) and ours.code not in FAULTS:
                return None
            if device == META and (ours.code == DATA_DEPENDENT or "no data" in str(ours)):
                return None
            aspect = "unsupported" if ours.code == NOT_IMPLEMENTED else "error"
            return Difference(aspect, str(ours).splitlines()[0])
        if isinstance(theirs, Exception):
            if "not implemented for '" in str(theirs):  # PyTorch lacks the dtype, and we do not
                return None
            return Difference("accepted", f"PyTorch says: {str(theirs).splitlines()[0]}")
        ours, theirs = tree_leaves(ours), tree_leaves(theirs)
        if len(ours) != len(theirs):
            return Difference("shape", f"{len(ours)} results, not {len(theirs)}")
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            if found := self._compare_one(*pair, index, first, device):
                found.result = index
                return found
        return None

    def _compare_one(self, ours, theirs, index, first, device):
        if theirs is None:  # an undefined tensor, which opyard does not have
            return None
        if not isinstance(ours, Result) or not isinstance(theirs, torch.Tensor):
            return (
                None if repr(ours) == repr(theirs) else Difference("type", f"{ours}, not {theirs}")
            )
        tensor = ours.tensor
        for aspect, read in (
            ("dtype", lambda each: each.dtype),
            ("shape", lambda each: each.shape),
            ("strides", significant_strides),
        ):
            if read(tensor) != read(theirs):
                return Difference(aspect, f"{describe(tensor)}, not {describe(theirs)}")
        if tensor.numel() and ours.is_alias != shares_storage(theirs, first):
            return Difference("alias", "it is an alias" if ours.is_alias else "it is no alias")
        if device == META or not self._has_values():
            return None
        same = self._equal(tensor, theirs, index)
        if same.all():
            return None
        text = f"{tensor[~same][:4].tolist()}, not {theirs[~same][:4].tolist()}"
        return Difference("values", text, ours=tensor)

    def _has_values(self):
        if "empty" in self.name or self.name.startswith("resize"):
            return False
        if torch.Tag.nondeterministic_seeded not in self.operator.tags:
            return True
        is_off = {"dropout_p": 0, "train": False}
        return any(name in self.parameters and self[name] == is_off[name] for name in is_off)

    def _equal(self, ours, theirs, index):
        def compute(arguments):
            results, _ = self._in_pytorch(*arguments)
            return None if isinstance(results, Exception) else tree_leaves(results)[index]

        return acceptable(self.name, ours, theirs, (self.args, self.kwargs), compute)
