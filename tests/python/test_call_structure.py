"""Arguments and results have the structure that the file describes."""

import collections
import dataclasses
import enum
import json
import types

import numpy as np
import pytest
from program_files import edited

import opyard

LEAF = {"type": None, "context": None, "children_spec": []}
# dynamic.pt2 takes these only in this order. It gives two tensors, 3 and None.
X, Y, Z = (np.ones(shape, dtype=np.float32) for shape in ((1, 2), (1, 4), 3))

Point = collections.namedtuple("Point", "y x")


class Colour(enum.Enum):
    RED = 1


@dataclasses.dataclass
class Pair:
    second: object
    first: object
    extra: object = None


def node(kind, context, *children):
    return {"type": kind, "context": json.dumps(context), "children_spec": children}


def a_tuple(*children):
    return node("builtins.tuple", None, *children)


def a_list(*children):
    return node("builtins.list", None, *children)


def a_dict(keys, kind="builtins.dict"):
    return node(kind, keys, *[LEAF] * len(keys))


def a_defaultdict(keys, module="builtins", name="list"):
    context = {"default_factory_module": module, "default_factory_name": name, "dict_context": keys}
    return a_dict(keys, "collections.defaultdict") | {"context": context}


NAMEDTUPLE = a_tuple(LEAF, LEAF) | {"type": "collections.namedtuple", "context": "my.Point"}
DATACLASS = node("my.Pair", [["first", "second"], ["extra"]], LEAF, LEAF)
RED = {"__enum__": True, "fqn": f"{__name__}:Colour", "name": "RED"}


@pytest.fixture
def load(tmp_path):
    def load(args=None, kwargs=None, result=None, guards=()):
        args, kwargs = {"x": LEAF, "y": LEAF, "z": LEAF} if args is None else args, kwargs or {}
        with edited("dynamic", tmp_path / "a.pt2") as model:
            module = model["graph_module"]
            module["treespec_namedtuple_fields"] = {"my.Point": {"field_names": ["x", "y"]}}
            signature = module["module_call_graph"][0]["signature"]
            signature["forward_arg_names"] = [*args, *kwargs]
            keywords = node("builtins.dict", list(kwargs), *kwargs.values())
            signature["in_spec"] = json.dumps([1, a_tuple(a_tuple(*args.values()), keywords)])
            if result:
                signature["out_spec"] = json.dumps([1, result])
            model["guards_code"] = guards
        return opyard.load(tmp_path / "a.pt2")

    return load


def is_right(result):
    return result[0].tolist() == [[3, 4]]


def test_keywords_go_only_by_name(load):
    model = load({"x": LEAF}, {"b": LEAF, "a": LEAF})
    assert is_right(model(X, a=Z, b=Y))
    assert is_right(model(a=Z, x=X, b=Y))
    for args, kwargs, error, words in [
        ((X, Y, Z), {}, TypeError, r"takes \(x, \*, b, a\), but is given 3 by position"),
        ((X,), {"b": Y, "c": Z}, TypeError, 'is given "c"'),
        ((X,), {"x": X}, TypeError, '"x" is given twice'),
        ((X,), {"b": Y}, ValueError, '"a" is missing'),
    ]:
        with pytest.raises(error, match=words):
            model(*args, **kwargs)


def test_empty_containers_keep_their_places(load):
    args = {"x": LEAF, "past": a_list(), "rest": a_list(LEAF, a_dict([]), LEAF)}
    model = load(args, result=a_tuple(LEAF, a_tuple(), a_list(LEAF, a_dict([])), a_dict([0, 1])))
    _, nothing, (_, empty), last = result = model(X, [], [Y, {}, Z])
    assert is_right(result)
    assert (nothing, empty, last, type(result[2])) == ((), {}, {0: 3, 1: None}, list)
    with pytest.raises(TypeError, match=r'"past" is list of length 1, but .* of length 0'):
        model(X, [X], [Y, {}, Z])
    with pytest.raises(TypeError, match=r'"rest\[1\]" is None, but the export took the keys'):
        model(X, [], [Y, None, Z])


@pytest.mark.parametrize(
    ("tree", "source", "right", "wrong"),
    [
        (a_dict(["K", "k"]), "['k']", {"k": Y, "K": X}, {"K": X}),
        (a_dict([1, "1"]), "['1']", {"1": Y, 1: X}, [X, Y]),
        (a_dict([None, 2.5]), "[2.5]", {2.5: Y, None: X}, {2.5: Y, None: X, 0: X}),
        (a_dict([[1], [True, "a"]]), "[(True, 'a')]", {(True, "a"): Y, (1,): X}, {}),
        (a_dict(["", "it's]\n\0é"]), r"""["it's]\n\x00é"]""", {"": X, "it's]\n\0é": Y}, X),
        (a_dict([1, RED]), "[<Colour.RED: 1>]", {Colour.RED: Y, 1: X}, {1: X}),
        (a_dict([1, RED | {"fqn": "gone:Colour"}]), "[<Colour.RED: 1>]", {Colour.RED: Y, 1: X}, {}),
        (
            a_dict(["a", "b"], "collections.OrderedDict"),
            "['b']",
            types.MappingProxyType({"b": Y, "a": X}),
            collections.OrderedDict(b=Y, a=X),
        ),
        (
            a_defaultdict(["a", "b"]),
            "['b']",
            collections.defaultdict(list, b=Y, a=X),
            collections.defaultdict(lambda: Y, a=X),
        ),
        (node("collections.deque", 5, LEAF, LEAF), "[1]", collections.deque([X, Y]), [X]),
        (NAMEDTUPLE, ".y", Point(y=Y, x=X), Pair(Y, X)),
        (DATACLASS, ".second", Pair(Y, X), Pair(Y, X, extra=Z)),
        (a_dict(["first", "second"], "my.Output"), ".second", Pair(Y, X), {"first": X}),
        (node("my.Box", {"any": "thing"}, LEAF, LEAF), "[1]", (X, Y), object()),
    ],
)
def test_containers_as_arguments_and_in_guards(load, tree, source, right, wrong):
    model = load({"p": tree, "z": LEAF}, guards=[f"L['p']{source}.size()[1] == 4"])
    assert is_right(model(right, Z))
    with pytest.raises(TypeError, match='the argument "p" is'):
        model(wrong, Z)
    model = load({"p": tree, "z": LEAF}, guards=[f"L['p']{source}.size()[1] == 2"])
    with pytest.raises(ValueError, match=r"assumed y.shape\[1\] == 2"):
        model(right, Z)


