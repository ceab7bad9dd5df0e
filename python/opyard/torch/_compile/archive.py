"""Writes a part of a graph as a .pt2 archive in memory.

torch.export would trace the part again, which takes as long as all the rest of a compilation.
"""

import io
import json
import math
import operator
import zipfile
from collections.abc import Sequence
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
from torch import fx

from opyard._creation import from_dlpack
from opyard.torch._arguments import by_name
from opyard.torch._compile.sizes import hint_of, value_of
from opyard.torch._support import CPU

Json = dict[str, Any]
aten: Any = torch.ops.aten

_SCHEMA_VERSION = {"major": 8, "minor": 0}
_STRIDED = 7
_DTYPES = {
    torch.uint8: 1,
    torch.int8: 2,
    torch.int16: 3,
    torch.int32: 4,
    torch.int64: 5,
    torch.float16: 6,
    torch.float32: 7,
    torch.float64: 8,
    torch.bool: 12,
    torch.bfloat16: 13,
}
_MEMORY_FORMATS = {
    torch.contiguous_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
    torch.preserve_format: 4,
}
# Inside a program opyard chooses the strides, which need not allow a view.
_VIEWS_OF_ANY_SHAPE = (aten.view.default, aten._unsafe_view.default)


class _UnwritableError(Exception):
    pass


def _name(node: fx.Node) -> str:
    """The results of a node with several are named after it, whether or not anything uses them."""
    if node.target is operator.getitem:
        return f"{node.all_input_nodes[0].name}.{node.args[1]}"
    return node.name


def _named(node: fx.Node) -> Json:
    value = value_of(node)
    if isinstance(value, torch.Tensor):
        return {"as_tensor": {"name": _name(node)}}
    kind = "as_sym_float" if isinstance(value, float | torch.SymFloat) else "as_sym_int"
    return {kind: {"as_name": _name(node)}}


def _list(items: list[Json]) -> Json:
    kinds = {kind for item in items for kind in item}
    if kinds == {"as_int", "as_sym_int"}:
        return {"as_sym_ints": [item.get("as_sym_int", item) for item in items]}
    if "as_none" in kinds and kinds <= {"as_none", "as_tensor"}:
        return {"as_optional_tensors": items}
    if len(kinds) > 1:
        raise _UnwritableError
    kind = next(iter(kinds), "as_int")
    return {f"{kind}s": [item[kind] for item in items]}


def _argument(value: Any) -> Json:
    match value:
        case fx.Node():
            return _named(value)
        case list() | tuple():
            return _list([_argument(item) for item in value])
        case None:
            return {"as_none": True}
        case bool():
            return {"as_bool": value}
        case int() if -(2**63) <= value < 2**63:
            return {"as_int": value}
        case float():
            return {"as_float": value if math.isfinite(value) else json.dumps(value)}
        case str():
            return {"as_string": value}
        case torch.dtype() if value in _DTYPES:
            return {"as_scalar_type": _DTYPES[value]}
        case torch.memory_format():
            return {"as_memory_format": _MEMORY_FORMATS[value]}
        case torch.layout() if value == torch.strided:
            return {"as_layout": _STRIDED}
        case torch.device():
            return {"as_device": {"type": "cpu"}}  # a program puts its own in its place
    raise _UnwritableError


def _arguments(node: fx.Node) -> list[Json]:
    arguments = by_name(node.target, node.args, node.kwargs)
    if arguments.get("pin_memory"):
        raise _UnwritableError
    if node.target in _VIEWS_OF_ANY_SHAPE:
        arguments["shape"] = arguments.pop("size")
    return [{"name": name, "arg": _argument(value)} for name, value in arguments.items()]


def can_write(node: fx.Node) -> bool:
    try:
        _arguments(node)
    except _UnwritableError:
        return False
    return True


def _size(size: Any) -> Json:
    if not isinstance(size, torch.SymInt) or size.node.expr.is_number:
        return {"as_int": hint_of(size)}
    return {"as_expr": {"expr_str": sympy.srepr(size.node.expr), "hint": {"as_int": hint_of(size)}}}


