# Each kernel of vendor::which.out writes its own number.
- func: vendor::which.out(Tensor a, Tensor? b, Tensor[] more, *, Tensor(a!) out) -> Tensor(a!)
  tags: [pointwise, vendor.tested]
  type_alias:
    Real: [Float, Double]
    Index: Long
  dim_order_alias:
    Rows: [0, 1]
    Columns: [1, 0]
    Either: [[0, 1], [1, 0]]
  kernels:
    - arg_meta: null
      kernel_name: vendor::general
    - arg_meta: {a: [Real, Rows], b: [Real, Rows], more: [Real, Rows]}
      kernel_name: vendor::real_rows
    - arg_meta: {a: [Real, Columns]}
      kernel_name: vendor::real_columns
    - arg_meta: {a: [Index, Either], b: [Index, Either]}
      kernel_name: vendor::indices

# Its kernel subtracts, which shows who served.
- op: add.out
  type_alias: {T0: [Double]}
  dim_order_alias: {D0: [0]}
  kernels:
    - arg_meta: {self: [T0, D0], other: [T0, D0], out: [T0, D0]}
      kernel_name: vendor::add_out

- func: neg(Tensor self) -> Tensor
  dispatch:
    CUDA: vendor::absent
    MPS, CPU: neg

- op: not_defined.out
  kernels: [{kernel_name: vendor::not_defined_out}]

# The rest have no kernel in vendor.cpp.
- func: 'vendor::pair.out(Tensor x, *, Tensor(a!) low, Tensor(b!) high) -> (Tensor(b!), Tensor(a!))'
  kernels: [{kernel_name: vendor::pair_out}]
- func: vendor::first(int n, Tensor x, Tensor y) -> Tensor
  kernels: [{kernel_name: vendor::first}]
- func: vendor::first.sizes(Tensor x, SymInt[] sizes) -> int[]
  kernels: [{kernel_name: vendor::first}]
- func: vendor::nothing(Tensor(a!)[] list, Scalar[] values, Generator? generator=None) -> ()
  kernels: [{kernel_name: vendor::nothing}]
