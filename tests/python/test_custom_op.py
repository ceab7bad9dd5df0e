"""Defining custom operators, and their kernels."""

import inspect
import numbers
import typing
from collections.abc import Sequence

import numpy as np
import pytest

import opyard
from opyard import Tensor

X = opyard.tensor([1.0, 2.0])


def prototype(signature):
    names = globals() | {"numbers": numbers, "typing": typing, "Sequence": Sequence}
    exec(f"def f{signature}: ...", names)
    return names["f"]


@pytest.fixture
def f(rt):
    return opyard.custom_op("demo::f", runtime=rt)(prototype("(x: Tensor) -> Tensor"))


@pytest.mark.parametrize(
    ("signature", "schema"),
    [
        (
            "(a: Tensor, b: int, *, c: float) -> Tensor",
            "(Tensor a, SymInt b, *, float c) -> Tensor",
        ),
        ("(a: bool, b: str) -> tuple[Tensor, int]", "(bool a, str b) -> (Tensor, SymInt)"),
        ("(a: numbers.Number, b: int | float | None) -> bool", "(Scalar a, Scalar? b) -> bool"),
        ("(a: opyard.dtype, b: opyard.device) -> float", "(ScalarType a, Device b) -> float"),
        ("(a: typing.Optional[Tensor]) -> list[Tensor]", "(Tensor? a) -> Tensor[]"),
        ("(a: Sequence[Tensor | None]) -> tuple[Tensor, ...]", "(Tensor?[] a) -> Tensor[]"),
        ("(a: typing.Sequence[int] | None) -> typing.Tuple[int]", "(SymInt[]? a) -> SymInt"),
        ("(a: 'Tensor', b: list['float']) -> 'opyard.Tensor'", "(Tensor a, float[] b) -> Tensor"),
    ],
)
def test_the_schema_comes_from_the_annotations(rt, signature, schema):
    made = opyard.custom_op("demo::f", runtime=rt)(prototype(signature))
    assert made.op.schema == f"demo::f{schema}"


def test_a_string_annotation_may_use_a_local_name(rt):
    Rows = list[Tensor]

    @opyard.custom_op("demo::f", runtime=rt)
    def f(rows: "Rows") -> "Tensor": ...

    assert f.op.schema == "demo::f(Tensor[] rows) -> Tensor"


@pytest.mark.parametrize(
    ("name", "signature", "schema", "reason"),
    [
        ("demo::f", "(x) -> Tensor", None, '"x" has no annotation'),
        ("demo::f", "(x: Tensor)", None, "result has no annotation"),
        ("demo::f", "(x: dict[str, int]) -> Tensor", None, "dict.*not supported"),
        ("demo::f", "(x: list) -> Tensor", None, "not supported"),
        ("demo::f", "(x: Tensor | int) -> Tensor", None, "not supported"),
        ("demo::f", "(x: Tensor) -> tuple[Tensor, bytes]", None, "result is annotated as bytes"),
        ("demo::f", "(x: 'Tensr') -> Tensor", None, "cannot be evaluated.*Tensr"),
        ("demo::f", "(*xs: Tensor) -> Tensor", None, r"\*xs"),
        ("demo::f", "(**xs: Tensor) -> Tensor", None, r"\*\*xs"),
        ("demo::f", "(x: Tensor, /) -> Tensor", None, "positional-only"),
        ("demo::f", "(n: int = 1) -> Tensor", None, "has a default"),
        ("demo::f", "(self: Tensor) -> Tensor", None, "self"),
        ("demo::f", "(x: Tensor) -> None", None, "return"),
        ("demo::g", "(x: Tensor) -> Tensor", None, 'named "f"'),
        ("f", "(x: Tensor) -> Tensor", None, "namespace"),
        ("a.b::f", "(x: Tensor) -> Tensor", None, "namespace"),
        ("aten::f", "(x: Tensor) -> Tensor", None, "reserved"),
        ("demo::f.other", "(x: Tensor) -> Tensor", None, "overload"),
        ("demo::f", "(x)", "(Tensor(a!) x) -> Tensor", "writes"),
        ("demo::f", "(x)", "(Tensor(a) x) -> Tensor(a)", "view"),
        ("demo::f", "(x, y)", "(Tensor y, Tensor x) -> Tensor", r"\(x, y\) are not the schema's"),
        ("demo::f", "(x)", "(*, Tensor x) -> Tensor", "keyword-only"),
        ("demo::f", "(n)", "(int n=1) -> Tensor", "default in the schema"),
        ("demo::f", "(n: float)", "(int n) -> Tensor", "annotated as float"),
        ("demo::f", "(n) -> int", "(int n) -> Tensor", r"return \(SymInt\)"),
    ],
)
def test_refused_definitions_leave_nothing(rt, name, signature, schema, reason):
    with pytest.raises(ValueError, match=reason):
        opyard.custom_op(name, schema, runtime=rt)(prototype(signature))
    assert dir(rt.ops) == ["aten", "cpu"]


