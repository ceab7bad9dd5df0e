"""Finding operators, and binding a call's arguments."""

import copy
import pickle

import numpy as np
import pytest

import opyard

aten = opyard.ops.aten


@pytest.fixture
def x():
    return opyard.tensor([1.0, 2.0])


def test_keywords_and_defaults(x):
    assert aten.add.Tensor(x, x).tolist() == [2, 4]
    assert aten.add.Tensor(x, x, alpha=2).tolist() == [3, 6]
    assert aten.sub(other=x, self=x * 5).tolist() == [4, 8]
    assert aten.add(x, x, **{"".join(["al", "pha"]): 3}).tolist() == [4, 8]
    assert aten.slice(x, end=1).tolist() == [1]
    assert aten.div(x, 2, rounding_mode="floor").tolist() == [0, 1]


def test_the_tree_is_cached_and_listed(lib, rt):
    add = rt.ops.aten.add
    assert "aten" in dir(rt.ops) and "relu" in dir(rt.ops.aten)
    assert {"Scalar", "Tensor"} <= set(dir(add)) and dir(rt.ops.aten.t) == ["default"]
    op = lib.define("__and__(Tensor x) -> Tensor", tags=["pointwise"])
    assert rt.ops.aten.add is add and getattr(rt.ops.demo, "__and__").default is op  # noqa: B009
    assert (op.name, op.tags) == ("demo::__and__", ("pointwise",))
    assert op.schema == "demo::__and__(Tensor x) -> Tensor"
    assert repr(add.Tensor) == "<opyard.Operator aten::add.Tensor>"


@pytest.mark.parametrize(
    ("node", "word", "message"),
    [
        (opyard.ops, "atne", 'Did you mean "aten"'),
        (aten, "rleu", 'aten::rleu is not defined. Did you mean "relu"'),
        (aten, "add.Tensor", "not defined"),
        (aten, "\ud800", "ud800 is not defined"),
        (aten.add, "tensor", 'no overload "tensor". Did you mean "Tensor"'),
        (aten.add, "default", "It has Scalar, Scalar_out, Tensor"),
    ],
)
def test_a_wrong_name_suggests_the_nearest(node, word, message):
    with pytest.raises(AttributeError, match=message):
        getattr(node, word)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: aten.add.Tensor(x), 'argument "other" is missing'),
        (lambda x: aten.add.Tensor(x, x, 2), 'given 3. Give "alpha" by name'),
        (lambda x: aten.add.Tensor(x, x, alhpa=2), 'no argument "alhpa". Did you mean "alpha"'),
        (lambda x: aten.add.Tensor(x, x, self=x), '"self" is given twice'),
        (lambda x: aten.add.Tensor(x, "2"), '"other" must be of type Tensor, but it is str'),
        (lambda x: aten.add(x, None), r"(?s)no overload of aten::add.*add\.Tensor.*add\.Scalar"),
        (lambda x: aten.add(x, 1j), "it is complex"),
        (lambda x: aten.add.Tensor(x, x, **{"\ud800": 1}), "no argument .*ud800"),
        (lambda x: aten.zeros([2], dtype="\ud800"), "ScalarType"),
        (lambda x: aten.relu(2.0), "must be of type Tensor, but it is float"),
        (lambda x: aten.view(x, [2.0]), r"SymInt\[\], but it is a list of 1: float"),
        (lambda x: aten.zeros(2), r"SymInt\[\], but it is int"),
        (lambda x: aten.zeros([2], dtype="cpu"), "ScalarType"),
        (lambda x: aten.sum(x, [0], 2), "must be of type bool"),
        (lambda x: aten.copy_(2, x), "must be of type Tensor"),
    ],
)
def test_arguments_that_do_not_fit(x, call, message):
    with pytest.raises(TypeError, match=message):
        call(x)


def test_an_integer_that_is_too_large_names_its_argument(x):
    with pytest.raises(OverflowError, match='argument "alpha" of aten::add'):
        aten.add.Tensor(x, x, alpha=2**63)


@pytest.mark.parametrize("op", ["add", "sub", "mul", "div"])
@pytest.mark.parametrize("dtype", ["int8", "int64", "float16", "float32"])
@pytest.mark.parametrize("number", [3, 2.5, np.float32(2.5), np.int64(3)])
def test_numbers_promote_as_in_pytorch(torch, op, dtype, number):
    t = torch.tensor([1, 2], dtype=getattr(torch, dtype))
    for arguments in [(t, number), (number, t)]:
        expected = getattr(torch.ops.aten, op).Tensor(*arguments)
        for ours in (getattr(aten, op), getattr(aten, op).Tensor):
            torch.testing.assert_close(torch.from_dlpack(ours(*arguments)), expected)


