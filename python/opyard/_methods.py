"""The methods of opyard.Tensor. Most call an aten operator in the runtime that made the tensor."""

from __future__ import annotations

from opyard import _autograd, _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any, TypeVar

    from opyard._core import Tensor

    F = TypeVar("F", bound=Callable[..., Any])
    Size = int | _core.SymInt

_attributes: dict[str, object] = {}


def _method(function: F) -> F:
    _attributes[function.__name__] = function
    return function


def _numpy_dtype(self: _core.dtype) -> Any:
    """A masked array on the left of a tensor takes the tensor's dtype for one of NumPy's."""
    import numpy

    return numpy.dtype(self.name)


def install() -> None:
    for name, value in _attributes.items():
        setattr(_core.Tensor, name, value)
    setattr(_core.dtype, "__numpy_dtype__", property(_numpy_dtype))  # noqa: B010


def _sizes(given: tuple[Any, ...]) -> Any:
    """Takes both view(2, 3) and view([2, 3])."""
    return given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given


# Shape


@_method
def size(self: Tensor, dim: int | None = None) -> Any:
    return self.shape if dim is None else self.shape[dim]


@_method
def stride(self: Tensor, dim: int | None = None) -> Any:
    """In elements."""
    return self._strides if dim is None else self._strides[dim]


@_method
def dim(self: Tensor) -> int:
    return self.ndim


@_method
def numel(self: Tensor) -> Any:
    count = 1
    for each in self.shape:
        count *= each
    return count


@_method
def is_contiguous(self: Tensor) -> bool:
    return self._is_contiguous


@_method
def __len__(self: Tensor) -> Any:
    if self.ndim == 0:
        raise TypeError("a 0-dimensional tensor has no length.")
    return self.shape[0]


# Copies and views


@_method
def to(
    self: Tensor, device: Any = None, dtype: _core.dtype | None = None, *, copy: bool = False
) -> Tensor:
    """to(device), to(dtype) or to(device, dtype). Gives the tensor itself if it already is so."""
    named = getattr(_core, device, None) if isinstance(device, str) else device
    is_device = isinstance(device, str) or type(device).__name__ == "device"
    if dtype is None and (isinstance(named, _core.dtype) or not is_device):
        device, dtype = None, device
    return self._ops.aten.to.dtype_layout(self, dtype=dtype, device=device, copy=copy)


@_method
def cpu(self: Tensor) -> Tensor:
    return self.to("cpu")


@_method
def clone(self: Tensor) -> Tensor:
    return self._ops.aten.clone.default(self)


@_method
def contiguous(self: Tensor) -> Tensor:
    return self._ops.aten.contiguous.default(self)


@_method
def detach(self: Tensor) -> Tensor:
    return self._ops.aten.detach.default(self)


@_method
def view(self: Tensor, *shape: Size | Sequence[Size]) -> Tensor:
    return self._ops.aten.view.default(self, _sizes(shape))


@_method
def reshape(self: Tensor, *shape: Size | Sequence[Size]) -> Tensor:
    return self._ops.aten.reshape.default(self, _sizes(shape))


@_method
def t(self: Tensor) -> Tensor:
    return self._ops.aten.t.default(self)


@_method
def new_empty(
    self: Tensor, *shape: Size | Sequence[Size], dtype: _core.dtype | None = None
) -> Tensor:
    """An uninitialised tensor on the same device, by default of the same dtype."""
    return _core.new_like(self, _sizes(shape), dtype)


@_method
def copy_(self: Tensor, source: object) -> Tensor:
    return self._ops.aten.copy_.default(self, source)


