"""Writes a .pt2 file of any length directly, since PyTorch takes minutes to export a long one."""

import json
import math
import struct
import zipfile
from pathlib import Path
from typing import Any

ROWS, WIDTH = 4, 16
FLOAT32 = STRIDED = 7


def meta_of(*sizes: int) -> dict[str, Any]:
    return {
        "dtype": FLOAT32,
        "sizes": [{"as_int": size} for size in sizes],
        "strides": [{"as_int": math.prod(sizes[dim + 1 :])} for dim in range(len(sizes))],
        "storage_offset": {"as_int": 0},
        "layout": STRIDED,
        "device": {"type": "cpu", "index": None},
        "requires_grad": False,
    }


def tensor(name: str) -> dict[str, Any]:
    return {"as_tensor": {"name": name}}


class Graph:
    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.values = {"x": meta_of(ROWS, WIDTH)}
        self.weights: dict[str, int] = {}  # each one's count of elements

    def weight(self, *sizes: int) -> str:
        name = f"w{len(self.weights)}"
        self.values[name] = meta_of(*sizes)
        self.weights[name] = math.prod(sizes)
        return name

    def call(self, op: str, /, **arguments: str | dict[str, Any]) -> str:
        """A string names a tensor. The result has the shape of x."""
        name = f"n{len(self.nodes)}"
        self.values[name] = self.values["x"]
        inputs = [
            {"name": key, "arg": tensor(value) if isinstance(value, str) else value, "kind": 1}
            for key, value in arguments.items()
        ]
        target = f"torch.ops.aten.{op}"
        self.nodes.append(
            {"name": name, "target": target, "inputs": inputs, "outputs": [tensor(name)]}
        )
        return name

    def linear(self, x: str) -> str:
        weight, bias = self.weight(WIDTH, WIDTH), self.weight(WIDTH)
        return self.call("linear.default", input=x, weight=weight, bias=bias)

    def block(self, x: str) -> str:
        """Ten nodes, with work for each pass: fusions, a write, an identity, a view, a constant."""
        y = self.call("relu_.default", self=self.linear(x))
        y = self.call("dropout.default", input=y, p={"as_float": 0.1}, train={"as_bool": False})
        y = self.call("add.Tensor", self=self.linear(y), other=x)
        y = self.call("view.default", self=y, size={"as_ints": [ROWS, WIDTH]})
        gate = self.call("sigmoid.default", self=self.weight(ROWS, WIDTH))
        y = self.call("mul.Tensor", self=y, other=gate)
        y = self.call("sub.Tensor", self=y, other="x")
        return self.call("tanh.default", self=y)


def model_of(graph: Graph, output: str) -> dict[str, Any]:
    parameters = [
        {"parameter": {"arg": {"name": name}, "parameter_name": name}} for name in graph.weights
    ]
    return {
        "schema_version": {"major": 8, "minor": 20},
        "range_constraints": {},
        "graph_module": {
            "graph": {
                "inputs": [tensor(name) for name in [*graph.weights, "x"]],
                "outputs": [tensor(output)],
                "nodes": graph.nodes,
                "tensor_values": graph.values,
                "sym_int_values": {},
                "sym_bool_values": {},
                "sym_float_values": {},
            },
            "signature": {
                "input_specs": [*parameters, {"user_input": {"arg": tensor("x")}}],
                "output_specs": [{"user_output": {"arg": tensor(output)}}],
            },
            "module_call_graph": [],
        },
    }


def write(path: Path, nodes: int) -> None:
    graph, output = Graph(), "x"
    while len(graph.nodes) < nodes:
        output = graph.block(output)
    config = {
        name: {"path_name": name, "use_pickle": False, "tensor_meta": graph.values[name]}
        for name in graph.weights
    }
    members: dict[str, str | bytes] = {
        "archive_format": "pt2",
        "archive_version": "0",
        "byteorder": "little",
        "models/model.json": json.dumps(model_of(graph, output)),
        "data/weights/model_weights_config.json": json.dumps({"config": config}),
        "data/constants/model_constants_config.json": json.dumps({"config": {}}),
    }
    for name, count in graph.weights.items():
        members[f"data/weights/{name}"] = struct.pack("<f", 1 / WIDTH) * count
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"long/{name}", content)
