"""From Dynamo's graph to a function that calls opyard's parts and PyTorch's other nodes."""

import collections
import dataclasses
import functools
import operator
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._decomp import _core_aten_decompositions_post_autograd
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func  # type: ignore[attr-defined]
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils._pytree import tree_leaves

from opyard._errors import OpyardWarning
from opyard.torch._compile import nodes, rewrites, sizes
from opyard.torch._compile.part import Part, count_fallback
from opyard.torch._compile.partition import Partition
from opyard.torch._compile.target import Target, choose
from opyard.torch._support import connect, naming_the_version

_ACTION = 'torch.compile(backend="opyard")'


@dataclasses.dataclass(frozen=True)
class CompiledGraph:
    """What the backend made of one graph."""

    kind: str  # "inference", "forward" or "backward"
    device: str
    parts: int
    nodes: int  # in the parts, without views
    left_to_pytorch: dict[str, int]  # how often each operator occurs


_compiled: collections.deque[CompiledGraph] = collections.deque(maxlen=1000)


def compiled_graphs() -> list[CompiledGraph]:
    """The last thousand graphs that torch.compile has given to opyard, the oldest first."""
    return list(_compiled)


def _decompositions(target: Target) -> dict[Any, Any]:
    """Of what opyard lacks. Random operators stay whole, and so draw as they do in eager mode."""
    defined = set(target.runtime._session.operators("aten::"))
    return {
        op: decomposition
        for op, decomposition in _core_aten_decompositions_post_autograd().items()
        if isinstance(op, torch._ops.OpOverload)
        and f"{op._schema.name}.{op._overloadname}" not in defined
        and torch.Tag.nondeterministic_seeded not in op.tags
    }


def _weights_of(graph: fx.Graph) -> set[fx.Node]:
    """The parameters, buffers and constants that the graph only reads."""
    traced: Any = torch._guards.TracingContext.get().fw_metadata
    inputs = graph.find_nodes(op="placeholder")
    written = {inputs[len(traced.tokens) + i] for i in traced.mutated_inp_runtime_indices}
    static = [inputs[i] for i in traced.static_input_indices] + graph.find_nodes(op="get_attr")
    return {
        node
        for node in static
        if isinstance(sizes.value_of(node), torch.Tensor)
        and not free_symbols(sizes.value_of(node))
        and node not in written
    }


def _computes(node: fx.Node) -> bool:
    is_call = node.op == "call_function" and not nodes.is_item(node)
    return is_call and not nodes.is_view(node) and bool(nodes.tensors_of(node))


def _name_of(node: fx.Node) -> str:
    op: Any = node.target
    return str(op.name() if hasattr(op, "name") else op.__name__)


def _call(graph: fx.Graph, function: Callable[..., Any], arguments: list[Any]) -> fx.Node:
    def call_opyard(*given: Any) -> Any:  # fx writes a call only to what has a name
        return function(*given)

    return graph.call_function(call_opyard, tuple(arguments))


def _assemble(target: Target, partition: Partition, frozen: set[fx.Node]) -> fx.Graph:
    graph = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    for turn, members in enumerate(partition.turns):
        if turn % 2 == 0:
            for node in partition.with_views(members):
                if target.is_remote and _computes(node):
                    _call(graph, functools.partial(count_fallback, target), [_name_of(node)])
                if node not in copies:
                    copies[node] = graph.node_copy(node, copies.__getitem__)
        elif (piece := partition.piece(turn)).outputs:
            inputs = [copies[node] for node in piece.inputs]
            results = _call(graph, Part(target, piece, frozen), inputs)
            for i, node in enumerate(piece.outputs):
                copies[node] = graph.call_function(operator.getitem, (results, i))
    return graph


def _report(target: Target, kind: str, partition: Partition) -> None:
    left = collections.Counter(
        _name_of(node) for members in partition.turns[::2] for node in members if _computes(node)
    )
    if left and target.is_strict:
        raise NotImplementedError(
            f"opyard leaves {', '.join(left)} to PyTorch in this {kind} graph, and the option "
            '"strict" forbids that.'
        )
    parts = [members for members in partition.turns[1::2] if members]
    count = sum(_computes(node) for members in parts for node in members)
    _compiled.append(CompiledGraph(kind, str(target.device), len(parts), count, dict(left)))


def _compile_aten(target: Target, kind: str, module: fx.GraphModule, _: list[Any]) -> Any:
    graph = module.graph
    if target.freezes and kind == "forward":
        warnings.warn(
            "the weights are not frozen, because the call records gradients. For inference, call "
            "the model under torch.no_grad().",
            OpyardWarning,
            stacklevel=1,
        )
    frozen = _weights_of(graph) if target.freezes and kind == "inference" else set()
    rewrites.apply(graph)
    symbols = sizes.find_symbols(graph)
    sizes.derive_from_inputs(graph, symbols)
    partition = Partition(graph, nodes.Support(target, symbols), frozen, symbols)
    _report(target, kind, partition)
    return make_boxed_func(fx.GraphModule(module, _assemble(target, partition, frozen)).forward)


def compile_graph(
    module: fx.GraphModule,
    example_inputs: list[Any],
    options: dict[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    values = tree_leaves([node.meta.get("example_value") for node in module.graph.nodes])
    devices = {value.device for value in values if isinstance(value, torch.Tensor)}
    target = choose(options or {}, mode, devices)
    with naming_the_version(_ACTION):
        connect()
        return aot_autograd(
            inference_compiler=functools.partial(_compile_aten, target, "inference"),
            fw_compiler=functools.partial(_compile_aten, target, "forward"),
            bw_compiler=naming_the_version(_ACTION)(
                functools.partial(_compile_aten, target, "backward")
            ),
            decompositions=_decompositions(target),
        )(module, example_inputs)