@_method
def __getitem__(self: Tensor, index: object) -> Tensor:
    """A view, by integers, slices, None and `...`."""
    aten = self._ops.aten
    items = index if isinstance(index, tuple) else (index,)
    spare = self.ndim - len([item for item in items if item is not None and item is not ...])
    if spare < 0:
        raise IndexError(f"too many indices for a tensor of shape {list(self.shape)}.")
    if len([item for item in items if item is ...]) > 1:
        raise IndexError("an index can have only one `...`.")
    result, position = self, 0
    for item in items:
        if item is ...:
            position += spare
        elif item is None:
            result, position = aten.unsqueeze.default(result, position), position + 1
        elif isinstance(item, slice):
            step = 1 if item.step is None else item.step
            result = aten.slice.Tensor(result, position, item.start, item.stop, step)
            position += 1
        elif hasattr(item, "__index__") and not isinstance(item, bool):
            result = aten.select.int(result, position, item)
        else:
            raise TypeError(
                f"an index is an int, a slice, None or `...`, not {type(item).__name__}."
            )
    return aten.alias.default(self) if result is self else result


@_method
def __setitem__(self: Tensor, index: object, value: object) -> None:
    self[index].copy_(value)


@_method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    return map(self.__getitem__, range(len(self)))


# Arithmetic. +, -, *, / and @ are native.


