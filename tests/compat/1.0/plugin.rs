//! Two operators of plugin.c, in Rust against the C ABI of 1.0 alone: no header, no crate.
//!
//!     rustc --edition 2021 --crate-type cdylib -C panic=abort plugin.rs
//!
//! A struct that the host makes is declared only as far as it is read.

use std::ffi::{c_void, CString};
use std::mem::size_of;
use std::os::raw::c_char;
use std::ptr::{null, null_mut};
use std::slice::from_raw_parts;

type Outcome = *mut c_void; // an oy_error, or null
type Library = *mut c_void;
type KernelFn = unsafe extern "C" fn(&Call, *const Value, *mut Value) -> Outcome;
type Register<T> = unsafe extern "C" fn(Library, &T, *mut u64) -> Outcome;

const INVALID_ARGUMENT: i32 = 1;
const TAG_INT: u32 = 3;
const TAG_TENSOR: u32 = 9;
const TENSOR_CONTIGUOUS: u32 = 4;
const FLOAT32: DType = DType { code: 2, bits: 32, lanes: 1 };

macro_rules! text {
    ($words:expr) => {
        concat!($words, "\0").as_ptr().cast::<c_char>()
    };
}

#[repr(C)]
#[derive(Clone, Copy)]
struct DType {
    code: u8,
    bits: u8,
    lanes: u16,
}

#[repr(C)]
struct Tensor {
    host: *const Host,
    data: *mut f32,
    sizes: *const i64,
    strides: *const i64,
    numel: i64,
    ndim: i32,
    dtype: DType,
    device: [i32; 2],
    flags: u32,
}

/// Shorter than the host's, which takes the fields after `device` as zero.
#[repr(C)]
struct TensorSpec {
    struct_size: usize,
    sizes: *const i64,
    strides: *const i64,
    ndim: i32,
    dtype: DType,
    device: [i32; 2],
}

#[repr(C)]
union Payload {
    int: i64,
    float: f64,
    tensor: *mut Tensor,
    bytes: *const u8,
    ints: *const i64,
}

#[repr(C)]
struct Value {
    tag: u32,
    count: u32,
    payload: Payload,
}

#[repr(C)]
struct Call {
    struct_size: usize,
    host: &'static Host,
    op: *const c_void,
    counts: [u32; 2],
    state: *mut c_void,
}

#[repr(C)]
struct Definition {
    struct_size: usize,
    file: *const c_char,
    line: u32,
    schema: *const c_char,
}

#[repr(C)]
struct Kernel {
    struct_size: usize,
    file: *const c_char,
    line: u32,
    flags: u32,
    op: *const c_char,
    key: *const c_char,
    function: KernelFn,
    state: *mut c_void,
    destroy_state: Option<unsafe extern "C" fn(*mut c_void)>,
    schema: *const c_char,
    signature: *const c_char,
    dtypes: *const DType,
    dtype_count: usize,
}

#[repr(C)]
struct Host {
    struct_size: usize,
    abi: [u32; 2],
    call_to_redispatch_to: [usize; 4],
    prepare_results: KernelFn,
    operator_find_to_thread_keys: [usize; 5],
    define: Register<Definition>,
    implement: Register<Kernel>,
    fallback_to_library_close: [usize; 6],
    option: unsafe extern "C" fn(Library, *const c_char) -> Option<&'static Value>,
    log_and_extension: [usize; 2],
    tensor_new: unsafe extern "C" fn(&TensorSpec, &mut *mut Tensor) -> Outcome,
    tensor_wrap_to_patterns: [usize; 13],
    value_copy: unsafe extern "C" fn(*const Value, *mut Value) -> Outcome,
    value_release: usize,
    error_new: unsafe extern "C" fn(i32, *const c_char) -> Outcome,
    error_add_context_and_free: [usize; 2],
    declined: Outcome,
}

#[repr(C)]
pub struct Plugin {
    struct_size: usize,
    abi: [u32; 2],
    name: *const c_char,
    version: *const c_char,
    options: *const *const c_char,
    open: unsafe extern "C" fn(&Host, Library, *mut *mut c_void) -> Outcome,
}