def _description(tensor: torch.Tensor) -> Json:
    return {
        "dtype": _DTYPES[tensor.dtype],
        "layout": _STRIDED,
        "sizes": [_size(size) for size in tensor.shape],
        "strides": [_size(stride) for stride in tensor.stride()],
        "storage_offset": _size(tensor.storage_offset()),
    }


class _GraphWriter:
    def __init__(self) -> None:
        self.tensors: Json = {}
        self.ints: Json = {}
        self.ranges: Json = {}

    def input(self, node: fx.Node) -> Json:
        value = value_of(node)
        if isinstance(value, torch.Tensor):
            self.tensors[_name(node)] = _description(value)
        elif isinstance(value, int | torch.SymInt):
            self.ints[_name(node)] = _size(value)
        if isinstance(value, torch.SymInt) and value.node.expr.is_Symbol:
            symbol: Any = value.node
            bounds = symbol.shape_env.bound_sympy(symbol.expr)
            self.ranges[str(symbol.expr)] = {
                key: int(bound)
                for key, bound in (("min_val", bounds.lower), ("max_val", bounds.upper))
                if isinstance(bound, sympy.Integer)
            }
        return _named(node)

    def _result(self, name: str, value: torch.Tensor | None) -> Json:
        if value is None:
            return _argument(None)
        self.tensors[name] = _description(value)
        return {"as_tensor": {"name": name}}

    def call(self, node: fx.Node) -> Json:
        op: Any = node.target
        value = value_of(node)
        if isinstance(value, torch.Tensor):
            results = [self._result(node.name, value)]
        else:
            results = [self._result(f"{node.name}.{i}", each) for i, each in enumerate(value)]
            results = [_list(results)] if len(op._schema.returns) == 1 else results
        target = f"torch.ops.{aten.reshape.default if op in _VIEWS_OF_ANY_SHAPE else op}"
        return {"name": node.name, "target": target, "inputs": _arguments(node), "outputs": results}


def describe(
    weights: Sequence[fx.Node],
    inputs: Sequence[fx.Node],
    nodes: Sequence[fx.Node],
    outputs: Sequence[fx.Node],
) -> str:
    """The program's JSON, which is the same whatever values the weights have."""
    writer = _GraphWriter()
    graph = {
        "inputs": [writer.input(node) for node in (*weights, *inputs)],
        "nodes": [writer.call(node) for node in nodes if node.target is not operator.getitem],
        "outputs": [_named(node) for node in outputs],
        "tensor_values": writer.tensors,
        "sym_int_values": writer.ints,
    }
    parameters = [
        {"parameter": {"arg": {"name": node.name}, "parameter_name": f"weight{i}"}}
        for i, node in enumerate(weights)
    ]
    signature = {
        "input_specs": parameters + [{"user_input": {"arg": _named(node)}} for node in inputs],
        "output_specs": [{"user_output": {"arg": _named(node)}} for node in outputs],
    }
    module = {"graph": graph, "signature": signature, "module_call_graph": []}
    return json.dumps(
        {
            "schema_version": _SCHEMA_VERSION,
            "graph_module": module,
            "range_constraints": writer.ranges,
        }
    )


def pack(program: str, weights: Sequence[torch.Tensor]) -> memoryview:
    content = io.BytesIO()
    config = {}
    with zipfile.ZipFile(content, "w") as archive:
        for i, weight in enumerate(weights):
            dense = torch.empty(weight.shape, dtype=weight.dtype, device=CPU).copy_(weight.detach())
            name = f"weight{i}"
            config[name] = {
                "path_name": name,
                "use_pickle": False,
                "tensor_meta": _description(dense),
            }
            raw = from_dlpack(dense.view(-1).view(torch.uint8))
            archive.writestr(f"data/weights/{name}", memoryview(raw))
        for name, text in {
            "archive_format": "pt2",
            "archive_version": "0",
            "byteorder": "little",
            "models/model.json": program,
            "data/weights/model_weights_config.json": json.dumps({"config": config}),
            "data/constants/model_constants_config.json": json.dumps({"config": {}}),
        }.items():
            archive.writestr(name, text)
    return content.getbuffer()