@_method
def sum(self: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    return self._ops.aten.sum.dim_IntList(self, dim, keepdim)


@_method
def __neg__(self: Tensor) -> Tensor:
    return self._ops.aten.neg.default(self)


@_method
def __pos__(self: Tensor) -> Tensor:
    return self


@_method
def __floordiv__(self: Tensor, other: object, /) -> Tensor:
    return self._ops.aten.div.Tensor_mode(self, other, rounding_mode="floor")


@_method
def __rfloordiv__(self: Tensor, other: object, /) -> Tensor:
    return self._ops.aten.div.Tensor_mode(other, self, rounding_mode="floor")


@_method
def __pow__(self: Tensor, exponent: object, /) -> Tensor:
    return self._ops.aten.pow(self, exponent)


@_method
def __rpow__(self: Tensor, base: object, /) -> Tensor:
    return self._ops.aten.pow(base, self)


def _rank(dtype: _core.dtype) -> int:
    return 2 if dtype.is_floating_point else 0 if dtype is _core.bool else 1


def _in_place(operator: str) -> Callable[[Tensor, object], Any]:
    def assign(self: Tensor, other: object) -> Any:
        # A backward may need the values from before.
        needs_history = self.requires_grad or getattr(other, "requires_grad", False)
        is_recorded = needs_history and _autograd.is_enabled_in(self._session)
        before = self.clone() if is_recorded else self
        result = getattr(before, operator)(before if other is self else other)
        if result is NotImplemented:  # Python would ask `other`, and rebind the name to its answer
            raise TypeError(f"a tensor cannot be updated in place with {type(other).__name__}.")
        if result.shape != self.shape:
            raise ValueError(
                f"a result of shape {list(result.shape)} does not fit into {list(self.shape)}."
            )
        if _rank(result.dtype) > _rank(self.dtype):
            raise TypeError(f"a {result.dtype.name} result does not fit into {self.dtype.name}.")
        return self.copy_(result)

    return assign


for _name in ("add", "sub", "mul", "truediv", "floordiv", "pow"):
    _attributes[f"__i{_name}__"] = _in_place(f"__{_name}__")


@_method
def __eq__(self: Tensor, other: object) -> Any:
    """Raises, where comparing identities would quietly give False."""
    if isinstance(other, int | float | complex | list | tuple) or hasattr(other, "__array__"):
        raise TypeError("tensors cannot be compared. Compare their .tolist() or .numpy().")
    return NotImplemented


# Values


@_method
def item(self: Tensor) -> Any:
    return self._ops.aten.item.default(self)


def _item_without_gradient(self: Tensor) -> Any:
    """For a truth, a whole number or a text, which a kernel may use without losing a gradient."""
    return (self.detach() if self._requires_grad else self).item()


@_method
def __bool__(self: Tensor) -> bool:
    return bool(_item_without_gradient(self))


@_method
def __int__(self: Tensor) -> int:
    return int(_item_without_gradient(self))


@_method
def __float__(self: Tensor) -> float:
    return float(self.item())


@_method
def __format__(self: Tensor, spec: str, /) -> str:
    return format(_item_without_gradient(self), spec) if spec else str(self)


def elements_of(self: Tensor) -> memoryview:
    """The values on the CPU, in a format that memoryview reads."""
    if self.is_fake or self.device.type == "meta":
        raise BufferError("a fake or meta tensor has no data.")
    is_half = self.dtype in (_core.float16, _core.bfloat16)
    # An export of PyTorch's memory would keep PyTorch from resizing it.
    is_readable = not is_half and self.device.type == "cpu" and not self._is_borrower
    if is_readable and not self._requires_grad:
        return memoryview(self)
    with _autograd.no_grad():
        wide = _core.float32 if is_half else None
        return memoryview(self if is_readable else self.to("cpu", wide, copy=True))


@_method
def tolist(self: Tensor) -> Any:
    _core.report_read(self)
    return elements_of(self).tolist()


@_method
def numpy(self: Tensor) -> Any:
    """A NumPy array over the same memory. One that requires grad must be detached first."""
    import numpy

    if self._must_stay_in_graph:
        raise RuntimeError(
            "the tensor requires grad, and autograd cannot follow NumPy. Use opyard's operators to "
            "keep the gradient, or tensor.detach().numpy() to do without it."
        )
    return numpy.asarray(memoryview(self))


@_method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    """NumPy comes here once the buffer protocol has failed, and this shows why it did."""
    import numpy

    options: dict[str, Any] = {"copy": copy} if copy is not None else {}
    return (numpy.array if copy else numpy.asarray)(self.numpy(), dtype, **options)


_REFLECTED = {
    "add": "__radd__",
    "subtract": "__rsub__",
    "multiply": "__rmul__",
    "divide": "__rtruediv__",
    "floor_divide": "__rfloordiv__",
    "matmul": "__rmatmul__",
}


@_method
def __array_ufunc__(self: Tensor, ufunc: Any, method: str, /, *inputs: Any, **options: Any) -> Any:
    """`array + tensor` is opyard's, with its gradient. All else, `+=` too, is NumPy's."""
    is_plain = method == "__call__" and not options and inputs[0] is not self
    if is_plain and ufunc.__name__ in _REFLECTED:
        return getattr(self, _REFLECTED[ufunc.__name__])(inputs[0])

    def as_arrays(values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(each.numpy() if isinstance(each, _core.Tensor) else each for each in values)

    options = dict(zip(options, as_arrays(tuple(options.values())), strict=True))
    if "out" in options:
        options["out"] = as_arrays(options["out"])
    return getattr(ufunc, method)(*as_arrays(inputs), **options)


def _torch_function(
    cls: type, function: Any, types: object, args: Any = (), kwargs: Any = None
) -> Any:
    from opyard import _pytorch

    return _pytorch.call(function, args, kwargs or {})


_attributes["__torch_function__"] = classmethod(_torch_function)


@_method
def __copy__(self: Tensor) -> Tensor:
    """As in NumPy, the elements are copied. The copy is a leaf."""
    if not self.is_leaf:
        _autograd.refuse_to_cut_off(self, "copy.copy() or copy.deepcopy()")
    return self.detach().clone().requires_grad_(self.requires_grad)


@_method
def __deepcopy__(self: Tensor, memo: object, /) -> Tensor:
    return __copy__(self)


@_method
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    from opyard._pickling import reduce

    return reduce(self)


@_method
def __repr__(self: Tensor) -> str:
    from opyard._printing import show

    return show(self, elements_of)


# Gradients


@_method
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    _core.set_requires_grad(self, bool(requires_grad))
    return self


@_method
def backward(
    self: Tensor, gradient: object = None, retain_graph: bool = False, create_graph: bool = False
) -> None:
    """Adds to the `.grad` of each leaf that this tensor depends on."""
    _autograd.run_pass(self, [gradient], None, retain_graph=retain_graph, create_graph=create_graph)


def _set_grad(self: Tensor, gradient: object) -> None:
    _core.set_grad(self, None if gradient is None else _core.from_array(gradient, True))


_attributes.update(
    requires_grad=property(
        lambda self: self._requires_grad, lambda self, on: self.requires_grad_(on)
    ),
    grad=property(_core.get_grad, _set_grad, doc="What a leaf has collected, or None."),
    is_leaf=property(lambda self: _core.made_by(self) is None),
)