unsafe extern "C" fn scale_shape(call: &Call, args: *const Value, results: *mut Value) -> Outcome {
    let Tensor { sizes, ndim, dtype, device, .. } = *(*args).payload.tensor;
    let struct_size = size_of::<TensorSpec>();
    let spec = TensorSpec { struct_size, sizes, strides: null(), ndim, dtype, device };
    let mut tensor = null_mut();
    let error = (call.host.tensor_new)(&spec, &mut tensor);
    if error.is_null() {
        results.write(Value { tag: TAG_TENSOR, count: 0, payload: Payload { tensor } });
    }
    error
}

unsafe extern "C" fn scale(call: &Call, args: *const Value, results: *mut Value) -> Outcome {
    let (x, by) = (&*(*args).payload.tensor, (*args.add(1)).payload.float as f32);
    if x.flags & TENSOR_CONTIGUOUS == 0 {
        return call.host.declined;
    }
    let error = (call.host.prepare_results)(call, args, results);
    if error.is_null() {
        for i in 0..x.numel as usize {
            (*(*results).payload.tensor).data.add(i).write(*x.data.add(i) * by);
        }
    }
    error
}

unsafe extern "C" fn total(call: &Call, args: *const Value, results: *mut Value) -> Outcome {
    let (label, numbers) = (&*args, &*args.add(1));
    if numbers.count == 0 {
        let label = from_raw_parts(label.payload.bytes, label.count as usize);
        let message = CString::new([label, b" is empty"].concat()).unwrap_or_default();
        return (call.host.error_new)(INVALID_ARGUMENT, message.as_ptr());
    }
    let sum: i64 = from_raw_parts(numbers.payload.ints, numbers.count as usize).iter().sum();
    let int = sum + *call.state.cast::<i64>();
    results.add(1).write(Value { tag: TAG_INT, count: 0, payload: Payload { int } });
    (call.host.value_copy)(label, results)
}

unsafe extern "C" fn drop_start(state: *mut c_void) {
    drop(Box::from_raw(state.cast::<i64>()));
}

fn kernel(op: *const c_char, key: *const c_char, function: KernelFn) -> Kernel {
    Kernel {
        struct_size: size_of::<Kernel>(),
        file: text!(file!()),
        line: line!(),
        flags: 0,
        op,
        key,
        function,
        state: null_mut(),
        destroy_state: None,
        schema: null(),
        signature: null(),
        dtypes: null(),
        dtype_count: 0,
    }
}

unsafe extern "C" fn open(host: &Host, library: Library, _state: *mut *mut c_void) -> Outcome {
    for schema in [
        text!("kept::scale(Tensor x, float by) -> Tensor"),
        text!("kept::total(str label, int[] numbers) -> (str, int)"),
    ] {
        let struct_size = size_of::<Definition>();
        let definition = Definition { struct_size, file: text!(file!()), line: line!(), schema };
        let error = (host.define)(library, &definition, null_mut());
        if !error.is_null() {
            return error;
        }
    }
    let start = (host.option)(library, text!("start")).map_or(0, |value| value.payload.int);
    // The one with a state comes first, so that the host has it whatever fails.
    for each in [
        Kernel {
            state: Box::into_raw(Box::new(start)).cast(),
            destroy_state: Some(drop_start),
            ..kernel(text!("kept::total"), null(), total)
        },
        Kernel {
            dtypes: &FLOAT32,
            dtype_count: 1,
            ..kernel(text!("kept::scale"), text!("CPU"), scale)
        },
        kernel(text!("kept::scale"), text!("Meta"), scale_shape),
    ] {
        let error = (host.implement)(library, &each, null_mut());
        if !error.is_null() {
            return error;
        }
    }
    null_mut()
}

const PLUGIN: &Plugin = &Plugin {
    struct_size: size_of::<Plugin>(),
    abi: [1, 0],
    name: text!("kept"),
    version: text!("1.0"),
    options: [text!("start"), null()].as_ptr(),
    open,
};

#[no_mangle]
pub extern "C" fn oy_plugin_query(_host_abi_major: u32) -> *const Plugin {
    PLUGIN
}
