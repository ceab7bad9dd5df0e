"""Just enough of opyard's C API, through ctypes, to call operators on PyTorch's tensors."""

import contextlib
import ctypes as c
from dataclasses import dataclass

import torch

CPU, META = 0, 1
NONE, BOOL, INT, FLOAT, DTYPE, DEVICE, LAYOUT, FORMAT, TENSOR, STRING, INT_LIST = range(1, 12)
LIST = 12
WRAPPED_NUMBER = 2

# DLPack's code and bits.
DTYPES = {
    torch.bool: (6, 8),
    torch.uint8: (1, 8),
    torch.int8: (0, 8),
    torch.int16: (0, 16),
    torch.int32: (0, 32),
    torch.int64: (0, 64),
    torch.float16: (2, 16),
    torch.bfloat16: (4, 16),
    torch.float32: (2, 32),
    torch.float64: (2, 64),
}
TORCH_DTYPES = {parts: dtype for dtype, parts in DTYPES.items()}
FORMATS = [
    torch.contiguous_format,
    torch.preserve_format,
    torch.channels_last,
    torch.channels_last_3d,
]


def struct(name, base=c.Structure, /, **fields):
    return type(name, (base,), {"_fields_": list(fields.items())})


Pointer = c.c_void_p
Ints = c.POINTER(c.c_int64)
DType = struct("DType", code=c.c_uint8, bits=c.c_uint8, lanes=c.c_uint16)
Device = struct("Device", type=c.c_int32, index=c.c_int32)
ErrorStruct = struct("Error", host=Pointer, message=c.c_char_p, code=c.c_int32)
Storage = struct("Storage", base=Pointer, bytes=c.c_size_t)
SHAPE_TAIL = {"ndim": c.c_int32, "dtype": DType, "device": Device, "flags": c.c_uint32}
Tensor = struct(
    "Tensor",
    host=Pointer,
    data=Pointer,
    sizes=Ints,
    strides=Ints,
    numel=c.c_int64,
    **SHAPE_TAIL,
    storage=c.POINTER(Storage),
    offset=c.c_int64,
)
Spec = struct(
    "Spec", size=c.c_size_t, sizes=Ints, strides=Ints, **SHAPE_TAIL, offset=c.c_int64, rt=Pointer
)
Payload = struct(
    "Payload",
    c.Union,
    int=c.c_int64,
    float=c.c_double,
    dtype=DType,
    device=Device,
    tensor=c.POINTER(Tensor),
    string=c.c_char_p,
    ints=Ints,
    list=c.POINTER(c.c_byte),
)
Value = struct("Value", tag=c.c_uint32, count=c.c_uint32, payload=Payload)
Options = struct("Options", size=c.c_size_t, path=c.c_char_p, text=c.c_char_p)
Schema = struct("Schema", size=c.c_size_t, text=c.c_char_p)

Function = c.CFUNCTYPE(c.POINTER(ErrorStruct))
HOST_FUNCTIONS = """call call_named redispatch redispatch_to prepare_results operator_find
    operator_handle operator_schema key_find thread_keys define implement fallback add_device_type
    add_layer release library_open library_close option log extension tensor_new tensor_wrap
    tensor_view tensor_resize tensor_retain tensor_release tensor_version device_parse
    device_type_name devices abstract autograd custom_ops patterns value_copy value_release
    error_new error_add_context error_free"""
Host = struct(
    "Host",
    size=c.c_size_t,
    major=c.c_uint32,
    minor=c.c_uint32,
    **dict.fromkeys(HOST_FUNCTIONS.split(), Function),
)
AUTOGRAD_FUNCTIONS = "set_requires_grad made_by get_grad set_grad backward"
Autograd = struct(
    "Autograd", size=c.c_size_t, **dict.fromkeys(AUTOGRAD_FUNCTIONS.split(), Function)
)
Handles = c.POINTER(c.POINTER(Tensor))
Pass = struct(
    "Pass", size=c.c_size_t, outputs=Handles, gradients=Handles, count=c.c_size_t, flags=c.c_uint64
)


class OpyardError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