def test_guards_on_variadic_arguments(load):
    guard = "L['rest'][0].size()[1] + L['more']['K'].size()[1] * L['more']['k'].size()[0] == "
    model = load({"rest_0": LEAF}, {"K": LEAF, "k": LEAF}, guards=[guard + "14"])
    assert is_right(model(X, k=Z, K=Y))
    with pytest.raises(ValueError, match="does not hold"):
        load({"rest_0": LEAF}, {"K": LEAF, "k": LEAF}, guards=[guard + "15"])(X, k=Z, K=Y)


def test_containers_as_results(load):
    def last(tree):
        return load(result=a_tuple(LEAF, LEAF, tree))(X, Y, Z)[2]

    assert last(a_dict([[1, None], RED])) == {(1, None): 3, Colour.RED: None}
    assert repr(last(node("collections.deque", 5, LEAF, LEAF))) == "deque([3, None], maxlen=5)"
    assert type(last(a_dict(["b", "a"], "collections.OrderedDict"))) is collections.OrderedDict
    assert last(a_defaultdict(["a", "b"]))["c"] == []
    assert last(a_defaultdict(["a", "b"], "os", "abort")).default_factory is None
    assert repr(last(NAMEDTUPLE)) == "Point(x=3, y=None)"
    pair = last(DATACLASS)
    assert (pair.first, pair.extra, tuple(pair)) == (3, None, (3, None))
    output = last(a_dict(["logits", "cache"], "my.Output"))
    assert (output["logits"], output.logits, output[0]) == (3, 3, 3)
    assert output == {"logits": 3, "cache": None}


def test_an_int_argument_may_pass_64_bits(tmp_path):
    def run(count, most=None):
        with edited("arguments", tmp_path / "a.pt2") as model:
            (bounds,) = model["range_constraints"].values()
            bounds["max_val"] = most
        return opyard.load(tmp_path / "a.pt2")(np.zeros(3, np.float32), count).tolist()

    assert run(2**63) == [2.0**63] * 3
    assert run(-(2**70)) == [-(2.0**70)] * 3
    with pytest.raises(IndexError, match=f"count is {2**64}, but must be at most 9"):
        run(2**64, most=9)
    with pytest.raises(TypeError, match='"count" is'):
        run("3")


def test_a_damaged_tree_is_refused_at_load(load):
    with pytest.raises(OSError, match=r"a\.pt2: its description .* is damaged"):
        load({"p": node("builtins.dict", ["a"], LEAF, LEAF), "z": LEAF})


def test_classes_that_pytorch_knows_come_back_as_themselves(torch, tmp_path):
    @dataclasses.dataclass
    class Ends:
        low: object
        high: object

    class Scaled:
        def __init__(self, tensor, factor):
            self.tensor, self.factor = tensor, factor

    class Model(torch.nn.Module):
        def forward(self, scaled):
            x = scaled.tensor * scaled.factor
            return Ends(x.min(), x.max()), Scaled(x, 1)

    pytree = torch.utils._pytree
    torch.export.register_dataclass(Ends, serialized_type_name="tests.Ends")
    pytree.register_pytree_node(
        Scaled,
        lambda scaled: ([scaled.tensor], scaled.factor),
        lambda items, factor: Scaled(*items, factor),
        serialized_type_name="tests.Scaled",
        flatten_with_keys_fn=lambda s: ([(pytree.GetAttrKey("tensor"), s.tensor)], s.factor),
    )
    x = torch.tensor([1.0, 3.0, 2.0])
    program = torch.export.export(Model(), (Scaled(x, 2),))
    program.example_inputs = None  # a local class cannot be pickled
    torch.export.save(program, tmp_path / "m.pt2")
    model = opyard.load(tmp_path / "m.pt2")

    ends, scaled = model(Scaled(x, 2))
    assert (type(ends), ends.low.item(), ends.high.item()) == (Ends, 2, 6)
    assert (type(scaled), scaled.tensor.tolist(), scaled.factor) == (Scaled, [2, 6, 4], 1)
    with pytest.raises(TypeError, match=r"the context 3, but .* the context 2"):
        model(Scaled(x, 3))