def test_a_written_schema_with_tags(rt):
    define = opyard.custom_op(
        "demo::f", "(Tensor x, int[2] n) -> Tensor", tags="pointwise", runtime=rt
    )
    made = define(prototype("(x, n: list[int]) -> Tensor"))
    made.impl("cpu")(lambda x, n: x * sum(n))
    assert made(X, n=3).tolist() == rt.ops.demo.f(X, [2, 4]).tolist() == [6, 12]
    assert made.op.tags == ("pointwise",)


def test_a_missing_kernel_is_named(f, rt):
    with pytest.raises(NotImplementedError, match=r"(?i)cpu"):
        f(X)
    with pytest.raises(NotImplementedError, match="abstract"):
        f(X.to("meta"))

    @opyard.custom_op("demo::make", runtime=rt)
    def make(n: int) -> Tensor:
        """Counts."""

    with pytest.raises(NotImplementedError, match="factory"):
        make(2)
    make.impl_factory()(rt.ops.aten.arange)
    assert make(2).tolist() == [0, 1] and make.__doc__ == "Counts."


@pytest.mark.parametrize(
    "part",
    [
        lambda f: f.impl("cpu"),
        opyard.CustomOp.impl_factory,
        opyard.CustomOp.impl_abstract,
        opyard.CustomOp.impl_save_for_backward,
        opyard.CustomOp.impl_backward,
    ],
)
def test_a_second_registration_names_the_first(f, part):
    assert part(f)(print) is print
    with pytest.raises(RuntimeError, match=r"test_custom_op\.py:\d+"):
        part(f)(print)


def test_several_device_types_are_registered_together_or_not_at_all(f):
    f.impl("cuda")(print)
    with pytest.raises(RuntimeError):
        f.impl(["cpu", "cuda"])(print)
    f.impl(["cpu", "npu"])(lambda x: -x)
    assert f(X).tolist() == [-1, -2]
    with pytest.raises(TypeError, match="device type"):
        f.impl(print)


def test_finding_wrapping_and_destroying(f, rt, lib):
    with pytest.raises(RuntimeError, match=r"test_custom_op\.py|<string>"):
        opyard.custom_op("demo::f", runtime=rt)(prototype("(x: Tensor) -> Tensor"))
    opyard.CustomOp.find("demo::f", runtime=rt).impl("cpu")(lambda x: x + 1)
    assert f(X).tolist() == [2, 3] and __file__ in rt.explain(f)
    f.destroy()
    with pytest.raises(opyard.NotFoundError):
        f(X)
    with pytest.raises(opyard.NotFoundError):
        opyard.CustomOp.find("demo::f", runtime=rt)

    raw = lib.define("f(Tensor x) -> Tensor")
    wrapped = opyard.CustomOp.wrap(raw)
    wrapped.impl("cpu")(lambda x: x + 2)
    assert raw(X).tolist() == wrapped(X).tolist() == [3, 4]
    wrapped.destroy()
    with pytest.raises(NotImplementedError):
        raw(X)


def test_each_result_has_memory_of_its_own(rt):
    @opyard.custom_op("demo::f", runtime=rt)
    def f(x: Tensor) -> tuple[Tensor, Tensor, Tensor]: ...

    @f.impl("cpu")
    def _(x):
        new = np.ones(2)
        return x.contiguous(), new, new

    given = np.ones(2)
    results = f(given)
    for number, result in enumerate(results):
        result += number + 1
    assert [given[0], *(each[0].item() for each in results)] == [1, 2, 3, 4]


def test_it_keeps_its_signature_and_says_how_to_start_over(rt):
    def f(x: Tensor) -> Tensor: ...

    op = opyard.custom_op("demo::f", runtime=rt)(f)
    assert inspect.signature(op) == inspect.signature(f)
    op.impl("cpu")(np.negative)
    for again in (opyard.custom_op("demo::f", runtime=rt), op.impl("cpu")):
        with pytest.raises(RuntimeError) as caught:
            again(f)
        assert "destroy()" in caught.value.__notes__[-1]


def test_a_saved_array_does_not_follow_later_writes(rt):
    @opyard.custom_op("demo::square", runtime=rt)
    def square(x: Tensor) -> Tensor: ...

    square.impl("cpu")(lambda x: x.numpy() ** 2)
    square.impl_save_for_backward()(lambda inputs, output: inputs.x.numpy())
    square.impl_backward()(lambda ctx, saved, grad: {"x": grad * 2 * saved})
    x = opyard.tensor([3.0], requires_grad=True, runtime=rt)
    y = square(x)
    with opyard.no_grad():
        x *= 0
    y.backward()
    assert x.grad.tolist() == [6]