@dataclass
class Number:
    """A plain number where the schema has a tensor, as in `x + 2`."""

    value: bool | int | float


@dataclass
class Result:
    tensor: torch.Tensor  # a copy of the storage, with the same shape, strides and offset
    is_alias: bool  # whether it shared the storage of the first argument


def ints(numbers):
    return (c.c_int64 * len(numbers))(*numbers)


def spec_of(dtype, sizes, strides, offset=0, device=CPU, flags=0):
    parts = (len(sizes), DType(*DTYPES[dtype], 1), Device(device, 0), flags, offset)
    return Spec(c.sizeof(Spec), ints(sizes), ints(strides), *parts)


def to_torch(tensor):
    dtype = TORCH_DTYPES[tensor.dtype.code, tensor.dtype.bits]
    storage = tensor.storage.contents
    device = "meta" if tensor.device.type == META else "cpu"
    flat = torch.empty(storage.bytes // dtype.itemsize, dtype=dtype, device=device)
    if device == "cpu" and storage.bytes:
        c.memmove(flat.data_ptr(), storage.base, flat.nbytes)
    shape = tensor.sizes[: tensor.ndim], tensor.strides[: tensor.ndim]
    return flat.as_strided(*shape, tensor.offset)


class Runtime:
    def __init__(self, library_path, manifest):
        library = c.CDLL(str(library_path))
        library.oy_host_table.restype = c.POINTER(Host)
        library.oy_runtime_new.restype = c.POINTER(ErrorStruct)
        self.host = library.oy_host_table().contents
        self.handle = Pointer()
        options = Options(c.sizeof(Options), None, manifest.encode())
        self._check(library.oy_runtime_new(c.byref(options), c.byref(self.handle)))
        self._autograd = c.cast(self.host.autograd, c.POINTER(Autograd)).contents
        self._held = []
        self._results = []
        self._leaves = []

    def schema(self, name):
        schema = c.POINTER(Schema)()
        self._check(self.host.operator_schema(self._find(name), None, c.byref(schema)))
        return schema.contents.text.decode()

    def call(self, name, args, kwargs, device=CPU):
        """Runs an operator on copies of the tensors, made on `device`."""
        with self._holding():
            storages = {}
            given = [self._box(each, device, storages) for each in (*args, *kwargs.values())]
            return self._unbox(self._run(name, given, kwargs), given[0])

    def call_whole(self, name, args, kwargs, result_count, written, device=CPU):
        """Like call(), and gives all results, and then the arguments at `written`."""
        with self._holding():
            storages = {}
            given = [self._box(each, device, storages) for each in (*args, *kwargs.values())]
            results = self._run_whole(name, given, kwargs, result_count)
            first = given[0] if given else Value(NONE)
            return [self._unbox(each, first) for each in (*results, *(given[i] for i in written))]

    def gradients(self, name, args, kwargs, weights):
        """Runs a call and its backward pass. Gives a gradient for each tensor that requires one."""
        with self._holding():
            given = [self._box(each, CPU, {}) for each in (*args, *kwargs.values())]
            leaves = self._leaves.copy()
            if "!" in self.schema(name):  # a leaf cannot be written to
                given[0] = self._run("clone", given[:1], {})
            output = self._run(name, given, kwargs).payload.tensor
            seed = self._tensor(weights, CPU, {})
            start = Pass(c.sizeof(Pass), c.pointer(output), c.pointer(seed), 1)
            self._check(self._autograd.backward(self.handle, c.byref(start)))
            get_grad = c.cast(self._autograd.get_grad, c.CFUNCTYPE(c.POINTER(Tensor)))
            found = [get_grad(leaf) for leaf in leaves]
            self._held += found
            return [to_torch(each.contents) for each in found]

    @contextlib.contextmanager
    def _holding(self):
        try:
            yield
        finally:
            self._leaves.clear()
            while self._held:
                self.host.tensor_release(self._held.pop())
            while self._results:
                self.host.value_release(c.byref(self._results.pop()))

    def _run(self, name, given, keywords):
        return self._run_whole(name, given, keywords, 1)[0]

    def _run_whole(self, name, given, keywords, count):
        names = [None] * (len(given) - len(keywords)) + [key.encode() for key in keywords]
        results = (Value * count)()
        error = self.host.call_named(
            self._find(name),
            (Value * len(given))(*given),
            (c.c_char_p * len(names))(*names),
            c.c_size_t(len(given)),
            results,
            c.c_size_t(count),
        )
        self._check(error)
        self._results += results
        return results

    def _check(self, error):
        if error:
            failure = OpyardError(error.contents.code, error.contents.message.decode())
            self.host.error_free(error)
            raise failure

    def _find(self, name):
        op = Pointer()
        self._check(self.host.operator_find(self.handle, f"aten::{name}".encode(), c.byref(op)))
        return op

    def _make(self, function, *args):
        made = c.POINTER(Tensor)()
        self._check(function(*args, c.byref(made)))
        self._held.append(made)
        return made

    def _copy_storage(self, tensor, device, flags=0):
        storage = tensor.untyped_storage()
        sizes = [] if flags else [storage.nbytes() // tensor.dtype.itemsize]
        spec = spec_of(tensor.dtype, sizes, [1] * len(sizes), device=device, flags=flags)
        made = self._make(self.host.tensor_new, c.byref(spec))
        if device == CPU and storage.nbytes():
            c.memmove(made.contents.data, storage.data_ptr(), storage.nbytes())
        return made

    def _tensor(self, tensor, device, storages):
        key = id(tensor.untyped_storage()), tensor.dtype
        if key not in storages:
            storages[key] = self._copy_storage(tensor, device)
        spec = spec_of(tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset())
        made = self._make(self.host.tensor_view, storages[key], c.byref(spec))
        if tensor.requires_grad:
            self._check(self._autograd.set_requires_grad(made, 1))
            self._leaves.append(made)
        return made

    def _box(self, value, device, storages):
        match value:
            case None:
                return Value(NONE)
            case bool():
                return Value(BOOL, 0, Payload(int=value))
            case int():
                return Value(INT, 0, Payload(int=value))
            case float():
                return Value(FLOAT, 0, Payload(float=value))
            case str():
                return Value(STRING, len(value), Payload(string=value.encode()))
            case list() | tuple() if not value or any(type(each) is not int for each in value):
                items = (Value * len(value))(*(self._box(each, device, storages) for each in value))
                return Value(LIST, len(value), Payload(list=c.cast(items, c.POINTER(c.c_byte))))
            case list() | tuple():
                return Value(INT_LIST, len(value), Payload(ints=ints(value)))
            case torch.dtype():
                return Value(DTYPE, 0, Payload(dtype=DType(*DTYPES[value], 1)))
            case torch.device():
                return Value(DEVICE, 0, Payload(device=Device(device, 0)))
            case torch.layout():
                return Value(LAYOUT, 0, Payload(int=value != torch.strided))
            case torch.memory_format():
                return Value(FORMAT, 0, Payload(int=FORMATS.index(value)))
            case Number(number):
                dtype = torch.float64 if isinstance(number, float) else None
                made = self._copy_storage(torch.tensor(number, dtype=dtype), CPU, WRAPPED_NUMBER)
                return Value(TENSOR, 0, Payload(tensor=made))
        return Value(TENSOR, 0, Payload(tensor=self._tensor(value, device, storages)))

    def _unbox(self, value, first_argument):
        if value.tag == NONE:
            return None
        if value.tag == INT_LIST:
            return value.payload.ints[: value.count]
        if value.tag == LIST:
            items = c.cast(value.payload.list, c.POINTER(Value))
            return [self._unbox(items[i], first_argument) for i in range(value.count)]
        if value.tag == FLOAT:
            return value.payload.float
        if value.tag != TENSOR:
            return bool(value.payload.int) if value.tag == BOOL else value.payload.int
        storages = [
            c.addressof(each.payload.tensor.contents.storage.contents)
            for each in (value, first_argument)
            if each.tag == TENSOR
        ]
        is_alias = len(storages) == 2 and storages[0] == storages[1]
        return Result(to_torch(value.payload.tensor.contents), is_alias)