def test_an_overload_that_fits_exactly_wins(lib, rt):
    for type_ in ["Scalar", "float", "int", "bool", "Device", "str", "Tensor", "int[2]"]:
        name = "ints" if "[" in type_ else type_
        op = lib.define(f"f.{name}({type_} v) -> str")
        lib.impl(op, lambda v, name=name: name)
    given = [
        1.5,
        1,
        True,
        "cpu",
        opyard.device("cpu"),
        np.ones(()),
        (1, 2),
        np.float32(1),
        np.True_,
    ]
    wanted = ["float", "int", "bool", "str", "Device", "Tensor", "ints", "float", "bool"]
    assert [rt.ops.demo.f(each) for each in given] == wanted


@pytest.mark.parametrize(
    ("type_", "given", "expected"),
    [
        ("int", -(2**63), -(2**63)),
        ("SymInt", np.int32(3), 3),
        ("float", 2, 2.0),
        ("bool", 1, True),
        ("Scalar", True, True),
        ("str", "naïve\0", "naïve\0"),
        ("int[2]", 3, [3, 3]),
        ("int[]", range(20), list(range(20))),
        ("int[]?", None, None),
        ("float[]", (1, 2.5), [1.0, 2.5]),
        ("bool[]", [True], [True]),
        ("str?[][]", [["a", None], []], [["a", None], []]),
        ("(int, (str, float))[]", [[1, ["a", 2]]], [(1, ("a", 2.0))]),
        ("ScalarType", np.float16, opyard.float16),
        ("ScalarType", np.dtype(bool), opyard.bool),
        ("ScalarType", "int8", opyard.int8),
        ("Device", "CUDA:1", opyard.device("cuda", 1)),
        ("Layout", opyard.strided, opyard.strided),
        ("MemoryFormat", opyard.channels_last, opyard.channels_last),
    ],
)
def test_each_type_passes_through_a_kernel(lib, type_, given, expected):
    op = lib.define(f"echo({type_} v) -> ({type_}, int)")
    lib.impl(op, lambda v: (v, 0))
    assert repr(op(given)) == repr((expected, 0))


def test_more_values_than_fit_on_the_stack(lib):
    names = [f"a{i}" for i in range(40)]
    op = lib.define(f"many(str {', str '.join(names)}) -> ({', '.join(['str'] * 40)})")
    lib.impl(op, lambda *values: values)
    assert op(*names) == tuple(names)


def test_pytorchs_own_dtypes_and_devices(torch):
    made = aten.zeros([1], dtype=torch.bfloat16, device=torch.device("meta"), layout=torch.strided)
    assert (made.dtype, made.device) == (opyard.bfloat16, opyard.device("meta"))


def test_constants_survive_copying():
    for each in (opyard.float32, opyard.strided, opyard.device("cuda:1")):
        assert pickle.loads(pickle.dumps(each)) is copy.deepcopy(each) is each
    assert (opyard.device("cuda:1").type, opyard.device("cuda:1").index) == ("cuda", 1)
    with pytest.raises(ValueError, match="cuda:x"):
        opyard.device("cuda:x")


def test_a_held_operator_follows_its_definition(rt):
    with opyard.Library("demo", runtime=rt) as first:
        op = first.define("f(int n) -> int")
        first.impl(op, lambda n: n + 1)
        group = rt.ops.demo.f
        assert group(1) == 2
    assert not hasattr(rt.ops, "demo")
    for gone in (op, group):
        with pytest.raises(opyard.NotFoundError, match="demo::f is not defined"):
            gone(1)
    second = opyard.Library("demo", runtime=rt)
    second.impl(second.define("f(str s, int n=2) -> str"), lambda s, n: s * n)
    assert op("a") == group("a") == "aa"


def test_an_argument_may_change_the_runtime_while_it_is_read(lib, rt):
    class Meddler:
        def __index__(self):
            sizes.clear()
            lib.close()
            with pytest.raises(RuntimeError, match="while a call"):
                rt.close()
            return 2

    sizes = [Meddler(), 3]
    assert rt.ops.aten.zeros(sizes).shape == (2, 3)


def test_what_is_random_in_pytorch_is_tagged_so_and_thus_never_folded(rt, torch):
    ours, theirs = set(), set()
    for name in dir(rt.ops.aten):
        for overload in dir(getattr(rt.ops.aten, name)):
            op = getattr(getattr(rt.ops.aten, name), overload)
            twin = getattr(getattr(torch.ops.aten, name), overload)
            if "nondeterministic_seeded" in op.tags:
                ours.add(op.name)
            if torch.Tag.nondeterministic_seeded in twin.tags:
                theirs.add(op.name)
    assert "aten::rand" in ours
    assert ours == theirs
